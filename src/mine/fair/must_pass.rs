//! Chooses the tests that decide a task.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::search::grep;
use super::steady::{COUNTS_CORES, Steadiness, has_parameter, is_timed};
use crate::mine::candidate::Candidate;
use crate::mine::change::{Change, File};
use crate::mine::paths::Role;
use crate::mine::reason::{MineResult, Reason};
use crate::mine::tester::TestRun;
use crate::model::Result;
use crate::sys::git::Repo;

pub struct MustPass {
    /// The tests that fail without the fix. There is at least one.
    pub new: Vec<String>,
    pub old: Vec<String>,
}

impl MustPass {
    /// From one run of the tests without the fix, and two with it.
    pub fn choose(
        repo: &Repo,
        candidate: &Candidate,
        before: &TestRun,
        [after, again]: [&TestRun; 2],
    ) -> MineResult<Self> {
        let change = &candidate.change;
        let mut tests: Vec<&String> = after.passed.intersection(&again.passed).collect();
        // Keeps the tests that are fair, and drops the commit if none of those shows the change.
        let keep = |tests: &mut Vec<&String>, is_fair: &dyn Fn(&str) -> bool, reason: Reason| {
            let shown_by = tests.iter().copied().find(|test| !before.passed.contains(*test));
            tests.retain(|test| is_fair(test));
            match shown_by {
                None => Err(Reason::Flaky.because(&again.output)),
                Some(test) if tests.iter().all(|test| before.passed.contains(*test)) => {
                    Err(reason.because(test))
                }
                Some(_) => Ok(()),
            }
        };
        let doctests = Doctests::of(change);
        keep(&mut tests, &|test| !doctests.include(test), Reason::PrivateTests)?;

        let sources = change.test_edits().map(|edit| edit.after.as_str()).collect();
        let steadiness = Steadiness::new(sources, Timestamp::now());
        let cores = crate::model::cores();
        let may_count_cores = tests.iter().any(|test| has_parameter(test, cores))
            && tests_count_cores(repo, &candidate.commit.id)?;
        let is_steady = |test: &str| {
            steadiness.is_steady(test) && !(may_count_cores && has_parameter(test, cores))
        };
        keep(&mut tests, &is_steady, Reason::UnsteadyName)?;

        let (mut old, new): (Vec<String>, _) =
            tests.into_iter().cloned().partition(|test| before.passed.contains(test));
        old.retain(|test| !is_timed(test));
        Ok(Self { new, old })
    }
}

fn tests_count_cores(repo: &Repo, commit: &str) -> Result<bool> {
    let search = ["-l", "-E", COUNTS_CORES, commit, "--", ":(icase)*test*", ":(icase)*spec*"];
    Ok(!grep(repo, &search, b"")?.is_empty())
}

/// The doctests in the solution's files. Another fix has other doctests, or none.
struct Doctests {
    solution: BTreeSet<String>,
    tests: BTreeSet<String>,
}

impl Doctests {
    fn of(change: &Change) -> Self {
        let holds_doctests = |file: &&File| file.text.after.contains(">>> ");
        let solution = change.solution().filter(holds_doctests).flat_map(module_names).collect();
        Self { solution, tests: change.with(Role::Test).flat_map(module_names).collect() }
    }

    fn include(&self, test: &str) -> bool {
        let is_in = |modules: &BTreeSet<String>| modules.iter().any(|it| test.starts_with(it));
        is_in(&self.solution) && !is_in(&self.tests)
    }
}

/// How the name of a test in `file` may start, from whichever folder the runner starts in.
fn module_names(file: &File) -> Vec<String> {
    let path = file.path.with_extension("");
    let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
    (0..parts.len()).map(|start| parts[start..].join(".") + ".").collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_doctest_is_known_by_the_file_that_holds_it() {
        let doctests = Doctests::of(&Change::of(&[
            ("src/calc/sum.py", "", ">>> _total(1)\n"),
            ("docs/usage.rst", "", ">>> add(1)\n"),
            ("tests/test_sum.py", "", ">>> add(2)\n"),
        ]));
        assert!(doctests.include("src.calc.sum.calc.sum._total"));
        assert!(doctests.include("docs.usage.rst.usage.rst"));
        assert!(!doctests.include("tests.test_sum.test_add"));
    }
}
