//! A sweep that is ready for its first cell: each arm is staged on each task.

mod servers;

use std::path::Path;
use std::sync::Arc;

use super::cell::{ArmSpec, CellSpec};
use super::definition::Definition;
use super::validation::{self, PlanTask, Validations};
use crate::model::fault::LocalErrors;
use crate::model::plan::CellLimits;
use crate::model::row::CellId;
use crate::model::{Digest, Name, Result, in_parallel};
use crate::results::sweep_dir::IndexBuild;
use crate::sandbox::workspace::Machine;
use crate::task::grade;
use crate::task::inputs::Inputs;
use crate::task::prepare::servers::{ServerSet, Unallowed};
use crate::task::prepare::{ModelContext, PreparedArm, Preparer, Stage};
pub(super) use servers::DeadServer;
use servers::{KnownTools, RemoteAnswers};

pub(super) struct PreparedSweep<'a> {
    pub machine: &'a Machine,
    pub inputs: Inputs,
    pub arms: Vec<Arc<PreparedArm>>,
    pub tasks: Vec<StagedTask>,
    /// Preflight tells of these together with the other dead parts. Nothing may run until then.
    pub dead_servers: Vec<DeadServer>,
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
    /// A row's `toolchains_digest`.
    pub toolchains: Digest,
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

/// An arm in both of its forms.
struct ArmInSweep {
    prepared: Arc<PreparedArm>,
    spec: Arc<ArmSpec>,
}

impl<'a> PreparedSweep<'a> {
    /// Builds the stages, and starts each arm's MCP servers on each task to see that they work.
    pub fn new(
        preparer: &Preparer<'a>,
        inputs: Inputs,
        arms: Vec<PreparedArm>,
        validations: Validations,
        limits: CellLimits,
        workers: usize,
    ) -> Result<Self> {
        Self::stage(preparer, inputs, arms, validations, limits, workers, Unallowed::Refuse)
    }

    /// Like `new`, for the sweep that has begun in `dir`.
    pub fn resumed(
        dir: &Path,
        preparer: &Preparer<'a>,
        inputs: Inputs,
        arms: Vec<PreparedArm>,
        validations: Validations,
        limits: CellLimits,
        workers: usize,
    ) -> Result<Self> {
        let sweep =
            Self::stage(preparer, inputs, arms, validations, limits, workers, Unallowed::Warn)?;
        sweep.require_servers()?;
        servers::check_packages(dir, &sweep, preparer.reporter).map(|()| sweep)
    }

    fn stage(
        preparer: &Preparer<'a>,
        inputs: Inputs,
        arms: Vec<PreparedArm>,
        validations: Validations,
        limits: CellLimits,
        workers: usize,
        unallowed: Unallowed,
    ) -> Result<Self> {
        let Preparer { machine, reporter, .. } = *preparer;
        if let Some(why) = &machine.no_layers {
            reporter.status(format!(
                "note: each cell gets a copy of its tree, which is slower than a layer: {why}"
            ));
        }
        let threads = validation::builders(workers);
        let staged = in_parallel(threads, validations.into_tasks(reporter), |task| {
            let stage = |arm| match &task.fair {
                Ok(fair) => Stage::new(machine, &fair.prepared, arm).keep_local_error(),
                Err(error) => Ok(Err(error.clone())),
            };
            arms.iter().map(stage).collect::<Result<Vec<_>>>().map(|stages| (task, stages))
        });
        let staged = staged.into_iter().collect::<Result<Vec<_>>>()?;
        let sets = servers::of_each(preparer, &arms, &staged, unallowed)?;
        let needs_copy = sets.iter().flatten().any(ServerSet::has_own_sandboxes);
        let arms = arms.into_iter().map(|arm| ArmInSweep {
            spec: Arc::new(ArmSpec::new(&arm, &inputs, needs_copy)),
            prepared: Arc::new(arm),
        });
        let (arms, remotes) = (Vec::from_iter(arms), RemoteAnswers::default());
        let known = in_parallel(threads, staged.iter().zip(&sets), |((task, stages), sets)| {
            let each = arms.iter().zip(stages).zip(sets).map(|((arm, stage), set)| {
                let (Ok(fair), Ok(stage)) = (&task.fair, stage) else {
                    return Ok(KnownTools::default());
                };
                let workspace = || arm.spec.workspace(machine, &fair.prepared.spec, stage);
                KnownTools::learn(set, &remotes, workspace)
            });
            each.collect::<Result<Vec<_>>>()
        });
        let known = known.into_iter().collect::<Result<Vec<_>>>()?;
        let dead_servers = Vec::from_iter(arms.iter().enumerate().flat_map(|(at, arm)| {
            let tasks =
                staged.iter().zip(&known).map(|((task, _), all)| (task.inputs.id(), &all[at]));
            servers::dead_everywhere(arm.prepared.name(), &Vec::from_iter(tasks), reporter)
        }));

        let mut tasks = Vec::new();
        for (((task, mut stages), sets), known) in staged.into_iter().zip(sets).zip(known) {
            for ((arm, stage), tools) in arms.iter().zip(&mut stages).zip(&known) {
                let Ok(stage) = stage else { continue };
                for server in arm.prepared.inputs.definition.mcp.keys() {
                    tools.of(server).iter().for_each(|it| stage.context.add_tool(server, it));
                }
            }
            for compared in stages.chunks_mut(inputs.group_size()) {
                let contexts = compared.iter_mut().flatten().map(|stage| &mut stage.context);
                ModelContext::contrast(&mut Vec::from_iter(contexts));
            }

            let env_digest = preparer.envs.of(&task.inputs.definition).digest;
            let groups = arms.iter().zip(stages).zip(sets).zip(known).map(
                |(((arm, stage), servers), tools)| {
                    let parts = Definition {
                        task: &task.inputs,
                        arm: arm.prepared.name(),
                        arm_digest: arm.prepared.digest,
                        limits,
                        settings: &inputs.settings,
                        env_digest,
                        packages: servers.packages_digest(),
                    };
                    CellGroup {
                        task: task.inputs.id().clone(),
                        place: tasks.len(),
                        arm: Arc::clone(&arm.prepared),
                        first_run: first_run(&task, &arm.spec, stage, (servers, tools), limits),
                        toolchains: env_digest,
                        definition: parts.digest(grade::RULES),
                    }
                },
            );
            tasks.push(StagedTask { groups: groups.collect(), _task: task });
        }
        Ok(Self {
            dead_servers,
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
    (servers, tools): (ServerSet, KnownTools),
    limits: CellLimits,
) -> Result<CellSpec> {
    let fair = task.fair.as_ref().map_err(Clone::clone)?;
    Ok(CellSpec {
        id: CellId { task: task.inputs.id().clone(), arm: arm.definition.name.clone(), run: 0 },
        task: Arc::clone(&fair.prepared.spec),
        baseline: fair.baseline.clone(),
        arm: Arc::clone(arm),
        stage: Arc::new(stage?),
        servers: Arc::new(servers),
        dead_servers: tools.dead(),
        limits,
    })
}
