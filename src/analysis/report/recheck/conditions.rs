//! What a recheck has in common with its earlier sweep, and what has changed.

use std::collections::BTreeSet;

use serde::Serialize;

use super::date;
use crate::analysis::recheck::TaskChanges;
use crate::analysis::report::numbers::usd;
use crate::analysis::report::table::excerpt;
use crate::model::plan::{CellLimits, PlannedArm};
use crate::model::provenance::{NOT_RECORDED, ProviderAddress};
use crate::model::recheck::{Conditions, Earlier};
use crate::model::rule::{Policy, Rule};
use crate::model::text::counted;

const NONE: &str = "none";

#[derive(Clone, Serialize)]
pub struct Condition {
    pub what: &'static str,
    pub then: String,
    pub now: String,
    /// False for the date, and for what either sweep did not record.
    pub changed: bool,
}

/// The date, the agent, the model and the tasks, and then whatever else applies.
pub(super) fn all(earlier: &Earlier, now: &Conditions, tasks: &TaskChanges) -> Vec<Condition> {
    let both = [&earlier.conditions, now];
    let compare = |what, [then, now]: [String; 2]| {
        let changed = then != now && !then.contains(NOT_RECORDED) && !now.contains(NOT_RECORDED);
        Condition { what, then, now, changed }
    };
    let of_arms = |what, value: &dyn Fn(&Conditions, &PlannedArm) -> Option<String>| {
        compare(what, both.map(|sweep| by_arm(sweep, now, value)))
    };
    let provider = |sweep: &Conditions, arm: &PlannedArm| {
        let show = |all: &BTreeSet<_>| Vec::from_iter(all.iter().map(ProviderAddress::to_string));
        match sweep.answered_at.get(&*arm.name).map(show) {
            Some(all) if !all.is_empty() => Some(all.join(", ")),
            // A command may never ask a model.
            None if arm.model.is_none() => None,
            _ => Some(arm.provider.as_ref().map_or(NOT_RECORDED.into(), ToString::to_string)),
        }
    };
    let usual = [
        Condition { changed: false, ..compare("date", both.map(|it| date(it.created_at))) },
        of_arms("agent", &|_, arm| {
            Some([&*arm.agent, arm.agent_version.as_deref().unwrap_or("")].join(" ").trim().into())
        }),
        of_arms("model", &|_, arm| arm.model.clone()),
        of_arms("effort", &|_, arm| arm.effort.clone()),
        of_arms("provider", &provider),
        compare("judge", both.map(|it| it.judge.clone().unwrap_or(NONE.into()))),
        of_tasks(tasks),
        compare("runs", both.map(|it| it.runs.to_string())),
    ];
    let mut answered = of_arms("answering model", &|sweep, arm| {
        let models = sweep.answered_by.get(&*arm.name).filter(|models| !models.is_empty());
        Some(models.map_or(NOT_RECORDED.into(), |it| Vec::from_iter(it.clone()).join(", ")))
    });
    // It is news only if the provider has put another model behind the same name.
    answered.changed &= !usual[2].changed;
    let drifted = Vec::from_iter(earlier.drifted_arms.iter().map(|arm| &**arm)).join(" and ");
    let rare = [
        answered,
        Condition {
            what: "mounts or variables",
            then: "as captured".into(),
            now: format!("today's, for {}", excerpt(&drifted)),
            changed: !drifted.is_empty(),
        },
        compare("limits", both.map(|it| limits(it.limits))),
        compare("rule", both.map(|it| it.gate.as_ref().map_or(NONE.into(), rule))),
        compare("grading rules", both.map(|it| format!("version {}", it.grading_rules))),
        compare("wfbench", both.map(|it| it.wfbench_version.clone())),
    ];
    let usual = usual.into_iter().filter(|it| it.then != NONE || it.now != NONE);
    usual.chain(rare.into_iter().filter(|it| it.changed)).collect()
}

/// Each value once, for the arms that run `now`.
fn by_arm(
    sweep: &Conditions,
    now: &Conditions,
    value: &dyn Fn(&Conditions, &PlannedArm) -> Option<String>,
) -> String {
    let arms = sweep.arms.iter().filter(|arm| now.arms.iter().any(|it| it.name == arm.name));
    let (mut values, mut seen) = (Vec::new(), BTreeSet::new());
    for value in arms.map(|arm| value(sweep, arm).unwrap_or(NONE.into())) {
        values.extend(seen.insert(value.clone()).then_some(value));
    }
    excerpt(&values.join(" and "))
}

fn of_tasks(tasks: &TaskChanges) -> Condition {
    let [same, revised, new, dropped] =
        [&tasks.same, &tasks.revised, &tasks.new, &tasks.dropped].map(Vec::len);
    let parts = [(same, "the same"), (revised, "revised"), (new, "new"), (dropped, "dropped")];
    let parts = parts.into_iter().filter(|(count, _)| *count > 0);
    let parts = Vec::from_iter(parts.map(|(count, how)| format!("{count} {how}"))).join(", ");
    let (changed, now) = (revised + new + dropped > 0, same + revised + new);
    Condition {
        what: "tasks",
        then: (same + revised + dropped).to_string(),
        now: if changed { format!("{now} ({parts})") } else { now.to_string() },
        changed,
    }
}

fn limits(CellLimits { timeout_s, max_budget_usd, max_turns }: CellLimits) -> String {
    let others = [max_budget_usd.map(usd), max_turns.map(|turns| counted(turns, "turn"))];
    let all = [format!("{timeout_s} s")].into_iter().chain(others.into_iter().flatten());
    Vec::from_iter(all).join(", ")
}

fn rule(rule: &Rule) -> String {
    let mut parts = vec![rule.policy.to_string(), rule.metric.to_string()];
    if rule.policy != Policy::Thresholds {
        parts.push(format!("margin {}", rule.quality_margin));
        parts.push(format!("alpha {}", (1e6 * rule.alpha).round() / 1e6));
    }
    parts.extend(rule.max_cost_increase.map(|limit| format!("cost up to +{limit}%")));
    parts.extend(rule.stop_early.then(|| "stops early".to_owned()));
    parts.join(", ")
}

pub(super) fn remarks(earlier: &Earlier, now: &Conditions, tasks: &TaskChanges) -> Vec<String> {
    let (name, seen) = (excerpt(&earlier.name), tasks.seen_by_proposer.len());
    let remarks = [
        Some(format!("\"Then\" is the sweep in the folder {name}.")),
        (!earlier.has_run_its_course)
            .then(|| "That sweep did not reach its end, so its figures are partial.".to_owned()),
        (seen > 0).then(|| {
            format!("The recheck leaves out {} that the proposer saw.", counted(seen, "task"))
        }),
        (earlier.conditions.grading_rules != now.grading_rules)
            .then(|| "The grading rules have changed, which may also move a solve rate.".into()),
    ];
    let dropped = earlier.dropped(&now.arms).into_iter().map(|it| {
        let (arm, finding) = (excerpt(&it.candidate), it.finding.in_words());
        format!("The recheck leaves out {arm}, whose last finding was \"{finding}\".")
    });
    remarks.into_iter().flatten().chain(dropped).collect()
}
