//! The z score that each claim must reach. The error rate is shared among candidates, claims and
//! looks.

use std::cell::RefCell;
use std::collections::HashMap;
use std::f64::consts::TAU;

use super::look::Look;
use super::numeric::{bisect, tail, z_of};
use crate::model::rule::Rule;

/// The z scores that claims must reach.
///
/// Candidates share the error rate equally (Bonferroni). A candidate has two ways to win, so
/// "solves more" and "is cheaper" get half each. Both ways also need "loses less than the margin",
/// so that claim may use the whole rate: an intersection-union test (Berger 1982).
///
/// Across tasks, "is cheaper" gets only a fifth. A few expensive tasks make up much of a bill. A
/// sweep that happens to lack them finds a saving more often than the nominal level says.
///
/// A saving must also pass a second test, of the total. Both tests seldom err together, so that one
/// may use more than half of the rate. The calibration sets its share.
#[derive(Clone, Copy, Debug)]
pub struct Boundaries {
    /// One candidate's share.
    pub alpha: f64,
    pub better: Boundary,
    pub cheaper: Boundary,
    pub lower_total: Boundary,
    pub within_margin: Boundary,
    /// The z score for two-sided intervals. A sequential sweep gets repeated confidence intervals
    /// (Jennison and Turnbull 1989), which are valid wherever the sweep stops.
    pub interval: f64,
}

impl Boundaries {
    pub fn new(rule: &Rule, look: Look) -> Self {
        let alpha = rule.alpha_of_each();
        let better = Boundary::new(alpha / 2.0, look);
        let interval = if better.now.is_finite() { better.now } else { z_of(alpha / 2.0) };
        let cheaper =
            if rule.policy.generalises() { Boundary::new(alpha / 5.0, look) } else { better };
        let [lower_total, within_margin] = [0.7 * alpha, alpha].map(|it| Boundary::new(it, look));
        Self { alpha, better, cheaper, lower_total, within_margin, interval }
    }
}

/// The z score that one claim must reach, at this look and at the last look.
#[derive(Clone, Copy, Debug)]
pub struct Boundary {
    pub now: f64,
    pub last: f64,
    /// The share of the sweep that has been seen.
    seen: f64,
}

impl Boundary {
    fn new(alpha: f64, look: Look) -> Self {
        thread_local!(static CACHE: RefCell<HashMap<(u64, u32), Vec<f64>>> = RefCell::default());
        let (number, looks) = look.position();
        CACHE.with_borrow_mut(|cache| {
            let boundaries =
                cache.entry((alpha.to_bits(), looks)).or_insert_with(|| spend_alpha(alpha, looks));
            let seen = f64::from(number) / f64::from(looks);
            Self { now: boundaries[number as usize], last: boundaries[looks as usize], seen }
        })
    }

    /// The chance that a claim whose z score is now `z` is shown by the last round.
    pub fn predictive_power(self, z: f64) -> f64 {
        self.predictive_power_for(z, self.last)
    }

    /// Predictive power with a flat prior (Spiegelhalter, Freedman and Blackburn 1986).
    pub fn predictive_power_for(self, z: f64, goal: f64) -> f64 {
        tail((goal * self.seen.sqrt() - z) / (1.0 - self.seen).sqrt())
    }
}

/// The one-sided boundary at each of `looks` equally spaced looks. Index 0 stands for "no look
/// yet", and is infinite.
///
/// After a share t of the sweep, `alpha`·t³ is spent (Lan and DeMets 1983; the power family of Kim
/// and DeMets 1987). That keeps the last boundary close to the boundary of a single look. Numerical
/// integration carries forward the density of the running sum, among the sweeps that have not
/// stopped (Armitage, McPherson and Rowe 1969).
fn spend_alpha(alpha: f64, looks: u32) -> Vec<f64> {
    const STEP: f64 = 0.1;
    let spent = |look: u32| alpha * (f64::from(look) / f64::from(looks)).powi(3);
    let mut boundaries = vec![f64::INFINITY];
    let mut continuing = vec![(0.0, 1.0)];
    for look in 1..=looks {
        let scale = f64::from(look).sqrt();
        let crossing = |boundary: f64| -> f64 {
            continuing.iter().map(|(sum, chance)| chance * tail(boundary - sum)).sum()
        };
        let boundary = bisect(0.0, 10.0 * scale, |boundary| {
            crossing(boundary) > spent(look) - spent(look - 1)
        });
        boundaries.push(boundary / scale);
        let density = |at: f64| -> f64 {
            let near = continuing.iter().filter(|(sum, _)| (at - sum).abs() < 8.0);
            near.map(|(sum, chance)| chance * (-(at - sum) * (at - sum) / 2.0).exp()).sum()
        };
        let grid = (0..).map(|step| boundary - (f64::from(step) + 0.5) * STEP);
        let grid = grid.take_while(|&at| at > -3.0 * scale - 2.0);
        continuing = grid.map(|at| (at, density(at) * STEP / TAU.sqrt())).collect();
    }
    boundaries
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_distr::StandardNormal;

    use super::*;

    #[test]
    fn one_look_has_the_plain_normal_boundary() {
        assert!((spend_alpha(0.025, 1)[1] - 1.959964).abs() < 1e-6);
    }

    #[test]
    fn random_walks_cross_the_boundaries_at_the_stated_rate() {
        let boundaries = spend_alpha(0.2, 8);
        let mut rng = rand::rngs::ChaCha8Rng::seed_from_u64(1);
        let crosses = |_: &u32| {
            let mut sum = 0.0;
            (1..=8).any(|look| {
                sum += rng.sample::<f64, _>(StandardNormal);
                sum >= boundaries[look] * (look as f64).sqrt()
            })
        };
        let rate = (0..40_000).filter(crosses).count() as f64 / 40_000.0;
        assert!((rate - 0.2).abs() < 0.005, "{rate}");
    }
}
