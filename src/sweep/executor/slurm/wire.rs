//! Messages over a job's standard input and output, and a pulse that shows the other end is alive.
//!
//! A message is one line of JSON, because Slurm passes output on line by line. The pulse is an
//! empty line.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::marker::PhantomData;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// After this long without a byte, the other end is taken for dead.
pub const PATIENCE: Duration = Duration::from_secs(60);
const PULSE: Duration = Duration::from_secs(5);
const TICK: Duration = Duration::from_millis(50);

/// Sending never blocks. A wire that has broken shows in the `Inbox`.
pub struct Outbox<M> {
    /// `None` closes the wire.
    lines: Sender<Option<Vec<u8>>>,
    message: PhantomData<fn(M)>,
}

impl<M: Serialize> Outbox<M> {
    pub fn new(mut to: impl Write + Send + 'static) -> Self {
        let (lines, queued) = mpsc::channel::<Option<Vec<u8>>>();
        thread::spawn(move || -> io::Result<()> {
            loop {
                let mut line = match queued.recv_timeout(PULSE) {
                    Ok(Some(line)) => line,
                    Err(RecvTimeoutError::Timeout) => Vec::new(),
                    Ok(None) | Err(RecvTimeoutError::Disconnected) => return Ok(()),
                };
                line.push(b'\n');
                to.write_all(&line)?;
                to.flush()?;
            }
        });
        Self { lines, message: PhantomData }
    }

    /// For a message with paths, which JSON may be unable to hold.
    pub fn try_send(&self, message: M) -> serde_json::Result<()> {
        let _ = self.lines.send(Some(serde_json::to_vec(&message)?));
        Ok(())
    }

    pub fn send(&self, message: M) {
        self.try_send(message).expect("a message is JSON");
    }

    pub fn close(&self) {
        let _ = self.lines.send(None);
    }
}

impl<M> Clone for Outbox<M> {
    fn clone(&self) -> Self {
        Self { lines: self.lines.clone(), message: PhantomData }
    }
}

#[derive(Debug, PartialEq)]
pub enum Broken {
    Closed,
    Silent,
    Garbled,
}

pub struct Inbox<M> {
    /// `None` for bytes that complete no message.
    arrivals: Receiver<Option<Result<M, Broken>>>,
    last_heard: Instant,
}

impl<M: DeserializeOwned + Send + 'static> Inbox<M> {
    pub fn new(from: impl Read + Send + 'static) -> Self {
        let (arrived, arrivals) = mpsc::channel();
        thread::spawn(move || {
            let (mut from, mut line, mut has_begun) = (BufReader::new(from), Vec::new(), false);
            // In pieces, so that a long message on a slow wire is not taken for silence.
            while let Ok(1..) = from.by_ref().take(1 << 16).read_until(b'\n', &mut line) {
                let whole = line.ends_with(b"\n").then(|| std::mem::take(&mut line));
                let message = whole.filter(|line| line != b"\n").and_then(|line| {
                    let message = serde_json::from_slice(&line).map_err(|_| Broken::Garbled);
                    has_begun |= message.is_ok();
                    // A site's prolog may print first.
                    has_begun.then_some(message)
                });
                if arrived.send(message).is_err() {
                    break;
                }
            }
        });
        Self { arrivals, last_heard: Instant::now() }
    }

    /// Waits for at most one tick.
    pub fn next(&mut self, patience: Duration) -> Result<Option<M>, Broken> {
        match self.arrivals.recv_timeout(TICK) {
            Ok(arrival) => {
                self.last_heard = Instant::now();
                arrival.transpose()
            }
            Err(RecvTimeoutError::Timeout) if self.last_heard.elapsed() < patience => Ok(None),
            Err(RecvTimeoutError::Timeout) => Err(Broken::Silent),
            Err(RecvTimeoutError::Disconnected) => Err(Broken::Closed),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn heard(from: impl Read + Send + 'static, patience: Duration) -> (Vec<String>, Broken) {
        let (mut inbox, mut messages) = (Inbox::new(from), Vec::new());
        loop {
            match inbox.next(patience) {
                Ok(message) => messages.extend(message),
                Err(broken) => return (messages, broken),
            }
        }
    }

    #[test]
    fn messages_of_any_length_arrive_in_order_before_the_close() {
        let (from, to) = io::pipe().unwrap();
        let (outbox, sent) = (Outbox::new(to), vec!["two\nlines".to_owned(), "x".repeat(300_000)]);
        sent.iter().for_each(|message| outbox.send(message.clone()));
        outbox.close();
        assert_eq!(heard(from, PATIENCE), (sent, Broken::Closed));
    }

    #[test]
    fn other_output_is_skipped_before_the_first_message_and_is_a_fault_after_it() {
        let output = &b"Welcome to node 7\n\"first\"\n\n\"second\"\nstray\n\"third\"\n"[..];
        assert_eq!(
            heard(output, PATIENCE),
            (vec!["first".into(), "second".into()], Broken::Garbled)
        );
    }

    #[test]
    fn an_open_wire_that_carries_nothing_is_given_up() {
        let (from, _to) = io::pipe().unwrap();
        assert_eq!(heard(from, TICK), (Vec::new(), Broken::Silent));
    }
}
