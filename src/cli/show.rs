//! `wfbench show`.

use std::path::PathBuf;

use crate::analysis::report::cell::{self, RequestNumber};
use crate::model::{Exit, Reporter, Result};
use crate::results::sweep_dir::Sweep;

/// Print one cell: its outcome, its cost by source, its transcript, its patch and its tests' output
#[derive(clap::Args)]
pub struct Args {
    /// The sweep folder
    dir: PathBuf,

    /// The cell, such as `fix-rounding/baseline/0`. Runs count from 0
    #[arg(value_name = "TASK/ARM/RUN")]
    cell: String,

    /// Print only this request, as the JSON that the model got: a number from 1, or `last`
    #[arg(long, value_name = "N")]
    request: Option<RequestNumber>,
}

pub fn run(args: Args, reporter: &Reporter) -> Result<Exit> {
    let sweep = Sweep::open(&args.dir)?;
    let row = sweep.cell(&args.cell)?;
    match args.request {
        None => cell::show(&sweep, row, &mut |text| super::print(text))?,
        Some(number) => {
            let (about, json) = cell::request(&sweep, row, number)?;
            reporter.status(about);
            super::print(json)?;
        }
    }
    Ok(Exit::Done)
}
