//! `wfbench run`.

use std::path::{Path, PathBuf};

use super::ending::conclude;
use super::flags::{
    CellFlags, OverrideFlags, PredecessorFlags, RuleFlags, SettingsFlags, SuiteFlag, results_folder,
};
use super::{suite_file, terminal};
use crate::model::rule::Rule;
use crate::model::{Exit, Reporter, Result};
use crate::suite::{Overrides, Selection};
use crate::sweep::{self, Request, StartError};
use crate::task::inputs::Overlay;
use crate::task::inputs::binding::Lock;

/// Run every task under every arm, in sandboxes, and grade each run with hidden tests
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    suite: SuiteFlag,
    /// The sweep folder to make [default: results/wfbench-TIME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Run nothing. Print the tasks, how the arms differ, and what the sweep may cost
    #[arg(long)]
    dry_run: bool,
    /// Use the commits in a lock that `pin` wrote, and refuse a task that has changed since
    #[arg(long, value_name = "LOCK")]
    pins: Option<PathBuf>,
    /// Add an arm named `candidate`: the first arm plus the files in this folder
    #[arg(long, value_name = "DIR")]
    candidate_overlay: Option<PathBuf>,
    /// Give the incumbent the files in this folder too, below those of --candidate-overlay
    #[arg(long, value_name = "DIR", requires = "candidate_overlay")]
    incumbent_overlay: Option<PathBuf>,
    /// Copy results from an earlier sweep, for each cell whose task, arm and limits are unchanged.
    /// The verdict is exploratory unless that sweep had the same rule, tasks and runs
    #[arg(long, value_name = "DIR")]
    reuse_results: Option<PathBuf>,

    /// Decides the order of the arms, and of the tasks if they are shuffled [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Skip preflight, and go on even if an arm's instructions, skills or tools never reach the model
    #[arg(long)]
    no_delivery_check: bool,
    #[command(flatten)]
    overrides: OverrideFlags,
    #[command(flatten)]
    cells: CellFlags,
    #[command(flatten)]
    settings: SettingsFlags,
    #[command(flatten)]
    rule: RuleFlags,
    #[command(flatten)]
    predecessor: PredecessorFlags,
}

pub fn run(args: Args, reporter: &Reporter) -> Result<Exit> {
    let is_dry = args.dry_run;
    carry_out(&request(args, reporter)?, is_dry, reporter)
}

pub fn carry_out(request: &Request, is_dry: bool, reporter: &Reporter) -> Result<Exit> {
    if is_dry {
        return super::print(sweep::dry_run(request, reporter)?).map(|()| Exit::Done);
    }
    super::stop_gracefully()?;
    match sweep::start(request, reporter) {
        Ok(ended) => conclude(&ended, reporter),
        // Nothing was spent, so even a failed write counts as an unfit machine.
        Err(StartError::BeforeSpend(error)) if error.code.exit == Exit::Failed => {
            terminal::print_error(&error);
            Ok(Exit::BadInput)
        }
        Err(StartError::BeforeSpend(error) | StartError::AfterSpend(error)) => Err(error),
    }
}

fn request(args: Args, reporter: &Reporter) -> Result<Request> {
    let overrides = Overrides::from(args.overrides);
    let selection =
        suite_file::for_sweep(&args.suite.path()?, &overrides, &args.predecessor.into(), reporter)?;
    let candidates = selection.candidates(args.candidate_overlay.is_some())?;
    selection.announce_skipped(&overrides, reporter);
    let suite = &selection.suite;
    let arms = Vec::from_iter(suite.arms.iter().map(|arm| &*arm.name));
    // With an overlay, the question is about the overlay.
    let rule = match candidates.is_empty() {
        true => Rule::for_arms(&arms, suite.has_review()),
        false => Some(Rule::paired(&candidates, suite.has_review())),
    };
    let rule = rule.map(|rule| args.rule.amend(rule, &suite.settings.gate)).transpose()?;
    let overlay = args.candidate_overlay.map(|dir| {
        Overlay::read(&dir, &suite.settings.overlay).map(|files| Overlay {
            dir,
            files,
            candidates,
            written_from: None,
        })
    });
    let incumbent_overlay = (args.incumbent_overlay)
        .map(|dir| Overlay::read(&dir, &suite.settings.overlay).map(|files| (dir, files)));

    let out = args.out.unwrap_or_else(|| results_folder("wfbench"));
    let mut request = Request {
        overlay: overlay.transpose()?,
        incumbent_overlay: incumbent_overlay.transpose()?,
        compared_with: overrides.compare,
        rule,
        seed: args.seed,
        reuse: args.reuse_results,
        check_delivery: !args.no_delivery_check,
        ..plain_request(selection, out, args.pins.as_deref(), &args.cells)?
    };
    args.settings.apply(&mut request.settings)?;
    Ok(request)
}

/// What `run` and `ablate` both make of their suite, their lock and their cells' flags.
pub fn plain_request(
    Selection { suite, skipped, timeout_s, .. }: Selection,
    out: PathBuf,
    pins: Option<&Path>,
    cells: &CellFlags,
) -> Result<Request> {
    Ok(Request {
        others: skipped,
        lock: pins.map(Lock::read).transpose()?,
        command: super::typed::command(),
        limits: cells.limits(timeout_s),
        backend: cells.backend(),
        ..Request::new(suite, out)
    })
}
