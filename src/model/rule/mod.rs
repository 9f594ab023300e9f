//! The rule that turns rows into a verdict. A sweep records its rule before any spend.

mod choices;
pub mod pairs;

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Name;
use super::check::CheckResult;
use super::row::Row;
pub use choices::{Range, RuleChoices};

/// Arms are plain strings, as in a row, so that other harnesses' arms can be judged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub incumbent: String,
    /// The arms that are compared with the incumbent. They share the error rate.
    pub candidates: Vec<String>,
    /// Candidates that are compared with another arm than `incumbent`: `candidate: arm`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub paired_with: BTreeMap<String, String>,
    /// The candidates are one change, tried on several agents. They are not rivals.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub one_change: bool,
    /// The pairs that do not run, since their agents read no file of that change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unaffected: Vec<String>,
    pub policy: Policy,
    pub quality: Quality,
    pub metric: Metric,
    /// The loss of quality, in points, that a promotion or a pass must rule out.
    pub quality_margin: f64,
    /// The chance of promoting any candidate that does not deserve it.
    pub alpha: f64,
    /// The rows are judged as the sweep runs, and part of `alpha` is spent on each look.
    pub stop_early: bool,
    /// In percent. A candidate whose cost rises by more is not promoted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_cost_increase: Option<f64>,
    pub thresholds: Thresholds,
    /// The rule is too lenient to promote by, so `apply` refuses its verdict.
    #[serde(default)]
    pub exploratory: bool,
}

impl Rule {
    /// The default rule.
    pub fn new(
        incumbent: impl ToString,
        candidates: impl IntoIterator<Item: ToString>,
        review: bool,
    ) -> Self {
        Self {
            incumbent: incumbent.to_string(),
            candidates: candidates.into_iter().map(|arm| arm.to_string()).collect(),
            paired_with: BTreeMap::new(),
            one_change: false,
            unaffected: Vec::new(),
            policy: Policy::General,
            quality: if review { Quality::WeightedF1 } else { Quality::Solved },
            metric: Metric::Cost,
            quality_margin: Policy::General.default_margin(),
            alpha: 0.05,
            stop_early: false,
            max_cost_increase: None,
            thresholds: Thresholds {
                min_runs: 3,
                min_improvement_pct: 5.0,
                max_task_regression_pct: 20.0,
            },
            exploratory: false,
        }
    }

    /// The default rule for one overlay on one or more arms. `pairs` gives each candidate's
    /// incumbent.
    pub fn paired(pairs: &BTreeMap<Name, Name>, review: bool) -> Self {
        Self::new("", [""; 0], review).with_pairs(pairs.iter().map(|(new, old)| [old, new]))
    }

    /// The same rule for other arms. Each pair is an incumbent and its candidate.
    pub fn with_pairs(self, pairs: impl IntoIterator<Item = [impl ToString; 2]>) -> Self {
        let pairs = Vec::from_iter(pairs.into_iter().map(|pair| pair.map(|arm| arm.to_string())));
        let incumbent = pairs.first().map(|[old, _]| old.clone()).unwrap_or_default();
        let others = pairs.iter().filter(|[old, _]| *old != incumbent);
        Self {
            paired_with: others.map(|[old, new]| (new.clone(), old.clone())).collect(),
            candidates: pairs.into_iter().map(|[_, new]| new).collect(),
            incumbent,
            ..self
        }
    }

    /// The same rule under another policy. If the policies' default margins differ, so does the
    /// margin.
    pub fn under(mut self, policy: Policy) -> Self {
        if policy.default_margin() != self.policy.default_margin() {
            self.quality_margin = policy.default_margin();
        }
        Self { policy, ..self }
    }

    /// Whether a new sweep runs its tasks in a shuffled order, and is judged as they finish.
    pub fn looks_at_tasks(&self) -> bool {
        self.stop_early && self.policy.generalises()
    }

    /// Each candidate's share of `alpha`. If every pair must pass, a false pass needs the one harmed
    /// pair to pass, so the pairs need not share: an intersection-union test (Berger 1982).
    pub fn alpha_of_each(&self) -> f64 {
        match self.one_change && self.policy == Policy::NoRegression {
            true => self.alpha,
            false => self.alpha / self.candidates.len() as f64,
        }
    }

