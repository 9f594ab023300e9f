//! Explains why a correct fix fails a task's oracle, or would fail it.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::validator::HiddenTests;
use super::{TaskStatus, TaskValidator, Unfair};
use crate::model::{Changes, Entry, RelPath, Result};
use crate::sandbox::workspace::Patch;
use crate::sys::safe_fs::{Dir, FileLabel, Kind, Walk};
use crate::task::grade::{Evidence, MissingRunner, OracleRun};
use crate::task::languages::{self, LANGUAGES, Language, ProjectInstall, any_of};
use crate::task::text_search::TextSearch;

const ADD_SOLUTION: &str = "Or give the task a `solution`, to show that it can be solved as it is";

static MISSING_PACKAGE: LazyLock<Regex> =
    LazyLock::new(|| any_of(languages::all(|language| language.missing_package_errors)));

pub(super) fn of_failed_solution(validator: &TaskValidator, solved: &OracleRun) -> Result<Unfair> {
    let mut unfair = failed(solved, "with the solution");
    if let Some(gap) = validator.task.gaps.first() {
        let why = format!("{gap}; {}", unfair.why);
        return Ok(Unfair { status: TaskStatus::Incomplete, why, ..unfair }.hint(gap.remedy()));
    }
    let ignored = || {
        let path = solved.ignored.first()?;
        Some(format!(
            "the solution's edit to {path} was ignored. Add that path to `oracle.allow` to make it count"
        ))
    };
    unfair.hint = match unimportable(validator, solved)? {
        Some((why, remedy)) => Some(format!("{why}; {remedy}")),
        None => ignored().or_else(|| Some(installed_copy(validator)?.1.copy_hint.into())),
    };
    Ok(unfair)
}

/// Looks for signs that no patch could pass. Without a solution, any such sign makes the task
/// unfair.
pub(super) fn without_solution(
    validator: &TaskValidator,
    tests: HiddenTests,
    untouched: &OracleRun,
) -> Result<Option<Unfair>> {
    let failure = failed(untouched, "on the untouched tree");
    let (unfair, remedy) = if let Some(gap) = validator.task.gaps.first() {
        (Unfair::new(TaskStatus::Incomplete, gap.to_string()), gap.remedy())
    } else if let Some((why, remedy)) = unimportable(validator, untouched)? {
        (Unfair::new(TaskStatus::GraderBroken, why), remedy.into())
    } else if failure.status == TaskStatus::GraderBroken {
        (
            failure,
            "make the oracle's command run its tests (`wfbench check` shows its output)".into(),
        )
    } else if let Some(program) = lacked_by_verify(validator)? {
        let why = format!("verify cannot find `{program}`");
        (Unfair::new(TaskStatus::GraderBroken, why), "install it in `setup`".into())
    } else if let Some((language, install)) = installed_copy(validator)
        && ignores_the_tree(validator, (language, install), tests, untouched)?
    {
        let why = "the oracle's result is the same when the project's code cannot be imported";
        (Unfair::new(TaskStatus::GraderBroken, why), install.copy_hint.into())
    } else {
        return Ok(None);
    };
    Ok(Some(unfair.hint(format!("{remedy}. {ADD_SOLUTION}"))))
}

fn failed(run: &OracleRun, how: &str) -> Unfair {
    let (why, ran_nothing) =
        run.failure.as_ref().map_or(("", false), |it| (&it.why, it.ran_nothing));
    let unfair = match ran_nothing {
        true => Unfair::new(TaskStatus::GraderBroken, format!("no test ran {how}: {why}")),
        false => Unfair::new(TaskStatus::SolutionFails, format!("{how}, {why}")),
    };
    Unfair { output: run.finished.tail(), ..unfair }
}

fn lacked_by_verify(validator: &TaskValidator) -> Result<Option<String>> {
    let Some(command) = &validator.task.spec.definition.verify else { return Ok(None) };
    let finished = validator.grader().command(command, &Changes::new(), &Evidence::new())?;
    let Some(missing) = MissingRunner::of(validator.grader(), command, &finished) else {
        return Ok(None);
    };
    let program = missing.never_installed(validator.grader(), command, &BTreeSet::new())?;
    Ok(program.or(missing.tool()).map(str::to_owned))
}

/// The cause and the remedy, if the oracle lacked the project or one of its dependencies.
fn unimportable(
    validator: &TaskValidator,
    run: &OracleRun,
) -> Result<Option<(String, &'static str)>> {
    let found = MISSING_PACKAGE.captures(&run.output);
    let Some(module) = found.and_then(|found| found.iter().skip(1).flatten().next()) else {
        return Ok(None);
    };
    let (module, snapshot) = (module.as_str(), &validator.task.spec.snapshot);
    let has_own_package = |install: &&ProjectInstall| {
        (install.package_paths)(module).iter().any(|path| snapshot.root.join(path).exists())
    };
    let mut installs = LANGUAGES.iter().filter_map(|language| language.project_install.as_ref());
    if let Some(install) = installs.find(has_own_package) {
        let why = format!("the oracle cannot import the project's `{module}`");
        return Ok(Some((why, install.import_hint)));
    }
    // The task may be to write that module, or to do without it.
    if validator.task.spec.definition.prompt.to_lowercase().contains(&module.to_lowercase()) {
        return Ok(None);
    }
    let uses = [format!("import {module}"), format!("from {module}"), format!("\"{module}\":")];
    let uses = TextSearch::new(uses);
    let is_tracked =
        |path: &RelPath| !path.touches_git() && !path.is_under_any(&snapshot.untracked);
    let is_dependency = !uses.in_tree(&snapshot.root, is_tracked)?.is_empty();
    let why = format!("the oracle cannot import `{module}`, which the project uses");
    Ok(is_dependency.then_some((why, "install it in `setup`")))
}

/// The language whose project the task's setup installs as a copy, if any.
fn installed_copy(
    validator: &TaskValidator,
) -> Option<(&'static Language, &'static ProjectInstall)> {
    let setup = validator.task.spec.definition.setup.as_deref()?;
    LANGUAGES.iter().find_map(|language| {
        let install = language.project_install.as_ref()?;
        (install.installs_copy)(setup).then_some((language, install))
    })
}

/// Breaks every source file of one language, to see whether the oracle notices.
fn ignores_the_tree(
    validator: &TaskValidator,
    (language, install): (&Language, &ProjectInstall),
    tests: HiddenTests,
    untouched: &OracleRun,
) -> Result<bool> {
    const MARK: &str = "broken-by-wfbench";
    let (snapshot, mut patch) = (&validator.task.spec.snapshot, Patch::default());
    Dir::open(&snapshot.root, FileLabel::CACHED)?.walk(|found| {
        let path = found.path;
        if path.touches_git() || snapshot.untracked.contains(path) {
            return Ok(Walk::Skip);
        }
        if found.meta.kind == Kind::File && language.is_source(path) {
            patch.before.insert(path.clone(), found.entry(u64::MAX)?);
            patch.after.insert(path.clone(), Some(Entry::file((install.failing_source)(MARK))));
        }
        Ok(Walk::Enter)
    })?;
    let broken = validator.run(tests, &patch)?;
    let is_same = broken.summaries == untouched.summaries && !broken.output.trim().is_empty();
    Ok(!patch.after.is_empty() && is_same && !broken.output.contains(MARK))
}
