//! Adds up what an arm's steps have used and said.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::{Activity, CellSpec, Harness};
use crate::agent::AgentOutput;
use crate::gateway::{Probe, SessionUsage, Settling};
use crate::model::context::{Sighting, bare_name};
use crate::model::redact::Redactor;
use crate::model::row::StepRow;
use crate::model::server::ServerUse;
use crate::model::usage::Models;
use crate::suite::Step;
use crate::task::prepare::ModelContext;

#[derive(Default)]
pub(super) struct Tally {
    /// The sessions' tokens, which nothing that is saved may hold.
    pub secrets: Vec<String>,
    /// What counts against the cell's caps.
    pub charged_usd: f64,
    /// The part of `charged_usd` that is no estimate.
    pub known_usd: f64,
    pub turns: u64,
    pub steps: Vec<StepRow>,
    pub plan_produced: Option<bool>,
    /// The gateway stopped the agent, because its trigger task was settled.
    pub is_cut_short: bool,
    /// For each step, the output of each start of its agent.
    outputs: Vec<Vec<AgentOutput>>,
    models: Models,
    seen: BTreeSet<Sighting>,
    skills_used: BTreeSet<String>,
}

/// The text that the gateway should look for in each request.
pub(super) fn probes(context: &ModelContext) -> Vec<Probe> {
    let items = context.items.iter();
    let offered = items.map(|(label, item)| (Sighting::Offered(label.clone()), &item.needles));
    let bodies = context.skill_bodies.iter();
    let used = bodies.map(|(name, lines)| (Sighting::SkillUsed(name.clone()), lines));
    let probes = offered.chain(used).flat_map(|(label, needles)| {
        needles.iter().map(move |needle| Probe { label: label.clone(), needle: needle.clone() })
    });
    probes.collect()
}

/// The skills that the task's checks name.
fn asked_about(spec: &CellSpec) -> impl Iterator<Item = &str> {
    spec.task.definition.all_checks().filter_map(|check| Some(check.trigger()?.0))
}

impl Tally {
    /// Adds a finished step, and returns the skills that the step used.
    pub fn add(
        &mut self,
        (step, prompts): (&Step, &[String]),
        model: Option<&str>,
        outputs: Vec<AgentOutput>,
        elapsed: Duration,
        metered: &SessionUsage,
    ) -> BTreeSet<String> {
        let by_events =
            outputs.iter().flat_map(|output| &output.skills_used).map(|name| bare_name(name));
        // A body that came unasked was chosen by nobody, unless a prompt calls for it.
        let is_called = |skill: &String| {
            let words = prompts.iter().flat_map(|prompt| prompt.split_whitespace());
            let mut names = words.filter_map(|word| word.strip_prefix(['/', '$']));
            names.any(|name| bare_name(name.trim_end_matches(['.', ',', ';', ':'])) == skill)
        };
        let by_requests = metered.seen.iter().filter_map(|sighting| match sighting {
            Sighting::SkillUsed(name) => Some(name.as_str()),
            Sighting::SkillGiven(name) => is_called(name).then_some(name.as_str()),
            Sighting::Offered(_) => None,
        });
        let used: BTreeSet<String> = by_events.chain(by_requests).map(String::from).collect();

        self.skills_used.extend(used.iter().cloned());
        self.seen.extend(metered.seen.iter().cloned());
        self.charged_usd += metered.charged_usd;
        self.known_usd += metered.known_usd;
        self.turns += metered.turns;
        for (name, used) in &metered.models {
            *self.models.entry(name.clone()).or_default() += *used;
        }
        self.outputs.push(outputs);
        self.steps.push(StepRow {
            model: model.map(String::from),
            skill: step.skill.clone(),
            usage: metered.bill,
            duration_s: elapsed.saturating_sub(metered.waited).as_secs_f64(),
        });
        used
    }

    /// What is still open of a trigger task. The gateway knows each skill by its folder.
    pub fn settling(&self, spec: &CellSpec) -> Option<Settling> {
        let (turns, context) = (spec.task.definition.trigger_window()?, &spec.stage.context);
        let used = BTreeSet::from_iter(self.skills_used.iter().map(|it| context.skill_folder(it)));
        let open = asked_about(spec).map(|skill| context.skill_folder(skill));
        let skills = open.filter(|skill| !used.contains(skill)).map(String::from).collect();
        Some(Settling { skills, turns })
    }

    /// Each skill once. A skill may have another name than its folder, and the task may use either.
    fn skills_as_named(&self, spec: &CellSpec) -> Vec<String> {
        let folder = |name| spec.stage.context.skill_folder(name);
        let names = self.skills_used.iter().map(|used| {
            asked_about(spec).find(|it| folder(it) == folder(used)).unwrap_or(folder(used))
        });
        BTreeSet::from_iter(names).into_iter().map(String::from).collect()
    }

    pub fn activity(&self, spec: &CellSpec, tool_use_counts: BTreeMap<String, u64>) -> Activity {
        let context = &spec.stage.context;
        let reached_model = context.items.keys().map(|label| {
            (label.to_string(), self.seen.contains(&Sighting::Offered(label.clone())))
        });
        let mut named = spec.arm.definition.steps.iter().flat_map(|step| &step.skill).peekable();
        let skill_invoked = match named.peek() {
            Some(_) => Some(named.all(|skill| self.skills_used.contains(bare_name(skill)))),
            None => (!context.skill_bodies.is_empty()).then_some(!self.skills_used.is_empty()),
        };
        Activity {
            steps: self.steps.clone(),
            turns: self.turns,
            models: self.models.clone(),
            cost_by_source: Default::default(),
            agent_reported: spec.arm.agent.claim(&self.outputs),
            tool_use_counts,
            mcp_servers: self.server_uses(spec),
            skill_invoked,
            skills_used: self.skills_as_named(spec),
            cut_short_for: match self.is_cut_short {
                true => {
                    BTreeSet::from_iter(asked_about(spec)).into_iter().map(String::from).collect()
                }
                false => Vec::new(),
            },
            reached_model: reached_model.collect(),
            plan_produced: self.plan_produced,
        }
    }

    fn server_uses(&self, spec: &CellSpec) -> BTreeMap<String, ServerUse> {
        let servers = &spec.servers.by_name;
        let names = Vec::from_iter(servers.keys().map(String::as_str));
        let calls =
            spec.arm.agent.server_calls(&names, &Vec::from_iter(self.outputs.iter().flatten()));
        let uses = servers.iter().map(|(name, server)| {
            let (calls, failed_calls) =
                calls.as_ref().map(|all| all[&**name]).map(|it| (it.made, it.failed)).unzip();
            // A call that worked is proof. Next comes the agent's word, and then wfbench's own try.
            let told = self.outputs.iter().flatten().filter_map(|it| it.servers_started.get(name));
            let started = (calls > failed_calls).then_some(true).or(told.copied().max());
            let started = started.or(spec.dead_servers.contains(name).then_some(false));
            let package = server.package.clone();
            (name.clone(), ServerUse { started, calls, failed_calls, package })
        });
        uses.collect()
    }

    /// `files` are about to be encoded, so any provider's key in them must be masked now.
    pub fn redactor(&self, spec: &CellSpec, harness: &dyn Harness, files: &[&[u8]]) -> Redactor {
        let own = self.secrets.iter().cloned().chain(spec.secrets());
        Redactor::new(own.chain(harness.secrets(files)))
    }
}
