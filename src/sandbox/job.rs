//! The messages between wfbench and a sandbox's first process. Each is a line of JSON.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::suite::Service;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Job {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub stdin: String,
    /// Sends standard error to standard output, in the order in which they were written.
    pub merge_output: bool,
    /// Relays `GATEWAY_ADDRESS` to `GATEWAY_SOCKET`.
    pub gateway: bool,
    /// Whether any tree is layered. Renaming a folder then needs the help of `inside::renames`.
    pub on_layers: bool,
    /// These are started, and must be ready, before `argv` runs.
    pub services: Vec<Service>,
    pub caps: Option<ResourceLimits>,
}

/// What all of a sandbox's processes may use together.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ResourceLimits {
    pub memory_bytes: u64,
    /// Threads count too.
    pub processes: u64,
    /// The size limit for each file.
    pub file_bytes: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum InitMessage {
    /// The job's command is running. A failure before this message is not the command's fault.
    Started,
    Ended(Ending),
    Failed(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    /// Names the limit.
    OverLimit(String),
    TimedOut,
    /// The command never began. Names the service and how it failed.
    ServiceFailed(String),
    /// The command never began. Holds the ending of the task's `build`.
    BuildFailed(Box<Ending>),
    /// The caller's `StopCheck` ended the command. The caller knows the reason.
    Stopped,
}

impl Ending {
    pub fn is_success(&self) -> bool {
        *self == Self::Exited(0)
    }
}

/// Completes a sentence about a command.
impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with status {code}"),
            Self::Signalled(signal) => write!(f, "was killed by signal {signal}"),
            Self::OverLimit(limit) => write!(f, "passed the {limit}"),
            Self::TimedOut => f.write_str("ran past the timeout"),
            Self::ServiceFailed(why) => write!(f, "could not begin, since {why}"),
            Self::BuildFailed(how) => write!(f, "could not begin, since the build {how}"),
            Self::Stopped => f.write_str("was stopped"),
        }
    }
}
