//! Proves a task fair, before money is spent on it.

mod leak;

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

use crate::domain::{Digest, Error, Name, Result, codes, text};
use crate::grade::{Evidence, Grader, OracleRun, review};
use crate::prepare::{Captured, Prepared, Sites, stops_sweep};
use crate::suite::{Grading, Oracle};
use crate::workspace::{Machine, Patch, Workspace};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Ok,
    AlreadyPassing,
    SolutionFails,
    Flaky,
    GraderBroken,
    Leaked,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub task: Name,
    pub status: Status,
    pub detail: String,
}

/// One prepared task.
pub struct Examiner<'a> {
    pub machine: &'a Machine,
    pub captured: &'a Captured,
    pub task: usize,
    pub prepared: &'a Prepared,
}

/// Prepares a task and checks it, running its oracle `repeats` times with and without its solution.
pub fn task(
    machine: &Machine,
    sites: &Sites,
    captured: &Captured,
    task: usize,
    repeats: u32,
) -> Result<Finding> {
    let examine = || {
        Examiner {
            machine,
            captured,
            task,
            prepared: &Prepared::new(machine, sites, captured, task)?,
        }
        .examine(repeats)
    };
    let (status, detail) = match examine() {
        Err(error) if !stops_sweep(&error) => (Status::GraderBroken, error.message),
        examined => examined?,
    };
    Ok(Finding { task: captured.suite.tasks[task].id.clone(), status, detail })
}

