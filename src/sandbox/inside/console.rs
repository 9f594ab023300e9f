//! The sandbox's end of `wfbench shell`: a pipe or a terminal of its own for the command.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, Winsize};

use crate::sandbox::job::{Console, Input, Window};

/// A program in the background may keep the terminal open for ever.
const LAST_OUTPUT: Duration = Duration::from_secs(1);

/// Where the user's input goes. It holds `None` once the input has ended.
pub struct Keyboard(Option<File>);

/// The command's end.
pub struct Line {
    fd: OwnedFd,
    screen: Option<Screen>,
}

/// The channel closes when the terminal's output has all been passed on.
pub struct Screen(Receiver<()>);

pub fn open(console: Console) -> io::Result<(Keyboard, Line)> {
    let Console::Terminal(window) = console else {
        let (reader, writer) = io::pipe()?;
        let keyboard = Keyboard(Some(OwnedFd::from(writer).into()));
        return Ok((keyboard, Line { fd: reader.into(), screen: None }));
    };
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = File::from(pty::openpt(flags)?);
    pty::unlockpt(&master)?;
    resize(&master, window)?;
    let fd = pty::ioctl_tiocgptpeer(&master, flags)?;

    let (mut from, mut to) =
        (master.try_clone()?, File::from(io::stdout().as_fd().try_clone_to_owned()?));
    let (copying, copied) = mpsc::channel();
    std::thread::spawn(move || {
        let _ = io::copy(&mut from, &mut to);
        drop(copying);
    });
    Ok((Keyboard(Some(master)), Line { fd, screen: Some(Screen(copied)) }))
}

fn resize(terminal: &File, Window { rows, columns }: Window) -> io::Result<()> {
    let size = Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
    Ok(termios::tcsetwinsize(terminal, size)?)
}

impl Keyboard {
    /// A command need not read its input, so a failure here is no fault.
    pub fn take(&mut self, input: Input) {
        match (input, &mut self.0) {
            (Input::Bytes(bytes), Some(file)) => drop(file.write_all(&bytes)),
            (Input::Resize(window), Some(file)) => drop(resize(file, window)),
            (Input::End, _) | (_, None) => self.0 = None,
        }
    }
}

impl Line {
    pub fn connect(self, command: &mut Command) -> io::Result<Option<Screen>> {
        if self.screen.is_some() {
            command.stdout(self.fd.try_clone()?).stderr(self.fd.try_clone()?);
            let take_terminal = || {
                rustix::process::setsid()?;
                Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
            };
            // SAFETY: the closure makes two system calls, and neither allocates nor takes a lock.
            unsafe { command.pre_exec(take_terminal) };
        }
        command.stdin(self.fd);
        Ok(self.screen)
    }
}

impl Screen {
    pub fn wait_for_last_output(self) {
        let _ = self.0.recv_timeout(LAST_OUTPUT);
    }
}
