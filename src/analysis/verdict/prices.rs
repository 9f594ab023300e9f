//! The ratio of two arms' prices, such as cost per cell or cost per solve. The tests and the
//! intervals share this estimate, so they cannot disagree.

use super::model::Interval;
use super::numeric::{standardise, t_of, t_tail, variance_of_mean, z_of};
use super::pairing::PerArm;

/// An amount spent, and the units that it bought. A price per cell counts 1 for each cell. A price
/// per solve counts 1 for a solved cell and 0 otherwise.
pub type SpentAndBought = (f64, f64);

/// Cells that all have the same ratio do not prove that every cell would. So the noise includes one
/// more observation that is off by this much, as a real task typically is.
const UNSEEN_SPREAD: f64 = 0.2;

/// The second arm's price over the first arm's. Each task weighs the same.
#[derive(Clone, Copy)]
pub struct PriceRatio {
    pub prices: PerArm<f64>,
    log: f64,
    /// About these tasks, and about tasks like these. `None` if too few cells ran.
    noise: [Option<Noise>; 2],
}

/// The standard error of the log ratio, and its degrees of freedom.
#[derive(Clone, Copy)]
struct Noise {
    error: f64,
    freedom: f64,
}

impl PriceRatio {
    /// No sample may be empty.
    pub fn new(samples: &[PerArm<Vec<SpentAndBought>>]) -> Self {
        let means = |cells: &Vec<SpentAndBought>| {
            let (spent, bought) = sum(cells.iter().copied());
            (spent / cells.len() as f64, bought / cells.len() as f64)
        };
        let tasks: Vec<_> = samples.iter().map(|both| both.each_ref().map(means)).collect();
        let totals = [0, 1].map(|arm| sum(tasks.iter().map(|task| task[arm])));
        let usable = |noise: Option<Noise>| noise.filter(|noise| noise.error.is_finite());
        let across = usable(across(&tasks, totals));
        // With one run a task, only the spread between tasks bounds the noise.
        let within = usable(within(samples, totals)).or(across);
        let prices = totals.map(|(spent, bought)| spent / bought);
        Self { prices, log: log_ratio(totals), noise: [within, across] }
    }

    /// Whether both arms spent and bought something.
    pub fn is_finite(&self) -> bool {
        self.log.is_finite()
    }

    /// Two prices of zero are equal.
    pub fn ratio(&self) -> f64 {
        if self.prices == [0.0; 2] { 1.0 } else { self.log.exp() }
    }

    /// The evidence, as a z score, that the true ratio is below `bound`.
    pub fn below(&self, bound: f64, generalises: bool) -> f64 {
        let gap = bound.ln() - self.ratio().ln();
        if !self.is_finite() {
            return if gap.is_nan() { 0.0 } else { standardise(gap, 0.0) };
        }
        let strength = |noise: &Option<Noise>| {
            noise.map_or(0.0, |noise| z_of(t_tail(gap / noise.error, noise.freedom)))
        };
        self.noises(generalises).iter().map(strength).fold(f64::INFINITY, f64::min).copysign(gap)
    }

    /// As a relative change: -0.25 is a quarter less.
    pub fn interval(&self, z: f64, generalises: bool) -> Option<Interval> {
        let reach = |widest: f64, noise: &Option<Noise>| {
            noise.map(|noise| widest.max(noise.error * t_of(z, noise.freedom)))
        };
        let reach = self.noises(generalises).iter().try_fold(0.0, reach)?;
        let [low, high] = [-reach, reach].map(|off| (self.log + off).exp_m1());
        // An interval that spans a factor of a thousand each way says nothing.
        (reach < 1000_f64.ln()).then_some(Interval { low, high })
    }

    /// A few tasks can agree by luck, so a claim about tasks like these must pass both measures.
    fn noises(&self, generalises: bool) -> &[Option<Noise>] {
        &self.noise[..=usize::from(generalises)]
    }
}

/// The delta method on the ratio of the totals, with the degrees of freedom of Satterthwaite
/// (1946). `None` if some task has only one run.
fn within(
    samples: &[PerArm<Vec<SpentAndBought>>],
    totals: PerArm<SpentAndBought>,
) -> Option<Noise> {
    let (mut variance, mut squared_parts, mut pairs) = (0.0, 0.0, 0.0);
    for both in samples {
        for (cells, (spent, bought)) in both.iter().zip(totals) {
            let influence = |cell: &SpentAndBought| cell.0 / spent - cell.1 / bought;
            let part = variance_of_mean(&cells.iter().map(influence).collect::<Vec<_>>())?;
            variance += part;
            squared_parts += part * part / (cells.len() - 1) as f64;
            pairs += cells.len() as f64 / 2.0;
        }
    }
    let unseen = (UNSEEN_SPREAD / pairs).powi(2);
    let (variance, squared_parts) = (variance + unseen, squared_parts + unseen * unseen / pairs);
    // Satterthwaite's count assumes normal amounts, but failures and solves usually cost very
    // different amounts. Two thirds of the count keeps the interval's coverage.
    let freedom = (variance * variance / squared_parts * 2.0 / 3.0).max(1.0);
    Some(Noise { error: variance.sqrt(), freedom })
}

/// The jackknife over tasks (Tukey 1958). A few tasks are often most of the bill, so the degrees of
/// freedom come from their effective number (Kish 1965).
fn across(tasks: &[PerArm<SpentAndBought>], totals: PerArm<SpentAndBought>) -> Option<Noise> {
    let without = |task: &PerArm<SpentAndBought>| {
        log_ratio([0, 1].map(|arm| sum([totals[arm], (-task[arm].0, -task[arm].1)])))
    };
    let (estimates, count) = (Vec::from_iter(tasks.iter().map(without)), tasks.len() as f64);
    let error = (variance_of_mean(&estimates)?.sqrt() * (count - 1.0)).hypot(UNSEEN_SPREAD / count);
    let share =
        |task: &PerArm<SpentAndBought>| (task[0].0 / totals[0].0).midpoint(task[1].0 / totals[1].0);
    let effective = 1.0 / tasks.iter().map(|task| share(task).powi(2)).sum::<f64>();
    Some(Noise { error, freedom: (effective - 1.0).max(1.0) })
}

fn sum(purchases: impl IntoIterator<Item = SpentAndBought>) -> SpentAndBought {
    purchases.into_iter().fold((0.0, 0.0), |sum, more| (sum.0 + more.0, sum.1 + more.1))
}

fn log_ratio([first, second]: PerArm<SpentAndBought>) -> f64 {
    (second.0 / second.1).ln() - (first.0 / first.1).ln()
}
