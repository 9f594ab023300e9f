//! The files that only `evolve` knows in its folder. `results::evolution` names the others.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::analysis::report::json;
use crate::model::Result;
use crate::results::evolution::{SCREEN, generation_dir, is_sweep};
use crate::sys::disk::write_atomically;

// In the evolution's folder.
pub const PINS: &str = "pins.json";
pub const MOVED: &str = "moved.json";

// In a generation's folder.
pub const BRIEF: &str = "brief";
pub const OVERLAY: &str = "overlay";

/// The last screening sweep before `generation`.
pub fn latest_screening(evolution: &Path, generation: u32) -> Option<PathBuf> {
    let sweeps = (1..generation).rev().map(|number| generation_dir(evolution, number).join(SCREEN));
    sweeps.into_iter().find(|sweep| is_sweep(sweep))
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_atomically(path, json(value).as_bytes())
}
