//! The forest plot: a verdict's differences and their intervals.

use super::{Tick, position};
use crate::analysis::report::{Report, outline};
use crate::analysis::verdict::{Difference, Interval, Verdict, in_order};

pub struct ForestPlot<'a> {
    pub title: String,
    pub interval_title: String,
    pub reasons: String,
    pub ticks: Vec<Tick>,
    pub lines: Vec<ForestRow<'a>>,
}

pub struct ForestRow<'a> {
    pub difference: &'a Difference,
    /// `None` if the change lies past the end of the axis, where a dot would give a wrong figure.
    pub at: Option<String>,
    /// The change or its interval goes on past the end of the axis.
    pub overflows: bool,
    pub bar: Option<IntervalBar>,
    /// The interval that matches the verdict's policy.
    pub interval: Option<Interval>,
    /// `better`, `worse` or `unclear`, according to `interval`. It sets only the colour, since
    /// the verdict alone may call an arm better.
    pub direction: &'static str,
}

pub struct IntervalBar {
    pub from: String,
    pub to: String,
}

/// Nothing can fall by more than this.
const LARGEST_FALL: f64 = 100.0;
/// One huge upper bound must not squash the other intervals, so the axis holds no larger rise.
const LARGEST_RISE: f64 = 300.0;

/// An axis of changes. 0 is in its middle, unless something rises by more than anything can fall.
#[derive(Clone, Copy)]
pub struct Axis {
    end: f64,
}

impl Axis {
    pub fn holding(changes: impl Iterator<Item = f64>) -> Self {
        let room = |change: f64| if change > LARGEST_RISE { LARGEST_FALL } else { change.abs() };
        let widest = changes.map(room).fold(0.0, f64::max);
        let ends = [10.0, 20.0, 40.0, 60.0, 80.0, 100.0, 200.0];
        Self { end: ends.into_iter().find(|&end| widest <= end).unwrap_or(LARGEST_RISE) }
    }

    pub fn at(self, change: f64) -> String {
        let fall = self.end.min(LARGEST_FALL);
        position((fall + change) / (fall + self.end))
    }

    pub fn ticks(self) -> Vec<Tick> {
        let step = if self.end > LARGEST_FALL { LARGEST_FALL } else { self.end / 2.0 };
        let tick = |change: f64| {
            let label = if change == 0.0 { "0".into() } else { format!("{change:+}") };
            Tick { at: self.at(change), label }
        };
        let changes = (-2..=3).map(|steps| f64::from(steps) * step);
        changes.filter(|change| (-LARGEST_FALL..=self.end).contains(change)).map(tick).collect()
    }
}

impl<'a> ForestPlot<'a> {
    /// A plot for each verdict. All plots use the same scale.
    pub fn all(report: &'a Report) -> Vec<Self> {
        let ends = report.verdicts.iter().flat_map(|verdict| {
            verdict.differences.iter().flat_map(|difference| {
                let ends = verdict.interval_of(difference).map(|span| [span.low, span.high]);
                ends.into_iter().flatten().chain([difference.change])
            })
        });
        let axis = Axis::holding(ends);
        in_order(&report.verdicts).into_iter().map(|verdict| Self::of(verdict, axis)).collect()
    }

    fn of(verdict: &'a Verdict, axis: Axis) -> Self {
        let at = |change| axis.at(change);
        let bar = |Interval { low, high }| IntervalBar { from: at(low), to: at(high) };
        let line = |difference: &'a Difference| ForestRow {
            difference,
            at: (difference.change <= axis.end).then(|| at(difference.change)),
            overflows: difference.change > axis.end
                || verdict.interval_of(difference).is_some_and(|it| it.high > axis.end),
            bar: verdict.interval_of(difference).map(bar),
            interval: verdict.interval_of(difference),
            direction: direction(difference, verdict.interval_of(difference)),
        };
        Self {
            title: format!("{}: {}", outline::pair(verdict), verdict.finding.in_words()),
            interval_title: outline::interval_title(verdict),
            reasons: verdict.reasons.join(" "),
            ticks: axis.ticks(),
            lines: verdict.differences.iter().map(line).collect(),
        }
    }
}

fn direction(difference: &Difference, interval: Option<Interval>) -> &'static str {
    match interval {
        Some(Interval { low, high }) if low > 0.0 || high < 0.0 => {
            if (low > 0.0) == difference.higher_is_better { "better" } else { "worse" }
        }
        _ => "unclear",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_axis_grows_for_a_large_rise_but_not_for_a_huge_one() {
        let labels = |changes: [f64; 2]| {
            let ticks = Axis::holding(changes.into_iter()).ticks();
            Vec::from_iter(ticks.into_iter().map(|tick| tick.label)).join(" ")
        };
        assert_eq!(labels([-15.0, 3.0]), "-20 -10 0 +10 +20");
        assert_eq!(labels([81.2, 129.9]), "-100 0 +100 +200");
        assert_eq!(labels([5.0, 9000.0]), "-100 -50 0 +50 +100");
        assert_eq!(Axis::holding([129.9].into_iter()).at(50.0), "50.00%");
    }
}
