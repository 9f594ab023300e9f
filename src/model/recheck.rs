//! What a recheck's plan records of the sweep that it runs again. Its reports need nothing else of
//! that sweep.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::finding::Finding;
use super::plan::{Binding, CellLimits, PlannedArm};
use super::provenance::ProviderAddress;
use super::rule::{Metric, Quality, Rule};
use super::{Digest, Name};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Earlier {
    /// The name of its folder.
    pub name: String,
    pub conditions: Conditions,
    /// Whether it reached the end of its plan, or stopped early with a verdict.
    pub has_run_its_course: bool,
    pub tasks: BTreeMap<Name, TaskRecord>,
    /// Oldest first. If that sweep was a recheck too, they go back to the first sweep.
    pub verdicts: Vec<PastVerdict>,
    /// For an ablation, each section's finding in words.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sections: BTreeMap<String, String>,
    /// The arms whose mounted programs, headers or outside variables have changed since.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub drifted_arms: Vec<Name>,
    /// The tasks that this recheck leaves out, since the overlay's proposer saw them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub seen_by_proposer: Vec<Name>,
}

/// What a sweep's results depend on, besides its tasks and its arms' files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conditions {
    pub created_at: Timestamp,
    pub wfbench_version: String,
    pub arms: Vec<PlannedArm>,
    /// By arm, the models that the provider named in its answers.
    pub answered_by: BTreeMap<String, BTreeSet<String>>,
    /// By arm, where the answers came from. A `resume` may have left the plan's provider.
    pub answered_at: BTreeMap<String, BTreeSet<ProviderAddress>>,
    /// The judge's model, if a task has a judged check.
    pub judge: Option<String>,
    pub runs: u32,
    pub limits: CellLimits,
    pub grading_rules: u32,
    pub gate: Option<Rule>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskRecord {
    /// `Binding::substance`.
    pub substance: Digest,
    /// An arm that has no result on the task has no entry.
    pub by_arm: BTreeMap<String, CellTotals>,
}

/// The cells of one task under one arm that have a result. There is at least one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CellTotals {
    pub graded: usize,
    pub solved: usize,
    /// `None` if any cell's cost is not known.
    pub cost_usd: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PastVerdict {
    pub at: Timestamp,
    pub incumbent: String,
    pub candidate: String,
    /// The candidate's.
    pub model: Option<String>,
    pub tasks: usize,
    pub finding: Finding,
    pub exploratory: bool,
    /// How often each interval covers the truth, such as 0.95.
    pub confidence: f64,
    /// On the rule's quality, then on its metric, where those are known.
    pub effects: Vec<Effect>,
}

/// The change from an incumbent to its candidate: in points for a rate, and otherwise in percent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Effect {
    pub measure: Measure,
    pub change: f64,
    /// The interval that matches the verdict's policy. `None` if it has no two ends.
    pub interval: Option<[f64; 2]>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    Quality(Quality),
    Metric(Metric),
}

impl Measure {
    /// A rise in a rate is good, and a rise in an amount is bad.
    pub fn is_a_rate(&self) -> bool {
        !matches!(self, Self::Metric(metric) if metric.is_an_amount())
    }
}

impl PastVerdict {
    pub fn effect_on(&self, measure: &Measure) -> Option<&Effect> {
        self.effects.iter().find(|effect| effect.measure == *measure)
    }
}

impl Earlier {
    /// The latest verdict on each candidate that was judged before, and that is not among `arms`.
    pub fn dropped(&self, arms: &[PlannedArm]) -> Vec<&PastVerdict> {
        let is_dropped = |it: &&PastVerdict| arms.iter().all(|arm| *arm.name != *it.candidate);
        let dropped = self.verdicts.iter().filter(is_dropped);
        BTreeMap::from_iter(dropped.map(|it| (&it.candidate, it))).into_values().collect()
    }

    /// Every metric that the record names.
    pub fn metrics_mut(&mut self) -> impl Iterator<Item = &mut Metric> {
        let effects = self.verdicts.iter_mut().flat_map(|verdict| &mut verdict.effects);
        let measured = effects.filter_map(|effect| match &mut effect.measure {
            Measure::Metric(metric) => Some(metric),
            Measure::Quality(_) => None,
        });
        measured.chain(self.conditions.gate.iter_mut().map(|rule| &mut rule.metric))
    }
}

impl Binding {
    /// Covers all that an agent or a grader meets, and none of the task's labels.
    pub fn substance(&self) -> Digest {
        let mut binding = self.clone();
        binding.fields.retain(|name, _| !["ref", "class", "expensive"].contains(&&**name));
        binding.digest()
    }
}
