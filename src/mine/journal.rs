//! `mining.jsonl` records each decision that needed a sandbox, so that mining can resume. It also
//! keeps the commands that the user gave, so that later tasks get the same ones.

use std::collections::{HashMap, HashSet};
use std::fs::{File, OpenOptions, TryLockError};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::commands::UserCommands;
use super::own_files::JOURNAL;
use super::reason::Dropped;
use crate::model::{Digest, Error, IoContext, Result, codes};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Line {
    version: u32,
    #[serde(flatten)]
    record: Record,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    /// The task with this id was added to the suite.
    Added(String),
    /// The suite was started afresh.
    Emptied(()),
    /// The commands worked when they were tried. The digest covers them and their commit.
    Working(Digest),
    /// The user's commands for one project. The digest covers its repository and its folder.
    Commands { project: Digest, given: UserCommands },
    /// A commit was dropped. `inputs` covers everything that the decision depended on.
    Dropped {
        #[serde(rename = "trial")]
        inputs: Digest,
        why: Dropped,
    },
}

pub struct Journal {
    path: PathBuf,
    /// Locked for as long as it is open.
    file: Mutex<File>,
    pub added: HashSet<String>,
    pub working: HashSet<Digest>,
    pub dropped: HashMap<Digest, Dropped>,
}

impl Journal {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(JOURNAL);
        let mut file = OpenOptions::new()
            .read(true)
            .append(true)
            .create(true)
            .open(&path)
            .cannot("open", &path)?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            let message = format!("another `wfbench mine` is writing to {}", folder.display());
            return Err(Error::new(&codes::SUITE_NOT_EXTENDABLE, message)
                .hint("wait for that command to finish"));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).cannot("read", &path)?;
        if bytes.last().is_some_and(|last| *last != b'\n') {
            file.write_all(b"\n").cannot("write", &path)?;
        }
        let (mut added, mut working, mut dropped) =
            (HashSet::new(), HashSet::new(), HashMap::new());
        for record in records(&bytes) {
            match record {
                Record::Added(id) => drop(added.insert(id)),
                Record::Emptied(()) => added.clear(),
                Record::Commands { .. } => {}
                Record::Working(inputs) => drop(working.insert(inputs)),
                Record::Dropped { inputs, why } => drop(dropped.insert(inputs, why)),
            }
        }
        Ok(Self { path, file: Mutex::new(file), added, working, dropped })
    }

    pub fn forget_tasks(&mut self) -> Result<()> {
        if std::mem::take(&mut self.added).is_empty() {
            Ok(())
        } else {
            self.record(Record::Emptied(()))
        }
    }

    pub fn record(&self, record: Record) -> Result<()> {
        let line = serde_json::to_string(&Line { version: VERSION, record })
            .cannot("write", &self.path)?;
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.write_all(format!("{line}\n").as_bytes()).cannot("write", &self.path)
    }
}

/// The commands that `project` was last mined with into `folder`.
pub fn last_commands(folder: &Path, project: Digest) -> Result<UserCommands> {
    let path = folder.join(JOURNAL);
    let bytes = if path.exists() { std::fs::read(&path).cannot("read", &path)? } else { vec![] };
    let last = records(&bytes).rev().find_map(|record| match record {
        Record::Commands { project: of, given } if of == project => Some(given),
        _ => None,
    });
    Ok(last.unwrap_or_default())
}

/// A line that is cut short or from another version is skipped. Its commit is tried again.
fn records(bytes: &[u8]) -> impl DoubleEndedIterator<Item = Record> {
    let lines = bytes.split(|byte| *byte == b'\n');
    let lines = lines.filter_map(|line| serde_json::from_slice::<Line>(line).ok());
    lines.filter(|line| line.version == VERSION).map(|line| line.record)
}
