//! The part of a dry run that says what the sweep will probably cost, and what it can show.

use std::collections::HashMap;

use super::{Request, ablation, estimate, planning, reuse};
use crate::analysis::verdict::Outlook;
use crate::model::Result;
use crate::model::text::counted;
use crate::results::sweep_dir::{StoredInputs, Sweep};
use crate::sys::cache::Cache;
use crate::task::grade;
use crate::task::inputs::{ArmInputs, Inputs};

/// The number of cells that the sweep would take over. `None` without `--reuse-results`.
pub(super) fn reused(request: &Request, inputs: &Inputs) -> Result<Option<usize>> {
    let earlier = request.reuse.as_deref().map(reuse::open).transpose()?;
    earlier.map(|earlier| reusable(request, inputs, &earlier)).transpose()
}

pub(super) fn lines(
    request: &Request,
    inputs: &Inputs,
    cache: &Cache,
    reused: Option<usize>,
) -> Vec<String> {
    let mut lines = Vec::from_iter(reused.map(|reused| {
        format!("Reused: {}, if the agents and toolchains are unchanged", counted(reused, "cell"))
    }));
    let (cell_usd, estimate) = estimate::describe(cache, inputs, reused.unwrap_or(0));
    lines.push(estimate);
    lines.extend(
        request.ablation.iter().flat_map(|it| ablation::describe(it, inputs.settings.runs)),
    );
    let Some(rule) = &request.rule else { return lines };

    lines.push("\nWhat it can show:".into());
    // The incumbent with the most room for a gain speaks for all.
    let rate_of = |(incumbent, _)| estimate::solve_rate(cache, inputs, inputs.arm(incumbent)?);
    let rates = rule.pairs().map(rate_of).collect::<Option<Vec<_>>>();
    let outlook = Outlook {
        arms: inputs.arms.len(),
        cell_usd,
        solve_rate: rates.and_then(|rates| rates.into_iter().reduce(f64::min)),
        ..Outlook::new(rule, inputs.tasks.len(), inputs.settings.runs)
    };
    lines.extend(outlook.plan().iter().map(|line| format!("  {line}")));
    if rule.stop_early {
        lines.push("  The sweep stops as soon as it has a verdict, so it may cost less.".into());
    }
    lines
}

/// The cells that `earlier` has rows for. A dry run starts no agent and no toolchain, so it takes
/// their versions to be the earlier ones.
fn reusable(request: &Request, inputs: &Inputs, earlier: &Sweep) -> Result<usize> {
    let stored = StoredInputs::read(&earlier.dir, &earlier.plan)?;
    let (then, now) = (&stored.suite.settings, &inputs.settings);
    if (earlier.plan.limits, earlier.plan.grading_rules) != (request.limits, grade::RULES)
        || (then.limits, &then.prices) != (now.limits, &now.prices)
        || !stored.has_sandbox_of(now)
    {
        return Ok(0);
    }
    let mut wanted = HashMap::<_, usize>::new();
    for old in &earlier.plan.arms {
        let is_alike = |arm: &&ArmInputs| {
            let own = arm.digest(old.agent_version.as_deref());
            planning::arm_digest(own, arm.name(), &inputs.tasks) == old.digest
        };
        wanted.insert(Some(old.digest), inputs.arms.iter().filter(is_alike).count());
    }
    let same_solution = inputs.tasks.iter().filter(|task| stored.has_solution_of(task));
    let bindings: HashMap<&str, _> =
        same_solution.map(|task| (&**task.id(), task.binding().digest())).collect();
    let mut offered = HashMap::<_, usize>::new();
    for row in earlier.rows.iter().filter(|row| reuse::is_usable(row, jiff::Timestamp::now())) {
        if row.run < inputs.settings.runs && row.binding_digest.as_ref() == bindings.get(&*row.task)
        {
            *offered.entry((row.arm_digest, &row.task, row.run)).or_default() += 1;
        }
    }
    let taken =
        offered.iter().map(|((arm, ..), &rows)| wanted.get(arm).map_or(0, |&arms| arms.min(rows)));
    Ok(taken.sum())
}
