//! Runs an arm's steps as a cell would, but takes no patch and grades nothing.

use super::steps::Steps;
use super::transcript::Recorder;
use super::{Activity, Artifacts, CellSpec, Runtime};
use crate::model::Result;
use crate::model::fault::CellFault;
use crate::model::redact::Redactor;
use crate::sandbox::health::Health;
use crate::sandbox::workspace::Workspace;

pub struct Rehearsed {
    pub ended: Result<(), CellFault>,
    pub activity: Activity,
    /// For whatever is quoted from the agent's output or its requests.
    pub redactor: Redactor,
}

pub fn rehearse(runtime: &Runtime, spec: &CellSpec, workspace: &Workspace) -> Result<Rehearsed> {
    let (mut steps, mut artifacts) = (Steps::new(runtime, spec), Artifacts::new());
    let scratch = runtime.machine.scratch();
    let mut transcript = Recorder::new(scratch)?;
    let ended = Health::during(scratch.parent(), &spec.task.sandbox_env, |health| {
        steps.run(workspace, health, &mut transcript, &mut artifacts)
    });
    let activity = steps.summarise(transcript, &mut artifacts)?;
    Ok(Rehearsed { ended, activity, redactor: steps.redactor(&[]) })
}
