//! Runs an arm's steps in one workspace, each with a fresh agent, home and gateway session.

use std::path::Path;
use std::time::Duration;

use super::conversation::{AgentEnd, Conversation, REVIEW_FILE, REVIEW_FOLDER};
use super::plan::PlanningStep;
use super::tally::{self, Tally};
use super::transcript::Recorder;
use super::{Activity, Artifacts, CellSpec, Runtime, SessionLimits};
use crate::gateway::{AgentExit, Halt, SessionUsage};
use crate::model::cap::is_reached;
use crate::model::context::bare_name;
use crate::model::fault::{ArmFailure, CellFault, FailureKind, LocalErrors, LossCause};
use crate::model::format::SCHEMA_VERSION;
use crate::model::redact::Redactor;
use crate::model::row::ArtifactKind;
use crate::model::transcript::Event;
use crate::model::{RelPath, Result};
use crate::sandbox::health::Health;
use crate::sandbox::workspace::Workspace;
use crate::sandbox::{self, Mount};
use crate::suite::{Grading, Step};
use crate::sys::disk;
use crate::sys::safe_fs::{Dir, FileLabel};
use crate::task::grade::review;

pub(super) struct Steps<'a> {
    runtime: &'a Runtime<'a>,
    spec: &'a CellSpec,
    tally: Tally,
    /// The plans that planning steps wrote.
    pub plans: Vec<RelPath>,
}

impl<'a> Steps<'a> {
    pub fn new(runtime: &'a Runtime, spec: &'a CellSpec) -> Self {
        Self { runtime, spec, tally: Tally::default(), plans: Vec::new() }
    }

    /// Stops at the first fault, so the step after one that fails is not paid for.
    pub fn run(
        &mut self,
        workspace: &Workspace,
        health: &Health,
        transcript: &mut Recorder,
        artifacts: &mut Artifacts,
    ) -> Result<(), CellFault> {
        let spec = self.spec;
        let findings = spec.task.is_review().then(|| workspace.folder()).transpose()?;
        for step in &spec.arm.definition.steps {
            let planning =
                step.plan_dir.as_ref().map(|dir| PlanningStep::begin(spec, workspace, dir));
            let planning = self.blame_plan(planning.transpose())?;
            self.step(workspace, health, transcript, step, findings.as_deref())?;
            if self.tally.is_cut_short {
                break;
            }
            if let Some((path, plan)) =
                self.blame_plan(planning.map(PlanningStep::end).transpose())?
            {
                self.tally.plan_produced = Some(true);
                self.plans.push(path);
                artifacts.insert(ArtifactKind::Plan, plan.into());
            }
        }
        if let Some(folder) = findings {
            artifacts.insert(ArtifactKind::Review, read_review(&folder)?.into());
        }
        Ok(())
    }

    /// What the steps used and did. Their transcript goes into `artifacts`.
    pub fn summarise(
        &self,
        mut transcript: Recorder,
        artifacts: &mut Artifacts,
    ) -> Result<Activity> {
        let tool_use_counts = std::mem::take(&mut transcript.tool_use_counts);
        artifacts.insert(ArtifactKind::Transcript, transcript.finish()?);
        Ok(self.tally.activity(self.spec, tool_use_counts))
    }

    /// A plan, or a plan's folder, that cannot be read is the arm's failure.
    fn blame_plan<T>(&mut self, plan: Result<T>) -> Result<T, CellFault> {
        plan.keep_local_error()?.map_err(|error| {
            self.tally.plan_produced = Some(false);
            FailureKind::PlanEvidenceInvalid.because(error.message).into()
        })
    }

    fn step(
        &mut self,
        workspace: &Workspace,
        health: &Health,
        transcript: &mut Recorder,
        step: &Step,
        findings: Option<&Path>,
    ) -> Result<(), CellFault> {
        let (runtime, spec, number) = (self.runtime, self.spec, self.tally.steps.len() as u32);
        let model = step.model.as_deref().or(spec.arm.definition.model.as_deref());
        let socket = workspace.folder()?.join("gateway.sock");
        let limits = SessionLimits {
            step: number,
            model: model.map(String::from),
            max_usd: spec.limits.max_budget_usd.map(|usd| usd - self.tally.charged_usd),
            max_turns: spec.limits.max_turns.map(|turns| turns.saturating_sub(self.tally.turns)),
            watch: tally::probes(&spec.stage.context),
            until: self.tally.settling(spec),
        };
        let session = runtime.harness.open(&socket, limits)?;
        self.tally.secrets.push(session.token().to_owned());
        let start = Event::Step {
            schema_version: SCHEMA_VERSION,
            step: number,
            agent: spec.arm.agent.name().to_owned(),
            model: model.map(String::from),
        };
        transcript.add(start, &self.redactor(&[]))?;

        let mut conversation = Conversation {
            runtime,
            spec,
            workspace,
            health,
            model,
            session: &*session,
            gateway: Mount::ReadOnly { host: socket, inside: sandbox::GATEWAY_SOCKET.into() },
            findings,
            transcript,
            outputs: Vec::new(),
            elapsed: Duration::ZERO,
        };
        let end = conversation.run(self.prompts(step), &mut self.tally);
        let Conversation { outputs, elapsed, .. } = conversation;
        let metered = session.close()?;
        let prompts = self.prompts(step);
        let skills_used = self.tally.add((step, &prompts), model, outputs, elapsed, &metered);
        self.blame(end?, &metered)?;
        self.tally.is_cut_short = matches!(metered.halt, Some(Halt::Settled));
        let required = step.skill.as_ref().filter(|_| !self.tally.is_cut_short);
        match required.filter(|skill| !skills_used.contains(bare_name(skill))) {
            None => Ok(()),
            Some(skill) => {
                let why = format!("step {} did not use the skill {skill}", number + 1);
                Err(FailureKind::SkillNotInvoked.because(why).into())
            }
        }
    }

