//! What a sweep of one size can show, and what size would show more.
//!
//! No size is fitted to an observed effect. An effect that was too small to prove is as likely to be
//! luck, and a sweep that is planned around it tends to fail again.

mod design;
mod detectable;

use std::collections::BTreeSet;

use super::estimates::Estimates;
use super::evidence::{METRIC_MARGIN, MIN_SAVING};
use super::model::SizeNeeded;
use super::pairing::Pairing;
use crate::analysis::averages::checked_mean;
use crate::analysis::metering::is_metered;
use crate::model::row::Row;
use crate::model::rule::{Metric, Policy, Rule};
use crate::model::text::counted;
use design::{Aim, Design, EASY_VARIANCE, TYPICAL_VARIANCE};

/// An incumbent with a higher solve rate leaves no room for a gain of 10 points.
const NEARLY_EVERYTHING: f64 = 0.9;

/// The effects worth planning for, the easiest first.
const GAINS: [Aim; 3] = [Aim::Change(0.2), Aim::Change(0.1), Aim::Change(0.05)];
const SAVINGS: [Aim; 2] = [Aim::Saving(0.2), Aim::Saving(0.1)];
const REGRESSIONS: [Aim; 3] = [Aim::Pass, Aim::Change(-0.1), Aim::Change(-0.05)];

/// A size is worth suggesting only if it has this many times the present cells or tasks.
const WORTH_A_NEW_SWEEP: f64 = 1.5;

const ALL_FRESH: &str = "A larger sweep needs all fresh cells, because a verdict that reuses cells at \
                         another size is exploratory.";

/// A sweep's size, and what earlier cells say about its tasks and arms.
pub struct Outlook<'a> {
    pub rule: &'a Rule,
    pub tasks: usize,
    pub runs: u32,
    pub arms: usize,
    /// The mean cost of a cell.
    pub cell_usd: Option<f64>,
    /// The incumbent's.
    pub solve_rate: Option<f64>,
}

impl<'a> Outlook<'a> {
    /// For a sweep about which nothing is known yet.
    pub fn new(rule: &'a Rule, tasks: usize, runs: u32) -> Self {
        Self { rule, tasks, runs, arms: arms_of(rule).len(), cell_usd: None, solve_rate: None }
    }

    /// For a sweep that has run.
    pub(super) fn after(
        rule: &'a Rule,
        pairing: &Pairing,
        estimates: &Estimates,
        cell_usd: Option<f64>,
    ) -> Self {
        Self {
            cell_usd,
            solve_rate: estimates.quality.map(|[incumbent, _]| incumbent),
            ..Self::new(rule, pairing.tasks.len(), pairing.planned_runs)
        }
    }

    /// What this size can show, and then what larger sizes would.
    pub fn plan(&self) -> Vec<String> {
        let ladders: &[&[Aim]] = match self.rule.policy {
            Policy::Thresholds => &[],
            Policy::NoRegression => &[&REGRESSIONS],
            _ if self.is_too_easy() => &[&SAVINGS],
            _ => &[&GAINS[..1], &GAINS[1..], &SAVINGS],
        };
        let larger = ladders.iter().filter_map(|aims| Some(self.next_size(aims)?.to_string()));
        let larger = Vec::from_iter(larger);
        let caveat = (!larger.is_empty()).then(|| ALL_FRESH.to_owned());
        let lines = [self.detectable()].into_iter().chain(self.all_pairs()).chain(self.ceiling());
        lines.chain(self.fewer_runs()).chain(larger).chain(caveat).collect()
    }

    /// What several pairs ask beyond the figures of one.
    fn all_pairs(&self) -> Option<String> {
        let pairs =
            Some(self.rule.candidates.len()).filter(|&it| it > 1 && self.rule.one_change)?;
        let all_pass = |pairs: usize| 100.0 * self.design().chance_to_pass().powi(pairs as i32);
        let demand = match self.rule.policy {
            Policy::Thresholds => format!("All {pairs} pairs must be promoted."),
            Policy::NoRegression => format!(
                "All {pairs} pairs must pass, which a harmless change does about {:.0}% of the time.",
                all_pass(pairs)
            ),
            Policy::General | Policy::Tested => format!(
                "If one pair is promoted, every other pair must still rule out a loss of {}. For \
                 agents that the change leaves as they are, that succeeds about {:.0}% of the time.",
                counted(self.rule.quality_margin, "point"),
                all_pass(pairs - 1)
            ),
        };
        Some(format!("That is for each agent's pair. {demand}"))
    }

    /// The size of a new sweep, after one that could not decide. What was observed only chooses
    /// which claim to plan for.
    pub(super) fn needs(&self, pairing: &Pairing, estimates: &Estimates) -> Option<SizeNeeded> {
        let [before, after] = estimates.quality.filter(|quality| *quality != [0.0; 2])?;
        let change = estimates.metric_change;
        let seems_to_save =
            change.is_some_and(|it| -it >= MIN_SAVING && -it > 2.0 * (after - before));
        match self.rule.policy {
            Policy::Thresholds => None,
            Policy::NoRegression => self.next_size(&REGRESSIONS),
            _ if pairing.is_bystander => self.next_size(&[Aim::Pass]),
            _ if self.is_too_easy() && change.is_some_and(|it| it >= METRIC_MARGIN) => {
                self.size_to_rule_out_a_gain()
            }
            _ if self.is_too_easy() => change.and_then(|_| self.next_size(&SAVINGS)),
            _ if seems_to_save => self.next_size(&SAVINGS),
            _ => self.next_size(&GAINS),
        }
    }

