//! An evolution's folder: where each file is, and how its JSON files are stored.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::analysis::report::json;
use crate::model::format::parse_versioned;
use crate::model::{Result, codes, text};
use crate::results::sweep_dir;
use crate::sys::disk::write_atomically;

const MAX_JSON_BYTES: u64 = 16 << 20;

// In the evolution's folder.
pub const PINS: &str = "pins.json";
pub const BASELINE: &str = "baseline";

// In a generation's folder.
pub const BRIEF: &str = "brief";
pub const OVERLAY: &str = "overlay";
pub const PROPOSE: &str = "propose";
pub const SCREEN: &str = "screen";
pub const CONFIRM: &str = "confirm";

pub fn generation_dir(evolution: &Path, generation: u32) -> PathBuf {
    evolution.join(format!("gen-{generation}"))
}

pub fn is_sweep(dir: &Path) -> bool {
    !sweep_dir::read_plan(dir).is_err_and(|error| error.is(&codes::NOT_A_SWEEP))
}

/// The folder of each sweep that the evolution has begun.
pub fn sweeps(evolution: &Path) -> impl Iterator<Item = PathBuf> {
    let generations =
        (1..).map(|number| generation_dir(evolution, number)).take_while(|dir| dir.exists());
    let sweeps = generations.flat_map(|dir| [PROPOSE, SCREEN, CONFIRM].map(|name| dir.join(name)));
    sweeps.chain([evolution.join(BASELINE)]).filter(|sweep| is_sweep(sweep))
}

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