    /// The gateway's reason to halt the agent outranks how the agent ended.
    fn blame(&self, end: AgentEnd, metered: &SessionUsage) -> Result<(), CellFault> {
        let stall = metered.stall_within(self.spec.task.sandbox_env.timeout);
        let provider_fault = metered.fault_behind(match end {
            AgentEnd::Finished => AgentExit::Clean,
            AgentEnd::Faulted(_) => AgentExit::Failed,
            AgentEnd::Killed(_) | AgentEnd::Stopped => AgentExit::Killed,
        });
        Err(match (metered.halt.clone(), end) {
            (Some(Halt::SweepBudget(error) | Halt::Fatal(error)), _) => {
                CellFault::StopsSweep(error)
            }
            (Some(Halt::Settled), _) => return Ok(()),
            (Some(Halt::Outage(why)), _) => LossCause::Provider.because(why).into(),
            (Some(Halt::Unusable(why)), _) => LossCause::Unusable.because(why).into(),
            (Some(Halt::CellMoney), _) => self.blame_spending(),
            (Some(Halt::CellTurns), _) => {
                let why = "the agent asked for more turns than --max-turns allows";
                FailureKind::BudgetExceeded.because(why).into()
            }
            (None, AgentEnd::Stopped) => match self.runtime.harness.stopped() {
                Some(error) => CellFault::StopsSweep(error),
                None => LossCause::Machine.because("the cell lost touch with its sweep").into(),
            },
            (None, _) if let Some(why) = provider_fault => LossCause::Provider.because(why).into(),
            (None, AgentEnd::Killed(ArmFailure { kind: FailureKind::Timeout, .. }))
                if let Some(why) = stall =>
            {
                LossCause::Provider.because(why).into()
            }
            (None, AgentEnd::Finished) => return Ok(()),
            (None, AgentEnd::Killed(failure)) => failure.into(),
            (None, AgentEnd::Faulted(fault)) => fault,
        })
    }

    /// An estimate can stop a cell, but only known costs show that its arm overspent.
    fn blame_spending(&self) -> CellFault {
        if self.spec.limits.max_budget_usd.is_some_and(|cap| is_reached(cap, self.tally.known_usd))
        {
            let why = "the cell spent all that --max-budget-usd allows";
            return FailureKind::BudgetExceeded.because(why).into();
        }
        let why = "costs that are not known may have used up --max-budget-usd (the sweep's \
                   warnings name the missing price or usage)";
        LossCause::Unusable.because(why).into()
    }

    /// The step's prompt, then its replies.
    fn prompts(&self, step: &Step) -> Vec<String> {
        let (task, plan) = (
            &self.spec.task.definition,
            self.plans.last().map(RelPath::to_string).unwrap_or_default(),
        );
        // In one pass, so that a task's own text is never taken for a placeholder.
        let fill = |template: &String| {
            let parts = template.split("{{prompt}}").map(|part| part.replace("{{plan}}", &plan));
            parts.collect::<Vec<_>>().join(&task.prompt)
        };
        let first = match task.grading {
            Grading::Review(_) => format!("{}\n\n{}", fill(&step.prompt), review::INSTRUCTIONS),
            Grading::Oracle(_) | Grading::Expect(_) => fill(&step.prompt),
        };
        [first].into_iter().chain(step.replies.iter().map(fill)).collect()
    }

    pub fn redactor(&self, files: &[&[u8]]) -> Redactor {
        self.tally.redactor(self.spec, self.runtime.harness, files)
    }
}

fn read_review(folder: &Path) -> Result<Vec<u8>, ArmFailure> {
    disk::restore_permissions(folder);
    let findings = Dir::open(folder, FileLabel::named("review output"))
        .and_then(|folder| folder.read(&RelPath::literal(REVIEW_FILE), review::MAX_BYTES));
    findings.map_err(|error| {
        let why = error.message.replace(&*folder.to_string_lossy(), REVIEW_FOLDER);
        FailureKind::ReviewEvidenceInvalid.because(why)
    })
}
