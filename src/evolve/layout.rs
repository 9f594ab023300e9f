//! An evolution's folder: where each file is, and how its JSON files are stored.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::analysis::report::json;
use crate::model::format::parse_versioned;
use crate::model::{Result, text};
pub use crate::results::evolution::{
    BASELINE, CONFIRM, OUTCOME, PLAN_FILE, PROPOSE, SCREEN, generation_dir, is_sweep, sweeps,
};
use crate::sys::disk::write_atomically;

const MAX_JSON_BYTES: u64 = 16 << 20;

// In the evolution's folder.
pub const PINS: &str = "pins.json";

// In a generation's folder.
pub const BRIEF: &str = "brief";
pub const OVERLAY: &str = "overlay";

/// The last screening sweep before `generation`.
pub fn latest_screening(evolution: &Path, generation: u32) -> Option<PathBuf> {
    let sweeps = (1..generation).rev().map(|number| generation_dir(evolution, number).join(SCREEN));
    sweeps.into_iter().find(|sweep| is_sweep(sweep))
}

/// `None` if the file does not exist.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let read = || parse_versioned(&text::read(path, MAX_JSON_BYTES)?, &path.display().to_string());
    path.exists().then(read).transpose()
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_atomically(path, json(value).as_bytes())
}
