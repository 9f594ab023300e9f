//! `wfbench regrade`.

use std::path::PathBuf;

use super::ending::conclude;
use super::flags::{SpendFlags, SuiteFlag};
use super::suite_file::every_task;
use crate::model::{Exit, Reporter, Result};
use crate::sweep::{self, Regrading};

/// Grade a sweep's saved patches again with a suite's corrected oracles and checks
///
/// No agent runs. The judge is asked only what it has not yet decided, and only if you agree.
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
    #[command(flatten)]
    spend: SpendFlags,
}

pub fn run(args: Args, reporter: &Reporter) -> Result<Exit> {
    let suite = every_task(&args.suite.path()?, reporter)?;
    super::stop_gracefully()?;
    let regrading = Regrading {
        suite: &suite,
        out: &args.out,
        workers: args.workers.into(),
        cap: args.spend.max_total_usd,
        approve: &|quote, cap| args.spend.approve(quote, cap),
    };
    conclude(&sweep::regrade(&args.dir, &regrading, reporter)?, reporter)
}
