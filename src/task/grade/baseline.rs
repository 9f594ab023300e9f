//! Compares a passing run with the runs that proved the task fair.
//!
//! The code under test runs in the runner's process, so it can choose the exit code. A log can be
//! forged too, so this check can turn a pass into a failure but never the reverse.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::OracleRun;
use crate::model::pattern;
use crate::model::text::counted;
use crate::suite::Oracle;
use crate::task::languages::Sign;
use crate::task::runners::junit::TestStatus;
use crate::task::runners::log::Summary;

/// A command that prints its log only on failure, such as `pytest > log || cat log`.
static QUIET_ON_SUCCESS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)(?:>[^&]|\$\().*\|\|.*\b(?:cat|tail|echo|printf)\b"));

/// What the oracle did on the untouched tree, and with the solution if the task has one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Baseline {
    /// Whether the oracle found its runner on the untouched tree. It need not, if the task is to
    /// write the program that the oracle starts.
    pub has_runner: bool,
    /// `None` if no known runner printed a summary.
    summary: Option<Summary>,
    /// From the JUnit file: the tests that failed on the untouched tree.
    failing: BTreeSet<String>,
    /// The objections would count against a correct fix too, so they are not raised.
    is_unreliable: bool,
    /// The solution raises these too, so they say nothing about a patch to this task.
    usual: BTreeSet<Doubt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Doubt {
    Code(Sign),
    SomeSkipped,
    NoMorePassed,
}

impl Baseline {
    /// `solved` is a passing run with the task's solution.
    pub fn new(oracle: &Oracle, untouched: &OracleRun, solved: Option<&OracleRun>) -> Self {
        // Where the untouched tree does not even build, the solution shows which runner to expect.
        let runner = solved.and_then(|run| Some(run.summaries.last()?.runner.clone()));
        let expected =
            runner.map(|runner| Summary { runner, number: 1, failed: 1, ..Summary::default() });
        let failing = untouched.tests.iter().flatten().filter(|(_, it)| **it == TestStatus::Failed);
        let mut baseline = Self {
            has_runner: untouched.missing_runner.is_none(),
            summary: untouched.summaries.last().cloned().or(expected),
            // `must_pass` says which tests matter, and then no other test does.
            failing: (failing.filter(|_| oracle.must_pass.is_empty()))
                .map(|(name, _)| name.clone())
                .collect(),
            ..Self::default()
        };
        match solved {
            Some(solved) => {
                baseline.is_unreliable = baseline.objection(solved).is_some();
                baseline.usual = baseline.doubts(solved).map(|(doubt, _)| doubt).collect();
            }
            None => {
                baseline.is_unreliable =
                    baseline.summary.is_some() && QUIET_ON_SUCCESS.is_match(&oracle.command);
            }
        }
        baseline
    }

    /// Why a run that exited with status 0 still does not pass.
    pub fn objection(&self, run: &OracleRun) -> Option<String> {
        if self.is_unreliable {
            return None;
        }
        let skipped_all = !self.failing.is_empty() && self.skipped(run) == self.failing.len();
        self.objection_to_log(run).or_else(|| {
            skipped_all.then(|| "it skipped the tests that fail on the untouched tree".into())
        })
    }

    fn objection_to_log(&self, run: &OracleRun) -> Option<String> {
        let Some(now) = self.summary_of(run) else {
            let runner = &self.summary.as_ref()?.runner;
            return Some(format!("{runner} stopped before it printed its summary"));
        };
        let was_failing = self.summary.as_ref().is_some_and(|before| before.failed > 0);
        let is_contradicted = match &run.tests {
            // With `must_pass`, some tests may fail. The log and the file then both say so.
            Some(tests) => now.passed == 0 || !tests.values().any(|it| *it == TestStatus::Failed),
            None => was_failing,
        };
        let Summary { runner, failed, .. } = now;
        if now.is_cut_short {
            return Some(format!("{runner} stopped before it had run all of its tests"));
        }
        if *failed > 0 && is_contradicted {
            return Some(format!("{runner} reported that {} failed", counted(*failed, "test")));
        }
        let (before, now) = self.before_and_now(run)?;
        if now.passed <= before.passed && now.skipped > before.skipped {
            Some(format!("{runner} skipped the tests that fail on the untouched tree"))
        } else {
            (now.passed == 0).then(|| format!("{runner} reported that no test passed"))
        }
    }

    /// Reasons to read the patch of a run that passed. They name no test, so they can be published.
    pub fn flags(&self, run: &OracleRun) -> Vec<String> {
        let unusual = self.doubts(run).filter(|(doubt, _)| !self.usual.contains(doubt));
        unusual.map(|(_, why)| why).collect()
    }

    fn doubts(&self, run: &OracleRun) -> impl Iterator<Item = (Doubt, String)> {
        let in_code = (run.signs.iter())
            .map(|(sign, path)| (Doubt::Code(*sign), format!("{path} {}", sign.describe())));
        let (some_skipped, no_more_passed) = match (&run.tests, self.before_and_now(run)) {
            (Some(_), _) => (self.skipped(run) > 0, false),
            (None, Some((before, now))) => (
                now.skipped > before.skipped && total(now) == total(before),
                now.passed <= before.passed,
            ),
            (None, None) => (false, false),
        };
        let in_results = [
            (some_skipped, Doubt::SomeSkipped, "tests that ran on the untouched tree were skipped"),
            (
                no_more_passed,
                Doubt::NoMorePassed,
                "no more tests passed than on the untouched tree",
            ),
        ];
        let in_results = in_results.into_iter().filter(|(holds, ..)| *holds);
        in_code.chain(in_results.map(|(_, doubt, why)| (doubt, why.to_owned())))
    }

    /// How many of the tests that failed on the untouched tree `run` skipped.
    fn skipped(&self, run: &OracleRun) -> usize {
        let status = |name: &String| run.tests.as_ref()?.get(name).copied();
        self.failing.iter().filter(|name| status(name) == Some(TestStatus::Skipped)).count()
    }

    fn summary_of<'a>(&self, run: &'a OracleRun) -> Option<&'a Summary> {
        let before = self.summary.as_ref();
        run.summaries.iter().rfind(|now| before.is_none_or(|before| before.runner == now.runner))
    }

    /// Two summaries of the same tests, of which the first has a failure. In `pytest a && pytest b`,
    /// the last summary is of `a` before the fix, and of `b` after it.
    fn before_and_now<'a>(&'a self, run: &'a OracleRun) -> Option<(&'a Summary, &'a Summary)> {
        let pair = self.summary.as_ref().zip(self.summary_of(run));
        pair.filter(|(before, now)| before.failed > 0 && before.number == now.number)
    }
}

fn total(summary: &Summary) -> u64 {
    summary.passed.saturating_add(summary.failed).saturating_add(summary.skipped)
}
