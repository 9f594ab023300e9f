//! Runs an arm's steps in one workspace, each with a fresh agent, home and gateway session.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::plan::Planning;
use super::servers::Servers;
use super::{CellSpec, Meter, Outcome, Runtime, Terms};
use crate::agent::{Reading, Turn};
use crate::capture::{Dir, Kind, Subject};
use crate::domain::row::{ArtifactKind, ErrorKind, SCHEMA_VERSION, StepRow};
use crate::domain::transcript::Event;
use crate::domain::usage::Bill;
use crate::domain::{Error, RelPath, Result, codes};
use crate::evidence::Redactor;
use crate::gateway::{Halt, Metered, Probe};
use crate::grade::{self, review};
use crate::sandbox::{self, Ending, Finished, Mount};
use crate::suite::{Grading, Step};
use crate::workspace::{Tree, Workspace};
use crate::{compat, disk};

const PLUGINS: &str = "/run/wfbench/plugins";
const REVIEW_FOLDER: &str = "/review-output";
const REVIEW_FILE: &str = "review-output.json";
/// Starts the label of a probe for a skill's body.
const USED: &str = "used:";

/// A failure of the arm's.
type Failure = (ErrorKind, String);

pub(super) struct Steps<'a> {
    runtime: &'a Runtime<'a>,
    spec: &'a CellSpec<'a>,
    events: Vec<Event>,
    /// For each step, one for each time that its agent was started.
    readings: Vec<Vec<Reading>>,
    rows: Vec<StepRow>,
    bill: Bill,
    charged_usd: f64,
    turns: u64,
    seen: BTreeSet<String>,
    skills_used: BTreeSet<String>,
    secrets: Vec<String>,
    /// The plans that planning steps wrote.
    pub plans: Vec<RelPath>,
    pub provider_fault: Option<String>,
    /// Whether the error that ended the steps is the whole sweep's.
    pub halted: bool,
}

/// What one step's sandboxes share.
struct Setting<'a> {
    workspace: &'a Workspace<'a>,
    step: &'a Step,
    model: Option<&'a str>,
    session: &'a dyn Meter,
    mounts: Vec<Mount>,
}

impl<'a> Steps<'a> {
    pub fn new(runtime: &'a Runtime, spec: &'a CellSpec) -> Self {
        Self {
            runtime,
            spec,
            events: Vec::new(),
            readings: Vec::new(),
            rows: Vec::new(),
            bill: Bill::default(),
            charged_usd: 0.0,
            turns: 0,
            seen: BTreeSet::new(),
            skills_used: BTreeSet::new(),
            secrets: Vec::new(),
            plans: Vec::new(),
            provider_fault: None,
            halted: false,
        }
    }

    /// Stops at the first step that fails, so that the next is not paid for.
    pub fn run(&mut self, workspace: &Workspace, outcome: &mut Outcome) -> Result<()> {
        let is_review = matches!(self.spec.task().grading, Grading::Review(_));
        let findings = is_review.then(|| workspace.folder()).transpose()?;
        for step in &self.spec.arm().steps {
            let planning = step
                .plan_dir
                .as_ref()
                .map(|dir| Planning::begin(self.spec, workspace, dir))
                .transpose();
            let failure = match planning {
                Ok(planning) => {
                    match (self.step(workspace, step, findings.as_deref())?, planning) {
                        (None, Some(planning)) => self.keep_plan(planning.end(), outcome)?,
                        (failure, _) => failure,
                    }
                }
                Err(error) => self.keep_plan(Err(error), outcome)?,
            };
            if let Some((kind, detail)) = failure {
                outcome.fail(kind, detail);
                return Ok(());
            }
        }
        if let Some(folder) = findings {
            disk::unlock(&folder);
            match Dir::open(&folder, Subject::named("review output"))?
                .read(&RelPath::literal(REVIEW_FILE), review::MAX_BYTES)
            {
                Ok(bytes) => drop(outcome.files.insert(ArtifactKind::Review, bytes)),
                Err(error) => outcome.fail(
                    ErrorKind::ReviewEvidenceInvalid,
                    error.message.replace(&*folder.to_string_lossy(), REVIEW_FOLDER),
                ),
            }
        }
        Ok(())
    }

