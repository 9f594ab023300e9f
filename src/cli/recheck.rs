//! `wfbench recheck`.

use std::path::{Path, PathBuf};

use super::flags::{CellFlags, HandoverFlags, OnlyFlag, RuleFlags, SettingsFlags, results_folder};
use super::suite_file::every_task;
use super::{run, typed};
use crate::evolve;
use crate::model::trial::TypedCommand;
use crate::model::{Exit, Reporter, Result};
use crate::results::evolution;
use crate::suite::{MAX_RUNS, Overrides};
use crate::sweep::{Handover, RecheckOptions, Request};

/// Run a stored sweep's arms again with today's agent, and say whether the gain still holds
///
/// Each arm gets the files that it had then, even if the change has been applied since. Every cell
/// runs again, and the report sets then beside now.
///
/// The rule, the runs and each cell's limits are the stored sweep's, unless a flag changes them. The
/// sweep's cap, its workers and its executor are not taken over.
#[derive(clap::Args)]
pub struct Args {
    /// The sweep folder, or an evolution's folder
    dir: PathBuf,
    /// The sweep folder to make [default: results/recheck-TIME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Run this suite's tasks, and not the stored ones. The arms are still the stored sweep's
    #[arg(long, value_name = "FILE")]
    tasks: Option<PathBuf>,
    /// Another model, by its full name. If the arms have several, say which each one replaces
    #[arg(long, value_name = "[OLD=]NEW")]
    model: Vec<String>,
    /// Another reasoning effort, as the agent spells it
    #[arg(long)]
    effort: Option<String>,
    /// Run nothing. Print the tasks, how the arms differ, and what the sweep may cost
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    only: OnlyFlag,
    /// Run only these arms, each with the arms that it was compared with
    #[arg(long, value_name = "ARM", num_args = 1.., value_delimiter = ',')]
    arms: Vec<String>,
    /// How many times to run each task under each arm
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_RUNS)))]
    runs: Option<u32>,
    /// Also run the tasks marked `expensive` that the stored sweep did not run
    #[arg(long, requires = "tasks")]
    include_expensive: bool,
    /// Decides the order of the arms, and of the tasks if they are shuffled [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Skip preflight, and go on even if an arm's instructions, skills or tools never reach the model
    #[arg(long)]
    no_delivery_check: bool,
    /// Let a sweep that someone else started use its own key_command and provider address
    #[arg(long)]
    trust: bool,
    #[command(flatten)]
    handover: HandoverFlags,
    #[command(flatten)]
    cells: CellFlags,
    #[command(flatten)]
    settings: SettingsFlags,
    #[command(flatten)]
    rule: RuleFlags,
}

pub fn run(args: Args, reporter: &Reporter) -> Result<Exit> {
    let dir = evolution::deciding_sweep(&args.dir, reporter)?;
    let handover = Handover::from(args.handover);
    if args.tasks.is_some() && !handover.places.repos.is_empty() {
        reporter.status("--repo is not needed, since --tasks names each task's repository.");
    }
    let refreshed = args.tasks.as_deref().map(|path| every_task(path, reporter));
    let options = RecheckOptions {
        dir: &dir,
        out: args.out.unwrap_or_else(|| results_folder("recheck")),
        refreshed: refreshed.transpose()?,
        overrides: Overrides {
            only: args.only.only,
            arms: args.arms,
            runs: args.runs,
            effort: args.effort,
            include_expensive: args.include_expensive,
            ..Overrides::default()
        },
        models: &args.model,
        seed: args.seed,
        evolved: evolve::around(&dir)?,
        handover,
        is_trusted: args.trust,
        read_suite: &|path| every_task(path, &Reporter::silent()),
    };
    let mut request = Request::recheck(options, reporter)?;
    let rule = request.rule.take().map(|rule| args.rule.amend(rule, &Default::default()));
    request.rule = rule.transpose()?;
    request.limits = args.cells.over(request.limits);
    request.backend = args.cells.backend();
    request.check_delivery = !args.no_delivery_check;
    request.command = typed::command().map(|command| match args.tasks {
        Some(_) => command,
        None => with_tasks(command, &request.suite.settings.path),
    });
    args.settings.apply(&mut request.settings)?;
    run::carry_out(&request, args.dry_run, reporter)
}

/// A report offers the command after it has asked for an edit of the suite, which the command must
/// therefore read.
fn with_tasks(mut command: TypedCommand, suite: &Path) -> TypedCommand {
    let suite = suite.strip_prefix(&command.dir).unwrap_or(suite);
    if let Some(at) = command.args.iter().position(|word| word == "recheck") {
        command.args.splice(at + 1..at + 1, ["--tasks".into(), suite.display().to_string()]);
    }
    command
}
