//! Finds the working tree that a sweep's overlay goes to when the user names none.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Handover;
use crate::model::plan::{Executor, Plan};
use crate::model::{Error, Result, codes};
use crate::results::sweep_dir::{History, StoredInputs};
use crate::sweep::consent::is_trusted;

/// The clone that this user gave `resume`, or else the `recorded` one. Fails if the recorded one may
/// be someone else's.
pub fn own_checkout(dir: &Path, plan: &Plan, recorded: &Path) -> Result<PathBuf> {
    let places = Handover::default().or_as_before(plan)?.places;
    if places != Default::default()
        && let Some(clone) = places.stand_in(recorded, &StoredInputs::read(dir, plan)?)?
    {
        return Ok(clone);
    }
    // A damaged journal is left for the audit to report.
    let is_handed_over = History::read(dir).is_ok_and(|history| history.is_handed_over);
    let user = rustix::process::geteuid().as_raw();
    let why = if is_handed_over && !is_trusted(plan, &Executor::Local) {
        "was handed over, and there is no record that you started it"
    } else if recorded.metadata().is_ok_and(|folder| folder.uid() != user) {
        "ran in another user's repository"
    } else {
        return Ok(recorded.to_owned());
    };
    let message =
        format!("{} {why}, so nothing is written to {}", dir.display(), recorded.display());
    Err(Error::new(&codes::BAD_ARGUMENT, message).hint("name your own clone with --repo"))
}
