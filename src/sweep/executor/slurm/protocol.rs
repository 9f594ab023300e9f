//! What the sweep and a node say to each other. Both are the same version, so none of this is a
//! public format.
//!
//! The node says `Hello` and gets a `JobOrder`. It makes the calls of `cell::Harness`, each of which
//! gets an `Answer`, and ends with `Fit`, `Done` or `Failed`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::gateway::SessionUsage;
use crate::model::fault::Loss;
use crate::model::plan::Backend;
use crate::model::row::ArtifactKind;
use crate::model::{Error, as_base64};
use crate::sweep::cell::{CellResult, CellSpec, SessionLimits};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize, Deserialize)]
pub enum FromNode {
    Hello {
        node: String,
        version: String,
    },
    Open(SessionLimits),
    Close,
    /// Which keys do these files hold?
    Secrets(Vec<Bytes>),
    Packet(Packet),
    /// Whole lines of the transcript. The next are sent only after the answer.
    Transcript(Bytes),
    Fit,
    Done {
        result: Box<Result<CellResult, Loss>>,
        /// All but the transcript, which came before.
        artifacts: BTreeMap<ArtifactKind, Bytes>,
    },
    Failed(Error),
}

#[derive(Serialize, Deserialize)]
pub enum ToNode {
    JobOrder(JobOrder),
    Answer(Answer),
    /// Sent whenever it changes.
    SessionState(SessionState),
    Packet(Packet),
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    Opened { token: String },
    Closed(Box<SessionUsage>),
    Secrets(Vec<String>),
    Stored,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct SessionState {
    /// Of the open session.
    pub waited: Duration,
    pub is_halted: bool,
    /// Of the sweep.
    pub is_stopped: bool,
}

/// A part of one connection to the gateway, which the number names.
#[derive(Serialize, Deserialize)]
pub enum Packet {
    Connect(u64),
    Data(u64, Bytes),
    /// One `Data` has been written, so another may be sent.
    Taken(u64),
    HangUp(u64),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct JobOrder {
    /// A folder of the cache that no other filesystem has.
    pub cache_mark: PathBuf,
    /// The host paths that sandboxes mount.
    pub mounts: BTreeSet<PathBuf>,
    pub backend: Option<Backend>,
    /// With no cell, the node only shows that it could run one.
    pub cell: Option<Box<CellSpec>>,
}

#[derive(Serialize, Deserialize)]
pub struct Bytes(#[serde(with = "as_base64")] pub Vec<u8>);
