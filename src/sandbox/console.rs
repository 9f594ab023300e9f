//! Connects a sandbox to the user's own input and output.
//!
//! Only bytes cross. The sandbox gets no descriptor of the host's, so nothing inside can type into
//! the user's terminal or reopen a file that a stream was redirected to.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, PoisonError};

use rustix::termios::{self, OptionalActions, Termios};

use super::job::{Console, Input, Window};
use super::{Ending, Launcher, Spec};
use crate::model::{IoContext, Result};

impl Launcher {
    /// Runs a sandbox on this process's standard streams, with no time limit. If those are a
    /// terminal, the command gets a terminal too.
    pub fn attach(&self, mut spec: Spec) -> Result<Ending> {
        let mut window = window();
        spec.job.console = Some(window.map_or(Console::Pipes, Console::Terminal));
        let mut running = self.spawn(&spec)?;
        let copy = |stream: &dyn AsFd| {
            stream.as_fd().try_clone_to_owned().map(File::from).cannot("use", "a standard stream")
        };
        running.spool_to(&[copy(&io::stdout())?, copy(&io::stderr())?]);

        let control = Arc::new(Mutex::new(running.control()?));
        let keys = Arc::clone(&control);
        // The thread may stay in `read` until wfbench exits.
        std::thread::spawn(move || forward_input(&keys));
        let mut raw = None;
        // This is first called when the command starts. Until then, Ctrl-C stops wfbench.
        let mut follow_terminal = |_| {
            let was = window?;
            raw.get_or_insert_with(RawMode::enter);
            let now = self::window().filter(|now| *now != was)?;
            // Pasted text may be holding the socket up. The next tick tries again.
            if let Ok(mut control) = control.try_lock() {
                window = Some(now);
                let _ = send(&mut control, &Input::Resize(now));
            }
            None
        };
        Ok(running.wait(u64::MAX, &mut follow_terminal)?.ending)
    }
}

/// `None` unless both input and output are a terminal.
fn window() -> Option<Window> {
    let size = termios::tcgetwinsize(io::stdout()).ok().filter(|_| termios::isatty(io::stdin()))?;
    Some(Window { rows: size.ws_row, columns: size.ws_col })
}

fn forward_input(control: &Mutex<UnixStream>) -> io::Result<()> {
    let send = |input| send(&mut control.lock().unwrap_or_else(PoisonError::into_inner), &input);
    let mut buffer = [0; 1 << 14];
    while let Ok(count @ 1..) = io::stdin().read(&mut buffer) {
        send(Input::Bytes(buffer[..count].into()))?;
    }
    send(Input::End)
}

fn send(control: &mut UnixStream, input: &Input) -> io::Result<()> {
    control.write_all(format!("{}\n", serde_json::to_string(input)?).as_bytes())
}

/// While this lives, the user's terminal passes every key on, Ctrl-C included.
struct RawMode(Termios);

impl RawMode {
    fn enter() -> Option<Self> {
        let before = termios::tcgetattr(io::stdin()).ok()?;
        let mut raw = before.clone();
        raw.make_raw();
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw).ok().map(|()| Self(before))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        // A late answer to a query from the sandbox must not reach the user's shell as input.
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Flush, &self.0);
    }
}