    fn keep_plan(
        &mut self,
        plan: Result<(RelPath, Vec<u8>)>,
        outcome: &mut Outcome,
    ) -> Result<Option<Failure>> {
        outcome.row.plan_produced = Some(plan.is_ok());
        match plan {
            Ok((path, bytes)) => {
                self.plans.push(path);
                outcome.files.insert(ArtifactKind::Plan, bytes);
                Ok(None)
            }
            Err(error) if crate::prepare::stops_sweep(&error) => Err(error),
            Err(error) => Ok(Some((ErrorKind::PlanEvidenceInvalid, error.message))),
        }
    }

    fn step(
        &mut self,
        workspace: &Workspace,
        step: &Step,
        findings: Option<&Path>,
    ) -> Result<Option<Failure>> {
        let (spec, number) = (self.spec, self.rows.len() as u32);
        let model = step.model.as_deref().or(spec.arm().model.as_deref());
        let socket = workspace.folder()?.join("gateway.sock");
        let terms = Terms {
            step: number,
            model: model.map(String::from),
            max_usd: spec.plan.max_budget_usd.map(|usd| usd - self.charged_usd),
            max_turns: spec.plan.max_turns.map(|turns| turns.saturating_sub(self.turns)),
            watch: self.probes(),
        };
        let session = self.runtime.harness.open(&socket, terms)?;
        self.secrets.push(session.token().to_owned());
        let (agent, model_name) = (spec.agent.name().to_owned(), model.map(String::from));
        self.events.push(Event::Step {
            schema_version: SCHEMA_VERSION,
            step: number,
            agent,
            model: model_name.clone(),
        });
        self.readings.push(Vec::new());

        let mut mounts =
            vec![Mount::ReadOnly { host: socket, inside: sandbox::GATEWAY_SOCKET.into() }];
        mounts.extend(
            findings.map(|host| Mount::Writable {
                host: host.to_owned(),
                inside: REVIEW_FOLDER.into(),
            }),
        );
        let mut elapsed = Duration::ZERO;
        let talked = self.converse(
            &Setting { workspace, step, model, session: &*session, mounts },
            &mut elapsed,
        );
        let metered = session.close()?;
        let duration_s = elapsed.saturating_sub(metered.waited).as_secs_f64();
        self.rows.push(StepRow {
            model: model_name,
            skill: step.skill.clone(),
            usage: metered.bill,
            duration_s,
        });
        self.judge(step, talked?, metered)
    }

    /// Starts the agent with the step's prompt, and again for each reply.
    fn converse(&mut self, setting: &Setting, elapsed: &mut Duration) -> Result<Option<Failure>> {
        let Setting { workspace, step, session, .. } = setting;
        let home = workspace.home()?;
        let servers = Servers::start(
            self.runtime,
            self.spec,
            workspace,
            session.token(),
            &setting.mounts[0],
        )?;
        self.secrets.extend(servers.secrets.iter().cloned());
        let prompts = [self.prompt(step)]
            .into_iter()
            .chain(step.replies.iter().map(|reply| self.fill(reply)));
        for (at, prompt) in prompts.collect::<Vec<_>>().into_iter().enumerate() {
            if let Some(path) = self.displaced(workspace)? {
                return Ok(Some((
                    ErrorKind::AgentError,
                    format!("the agent moved {path}, which is read-only"),
                )));
            }
            let finished =
                self.turn(setting, &home, &servers, &prompt, at < step.replies.len(), *elapsed)?;
            *elapsed += finished.elapsed;
            let reading = self.spec.agent.read(&finished.stdout);
            self.events.push(Event::User { text: prompt });
            self.events.extend(reading.events.iter().cloned());
            let stderr = String::from_utf8_lossy(&finished.stderr);
            self.events.extend(
                (!stderr.trim().is_empty()).then(|| Event::Output { text: stderr.into_owned() }),
            );

            let failure = match (&finished.ending, &reading.failure) {
                (Ending::Exited(0), None) => None,
                (Ending::TimedOut, _) => Some((
                    ErrorKind::Timeout,
                    format!("the agent ran past the timeout of {} s", self.spec.plan.timeout_s),
                )),
                (Ending::Exited(_), Some(said)) => Some((
                    ErrorKind::AgentError,
                    format!("the agent {}: {said:.1500}", finished.ending),
                )),
                (Ending::Exited(_) | Ending::Signalled(_), _) => {
                    Some((ErrorKind::AgentError, finished.describe("the agent")))
                }
                (ending, _) => Some((ErrorKind::AgentError, format!("the agent {ending}"))),
            };
            self.readings.last_mut().into_iter().for_each(|readings| {
                readings.push(Reading { events: Vec::new(), ..reading.clone() })
            });
            if finished.ending == Ending::Stopped
                && let Some(why) = self.runtime.harness.stopped()
            {
                self.halted = true;
                return Err(why);
            }
            if failure.is_some() {
                return Ok(failure);
            }
        }
        Ok(None)
    }

