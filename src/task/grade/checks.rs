//! Makes a task's checks on one piece of work, and says what they mean for its `expect`.

use std::collections::BTreeMap;

use regex::Regex;

use super::conduct::Conduct;
use super::{Baseline, Evidence, Grader, MissingRunner};
use crate::model::check::{CheckOutcome, CheckResult};
use crate::model::row::ArtifactKind;
use crate::model::{Changes, RelPath, Result};
use crate::sandbox::{self, Ending};
use crate::suite::{Check, CheckKind};
use crate::sys::content::Content;

/// The exit code of a command whose rule does not apply. Automake and Meson skip a test by it too.
const NOT_APPLICABLE: i32 = 77;
/// This much of the end of a command's output is saved.
pub const KEPT_OUTPUT: usize = 256 << 10;

/// What an agent left behind. A solution or an idle agent can stand in its place.
pub struct Work<'a> {
    pub changes: &'a Changes,
    /// The patch, the transcript, the plan and the review, as far as there are any.
    pub evidence: Evidence<'a>,
    pub reply: &'a str,
    pub conduct: &'a Conduct,
}

#[derive(Clone, Copy)]
pub struct Checker<'a> {
    pub grader: Grader<'a>,
    pub baseline: &'a Baseline,
}

#[derive(Default)]
pub struct Checked {
    pub outcomes: BTreeMap<String, CheckOutcome>,
    /// What each check found and printed, under a line that names the check.
    pub printed: Vec<u8>,
    /// The ending of the task's `build`, if that failed. No command could then begin.
    pub failed_build: Option<Ending>,
}

impl Checker<'_> {
    /// Every entry of the task's `expect` and `checks`.
    pub fn all(&self, work: &Work) -> Result<Checked> {
        self.each(self.grader.task.definition.all_checks(), work)
    }

    pub fn each<'c>(
        &self,
        checks: impl IntoIterator<Item = &'c Check>,
        work: &Work,
    ) -> Result<Checked> {
        let mut checked = Checked::default();
        for check in checks {
            let (mut outcome, output) = self.one(check, work, &mut checked.failed_build)?;
            if outcome.result == CheckResult::NotApplicable
                && !self.grader.task.definition.may_not_apply(check)
            {
                outcome.result = CheckResult::Fail;
            }
            let output = sandbox::tail(&output, KEPT_OUTPUT);
            let end = if output.is_empty() || output.ends_with(b"\n") { "" } else { "\n" };
            let heading = format!("==> {} {}\n", check.name, outcome.why);
            checked.printed.extend([heading.as_bytes(), output, end.as_bytes()].concat());
            checked.outcomes.insert(check.name.to_string(), outcome);
        }
        Ok(checked)
    }

    /// Returns the outcome, and any output to save with it.
    fn one(
        &self,
        check: &Check,
        work: &Work,
        failed_build: &mut Option<Ending>,
    ) -> Result<(CheckOutcome, Vec<u8>)> {
        if let Some(outcome) = work.conduct.lacks_work_for(check) {
            return Ok((outcome, Vec::new()));
        }
        let outcome = match &check.kind {
            CheckKind::Command(command) => return self.command(command, work, failed_build),
            // The sweep asks the judge later, once the cell's work is saved.
            CheckKind::Judge(_) => CheckResult::Unknown.because("is left to the judge"),
            CheckKind::Reply(pattern) => find(pattern, work.reply),
            CheckKind::Skill(name) => work.conduct.skill(name, true),
            CheckKind::NoSkill(name) => work.conduct.skill(name, false),
            CheckKind::Tool(name) => work.conduct.tool(name, true),
            CheckKind::NoTool(name) => work.conduct.tool(name, false),
        };
        Ok((outcome, Vec::new()))
    }

    /// A command that never began, or that lacks its program, says nothing about the work.
    fn command(
        &self,
        command: &str,
        work: &Work,
        failed_build: &mut Option<Ending>,
    ) -> Result<(CheckOutcome, Vec<u8>)> {
        if let Some(ending) = failed_build {
            return Ok((CheckResult::Unknown.because(ending.to_string()), Vec::new()));
        }
        let [reply, nothing] = [work.reply.into(), Vec::new()].map(Content::Held);
        let (mut given, patch) = (work.evidence.clone(), ArtifactKind::Patch.file_name());
        given.entry("WFBENCH_PATCH").or_insert((RelPath::literal(patch), &nothing));
        let transcript = RelPath::literal(ArtifactKind::Transcript.file_name());
        given.entry("WFBENCH_TRANSCRIPT").or_insert((transcript, &nothing));
        given.insert("WFBENCH_REPLY", (RelPath::literal("reply.txt"), &reply));
        let finished = self.grader.command(command, work.changes, &given)?;

        let (ending, written) = (&finished.ending, &self.baseline.written_programs);
        let outcome = if ending.is_failed_build() {
            *failed_build = Some(ending.clone());
            CheckResult::Unknown.because(ending.to_string())
        } else if *ending == Ending::Exited(NOT_APPLICABLE) {
            CheckResult::NotApplicable.because(ending.to_string())
        } else if let Some(missing) = MissingRunner::of(self.grader, command, &finished)
            && let Some(program) = missing.never_installed(self.grader, command, written)?
        {
            CheckResult::Unknown.because(format!("cannot find `{program}`"))
        } else {
            CheckResult::from(ending.is_success()).because(ending.to_string())
        };
        Ok((outcome, finished.stdout))
    }
}

