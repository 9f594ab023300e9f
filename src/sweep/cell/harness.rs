//! What a running cell needs of its sweep, which may be on another machine.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::gateway::{Probe, SessionUsage, Settling};
use crate::model::{Error, Result};
use crate::sys::content::Content;

pub trait Harness {
    /// Serves the gateway on `socket`, for one step.
    fn open(&self, socket: &Path, limits: SessionLimits) -> Result<Box<dyn Meter + '_>>;

    /// The reason, if the sweep wants its agents stopped.
    fn stopped(&self) -> Option<Error>;

    /// The providers' keys, for redaction. A cluster's node is told only the keys that `files`
    /// hold.
    fn secrets(&self, files: &[&[u8]]) -> Vec<String>;

    /// Is shown the agent's standard output and standard error, as they were printed.
    fn overhear(&self, _printed: &[Content; 2]) {}
}

/// The part of a `gateway::SessionSpec` that the cell decides.
#[derive(Serialize, Deserialize)]
pub struct SessionLimits {
    pub step: u32,
    pub model: Option<String>,
    pub max_usd: Option<f64>,
    pub max_turns: Option<u64>,
    pub watch: Vec<Probe>,
    /// Set for a trigger task.
    pub until: Option<Settling>,
}

/// A `gateway::Session`, in this process or in the sweep's.
pub trait Meter {
    fn token(&self) -> &str;
    fn waited(&self) -> Duration;
    fn is_halted(&self) -> bool;
    fn close(self: Box<Self>) -> Result<SessionUsage>;
}
