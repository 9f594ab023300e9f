//! The sweep folder: its plan, journal, rows and artifacts.

mod audit;
mod history;
mod inputs;
mod journal;
mod public;
mod withheld;
mod writer;

use std::path::{Path, PathBuf};

use crate::model::cap::Cap;
use crate::model::format::{JOURNAL, PLAN, RESULTS, parse_versioned};
use crate::model::plan::{Plan, SweepStatus};
use crate::model::row::{Artifact, Row};
use crate::model::usage::Spend;
use crate::model::{Digest, Error, RelPath, Result, codes, text};
use crate::sys::content::Content;
use crate::sys::disk::write_durably;
use crate::sys::safe_fs::{Dir, FileLabel};
pub use audit::{audit, evidence_digest};
pub use history::History;
pub use inputs::StoredInputs;
pub use journal::{IndexBuild, Record};
pub use public::withhold_oracle;
pub use withheld::is_withheld;
pub use writer::{Writer, keep_out_of_git};

const INPUTS: &str = "inputs/inputs.json";
/// The limit for a file that is read whole. Real sweeps stay far below it.
const MAX_FILE: u64 = 1 << 30;

/// A sweep folder, opened for reading. The sweep may still be running.
pub struct Sweep {
    pub dir: PathBuf,
    pub plan: Plan,
    pub rows: Vec<Row>,
    pub status: SweepStatus,
    /// The code of the error that stopped the sweep, if any.
    pub stopped_by: Option<String>,
    /// The sweep went on with another clone, path or provider than its plan's command names.
    pub is_handed_over: bool,
    /// All that this sweep paid, including for lost and unfinished attempts.
    pub spend: Spend,
    /// The judge's part of `spend`.
    pub judge_spend: Spend,
    /// The spending cap of the latest `run` or `resume`.
    pub cap: Cap,
    pub index_builds: Vec<IndexBuild>,
    /// What a reader of the results should know.
    pub warnings: Vec<String>,
}

impl Sweep {
    /// The rows come from the journal, and the plan must be the one that the journal sealed.
    pub fn open(dir: &Path) -> Result<Self> {
        let plan = read_plan(dir)?;
        let (history, rows) = History::read_with_rows(dir)?;
        require_sealed_plan(dir, &history)?;
        let History { status, stopped_by, spend, index_builds, warnings, settings, .. } = history;
        Ok(Self {
            dir: dir.to_owned(),
            plan,
            rows,
            status,
            stopped_by,
            is_handed_over: history.is_handed_over,
            spend,
            judge_spend: history.judge_spend,
            cap: settings.max_total_usd,
            index_builds,
            warnings,
        })
    }

    /// Whether the sweep has ended, and `results.jsonl` no longer holds its rows.
    pub(super) fn has_edited_results(&self) -> Result<bool> {
        let path = self.dir.join(RESULTS);
        if !self.status.has_run_its_course() || !path.exists() {
            return Ok(false);
        }
        let (text, place) = (text::read(&path, MAX_FILE)?, path.display().to_string());
        let mut rows = self.rows.iter();
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            match parse_versioned::<Row>(line, &place) {
                Ok(copy) if rows.next() == Some(&copy) => {}
                Err(error) if error.is(&codes::NEWER_FORMAT) => return Err(error),
                _ => return Ok(true),
            }
        }
        Ok(rows.next().is_some())
    }

    /// An artifact's bytes, checked against the digest in its row.
    pub fn artifact(&self, artifact: &Artifact) -> Result<Vec<u8>> {
        read_checked(&self.dir, &artifact.path, artifact.sha256)
    }
}

pub fn read_plan(dir: &Path) -> Result<Plan> {
    let path = dir.join(PLAN);
    if !path.exists() {
        let message = format!("{} is not a sweep folder: it has no {PLAN}", dir.display());
        return Err(Error::new(&codes::NOT_A_SWEEP, message)
            .hint("name the folder that `wfbench run --out` wrote"));
    }
    parse_versioned(&text::read(&path, MAX_FILE)?, &path.display().to_string())
}

/// The plan holds the rule, so an edit to the plan could choose the verdict.
fn require_sealed_plan(dir: &Path, history: &History) -> Result<()> {
    let path = dir.join(PLAN);
    // A checkout on Windows changes the ends of lines.
    if history.plan == Some(Digest::of(text::read(&path, MAX_FILE)?.replace("\r\n", "\n"))) {
        return Ok(());
    }
    let message = format!("{} was edited after the sweep began", path.display());
    Err(Error::new(&codes::FILE_DAMAGED, message)
        .hint("restore the file; to try another rule, give its flags to `wfbench gate`"))
}

/// An artifact of any size in the sweep folder `dir`, checked against the digest in its row.
pub fn open_artifact(dir: &Path, artifact: &Artifact) -> Result<Content> {
    let file = Dir::open(dir, FileLabel::named("sweep file"))?.open_file(&artifact.path)?;
    let content = Content::Spooled(file);
    if content.digest()? == artifact.sha256 {
        Ok(content)
    } else {
        Err(edited(dir, &artifact.path))
    }
}

fn read_checked(dir: &Path, path: &RelPath, digest: Digest) -> Result<Vec<u8>> {
    let bytes = Dir::open(dir, FileLabel::named("sweep file"))?.read(path, MAX_FILE)?;
    if Digest::of(&bytes) == digest { Ok(bytes) } else { Err(edited(dir, path)) }
}

fn edited(dir: &Path, path: &RelPath) -> Error {
    let message = format!("{} was edited after the sweep wrote it", dir.join(path).display());
    Error::new(&codes::FILE_DAMAGED, message).hint("`wfbench audit` lists all that changed")
}
