//! Runs one agent on one task, and grades the result.

mod conversation;
mod grading;
mod harness;
mod landmarks;
mod plan;
pub mod rehearsal;
mod result;
mod saved_patch;
pub mod servers;
mod spec;
mod steps;
mod tally;
mod transcript;
mod work;

use crate::model::fault::{CellFault, FailureKind};
use crate::model::row::ArtifactKind;
use crate::model::{RelPath, Result, codes};
use crate::sandbox::health::{self, Health};
use crate::sandbox::workspace::{Machine, Patch, Workspace};
use crate::task::grade::Grader;
pub use grading::{conduct, ended_well, grade};
pub use harness::{Harness, Meter, SessionLimits};
pub use result::{Activity, Artifacts, Attempt, CellResult, DiffSize, Grade};
pub use spec::{ArmSpec, CellSpec};
use steps::Steps;
use transcript::Recorder;
pub use transcript::final_reply;

/// What a cell is run with, in the process that runs it.
pub struct Runtime<'a> {
    pub machine: &'a Machine,
    pub harness: &'a dyn Harness,
}

/// Runs one attempt. An error stops the sweep. A fault of this cell alone is in the attempt.
pub fn run(runtime: &Runtime, spec: &CellSpec) -> Result<Attempt> {
    let (mut steps, mut artifacts) = (Steps::new(runtime, spec), Artifacts::new());
    let mut measured = CellResult::default();
    let ended = health::watched(
        runtime.machine.scratch().parent(),
        &spec.task.sandbox_env,
        spec.seals(),
        |health| measure(runtime, spec, health, &mut steps, &mut measured, &mut artifacts),
        |ended| matches!(ended, Err(CellFault::FailsArm(_))),
    );
    let result = match ended.map_err(CellFault::from).flatten() {
        Ok(()) => Ok(measured),
        Err(CellFault::FailsArm(failure)) => Ok(CellResult { failure: Some(failure), ..measured }),
        Err(CellFault::LosesCell(loss)) => Err(loss),
        Err(CellFault::StopsSweep(error)) => return Err(error),
    };
    let mut attempt = Attempt { result, artifacts };
    attempt.redact(&steps.redactor(&[]));
    Ok(attempt)
}

/// Runs the steps, takes the patch and grades it. An arm that fails on the way still has its patch
/// saved and its checks run, and its first failure is returned at the end.
fn measure(
    runtime: &Runtime,
    spec: &CellSpec,
    health: &Health,
    steps: &mut Steps,
    result: &mut CellResult,
    artifacts: &mut Artifacts,
) -> Result<(), CellFault> {
    let workspace = spec.arm.workspace(runtime.machine, &spec.task, &spec.stage)?;
    let mut transcript = Recorder::new(runtime.machine.scratch())?;
    let ended = steps.run(&workspace, health, &mut transcript, artifacts);
    result.activity = steps.summarise(transcript, artifacts)?;
    let mut failure = match ended {
        Ok(()) => None,
        Err(CellFault::FailsArm(failure)) => Some(failure),
        Err(fault @ (CellFault::LosesCell(_) | CellFault::StopsSweep(_))) => return Err(fault),
    };
    let patch = match take_patch(spec, &workspace, steps, artifacts) {
        Ok((patch, size)) => {
            result.diff = Some(size);
            patch
        }
        Err(error) if error.is(&codes::FILE_TOO_LARGE) => {
            failure.get_or_insert(FailureKind::AgentError.because(error.message));
            Patch::default()
        }
        Err(error) => return Err(error.into()),
    };
    drop(workspace);

    let mut plan_dirs = spec.arm.definition.steps.iter().flat_map(|step| &step.plan_dir);
    let is_work = |path: &RelPath| !path.is_under(plan_dirs.clone());
    if spec.task.needs_a_patch() && !patch.after.keys().any(is_work) {
        let but = if plan_dirs.next().is_some() { " but its plan" } else { "" };
        let why = format!("the agent changed nothing{but}");
        failure.get_or_insert(FailureKind::NoWorkProduced.because(why));
    }
    let grader = Grader { machine: runtime.machine, task: &spec.task };
    let ended_well = failure.is_none();
    let mut row = result.activity.as_row(spec.arm.agent.name());
    row.diff_files = result.diff.as_ref().map(|size| size.files);
    let work = (&patch, &conduct(&row, &spec.task.definition, ended_well));
    let (grade, failed_test) = grade(grader, &spec.baseline, work, ended_well, artifacts)?;
    result.grade = grade;
    failure.or(failed_test).map_or(Ok(()), |failure| Err(failure.into()))
}

/// Returns the patch to grade, and saves a redacted copy.
fn take_patch(
    spec: &CellSpec,
    workspace: &Workspace,
    steps: &Steps,
    artifacts: &mut Artifacts,
) -> Result<(Patch, DiffSize)> {
    let patch = workspace.patch(&spec.stage.left_out, &spec.task.ignores)?;
    let mut patch = work::onto_the_task(patch, spec, &workspace.tree)?;
    // A plan is an artifact of its own, and must not count in the size of the change.
    steps.plans.iter().for_each(|plan| patch.forget(plan));

    let (text, size) = saved_patch::render(&patch, &spec.task, |texts| steps.redactor(texts))?;
    artifacts.insert(ArtifactKind::Patch, text.into());
    Ok((patch, size))
}