fn find(pattern: &str, reply: &str) -> CheckOutcome {
    match Regex::new(pattern).map(|pattern| pattern.is_match(reply)) {
        Ok(true) => CheckResult::Pass.because("found its pattern in the reply"),
        Ok(false) if reply.trim().is_empty() => CheckResult::Fail.because("found no reply"),
        Ok(false) => CheckResult::Fail.because("did not find its pattern in the reply"),
        Err(_) => CheckResult::Unknown.because("is not a regular expression"),
    }
}

/// Whether a task's `expect` holds. Each text says why not.
#[derive(Debug, PartialEq)]
pub enum Expectation {
    Met,
    Failed(String),
    Unknown(String),
}

impl Expectation {
    /// An entry that does not apply is set aside, but some entry must pass.
    pub fn of(expect: &[Check], outcomes: &BTreeMap<String, CheckOutcome>) -> Self {
        let unmade = CheckResult::Unknown.because("was not made");
        let with = |result: CheckResult| {
            let told = expect.iter().filter_map(|Check { name, .. }| {
                let outcome = outcomes.get(&**name).unwrap_or(&unmade);
                (outcome.result == result).then(|| format!("{name} {}", outcome.why))
            });
            Some(Vec::from_iter(told).join("; ")).filter(|told| !told.is_empty())
        };
        match [CheckResult::Fail, CheckResult::Unknown, CheckResult::Pass].map(with) {
            [Some(why), ..] => Self::Failed(why),
            [None, Some(why), _] => Self::Unknown(why),
            [None, None, Some(_)] => Self::Met,
            [None, None, None] => Self::Failed("no entry of `expect` applied to this work".into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fail_outranks_an_unknown_and_some_entry_must_pass() {
        use CheckResult::{Fail, NotApplicable, Pass, Unknown};
        let of = |results: [CheckResult; 2]| {
            let kinds = ["a", "b"].map(|name| CheckKind::Tool(name.into()));
            let expect = kinds.map(|kind| Check { name: kind.default_name(), kind, section: None });
            let names = expect.iter().map(|check| check.name.to_string());
            Expectation::of(&expect, &names.zip(results.map(|it| it.because("why"))).collect())
        };
        assert_eq!(of([Pass, NotApplicable]), Expectation::Met);
        assert_eq!(of([Unknown, Fail]), Expectation::Failed("tool-b why".into()));
        assert_eq!(of([Unknown, Pass]), Expectation::Unknown("tool-a why".into()));
        assert!(matches!(of([NotApplicable, Unknown]), Expectation::Unknown(_)));
        assert!(matches!(of([NotApplicable, NotApplicable]), Expectation::Failed(_)));
    }
}
