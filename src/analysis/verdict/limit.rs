//! Says when noise could put the rise in cost on the other side of `max_cost_increase`. The observed
//! rise decides at the end of a sweep, so that part of a decision has no error rate.

use super::PolicyResult;
use super::estimates::Estimates;
use super::finding::Finding;
use super::model::Decision;
use crate::model::rule::{Metric, Policy, Rule};

/// Adds the doubt to the result's words, and returns the limit. `None` if there is no doubt.
pub(super) fn note_doubt(
    result: &mut PolicyResult,
    rule: &Rule,
    estimates: &Estimates,
) -> Option<f64> {
    let limit = rule.max_cost_increase.filter(|_| rule.policy != Policy::Thresholds)?;
    let interval = estimates.named(&Metric::Cost.to_string())?.interval_under(rule.policy);
    let is_sure = match result.finding {
        Finding::TooDear => interval.is_some_and(|it| it.low > limit),
        finding if finding.decision() == Decision::Promote => {
            interval.is_some_and(|it| it.high <= limit)
        }
        _ => true,
    };
    if is_sure {
        return None;
    }
    result.main_reason += &match result.finding {
        Finding::TooDear => ", though the true rise may be within it".to_owned(),
        _ => format!(", though the true rise in cost may pass the limit of {limit}%"),
    };
    result.reasons.push(format!(
        "Whether the cost passes the limit of {limit}% is not sure. Its interval does not lie on \
         one side of the limit, so the observed change decided."
    ));
    Some(limit)
}
