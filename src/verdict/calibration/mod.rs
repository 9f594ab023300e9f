//! Measures the gate's error rates, power and coverage on simulated sweeps.

pub(super) mod simulation;

use std::fmt::Write;

use super::{Decision, Interval, Scope, Verdict, judge};
use crate::domain::Result;
use crate::domain::rule::{Policy, Rule};
use simulation::{ARMS, Sweep, Truth};

/// Tasks and runs.
type Size = (usize, u32);

const MIXED: Truth = Truth::mixed(0.2, 0.9);

#[derive(Clone, Copy)]
enum Target {
    AtMost(f64),
    AtLeast(f64),
}

impl Target {
    /// Allows two standard errors of simulation noise.
    fn is_met(self, rate: f64, sweeps: u32) -> bool {
        let noise = |target: f64| 2.0 * (target * (1.0 - target) / f64::from(sweeps)).sqrt();
        match self {
            Self::AtMost(target) => rate <= target + noise(target),
            Self::AtLeast(target) => rate >= target - noise(target),
        }
    }

    fn show(self) -> String {
        match self {
            Self::AtMost(target) => format!("≤ {:.0}%", 100.0 * target),
            Self::AtLeast(target) => format!("≥ {:.0}%", 100.0 * target),
        }
    }
}

/// A truth, the sizes at which it is tried, and how often the candidate should be promoted.
type Scenario = (&'static str, Truth, &'static [Size], Target);

fn scenarios() -> Vec<Scenario> {
    const ALL: &[Size] = &[(3, 3), (10, 5), (20, 5), (30, 10)];
    const MARGIN: &[Size] = &[(4, 3), (10, 5), (20, 5)];
    let (always, rare) = (Truth::ALWAYS_SOLVED, Target::AtMost(0.05));
    let heavy = |truth| Truth { spikes: [true; 2], ..truth };
    let worse = |truth: Truth| truth.gaining(-0.1).costing(0.7);
    let spiky = Truth { spikes: [false, true], ..always.costing(0.7) };
    let vanishing = |cells| Truth { vanishing: Some(cells), ..MIXED };
    let quitter = Truth { price: [0.1, 2.0], ..MIXED };
    let (better, likely) = (Truth::mixed(0.2, 0.75).gaining(0.2), Target::AtLeast(0.8));
    vec![
        ("Identical, always solved", always, ALL, rare),
        ("Identical, mixed 0.2–0.9", MIXED, ALL, rare),
        ("Identical, always solved, heavy tails", heavy(always), ALL, rare),
        ("Identical, mixed 0.2–0.9, heavy tails", heavy(MIXED), ALL, rare),
        ("30% cheaper, 10 points worse, from always solved", worse(always), MARGIN, rare),
        ("30% cheaper, 10 points worse, from 0.3–0.9", worse(Truth::mixed(0.3, 0.9)), MARGIN, rare),
        ("Identical, candidate's failures go missing", vanishing((1, false)), &[(20, 5)], rare),
        ("Identical, incumbent's solves go missing", vanishing((0, true)), &[(20, 5)], rare),
        ("30% cheaper, but 1 cell in 20 costs 15×", spiky, &[(30, 3), (30, 10)], rare),
        ("Mixed 0.2–0.9; failures cost 0.1×, solves 2×", quitter, &[(30, 10)], rare),
        ("20 points better, from 0.2–0.75", better, &[(20, 5), (20, 10)], likely),
        ("25% cheaper, always solved", always.costing(0.75), &[(10, 5)], Target::AtLeast(0.95)),
        ("20% cheaper, mixed 0.2–0.9", MIXED.costing(0.8), &[(30, 10)], likely),
    ]
}

/// Markdown tables, and the lines of them that miss their target.
pub struct Calibration {
    pub tables: String,
    pub misses: Vec<String>,
    sweeps: u32,
}

impl Calibration {
    /// Simulates `sweeps` sweeps for each line, with fixed seeds. `fits` picks the sizes.
    pub fn measure(sweeps: u32, fits: impl Fn(usize, u32) -> bool) -> Result<Self> {
        let mut calibration = Self { tables: String::new(), misses: Vec::new(), sweeps };
        calibration.head(&[
            "Truth",
            "Size",
            "Target",
            "`tested`",
            "Stopping early",
            "`thresholds`",
        ]);
        for (name, truth, sizes, target) in scenarios() {
            for &size in sizes.iter().filter(|size| fits(size.0, size.1)) {
                calibration.promotions(name, truth, size, target)?;
            }
        }
        let better = Truth::mixed(0.2, 0.75).gaining(0.2);
        calibration.head(&["Truth, stopping early", "Size", "Target", "Cells used"]);
        for (name, truth) in [
            ("Identical, always solved", Truth::ALWAYS_SOLVED),
            ("Identical, mixed 0.2–0.9", MIXED),
            ("20 points better, from 0.2–0.75", better),
        ] {
            if fits(20, 10) {
                calibration.cells_used(name, truth, (20, 10))?;
            }
        }
        calibration.head(&["Truth", "Size", "Target", "Solve rate", "Cost", "Cost per solve"]);
        for (name, truth) in [
            ("20 points better, 20% cheaper", better.costing(0.8)),
            ("Failures cost 0.1×, solves 2×", Truth { price: [0.1, 2.0], ..MIXED }),
        ] {
            for size in [(10, 5), (30, 10)].into_iter().filter(|size| fits(size.0, size.1)) {
                calibration.coverage(name, truth, size)?;
            }
        }
        Ok(calibration)
    }

