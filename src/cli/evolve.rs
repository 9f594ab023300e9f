//! `wfbench evolve`.

use std::path::PathBuf;

use super::flags::{
    CellFlags, OverrideFlags, PredecessorFlags, RuleFlags, SettingsFlags, SuiteFlag, results_folder,
};
use super::{suite_file, terminal};
use crate::evolve::{self, EvolutionEnd, EvolutionRequest, apply};
use crate::model::plan::Settings;
use crate::model::rule::{Rule, RuleChoices};
use crate::model::{Exit, Name, Reporter, Result, shell_word, text};
use crate::results::Results;
use crate::suite::{self, Overrides};

/// Fewer runs could hardly confirm anything.
const LEAST_RUNS: u32 = 3;

/// Let an agent propose a better configuration, and test the proposal on tasks that it never saw
///
/// The suite's first arm is the one to improve. Each generation has three steps. An agent writes a proposal. A sweep screens the proposal on the
/// training tasks. A second sweep confirms it on the held-out tasks. --max-total-usd and
/// --max-runtime-seconds cover all generations together. To go on after a crash or a spent budget,
/// repeat the command with the same --out.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    suite: SuiteFlag,
    /// The folder to make, or to go on with [default: results/wfevolve-TIME]
    #[arg(long, value_name = "DIR", alias = "out-root")]
    out: Option<PathBuf>,
    /// Run nothing. Print which tasks are held out, and what the evolution may cost and can show
    #[arg(long)]
    dry_run: bool,
    /// The most proposals to try. They share --alpha, so more proposals need more held-out tasks
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1000))]
    generations: u32,
    /// The tasks that the proposer never sees [default: the newest half]
    #[arg(long, value_name = "TASK", num_args = 1.., value_delimiter = ',')]
    holdout: Vec<Name>,
    /// Try this overlay as the first generation's proposal
    #[arg(long, value_name = "DIR")]
    initial_overlay: Option<PathBuf>,
    /// Show the proposer this earlier sweep, so that the first arm need not run first
    #[arg(long, value_name = "DIR")]
    seed_results: Option<PathBuf>,
    /// Install the overlay that is promoted, as `apply` would
    #[arg(long)]
    apply: bool,
    /// Install it even if it was confirmed with another version of the agent than the one installed
    #[arg(long, requires = "apply")]
    allow_other_version: bool,
    /// The proposer's model [default: the incumbent's]
    #[arg(long, value_name = "MODEL")]
    proposer_model: Option<String>,
    /// A shell command to be the proposer [default: the incumbent's agent]
    #[arg(long, value_name = "COMMAND")]
    proposer_command: Option<String>,
    /// A text file of advice for the proposer
    #[arg(long, value_name = "FILE")]
    learnings: Option<PathBuf>,
    /// Skip preflight, and go on even if an arm's instructions, skills or tools never reach the model
    #[arg(long)]
    no_delivery_check: bool,
    #[command(flatten)]
    cell: CellFlags,
    #[command(flatten)]
    overrides: OverrideFlags,
    #[command(flatten)]
    settings: SettingsFlags,
    #[command(flatten)]
    rule: RuleFlags,
    #[command(flatten)]
    predecessor: PredecessorFlags,
}

pub fn run(args: Args, reporter: &Reporter) -> Result<Exit> {
    let (is_dry, allow_other_version) = (args.dry_run, args.allow_other_version);
    let request = request(args, reporter)?;
    if is_dry {
        return super::print(evolve::dry_run(&request, reporter)?).map(|()| Exit::Done);
    }
    super::stop_gracefully()?;
    let EvolutionEnd { history, promoted } = evolve::evolve(&request, reporter)?;
    super::print(history)?;
    let again = format!("To go on, repeat this command with --out {}", shell_word(&request.out));
    let Some(sweep) = promoted.inspect_err(|_| terminal::print_line(&again))? else {
        return Ok(Exit::Done);
    };
    let repo = evolve::own_repository(&request, &sweep)?;
    if request.installs {
        let options = apply::Options { repo: repo.as_deref(), dry_run: false, allow_other_version };
        super::print(format!("\n{}", apply::apply(&sweep, options, reporter)?))?;
    } else {
        let repo = repo.map(|repo| format!(" --repo {}", shell_word(&repo))).unwrap_or_default();
        reporter.status(format!("To install it: wfbench apply {}{repo}", shell_word(&sweep)));
    }
    Ok(Exit::Done)
}

fn request(args: Args, reporter: &Reporter) -> Result<EvolutionRequest> {
    let overrides = Overrides::from(args.overrides);
    let selection =
        suite_file::for_sweep(&args.suite.path()?, &overrides, &args.predecessor.into(), reporter)?;
    let candidates = selection.candidates(true)?;
    let mut suite = selection.suite;
    suite.arms.retain(|arm| candidates.values().any(|incumbent| *incumbent == arm.name));
    suite.settings.runs = overrides.runs.unwrap_or(suite.settings.runs.max(LEAST_RUNS));

    let mut settings = Settings::default();
    args.settings.apply(&mut settings)?;
    let model = args.proposer_model.as_deref().map(suite::pinned_model).transpose();
    let model = model.map_err(|error| error.within("--proposer-model"))?;
    let out = args.out.unwrap_or_else(|| results_folder("wfevolve"));
    let (rule, defaults) = match evolve::recorded_rule(&out)? {
        Some(recorded) => (recorded, &RuleChoices::default()),
        None => (Rule::paired(&candidates, suite.has_review()), &suite.settings.gate),
    };
    Ok(EvolutionRequest {
        rule: args.rule.amend(rule, defaults)?,
        proposer: evolve::proposer(&suite.arms[0], model, args.proposer_command),
        suite,
        skipped: selection.skipped,
        candidates,
        out,
        generations: args.generations,
        held_out: args.holdout,
        installs: args.apply,
        check_delivery: !args.no_delivery_check,
        initial_overlay: args.initial_overlay,
        seed_results: args.seed_results.map(|path| Results::open(&path, reporter)).transpose()?,
        notes: args.learnings.map(|path| text::read(&path, 16 << 20)).transpose()?,
        settings,
        limits: args.cell.limits(selection.timeout_s),
        backend: args.cell.backend(),
    })
}
