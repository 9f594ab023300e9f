//! What a sweep would run and cost, worked out without starting a sandbox.

use std::collections::{BTreeMap, BTreeSet};

use super::trial::{Trial, check_prices};
use super::{Request, planning};
use crate::agent::{self, Agent};
use crate::domain::plan::Plan;
use crate::domain::row::Row;
use crate::domain::{Changes, Digest, Entry, RelPath, Result, text};
use crate::gateway::{Prices, Upstream};
use crate::git::Repo;
use crate::prepare::Captured;
use crate::store::Store;
use crate::verdict;

pub fn dry_run(request: &Request) -> Result<String> {
    let store = Store::open()?;
    let captured = request.capture(&store)?;
    let suite = &captured.suite;
    check_prices(
        &captured,
        &Prices::new(&suite.prices),
        request.max_budget_usd.or(request.settings.max_total_usd),
    )?;
    request
        .overlay
        .as_ref()
        .map(|overlay| planning::overlay(overlay, &captured, &store))
        .transpose()?;
    warn_of_what_is_missing(&captured);

    let (tasks, arms, runs) = (suite.tasks.len(), suite.arms.len(), suite.runs as usize);
    let cells = tasks * arms * runs;
    let mut lines = vec![
        format!("{cells} cells (tasks × arms × runs: {tasks} × {arms} × {runs})"),
        "\nTasks:".into(),
    ];
    let listed = suite.tasks.iter().zip(&captured.tasks);
    lines.extend(listed.map(|(task, inputs)| {
        format!("  {} at {:.12} in {}", task.id, inputs.commit, task.repo.display())
    }));
    lines.push("\nArms:".into());
    let differences = differences(&captured)?;
    for (at, arm) in suite.arms.iter().enumerate() {
        let mut traits: Vec<String> = [agent::name(&arm.agent)]
            .into_iter()
            .chain(arm.model.as_deref())
            .map(String::from)
            .collect();
        traits.extend((arm.steps.len() > 1).then(|| format!("{} steps", arm.steps.len())));
        traits.extend(arm.mcp.keys().map(|name| format!("MCP server {name}")));
        traits.extend(
            arm.plugins
                .iter()
                .filter_map(|plugin| Some(format!("plugin {}", plugin.file_name()?.display()))),
        );
        traits.extend(arm.index.as_ref().map(|_| "an index".to_owned()));
        lines.push(format!("  {}: {}", arm.name, traits.join(", ")));
        for ((path, how), count) in &differences[at] {
            let share = if *count < tasks {
                format!(" (in {count} of {tasks} tasks)")
            } else {
                String::new()
            };
            lines.push(format!("    {how:<8}{path}{share}"));
        }
        lines.extend(
            (at > 0 && differences[at].is_empty())
                .then(|| format!("    the same files as {}", suite.arms[0].name)),
        );
    }

    let most = request
        .max_budget_usd
        .map(|usd| usd * cells as f64)
        .into_iter()
        .chain(request.settings.max_total_usd)
        .reduce(f64::min);
    lines.push(match most {
        Some(usd) => format!("\nAt most: ${usd:.2}, plus the requests in flight when a cap is reached and any attempts that a fault ends"),
        None => "\nAt most: unbounded; --max-budget-usd caps a cell, and --max-total-usd the sweep".into(),
    });
    lines.push(estimate(&store, &captured));
    lines.extend(request.rule.as_ref().map(|rule| verdict::detectable(rule, tasks, suite.runs)));
    Ok(text::printable(&(lines.join("\n") + "\n")).into_owned())
}

/// A plan can be looked at on a machine that could not run it.
fn warn_of_what_is_missing(captured: &Captured) {
    let problems = captured.suite.arms.iter().filter_map(|arm| {
        let agent = Agent::locate(&arm.agent).and_then(|agent| agent.check(arm).map(|()| agent));
        agent
            .and_then(|agent| {
                Upstream::provider(
                    &arm.provider,
                    agent.dialect(arm).filter(|_| arm.script.is_none()),
                )
            })
            .err()
    });
    for problem in problems.map(|error| error.message).collect::<BTreeSet<_>>() {
        eprintln!("warning: a real run would stop: {problem}");
    }
}

