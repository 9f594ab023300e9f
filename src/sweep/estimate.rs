//! What a sweep will cost, judged from what earlier sweeps on this machine paid.

use std::collections::{BTreeMap, BTreeSet};

use crate::agent;
use crate::gateway::Prices;
use crate::model::plan::{CellLimits, Settings};
use crate::model::row::{ErrorKind, Row};
use crate::model::{Digest, Error, Result};
use crate::sys::cache::Cache;
use crate::task::inputs::{ArmInputs, Inputs, TaskInputs};

/// A cap that the user asked for cannot be held for a model that has no price.
pub(super) fn require_prices(
    inputs: &Inputs,
    limits: &CellLimits,
    settings: &Settings,
) -> Result<()> {
    if limits.max_budget_usd.or(settings.max_total_usd.given()).is_none() {
        return Ok(());
    }
    let models = inputs.arms.iter().map(|arm| &arm.definition).flat_map(|arm| {
        arm.steps.iter().filter_map(|step| step.model.as_ref().or(arm.model.as_ref()))
    });
    let (models, prices) = (BTreeSet::from_iter(models), Prices::new(&inputs.settings.prices));
    Error::all(models.into_iter().filter_map(|model| prices.require(model).err()).collect())
}

/// Notes the mean cost of each task under each arm.
pub(super) fn remember_costs(cache: &Cache, inputs: &Inputs, rows: &[Row]) {
    let mut costs: BTreeMap<(&str, &str), Vec<f64>> = BTreeMap::new();
    for row in rows.iter().filter(|row| shows_a_cells_cost(row)) {
        costs.entry((&row.task, &row.arm)).or_default().extend(row.cost_usd);
    }
    for ((task, arm), costs) in costs.into_iter().filter(|(_, costs)| !costs.is_empty()) {
        let Some((task, arm)) = inputs.task(task).zip(inputs.arm(arm)) else { continue };
        let mean = costs.iter().sum::<f64>() / costs.len() as f64;
        keys(task, arm).into_iter().for_each(|key| cache.write_memo(key, &mean));
    }
}

/// A cell that crashed, or that failed before any answer, cost less than the work would.
fn shows_a_cells_cost(row: &Row) -> bool {
    let crashed = row.is_missing() || row.error_kind == Some(ErrorKind::AgentError);
    row.resolved || !crashed && row.num_turns != Some(0)
}

/// The estimate as a line of the dry run.
pub(super) fn describe(cache: &Cache, inputs: &Inputs) -> String {
    let pairs = inputs.tasks.iter().flat_map(|task| inputs.arms.iter().map(|arm| keys(task, arm)));
    let costs: Vec<Option<f64>> =
        pairs.map(|keys| keys.into_iter().find_map(|key| cache.read_memo(key))).collect();
    let known = costs.iter().flatten().count();
    if known == 0 {
        return "Estimate: none. No earlier sweep on this machine ran these tasks with these models.".into();
    }
    let mean = costs.iter().flatten().sum::<f64>() / known as f64;
    let total = mean * costs.len() as f64 * f64::from(inputs.settings.runs);
    let basis = match costs.len() {
        all if all == known => "each task and arm".to_owned(),
        all => format!("{known} of these {all} pairs of task and arm"),
    };
    format!("Estimate: ${total:.2}, from earlier sweeps of {basis}")
}

/// The keys of a cell's mean cost: first for this very arm, then for any arm with the same model.
fn keys(task: &TaskInputs, arm: &ArmInputs) -> [Digest; 2] {
    let (binding, own) = (task.binding().digest(), &arm.definition);
    let model = (agent::name(&own.agent), &own.model, arm.script.as_ref().map(Digest::of));
    [
        Digest::of_json(&("cell cost", binding, arm.digest(None))),
        Digest::of_json(&("cell cost", binding, model)),
    ]
}
