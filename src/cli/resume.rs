//! `wfbench resume`.

use std::path::PathBuf;

use super::ending::conclude;
use super::flags::{HandoverFlags, SettingsFlags};
use super::suite_file::every_task;
use crate::model::{Error, Exit, Reporter, Result, codes};
use crate::results::evolution;
use crate::sweep::{self, Consent};

/// Finish an interrupted sweep, and try its missing cells again
///
/// The sweep goes on with the tasks and arms in its folder, even if the suite file has changed. A
/// flag that is not given keeps the value that the sweep last had. To finish someone else's sweep,
/// copy its folder, and name your own clone and provider.
#[derive(clap::Args)]
pub struct Args {
    /// The sweep folder
    dir: PathBuf,
    /// Let a sweep that someone else started use its own key_command, provider address and cap
    #[arg(long)]
    trust: bool,
    #[command(flatten)]
    settings: SettingsFlags,
    #[command(flatten)]
    handover: HandoverFlags,
}

pub fn run(args: Args, reporter: &Reporter) -> Result<Exit> {
    if evolution::is_evolution(&args.dir) {
        let message = format!("{} holds the sweeps of `evolve`", args.dir.display());
        return Err(Error::new(&codes::NOT_A_SWEEP, message)
            .hint("repeat that command with this folder as its --out. Another user does that in their own clone"));
    }
    super::stop_gracefully()?;
    let consent = if args.trust { Consent::Everything } else { Consent::Nothing };
    let change = |settings: &mut _| args.settings.apply(settings);
    // The suite's own warnings are already in the sweep's journal.
    let read_suite = |path: &_| every_task(path, &Reporter::silent());
    let handover = args.handover.into();
    conclude(
        &sweep::resume(&args.dir, consent, &handover, change, &read_suite, reporter)?,
        reporter,
    )
}