    fn turn(
        &self,
        setting: &Setting,
        home: &Tree,
        servers: &Servers,
        prompt: &str,
        will_resume: bool,
        before: Duration,
    ) -> Result<Finished> {
        let (spec, stage) = (self.spec, self.spec.stage);
        let plugins = stage.plugins.iter().flat_map(|folder| folder.read_dir()).flatten().flatten();
        let plugins: BTreeSet<PathBuf> =
            plugins.map(|plugin| Path::new(PLUGINS).join(plugin.file_name())).collect();
        let launch = spec.agent.launch(&Turn {
            arm: spec.arm(),
            model: setting.model,
            prompt,
            resume: self.readings.last().and_then(|readings| readings.last()),
            will_resume,
            gateway: &format!("http://{}", sandbox::GATEWAY_ADDRESS),
            token: setting.session.token(),
            cell: spec.id,
            mcp: &servers.bridges,
            plugins: &Vec::from_iter(plugins),
        });
        let home_files = launch.home_files.into_iter().map(|(path, entry)| (path, Some(entry)));
        home.apply(&home_files.collect(), stage.snapshot.fresh_mtime())?;

        let mut sandbox = setting.workspace.spec(home, launch.argv)?;
        sandbox.mounts.extend(setting.mounts.iter().chain(&servers.mounts).cloned());
        sandbox.mounts.extend(spec.agent.mounts().into_iter().map(Mount::same));
        sandbox.mounts.extend(
            stage.plugins.clone().map(|host| Mount::ReadOnly { host, inside: PLUGINS.into() }),
        );
        sandbox.mounts.extend(stage.read_only.iter().map(|path| Mount::ReadOnly {
            host: stage.snapshot.root.join(path),
            inside: Path::new(sandbox::WORKSPACE).join(path),
        }));
        let job = &mut sandbox.job;
        (job.stdin, job.gateway, job.services) = (launch.stdin, true, grade::services(spec.task()));
        sandbox::set_variables(&mut job.env, &launch.env);
        if matches!(spec.task().grading, Grading::Review(_)) {
            job.env
                .insert("WFBENCH_REVIEW_OUTPUT".into(), format!("{REVIEW_FOLDER}/{REVIEW_FILE}"));
            compat::alias_variables(&mut job.env);
        }

        setting.workspace.run_until(&sandbox, &mut |elapsed| {
            if setting.session.is_halted() || self.runtime.harness.stopped().is_some() {
                return Some(Ending::Stopped);
            }
            ((before + elapsed).saturating_sub(setting.session.waited()) > spec.site.timeout)
                .then_some(Ending::TimedOut)
        })
    }

    /// A read-only path whose folder an earlier turn renamed. Nothing can safely be mounted there.
    fn displaced(&self, workspace: &Workspace) -> Result<Option<&RelPath>> {
        for path in self
            .spec
            .stage
            .read_only
            .iter()
            .filter(|_| self.readings.iter().any(|turns| !turns.is_empty()))
        {
            if workspace
                .tree
                .locate(path)?
                .is_none_or(|meta| !matches!(meta.kind, Kind::File | Kind::Folder))
            {
                return Ok(Some(path));
            }
        }
        Ok(None)
    }

    /// What the gateway saw outranks how the agent ended.
    fn judge(
        &mut self,
        step: &Step,
        failure: Option<Failure>,
        metered: Metered,
    ) -> Result<Option<Failure>> {
        self.bill += metered.bill;
        self.charged_usd += metered.charged_usd;
        self.turns += metered.turns;
        let by_events =
            self.readings.last().into_iter().flatten().flat_map(|reading| &reading.skills_used);
        let by_requests = metered.seen.iter().filter_map(|label| label.strip_prefix(USED));
        let used: BTreeSet<String> =
            by_events.map(|name| bare(name)).chain(by_requests).map(String::from).collect();
        let unused = step.skill.as_deref().filter(|skill| !used.contains(bare(skill)));
        self.skills_used.extend(used);
        self.seen.extend(metered.seen);
        self.provider_fault = self.provider_fault.take().or(metered.provider_fault);

        let halt = match metered.halt {
            Some(Halt::CellBudget(why)) => {
                self.provider_fault = None;
                return Ok(Some((ErrorKind::BudgetExceeded, why)));
            }
            Some(Halt::Outage(why)) => return Ok(Some((ErrorKind::SessionError, why))),
            Some(Halt::SweepBudget) => {
                Error::new(&codes::SWEEP_BUDGET_SPENT, "the sweep has spent its --max-total-usd")
            }
            Some(Halt::Fatal(error)) => error,
            None => {
                let skipped = unused.map(|skill| {
                    (
                        ErrorKind::SkillNotInvoked,
                        format!("step {} did not use the skill {skill}", self.rows.len()),
                    )
                });
                return Ok(failure.or(skipped));
            }
        };
        self.halted = true;
        Err(halt)
    }

