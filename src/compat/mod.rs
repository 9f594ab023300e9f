//! The predecessor's files and flags become ours.

use std::path::Path;

use crate::domain::row::Row;
use crate::domain::{Name, Result};
use crate::suite::{Env, Overrides, Suite, Task};

#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "predecessor")]
pub struct Flags {}

/// A suite, cut down to the selected arms and tasks.
#[derive(Clone, Debug)]
pub struct Loaded {
    pub suite: Suite,
    /// The expensive tasks that were left out.
    pub skipped: Vec<Task>,
    /// The file's own default for `--timeout`, if it has one.
    pub timeout_s: Option<u64>,
}

/// An arm to add: an incumbent plus the overlay.
#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    pub incumbent: Name,
    pub name: Name,
}

impl Loaded {
    /// The arms that an overlay adds. Without one there are none, and naming one is an error.
    pub fn candidates(&self, _has_overlay: bool) -> Result<Vec<Candidate>> {
        todo!()
    }
}

pub fn load(_path: &Path, _overrides: &Overrides, _flags: &Flags) -> Result<Loaded> {
    todo!()
}

/// For commands that start no agent: an arm needs no model.
pub fn load_tasks(_path: &Path, _overrides: &Overrides, _flags: &Flags) -> Result<Loaded> {
    todo!()
}

pub fn read_rows(_path: &Path) -> Result<Vec<Row>> {
    todo!()
}

pub fn row_aliases(_row: &Row) -> serde_json::Map<String, serde_json::Value> {
    serde_json::Map::new()
}

pub fn adopt_keys() {}

pub fn alias_variables(_env: &mut Env) {}
