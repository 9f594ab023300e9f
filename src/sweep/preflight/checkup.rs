//! Checks one arm on one task.

use std::collections::{BTreeMap, BTreeSet};

use super::bench::Bench;
use super::examiner::offered_tools;
use super::finding::{Finding, Subject, Weight};
use super::first_request::FirstRequest;
use super::inventory::Inventory;
use super::rehearsal::Rehearsal;
use super::{hooks, programs, requests};
use crate::agent::drill::Drill;
use crate::gateway::Gateway;
use crate::model::context::ContextLabel;
use crate::model::{Name, Result};
use crate::sweep::prepared::PreparedSweep;
use crate::task::prepare::PreparedArm;

#[derive(Clone)]
pub struct Checkup {
    pub task: Name,
    pub subjects: BTreeSet<Subject>,
    /// Redacted, with at most one dead finding for each subject.
    pub findings: Vec<Finding>,
    /// Empty if the agent sent no request.
    pub reached: BTreeMap<ContextLabel, bool>,
    pub first: Option<FirstRequest>,
}

impl Checkup {
    pub fn of(
        (sweep, gateway): (&PreparedSweep, &Gateway),
        arm: &PreparedArm,
        inventory: &Inventory,
        drill: &'static Drill,
    ) -> Result<Self> {
        let (machine, spec, definition) = (sweep.machine, &inventory.spec, &arm.inputs.definition);
        let workspace = spec.arm.workspace(machine, &spec.task, &spec.stage)?;
        let log_args = if inventory.has_plugins() { drill.plugin_log_args } else { &[] };
        let rehearse =
            |step| Rehearsal::of((machine, gateway), (spec, &workspace), step, drill, log_args);
        let rehearsal = rehearse(&definition.steps[0])?;

        // A cause comes before its effects, and the first finding on a subject is the one kept.
        let mut findings = programs::unreadable_settings(inventory);
        let unlisted = sweep.dead_servers.iter().filter(|server| server.arm == *arm.name());
        findings.extend(unlisted.map(programs::dead_server));
        findings.extend(hooks::check(machine, inventory, drill.hook_shell)?);
        let request = rehearsal.examiner.first_request();
        if let Some(request) = request {
            let (bench, report) =
                (Bench::new(spec, &workspace)?, drill.self_report(&rehearsal.printed));
            let offered = offered_tools(request);
            findings.extend(programs::plugins(inventory, &bench, &report)?);
            findings.extend(programs::servers(inventory, &bench, (&rehearsal, &report), &offered)?);
            findings.extend(requests::denied_tools(inventory, (&rehearsal, &workspace), drill)?);
            findings.extend(requests::absent_items(inventory, &rehearsal, request));

            // The steps differ only in their prompts and their models.
            let mut models = BTreeSet::new();
            for (at, step) in definition.steps.iter().enumerate() {
                let model = step.model.as_ref().or(definition.model.as_ref());
                let Some(model) = model.filter(|model| models.insert(*model)) else { continue };
                let later = (at > 0).then(|| rehearse(step)).transpose()?;
                let asked = later.as_ref().unwrap_or(&rehearsal).examiner.first_request();
                findings.extend(asked.and_then(|request| requests::other_model(model, request)));
            }
        } else {
            findings.push(requests::silence(arm, &rehearsal));
        }

        let mut dead = BTreeSet::new();
        findings.retain(|it| match it.weight {
            Weight::Dead => dead.insert(it.subject.clone()),
            Weight::DeadIfInEveryArm | Weight::Doubt => !dead.contains(&it.subject),
        });
        findings.iter_mut().for_each(|it| it.problem = rehearsal.redactor.text(&it.problem));
        Ok(Self {
            task: spec.id.task.clone(),
            subjects: inventory.subjects(),
            findings,
            first: request.map(|request| FirstRequest::of(spec, request, &rehearsal.redactor)),
            reached: request.map(|_| rehearsal.reached.clone()).unwrap_or_default(),
        })
    }
}
