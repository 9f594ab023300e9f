//! `wfbench check`.

use std::path::PathBuf;
use std::time::Duration;

use super::flags::{BackendName, OnlyFlag, SuiteFlag};
use super::suite_file;
use crate::model::plan::{Backend, DEFAULT_TIMEOUT_S};
use crate::model::{Exit, Reporter, Result, in_parallel, text};
use crate::sandbox::workspace::Machine;
use crate::task::inputs::binding::Lock;
use crate::task::inputs::{CaptureOptions, Inputs};
use crate::task::prepare::Preparer;
use crate::task::validate::{TaskReport, TaskStatus};

/// Prove that each task is fair. This calls no model
///
/// A task is fair if three things hold. The oracle always fails on the untouched tree. The oracle
/// always passes with the task's solution. And no file or prompt that the agent gets holds that
/// solution.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    suite: SuiteFlag,
    #[command(flatten)]
    only: OnlyFlag,
    /// Print a list of {task, status, detail}
    #[arg(long)]
    json: bool,
    /// Times to run each oracle, with and without the solution
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    repeats: u32,
    /// Tasks to check at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    workers: u16,
    /// The time limit for each command
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_TIMEOUT_S, value_parser = clap::value_parser!(u64).range(1..))]
    timeout: u64,
    /// Use the commits in a lock that `pin` wrote, and refuse a task that has changed since
    #[arg(long, value_name = "LOCK")]
    pins: Option<PathBuf>,
    /// Check the tasks that are marked `expensive` too
    #[arg(long)]
    include_expensive: bool,
    /// How a command gets its own writable copy of the repository [default: layers, where they
    /// work]
    #[arg(long, value_enum)]
    workspace: Option<BackendName>,
}

pub fn run(args: Args, reporter: &Reporter) -> Result<Exit> {
    let (path, only) = (args.suite.path()?, args.only.only);
    let selection = suite_file::for_tasks(&path, only, args.include_expensive, reporter)?;
    let lock = args.pins.as_deref().map(Lock::read).transpose()?;
    super::stop_gracefully()?;
    let machine = Machine::open(args.workspace.map(Backend::from))?;
    let options = CaptureOptions {
        others: &selection.skipped,
        lock: lock.as_ref(),
        hide: args.pins.iter().cloned().collect(),
        overlay: None,
    };
    let inputs = Inputs::capture(&machine.cache, &selection.suite, &options, reporter)?;
    let timeout = Duration::from_secs(args.timeout);
    let preparer = Preparer::new(&machine, &selection.suite, None, timeout, reporter)?;

    let findings = in_parallel(args.workers.into(), &inputs.tasks, |task| {
        let finding = TaskReport::of(&preparer, task, &inputs.arms, args.repeats)?;
        let TaskReport { task, status, detail, doubt } = &finding;
        if !args.json {
            let detail = text::printable(detail).replace('\n', "\n    ");
            super::print(format!("{:<16}{task}: {detail}\n", status.to_string()))?;
        } else if let Some(doubt) = doubt {
            reporter.warn(format!("task {task}: {doubt}"));
        }
        Ok(finding)
    });
    let findings: Vec<TaskReport> = findings.into_iter().collect::<Result<_>>()?;
    if args.json {
        super::print(serde_json::to_string_pretty(&findings).expect("findings are JSON") + "\n")?;
    }
    Ok(if findings.iter().all(|finding| finding.status == TaskStatus::Ok) {
        Exit::Done
    } else {
        Exit::Failed
    })
}