    /// Each candidate, after the arm that it is compared with.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.candidates.iter().map(|candidate| {
            (&**self.paired_with.get(candidate).unwrap_or(&self.incumbent), &**candidate)
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Policy {
    /// Takes the task as its unit, so the verdict is about the next task.
    General,
    /// Tests within tasks, so the verdict is about these tasks only.
    Tested,
    /// The predecessor's fixed thresholds, with no test for noise.
    Thresholds,
    /// Passes a candidate that is shown to lose less than the margin.
    NoRegression,
}

impl Policy {
    /// Whether its verdict is about the next task, and not only about those that ran.
    pub fn generalises(self) -> bool {
        self == Self::General
    }

    /// A sweep that CI can afford would seldom rule out a loss of 10 points, even for equal arms.
    fn default_margin(self) -> f64 {
        if self == Self::NoRegression { 20.0 } else { 10.0 }
    }
}

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a good cell is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Quality {
    Solved,
    /// For review tasks. A clean control scores 1 or 0. So does a task that is not a review.
    WeightedF1,
}

impl Quality {
    /// From 0 to 1.
    pub fn of(self, row: &Row) -> f64 {
        let score = row.review_score.as_ref().filter(|_| self == Self::WeightedF1);
        let review = score.and_then(|score| score.clean_pass.map(f64::from).or(score.weighted_f1));
        review.unwrap_or(f64::from(row.resolved))
    }

    /// Its name in a sentence.
    pub fn label(self) -> &'static str {
        match self {
            Self::Solved => "solve rate",
            Self::WeightedF1 => "weighted F1",
        }
    }
}

/// What a candidate may save. Less is better.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Metric {
    Cost,
    OutputTokens,
    Duration,
    Turns,
    /// Lines inserted and deleted.
    DiffSize,
    /// Failures of a named check.
    Check(Name),
}

impl Metric {
    pub fn of(&self, row: &Row) -> Option<f64> {
        let count = |count: Option<u64>| count.map(|count| count as f64);
        match self {
            Self::Cost => row.cost_usd,
            Self::OutputTokens => count(row.output_tokens),
            Self::Duration => row.duration_s,
            Self::Turns => count(row.num_turns),
            Self::DiffSize => Some(count(row.diff_insertions)? + count(row.diff_deletions)?),
            Self::Check(name) => match row.check(name)? {
                CheckResult::Fail => Some(1.0),
                CheckResult::Pass | CheckResult::NotApplicable => Some(0.0),
                CheckResult::Unknown => None,
            },
        }
    }

    /// Whether it grows with the agent's work.
    pub fn is_an_amount(&self) -> bool {
        !matches!(self, Self::Check(_))
    }

    /// Its name in a sentence.
    pub fn label(&self) -> String {
        match self {
            Self::Cost => "cost".into(),
            Self::OutputTokens => "output tokens".into(),
            Self::Duration => "time".into(),
            Self::Turns => "turns".into(),
            Self::DiffSize => "diff size".into(),
            Self::Check(name) => format!("failures of the check {name}"),
        }
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cost => "cost_usd",
            Self::OutputTokens => "output_tokens",
            Self::Duration => "duration_s",
            Self::Turns => "num_turns",
            Self::DiffSize => "diff_size",
            Self::Check(name) => return write!(f, "check:{name}"),
        })
    }
}

impl FromStr for Metric {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(name) = text.strip_prefix("check:") {
            return name.parse().map(Self::Check);
        }
        match &*text.replace('-', "_") {
            "cost_usd" => Ok(Self::Cost),
            "output_tokens" => Ok(Self::OutputTokens),
            "duration_s" => Ok(Self::Duration),
            "num_turns" => Ok(Self::Turns),
            "diff_size" => Ok(Self::DiffSize),
            _ => Err("use cost_usd, output_tokens, duration_s, num_turns, diff_size or check:NAME"
                .into()),
        }
    }
}

impl TryFrom<String> for Metric {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Metric> for String {
    fn from(metric: Metric) -> Self {
        metric.to_string()
    }
}

/// The settings of `Policy::Thresholds`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Thresholds {
    pub min_runs: u32,
    pub min_improvement_pct: f64,
    pub max_task_regression_pct: f64,
}
