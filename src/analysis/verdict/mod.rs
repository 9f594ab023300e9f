//! Decides whether a candidate arm beats the incumbent. Every function here depends only on the
//! rows and the rule. `docs/verdict.md` explains the methods.

mod boundary;
#[cfg(test)]
mod calibration;
mod comparison;
mod estimates;
mod evidence;
mod finding;
mod means;
mod model;
mod numeric;
mod pairing;
mod power;
mod rate_test;
mod task_differences;
mod task_rates;
#[cfg(test)]
mod tests;
mod thresholds;

use crate::model::Result;
use crate::model::format::SCHEMA_VERSION;
use crate::model::plan::{Plan, SweepStatus};
use crate::model::row::Row;
use crate::model::rule::{Policy, Rule};
use boundary::Boundaries;
use estimates::Estimates;
pub use finding::Finding;
pub use model::{Decision, Difference, Interval, OverallVerdict, Verdict};
use pairing::Pairing;
pub use power::{detectable, fewest_tasks};

/// What is known of the sweep that made the rows. The default is a finished sweep with no known
/// plan.
#[derive(Clone, Copy, Debug, Default)]
pub struct SweepInfo<'a> {
    pub sweep: Option<(&'a Plan, &'a SweepStatus)>,
    /// Overrides the plan's number of runs.
    pub planned_runs: Option<u32>,
}

/// One verdict for each of the rule's candidates.
pub fn judge(rule: &Rule, rows: &[Row], sweep_info: SweepInfo) -> Result<Vec<Verdict>> {
    let recorded = sweep_info.sweep.is_some_and(|(plan, _)| {
        plan.gate.as_ref() == Some(rule)
            && sweep_info.planned_runs.is_none_or(|runs| runs == plan.runs)
    });
    let judge_pair = |(incumbent, candidate)| {
        let recorded = recorded && !is_hindsight([incumbent, candidate], rows, sweep_info);
        let pairing = Pairing::new([incumbent, candidate], rule, rows, sweep_info)?;
        Ok(verdict(rule, &pairing, sweep_info, rule.exploratory || !recorded))
    };
    rule.pairs().map(judge_pair).collect()
}

/// Whether any row of these arms was known when the sweep's rule was chosen.
fn is_hindsight(arms: [&str; 2], rows: &[Row], sweep_info: SweepInfo) -> bool {
    let Some((plan, _)) = sweep_info.sweep else { return false };
    rows.iter().any(|row| plan.was_chosen_after(row) && arms.contains(&&*row.arm))
}

/// The verdicts under the rule that the sweep recorded. Empty if the sweep has no candidate.
pub fn of_sweep(plan: &Plan, rows: &[Row], status: &SweepStatus) -> Result<Vec<Verdict>> {
    let sweep_info = SweepInfo { sweep: Some((plan, status)), planned_runs: None };
    plan.gate.as_ref().map_or(Ok(Vec::new()), |rule| judge(rule, rows, sweep_info))
}

/// Whether the rounds in `rows` settle every verdict, so that the sweep can stop early.
pub fn settled(plan: &Plan, rows: &[Row]) -> bool {
    let verdicts = of_sweep(plan, rows, &SweepStatus::Unfinished).unwrap_or_default();
    !verdicts.is_empty() && verdicts.iter().all(|verdict| verdict.settled)
}

/// A policy's decision on one candidate, with its reasons.
struct PolicyResult {
    finding: Finding,
    settled: bool,
    /// The clause that follows the colon in the verdict's summary.
    main_reason: String,
    reasons: Vec<String>,
}

fn verdict(rule: &Rule, pairing: &Pairing, sweep_info: SweepInfo, exploratory: bool) -> Verdict {
    let boundaries = Boundaries::new(rule, pairing.look);
    let estimates = Estimates::new(rule, pairing, boundaries.interval);
    let is_undelivered =
        matches!(sweep_info.sweep, Some((_, SweepStatus::Aborted { is_undelivered: true, .. })));
    let mut result = match rule.policy {
        _ if is_undelivered => PolicyResult {
            finding: Finding::Unknown,
            settled: false,
            main_reason: "a change never reached the model".into(),
            reasons: vec!["The cells did not test the difference between the arms.".into()],
        },
        Policy::Thresholds => thresholds::decide(rule, pairing),
        Policy::General | Policy::Tested | Policy::NoRegression => {
            comparison::decide(rule, pairing, &boundaries, &estimates)
        }
    };
    let undecided = result.finding.decision() == Decision::InsufficientEvidence && result.settled;
    let needs = undecided.then(|| power::needs(rule, pairing, &estimates)).flatten();
    result.reasons.extend(needs.as_ref().map(ToString::to_string));
    let is_narrow = matches!(rule.policy, Policy::Tested | Policy::NoRegression);
    if is_narrow {
        let reason = "This verdict is about these tasks only. Other tasks may behave differently.";
        result.reasons.push(reason.into());
    }
    if exploratory {
        let why = match rule.exploratory {
            true => "it only screens a proposal",
            false => "its rule was not fixed before its rows were seen",
        };
        result.reasons.push(format!("This verdict is exploratory: {why}."));
    }

    let [incumbent, candidate] = pairing.arms;
    let advice = match (result.finding.decision(), rule.policy) {
        (Decision::Promote, Policy::NoRegression) => format!("Pass {candidate}"),
        (Decision::Promote, _) => format!("Promote {candidate} over {incumbent}"),
        (Decision::KeepIncumbent, _) => format!("Keep {incumbent}"),
        (Decision::InsufficientEvidence, _) => "No verdict".into(),
    };
    let interim = pairing.look.interim();
    let look = interim.map(|at| format!("interim, round {} of {}", at.rounds, at.planned_rounds));
    let notes = [(is_narrow, "on these tasks only"), (exploratory, "exploratory")];
    let notes = notes.into_iter().filter(|(holds, _)| *holds).map(|(_, note)| note.to_owned());
    let notes: Vec<_> = notes.chain(look).collect();
    let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join("; ")) };
    let [incumbent, candidate] = estimates.totals.clone();
    Verdict {
        schema_version: SCHEMA_VERSION,
        decision: result.finding.decision(),
        finding: result.finding,
        summary: format!("{advice}{notes}: {}.", result.main_reason),
        reasons: result.reasons,
        settled: result.settled,
        exploratory,
        interim,
        incumbent,
        candidate,
        policy: rule.policy,
        quality: rule.quality,
        metric: rule.metric.clone(),
        quality_margin: rule.quality_margin,
        alpha: boundaries.alpha,
        confidence: 1.0 - boundaries.alpha,
        tasks: pairing.tasks.len(),
        flipped: estimates::flipped(pairing),
        differences: estimates.differences,
        needs,
    }
}
