//! The overall decision on all of a sweep's candidates.

use serde::Serialize;

use super::model::{Decision, Verdict};
use super::order::in_order;
use super::pairs;
use crate::model::format::SCHEMA_VERSION;
use crate::model::rule::Policy;

#[derive(Debug, Serialize)]
pub struct OverallVerdict<'a> {
    pub schema_version: u32,
    pub decision: Decision,
    /// For one change on several agents: the decision and each agent's result, in one sentence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// The pairs that did not run, since their agents read none of the changed files.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub unaffected: &'a [String],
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
            summary: ranked.first().and_then(|deciding| pairs::summary(verdicts, deciding)),
            unaffected: verdicts.first().map_or(&[], |verdict| &verdict.unaffected),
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
        verdict.policy == Policy::NoRegression
            || verdict.pair.is_some()
            || verdict.incumbent.arm != verdicts[0].incumbent.arm
    })
}

/// Among rival candidates, one promotion is enough.
pub(super) fn decision(verdicts: &[Verdict]) -> Decision {
    use Decision::{InsufficientEvidence, KeepIncumbent, Promote};
    // That one agent has nothing to gain does not settle whether another has.
    let may_yet_gain = verdicts
        .iter()
        .all(|it| it.pair.is_some() && it.policy != Policy::Thresholds && !it.finding.is_harm());
    let order = match all_must_pass(verdicts) {
        true if may_yet_gain => [InsufficientEvidence, KeepIncumbent, Promote],
        true => [KeepIncumbent, InsufficientEvidence, Promote],
        false => [Promote, InsufficientEvidence, KeepIncumbent],
    };
    let reached = |decision: &Decision| verdicts.iter().any(|one| one.decision == *decision);
    order.into_iter().find(reached).unwrap_or(InsufficientEvidence)
}
