//! Remembers which sweeps the user started or agreed to.
//!
//! A folder's author can write anything into the folder. So the digests of trusted sweeps are kept
//! outside, in the user's state folder.

use std::fs;
use std::path::PathBuf;

use super::acts;
use crate::model::Digest;
use crate::model::plan::{Executor, Plan};
use crate::suite::Suite;

pub fn state_folder() -> Option<PathBuf> {
    let named = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from);
    let usual = || Some(std::env::home_dir()?.join(".local/state"));
    Some(named.filter(|path| path.is_absolute()).or_else(usual)?.join("wfbench"))
}

/// The empty file that says that the user trusts these inputs under this executor.
fn mark(inputs: Digest, executor: &Executor) -> Option<PathBuf> {
    let digest = Digest::of_json(&(inputs, srun_args(executor)));
    Some(state_folder()?.join("trusted").join(digest.to_string()))
}

/// Stands for the inputs of `plan`, as far as they do no more than `suite` does.
fn as_handed_over(plan: &Plan, suite: &Suite) -> Digest {
    Digest::of_json(&(plan.inputs_digest, acts::of(suite)))
}

pub(super) fn srun_args(executor: &Executor) -> &[String] {
    match executor {
        Executor::Local => &[],
        Executor::Slurm { args } => args,
    }
}

pub fn is_trusted(plan: &Plan, executor: &Executor) -> bool {
    is_marked(plan.inputs_digest, executor)
}

pub(super) fn is_trusted_as_handed_over(plan: &Plan, suite: &Suite, executor: &Executor) -> bool {
    is_marked(as_handed_over(plan, suite), executor)
}

fn is_marked(inputs: Digest, executor: &Executor) -> bool {
    mark(inputs, executor).is_some_and(|mark| mark.exists())
}

pub fn trust(plan: &Plan, executor: &Executor) {
    write_marks(plan.inputs_digest, executor);
}

/// Trusts only what `suite` does. The user never saw the parts of the folder's own suite that a
/// hand-over replaced, so those parts still need consent.
pub fn trust_as_handed_over(plan: &Plan, suite: &Suite, executor: &Executor) {
    write_marks(as_handed_over(plan, suite), executor);
}

/// If a mark cannot be written, the user only has to pass `--trust` later.
fn write_marks(inputs: Digest, executor: &Executor) {
    for mark in [executor, &Executor::Local].into_iter().filter_map(|it| mark(inputs, it)) {
        let _ = mark.parent().map(fs::create_dir_all);
        let _ = fs::write(mark, "");
    }
}

/// Trusts a sweep that was made from a trusted sweep.
pub fn hand_down(from: &Plan, to: &Plan) {
    if is_trusted(from, &Executor::Local) {
        trust(to, &Executor::Local);
    }
}