    fn prompt(&self, step: &Step) -> String {
        match self.spec.task().grading {
            Grading::Review(_) => {
                format!("{}\n\n{}", self.fill(&step.prompt), review::INSTRUCTIONS)
            }
            Grading::Oracle(_) => self.fill(&step.prompt),
        }
    }

    /// In one pass, so that a task's own text is never taken for a placeholder.
    fn fill(&self, template: &str) -> String {
        let plan = self.plans.last().map(RelPath::to_string).unwrap_or_default();
        let parts: Vec<String> =
            template.split("{{prompt}}").map(|part| part.replace("{{plan}}", &plan)).collect();
        parts.join(&self.spec.task().prompt)
    }

    fn probes(&self) -> Vec<Probe> {
        let offer = &self.spec.stage.offer;
        let offered = offer.items.iter().map(|(label, item)| (label.clone(), &item.needles));
        let bodies =
            offer.skill_bodies.iter().map(|(name, lines)| (format!("{USED}{name}"), lines));
        let probes = offered.chain(bodies).flat_map(|(label, needles)| {
            needles.iter().map(move |needle| Probe { label: label.clone(), needle: needle.clone() })
        });
        probes.collect()
    }

    /// `files` are those that it must clean before they are encoded.
    pub fn redactor(&self, files: &[&[u8]]) -> Redactor {
        let own = self.secrets.iter().cloned().chain(self.spec.captured.suite.secrets());
        Redactor::new(own.chain(self.runtime.harness.secrets(files)))
    }

    /// Writes what the steps measured into the row, and the transcript beside it.
    pub fn record(&mut self, outcome: &mut Outcome) {
        let (row, arm, tokens) = (&mut outcome.row, self.spec.arm(), self.bill.tokens);
        row.input_tokens = tokens.map(|tokens| tokens.input_tokens);
        row.cache_read_input_tokens = tokens.map(|tokens| tokens.cache_read_input_tokens);
        row.cache_creation_input_tokens = tokens.map(|tokens| tokens.cache_creation_input_tokens);
        row.output_tokens = tokens.map(|tokens| tokens.output_tokens);
        row.cost_usd = self.bill.cost_usd;
        row.num_turns = Some(self.turns);
        row.duration_s = Some(self.rows.iter().map(|step| step.duration_s).sum());
        row.agent_reported = self.spec.agent.claim(&self.readings);
        row.steps = self.rows.clone();

        let offer = &self.spec.stage.offer;
        row.reached_model =
            offer.items.keys().map(|label| (label.clone(), self.seen.contains(label))).collect();
        let mut named = arm.steps.iter().flat_map(|step| &step.skill).peekable();
        row.skill_invoked = match named.peek() {
            Some(_) => Some(named.all(|skill| self.skills_used.contains(bare(skill)))),
            None => (!offer.skill_bodies.is_empty()).then_some(!self.skills_used.is_empty()),
        };
        row.skills_used = self.skills_used.iter().cloned().collect();

        let (redactor, mut transcript) = (self.redactor(&[]), Vec::new());
        for event in std::mem::take(&mut self.events) {
            if let Event::ToolCall { name, .. } = &event {
                *row.tool_use_counts.entry(name.clone()).or_default() += 1;
            }
            serde_json::to_writer(&mut transcript, &redactor.json(&event))
                .expect("an event is JSON");
            transcript.push(b'\n');
        }
        outcome.files.insert(ArtifactKind::Transcript, transcript);
    }
}

/// A skill's name without its plugin's.
fn bare(skill: &str) -> &str {
    skill.rsplit(':').next().unwrap_or(skill)
}
