//! Decides whether a provider is failing for one agent, from the order in which requests end.

use std::ops::Range;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::model_name::same_model;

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

pub struct Flight<'a> {
    pub model: &'a str,
    /// From the request's start to its end.
    pub span: Range<Instant>,
    pub agent: Listener,
}

/// Whether the agent was still there when its request ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Listener {
    Present,
    Gone,
    /// It hung up after it had waited this long for any output.
    GaveUp(Duration),
}

/// A failure of the provider that the agent never got past.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProviderFault {
    pub why: String,
    /// Whether it hit the step's own model, and not a side call to another.
    pub hit_own_model: bool,
    /// The only evidence is one answer that came after the agent had hung up.
    pub is_one_late_answer: bool,
}

pub struct ProviderHealth {
    /// The step's model, if the arm names one.
    named: Option<String>,
    /// In the order in which the agent first asked for them.
    models: Vec<ModelHealth>,
}

#[derive(Default)]
struct ModelHealth {
    name: String,
    largest_request_bytes: u64,
    /// When the newest request that was served or rejected was sent.
    newest_answered: Option<Instant>,
    streak: Option<FailureStreak>,
}

struct FailureStreak {
    why: String,
    failures: u32,
    is_one_late_answer: bool,
    span: Range<Instant>,
}

impl ProviderHealth {
    pub fn new(named: Option<String>) -> Self {
        Self { named, models: Vec::new() }
    }

    pub fn asked(&mut self, model: &str, bytes: u64) {
        let largest = &mut self.entry(model).largest_request_bytes;
        *largest = bytes.max(*largest);
    }

    pub fn record(&mut self, outcome: RequestOutcome, Flight { model, span, agent }: Flight) {
        let Range { start: sent, end: now } = span;
        let own_answered = self.own().and_then(|own| own.newest_answered);
        let model = self.entry(model);
        let (why, is_late) = match (outcome, agent) {
            (RequestOutcome::Dropped, _) => return,
            (RequestOutcome::Failed(why), _) => (why, false),
            (RequestOutcome::Served, Listener::GaveUp(waited)) => {
                let seconds = waited.as_secs_f64();
                (format!("the provider was silent for {seconds:.0} s, and the agent gave up"), true)
            }
            (RequestOutcome::Served | RequestOutcome::Rejected, _) => {
                model.newest_answered = model.newest_answered.max(Some(sent));
                // Only a request that was sent after the failure shows a recovery.
                model.streak.take_if(|streak| sent > streak.span.end);
                return;
            }
        };
        // The agent abandoned this request, and a later request was answered.
        if agent != Listener::Present && model.newest_answered.max(own_answered) > Some(sent) {
            return;
        }
        let Some(streak) = &mut model.streak else {
            let (is_one_late_answer, span) = (is_late, now..now);
            model.streak = Some(FailureStreak { why, failures: 1, is_one_late_answer, span });
            return;
        };
        // Requests that were in flight together count as one failure.
        if sent > streak.span.end {
            (streak.failures, streak.span.end) = (streak.failures + 1, now);
        }
        streak.is_one_late_answer &= is_late && streak.failures == 1;
        streak.why = why;
    }

    pub fn own_model(&self) -> Option<&str> {
        self.own().map(|own| &*own.name)
    }

    /// The latest failure of the step's own model. Or else that of a side call, unless the step's
    /// own model has answered a later request.
    pub fn fault(&self) -> Option<ProviderFault> {
        let own = self.own()?;
        let streaks = self.models.iter().filter_map(|model| model.streak.as_ref());
        let mut standing = streaks.filter(|streak| own.newest_answered <= Some(streak.span.end));
        let streak = own.streak.as_ref().or_else(|| standing.next())?;
        Some(ProviderFault {
            why: streak.why.clone(),
            hit_own_model: own.streak.is_some(),
            is_one_late_answer: streak.is_one_late_answer,
        })
    }

    /// Describes the outage, if there is one. The agent should then be stopped, not left to retry.
    pub fn outage(&self) -> Option<String> {
        let FailureStreak { why, failures, span, .. } = self.own()?.streak.as_ref()?;
        let is_slow = span.end - span.start >= SLOW_OUTAGE;
        let limit = if is_slow { SLOW_OUTAGE_FAILURES } else { OUTAGE_FAILURES };
        (*failures >= limit).then(|| format!("{why} ({failures} failures in a row)"))
    }

    /// The model that does the step's work. If the agent has asked for no model that the arm
    /// names, it is the first with a large request, because a side call carries little context.
    fn own(&self) -> Option<&ModelHealth> {
        let is_named = |name| self.named.as_ref().is_some_and(|named| same_model(named, name));
        let largest = self.models.iter().map(|model| model.largest_request_bytes).max()?;
        (self.models.iter().find(|model| is_named(&model.name)))
            .or_else(|| self.models.iter().find(|it| it.largest_request_bytes >= largest / 2))
    }

    fn entry(&mut self, name: &str) -> &mut ModelHealth {
        let known = self.models.iter().position(|model| same_model(&model.name, name));
        let at = known.unwrap_or_else(|| {
            self.models.push(ModelHealth { name: name.to_owned(), ..ModelHealth::default() });
            self.models.len() - 1
        });
        &mut self.models[at]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns whether there is a fault, and whether there is an outage. Each request is the second
    /// when it was sent, the second when it ended, and its outcome: `+` served, `-` failed, `?`
    /// failed after the agent hung up, `s` a side call was served.
    fn after(requests: &[(u64, u64, char)]) -> (bool, bool) {
        let (mut health, start) = (ProviderHealth::new(Some("main".into())), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        for &(sent, ended, how) in requests {
            let outcome = if matches!(how, '+' | 's') {
                RequestOutcome::Served
            } else {
                RequestOutcome::Failed("no".into())
            };
            let agent = if how == '?' { Listener::Gone } else { Listener::Present };
            let model = if how == 's' { "small" } else { "main" };
            health.record(outcome, Flight { model, span: at(sent)..at(ended), agent });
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