    /// The size at which a candidate that gains nothing is shown to gain less than the margin. That
    /// is a pass with the arms swapped.
    pub fn size_to_rule_out_a_gain(&self) -> Option<SizeNeeded> {
        let margin = counted(self.rule.quality_margin, "point");
        let to_show = format!("that the change gains less than {margin}");
        Some(SizeNeeded { to_show, ..self.next_size(&[Aim::Pass])? })
    }

    /// The warning for an incumbent that solves nearly everything.
    pub(super) fn ceiling(&self) -> Option<String> {
        let seeks_a_gain = matches!(self.rule.policy, Policy::General | Policy::Tested);
        let rate = self.solve_rate.filter(|_| self.is_too_easy() && seeks_a_gain)?;
        Some(format!(
            "The incumbent's {} is already {:.0}%, so these tasks can hardly show more than a \
             saving. To show a gain, add harder tasks.",
            self.rule.quality.label(),
            100.0 * rate
        ))
    }

    fn is_too_easy(&self) -> bool {
        self.solve_rate.is_some_and(|rate| rate > NEARLY_EVERYTHING)
    }

    /// A rate cannot rise above 100%, or fall below 0.
    fn has_room_for(&self, aim: Aim) -> bool {
        match (aim, self.solve_rate) {
            (Aim::Change(change), Some(rate)) => (-1e-9..=1.0 + 1e-9).contains(&(rate + change)),
            _ => true,
        }
    }

    fn design(&self) -> Design<'a> {
        let variance = if self.is_too_easy() { EASY_VARIANCE } else { TYPICAL_VARIANCE };
        Design::new(self.rule, self.tasks, self.runs, variance)
    }

    /// The size for the first of `aims` that is well out of this sweep's reach.
    fn next_size(&self, aims: &[Aim]) -> Option<SizeNeeded> {
        let (design, generalises) = (self.design(), self.rule.policy.generalises());
        let (aim, tasks) = aims.iter().filter(|&&aim| self.has_room_for(aim)).find_map(|&aim| {
            let tasks = design.tasks_for(aim)? as f64;
            let at_one_run = design.sized(0, 1).tasks_for(aim)?;
            (tasks >= WORTH_A_NEW_SWEEP * self.tasks as f64).then_some((aim, at_one_run))
        })?;
        let cells = (tasks * self.arms) as u64;
        Some(SizeNeeded {
            to_show: self.describe(aim),
            tasks: tasks as u64,
            runs: (!generalises).then(|| tasks.div_ceil(self.tasks) as u64),
            cells,
            cost_usd: self.cell_usd.filter(|&usd| usd > 0.0).map(|usd| usd * cells as f64),
        })
    }

    /// Says what the same cells would show if each ran on a task of its own.
    fn fewer_runs(&self) -> Option<String> {
        let (design, tasks) = (self.design(), self.tasks * self.runs as usize);
        let gain = design.sized(tasks, 1).smallest_change()?;
        let is_better = design.smallest_change().is_none_or(|present| gain < present);
        (is_better && !self.is_too_easy() && self.has_room_for(Aim::Change(gain))).then(|| {
            let gain = self.describe(Aim::Change(gain));
            format!("The same cells as {tasks} tasks with 1 run each would detect {gain}.")
        })
    }

    fn describe(&self, aim: Aim) -> String {
        let Rule { quality, metric, quality_margin, .. } = self.rule;
        match aim {
            Aim::Change(change) => {
                let kind = if change > 0.0 { "gain" } else { "loss" };
                format!("a {kind} of {:.0} points of {}", 100.0 * change.abs(), quality.label())
            }
            Aim::Saving(saving) if matches!(metric, Metric::Check(_)) => {
                format!("{:.0} points fewer {}", 100.0 * saving, metric.label())
            }
            Aim::Saving(saving) => {
                format!("a saving of {:.0}% in {}", 100.0 * saving, metric.label())
            }
            Aim::Pass => {
                format!("that an equal arm loses less than {}", counted(quality_margin, "point"))
            }
        }
    }
}

fn arms_of(rule: &Rule) -> BTreeSet<&str> {
    rule.pairs().flat_map(<[&str; 2]>::from).collect()
}

/// The mean over all of the rule's arms, since a new sweep runs them all. `None` if one has no cost.
pub(super) fn mean_cell_cost(rule: &Rule, rows: &[Row]) -> Option<f64> {
    let of_arm = |arm: &str| {
        let own = || rows.iter().filter(|row| row.arm == arm && !row.is_missing());
        let mut costs = Vec::from_iter(own().filter_map(|row| row.cost_usd));
        // The order of the rows must not change even the last digit.
        costs.sort_by(f64::total_cmp);
        checked_mean(&costs).filter(|_| own().any(is_metered))
    };
    checked_mean(&arms_of(rule).into_iter().map(of_arm).collect::<Option<Vec<_>>>()?)
}

/// The fewest tasks on which even a candidate that turns every failure into a solve is promoted.
pub fn fewest_tasks(rule: &Rule, runs: u32) -> usize {
    Design::new(rule, 0, runs, 0.0).tasks_for(Aim::Change(1.0)).unwrap_or(usize::MAX)
}
