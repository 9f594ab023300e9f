//! One change that is tried on several agents, each in a pair of its own.
//!
//! Under `no-regression` every pair must pass. Under `general` and `tested`, one pair must be
//! promoted, and every other pair must then pass. A false promotion needs either a false gain in
//! some pair, for which the pairs share the error rate, or a false pass of the very pair that is
//! harmed.

use super::finding::Finding;
use super::model::{Decision, Verdict, in_brackets};
use crate::model::rule::{Policy, Rule};

/// Turns the pairs' own verdicts into verdicts on the one change. `as_bystander` judges the pair at
/// an index again, and asks only that it is not harmed.
pub(super) fn join(rule: &Rule, verdicts: &mut [Verdict], as_bystander: impl Fn(usize) -> Verdict) {
    let seeks_a_gain = matches!(rule.policy, Policy::General | Policy::Tested);
    if seeks_a_gain && verdicts.iter().any(|it| it.decision == Decision::Promote) {
        for (at, verdict) in verdicts.iter_mut().enumerate() {
            if matches!(verdict.finding, Finding::NoGain | Finding::Unknown) {
                *verdict = as_bystander(at);
            }
        }
    }
    // Nothing that the other pairs could show would save the change.
    if verdicts.iter().any(|it| it.settled && it.finding.is_harm()) {
        verdicts.iter_mut().for_each(|it| it.settled = true);
    }
}

/// The answer for the change and each agent's result, in one sentence. `None` unless the verdicts
/// are of pairs.
pub(super) fn summary(verdicts: &[Verdict], deciding: &Verdict) -> Option<String> {
    let result = |verdict: &Verdict| {
        let pair = verdict.pair.as_ref()?;
        Some(format!("{pair} {}{}", predicate(verdict.finding), figures(verdict)))
    };
    let mut results = verdicts.iter().map(result).collect::<Option<Vec<_>>>()?;
    let spared = |pair| format!("{pair} was not run, since it reads none of the changed files");
    results.extend(deciding.unaffected.iter().map(spared));
    let advice = match (deciding.decision, deciding.policy) {
        (Decision::Promote, Policy::NoRegression) => "Pass the change",
        (Decision::Promote, _) => "Promote the change",
        (Decision::KeepIncumbent, _) => "Reject the change",
        (Decision::InsufficientEvidence, _) => "No verdict on the change",
    };
    Some(format!("{advice}{}: {}.", in_brackets(&deciding.notes), results.join("; ")))
}

fn predicate(finding: Finding) -> &'static str {
    match finding {
        Finding::Better => "does better",
        Finding::Cheaper => "saves, and does about as well",
        Finding::WithinMargin => "has no large loss",
        Finding::Worse => "does worse",
        Finding::Dearer => "gets dearer, with no large gain",
        Finding::TooDear => "costs more than the limit allows",
        Finding::NoGain => "has no large gain or saving",
        Finding::Unknown => "has no verdict",
    }
}

/// Such as ` (solve rate 60% to 80%, cost +4.0%)`.
fn figures(verdict: &Verdict) -> String {
    let Some(quality) = verdict.differences.first() else { return String::new() };
    let [before, after] = [quality.incumbent, quality.candidate].map(|it| quality.show_mean(it));
    let metric = verdict.differences.iter().find(|it| it.name == verdict.metric.to_string());
    let metric = metric.map(|it| format!(", {} {}", verdict.metric.label(), it.show_change()));
    format!(" ({} {before} to {after}{})", verdict.quality.label(), metric.unwrap_or_default())
}
