//! The first screen of a report: which arm to use, how sure that is, and what to do next.

mod adopt;
mod next;
mod ranking;
mod remedy;
mod shell;

use std::path::Path;

use serde::Serialize;

use super::model::Report;
use super::numbers::confidence;
use crate::analysis::verdict::{Decision, Difference, Finding, Verdict};
use crate::model::rule::Policy;
use crate::model::text::counted;
pub use next::Step;
pub use ranking::{Ranking, finding_in_words, in_order};
pub use remedy::is_at_its_cap;
use shell::Shell;

#[derive(Clone, Default, Serialize)]
pub struct Answer {
    /// One sentence, however many arms there are.
    pub headline: String,
    /// The arms in order. The first is the one to use. Empty if nothing was compared.
    pub ranking: Vec<String>,
    #[serde(skip)]
    pub facts: Vec<Fact>,
    pub next: Vec<Step>,
}

#[derive(Clone)]
pub struct Fact {
    pub label: &'static str,
    /// The answer in a few words.
    pub brief: String,
    /// Whole sentences, which also explain their terms.
    pub detail: String,
}

impl Answer {
    /// The steps, each with its label.
    pub fn steps(&self) -> impl Iterator<Item = (&Step, &'static str)> {
        self.next.iter().zip(["Next"].into_iter().chain(std::iter::repeat("Also")))
    }

    /// With `cwd`, the commands are to be pasted in that folder. Without it, they work anywhere.
    pub fn of(report: &Report, cwd: Option<&Path>) -> Self {
        let ranking = Ranking::of(report);
        let (headline, mut facts) = match &ranking {
            Some(ranking) => {
                let facts = vec![arm_to_use(ranking), how_sure(report, ranking.deciding)];
                (ranking.deciding.summary.clone(), facts)
            }
            None => (report.summaries.join(" "), Vec::new()),
        };
        facts.extend(price(report, ranking.as_ref()));
        let places = ranking.iter().flat_map(|ranking| &ranking.places);
        Self {
            headline,
            ranking: places.map(|place| place.arm.to_owned()).collect(),
            facts,
            next: next::steps(report, ranking.as_ref(), Shell { cwd }),
        }
    }
}

fn arm_to_use(ranking: &Ranking) -> Fact {
    let Ranking { deciding, verdicts, all_must_pass, .. } = *ranking;
    let (incumbent, candidate) = (&deciding.incumbent.arm, &deciding.candidate.arm);
    let only_passes = deciding.policy == Policy::NoRegression;
    let promoted = verdicts.iter().filter(|it| it.decision == Decision::Promote).count();
    let candidates = counted(verdicts.len(), "candidate");
    let brief = match deciding.decision {
        Decision::Promote if deciding.exploratory => {
            format!("{candidate}, once a new sweep confirms this")
        }
        Decision::Promote if only_passes => format!("{candidate} may replace {incumbent}"),
        Decision::Promote => candidate.clone(),
        Decision::KeepIncumbent => incumbent.clone(),
        Decision::InsufficientEvidence => format!("{incumbent}, for now"),
    };
    let claim = if deciding.finding == Finding::Better { "gain that is shown" } else { "saving" };
    let mut detail = match promoted {
        _ if verdicts.len() == 1 => String::new(),
        _ if all_must_pass => format!("All {candidates} must pass, and {promoted} did. "),
        0 => format!("None of the {candidates} is shown to beat {incumbent}. "),
        1 => format!("Of the {candidates}, only {candidate} is shown to beat {incumbent}. "),
        _ => format!(
            "Of the {promoted} arms that beat {incumbent}, {candidate} has the largest {claim}. \
             Those arms were not tested against each other. "
        ),
    };
    detail += &format!(
        "An arm is one way to set up the agent. The incumbent is the arm to beat, here {incumbent}. \
         A candidate is an arm on trial. A sweep runs the tasks under every arm."
    );
    Fact { label: "Use", brief, detail }
}

/// The words come from the decision and the figures from its intervals, so the two agree.
fn how_sure(report: &Report, verdict: &Verdict) -> Fact {
    let level = confidence(verdict);
    let brief = match verdict.decision {
        Decision::InsufficientEvidence => "Not sure".to_owned(),
        _ if verdict.policy == Policy::Thresholds => "Not tested for noise".to_owned(),
        _ if verdict.exploratory => "Exploratory: a lead, and no proof".to_owned(),
        _ => {
            let alpha = verdict.alpha * report.verdicts.len() as f64;
            format!(
                "Luck gives such a finding at most {}% of the time",
                (1e6 * alpha).round() / 1e4
            )
        }
    };
    let range = |difference: &Difference| {
        let (name, interval) = (difference.label.to_lowercase(), verdict.interval_of(difference)?);
        Some(format!("the {name} by {}", difference.show_interval(Some(interval))))
    };
    let tested = report.differences(verdict).filter(|it| it.name != ranking::COST_PER_SOLVE);
    let ranges = Vec::from_iter(tested.filter_map(range));
    let tasks = if verdict.policy.generalises() { "tasks like these" } else { "these tasks" };
    let detail = match &ranges[..] {
        [] => "There are too few results to put a range on the change.".to_owned(),
        ranges => format!(
            "On {tasks}, {} changes {}. Each range is an interval: it holds the true change \
             {level} of the time. A point is one percentage point.",
            verdict.candidate.arm,
            ranges.join(", and "),
        ),
    };
    Fact { label: "How sure", brief, detail }
}

/// `None` if no cell has a result.
fn price(report: &Report, ranking: Option<&Ranking>) -> Option<Fact> {
    let verdict = ranking.map(|ranking| ranking.deciding);
    let names = match verdict {
        Some(it) if it.decision == Decision::Promote => vec![&*it.candidate.arm, &it.incumbent.arm],
        Some(it) => vec![&*it.incumbent.arm, &it.candidate.arm],
        None => report.arms.iter().map(|arm| arm.arm).collect(),
    };
    let arms = names.into_iter().filter_map(|name| report.arm(name));
    let arms = Vec::from_iter(arms.filter(|arm| arm.tally.graded > 0));
    let fact =
        |brief, detail: &str| Some(Fact { label: "Cost per solve", brief, detail: detail.into() });
    if arms.is_empty() {
        return None;
    }
    if arms.iter().all(|arm| !arm.tally.is_metered) {
        return fact(
            "Not measured".into(),
            "No cell has a recorded request to a model, or a cost.",
        );
    }
    let prices = arms.iter().map(|arm| (ranking::cost_per_solve(arm, verdict), arm.arm));
    let prices = Vec::from_iter(prices.map(|(price, arm)| format!("{price} for {arm}")));
    let mut detail =
        "That is what an arm spent, failures included, for each task that it solved.".to_owned();
    if arms.iter().any(|arm| arm.tally.is_metered && arm.tally.total_cost_usd.is_none()) {
        detail += " Some costs are not known, and no figure includes those.";
    }
    fact(prices.join(", "), &detail)
}
