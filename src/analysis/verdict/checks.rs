//! Compares the arms on each check, and on how often each skill fires. These figures do not affect
//! the decision, and are not corrected for their number.

use std::collections::BTreeMap;

use serde::Serialize;

use super::estimates::of_rates;
use super::model::Difference;
use super::pairing::{Pairing, PerArm};
use super::task_rates::TaskRates;
use crate::model::row::Row;
use crate::model::rule::Rule;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct CheckDifferences {
    /// Pass rates, each under its check's name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<Difference>,
    /// Rates of firing, each under its skill's name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fires_when_it_should: Vec<Difference>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fires_when_it_should_not: Vec<Difference>,
}

impl CheckDifferences {
    /// The intervals reach `z` standard errors each way.
    pub(super) fn new(rule: &Rule, pairing: &Pairing, z: f64) -> Self {
        let compare = |outcomes: &dyn Fn(&Row) -> Vec<(&String, bool)>, higher_is_better| {
            let differences = samples(pairing, outcomes).into_iter().filter_map(|(name, tasks)| {
                let difference = of_rates(name, name, &TaskRates::new(&tasks)?, z, rule);
                Some(Difference { higher_is_better, ..difference })
            });
            differences.collect()
        };
        Self {
            checks: compare(&|row| row.checks.iter().map(|(name, it)| (name, *it)).collect(), true),
            fires_when_it_should: compare(&|row| firings(row, true), true),
            fires_when_it_should_not: compare(&|row| firings(row, false), false),
        }
    }
}

fn firings(row: &Row, should_fire: bool) -> Vec<(&String, bool)> {
    let triggers = row.triggers.iter().filter(|(_, it)| it.should_fire == should_fire);
    triggers.filter_map(|(skill, trigger)| Some((skill, trigger.fired?))).collect()
}

/// For each name, both arms' outcomes on each task where both have some.
///
/// A cell whose `expect` is unknown counts with its other results. It is missing only because none
/// of those failed, so to leave it out would lower their rates.
fn samples<'a>(
    pairing: &Pairing<'a>,
    outcomes: &dyn Fn(&Row) -> Vec<(&String, bool)>,
) -> BTreeMap<&'a String, Vec<PerArm<Vec<f64>>>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for task in &pairing.tasks {
        let mut own = BTreeMap::<_, PerArm<Vec<f64>>>::new();
        for arm in 0..2 {
            for (name, outcome) in task.rows(arm).filter(|row| row.has_work()).flat_map(outcomes) {
                own.entry(name).or_default()[arm].push(outcome.into());
            }
        }
        for (name, both) in own.into_iter().filter(|it| it.1.iter().all(|arm| !arm.is_empty())) {
            all.entry(name).or_default().push(both);
        }
    }
    all
}
