//! Averages simulated sweeps into Markdown tables, and checks each line against its target.

use std::fmt::Write;

use super::Size;
use crate::model::{Result, in_parallel};

#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
}

impl Target {
    /// Allows this many standard errors of simulation noise.
    fn is_met(self, rate: f64, sweeps: u32, errors: f64) -> bool {
        let noise = |target: f64| errors * (target * (1.0 - target) / f64::from(sweeps)).sqrt();
        match self {
            Self::AtMost(target) => rate <= target + noise(target),
            Self::AtLeast(target) => rate >= target - noise(target),
        }
    }

    pub fn show(self) -> String {
        match self {
            Self::AtMost(target) => format!("≤ {:.0}%", 100.0 * target),
            Self::AtLeast(target) => format!("≥ {:.0}%", 100.0 * target),
        }
    }
}

/// The tables, and the lines that miss their target.
pub struct Tables {
    pub markdown: String,
    pub misses: Vec<String>,
    sweeps: u32,
    errors: f64,
}

impl Tables {
    /// A rate may miss its target by `errors` standard errors.
    pub(super) fn new(sweeps: u32, errors: f64) -> Self {
        Self { markdown: String::new(), misses: Vec::new(), sweeps, errors }
    }

    /// The mean of `measure` over many seeds. The name and the size determine the seeds.
    pub(super) fn average<const N: usize>(
        &self,
        name: &str,
        size: Size,
        measure: impl Fn(u64) -> Result<[f64; N]> + Sync,
    ) -> Result<[f64; N]> {
        let key = format!("{name} {size:?}");
        let seed = key.bytes().fold(0_u64, |seed, byte| seed.wrapping_mul(131) ^ u64::from(byte));
        let cores = crate::model::cores();
        let mut totals = [0.0; N];
        for figures in
            in_parallel(cores, 0..self.sweeps, |at| measure(seed.wrapping_add(at.into())))
        {
            totals.iter_mut().zip(figures?).for_each(|(total, figure)| *total += figure);
        }
        Ok(totals.map(|total| total / f64::from(self.sweeps)))
    }

    /// Begins a table. Its columns are `first`, the size, the target, and then `rest`.
    pub(super) fn head(&mut self, first: &str, rest: &[&str]) {
        let gap = if self.markdown.is_empty() { "" } else { "\n" };
        let (rule, rest) = ("|---".repeat(3 + rest.len()), rest.join(" | "));
        let _ = writeln!(self.markdown, "{gap}| {first} | Size | Target | {rest} |\n{rule}|");
    }

    /// `checked` are the rates that must meet the target.
    pub(super) fn line(
        &mut self,
        name: &str,
        size: Size,
        target: Target,
        checked: &[f64],
        shown: &[String],
    ) {
        let checks = Vec::from_iter(checked.iter().map(|&rate| (rate, target)));
        self.line_of_checks(name, size, &target.show(), &checks, shown);
    }

    /// A line whose rates have different targets. `targets` says them in words.
    pub(super) fn line_of_checks(
        &mut self,
        name: &str,
        (tasks, runs): Size,
        targets: &str,
        checks: &[(f64, Target)],
        shown: &[String],
    ) {
        let line = format!("| {name} | {tasks}×{runs} | {targets} | {} |\n", shown.join(" | "));
        self.markdown.push_str(&line);
        if !checks.iter().all(|&(rate, target)| target.is_met(rate, self.sweeps, self.errors)) {
            self.misses.push(line);
        }
    }
}

pub fn percent(rate: f64) -> String {
    format!("{:.1}%", 100.0 * rate)
}
