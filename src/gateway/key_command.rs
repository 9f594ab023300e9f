//! Runs `provider.key_command` on the host.

use std::os::unix::process::CommandExt;
use std::process::{Command, Output, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::model::cancel;
use crate::model::text::printable;

const COMMAND_TIMEOUT: Duration = Duration::from_secs(30);

/// The key that `command` prints. The error completes a sentence about the command.
pub fn key(command: &str) -> Result<String, String> {
    run(command).and_then(printed_key)
}

fn run(command: &str) -> Result<Output, String> {
    let child = Command::new("/bin/sh")
        .args(["-c", command])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0)
        .spawn()
        .map_err(|error| format!("could not start: {error}"))?;
    let group = Pid::from_child(&child);
    let (done, finished) = mpsc::channel();
    thread::spawn(move || done.send(child.wait_with_output()));
    let started = Instant::now();
    while started.elapsed() < COMMAND_TIMEOUT && !cancel::requested() {
        if let Ok(output) = finished.recv_timeout(Duration::from_millis(100)) {
            return output.map_err(|error| format!("could not be read: {error}"));
        }
    }
    // This fails only if the group has just ended by itself.
    kill_process_group(group, Signal::KILL).ok();
    Err(format!("did not end within {} s", COMMAND_TIMEOUT.as_secs()))
}

fn printed_key(output: Output) -> Result<String, String> {
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        let said = stderr.trim().lines().last().map(|line| format!(": {}", printable(line)));
        return Err(format!("failed ({}){}", output.status, said.unwrap_or_default()));
    }
    match String::from_utf8_lossy(&output.stdout).trim() {
        "" => Err("printed nothing".into()),
        text if text.contains('\n') => Err("printed more than one line".into()),
        key => Ok(key.to_owned()),
    }
}
