//! Fixes a sweep's plan, before any spend.

use std::collections::BTreeSet;

use super::prepared::PreparedSweep;
use super::{Request, differences, reuse};
use crate::model::format::SCHEMA_VERSION;
use crate::model::plan::{LeftOut, Plan, PlannedArm, PlannedOverlay, PlannedTask};
use crate::model::{Digest, Error, Result, codes};
use crate::results::sweep_dir::Sweep;
use crate::task::grade;
use crate::task::inputs::{Inputs, Listing, TaskInputs};
use crate::task::prepare::PreparedArm;

pub(super) fn plan(
    request: &Request,
    sweep: &PreparedSweep,
    left_out: Vec<LeftOut>,
    overlay: Option<PlannedOverlay>,
    inputs_digest: Digest,
    earlier: Option<&Sweep>,
) -> Result<Plan> {
    let Inputs { settings, arms, tasks } = &sweep.inputs;
    let seed = request.seed.or(earlier.map(|earlier| earlier.plan.seed));
    let mut plan = Plan {
        schema_version: SCHEMA_VERSION,
        wfbench_version: env!("CARGO_PKG_VERSION").to_owned(),
        created_at: jiff::Timestamp::now(),
        seed: seed.unwrap_or_else(|| rand::random::<u32>().into()),
        runs: settings.runs,
        limits: request.limits,
        scripted_model: arms.iter().any(|arm| arm.script.is_some()),
        grading_rules: grade::RULES,
        tasks: tasks.iter().map(task).collect(),
        left_out,
        arms: sweep.arms.iter().map(|prepared| arm(prepared, tasks)).collect(),
        gate: request.rule.clone(),
        rule_predates_reused_rows: false,
        overlay,
        inputs_digest,
        command: request.command.clone(),
        file_diffs: Some(differences::file_diffs(&sweep.inputs, request.rule.as_ref())?),
    };
    plan.rule_predates_reused_rows =
        earlier.is_some_and(|earlier| reuse::repeats_the_trial(earlier, &plan));
    Ok(plan)
}

pub(super) fn task(task: &TaskInputs) -> PlannedTask {
    PlannedTask {
        id: task.id().clone(),
        class: task.definition.class.clone(),
        binding: task.binding(),
    }
}

fn arm(arm: &PreparedArm, tasks: &[TaskInputs]) -> PlannedArm {
    let configurations = tasks.iter().map(|task| &task.configurations[arm.name()]);
    let configurations: BTreeSet<Digest> = configurations
        .filter(|changes| !changes.is_empty())
        .map(|changes| Digest::of_json(&Listing::of(changes)))
        .collect();
    PlannedArm {
        name: arm.name().clone(),
        digest: Digest::of_json(&(arm.digest, configurations)),
        agent: arm.agent.name().to_owned(),
        agent_version: arm.agent_version.clone(),
        model: arm.inputs.definition.model.clone(),
        effort: arm.inputs.definition.effort.clone(),
    }
}

/// A CLI that has updated itself is no longer the arm that the sweep began with.
pub(super) fn check_agents(plan: &Plan, arms: &[PreparedArm]) -> Result<()> {
    let changed =
        plan.arms.iter().zip(arms).filter(|(arm, agent)| arm.agent_version != agent.agent_version);
    let errors = changed.map(|(arm, agent)| {
        let [was, now] = [&arm.agent_version, &agent.agent_version]
            .map(|version| version.as_deref().unwrap_or("unknown"));
        Error::new(
            &codes::BINDING_DRIFT,
            format!("arm {} drifted: {} was version {was} and is now {now}", arm.name, arm.agent),
        )
        .hint(format!("install version {was} again, or start a new sweep"))
    });
    Error::all(errors.collect())
}
