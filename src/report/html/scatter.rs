//! The plot of each arm's solve rate against its cost.

use super::{Tick, place};
use crate::report::figures::{percent, seconds, usd};
use crate::report::model::{Arm, Report};
use crate::report::tally;

/// The height of a label, as a share of the plot's.
const LABEL_HEIGHT: f64 = 0.09;

pub struct Scatter {
    /// `cost`, or `time` for a sweep that has no prices.
    pub measure: &'static str,
    pub across: Vec<Tick>,
    pub up: Vec<Tick>,
    pub points: Vec<Point>,
}

pub struct Point {
    pub arm: String,
    pub description: String,
    /// Selects the marker's shape and colour.
    pub style: usize,
    pub x: String,
    pub y: String,
    pub label_y: String,
    pub label_on_left: bool,
}

impl Scatter {
    pub fn of(report: &Report) -> Option<Self> {
        let mean_time = |arm: &Arm| {
            tally::mean(&arm.graded.iter().map(|row| row.duration_s).collect::<Option<Vec<_>>>()?)
        };
        Self::against(report, "cost", |arm| arm.tally.mean_cost_usd, usd)
            .or_else(|| Self::against(report, "time", mean_time, seconds))
    }

    /// `None` unless every arm that has a result has this measure, and some arm's is not zero.
    fn against(
        report: &Report,
        measure: &'static str,
        value: impl Fn(&Arm) -> Option<f64>,
        show: fn(f64) -> String,
    ) -> Option<Self> {
        let arms = report.arms.iter().enumerate();
        let arms = arms.filter_map(|(index, arm)| Some((index, arm, arm.tally.solve_rate()?)));
        let mut arms: Vec<_> = arms
            .map(|(index, arm, rate)| Some((index, arm.arm, rate, value(arm)?)))
            .collect::<Option<_>>()?;
        let most =
            arms.iter().map(|&(.., value)| value).reduce(f64::max).filter(|&most| most > 0.0)?;
        let step = round_up(most * 1.08 / 4.0);
        let steps = (most * 1.08 / step).ceil();

        arms.sort_by(|a, b| b.2.total_cmp(&a.2));
        let heights = spread(arms.iter().map(|&(_, _, rate, _)| 1.0 - rate));
        let point = |((index, arm, rate, value), label_y): ((usize, &str, f64, f64), f64)| Point {
            arm: arm.to_owned(),
            description: format!("{arm}: {} solved, {} a cell", percent(rate), show(value)),
            style: index % 5,
            x: place(value / (step * steps)),
            y: place(1.0 - rate),
            label_y: place(label_y),
            label_on_left: value / (step * steps) > 0.6,
        };
        let across = |at: u32| {
            let at = f64::from(at);
            Tick { at: place(at / steps), label: show(at * step) }
        };
        let up = |rate: f64| Tick { at: place(1.0 - rate), label: percent(rate) };
        Some(Self {
            measure,
            across: (0..=steps.min(4.0) as u32).map(across).collect(),
            up: [0.0, 0.25, 0.5, 0.75, 1.0].map(up).into(),
            points: arms.into_iter().zip(heights).map(point).collect(),
        })
    }
}

/// The next of 1, 2 or 5 times a power of ten.
fn round_up(value: f64) -> f64 {
    let power = 10_f64.powf(value.log10().floor());
    [1.0, 2.0, 5.0].into_iter().find(|times| value <= times * power).unwrap_or(10.0) * power
}

/// Moves labels, given from the top down, just far enough apart to be read.
fn spread(wanted: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut heights: Vec<f64> = wanted.collect();
    for at in 1..heights.len() {
        heights[at] = heights[at].max(heights[at - 1] + LABEL_HEIGHT);
    }
    let mut floor = 1.0;
    for height in heights.iter_mut().rev() {
        *height = height.min(floor);
        floor = *height - LABEL_HEIGHT;
    }
    heights
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_of_equal_arms_part_and_stay_inside_the_plot() {
        for wanted in [[0.0; 3], [0.5; 3], [1.0; 3]] {
            let heights = spread(wanted.into_iter());
            assert!(heights.windows(2).all(|pair| pair[1] - pair[0] > 0.99 * LABEL_HEIGHT));
            assert!(heights.iter().all(|height| (0.0..=1.0).contains(height)), "{heights:?}");
        }
    }
}
