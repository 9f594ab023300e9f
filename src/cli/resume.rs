//! `wfbench resume`.

use std::path::PathBuf;

use super::flags::{SettingsFlags, conclude};
use crate::domain::{Exit, Result};
use crate::sweep;

/// Finish an interrupted sweep, and try its missing cells again
///
/// It uses the tasks and arms that the sweep captured. A flag that is not given keeps the value
/// that the sweep last had.
#[derive(clap::Args)]
pub struct Args {
    /// The sweep folder
    dir: PathBuf,
    #[command(flatten)]
    settings: SettingsFlags,
}

pub fn run(args: Args) -> Result<Exit> {
    super::stop_gracefully()?;
    conclude(&sweep::resume(&args.dir, |settings| args.settings.apply(settings))?)
}
