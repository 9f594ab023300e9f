//! Saves a cell's requests, and adds up where their cost went. A thread of its own does that work
//! while the model writes its answer.

mod format;
mod pieces;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use serde_json::Value;

use super::sources::{Landmarks, Split, Splitter};
use super::tap::{SentRequest, Tap, Traffic};
use super::{Gateway, Session, lock};
use crate::model::redact::Redactor;
use crate::model::source::{CostBySource, Source};
use crate::model::text::printable;
use crate::model::{IoContext, Result};
use crate::sys::content::Content;
pub use format::{RequestHead, SavedRequests};

const PLACE: &str = "a cell's requests";
/// An agent chooses the names of its tools, so it could otherwise make a row of any size.
const MAX_SOURCES: usize = 500;
const MAX_NAME_CHARS: usize = 200;
/// How much less the log's thread claims of a processor than the gateway's threads do.
const NICENESS: i32 = 5;

/// The requests of one attempt at a cell, over all of its steps.
pub struct RequestLog {
    tap: Tap,
    secrets: Arc<Mutex<Vec<String>>>,
    thread: JoinHandle<io::Result<LoggedRequests>>,
}

pub struct LoggedRequests {
    /// For `SavedRequests`. `None` if there was no request.
    pub saved: Option<Content>,
    /// Of the requests whose cost is known.
    pub costs: CostBySource,
}

impl RequestLog {
    /// Writes to `file`. The gateway's keys and the sessions' tokens are masked, as are `secrets`.
    pub fn start(
        gateway: &Gateway,
        file: File,
        landmarks: Landmarks,
        secrets: Vec<String>,
    ) -> Result<Self> {
        let ((tap, traffic), secrets) = (mpsc::channel(), Arc::new(Mutex::new(secrets)));
        let (shared, own) = (Arc::clone(&gateway.shared), Arc::clone(&secrets));
        let thread = thread::Builder::new().name("requests".into()).spawn(move || {
            // On Linux this is about one thread. Should it fail, the log is only less polite.
            rustix::process::nice(NICENESS).ok();
            let secrets = || [shared.secrets(), lock(&own).clone()].concat();
            Logger::new(file, landmarks).run(&traffic, &secrets)
        });
        Ok(Self { tap, secrets, thread: thread.cannot("save", PLACE)? })
    }

    /// Call this before the session's agent starts.
    pub fn follow(&self, session: &Session) {
        lock(&self.secrets).push(session.token().to_owned());
        session.tap(self.tap.clone());
    }

    /// Call this once the sessions are closed.
    pub fn finish(self) -> Result<LoggedRequests> {
        drop(self.tap);
        let logged = self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        logged.cannot("save", PLACE)
    }
}

struct Logger {
    writer: format::Writer<BufWriter<File>>,
    splitter: Splitter,
    /// The requests that have not ended.
    open: HashMap<u64, Split>,
    costs: HashMap<Source, f64>,
}

impl Logger {
    fn new(file: File, landmarks: Landmarks) -> Self {
        Self {
            writer: format::Writer::new(BufWriter::new(file)),
            splitter: Splitter::new(landmarks),
            open: HashMap::new(),
            costs: HashMap::new(),
        }
    }

    fn run(
        mut self,
        traffic: &Receiver<Traffic>,
        secrets: &dyn Fn() -> Vec<String>,
    ) -> io::Result<LoggedRequests> {
        for traffic in traffic {
            match traffic {
                Traffic::Sent(request) => self.add(&request, &redactor(secrets()))?,
                Traffic::Ended { id, cost } => {
                    let split = self.open.remove(&id).unwrap_or_default();
                    let costs = cost.map(|cost| split.costs(&cost)).unwrap_or_default();
                    costs.into_iter().for_each(|(source, usd)| self.charge(source, usd));
                }
            }
        }
        let (redactor, mut costs) = (redactor(secrets()), CostBySource::new());
        for (source, usd) in self.costs {
            let name = printable(&redactor.text(&source.to_string())).into_owned();
            *costs.entry(name.chars().take(MAX_NAME_CHARS).collect()).or_default() += usd;
        }
        let file = self.writer.finish().map(BufWriter::into_inner).transpose()?;
        Ok(LoggedRequests { saved: file.map(Content::Spooled), costs })
    }

    fn add(&mut self, request: &SentRequest, redactor: &Redactor) -> io::Result<()> {
        let body: Value = serde_json::from_slice(&request.body)?;
        self.open.insert(request.id, self.splitter.split(request.dialect, &body));
        let head = RequestHead { step: request.step, model: redactor.text(&request.model) };
        self.writer.add(head, &body, redactor)
    }

    fn charge(&mut self, source: Source, usd: f64) {
        let has_room = self.costs.len() < MAX_SOURCES || self.costs.contains_key(&source);
        let source = if has_room || source == Source::Output { source } else { Source::Other };
        *self.costs.entry(source).or_default() += usd;
    }
}

/// A call's arguments are JSON within a string, so a secret is also looked for as JSON spells it.
fn redactor(secrets: Vec<String>) -> Redactor {
    let spellings = secrets.into_iter().flat_map(|secret| {
        let quoted = Value::from(&*secret).to_string();
        let escaped = quoted[1..quoted.len() - 1].to_owned();
        (escaped != secret).then_some(escaped).into_iter().chain([secret])
    });
    Redactor::new(spellings)
}
