//! Tells a command that could not start its tests from one whose tests failed.

use std::sync::LazyLock;

use regex::Regex;

use super::{Evidence, Grader};
use crate::model::{Changes, Result, pattern};
use crate::sandbox::{Ending, Finished};
use crate::task::languages::{self, is_runner_name};
use crate::task::runners::log::{self, Log};

/// Programs that start tests, in languages that have no record in `task::languages`.
const OTHER_RUNNERS: [&str; 12] = [
    "make", "just", "ctest", "cmake", "mvn", "gradle", "dotnet", "bundle", "rspec", "phpunit",
    "tox", "bats",
];

/// As dash, bash, make and `wfbench guest test run` say it.
static NOT_FOUND: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?m)^(?:\S+: (?:line )?(?:[0-9]+: )?)?([\w.+-]+): (?:command )?not found$",
        r"|^make\S*: ([\w.+-]+): No such file or directory$",
    ))
});

/// As `python -m` says it. An import that fails puts the name in quotes.
static NO_MODULE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m): No module named (\w+)$"));

/// A sign, in a command's exit code or output, that the command lacked a program or a file.
///
/// The patch may be the cause, and the code under test may have printed the message.
#[derive(Debug, PartialEq)]
pub struct MissingRunner {
    /// The program, if it is one that must be installed and that no patch would supply.
    pub program: Option<String>,
}

impl MissingRunner {
    pub(super) fn find(command: &str, ending: &Ending, output: &str, log: &Log) -> Option<Self> {
        let not_found = NOT_FOUND.captures_iter(output);
        let names = not_found.filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()));
        let names: Vec<&str> = names.collect();
        let mut messages = languages::all(|language| language.missing_runner_messages);
        let is_first_word = |name: &&str| command.split_whitespace().next() == Some(name);
        let is_runner = |name: &&&str| is_runner_name(name) || OTHER_RUNNERS.contains(name);
        let module = NO_MODULE.captures(output).and_then(|found| Some(found.get(1)?.as_str()));
        let program = names.iter().chain(&module).find(is_runner);
        // If a runner reported, such a message is more likely part of a test's output.
        let is_missing = matches!(ending, Ending::Exited(126 | 127))
            || log.summaries.is_empty()
                && (program.is_some()
                    || names.iter().any(is_first_word)
                    || output.contains("sh: 0: cannot open")
                    || messages.any(|message| output.contains(message)));
        is_missing.then(|| Self { program: program.map(|name| (*name).to_owned()) })
    }

    /// For a command other than the oracle.
    pub fn of(command: &str, finished: &Finished) -> Option<Self> {
        if finished.ending.is_success() {
            return None;
        }
        let output = log::plain(&finished.stdout);
        Self::find(command, &finished.ending, &output, &Log::read(&output, &|_| false))
    }

    /// The program, if `command` starts it and the untouched tree lacks it too.
    pub fn never_installed(&self, grader: Grader, command: &str) -> Result<Option<&str>> {
        let Some(program) = self.program.as_deref() else { return Ok(None) };
        let Some(probe) = probe(command, program) else { return Ok(None) };
        let found = grader.command(&probe, &Changes::new(), &Evidence::new())?;
        Ok((!found.ending.is_success()).then_some(program))
    }
}

/// A command that fails only if `command` could not find `program`. `None` if `command` may look in
/// a place of its own, as `npx` does.
fn probe(command: &str, program: &str) -> Option<String> {
    let mut parts = command.split([';', '&', '|', '(', ')', '\n']).map(str::trim);
    let changes_search = |part: &str| {
        part.contains("PATH=") || part.starts_with(". ") || part.starts_with("source ")
    };
    if parts.clone().any(changes_search) {
        return None;
    }
    parts.find_map(|part| {
        let words = Vec::from_iter(part.split_whitespace().skip_while(|word| word.contains('=')));
        match words[..] {
            [first, ..] if first == program => Some(format!("command -v {program}")),
            [python, "-m", module, ..] if module == program => {
                Some(format!("! {python} -c 'import {program}' 2>&1 | grep 'No module'"))
            }
            _ => None,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(command: &str, code: i32, output: &str) -> Option<Option<String>> {
        let log = Log::read(output, &|_| false);
        MissingRunner::find(command, &Ending::Exited(code as _), output, &log).map(|it| it.program)
    }

    #[test]
    fn a_missing_runner_is_found_whatever_exit_code_the_command_makes_of_it() {
        let jest = Some(Some("jest".to_owned()));
        assert_eq!(find("a && jest", 127, "1 passed in 1s\n/bin/sh: 1: jest: not found"), jest);
        assert_eq!(find("bash t.sh", 1, "t.sh: line 3: jest: command not found"), jest);
        assert_eq!(find("make test", 2, "make: jest: No such file or directory"), jest);
        assert_eq!(find("odd -q || exit 1", 1, "/bin/sh: 1: odd: not found"), Some(None));
    }

    #[test]
    fn only_a_program_that_the_shell_itself_looks_for_is_probed() {
        assert_eq!(probe("true && CI=1 jest -i", "jest").unwrap(), "command -v jest");
        assert!(
            probe("python3 -m pytest", "pytest").unwrap().contains("python3 -c 'import pytest'")
        );
        for command in ["npx jest", "PATH=bin:$PATH jest", ". ./env.sh; jest"] {
            assert_eq!(probe(command, "jest"), None, "{command}");
        }
    }

    #[test]
    fn a_test_that_fails_on_something_absent_has_its_runner() {
        assert_eq!(find("sh check.sh", 1, "check.sh: 2: slugify: not found"), None);
        assert_eq!(find("pytest", 1, "E  can't open file 'a'\n1 failed in 0.1s"), None);
    }
}
