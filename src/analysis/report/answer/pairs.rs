//! The parts of the first screen that differ when one change is tried on several agents.

use super::ranking::Ranking;
use super::{Fact, reason};
use crate::analysis::report::model::Report;
use crate::analysis::report::numbers::{confidence, or_unknown, percent};
use crate::analysis::report::table::{Table, excerpt};
use crate::analysis::verdict::{Decision, Difference, Verdict};
use crate::model::rule::Policy;

pub fn what_to_use(Ranking { deciding, verdicts, .. }: &Ranking) -> Fact {
    let brief = match deciding.decision {
        Decision::Promote if deciding.exploratory => "The change, once a new sweep confirms this",
        Decision::Promote if deciding.policy == Policy::NoRegression => "The change may go in",
        Decision::Promote => "The change",
        Decision::KeepIncumbent => "The old configuration",
        Decision::InsufficientEvidence => "The old configuration, for now",
    };
    let demand = match deciding.policy {
        _ if verdicts.len() == 1 => "",
        Policy::NoRegression => " Every pair must pass.",
        Policy::Thresholds => " Every pair must be promoted.",
        Policy::General | Policy::Tested => " One pair must gain, and every other pair must pass.",
    };
    let detail = format!(
        "{} Each agent runs as a pair of arms: without the change, and with it.{demand}",
        Vec::from_iter(verdicts.iter().map(reason)).join(" ")
    );
    Fact { label: "Use", brief: brief.into(), detail }
}

/// Takes the place of the ranking, since the arms of two agents are not rivals.
pub fn table(Ranking { deciding, verdicts, .. }: &Ranking, report: &Report) -> Table {
    let line = |verdict: &Verdict| {
        let agents = report.arm(&verdict.candidate.arm).into_iter().flat_map(|arm| &arm.agents);
        let quality = verdict.differences.first();
        let cost = verdict.differences.iter().find(|it| it.name == "cost_usd");
        let level = Some(confidence(verdict)).filter(|it| *it != confidence(deciding));
        let level = level.map(|level| format!(" ({level})")).unwrap_or_default();
        let interval = quality.map(|it| it.show_interval(verdict.interval_of(it)) + &level);
        vec![
            excerpt(verdict.pair.as_deref().unwrap_or_default()),
            excerpt(&Vec::from_iter(agents.map(String::as_str)).join(", ")),
            or_unknown(quality.map(|it| it.incumbent), percent),
            or_unknown(quality.map(|it| it.candidate), percent),
            quality.map(Difference::show_change).unwrap_or_default(),
            interval.unwrap_or_default(),
            cost.map(Difference::show_change).unwrap_or_default(),
            verdict.finding.in_words().to_owned(),
        ]
    };
    let spared = |pair: &String| {
        let finding = "not run: it reads no changed file".to_owned();
        [vec![excerpt(pair)], vec![String::new(); 6], vec![finding]].concat()
    };
    let label = deciding.quality.label();
    Table::new("Each agent")
        .words(["pair", "agent"])
        .figures([format!("{label} before"), "after".into(), "gain".into()])
        .figures([format!("{} interval", confidence(deciding)), "change in cost".into()])
        .words(["finding"])
        .rows(verdicts.iter().map(line).chain(deciding.unaffected.iter().map(spared)))
        .note("Each agent is compared only with itself. A finding is what the results show.")
}
