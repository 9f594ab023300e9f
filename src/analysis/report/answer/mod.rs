//! The first screen of a report: which arm to use, how sure that is, and what to do next.

mod adopt;
mod install;
mod next;
mod pairs;
mod prune;
mod ranking;
mod recheck;
mod remedy;
mod shell;

use std::path::Path;

use serde::Serialize;

use super::model::Report;
use super::numbers::confidence;
use crate::analysis::recheck::Standing;
use crate::analysis::verdict::{
    self, COST_PER_SOLVE, Decision, Difference, Finding, OverallVerdict, Verdict,
};
use crate::model::rule::Policy;
pub use next::Step;
pub use ranking::Ranking;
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
        let (mut headline, mut facts) = match &ranking {
            Some(ranking) => {
                let facts = vec![arm_to_use(ranking), how_sure(report, ranking.deciding)];
                let of_pairs = OverallVerdict::of(ranking.verdicts).summary;
                (of_pairs.unwrap_or_else(|| ranking.deciding.summary.clone()), facts)
            }
            None => (report.summaries.join(" "), Vec::new()),
        };
        if let Some(both) = &report.recheck {
            headline =
                both.headline(&report.verdicts).or_else(|| both.lone_arm()).unwrap_or(headline);
            // "Use baseline, for now" would undo an installed change on no evidence.
            let arm_to_use = usize::from(both.standing.is_some_and(Standing::is_about_an_old_gain));
            facts.splice(..arm_to_use, both.facts());
        }
        match &report.ablation {
            Some(sections) => facts.extend(sections.facts()),
            // A recheck's own table has these costs, so they give way on a full screen.
            None if facts.len() > 2 => {}
            None => facts.extend(price(report, ranking.as_ref())),
        }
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
    if deciding.pair.is_some() {
        return pairs::what_to_use(ranking);
    }
    let (incumbent, candidate) = (&deciding.incumbent.arm, &deciding.candidate.arm);
    let only_passes = deciding.policy == Policy::NoRegression;
    let promoted = verdicts.iter().filter(|it| it.decision == Decision::Promote).count();
    let (tried, may_change) = (verdicts.len(), verdict::why_it_may_change(verdicts));
    let brief = match deciding.decision {
        Decision::Promote if deciding.exploratory => {
            format!("{candidate}, once a new sweep confirms this")
        }
        Decision::Promote if may_change.is_some() => format!("{candidate}, for now"),
        Decision::Promote if only_passes => format!("{candidate} may replace {incumbent}"),
        Decision::Promote => candidate.clone(),
        Decision::KeepIncumbent => incumbent.clone(),
        Decision::InsufficientEvidence => format!("{incumbent}, for now"),
    };
    let among_rivals = match promoted {
        _ if tried == 1 => None,
        _ if all_must_pass => {
            Some(format!("All {tried} arms on trial must pass, and {promoted} did."))
        }
        0 => Some(format!("None of the {tried} other arms is shown to beat {incumbent}.")),
        1 => Some(format!("Of the {tried} arms on trial, only {candidate} beats {incumbent}.")),
        _ => verdict::why_it_wins(verdicts),
    };
    let mut terms = "Each is an arm: one way to set up the agent.".to_owned();
    if deciding.decision == Decision::Promote && deciding.exploratory {
        terms += " A sweep runs the tasks under every arm.";
    }
    let sentences = [Some(reason(deciding)), among_rivals, may_change, Some(terms)];
    Fact { label: "Use", brief, detail: Vec::from_iter(sentences.into_iter().flatten()).join(" ") }
}

fn reason(verdict: &Verdict) -> String {
    let (old, new) = (&verdict.incumbent.arm, &verdict.candidate.arm);
    let (quality, metric) = (verdict.quality.label(), verdict.metric.label());
    match verdict.finding {
        Finding::Better => format!("{new} has a higher {quality} than {old}."),
        Finding::Cheaper => format!("{new} saves on {metric}, and does about as well as {old}."),
        Finding::WithinMargin => format!("{new} has no large loss of {quality} against {old}."),
        Finding::Worse => format!("{new} does worse than {old}."),
        Finding::Dearer => format!("{new} is dearer than {old}, and brings no large gain."),
        Finding::TooDear => format!("{new} cost more than your limit allows over {old}."),
        Finding::NoGain => format!("{new} brings no large gain or saving over {old}."),
        Finding::Unknown => format!("The results do not show whether {new} should replace {old}."),
    }
}

