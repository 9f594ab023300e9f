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
    pub at: String,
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
    /// The interval goes on past the end of the axis.
    pub overflows: bool,
}

/// An axis of changes, with 0 in its middle.
#[derive(Clone, Copy)]
pub struct Axis {
    end: f64,
}

impl Axis {
    /// The axis stops at 100. Nothing can fall by more, and one huge upper bound must not squash the
    /// other intervals.
    pub fn holding(changes: impl Iterator<Item = f64>) -> Self {
        let widest = changes.map(f64::abs).fold(0.0, f64::max);
        let end = [10.0, 20.0, 40.0, 60.0, 80.0].into_iter().find(|&end| widest <= end);
        Self { end: end.unwrap_or(100.0) }
    }

    pub fn at(self, change: f64) -> String {
        position(0.5 + change / self.end / 2.0)
    }

    pub fn ticks(self) -> Vec<Tick> {
        let tick = |share: f64| {
            let label = if share == 0.0 { "0".into() } else { format!("{:+}", share * self.end) };
            Tick { at: self.at(share * self.end), label }
        };
        [-1.0, -0.5, 0.0, 0.5, 1.0].map(tick).into()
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
        let bar = |Interval { low, high }| IntervalBar {
            from: at(low),
            to: at(high),
            overflows: high > axis.end,
        };
        let line = |difference: &'a Difference| ForestRow {
            difference,
            at: at(difference.change),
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
