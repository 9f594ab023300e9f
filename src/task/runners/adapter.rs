//! `wfbench guest test run`: starts a test runner, and turns the runner's own report into JUnit.

use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};

use super::junit::{Report, TestStatus};
use super::{JunitSource, log};
use crate::model::{Error, IoContext, Result, codes};
use crate::task::languages;

/// A shell's exit code for a command that it cannot find.
const NOT_FOUND: u8 = 127;

/// Reads the results of a runner that does not write JUnit.
///
/// A test must get the same name on every run and at every commit.
pub struct Adapter {
    /// The runner's name in `wfbench guest test run`. Suites contain it, so it must not change.
    pub name: &'static str,
    /// Adds the flags that make the runner try every test and report on each.
    pub add_flags: fn(argv: Vec<String>, report_file: &str) -> Result<Vec<String>, MissingWord>,
    pub read: ReadResults,
    /// Rewrites a line of output that is not meant for people.
    pub make_readable: fn(&str) -> Option<String>,
}

pub enum ReadResults {
    FromOutput(fn(&str) -> Report),
    FromReportFile(fn(&str) -> Report),
    /// The runner needs a plugin of ours to write the report file. The plugin has that file's path,
    /// with `extension` added.
    ByPlugin {
        extension: &'static str,
        source: &'static str,
        read: fn(&str) -> Report,
    },
}

/// The command lacks this word, so it does not start the expected runner.
pub struct MissingWord(pub &'static str);

impl Adapter {
    pub fn all() -> impl Iterator<Item = &'static Self> {
        languages::all(|language| language.runners).filter_map(|runner| match &runner.junit {
            JunitSource::Adapter(adapter) => Some(adapter),
            JunitSource::Flags(_) | JunitSource::Folders { .. } => None,
        })
    }

    pub fn named(name: &str) -> Result<&'static Self, String> {
        Self::all().find(|adapter| adapter.name == name).ok_or_else(|| {
            let mut names: Vec<&str> = Self::all().map(|adapter| adapter.name).collect();
            names.sort_unstable();
            format!("name one of {}", names.join(", "))
        })
    }

    /// Returns the exit code, which is 1 if a test failed or no test passed.
    ///
    /// With a `part`, the tests' names start with that name, and are added to those that `junit` has.
    pub fn run(&self, command: &[String], junit: &Path, part: Option<&str>) -> Result<u8> {
        let scratch = tempfile::tempdir().cannot("create", "a temporary folder")?;
        let report_file = scratch.path().join("results");
        let argv = self.command_line(command, &report_file.to_string_lossy())?;
        if let ReadResults::ByPlugin { extension, source, .. } = self.read {
            let plugin = report_file.with_extension(extension);
            fs::write(&plugin, source).cannot("write", &plugin)?;
        }
        let (status, output) = match self.run_and_echo(&argv) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let _ = writeln!(io::stderr(), "{}: not found", argv[0]);
                return Ok(NOT_FOUND);
            }
            finished => finished.cannot("run", &argv[0])?,
        };
        let mut results = match self.read {
            ReadResults::FromOutput(read) => read(&log::plain(output.as_bytes())),
            ReadResults::FromReportFile(read) | ReadResults::ByPlugin { read, .. } => {
                read(&String::from_utf8_lossy(&fs::read(&report_file).unwrap_or_default()))
            }
        };
        // If the code does not compile or crashes the runner, no named test fails.
        if !status.success() && results.count(TestStatus::Failed) == 0 {
            results.record("runner", "finished", TestStatus::Failed);
        }
        let has_failed =
            results.count(TestStatus::Failed) > 0 || results.count(TestStatus::Passed) == 0;
        if let Some(part) = part {
            results = results.added_to(&fs::read_to_string(junit).unwrap_or_default(), part);
        }
        if let Some(folder) = junit.parent() {
            fs::create_dir_all(folder).cannot("create", folder)?;
        }
        fs::write(junit, results.to_junit()).cannot("write", junit)?;
        Ok(u8::from(has_failed))
    }

    fn command_line(&self, command: &[String], report_file: &str) -> Result<Vec<String>> {
        (self.add_flags)(command.to_vec(), report_file).map_err(|MissingWord(word)| {
            Error::new(
                &codes::BAD_ARGUMENT,
                format!("the {} command has no `{word}` in it", self.name),
            )
        })
    }

    /// Runs the command to its end, and returns what it printed on either stream, in order.
    fn run_and_echo(&self, argv: &[String]) -> io::Result<(ExitStatus, String)> {
        let (reader, writer) = io::pipe()?;
        let mut child = Command::new(&argv[0])
            .args(&argv[1..])
            // `CI` stops runners from watching files and from writing the snapshots that they lack.
            .envs([("CI", "true"), ("NO_COLOR", "1")])
            .envs(languages::all(|language| language.test_env).copied())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn()?;
        let mut output = String::new();
        let mut stdout = io::stdout().lock();
        for line in BufReader::new(reader).split(b'\n') {
            let line = String::from_utf8_lossy(&line?).into_owned() + "\n";
            let readable = (self.make_readable)(&line);
            stdout.write_all(readable.as_ref().unwrap_or(&line).as_bytes())?;
            output += &line;
        }
        Ok((child.wait()?, output))
    }
}

/// Puts `flags` after the argument that names `word`. If the command already has the first flag,
/// that copy is removed, because some runners refuse a repeated flag.
pub fn insert_flags(
    mut argv: Vec<String>,
    word: &'static str,
    flags: &[&str],
) -> Result<Vec<String>, MissingWord> {
    argv.retain(|arg| flags.first() != Some(&arg.as_str()));
    let after = position_of(word, &argv)? + 1;
    argv.splice(after..after, flags.iter().map(|flag| (*flag).to_owned()));
    Ok(argv)
}

/// Finds `word` whatever its folder and extension, so that `bin/jest.js` counts as `jest`.
pub fn position_of(word: &'static str, argv: &[String]) -> Result<usize, MissingWord> {
    let names_word = |arg: &String| Path::new(arg).file_stem().is_some_and(|stem| stem == word);
    argv.iter().position(names_word).ok_or(MissingWord(word))
}

pub fn exit_code(status: ExitStatus) -> u8 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default()) as u8
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(runner: &str, command: &str) -> Result<String> {
        Ok(Adapter::named(runner)
            .unwrap()
            .command_line(&shlex::split(command).unwrap(), "F")?
            .join(" "))
    }

    #[test]
    fn flags_go_where_the_runner_reads_them() {
        assert_eq!(
            line("cargo", "cargo +stable test -q --no-fail-fast -- parse").unwrap(),
            "cargo +stable test --no-fail-fast -- parse"
        );
        assert_eq!(
            line("jest", "node_modules/.bin/jest src").unwrap(),
            "node_modules/.bin/jest --json --reporters=default --reporters=F.cjs --outputFile=F src"
        );
        assert!(line("unittest", "python3 -m unittest a.b").unwrap().ends_with("\n F a.b"));
    }

    #[test]
    fn a_command_of_another_runner_is_refused() {
        assert!(line("go", "make check").unwrap_err().message.contains("no `test`"));
    }

    #[test]
    fn a_report_that_is_missing_or_cut_short_holds_no_result() {
        for report in ["", "{\"testResults\": [", "[\"a.b\", \"pas"] {
            for adapter in Adapter::all() {
                let (ReadResults::FromOutput(read)
                | ReadResults::FromReportFile(read)
                | ReadResults::ByPlugin { read, .. }) = adapter.read;
                assert!(read(report).lines().is_empty(), "{}", adapter.name);
            }
        }
    }
}