/// For each arm, how its files differ from the first arm's, and in how many tasks.
fn differences(captured: &Captured) -> Result<Vec<BTreeMap<(RelPath, &'static str), usize>>> {
    let mut differences = vec![BTreeMap::new(); captured.arms.len()];
    for (task, inputs) in captured.tasks.iter().enumerate() {
        let own = captured.suite.arms.iter().enumerate().map(|(at, arm)| {
            Ok(captured
                .arm_changes(task, at, &agent::skills_dir(&arm.agent))?
                .into_iter()
                .flatten()
                .collect())
        });
        let own: Vec<Changes> = own.collect::<Result<_>>()?;
        let touched: BTreeSet<&RelPath> = own.iter().flat_map(Changes::keys).collect();
        let repo = Repo::open(&captured.suite.tasks[task].repo)?;
        let mut listing = repo.list(&inputs.commit)?;
        listing.retain(|entry| {
            entry.path.prefixes().any(|path| touched.contains(&path))
                && !entry.path.is_under(&inputs.hidden)
        });
        let committed = repo.files(&listing)?;

        let file = |arm: usize, path: &RelPath| -> Option<Entry> {
            let is_removed = || path.prefixes().any(|above| own[arm].contains_key(&above));
            own[arm]
                .get(path)
                .cloned()
                .unwrap_or_else(|| committed.get(path).filter(|_| !is_removed()).cloned())
        };
        for path in touched.into_iter().chain(committed.keys()).collect::<BTreeSet<_>>() {
            for (arm, counts) in differences.iter_mut().enumerate().skip(1) {
                let how = match (file(0, path), file(arm, path)) {
                    (first, this) if first == this => continue,
                    (None, _) => "added",
                    (_, None) => "removed",
                    _ => "changed",
                };
                *counts.entry((path.clone(), how)).or_default() += 1;
            }
        }
    }
    Ok(differences)
}

/// The keys under which a cell's mean cost is remembered: for that very arm, and for its model.
fn cost_keys(captured: &Captured, binding: Digest, arm: usize) -> [Digest; 2] {
    let own = &captured.suite.arms[arm];
    let model = (agent::name(&own.agent), &own.model, captured.arms[arm].script);
    [
        Digest::of_json(&("cost", binding, captured.arms[arm].digest(own, None))),
        Digest::of_json(&("cost", binding, model)),
    ]
}

pub(super) fn remember_costs(trial: &Trial, plan: &Plan, rows: &[Row]) {
    let mut costs: BTreeMap<(&str, &str), Vec<f64>> = BTreeMap::new();
    rows.iter()
        .for_each(|row| costs.entry((&row.task, &row.arm)).or_default().extend(row.cost_usd));
    for ((task, arm), costs) in costs.into_iter().filter(|(_, costs)| !costs.is_empty()) {
        let Some((task, arm)) = trial.captured.task_index(task).zip(trial.captured.arm_index(arm))
        else {
            continue;
        };
        let mean = costs.iter().sum::<f64>() / costs.len() as f64;
        for key in cost_keys(&trial.captured, plan.tasks[task].binding.digest(), arm) {
            trial.machine.store.remember(key, &mean);
        }
    }
}

fn estimate(store: &Store, captured: &Captured) -> String {
    let bindings = captured.bindings();
    let pairs = bindings.iter().flat_map(|binding| {
        (0..captured.arms.len()).map(|arm| cost_keys(captured, binding.digest(), arm))
    });
    let costs: Vec<Option<f64>> =
        pairs.map(|keys| keys.into_iter().find_map(|key| store.recall(key))).collect();
    let known = costs.iter().flatten().count();
    if known == 0 {
        return "Estimate: none, since no earlier sweep on this machine priced these tasks with these models".into();
    }
    let total = costs.iter().flatten().sum::<f64>() / known as f64
        * costs.len() as f64
        * f64::from(captured.suite.runs);
    format!(
        "Estimate: ${total:.2}, from earlier sweeps of {known} of these {} pairs of task and arm",
        costs.len()
    )
}