/// The words come from the decision and the figures from its intervals, so the two agree.
fn how_sure(report: &Report, verdict: &Verdict) -> Fact {
    let level = confidence(verdict);
    let brief = match verdict.decision {
        Decision::InsufficientEvidence => "Not sure".to_owned(),
        _ if verdict.policy == Policy::Thresholds => "Not tested for noise".to_owned(),
        _ if verdict.unsure_limit.is_some() && !verdict.exploratory => "Only partly".to_owned(),
        _ if verdict.exploratory => "Exploratory: a lead, and no proof".to_owned(),
        _ => {
            // Any one pair can fail by chance, but a false pass needs the harmed pair to pass.
            let all_passed = verdict.pair.is_some() && verdict.finding == Finding::WithinMargin;
            let alpha = verdict.alpha * if all_passed { 1.0 } else { report.verdicts.len() as f64 };
            format!(
                "Luck alone gives such a result at most {}% of the time",
                (1e6 * alpha).round() / 1e4
            )
        }
    };
    let pairs = report.verdicts.iter().filter(|it| it.pair.is_some());
    let shown = if verdict.pair.is_some() { pairs.collect() } else { vec![verdict] };
    let changes = Vec::from_iter(shown.into_iter().filter_map(|it| ranges(it, &level)));
    let tasks = if verdict.policy.generalises() { "tasks like these" } else { "these tasks" };
    let rule = report.sweep.and_then(|sweep| sweep.plan.gate.as_ref());
    let looks = match rule.is_some_and(|rule| rule.stop_early) {
        true => ", and is wider because the results were also judged early",
        false => "",
    };
    let limit = verdict.unsure_limit.map(|limit| {
        let merit = match verdict.seeks_a_pass {
            _ if verdict.exploratory => "",
            true => "A large loss is ruled out. ",
            false => "The gain is shown. ",
        };
        format!("{merit}Whether the cost passes the limit of {limit}% is not sure. ")
    });
    let detail = match &changes[..] {
        [] => "There are too few results to put a range on the change.".to_owned(),
        changes => format!(
            "On {tasks}, {}. Each range is an interval: it holds the true change \
             {level} of the time{looks}. A point is one percentage point.",
            changes.join("; "),
        ),
    };
    Fact { label: "How sure", brief, detail: limit.unwrap_or_default() + &detail }
}

/// What the candidate changes, as a clause. It gives its own level if that is not `usual_level`.
fn ranges(verdict: &Verdict, usual_level: &str) -> Option<String> {
    let range = |difference: &Difference| {
        let (name, interval) = (difference.label.to_lowercase(), verdict.interval_of(difference)?);
        Some(format!("the {name} by {}", difference.show_range(interval)))
    };
    let tested = verdict.differences.iter().filter(|it| it.name != COST_PER_SOLVE);
    let ranges = Vec::from_iter(tested.filter_map(range)).join(", and ");
    let level = Some(confidence(verdict)).filter(|it| it != usual_level);
    let level = level.map(|level| format!(" ({level})")).unwrap_or_default();
    (!ranges.is_empty()).then(|| format!("{} changes {ranges}{level}", verdict.candidate.arm))
}

/// `None` if no cell has a result.
fn price(report: &Report, ranking: Option<&Ranking>) -> Option<Fact> {
    let verdict = ranking.map(|ranking| ranking.deciding);
    let pairs = || report.verdicts.iter().filter(|it| it.pair.is_some());
    let names = match verdict {
        Some(it) if it.pair.is_some() => {
            pairs().flat_map(|it| [&*it.incumbent.arm, &it.candidate.arm]).collect()
        }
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
    let own = |arm: &str| pairs().find(|it| it.incumbent.arm == arm || it.candidate.arm == arm);
    let prices =
        arms.iter().map(|it| (ranking::cost_per_solve(it, own(it.arm).or(verdict)), it.arm));
    let prices = Vec::from_iter(prices.map(|(price, arm)| format!("{price} for {arm}")));
    let mut detail =
        "That is what an arm spent, failures included, for each task that it solved.".to_owned();
    if arms.iter().any(|arm| arm.tally.is_metered && arm.tally.total_cost_usd.is_none()) {
        detail += " Some costs are not known, so these figures are approximate.";
    }
    detail.extend(verdict.and_then(doubt_about_the_price));
    fact(prices.join(", "), &detail)
}

fn doubt_about_the_price(verdict: &Verdict) -> Option<String> {
    let price = verdict.differences.iter().find(|it| it.name == COST_PER_SOLVE)?;
    let why = match verdict.interval_of(price) {
        Some(interval) if !interval.holds(0.0) => return None,
        Some(interval) => {
            format!("{} changes it by {}", verdict.candidate.arm, price.show_range(interval))
        }
        None => "there are too few results".into(),
    };
    let start = verdict.pair.as_ref().map_or("Neither".into(), |it| format!("For {it}, neither"));
    Some(format!(" {start} solve is shown to be cheaper: {why}."))
}
