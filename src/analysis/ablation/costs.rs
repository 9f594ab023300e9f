//! Each section's effect on what a cell costs, beyond the price of the file's own text.
//!
//! Each task gives the log of its first arm's cost over its second arm's. Least squares then fits
//! all the sections at once, so that one dear section does not hide another.

use serde::Serialize;

use super::ALPHA;
use super::pairs::Pair;
use crate::analysis::averages::checked_mean;
use crate::analysis::metering::{cost_by_source, is_metered, prompt_tokens};
use crate::analysis::verdict::Interval;
use crate::analysis::verdict::numeric::{standardise, t_of, t_tail, z_of};
use crate::model::ablation::{LoadedAs, PlannedAblation};
use crate::model::row::Row;
use crate::model::source::Source;

/// A smaller rise is no reason to prune.
pub const LEAST_RISE: f64 = 0.05;

/// Each change is a share of a typical cell's cost: 0.15 is 15% more.
#[derive(Clone, Debug, Serialize)]
pub struct CostEffect {
    /// The tasks that have a known cost under both arms.
    pub tasks: usize,
    /// Beyond the section's own tokens.
    pub change: f64,
    pub interval: Interval,
    /// With its own tokens.
    pub total_change: f64,
    /// The chance of such a rise if the section did nothing.
    #[serde(skip)]
    pub rise: f64,
}

impl CostEffect {
    /// One for each section, or none if under two tasks have known costs.
    pub fn of_each(plan: &PlannedAblation, pairs: &[Pair]) -> Vec<Self> {
        let known = pairs.iter().filter_map(|pair| {
            let [first, second] = pair.arms.each_ref().map(|rows| mean_costs(plan, rows));
            let (first, second) = first.zip(second)?;
            Some((pair, [0, 1].map(|at| (first[at] / second[at]).ln())))
        });
        let (pairs, ratios): (Vec<&Pair>, Vec<[f64; 2]>) = known.unzip();
        let [beyond, total] = [0, 1].map(|at| Vec::from_iter(ratios.iter().map(|it| it[at])));
        if pairs.len() < 2 {
            return Vec::new();
        }
        let columns = Vec::from_iter(plan.file.sections().map(|section| {
            let sign = |pair: &&Pair| if pair.is_in_first(&section.name) { 1.0 } else { -1.0 };
            Vec::from_iter(pairs.iter().map(sign))
        }));
        let effects = |columns: &[Vec<f64>]| Some(Fit::new(columns)?.effects(&beyond, &total));
        // With few tasks, a joint fit leaves too little to judge the noise by. The other sections
        // then count as noise, which the random design allows.
        let joint = (pairs.len() >= 2 * columns.len()).then(|| effects(&columns)).flatten();
        joint.unwrap_or_else(|| columns.chunks(1).filter_map(effects).flatten().collect())
    }

    /// The file's own share of a bill is an estimate, so a rise must be too large to be its error.
    pub fn is_large(&self) -> bool {
        self.change >= LEAST_RISE.max((self.total_change - self.change) / 2.0)
    }
}

/// The mean cost of these cells without the file's own text, and with it.
fn mean_costs(plan: &PlannedAblation, rows: &[&Row]) -> Option<[f64; 2]> {
    let costs = rows.iter().filter(|row| is_metered(row)).filter_map(|row| {
        let total = row.cost_usd?;
        Some((total - own_usd(plan, row, total), total))
    });
    let (beyond, total): (Vec<f64>, Vec<f64>) = costs.unzip();
    Some([checked_mean(&beyond).filter(|usd| *usd > 0.0)?, checked_mean(&total)?])
}

