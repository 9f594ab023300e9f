//! A sweep that is ready for its first cell: each arm is staged on each task.

use std::sync::Arc;

use super::cell::{ArmSpec, CellSpec, servers};
use super::definition::Definition;
use super::validation::{self, PlanTask, Validations};
use crate::model::fault::LocalErrors;
use crate::model::plan::CellLimits;
use crate::model::row::CellId;
use crate::model::{Digest, Name, Result, in_parallel};
use crate::results::sweep_dir::IndexBuild;
use crate::sandbox::workspace::{Machine, Workspace};
use crate::task::grade;
use crate::task::inputs::Inputs;
use crate::task::prepare::{ModelContext, PreparedArm, Preparer, Stage};

pub(super) struct PreparedSweep<'a> {
    pub machine: &'a Machine,
    pub inputs: Inputs,
    pub arms: Vec<Arc<PreparedArm>>,
    pub tasks: Vec<StagedTask>,
}

pub(super) struct StagedTask {
    /// One for each arm, in the suite's order.
    pub groups: Vec<CellGroup>,
    /// Keeps the task's trees in the cache.
    _task: PlanTask,
}

/// The cells of one arm on one task. They differ only in their run's number.
pub(super) struct CellGroup {
    pub task: Name,
    /// The task's place in the plan.
    pub place: usize,
    pub arm: Arc<PreparedArm>,
    /// The first run, or why no run can start. This sweep does not try again.
    first_run: Result<CellSpec>,
    /// A row's `definition_digest`.
    pub definition: Digest,
}

impl CellGroup {
    pub fn id(&self, run: u32) -> CellId {
        CellId { task: self.task.clone(), arm: self.arm.name().clone(), run }
    }

    pub fn spec(&self, run: u32) -> Result<CellSpec> {
        self.first_run.clone().map(|first| CellSpec { id: self.id(run), ..first })
    }

    pub fn stage(&self) -> Option<&Stage> {
        self.first_run.as_ref().ok().map(|spec| &*spec.stage)
    }
}

impl StagedTask {
    pub fn stage_of(&self, arm: &Name) -> Option<&Stage> {
        self.groups.iter().find(|group| group.arm.name() == arm)?.stage()
    }
}

/// An arm in both of its forms, with the tools of its MCP servers once those are known.
struct ArmInSweep {
    prepared: Arc<PreparedArm>,
    spec: Arc<ArmSpec>,
    /// Each tool's server and name.
    tools: Option<Vec<(Name, String)>>,
}

impl<'a> PreparedSweep<'a> {
    /// Builds the stages, and starts each arm's MCP servers once to see that they work.
    pub fn new(
        preparer: &Preparer<'a>,
        inputs: Inputs,
        arms: Vec<PreparedArm>,
        validations: Validations,
        limits: CellLimits,
        workers: usize,
    ) -> Result<Self> {
        let Preparer { machine, reporter, .. } = *preparer;
        if let Some(why) = &machine.no_layers {
            reporter.status(format!(
                "note: each cell gets a copy of its tree, which is slower than a layer: {why}"
            ));
        }
        let staged =
            in_parallel(validation::builders(workers), validations.into_tasks(reporter), |task| {
                let stage = |arm| match &task.fair {
                    Ok(fair) => Stage::new(machine, &fair.prepared, arm).keep_local_error(),
                    Err(error) => Ok(Err(error.clone())),
                };
                arms.iter().map(stage).collect::<Result<Vec<_>>>().map(|stages| (task, stages))
            });
        let arms = arms.into_iter().map(|arm| ArmInSweep {
            spec: Arc::new(ArmSpec::new(&arm, &inputs)),
            prepared: Arc::new(arm),
            tools: None,
        });
        let (mut arms, mut tasks) = (Vec::from_iter(arms), Vec::new());
        for staged in staged {
            let (task, mut stages) = staged?;
            for (arm, stage) in arms.iter_mut().zip(&mut stages) {
                if let (Ok(fair), Ok(stage)) = (&task.fair, stage) {
                    let workspace = || arm.spec.workspace(machine, &fair.prepared.spec, stage);
                    if arm.tools.is_none() {
                        arm.tools = Some(list_tools(&arm.spec, workspace)?);
                    }
                    for (server, tool) in arm.tools.iter().flatten() {
                        stage.context.add_tool(server, tool);
                    }
                }
            }
            let contexts = stages.iter_mut().flatten().map(|stage| &mut stage.context);
            ModelContext::contrast(&mut Vec::from_iter(contexts));

            let env_digest = preparer.envs.of(&task.inputs.definition).digest;
            let groups = arms.iter().zip(stages).map(|(arm, stage)| {
                let parts = Definition {
                    task: &task.inputs,
                    arm: arm.prepared.name(),
                    arm_digest: arm.prepared.digest,
                    limits,
                    settings: &inputs.settings,
                    env_digest,
                };
                CellGroup {
                    task: task.inputs.id().clone(),
                    place: tasks.len(),
                    arm: Arc::clone(&arm.prepared),
                    first_run: first_run(&task, &arm.spec, stage, limits),
                    definition: parts.digest(grade::RULES),
                }
            });
            tasks.push(StagedTask { groups: groups.collect(), _task: task });
        }
        Ok(Self {
            machine,
            inputs,
            arms: arms.into_iter().map(|arm| arm.prepared).collect(),
            tasks,
        })
    }

    pub fn groups(&self) -> impl Iterator<Item = &CellGroup> {
        self.tasks.iter().flat_map(|task| &task.groups)
    }

    pub fn index_builds(&self) -> impl Iterator<Item = IndexBuild> {
        self.groups().filter_map(|group| {
            let seconds = group.stage()?.index_seconds?;
            Some(IndexBuild { task: group.task.clone(), arm: group.arm.name().clone(), seconds })
        })
    }
}

fn first_run(
    task: &PlanTask,
    arm: &Arc<ArmSpec>,
    stage: Result<Stage>,
    limits: CellLimits,
) -> Result<CellSpec> {
    let fair = task.fair.as_ref().map_err(Clone::clone)?;
    Ok(CellSpec {
        id: CellId { task: task.inputs.id().clone(), arm: arm.definition.name.clone(), run: 0 },
        task: Arc::clone(&fair.prepared.spec),
        baseline: fair.baseline.clone(),
        arm: Arc::clone(arm),
        stage: Arc::new(stage?),
        limits,
    })
}

/// Starts an arm's MCP servers, and returns each tool with its server.
fn list_tools<'a>(
    arm: &ArmSpec,
    workspace: impl FnOnce() -> Result<Workspace<'a>>,
) -> Result<Vec<(Name, String)>> {
    let (arm, mut tools) = (&arm.definition, Vec::new());
    if arm.mcp.is_empty() {
        return Ok(tools);
    }
    let workspace = workspace()?;
    for (name, server) in &arm.mcp {
        let offered = servers::tools(&workspace, server)
            .map_err(|error| error.within(format!("arm {}: MCP server {name}", arm.name)))?;
        tools.extend(offered.into_iter().map(|tool| (name.clone(), tool)));
    }
    Ok(tools)
}
