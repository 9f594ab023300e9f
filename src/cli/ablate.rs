//! `wfbench ablate`.

use std::path::{Path, PathBuf};

use super::flags::{CellFlags, OverrideFlags, SettingsFlags, SuiteFlag, results_folder};
use super::{run, suite_file, typed};
use crate::model::trial::TypedCommand;
use crate::model::{Exit, Name, Reporter, Result};
use crate::suite::{Overrides, bad_flag};
use crate::sweep::{self, AblationOptions, Drafts, Request};

/// Find which sections of an instruction file or a skill earn their tokens
///
/// The file is split by its headings. Each task runs with about half of the sections, and again with
/// the other half, so one sweep tries them all. A check's `section` ties it to a heading.
///
/// The sweep folder gains ablation.json, and overlay/ with the pruned file. Your own file is not
/// changed.
#[derive(clap::Args)]
pub struct Args {
    /// An instruction file such as CLAUDE.md, or a skill's folder or SKILL.md
    file: PathBuf,
    #[command(flatten)]
    suite: SuiteFlag,
    /// The sweep folder to make [default: results/ablate-TIME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Run nothing. Print the sections, what the sweep may cost, and what it can find
    #[arg(long)]
    dry_run: bool,
    /// Run no cell. Have the suite's `judge` draft a check for each section that has none, and print
    /// the drafts as YAML for you to edit
    #[arg(long, conflicts_with_all = ["dry_run", "out"])]
    draft_checks: bool,
    /// Begin a section at every heading down to this level: 3 for ### [default: the outermost
    /// headings below the title]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=6))]
    level: Option<u8>,
    /// Use the commits in a lock that `pin` wrote, and refuse a task that has changed since
    #[arg(long, value_name = "LOCK")]
    pins: Option<PathBuf>,
    /// Copy results from an earlier ablation, for each cell whose task, file and limits are unchanged
    #[arg(long, value_name = "DIR")]
    reuse_results: Option<PathBuf>,
    /// Decides which sections each cell gets [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Skip preflight, and go on even if the file never reaches the model
    #[arg(long)]
    no_delivery_check: bool,
    #[command(flatten)]
    overrides: OverrideFlags,
    #[command(flatten)]
    cells: CellFlags,
    #[command(flatten)]
    settings: SettingsFlags,
}

pub fn run(args: Args, reporter: &Reporter) -> Result<Exit> {
    let overrides = Overrides::from(args.overrides);
    if overrides.compare.is_some() || overrides.arms.len() > 1 {
        let hint = "name one arm with --arms, and leave out --compare";
        return Err(bad_flag("`ablate` makes its own two arms from one arm of the suite", hint));
    }
    let selection =
        suite_file::for_sweep(&args.suite.path()?, &overrides, &Default::default(), reporter)?;
    selection.candidates(false)?;
    selection.announce_skipped(&overrides, reporter);
    let has_other_arms = selection.suite.arms.len() > 1;
    let out = args.out.unwrap_or_else(|| results_folder("ablate"));
    let mut request = Request {
        seed: args.seed,
        reuse: args.reuse_results,
        check_delivery: !args.no_delivery_check,
        ..run::plain_request(selection, out, args.pins.as_deref(), &args.cells)?
    };
    args.settings.apply(&mut request.settings)?;
    let run = &|arm: &Name| {
        let mut command = as_run(typed::command()?, &args.file);
        command.args.extend(has_other_arms.then(|| format!("--arms={arm}")));
        // The overlay's arm cannot have its usual name.
        command.args.extend((**arm == *"candidate").then(|| "--arms=candidate_candidate".into()));
        Some(command)
    };
    request.ablate(AblationOptions { file: &args.file, level: args.level, run }, reporter)?;
    match request.ablation.as_ref().filter(|_| args.draft_checks) {
        None => run::carry_out(&request, args.dry_run, reporter),
        Some(plan) => {
            super::stop_gracefully()?;
            let Drafts { yaml, stopped_by } = sweep::draft_checks(&request, plan, reporter)?;
            super::print(yaml)?;
            stopped_by.map_or(Ok(Exit::Done), Err)
        }
    }
}

/// The `run` that has the same suite, model, caps and executor.
fn as_run(mut command: TypedCommand, file: &Path) -> TypedCommand {
    let args = &mut command.args;
    args.iter_mut().find(|word| *word == "ablate").into_iter().for_each(|it| *it = "run".into());
    if let Some(at) = args.iter().position(|word| word == "--level") {
        args.drain(at..args.len().min(at + 2));
    }
    if let Some(at) = args.iter().position(|word| Path::new(word) == file) {
        args.remove(at);
    }
    args.retain(|word| word != "--" && !word.starts_with("--level="));
    command
}
