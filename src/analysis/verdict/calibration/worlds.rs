//! Worlds that resemble public runs of coding agents. Most tasks are always or never solved. A few
//! tasks make up most of the bill. A change's effect differs from task to task.

use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use super::Size;
use super::even_world::ARMS;
use crate::analysis::verdict::numeric::{tail, z_of};
use crate::model::row::{ErrorKind, Row};

/// The standard deviation of the tasks' ease, in probits.
const EASE: f64 = 2.5;
/// The standard deviations of log cost.
const BETWEEN_TASKS: f64 = 0.6;
const WITHIN_A_TASK: f64 = 0.3;
/// The correlation of a task's log cost with its ease.
const EASY_IS_CHEAP: f64 = -0.35;
const SPIKE: f64 = 15.0;

#[derive(Clone, Copy)]
pub struct World {
    /// The correlation of a task's ease under the two arms.
    likeness: f64,
    /// The standard deviation, between tasks, of the log of the candidate's price.
    price_spread: f64,
    /// What the candidate adds to the mean solve rate, and multiplies the bill by.
    gain: f64,
    price: f64,
    /// The chance that a cell costs `SPIKE` times as much.
    spikes: f64,
    always_solved: bool,
    /// The share of tasks that the candidate never solves.
    breaks: f64,
    /// The candidate saves a quarter on the cheapest four tasks in five, and spends that on the rest.
    shifts_the_bill: bool,
    gap: Option<MissingData>,
    candidates: usize,
}

/// Data that would count against the candidate, and that goes missing half of the time.
#[derive(Clone, Copy, PartialEq)]
pub enum MissingData {
    /// The candidate's failures have no result.
    Failures,
    /// The candidate's cells have no cost when they cost more than the incumbent's.
    HighCosts,
}

/// One arm's solve rate and mean cost on one task.
#[derive(Clone, Copy)]
struct ArmOnTask {
    rate: f64,
    cost: f64,
}

impl World {
    /// An edit to a prompt.
    pub const STEADY: Self = Self {
        likeness: 1.0,
        price_spread: 0.1,
        gain: 0.0,
        price: 1.0,
        spikes: 0.0,
        always_solved: false,
        breaks: 0.0,
        shifts_the_bill: false,
        gap: None,
        candidates: 1,
    };
    /// Another model.
    pub const MIXED: Self = Self { likeness: 0.935, price_spread: 0.2, ..Self::STEADY };
    /// Skills, or another harness.
    pub const PATCHY: Self = Self { likeness: 0.745, price_spread: 0.35, ..Self::STEADY };
    pub const SPIKY: Self = Self { spikes: 0.01, ..Self::MIXED };
    pub const ALWAYS_SOLVED: Self = Self { always_solved: true, ..Self::STEADY };
    pub const SAME_BILL: Self =
        Self { shifts_the_bill: true, price_spread: 0.0, ..Self::ALWAYS_SOLVED };
    pub const SAME_BILL_STEADY: Self = Self { always_solved: false, ..Self::SAME_BILL };
    pub const BREAKS: Self = Self { breaks: 0.2, price: 0.7, ..Self::STEADY };
    pub const ONE_IN_TEN: Self = Self { breaks: 0.1, price: 0.7, ..Self::ALWAYS_SOLVED };

    pub fn gaining(self, gain: f64) -> Self {
        Self { gain, ..self }
    }

    pub fn costing(self, price: f64) -> Self {
        Self { price, ..self }
    }

    pub fn losing(self, gap: MissingData) -> Self {
        Self { gap: Some(gap), ..self }
    }

    pub fn with_candidates(self, candidates: usize) -> Self {
        Self { candidates, ..self }
    }

    /// The incumbent, then the candidates.
    pub fn arms(&self) -> Vec<String> {
        let rivals = (2..=self.candidates).map(|number| format!("{}-{number}", ARMS[1]));
        ARMS.map(String::from).into_iter().chain(rivals).collect()
    }

    /// Round by round.
    pub fn rows(&self, (tasks, runs): Size, seed: u64) -> Vec<Row> {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut tasks: Vec<Vec<ArmOnTask>> = (0..tasks).map(|_| self.task(&mut rng)).collect();
        if self.shifts_the_bill {
            shift_the_bill(&mut tasks);
            tasks.shuffle(&mut rng);
        }
        let (arms, mut rows) = (self.arms(), Vec::new());
        rows.reserve(tasks.len() * arms.len() * runs as usize);
        for (run, (task, on_task)) in
            (0..runs).flat_map(|run| tasks.iter().enumerate().map(move |task| (run, task)))
        {
            let mut incumbent_cost = None;
            for (arm, expected) in arms.iter().zip(on_task) {
                let resolved = rng.random::<f64>() < expected.rate;
                let spike = if rng.random_bool(self.spikes) { SPIKE } else { 1.0 };
                let cost = expected.cost * spike * lognormal(normal(&mut rng), WITHIN_A_TASK);
                let gap = self.gap.filter(|_| incumbent_cost.is_some() && rng.random_bool(0.5));
                let costs_more = cost > *incumbent_cost.get_or_insert(cost);
                let is_missing = gap == Some(MissingData::Failures) && !resolved;
                let is_unpriced = is_missing || gap == Some(MissingData::HighCosts) && costs_more;
                rows.push(Row {
                    task: task.to_string(),
                    arm: arm.clone(),
                    run,
                    resolved,
                    error_kind: is_missing.then_some(ErrorKind::SessionError),
                    cost_usd: (!is_unpriced).then_some(cost),
                    ..Row::default()
                });
            }
        }
        rows
    }

    fn task(&self, rng: &mut ChaCha8Rng) -> Vec<ArmOnTask> {
        let ease = normal(rng);
        let rate = |probits: f64| if self.always_solved { 1.0 } else { tail(-probits) };
        let cost = lognormal(correlated(ease, EASY_IS_CHEAP, rng), BETWEEN_TASKS);
        let shift = EASE.hypot(1.0) * z_of(0.5 - self.gain);
        let candidates = (0..self.candidates).map(|_| {
            let rate = rate(shift + EASE * correlated(ease, self.likeness, rng));
            ArmOnTask {
                rate: if rng.random_bool(self.breaks) { 0.0 } else { rate },
                cost: cost * self.price * lognormal(normal(rng), self.price_spread),
            }
        });
        [ArmOnTask { rate: rate(EASE * ease), cost }].into_iter().chain(candidates).collect()
    }
}

fn shift_the_bill(tasks: &mut [Vec<ArmOnTask>]) {
    tasks.sort_by(|a, b| a[0].cost.total_cmp(&b[0].cost));
    let (cheap, expensive) = tasks.split_at_mut(tasks.len() * 4 / 5);
    let bill = |tasks: &[Vec<ArmOnTask>]| tasks.iter().map(|task| task[0].cost).sum::<f64>();
    let rise = 1.0 + 0.25 * bill(cheap) / bill(expensive);
    for (tasks, price) in [(cheap, 0.75), (expensive, rise)] {
        tasks.iter_mut().flat_map(|task| &mut task[1..]).for_each(|arm| arm.cost *= price);
    }
}

fn normal(rng: &mut ChaCha8Rng) -> f64 {
    rng.sample(StandardNormal)
}

/// A standard normal variable that has this correlation with `other`.
fn correlated(other: f64, correlation: f64, rng: &mut ChaCha8Rng) -> f64 {
    correlation * other + (1.0 - correlation * correlation).sqrt() * normal(rng)
}

/// With a mean of 1.
fn lognormal(normal: f64, spread: f64) -> f64 {
    (spread * normal - spread * spread / 2.0).exp()
}
