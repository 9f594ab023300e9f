//! One run of an agent through the gateway. A session has a socket and a token, and ends with a
//! bill.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;

use super::account::{Account, SessionPhase};
use super::health::ProviderFault;
use super::mcp::RemoteServer;
use super::shared::SharedState;
use super::tap::Tap;
use super::{Settling, Upstream, lock, server};
use crate::model::context::Sighting;
use crate::model::row::CellId;
use crate::model::usage::{Bill, Charge, Models};
use crate::model::{Error, IoContext, Result, random_hex};

/// How long the gateway keeps reading answers after the agent has exited, to get their usage.
const DRAIN: Duration = Duration::from_secs(120);
const DRAIN_WHEN_STOPPING: Duration = Duration::from_secs(2);

pub struct SessionSpec {
    /// May be longer than a socket address can hold.
    pub socket: PathBuf,
    pub upstream: Upstream,
    pub cell: CellId,
    /// The step's index, from 0.
    pub step: u32,
    /// The step's model. If the provider refuses this model, the sweep stops.
    pub model: Option<String>,
    /// What is left of the cell's money.
    pub max_usd: Option<f64>,
    /// What is left of the cell's turns.
    pub max_turns: Option<u64>,
    pub allow_provider_tools: bool,
    pub watch: Vec<Probe>,
    pub ledger: Ledger,
}

/// Stores each charge. A request is not sent unless its opening charge was stored.
pub type Ledger = Arc<dyn Fn(Charge) -> Result<()> + Send + Sync>;

/// Text to look for in the decoded strings of requests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    pub label: Sighting,
    pub needle: String,
}

/// Why the agent must be stopped.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Halt {
    /// The agent has shown all that its trigger task asks. That is no fault.
    Settled,
    /// The cell has used up its turns.
    CellTurns,
    /// The cell's charges have reached its cap on money. They may include estimates.
    CellMoney,
    SweepBudget(Error),
    /// Every later cell would fail too. For example, the provider refused the key.
    Fatal(Error),
    Outage(String),
    /// The cell can be no result for its arm, and another attempt would end the same way.
    Unusable(String),
}

impl Halt {
    /// The error that ends the whole sweep, unless this halt is one cell's alone.
    pub fn of_sweep(&self) -> Option<Error> {
        match self {
            Self::CellTurns | Self::CellMoney | Self::Settled => None,
            Self::Outage(_) | Self::Unusable(_) => None,
            Self::SweepBudget(error) | Self::Fatal(error) => Some(error.clone()),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SessionUsage {
    pub bill: Bill,
    /// What counts against the caps: the bill, with an estimate for each unknown cost.
    pub charged_usd: f64,
    /// The part of `charged_usd` that is no estimate.
    pub known_usd: f64,
    pub models: Models,
    /// The longest time for which the provider added nothing to an answer.
    pub longest_silence: Duration,
    /// The requests that the provider did not fail.
    pub turns: u64,
    /// The labels of the probes that a request carried.
    pub seen: BTreeSet<Sighting>,
    /// The time spent waiting for rate limits.
    pub waited: Duration,
    /// May be set even if the agent exited by itself.
    pub halt: Option<Halt>,
    pub provider_fault: Option<ProviderFault>,
}

pub struct Session {
    account: Arc<Account>,
}

impl Session {
    pub(super) fn open(
        runtime: &Handle,
        shared: Arc<SharedState>,
        spec: SessionSpec,
    ) -> Result<Self> {
        let _inside = runtime.enter();
        let listener = listen(&spec.socket).cannot("listen on", &spec.socket)?;
        let token = format!("wfbench-{}", random_hex(16));
        let account = Arc::new(Account::new(spec, shared, token));
        runtime.spawn(server::serve(listener, Arc::clone(&account)));
        Ok(Self { account })
    }

    /// The key that the agent gets. It works only on this session's socket.
    pub fn token(&self) -> &str {
        &self.account.token
    }

    /// Sends `tap` the requests that come from now on.
    pub fn tap(&self, tap: Tap) {
        *lock(&self.account.tap) = Some(tap);
    }

    /// Halts the agent as soon as its requests settle this question.
    pub fn end_once(&self, until: Option<Settling>) {
        lock(&self.account.skills).until = until;
    }

    /// Keeps a fatal error of this session, such as a refused key, from stopping the others.
    pub fn keep_apart(&self) {
        self.account.shares_fate.store(false, Ordering::Relaxed);
    }

    /// Lets the agent reach these MCP servers.
    pub fn reach(&self, servers: &[Arc<RemoteServer>]) {
        servers.iter().for_each(|server| self.account.shared.add_secrets(&server.secrets));
        *lock(&self.account.servers) = servers.to_vec();
    }

    /// The time spent waiting for rate limits, including any wait in progress.
    pub fn waited(&self) -> Duration {
        self.account.waited()
    }

    pub fn halt(&self) -> Option<Halt> {
        self.account.halt()
    }

    /// Call this after the agent has exited. It waits a limited time for the usage of answers in
    /// flight.
    pub fn close(self) -> SessionUsage {
        self.account.enter(SessionPhase::Draining);
        let started = Instant::now();
        while !self.account.settles_within(Duration::from_millis(50)) {
            let limit = if self.account.shared.is_stopping() { DRAIN_WHEN_STOPPING } else { DRAIN };
            if started.elapsed() >= limit {
                self.account.enter(SessionPhase::Abandoned);
                self.account.settles_within(Duration::from_secs(1));
                break;
            }
        }
        self.account.metered()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.account.enter(SessionPhase::Abandoned);
        // A request that hangs must not keep the listener waiting.
        lock(&self.account.tap).take();
        // The socket's folder may be gone already.
        fs::remove_file(&self.account.spec.socket).ok();
    }
}

fn listen(path: &Path) -> io::Result<tokio::net::UnixListener> {
    let listener = at_socket(path, UnixListener::bind)?;
    listener.set_nonblocking(true)?;
    tokio::net::UnixListener::from_std(listener)
}

/// Binds or connects to a socket whose path may be longer than the 108 bytes of an address.
pub fn at_socket<T>(path: &Path, act: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    let folder = File::open(folder)?;
    act(Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string()).join(name))
}
