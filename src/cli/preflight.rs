//! `wfbench preflight`.

use std::path::PathBuf;

use super::flags::{BackendName, OverrideFlags, SuiteFlag};
use super::{suite_file, terminal};
use crate::model::rule::Rule;
use crate::model::{Exit, Reporter, Result};
use crate::suite::{Overrides, Selection};
use crate::sweep::{self, Request};
use crate::task::inputs::Overlay;

/// Start each arm's real agent against the scripted model. This is free, and needs no key
///
/// It names any server, hook, plugin, skill or instruction file that is dead, and exits 2. It also
/// prints the tokens that each part adds to a request, and how the arms' first requests differ.
/// `run` does the same before it spends anything.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    suite: SuiteFlag,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Add an arm named `candidate`: the first arm plus the files in this folder
    #[arg(long, value_name = "DIR")]
    candidate_overlay: Option<PathBuf>,
    /// Tasks to prepare at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    workers: u16,
    /// How an agent gets its own writable copy of the repository [default: layers, where they work]
    #[arg(long, value_enum)]
    workspace: Option<BackendName>,
    #[command(flatten)]
    overrides: OverrideFlags,
}

pub fn run(args: Args, reporter: &Reporter) -> Result<Exit> {
    let as_json = args.json;
    let request = request(args, reporter)?;
    super::stop_gracefully()?;
    let refusal = sweep::preflight(&request, reporter).and_then(|found| {
        let json = || serde_json::to_string_pretty(&found).expect("the result is JSON");
        super::print(if as_json { json() } else { found.text() } + "\n")?;
        found.warnings().for_each(|warning| reporter.warn(warning));
        found.refusal()
    });
    match refusal {
        // As for `run`, whatever fails before any spend is bad input or an unfit machine.
        Err(error) if error.code.exit == Exit::Failed => {
            terminal::print_error(&error);
            Ok(Exit::BadInput)
        }
        refusal => refusal.map(|()| Exit::Done),
    }
}

fn request(args: Args, reporter: &Reporter) -> Result<Request> {
    let overrides = Overrides::from(args.overrides);
    let selection =
        suite_file::for_sweep(&args.suite.path()?, &overrides, &Default::default(), reporter)?;
    let candidates = selection.candidates(args.candidate_overlay.is_some())?;
    let Selection { suite, skipped, timeout_s, .. } = selection;
    let rule = (!candidates.is_empty()).then(|| Rule::paired(&candidates, suite.has_review()));
    let overlay = args.candidate_overlay.map(|dir| {
        let files = Overlay::read(&dir, &suite.settings.overlay)?;
        Ok(Overlay { dir, files, candidates, written_from: None })
    });
    let mut request = Request {
        others: skipped,
        overlay: overlay.transpose()?,
        compared_with: overrides.compare,
        rule,
        backend: args.workspace.map(Into::into),
        ..Request::new(suite, super::flags::results_folder("wfbench"))
    };
    (request.limits.timeout_s, request.settings.workers) = (timeout_s, args.workers.into());
    Ok(request)
}