/// What a cell paid to send the file, and whatever the file imports.
fn own_usd(plan: &PlannedAblation, row: &Row, total_usd: f64) -> f64 {
    let costs = cost_by_source(row);
    let of = |source: Source| costs?.get(&source.to_string()).copied();
    let traced = match &plan.loaded_as {
        LoadedAs::Skill(name) => of(Source::Skill(name.clone())),
        LoadedAs::Instructions(paths) => {
            let is_traced =
                paths.iter().any(|it| of(Source::Instructions(it.to_string())).is_some());
            let is_any_file =
                |name: &str| matches!(Source::parse(name), Some(Source::Instructions(_)));
            let files = costs.into_iter().flatten().filter(|(name, _)| is_any_file(name));
            is_traced.then(|| files.map(|(_, usd)| usd).sum())
        }
    };
    // The agent may have read the file with a tool. At most, every request then held all of it.
    let at_most = || {
        let held =
            plan.file.sections().filter(|it| row.sections.iter().any(|all| all.contains(&it.name)));
        let sent = held.map(|section| section.tokens).sum::<u64>() as f64 * row.num_turns? as f64;
        Some(total_usd * sent / prompt_tokens(row).filter(|it| *it > 0)? as f64)
    };
    traced.or_else(at_most).unwrap_or(0.0)
}

/// Least squares on these columns, with no intercept, since each column's sign is random.
struct Fit<'a> {
    columns: &'a [Vec<f64>],
    /// Of the matrix of the columns' dot products.
    inverse: Vec<Vec<f64>>,
}

impl<'a> Fit<'a> {
    /// `None` if the columns cannot be told apart.
    fn new(columns: &'a [Vec<f64>]) -> Option<Self> {
        let products = |one: &Vec<f64>| Vec::from_iter(columns.iter().map(|other| dot(one, other)));
        let mut inverse = Vec::from_iter(columns.iter().map(products));
        // Gauss–Jordan, in place. Such a matrix needs no pivoting.
        for at in 0..inverse.len() {
            let pivot = std::mem::replace(&mut inverse[at][at], 1.0);
            if pivot < 1e-6 {
                return None;
            }
            let scaled = Vec::from_iter(inverse[at].iter().map(|value| value / pivot));
            for row in &mut inverse {
                let factor = std::mem::take(&mut row[at]);
                row.iter_mut().zip(&scaled).for_each(|(value, by)| *value -= factor * by);
            }
            inverse[at] = scaled;
        }
        Some(Self { columns, inverse })
    }

    /// Also returns the sum of the squared residuals.
    fn coefficients(&self, values: &[f64]) -> (Vec<f64>, f64) {
        let products = Vec::from_iter(self.columns.iter().map(|column| dot(column, values)));
        let coefficients = Vec::from_iter(self.inverse.iter().map(|row| dot(row, &products)));
        let unexplained = dot(values, values) - dot(&coefficients, &products);
        (coefficients, unexplained.max(0.0))
    }

    fn effects(&self, beyond: &[f64], total: &[f64]) -> Vec<CostEffect> {
        let ((logs, unexplained), (totals, _)) =
            (self.coefficients(beyond), self.coefficients(total));
        let (tasks, freedom) = (beyond.len(), (beyond.len() - self.columns.len()) as f64);
        let width = t_of(z_of(ALPHA / 2.0), freedom);
        // All n tasks point one way with a chance of 2^-n, however alike they are.
        let luck = 0.5_f64.powf(beyond.iter().filter(|it| it.abs() > 1e-12).count() as f64);
        let effects = logs.into_iter().zip(totals).enumerate().map(|(at, (log, total))| {
            let variance = unexplained / freedom * self.inverse[at][at];
            let (t, reach) = (standardise(log, variance), width * variance.sqrt());
            CostEffect {
                tasks,
                change: log.exp_m1(),
                interval: Interval { low: (log - reach).exp_m1(), high: (log + reach).exp_m1() },
                total_change: total.exp_m1(),
                rise: if t > 0.0 { t_tail(t, freedom).max(luck) } else { 1.0 },
            }
        });
        effects.collect()
    }
}

fn dot(one: &[f64], other: &[f64]) -> f64 {
    one.iter().zip(other).map(|(a, b)| a * b).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fit_separates_columns_that_overlap_and_refuses_equal_ones() {
        let columns = [vec![1.0, 1.0, 1.0, -1.0, 1.0], vec![1.0, 1.0, -1.0, -1.0, 1.0]];
        let values = Vec::from_iter((0..5).map(|at| 2.0 * columns[0][at] - 0.5 * columns[1][at]));
        let (found, unexplained) = Fit::new(&columns).unwrap().coefficients(&values);
        assert!((found[0] - 2.0).abs() + (found[1] + 0.5).abs() + unexplained < 1e-9);
        assert!(Fit::new(&[columns[0].clone(), columns[0].clone()]).is_none());
    }
}
