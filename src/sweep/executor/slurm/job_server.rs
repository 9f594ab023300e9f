//! The sweep's end of a running job: answers the node's calls, and joins its agent to the gateway.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use super::protocol::{Answer, Bytes, FromNode, SessionState, ToNode};
use super::tunnel::Tunnel;
use super::{LostJob, StartedJob};
use crate::gateway::{SessionUsage, at_socket};
use crate::model::redact::Redactor;
use crate::model::row::ArtifactKind;
use crate::model::secret::may_be_chosen;
use crate::model::{Error, IoContext, Result, cancel};
use crate::sweep::cell::{Artifacts, Attempt, Harness, Meter};
use crate::sweep::executor::local::LocalHarness;
use crate::sys::cache::TempDir;
use crate::sys::content::Content;

/// Twice what a node opens at once, since some connections may still be closing.
const MAX_CONNECTIONS: usize = 2 * crate::sweep::executor::slurm::sweep_client::MAX_CONNECTIONS;

pub(super) struct JobServer<'a> {
    sweep: &'a LocalHarness<'a>,
    session: Option<Box<dyn Meter + 'a>>,
    /// Why the gateway wants the whole sweep stopped.
    halt: Option<Error>,
    has_begun: bool,
    /// Holds the session's socket.
    folder: TempDir,
}

impl<'a> JobServer<'a> {
    pub fn new(sweep: &'a LocalHarness) -> Result<Self> {
        let folder = sweep.workers.machine.scratch().folder()?;
        Ok(Self { sweep, session: None, halt: None, has_begun: false, folder })
    }

    /// Returns once the job is over and each of its agent's requests is on the bill.
    pub(super) fn serve(&mut self, started: StartedJob) -> Result<Attempt, LostJob> {
        let outbox = started.job.outbox.clone();
        let tunnel = Tunnel::new(move |packet| outbox.send(ToNode::Packet(packet)));
        let ended = self.converse(started, &tunnel);
        self.close(&tunnel)?;
        ended
    }

    /// Whether a node has got as far as the cell's agent.
    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    pub fn halted(&self) -> Result<()> {
        self.halt.clone().map_or(Ok(()), Err)
    }

    /// Masks the keys that the node never had. The transcript is masked as it arrives.
    pub fn redact(&self, attempt: &mut Attempt) {
        let redactor = Redactor::new(self.sweep.secrets(&[]));
        attempt.redact(&redactor);
        // The node has masked a chosen password in the patch, unless the task's commit holds it.
        let for_patch = redactor.only(|secret| !may_be_chosen(secret));
        for (kind, content) in &mut attempt.artifacts {
            let Content::Held(bytes) = content else { continue };
            let redactor = if *kind == ArtifactKind::Patch { &for_patch } else { &redactor };
            *bytes = redactor.known(bytes).into_owned();
        }
    }

    fn store(&self, lines: &[u8], transcript: &mut Option<File>) -> Result<()> {
        let scratch = self.sweep.workers.machine.scratch();
        let file = transcript.take().map_or_else(|| scratch.spool(), Ok)?;
        let lines = Redactor::new(self.sweep.secrets(&[])).known(lines);
        transcript.insert(file).write_all(&lines).cannot("write in", scratch.parent())
    }

    fn converse(&mut self, mut started: StartedJob, tunnel: &Tunnel) -> Result<Attempt, LostJob> {
        let (outbox, mut told) = (started.job.outbox.clone(), SessionState::default());
        let mut transcript = None;
        loop {
            cancel::check()?;
            let status = self.status();
            if std::mem::replace(&mut told, status) != status {
                outbox.send(ToNode::SessionState(status));
            }
            let answer = match started.job.next() {
                Ok(Some(FromNode::Open(limits))) => {
                    self.has_begun = true;
                    let session = self.session.insert(self.sweep.open(&self.socket(), limits)?);
                    Answer::Opened { token: session.token().to_owned() }
                }
                Ok(Some(FromNode::Close)) => Answer::Closed(Box::new(self.close(tunnel)?)),
                Ok(Some(FromNode::Secrets(files))) => Answer::Secrets(self.secrets_in(&files)),
                Ok(Some(FromNode::Packet(packet))) => {
                    tunnel.receive(packet, || self.connect(tunnel));
                    continue;
                }
                Ok(Some(FromNode::Transcript(Bytes(lines)))) => {
                    // This machine's disk would lose every further cell too.
                    let stored = self.store(&lines, &mut transcript);
                    stored.inspect_err(|error| self.halt = Some(error.clone()))?;
                    Answer::Stored
                }
                Ok(Some(FromNode::Done { result, artifacts })) => {
                    let artifacts = artifacts.into_iter().map(|(kind, it)| (kind, it.0.into()));
                    let mut artifacts: Artifacts = artifacts.collect();
                    artifacts.extend(
                        transcript.map(|it| (ArtifactKind::Transcript, Content::Spooled(it))),
                    );
                    return Ok(Attempt { result: *result, artifacts });
                }
                Ok(Some(FromNode::Failed(error))) => {
                    return Err(started.failed(error, self.has_begun));
                }
                Ok(Some(FromNode::Hello { .. } | FromNode::Fit) | None) => continue,
                Err(broken) => return Err(started.broke(&broken)),
            };
            outbox.send(ToNode::Answer(answer));
        }
    }

    fn status(&self) -> SessionState {
        let session = self.session.as_deref();
        SessionState {
            waited: session.map(Meter::waited).unwrap_or_default(),
            is_halted: session.is_some_and(Meter::is_halted),
            is_stopped: self.sweep.stopped().is_some(),
        }
    }

    fn socket(&self) -> PathBuf {
        self.folder.join("gateway.sock")
    }

    fn connect(&self, tunnel: &Tunnel) -> io::Result<UnixStream> {
        if tunnel.connections() >= MAX_CONNECTIONS {
            return Err(io::ErrorKind::ConnectionRefused.into());
        }
        at_socket(&self.socket(), UnixStream::connect)
    }

    fn close(&mut self, tunnel: &Tunnel) -> Result<SessionUsage> {
        tunnel.hang_up_all();
        let metered =
            self.session.take().map_or_else(|| Ok(SessionUsage::default()), Meter::close)?;
        self.halt = self.halt.take().or_else(|| metered.halt.as_ref()?.of_sweep());
        Ok(metered)
    }

    fn secrets_in(&self, files: &[Bytes]) -> Vec<String> {
        let is_held = |secret: &String| {
            files.iter().any(|Bytes(file)| memchr::memmem::find(file, secret.as_bytes()).is_some())
        };
        self.sweep.secrets(&[]).into_iter().filter(is_held).collect()
    }
}
