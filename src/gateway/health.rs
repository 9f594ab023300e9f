//! Decides whether a provider is failing for one agent, from the order in which requests end.

use std::ops::Range;
use std::time::{Duration, Instant};

/// The provider is down after this many failures in a row. `SLOW_OUTAGE_FAILURES` are enough if
/// they span `SLOW_OUTAGE`.
const OUTAGE_FAILURES: u32 = 5;
const SLOW_OUTAGE_FAILURES: u32 = 3;
const SLOW_OUTAGE: Duration = Duration::from_secs(15);

/// How a request ended.
pub enum RequestOutcome {
    Served,
    /// The provider works, and the arm is to blame for the refusal.
    Rejected,
    Failed(String),
    /// The outcome says nothing about the provider's health.
    Dropped,
}

pub struct Flight {
    /// From the request's start to its end.
    pub span: Range<Instant>,
    pub agent_listens: bool,
    /// Whether the request was for the step's own model, and not a side call to another.
    pub is_own_model: bool,
}

#[derive(Default)]
pub struct ProviderHealth {
    /// When the newest request that was served or rejected was sent.
    newest_answered: Option<Instant>,
    streak: Option<FailureStreak>,
}

struct FailureStreak {
    why: String,
    failures: u32,
    /// Whether a request for the step's own model is among the failures.
    hit_own_model: bool,
    span: Range<Instant>,
}

impl ProviderHealth {
    pub fn record(&mut self, outcome: RequestOutcome, flight: Flight) {
        let Flight { span: Range { start: sent, end: now }, agent_listens, is_own_model } = flight;
        match (outcome, &mut self.streak) {
            (RequestOutcome::Dropped, _) => {}
            (RequestOutcome::Served | RequestOutcome::Rejected, streak) => {
                self.newest_answered = self.newest_answered.max(Some(sent));
                // Only a request that was sent after the failure shows a recovery.
                let is_later = |streak: &&mut FailureStreak| sent > streak.span.end;
                match streak.as_mut().filter(is_later) {
                    // The provider is up, but the agent still lacks its own model's answer.
                    Some(streak) if streak.hit_own_model && !is_own_model => streak.failures = 1,
                    Some(_) => *streak = None,
                    None => {}
                }
            }
            // The agent abandoned this request, and a later request was answered.
            (RequestOutcome::Failed(_), _)
                if !agent_listens && self.newest_answered > Some(sent) => {}
            (RequestOutcome::Failed(why), Some(streak)) => {
                // Requests that were in flight together count as one failure.
                if sent > streak.span.end {
                    (streak.failures, streak.span.end) = (streak.failures + 1, now);
                }
                streak.why = why;
                streak.hit_own_model |= is_own_model;
            }
            (RequestOutcome::Failed(why), streak) => {
                let (hit_own_model, span) = (is_own_model, now..now);
                *streak = Some(FailureStreak { why, failures: 1, hit_own_model, span });
            }
        }
    }

    /// The latest failure, unless a later request has been answered.
    pub fn fault(&self) -> Option<String> {
        self.streak.as_ref().map(|streak| streak.why.clone())
    }

    /// Describes the outage, if there is one. The agent should then be stopped, not left to retry.
    pub fn outage(&self) -> Option<String> {
        let FailureStreak { why, failures, span, .. } = self.streak.as_ref()?;
        let is_slow = span.end - span.start >= SLOW_OUTAGE;
        let limit = if is_slow { SLOW_OUTAGE_FAILURES } else { OUTAGE_FAILURES };
        (*failures >= limit).then(|| format!("{why} ({failures} failures in a row)"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns whether there is a fault, and whether there is an outage. Each request is the second
    /// when it was sent, the second when it ended, and its outcome: `+` served, `-` failed, `?`
    /// failed after the agent hung up, `s` a side call was served.
    fn after(requests: &[(u64, u64, char)]) -> (bool, bool) {
        let (mut health, start) = (ProviderHealth::default(), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        for &(sent, ended, how) in requests {
            let outcome = if matches!(how, '+' | 's') {
                RequestOutcome::Served
            } else {
                RequestOutcome::Failed("no".into())
            };
            let (agent_listens, is_own_model) = (how != '?', how != 's');
            health
                .record(outcome, Flight { span: at(sent)..at(ended), agent_listens, is_own_model });
        }
        (health.fault().is_some(), health.outage().is_some())
    }

    #[test]
    fn only_a_later_request_gets_an_agent_past_a_failure() {
        assert_eq!(after(&[(0, 1, '-'), (2, 3, '+')]), (false, false));
        assert_eq!(after(&[(0, 1, '-'), (2, 3, 's')]), (true, false));
        assert_eq!(after(&[(1, 2, '-'), (0, 3, '+')]), (true, false));
        assert_eq!(after(&[(1, 2, '+'), (0, 3, '-')]), (true, false));
    }

    #[test]
    fn a_request_that_the_agent_gave_up_counts_only_if_nothing_worked_since() {
        assert_eq!(after(&[(1, 2, '+'), (0, 9, '?')]), (false, false));
        assert_eq!(after(&[(0, 1, '+'), (2, 9, '?')]), (true, false));
    }

    #[test]
    fn an_outage_is_five_quick_failures_or_three_slow_ones_but_not_one_burst() {
        let quick = [0, 2, 4, 6, 8].map(|second| (second, second + 1, '-'));
        assert_eq!(after(&quick[..4]), (true, false));
        assert_eq!(after(&quick), (true, true));
        assert_eq!(after(&[(0, 1, '-'), (6, 7, '-'), (17, 18, '-')]), (true, true));
        assert_eq!(after(&[(0, 1, '-'); 9]), (true, false));
    }
}
