//! A verdict and its figures. `gate --json` prints these types, and the reports render them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::checks::CheckDifferences;
use super::cost_split::SourceChange;
use super::finding::Finding;
use crate::model::rule::{Metric, Policy, Quality};
use crate::model::text::counted;
use crate::model::{Exit, text};

pub const COST_PER_SOLVE: &str = "cost_per_solve_usd";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Promote,
    KeepIncumbent,
    InsufficientEvidence,
}

impl Decision {
    /// The decision as people read it. Under `no-regression` a promotion reads "pass", because a
    /// pass is no reason to adopt a change.
    pub(super) fn label(self, policy: Policy) -> String {
        match (self, policy) {
            (Self::Promote, Policy::NoRegression) => "pass".into(),
            _ => self.to_string(),
        }
    }

    pub fn exit(self) -> Exit {
        match self {
            Self::Promote => Exit::Done,
            Self::KeepIncumbent => Exit::KeepIncumbent,
            Self::InsufficientEvidence => Exit::InsufficientEvidence,
        }
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One candidate, judged against its incumbent.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Verdict {
    pub schema_version: u32,
    pub decision: Decision,
    pub finding: Finding,
    /// One plain sentence. It also says if the verdict is exploratory or from an interim look.
    pub summary: String,
    /// Whole sentences. The deciding reason comes first, and `needs` is among them in words.
    pub reasons: Vec<String>,
    /// The sweep is finished, or running the rest would not change the decision.
    pub settled: bool,
    /// The rule was not fixed before the rows were seen.
    pub exploratory: bool,
    /// The other decision that an earlier version of wfbench stored for the same rows.
    pub revised_from: Option<Decision>,
    /// Set when the sweep has not run to its end.
    pub interim: Option<Interim>,
    /// The suite's arm that `--compare` made this pair from, if it made pairs of several arms.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pair: Option<String>,
    pub incumbent: ArmTotals,
    pub candidate: ArmTotals,
    pub policy: Policy,
    pub quality: Quality,
    pub metric: Metric,
    pub quality_margin: f64,
    /// This candidate's share of the error rate.
    pub alpha: f64,
    /// How often each interval covers the truth, such as 0.95.
    pub confidence: f64,
    pub tasks: usize,
    /// The tasks that were broken for every arm, and that the verdict does not count.
    pub left_out: Vec<String>,
    /// The solve rate, weighted F1, the rule's metric, cost and cost per solve, where known.
    pub differences: Vec<Difference>,
    #[serde(flatten)]
    pub by_check: CheckDifferences,
    /// An estimate of where the difference in cost went, the largest change first. Empty if that is
    /// not known.
    pub cost_by_source: Vec<SourceChange>,
    /// The tasks that one arm solved more often than the other, the largest change first.
    pub flipped: Vec<FlippedTask>,
    /// For `insufficient_evidence`, the size of a new sweep that would show more.
    pub needs: Option<SizeNeeded>,
    /// `max_cost_increase`, if noise could put the rise in cost on its other side.
    #[serde(skip)]
    pub unsure_limit: Option<f64>,
    /// The bounds of what the candidate paid for each solve.
    #[serde(skip)]
    pub(super) solve_price: Interval,
    /// The rule's pairs that did not run.
    #[serde(skip)]
    pub unaffected: Vec<String>,
    /// The candidate only had to pass, so no test was made of a gain.
    #[serde(skip)]
    pub seeks_a_pass: bool,
    /// What limits the verdict. The summary has these in brackets after its advice.
    #[serde(skip)]
    pub notes: Vec<String>,
}

impl Verdict {
    pub fn decision_label(&self) -> String {
        match self.finding {
            Finding::WithinMargin => self.decision.label(Policy::NoRegression),
            _ => self.decision.label(self.policy),
        }
    }

    /// The interval that matches this verdict's policy: for these tasks, or for tasks like these.
    pub fn interval_of(&self, difference: &Difference) -> Option<Interval> {
        difference.interval_under(self.policy)
    }
}

/// The part of a sweep that a verdict is about: some rounds of every task, or every round of some
/// tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Interim {
    pub rounds: u32,
    pub planned_rounds: u32,
    pub tasks: u32,
    pub planned_tasks: u32,
}

impl fmt::Display for Interim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.tasks < self.planned_tasks {
            true => write!(f, "{} of {}", self.tasks, counted(self.planned_tasks, "task")),
            false => write!(f, "{} of {}", self.rounds, counted(self.planned_rounds, "round")),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ArmTotals {
    pub arm: String,
    /// The cells that have a result.
    pub observed: usize,
    pub solved: usize,
    /// The cells that should have a result and have none.
    pub missing: usize,
}

/// How the arms differ in one measure, over the observed cells. Each task weighs the same.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Difference {
    /// `solve_rate`, `weighted_f1`, `cost_per_solve_usd`, or a metric's name.
    pub name: String,
    /// For people, such as "Cost per solve".
    pub label: String,
    pub unit: Unit,
    pub higher_is_better: bool,
    /// The arms' means, in `unit`.
    pub incumbent: f64,
    pub candidate: f64,
    /// The change from the incumbent to the candidate: in points for a `Unit::Rate`, and otherwise
    /// in percent.
    pub change: f64,
    /// The interval of `change` on these tasks. `None` when too few cells ran to estimate the
    /// noise.
    pub interval: Option<Interval>,
    /// The interval of `change` on tasks like these, clustered by task.
    pub clustered_interval: Option<Interval>,
}

impl Difference {
    pub(super) fn interval_under(&self, policy: Policy) -> Option<Interval> {
        if policy.generalises() { self.clustered_interval } else { self.interval }
    }

