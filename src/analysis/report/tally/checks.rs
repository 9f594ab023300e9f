//! The results of each check, and the firings of each skill, in a group of rows.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Rate;
use crate::analysis::verdict::Interval;
use crate::model::check::CheckResult;
use crate::model::row::Row;

/// For an interval of 95%.
const Z: f64 = 1.959_964;

/// `rate` covers only the cells in which the check passed or failed.
#[derive(Debug, Default, Serialize)]
pub struct CheckTally {
    #[serde(flatten)]
    pub rate: Rate,
    pub not_applicable: usize,
    pub unknown: usize,
}

#[derive(Debug, Default, Serialize)]
pub struct TriggerTally {
    pub when_it_should: Firings,
    pub when_it_should_not: Firings,
    /// Of the cells where the skill should have fired and did not, how many used each other skill.
    pub in_its_place: BTreeMap<String, usize>,
    /// How many of those cells used no other skill.
    pub nothing_in_its_place: usize,
}

#[derive(Debug, Default, Serialize)]
pub struct Firings {
    pub fired: usize,
    pub of: usize,
    pub unknown: usize,
    /// In percent, at 95%, for prompts like these.
    pub interval: Option<Interval>,
    #[serde(skip)]
    cells_by_task: BTreeMap<String, usize>,
}

pub fn checks(rows: &[&Row]) -> BTreeMap<String, CheckTally> {
    let mut tallies = BTreeMap::<_, CheckTally>::new();
    for (name, result) in rows.iter().filter(|it| it.has_work()).flat_map(|it| it.check_results()) {
        let tally = tallies.entry(name.to_owned()).or_default();
        match result {
            CheckResult::Pass => tally.rate = tally.rate.with(true),
            CheckResult::Fail => tally.rate = tally.rate.with(false),
            CheckResult::NotApplicable => tally.not_applicable += 1,
            CheckResult::Unknown => tally.unknown += 1,
        }
    }
    tallies
}

pub fn triggers(rows: &[&Row]) -> BTreeMap<String, TriggerTally> {
    let mut tallies = BTreeMap::<_, TriggerTally>::new();
    for row in rows.iter().filter(|row| row.has_work()) {
        for (skill, trigger) in &row.triggers {
            let tally = tallies.entry(skill.clone()).or_default();
            match trigger.should_fire {
                true => tally.when_it_should.add(&row.task, trigger.fired),
                false => tally.when_it_should_not.add(&row.task, trigger.fired),
            }
            if trigger.should_fire && trigger.fired == Some(false) {
                tally.add_miss(row);
            }
        }
    }
    for tally in tallies.values_mut() {
        for firings in [&mut tally.when_it_should, &mut tally.when_it_should_not] {
            firings.interval = firings.wilson();
        }
    }
    tallies
}

impl TriggerTally {
    fn add_miss(&mut self, row: &Row) {
        let is_wanted = |skill: &&String| row.triggers.get(*skill).is_some_and(|it| it.should_fire);
        let others = Vec::from_iter(row.skills_used.iter().filter(|skill| !is_wanted(skill)));
        self.nothing_in_its_place += usize::from(others.is_empty());
        for other in others {
            *self.in_its_place.entry(other.clone()).or_default() += 1;
        }
    }
}

impl Firings {
    fn add(&mut self, task: &str, fired: Option<bool>) {
        let Some(fired) = fired else { return self.unknown += 1 };
        self.fired += usize::from(fired);
        self.of += 1;
        *self.cells_by_task.entry(task.to_owned()).or_default() += 1;
    }

    /// Wilson's interval. A prompt tends to fire always or never, so its runs count as one
    /// observation. Kish's formula allows for prompts with unequal numbers of runs.
    fn wilson(&self) -> Option<Interval> {
        let squares: usize = self.cells_by_task.values().map(|cells| cells * cells).sum();
        let (rate, count) =
            (self.fired as f64 / self.of as f64, (self.of * self.of) as f64 / squares as f64);
        let pull = Z * Z / count;
        let reach = (pull * rate * (1.0 - rate) + pull * pull / 4.0).sqrt();
        let [low, high] = [-reach, reach]
            .map(|side| (100.0 * (rate + pull / 2.0 + side) / (1.0 + pull)).clamp(0.0, 100.0));
        (self.of > 0).then_some(Interval { low, high })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_runs_of_the_same_prompts_do_not_narrow_a_rate_of_firing() {
        for runs in [1, 7] {
            let mut firings = Firings::default();
            for (task, _) in (0..10).flat_map(|task| (0..runs).map(move |run| (task, run))) {
                firings.add(&task.to_string(), Some(task < 8));
            }
            firings.add("0", None);
            // The printed tables give 49.0% to 94.3% for 8 of 10.
            let Interval { low, high } = firings.wilson().unwrap();
            assert_eq!([low, high].map(|end| (10.0 * end).round()), [490.0, 943.0]);
            assert_eq!((firings.of, firings.unknown), (10 * runs, 1));
        }
    }
}
