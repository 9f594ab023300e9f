//! `wfbench regrade`.

use std::path::PathBuf;

use super::ending::conclude;
use super::flags::SuiteFlag;
use super::suite_file::every_task;
use crate::model::{Exit, Reporter, Result};
use crate::sweep;

/// Grade a sweep's saved patches again with a suite's corrected oracles. This calls no model
#[derive(clap::Args)]
pub struct Args {
    /// The sweep folder, which is left as it is
    dir: PathBuf,
    #[command(flatten)]
    suite: SuiteFlag,
    /// The sweep folder to make
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Cells to grade at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    workers: u16,
}

pub fn run(args: Args, reporter: &Reporter) -> Result<Exit> {
    let suite = every_task(&args.suite.path()?, reporter)?;
    super::stop_gracefully()?;
    conclude(
        &sweep::regrade(&args.dir, &suite, &args.out, args.workers.into(), reporter)?,
        reporter,
    )
}
