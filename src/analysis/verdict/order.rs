//! Puts verdicts in order, from the arm to use to the worst. `gate` and the reports share it.

use std::cmp::Ordering;

use super::evidence::MIN_SAVING;
use super::finding::Finding;
use super::model::{COST_PER_SOLVE, Decision, Interval, Verdict};
use super::overall::{all_must_pass, decision};
use super::pairing::Pairing;
use crate::analysis::averages::sum;
use crate::analysis::metering::is_metered;

/// First the best of the verdicts that have the overall decision, and then the others from the best.
pub fn in_order(verdicts: &[Verdict]) -> Vec<&Verdict> {
    let (mut sorted, overall) = (Vec::from_iter(verdicts), decision(verdicts));
    sorted.sort_by(|a, b| compare(a, b));
    if !all_must_pass(verdicts) {
        for place in 0..sorted.len() {
            let bargain = cheapest_of_the_leaders(&sorted[place..]);
            sorted[place..=place + bargain].rotate_right(1);
        }
    }
    let harmed = sorted.iter().position(|it| it.pair.is_some() && it.finding.is_harm());
    if let Some(deciding) = harmed.or_else(|| sorted.iter().position(|it| it.decision == overall)) {
        sorted[..=deciding].rotate_right(1);
    }
    sorted
}

/// Why the first of several promoted arms ranks first. `None` unless there are several.
pub fn why_it_wins(verdicts: &[Verdict]) -> Option<String> {
    let promoted = verdicts.iter().filter(|it| it.decision == Decision::Promote);
    let count = Some(promoted.clone().count()).filter(|&it| it > 1 && !all_must_pass(verdicts))?;
    let (leader, winner) = (promoted.min_by(|a, b| compare(a, b))?, *in_order(verdicts).first()?);
    let [first, name] = [leader, winner].map(|it| &it.candidate.arm);
    let why = match winner.finding {
        _ if first != name => format!(
            "{name} has the cheapest solve among those with about the largest gain. {first} gained \
             no more than the interval of {name} allows, and costs more for each solve"
        ),
        Finding::Better => format!("{name} has the largest gain that is shown"),
        _ => format!("{name} has the largest saving"),
    };
    Some(format!(
        "Of the {count} arms that beat {}, {why}. Those arms were not tested against each other.",
        winner.incumbent.arm
    ))
}

/// A later look judges every candidate again, so even a settled promotion can fall.
pub fn why_it_may_change(verdicts: &[Verdict]) -> Option<String> {
    let open = verdicts.iter().find(|it| !it.settled)?;
    (decision(verdicts) == Decision::Promote).then(|| {
        let arm = &open.candidate.arm;
        format!("The winner may still change, because the verdict on {arm} is not settled.")
    })
}

/// The least and the most that the candidate paid for each solve. Unknown costs have no upper bound.
pub(super) fn solve_price(pairing: &Pairing) -> Interval {
    let rows = || pairing.observed(1);
    let solved = rows().filter(|row| row.resolved).count().max(1);
    let low = sum(rows().filter_map(|row| row.cost_usd)) / solved as f64;
    let is_known = rows().any(is_metered) && rows().all(|row| row.cost_usd.is_some());
    Interval { low, high: if is_known { low } else { f64::INFINITY } }
}

/// The place of the cheapest solve among the arms whose interval reaches the first arm's gain.
fn cheapest_of_the_leaders(sorted: &[&Verdict]) -> usize {
    let leader = sorted[0];
    let is_bargain = |verdict: &Verdict| {
        let interval = verdict.differences.first().and_then(|gain| verdict.interval_of(gain));
        let gains = interval.zip(leader.differences.first());
        verdict.finding == Finding::Better
            && gains.is_some_and(|(own, largest)| own.holds(largest.change))
            && verdict.solve_price.high < (1.0 - MIN_SAVING) * leader.solve_price.low
    };
    let bargains = (1..sorted.len()).filter(|&at| is_bargain(sorted[at]));
    let price = |at: &usize| sorted[*at].solve_price.high;
    bargains.min_by(|a, b| price(a).total_cmp(&price(b))).unwrap_or(0)
}

/// The better verdict comes first. Between two savings the larger wins, and otherwise the larger
/// gain, and then the cheaper solve.
fn compare(a: &Verdict, b: &Verdict) -> Ordering {
    let class = |verdict: &Verdict| match (verdict.finding, verdict.decision) {
        (Finding::Better, _) => 0,
        (_, Decision::Promote) => 1,
        (_, Decision::InsufficientEvidence) => 2,
        (_, Decision::KeepIncumbent) => 3,
    };
    let harms = |verdict: &Verdict| {
        let named = |name: &str| verdict.differences.iter().find(|it| it.name == name);
        let saving =
            named(&verdict.metric.to_string()).filter(|_| verdict.finding == Finding::Cheaper);
        [saving, verdict.differences.first(), named(COST_PER_SOLVE)].map(|difference| {
            difference
                .map_or(f64::MAX, |it| if it.higher_is_better { -it.change } else { it.change })
        })
    };
    let by_figures = harms(a).into_iter().zip(harms(b)).map(|(a, b)| a.total_cmp(&b));
    by_figures.fold(class(a).cmp(&class(b)), Ordering::then)
}