impl Examiner<'_> {
    fn grader(&self) -> Grader<'_> {
        let (site, snapshot) = (&self.prepared.site, &self.prepared.snapshot);
        Grader {
            machine: self.machine,
            site,
            snapshot,
            task: &self.captured.suite.tasks[self.task],
        }
    }

    fn oracle(&self, oracle: &Oracle, patch: &Patch) -> Result<OracleRun> {
        self.grader().oracle(
            oracle,
            &self.captured.blobs.load(&self.captured.tasks[self.task].oracle)?,
            patch,
        )
    }

    fn patch(&self, bytes: &[u8]) -> Result<Patch> {
        Patch::parse_as_saved(bytes, &self.prepared.snapshot.root, self.machine.scratch())
    }

    /// What would be left of these edits if an agent made them.
    fn as_an_agents(&self, solution: &Patch) -> Result<Patch> {
        let workspace = Workspace::new(self.machine, &self.prepared.site, &self.prepared.snapshot)?;
        workspace.apply(&solution.after)?;
        workspace.patch(&BTreeSet::new(), &self.prepared.ignores)
    }

    /// Advice, if Python could not import a module that is right there in the tree.
    fn unimportable(&self, run: &OracleRun) -> Option<String> {
        let output = String::from_utf8_lossy(&run.finished.stdout);
        let module =
            output.split("ModuleNotFoundError: No module named '").nth(1)?.split('\'').next()?;
        let places = ["", "src/"].map(|folder| {
            [format!("{folder}{module}.py"), format!("{folder}{module}/__init__.py")]
        });
        places.as_flattened().iter().any(|place| self.prepared.snapshot.root.join(place).exists()).then(|| {
            format!("the oracle cannot import the project's `{module}`; run it with `python -m pytest`, or `pip install -e .` in setup")
        })
    }

    /// The cheap part, which `run` does once for each binding: no edit must not pass.
    pub fn refuse_if_unfair(&self, binding: Digest, site: Digest) -> Result<()> {
        let task = self.grader().task;
        let Grading::Oracle(oracle) = &task.grading else { return self.review() };
        let key = Digest::of_json(&("fails untouched", binding, self.prepared.key, site));
        if self.machine.store.recall(key) == Some(true) {
            return Ok(());
        }
        let run = self.oracle(oracle, &Patch::default())?;
        if let Some(advice) = run.failure.as_ref().and_then(|_| self.unimportable(&run)) {
            eprintln!("warning: task {}: {advice}", task.id);
            return Ok(());
        }
        match run.failure {
            None => Err(Error::new(
                &codes::TASK_ALREADY_PASSES,
                "already-passing: the oracle passes on the untouched tree",
            )
            .hint("point `ref` at the commit before the fix, or make the oracle test the fix")),
            Some(failure) if failure.ran_nothing => {
                eprintln!(
                    "warning: task {}: no test ran on the untouched tree ({}); `wfbench check` says more",
                    task.id, failure.why
                );
                Ok(())
            }
            Some(_) => {
                self.machine.store.remember(key, &true);
                Ok(())
            }
        }
    }

    /// A review task needs labels that can be read and a patch that applies.
    fn review(&self) -> Result<()> {
        let Some(inputs) = self.captured.tasks[self.task].review else { return Ok(()) };
        review::Labels::parse(&self.captured.blobs.get(inputs.labels)?)
            .map_err(|error| error.within("review.labels"))?;
        self.patch(&self.captured.blobs.get(inputs.patch)?)
            .map(drop)
            .map_err(|error| error.within("review.patch"))
    }

    fn examine(&self, repeats: u32) -> Result<(Status, String)> {
        let task = self.grader().task;
        let Grading::Oracle(oracle) = &task.grading else {
            return self
                .review()
                .map(|()| (Status::Ok, "its patch applies and its labels are valid".into()));
        };
        let untouched = match self.repeat(oracle, &Patch::default(), repeats)? {
            Repeats::Disagree(passes) => {
                return Ok((
                    Status::Flaky,
                    format!("on the untouched tree the oracle passed {passes} of {repeats} times"),
                ));
            }
            Repeats::Agree(run) => run,
        };
        let Some(untouched_failure) = &untouched.failure else {
            return Ok((Status::AlreadyPassing, "the oracle passes on the untouched tree".into()));
        };
        let Some(path) = &task.solution else {
            if let Some(advice) = self.unimportable(&untouched) {
                return Ok((Status::GraderBroken, advice));
            }
            return Ok(match untouched_failure.ran_nothing {
                true => (Status::GraderBroken, explain(&untouched)),
                false => (
                    Status::Ok,
                    "warning: it has no `solution`, so nothing shows that it can be solved".into(),
                ),
            });
        };

        let solution = match self
            .patch(&text::read_bytes(path, self.prepared.site.limits.patch_bytes)?)
        {
            Err(error) if error.is(&codes::GIT_FAILED) => {
                return Ok((
                    Status::SolutionFails,
                    format!(
                        "{} does not apply: {error}\nhint: make it with `git diff` at the task's commit; spaces added to its lines break it",
                        path.display()
                    ),
                ));
            }
            solution => self.as_an_agents(&solution?)?,
        };
        let solved = match self.repeat(oracle, &solution, repeats)? {
            Repeats::Disagree(passes) => {
                return Ok((
                    Status::Flaky,
                    format!("with the solution the oracle passed {passes} of {repeats} times"),
                ));
            }
            Repeats::Agree(run) => run,
        };
        match &solved.failure {
            Some(failure) if failure.ran_nothing => {
                return Ok((Status::GraderBroken, explain(&solved)));
            }
            Some(_) => {
                return Ok((
                    Status::SolutionFails,
                    format!("with the solution, {}{}", explain(&solved), self.suspicion(&solved)),
                ));
            }
            None => {}
        }
        if let Some(command) = &task.verify {
            let finished = self.grader().command(command, &solution.after, &Evidence::new())?;
            if !finished.ending.is_success() {
                return Ok((Status::SolutionFails, finished.describe("with the solution, verify")));
            }
        }
        Ok(match leak::find(self, &solution)? {
            Some(place) => (Status::Leaked, format!("{place} holds what the solution adds")),
            None => (Status::Ok, "the oracle fails untouched and passes with the solution".into()),
        })
    }

    fn repeat(&self, oracle: &Oracle, patch: &Patch, repeats: u32) -> Result<Repeats> {
        let first = self.oracle(oracle, patch)?;
        let mut passes = u32::from(first.failure.is_none());
        for _ in 1..repeats {
            passes += u32::from(self.oracle(oracle, patch)?.failure.is_none());
        }
        Ok(if passes == 0 || passes == repeats {
            Repeats::Agree(first.into())
        } else {
            Repeats::Disagree(passes)
        })
    }

    /// The usual reasons for which a true fix fails.
    fn suspicion(&self, solved: &OracleRun) -> String {
        let setup = self.grader().task.setup.as_deref().unwrap_or_default();
        let installs_a_copy = setup.split(['&', ';', '\n']).any(|command| {
            let has = |wanted: fn(&str) -> bool| {
                command.split_whitespace().map(|word| word.trim_matches(['"', '\''])).any(wanted)
            };
            has(|word| word == "install")
                && has(|word| word == "." || word.starts_with(".["))
                && !has(|word| word == "-e" || word == "--editable")
        });
        if let Some(advice) = self.unimportable(solved) {
            format!("\nhint: {advice}")
        } else if let Some(path) = solved.ignored.first() {
            format!("\nhint: its edit to {path} was ignored; `oracle.allow` lets it count")
        } else if installs_a_copy {
            "\nhint: setup installs a copy of the project, which no patch changes; make the install editable (`pip install -e .`)".into()
        } else {
            String::new()
        }
    }
}

enum Repeats {
    Agree(Box<OracleRun>),
    /// With the number of passes.
    Disagree(u32),
}

fn explain(run: &OracleRun) -> String {
    let why = run.failure.as_ref().map_or("", |failure| &failure.why);
    [why, &run.finished.tail()].join(":\n").trim_end_matches([':', '\n']).to_owned()
}
