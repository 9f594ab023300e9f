//! `wfbench apply`.

use std::path::PathBuf;

use crate::evolve::apply::{self, Options};
use crate::model::{Exit, Reporter, Result};
use crate::results::evolution;

/// Install the overlay that a sweep promoted
///
/// First the sweep is audited, and judged again by its recorded rule. Each file to be replaced must
/// still hold what the sweep tested, and the agent must still have the version that was tested.
/// Then every file is installed, or none is. Identical copies of a skill in other agents' folders
/// get the same edits. Nothing is committed, but a commit message is printed.
#[derive(clap::Args)]
pub struct Args {
    /// The folder of a sweep that ran with --candidate-overlay, or of an evolution
    dir: PathBuf,
    /// The working tree to install in [default: the one that you ran or resumed the sweep with]
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
    /// Make every check and show the diff, but write nothing
    #[arg(long)]
    dry_run: bool,
    /// Go on even if the sweep tested another version of the agent than the one installed
    #[arg(long)]
    allow_other_version: bool,
    /// Only finish or undo an apply that was interrupted
    #[arg(long, conflicts_with = "dry_run")]
    recover: bool,
}

pub fn run(args: Args, reporter: &Reporter) -> Result<Exit> {
    let Args { dir, repo, dry_run, allow_other_version, recover } = args;
    // An install takes milliseconds, so Ctrl-C lets the install finish.
    super::stop_gracefully()?;
    let (dir, repo) = (evolution::deciding_sweep(&dir, reporter)?, repo.as_deref());
    super::print(if recover {
        apply::recover(&dir, repo)?
    } else {
        apply::apply(&dir, Options { repo, dry_run, allow_other_version }, reporter)?
    })?;
    Ok(Exit::Done)
}
