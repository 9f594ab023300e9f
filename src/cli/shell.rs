//! `wfbench shell`.

use std::path::PathBuf;

use super::flags::PlaceFlags;
use super::suite_file::every_task;
use crate::model::{Exit, Reporter, Result};
use crate::results::sweep_dir::Sweep;
use crate::sweep::{self, Consent, ShellRequest};

/// Open a sandbox on a cell's final tree. This calls no model
///
/// The sandbox has the task's dependencies and services, the arm's files and the agent's patch. It
/// has no network. Whatever you change there is thrown away. wfbench exits with the command's own
/// exit code.
#[derive(clap::Args)]
pub struct Args {
    /// The sweep folder, which is left as it is
    dir: PathBuf,
    /// The cell, such as `fix-rounding/baseline/0`. Runs count from 0
    #[arg(value_name = "TASK/ARM/RUN")]
    cell: String,
    /// Open the tree that was graded: with the hidden tests, and without the arm's files
    #[arg(long)]
    oracle: bool,
    /// Let a sweep that someone else started run its setup with your registry settings
    #[arg(long)]
    trust: bool,
    #[command(flatten)]
    places: PlaceFlags,
    /// The command to run [default: an interactive shell]
    #[arg(last = true)]
    command: Vec<String>,
}

pub fn run(args: Args, reporter: &Reporter) -> Result<Exit> {
    let sweep = Sweep::open(&args.dir)?;
    let request = ShellRequest {
        sweep: &sweep,
        cell: sweep.cell(&args.cell)?,
        with_oracle: args.oracle,
        command: args.command,
        places: args.places.into(),
        consent: if args.trust { Consent::Everything } else { Consent::Nothing },
    };
    super::stop_gracefully()?;
    let read_suite = |path: &_| every_task(path, &Reporter::silent());
    let code = sweep::shell(request, &read_suite, reporter)?;
    // The sandbox and its tree are gone by now, so no clean-up is skipped.
    std::process::exit(code.into())
}
