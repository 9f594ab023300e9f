//! Proves in a sandbox that a commit is a fair task, and finds the tests that decide it.

use jiff::Timestamp;

use super::candidate::{Candidate, FailureClues, MiningSource};
use super::draft::DraftTask;
use super::fair::{MustPass, other_machine};
use super::journal::Record;
use super::output::SuiteFolder;
use super::reason::{Dropped, MineResult, Reason, Stop};
use super::skips;
use super::tester::{TestRun, Tester};
use crate::model::{Digest, FileSet};
use crate::suite::{Limits, Suite};

/// A longer list of tests goes in a file of its own, to keep the suite readable.
const LISTED_TESTS: usize = 20;

pub struct CommitValidator<'a> {
    pub source: &'a MiningSource,
    pub output: &'a SuiteFolder,
    pub tester: &'a Tester,
    pub keep_thin: bool,
}

impl CommitValidator<'_> {
    /// On success, the task is in the suite.
    pub fn validate(&self, place: usize, candidate: &Candidate) -> MineResult<()> {
        let (output, id) = (self.output, &candidate.id);
        if output.had_task_from(&candidate.commit) {
            return Ok(());
        }
        if output.once_had_task_from(&candidate.commit) {
            return Err(Reason::Removed.into());
        }
        candidate.refuse_unfair(self.keep_thin)?;
        let proven = self.prove_once(candidate);
        if proven.is_err() {
            output.unstage(id)?;
        }
        Ok(output.add(place, &proven?)?)
    }

    /// Skips the sandbox if the journal shows that the same task has already failed.
    fn prove_once(&self, candidate: &Candidate) -> MineResult<DraftTask> {
        let (draft, clues) = candidate.draft(self.source)?;
        let oracle = candidate.change.oracle();
        require_within_limits(&oracle, &self.output.suite.settings.limits)?;
        candidate.refuse_leaks(self.source, &self.output.suite)?;
        self.output.stage(&draft.id, &oracle, &candidate.solution_patch(self.source)?)?;
        let suite = self.output.load(&draft)?;

        let (settings, files) = (&suite.settings, Digest::of_files(&oracle));
        let inputs = (&suite.tasks, files, &settings.sandbox, settings.limits, self.source.machine);
        let inputs = Digest::of_json(&inputs);
        if let Some(why) = self.output.journal.dropped.get(&inputs) {
            return Err(why.clone().into());
        }
        match self.prove(candidate, &clues, draft, &suite) {
            Err(Stop::Dropped(mut why)) if why.reason.is_decided_by_tests() => {
                let has_failures =
                    matches!(why.reason, Reason::SolutionFails | Reason::AlreadyPassing)
                        && !why.detail.is_empty();
                if let Some(name) = clues.new_dependency.filter(|_| has_failures) {
                    why = Reason::NewDependency.because(format!("{name}\n{}", why.detail));
                }
                // A skip says what the machine lacks, and the user may well install that.
                if why.reason != Reason::Skipped {
                    self.output.journal.record(Record::Dropped { inputs, why: why.clone() })?;
                }
                Err(why.into())
            }
            outcome => outcome,
        }
    }

    fn prove(
        &self,
        candidate: &Candidate,
        clues: &FailureClues,
        mut draft: DraftTask,
        suite: &Suite,
    ) -> MineResult<DraftTask> {
        let mut task = self.tester.prepare(suite)?;
        let solution = candidate.solution_patch(self.source)?;
        let after = task.hidden_tests(&solution)?;
        if !after.passed.is_empty() {
            task.expect_runs_like(after.took);
        }
        let before = task.hidden_tests(b"")?;
        let shows_nothing = !after.gains_on(&before);
        if shows_nothing && let Some(why) = skips::of_own_tests(&candidate.change, &after) {
            return Err(why.into());
        }
        // If no test passes before the commit, the commit may only have repaired the build.
        if let Some(command) = clues.own_tests.as_ref().filter(|_| before.passed.is_empty()) {
            let own = task.own_tests(command)?;
            if own.passed.is_empty() {
                return Err(Reason::ParentBroken.because(own.output).into());
            }
        }
        if shows_nothing {
            return Err(candidate.private_tests().unwrap_or(no_difference(&before, after)).into());
        }
        // Without a result for each test, one test that depends on the time zone would drop them all.
        let elsewhere = draft.commands.test.junit.as_ref().map(|_| other_machine(Timestamp::now()));
        let again = task.hidden_tests_after(elsewhere, &solution)?;
        let MustPass { new, old } =
            MustPass::choose(&self.source.repo, candidate, &before, [&after, &again])?;

        if draft.commands.test.junit.is_some() {
            // The tests that show the change come first.
            draft.must_pass = [&new[..], &old].concat();
            if draft.must_pass.len() > LISTED_TESTS {
                let rest = draft.must_pass.split_off(new.len().min(LISTED_TESTS));
                draft.must_pass_file = Some(self.output.stage_list(&draft.id, &rest)?);
            }
        }
        self.tester.check(&self.output.load(&draft)?)?;
        Ok(draft)
    }
}

/// The reason to drop a commit that makes no further test pass.
fn no_difference(before: &TestRun, after: TestRun) -> Dropped {
    // A few tests often fail in every sandbox. That is not the commit's fault.
    let passes = !after.passed.is_empty() && after.failed.is_subset(&before.failed);
    match after.failed.first() {
        Some(test) if passes => Reason::AlreadyPassing.because(format!("{test} fails either way")),
        None if passes => Reason::AlreadyPassing.because(""),
        _ => Reason::SolutionFails.because(after.output),
    }
}

fn require_within_limits(oracle: &FileSet, limits: &Limits) -> MineResult<()> {
    let sizes = || oracle.values().map(|entry| entry.bytes().len() as u64);
    let measures = [
        ("oracle_file", sizes().max().unwrap_or(0), limits.oracle_file_bytes),
        ("oracle_files", oracle.len() as u64, limits.oracle_files),
        ("oracle_total", sizes().sum(), limits.oracle_total_bytes),
    ];
    match measures.iter().find(|(_, size, limit)| size > limit) {
        Some((key, size, _)) => {
            Err(Reason::TooLarge.because(format!("its tests need limits.{key} of {size}")).into())
        }
        None => Ok(()),
    }
}
