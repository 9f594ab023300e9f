//! Rewrites a test command so that it reports each test in a JUnit file.

use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::JunitSource;
use crate::model::RelPath;
use crate::model::pattern;
use crate::task::languages::{self, LANGUAGES, file_name};

/// Where a recognised runner's results go, in the workspace.
const JUNIT: &str = ".wfbench/junit.xml";

static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\\.|'[^']*'|"(?:[^"\\]|\\.)*""#));

/// A test command, as an oracle runs it.
#[derive(Clone, Debug, PartialEq)]
pub struct TestCommand {
    pub command: String,
    /// The JUnit file that the command writes. Without one, the exit code is the only result.
    pub junit: Option<String>,
}

impl TestCommand {
    /// Makes `command` report each test, if its last part starts a known runner.
    pub fn new(command: &str) -> Self {
        let reporting = Self::in_parts(command).or_else(|| Self::reporting(command, None));
        reporting.unwrap_or_else(|| Self { command: command.into(), junit: None })
    }

    /// For a command that writes `junit` by itself.
    pub fn with_junit(command: &str, junit: &str) -> Self {
        Self { command: format!("({command}) || true"), junit: Some(junit.into()) }
    }

    /// Those parts of `command` whose folders hold a file of `changed`. `None` if there is no such part.
    pub fn parts_that_test(changed: &[RelPath], command: &str) -> Option<String> {
        let holds_change = |folder: &str| {
            let folder = shlex::split(folder).unwrap_or_default().concat();
            changed.iter().any(|path| path.starts_with(&folder))
        };
        let kept = parts(command)?.into_iter().filter(|(folder, _)| holds_change(folder));
        let kept = Vec::from_iter(kept.map(|(_, part)| format!("({part})")));
        (!kept.is_empty()).then(|| kept.join(" && "))
    }

    /// For `(cd a && jest) && (cd b && mocha)`. Each part runs, and all report to one file.
    fn in_parts(command: &str) -> Option<Self> {
        let parts = parts(command)?.into_iter().map(|(folder, part)| {
            Some(format!("({})", Self::reporting(part, Some(folder))?.command))
        });
        let command = parts.collect::<Option<Vec<_>>>()?.join(" && ");
        Some(Self { command, junit: Some(JUNIT.into()) })
    }

    fn reporting(command: &str, part: Option<&str>) -> Option<Self> {
        // An operator in quotes is only text.
        let bare = QUOTED.replace_all(command, |found: &Captures| "_".repeat(found[0].len()));
        let start = bare.rfind("&& ").map_or(0, |at| at + "&& ".len());
        let last = command[start..].trim();
        let is_simple = !bare[start..].trim().contains(['|', ';', '&', '>', '\n']);
        let words = shlex::split(last).filter(|_| is_simple)?;
        let assignments = words.iter().take_while(|word| word.contains('=')).count();
        let line = last.splitn(assignments + 1, ' ').last()?;
        let before = command.trim_end().strip_suffix(line)?;
        if shlex::split(line)? != words[assignments..] {
            return None;
        }
        let junit = format!("/workspace/{JUNIT}");
        let words = without_launchers(&words[assignments..]);
        let runner = languages::all(|language| language.runners)
            .find(|runner| (runner.is_started_by)(&words))?;
        let mut written = JUNIT;
        let line = match &runner.junit {
            JunitSource::Flags(_) | JunitSource::Folders { .. } if part.is_some() => return None,
            JunitSource::Flags(flags) => format!("{line} {}", flags(&junit)),
            JunitSource::Folders { flags, reports } => {
                written = reports;
                format!("{line} {flags}")
            }
            JunitSource::Adapter(adapter) => {
                let part = part.map(|name| format!(" --part {name}")).unwrap_or_default();
                format!("wfbench guest test run {} --junit {junit}{part} -- {line}", adapter.name)
            }
        };
        // Exit code 1 means that a test failed. `must_pass` decides whether that test matters.
        Some(Self { command: format!("{before}{line} || [ $? = 1 ]"), junit: Some(written.into()) })
    }
}

/// The parts of `(cd a && jest) && (cd b && mocha)`, each after its folder as the shell is given it.
fn parts(command: &str) -> Option<Vec<(&str, &str)>> {
    let parts = command.strip_prefix('(')?.strip_suffix(')')?.split(") && (");
    parts.map(|part| Some((part.strip_prefix("cd ")?.split_once(" && ")?.0, part))).collect()
}

/// Removes folders and launchers, so that `npx bin/jest src` becomes `jest src`.
fn without_launchers(words: &[String]) -> Vec<&str> {
    let mut words: Vec<&str> = words.iter().map(|word| file_name(Path::new(word))).collect();
    while let Some(length) = LANGUAGES.iter().find_map(|language| (language.launcher)(&words)) {
        words.drain(..length);
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_known_runner_is_made_to_report_and_what_precedes_it_is_kept() {
        assert_eq!(
            TestCommand::new("cd web && TZ=UTC npx jest 'a b'").command,
            "cd web && TZ=UTC wfbench guest test run jest --junit /workspace/.wfbench/junit.xml \
             -- npx jest 'a b' || [ $? = 1 ]"
        );
        let ruby = TestCommand::new("bundle exec ruby -Itest -e 'a; b { |c| }'").command;
        assert!(ruby.starts_with("wfbench guest test run ruby "), "{ruby}");
        let gradle = TestCommand::new("./gradlew :app:test");
        assert_eq!(gradle.junit.unwrap(), "**/build/test-results");
        let pytest = TestCommand::new(".venv/bin/python3.12 -m pytest -x").command;
        assert!(pytest.starts_with(".venv/bin/python3.12 -m pytest -x --maxfail=0 "), "{pytest}");
    }

    #[test]
    fn any_other_command_is_judged_by_its_exit_code() {
        for command in ["make test", "pytest | tee log", "node test.js", "sh 'open", ""] {
            assert_eq!(
                TestCommand::new(command),
                TestCommand { command: command.into(), junit: None }
            );
        }
    }
}