    /// An arm's mean, such as `62%` or `$0.41`.
    pub fn show_mean(&self, mean: f64) -> String {
        match self.unit {
            Unit::Rate => format!("{:.0}%", 100.0 * mean),
            Unit::Usd => text::usd(mean),
            Unit::Seconds => format!("{mean:.1} s"),
            Unit::Count if mean < 100.0 => format!("{mean:.1}"),
            Unit::Count => format!("{mean:.0}"),
        }
    }

    /// Such as `+12.0 points` or `-25.0%`.
    pub fn show_change(&self) -> String {
        format!("{}{}", signed(self.change), self.suffix())
    }

    /// Such as `+3.1 to +20.4 points`.
    pub fn show_interval(&self, interval: Option<Interval>) -> String {
        let show = |Interval { low, high }| {
            format!("{} to {}{}", signed(low), signed(high), self.suffix())
        };
        interval.map_or_else(|| "too few to tell".into(), show)
    }

    /// For a sentence, such as `between +3.1 and +20.4 points`.
    pub fn show_range(&self, Interval { low, high }: Interval) -> String {
        format!("between {} and {}{}", signed(low), signed(high), self.suffix())
    }

    fn suffix(&self) -> &'static str {
        if self.unit == Unit::Rate { " points" } else { "%" }
    }
}

/// With a space before it. Empty if there are no `notes`.
pub fn in_brackets(notes: &[String]) -> String {
    if notes.is_empty() { String::new() } else { format!(" ({})", notes.join("; ")) }
}

pub fn signed(number: f64) -> String {
    if number.abs() < 0.05 { "0.0".into() } else { format!("{number:+.1}") }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    /// From 0 to 1.
    Rate,
    Usd,
    Seconds,
    Count,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub fn holds(self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FlippedTask {
    pub task: String,
    pub incumbent: SolveCount,
    pub candidate: SolveCount,
}

impl FlippedTask {
    /// The candidate's solve rate minus the incumbent's, from -1 to 1.
    pub fn change(&self) -> f64 {
        self.candidate.rate() - self.incumbent.rate()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct SolveCount {
    pub solved: usize,
    pub of: usize,
}

impl SolveCount {
    fn rate(self) -> f64 {
        self.solved as f64 / self.of as f64
    }
}

impl fmt::Display for SolveCount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.solved, self.of)
    }
}

/// The size of a sweep that shows an effect four times in five, if the effect is real.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SizeNeeded {
    /// Completes "to show …".
    pub to_show: String,
    /// With one run each.
    pub tasks: u64,
    /// The runs of the present tasks that would do as well. `None` when the verdict is about tasks
    /// like these, because only more tasks help then.
    pub runs: Option<u64>,
    /// For all arms together.
    pub cells: u64,
    pub cost_usd: Option<f64>,
}

impl fmt::Display for SizeNeeded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { to_show, tasks, runs, cells, cost_usd } = self;
        write!(f, "Showing {to_show} takes about {} with 1 run each", counted(tasks, "task"))?;
        if let Some(runs) = runs {
            write!(f, ", or {} of each of these tasks", counted(runs, "run"))?;
        }
        let cost = cost_usd.map(|cost| format!(", or about {}", text::usd(cost)));
        write!(f, ". That is {cells} cells{}.", cost.unwrap_or_default())
    }
}