    fn promotions(&mut self, name: &str, truth: Truth, size: Size, target: Target) -> Result<()> {
        let thresholds = Rule { policy: Policy::Thresholds, ..default_rule() };
        let rates = self.average(name, truth, size, |sweep| {
            let verdicts = [
                at_the_end(&default_rule(), sweep)?,
                stopping_early(sweep, size)?,
                at_the_end(&thresholds, sweep)?,
            ];
            Ok(verdicts.map(|verdict| f64::from(verdict.decision == Decision::Promote)))
        })?;
        // Stopping early trades some power for cells, but never the error rate.
        let held = if matches!(target, Target::AtMost(_)) { &rates[..2] } else { &rates[..1] };
        self.line(name, size, target, held, &rates.map(percent));
        Ok(())
    }

    fn cells_used(&mut self, name: &str, truth: Truth, size: Size) -> Result<()> {
        let used = self.average(name, truth, size, |sweep| {
            let rounds = stopping_early(sweep, size)?.interim.map_or(size.1, |at| at.rounds);
            Ok([f64::from(rounds) / f64::from(size.1)])
        })?;
        self.line(name, size, Target::AtMost(0.6), &used, &used.map(percent));
        Ok(())
    }

    fn coverage(&mut self, name: &str, truth: Truth, size: Size) -> Result<()> {
        let rates = self.average(name, truth, size, |sweep| {
            let differences = at_the_end(&default_rule(), sweep)?.differences;
            let covers = |interval: Option<Interval>, truth| {
                f64::from(
                    interval.is_none_or(|Interval { low, high }| (low..=high).contains(truth)),
                )
            };
            Ok(std::array::from_fn::<_, 6, _>(|at| {
                let difference = differences.get(at / 2);
                match at % 2 {
                    0 => covers(difference.and_then(|d| d.interval), &sweep.on_these_tasks[at / 2]),
                    _ => covers(
                        difference.and_then(|d| d.clustered_interval),
                        &sweep.on_like_tasks[at / 2],
                    ),
                }
            }))
        })?;
        let shown =
            rates.chunks(2).map(|pair| format!("{} / {}", percent(pair[0]), percent(pair[1])));
        self.line(name, size, Target::AtLeast(0.95), &rates, &shown.collect::<Vec<_>>());
        Ok(())
    }

    fn average<const N: usize>(
        &self,
        name: &str,
        truth: Truth,
        size: Size,
        measure: impl Fn(&Sweep) -> Result<[f64; N]>,
    ) -> Result<[f64; N]> {
        let key = format!("{name} {size:?}");
        let seed = key.bytes().fold(0_u64, |seed, byte| seed.wrapping_mul(131) ^ u64::from(byte));
        let mut totals = [0.0; N];
        for number in 0..self.sweeps {
            let figures = measure(&truth.sweep(size, seed.wrapping_add(number.into())))?;
            totals.iter_mut().zip(figures).for_each(|(total, figure)| *total += figure);
        }
        Ok(totals.map(|total| total / f64::from(self.sweeps)))
    }

    fn head(&mut self, columns: &[&str]) {
        let gap = if self.tables.is_empty() { "" } else { "\n" };
        let (names, rule) = (columns.join(" | "), "|---".repeat(columns.len()));
        let _ = writeln!(self.tables, "{gap}| {names} |\n{rule}|");
    }

    /// `held` are the rates that must meet the target.
    fn line(&mut self, name: &str, size: Size, target: Target, held: &[f64], shown: &[String]) {
        let (tasks, runs) = size;
        let line =
            format!("| {name} | {tasks}×{runs} | {} | {} |\n", target.show(), shown.join(" | "));
        self.tables.push_str(&line);
        if !held.iter().all(|&rate| target.is_met(rate, self.sweeps)) {
            self.misses.push(line);
        }
    }
}

fn default_rule() -> Rule {
    Rule::new(ARMS[0], [ARMS[1]], false)
}

fn at_the_end(rule: &Rule, sweep: &Sweep) -> Result<Verdict> {
    Ok(judge(rule, &sweep.rows, Scope::default())?.remove(0))
}

/// The verdict after the first round at which it is settled.
fn stopping_early(sweep: &Sweep, (tasks, runs): Size) -> Result<Verdict> {
    let rule = Rule { stop_early: true, ..default_rule() };
    let scope = Scope { sweep: None, planned_runs: Some(runs) };
    let mut cells = 0;
    loop {
        cells += 2 * tasks;
        let verdict = judge(&rule, &sweep.rows[..cells], scope)?.remove(0);
        if verdict.settled {
            return Ok(verdict);
        }
    }
}

fn percent(rate: f64) -> String {
    format!("{:.1}%", 100.0 * rate)
}
