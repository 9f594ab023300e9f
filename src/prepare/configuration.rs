//! The files that shape an agent, and the changes that swap one set of them for another.

use std::path::Path;

use crate::domain::{Changes, RelPath, Result};
use crate::suite::{ConfigFrom, ConfigSource};

/// Turns the configuration at `task_commit` into the one that `source` chooses.
pub fn changes(source: &ConfigSource, _task_repo: &Path, _task_commit: &str) -> Result<Changes> {
    if source.from == ConfigFrom::Task { Ok(Changes::new()) } else { todo!() }
}

pub fn is_configuration(_path: &RelPath) -> bool {
    todo!()
}
