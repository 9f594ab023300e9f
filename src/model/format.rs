//! What all stored formats share: their version, and the names of a sweep folder's files.

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::{Error, Result, codes};

/// The version of every file format: rows, plans, locks, journals and transcripts.
pub const SCHEMA_VERSION: u32 = 1;

pub const PLAN: &str = "sweep.json";
pub const JOURNAL: &str = "journal.jsonl";
pub const RESULTS: &str = "results.jsonl";

/// Whether a folder whose files have these names is a sweep's. `results` reads its `results.jsonl`.
pub fn is_sweep_folder(
    has: impl Fn(&str) -> bool,
    results: impl FnOnce() -> Option<Vec<u8>>,
) -> bool {
    #[derive(Deserialize)]
    struct Cell {
        #[serde(rename = "task")]
        _task: IgnoredAny,
        #[serde(rename = "arm")]
        _arm: IgnoredAny,
    }
    // The predecessor wrote only rows and a report, and projects use those two names too.
    let starts_with_a_row =
        |text: Vec<u8>| Cell::deserialize(&mut serde_json::Deserializer::from_slice(&text)).is_ok();
    [PLAN, JOURNAL, RESULTS].into_iter().filter(|name| has(name)).count() >= 2
        || has(RESULTS) && has("report.md") && results().is_none_or(starts_with_a_row)
}

/// Parses one of our own formats, refusing a later version before its fields can mislead.
pub fn parse_versioned<T: DeserializeOwned>(json: &str, place: &str) -> Result<T> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        #[serde(default)]
        schema_version: u64,
    }
    let damaged = |error| Error::new(&codes::FILE_DAMAGED, format!("{place}: {error}"));
    let Versioned { schema_version } = serde_json::from_str(json).map_err(damaged)?;
    check_version(schema_version).map_err(|error| error.within(place))?;
    serde_json::from_str(json).map_err(damaged)
}

pub fn check_version(version: u64) -> Result<()> {
    if version <= SCHEMA_VERSION.into() {
        return Ok(());
    }
    let message = format!(
        "it has format version {version}, from a newer wfbench; this one reads up to {SCHEMA_VERSION}"
    );
    Err(Error::new(&codes::NEWER_FORMAT, message).hint("upgrade wfbench"))
}
