//! Keeps the sentences in step with the printed intervals. A test counts each gap at its worst and
//! an interval leaves the gaps out, so the two can differ in either direction.

use super::words::Explanation;
use crate::analysis::verdict::evidence::METRIC_MARGIN;
use crate::analysis::verdict::model::{COST_PER_SOLVE, Difference, Interval};
use crate::model::rule::Metric;

/// An end that is this close to a bound is printed as that bound.
const ROUNDING: f64 = 0.05;

impl Explanation<'_> {
    pub(super) fn quality_interval(&self) -> Option<Interval> {
        self.printed(self.estimates.differences.first()?)
    }

    /// A saving is negative, also for a check, whose figure is its rate of passes.
    pub(super) fn metric_interval(&self) -> Option<Interval> {
        let difference = self.estimates.named(&self.comparison.rule.metric.to_string())?;
        let interval @ Interval { low, high } = self.printed(difference)?;
        Some(if difference.higher_is_better {
            Interval { low: -high, high: -low }
        } else {
            interval
        })
    }

    fn printed(&self, difference: &Difference) -> Option<Interval> {
        difference.interval_under(self.comparison.rule.policy)
    }

    /// Names the gaps that the tests filled in, if there are any.
    pub(super) fn gaps(&self) -> Option<&'static str> {
        let (rule, pairing) = (self.comparison.rule, self.comparison.pairing);
        if pairing.judged(|_| Some(0.0)).iter().flatten().flatten().any(Option::is_none) {
            return Some("with the missing cells at their worst");
        }
        let mut rows = pairing.observed(0).chain(pairing.observed(1));
        let has_unknowns = rows.any(|row| rule.metric.of(row).is_none());
        has_unknowns.then_some("with the unknown values at their worst")
    }

    /// Words to follow a claim that a test makes and the interval does not bear out. Otherwise empty.
    pub(super) fn qualifier(&self, is_at_odds: bool) -> String {
        match is_at_odds {
            true => format!(" {}", self.gaps().unwrap_or("by the gate's test")),
            false => String::new(),
        }
    }

    /// Such as "is shown to lose less than 10 points of solve rate".
    pub(super) fn small_loss(&self) -> String {
        let margin = self.comparison.rule.quality_margin + ROUNDING;
        self.within_margin(
            "lose",
            "loss",
            self.quality_interval().is_some_and(|it| it.low < -margin),
        )
    }

    pub(super) fn small_gain(&self) -> String {
        self.within_margin("gain", "gain", self.interval_allows_a_large_gain())
    }

    pub(super) fn interval_allows_a_large_gain(&self) -> bool {
        let margin = self.comparison.rule.quality_margin + ROUNDING;
        self.quality_interval().is_some_and(|it| it.high > margin)
    }

    pub(super) fn interval_allows_a_large_saving(&self) -> bool {
        self.metric_interval().is_some_and(|it| it.low < -100.0 * METRIC_MARGIN - ROUNDING)
    }

    /// Names no bound that the interval passes.
    fn within_margin(&self, verb: &str, noun: &str, is_at_odds: bool) -> String {
        let label = self.comparison.rule.quality.label();
        match is_at_odds {
            true => format!("shows no large {noun} of {label}{}", self.qualifier(true)),
            false => format!("is shown to {verb} less than {}", self.margin()),
        }
    }

    /// The margin, for a sentence that says that such a loss is not ruled out.
    pub(super) fn possible_loss(&self) -> [String; 2] {
        let margin = self.comparison.rule.quality_margin;
        [self.margin(), self.qualifier(self.quality_interval().is_some_and(|it| it.low > -margin))]
    }

    /// For a sentence that says that a gain is neither shown nor ruled out.
    pub(super) fn open_gain_qualifier(&self) -> String {
        let margin = self.comparison.rule.quality_margin;
        self.qualifier(self.quality_interval().is_some_and(|it| it.low > 0.0 || it.high < margin))
    }

    /// For a sentence that says that a solve may need more.
    pub(super) fn dear_solve_qualifier(&self) -> String {
        let per_solve = self.estimates.named(COST_PER_SOLVE).and_then(|it| self.printed(it));
        let is_ruled_out = per_solve.is_some_and(|it| it.high < 100.0 * METRIC_MARGIN);
        self.qualifier(self.comparison.rule.metric == Metric::Cost && is_ruled_out)
    }

    /// Says that a test has shown this kind of change.
    pub(super) fn beyond_noise(&self, change: &str, interval: Option<Interval>) -> String {
        let spans_zero = interval.is_some_and(|it| it.holds(0.0));
        format!("Noise does not explain that {change}{}.", self.qualifier(spans_zero))
    }
}
