//! A cell's link to its sweep, from a node. Each call goes over the wire.

use std::io;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::protocol::{Answer, Bytes, FromNode, JobOrder, SessionState, ToNode};
use super::tunnel::{Tunnel, lock};
use super::wire::{Inbox, Outbox, PATIENCE};
use crate::gateway::{SessionUsage, at_socket};
use crate::model::{Error, IoContext, Result, cancel, codes};
use crate::sweep::cell::{Harness, Meter, SessionLimits};
use crate::sys::content::Content;

/// The most connections that the gateway serves at once. Further ones wait to be accepted.
pub const MAX_CONNECTIONS: usize = 256;
const BATCH_BYTES: usize = 1 << 20;

pub struct SweepClient {
    outbox: Outbox<FromNode>,
    orders: Receiver<JobOrder>,
    answers: Receiver<Answer>,
    status: Arc<Mutex<SessionState>>,
    tunnel: Tunnel,
    listening: JoinHandle<()>,
}

impl SweepClient {
    /// Takes over standard input and output.
    pub fn connect() -> Self {
        let outbox = Outbox::new(io::stdout());
        let ((order, orders), (answer, answers)) = (mpsc::channel(), mpsc::channel());
        let (status, packets) = (Arc::default(), outbox.clone());
        let tunnel = Tunnel::new(move |packet| packets.send(FromNode::Packet(packet)));
        let (told, far_end) = (Arc::clone(&status), tunnel.clone());
        let listening = thread::spawn(move || listen(&order, &answer, &told, &far_end));
        Self { outbox, orders, answers, status, tunnel, listening }
    }

    pub fn greet(&self, hello: FromNode) -> Result<JobOrder> {
        self.outbox.send(hello);
        self.orders.recv().map_err(|_| gone())
    }

    /// Sends the last message, and waits until the sweep hangs up to show that the message arrived.
    pub fn conclude(self, last_word: FromNode) {
        self.outbox.send(last_word);
        let _ = self.listening.join();
    }

    /// Sends a few lines at a time, so that neither end holds the whole transcript.
    pub fn send_transcript(&self, transcript: &Content) -> Result<()> {
        let (mut lines, mut batch) = (transcript.lines()?.peekable(), Vec::new());
        while let Some(line) = lines.next() {
            batch.append(&mut line?);
            batch.push(b'\n');
            if batch.len() >= BATCH_BYTES || lines.peek().is_none() {
                let lines = Bytes(std::mem::take(&mut batch));
                self.call(FromNode::Transcript(lines)).ok_or_else(gone)?;
            }
        }
        Ok(())
    }

    fn call(&self, call: FromNode) -> Option<Answer> {
        self.outbox.send(call);
        self.answers.recv().ok()
    }
}

/// Sorts what the sweep sends. Once the sweep is gone, the cell is cancelled.
fn listen(
    orders: &Sender<JobOrder>,
    answers: &Sender<Answer>,
    status: &Mutex<SessionState>,
    tunnel: &Tunnel,
) {
    let mut inbox = Inbox::new(io::stdin());
    while let Ok(message) = inbox.next(PATIENCE) {
        match message {
            Some(ToNode::JobOrder(order)) => drop(orders.send(order)),
            Some(ToNode::Answer(answer)) => drop(answers.send(answer)),
            Some(ToNode::SessionState(new)) => *lock(status) = new,
            Some(ToNode::Packet(packet)) => {
                tunnel.receive(packet, || Err(io::ErrorKind::Unsupported.into()));
            }
            None => {}
        }
    }
    cancel::flag().store(true, Ordering::Relaxed);
}

fn gone() -> Error {
    Error::new(&codes::CANCELLED, "the sweep has stopped")
}

impl Harness for SweepClient {
    fn open(&self, socket: &Path, limits: SessionLimits) -> Result<Box<dyn Meter + '_>> {
        let listener = at_socket(socket, UnixListener::bind).cannot("listen on", socket)?;
        let Some(Answer::Opened { token }) = self.call(FromNode::Open(limits)) else {
            return Err(gone());
        };
        let (listener, tunnel) = (Arc::new(listener), self.tunnel.clone());
        let session = Session { sweep: self, token, listener: Arc::clone(&listener) };
        thread::spawn(move || accept(&listener, &tunnel));
        Ok(Box::new(session))
    }

    /// The sweep knows its own reason.
    fn stopped(&self) -> Option<Error> {
        lock(&self.status).is_stopped.then(gone)
    }

    fn secrets(&self, files: &[&[u8]]) -> Vec<String> {
        let files: Vec<Bytes> = files.iter().map(|file| Bytes(file.to_vec())).collect();
        match (!files.is_empty()).then(|| self.call(FromNode::Secrets(files))) {
            Some(Some(Answer::Secrets(secrets))) => secrets,
            _ => Vec::new(),
        }
    }
}

/// Until the listener is shut down.
fn accept(listener: &UnixListener, tunnel: &Tunnel) {
    static NEXT_ID: AtomicU64 = AtomicU64::new(0);
    let pause = || thread::sleep(Duration::from_millis(50));
    for accepted in listener.incoming() {
        match accepted {
            Ok(socket) => tunnel.dial(NEXT_ID.fetch_add(1, Ordering::Relaxed), socket),
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => return,
            // Out of descriptors: the connection stays queued until some are free.
            Err(_) => pause(),
        }
        while tunnel.connections() >= MAX_CONNECTIONS {
            pause();
        }
    }
}

struct Session<'a> {
    sweep: &'a SweepClient,
    token: String,
    listener: Arc<UnixListener>,
}

impl Meter for Session<'_> {
    fn token(&self) -> &str {
        &self.token
    }

    fn waited(&self) -> Duration {
        lock(&self.sweep.status).waited
    }

    fn is_halted(&self) -> bool {
        lock(&self.sweep.status).is_halted
    }

    fn close(self: Box<Self>) -> Result<SessionUsage> {
        let _ = rustix::net::shutdown(&*self.listener, rustix::net::Shutdown::Both);
        match self.sweep.call(FromNode::Close) {
            Some(Answer::Closed(metered)) => Ok(*metered),
            _ => Err(gone()),
        }
    }
}
