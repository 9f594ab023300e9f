//! Compares two arms' arithmetic means of an amount, such as cost.
//!
//! A bill is a sum, so a test on logs, ranks or medians answers the wrong question. It would prefer
//! an arm that is usually cheap and sometimes very expensive (Thompson and Barber 2000).

use super::numeric::{standardise, t_tail, variance_of_mean, z_of};
use super::pairing::PerArm;
use crate::analysis::averages::mean;

/// The evidence, as a z score, that the second arm's mean is lower. Each task lists its runs.
///
/// This is Student's paired test on differences that are scaled within each task, so that cheap
/// tasks count too. A run is scaled by the mean of the task's *other* runs. If the scale included
/// the run itself, an expensive outlier would shrink itself, and the test would behave like a test
/// on logs. With this scale, a scaled difference has the true difference's sign in expectation.
pub fn lower(tasks: &[Vec<PerArm<f64>>]) -> f64 {
    let both = |run: &PerArm<f64>| run[0] + run[1];
    let all: Vec<f64> = tasks.iter().flatten().map(both).collect();
    let typical = mean(&all);
    let scaled = tasks.iter().flat_map(|runs| {
        let total: f64 = runs.iter().map(both).sum();
        runs.iter().map(move |run| {
            let others = total - both(run);
            let scale = if others > 0.0 { others / (runs.len() - 1) as f64 } else { typical };
            if run[0] == run[1] { 0.0 } else { (run[0] - run[1]) / scale }
        })
    });
    positive(&scaled.collect::<Vec<_>>())
}

/// The evidence, as a z score, that the second arm's mean is lower on tasks like these. Each task
/// gives its two means.
///
/// This is Student's paired test. Alone, it finds a saving too often when most tasks save a little
/// and a few cost much more. Hall's (1992) transformation corrects for that skew. The correction
/// may only weaken the evidence, because the skew of a small sample is a rough guess.
pub fn lower_across(tasks: &[PerArm<f64>]) -> f64 {
    let savings: Vec<f64> = tasks.iter().map(|[first, second]| first - second).collect();
    let Some(variance) = variance_of_mean(&savings) else { return 0.0 };
    let (centre, count) = (mean(&savings), savings.len() as f64);
    let t = standardise(centre, variance);
    if !t.is_finite() || t == 0.0 {
        return z_of_t(t, &savings);
    }
    let cubes = savings.iter().map(|one| (one - centre).powi(3)).sum::<f64>();
    // The skew of the mean.
    let skew = cubes / (count * variance.sqrt()).powi(3);
    let corrected = t + skew * t * t / 3.0 + skew * skew * t.powi(3) / 27.0 + skew / 6.0;
    z_of_t(corrected.max(t.min(0.0)).min(t.max(0.0)), &savings)
}

/// The evidence, as a z score, that the mean of `differences` is above 0.
pub fn positive(differences: &[f64]) -> f64 {
    let Some(variance) = variance_of_mean(differences) else { return 0.0 };
    z_of_t(standardise(mean(differences), variance), differences)
}

fn z_of_t(t: f64, differences: &[f64]) -> f64 {
    if t == 0.0 || t.is_nan() {
        return 0.0;
    }
    // All n differences have the same sign with a chance of 2^-n, however alike they are.
    let unequal = differences.iter().filter(|&&difference| difference != 0.0).count();
    let chance = t_tail(t, differences.len() as f64 - 1.0).max(0.5_f64.powf(unequal as f64));
    z_of(chance).copysign(t)
}
