//! The overall decision on all of a sweep's candidates.

use serde::Serialize;

use super::model::{Decision, Verdict};
use super::order::in_order;
use crate::model::format::SCHEMA_VERSION;
use crate::model::rule::Policy;

#[derive(Debug, Serialize)]
pub struct OverallVerdict<'a> {
    pub schema_version: u32,
    pub decision: Decision,
    /// The promoted arm that ranks first. `None` where every candidate must pass.
    pub winner: Option<&'a str>,
    pub reasons: Vec<String>,
    pub settled: bool,
    pub exploratory: bool,
    pub verdicts: &'a [Verdict],
}

impl<'a> OverallVerdict<'a> {
    pub fn of(verdicts: &'a [Verdict]) -> Self {
        let (decision, ranked) = (decision(verdicts), in_order(verdicts));
        let has_a_winner = decision == Decision::Promote && !all_must_pass(verdicts);
        Self {
            schema_version: SCHEMA_VERSION,
            decision,
            winner: ranked.first().filter(|_| has_a_winner).map(|it| &*it.candidate.arm),
            reasons: match &ranked[..] {
                [only] => only.reasons.clone(),
                several => several.iter().map(|verdict| verdict.summary.clone()).collect(),
            },
            settled: verdicts.iter().all(|verdict| verdict.settled),
            exploratory: verdicts.iter().any(|verdict| verdict.exploratory),
            verdicts,
        }
    }
}

/// The candidates are not rivals in two cases: under `no-regression`, and when one change is tried on
/// several incumbents. One that fails then holds back the rest.
pub fn all_must_pass(verdicts: &[Verdict]) -> bool {
    verdicts.iter().any(|verdict| {
        verdict.policy == Policy::NoRegression || verdict.incumbent.arm != verdicts[0].incumbent.arm
    })
}

/// Among rival candidates, one promotion is enough.
pub(super) fn decision(verdicts: &[Verdict]) -> Decision {
    use Decision::{InsufficientEvidence, KeepIncumbent, Promote};
    let order = match all_must_pass(verdicts) {
        true => [KeepIncumbent, InsufficientEvidence, Promote],
        false => [Promote, InsufficientEvidence, KeepIncumbent],
    };
    let reached = |decision: &Decision| verdicts.iter().any(|one| one.decision == *decision);
    order.into_iter().find(reached).unwrap_or(InsufficientEvidence)
}
