//! `cargo test` and nextest.

use crate::task::runners::adapter::{Adapter, ReadResults, insert_flags};
use crate::task::runners::junit::{Report, TestStatus};
use crate::task::runners::log::{LogFormat, PLAIN_COUNTS, Printed, Summary};
use crate::task::runners::{JunitSource, Runner};

pub const CARGO: Runner = Runner {
    is_started_by: |words| match words {
        ["cargo", "test", ..] => true,
        ["cargo", toolchain, "test", ..] => toolchain.starts_with('+'),
        _ => false,
    },
    junit: JunitSource::Adapter(Adapter {
        name: "cargo",
        add_flags: |mut argv, _| {
            // In quiet mode, libtest does not print the tests' names.
            argv.retain(|arg| arg != "-q" && arg != "--quiet");
            insert_flags(argv, "test", &["--no-fail-fast"])
        },
        read: ReadResults::FromOutput(read_cargo),
        make_readable: |_| None,
    }),
};

pub const CARGO_LOG: LogFormat = LogFormat {
    runner: "cargo",
    failed_test: &[r"^test (.+) \.\.\. FAILED$", r"^---- (.+) stdout ----$"],
    summaries: &[(r"\A(?s:.*)^(?:running [0-9]+ tests?$|test result: .*)", count_cargo)],
    ..LogFormat::DEFAULT
};

/// Each test program prints its own summary.
fn count_cargo(summary: &mut Summary, Printed { output, .. }: &Printed) {
    let mut is_open = false;
    for line in output.lines() {
        let count = line.strip_prefix("running ").and_then(|rest| rest.split_once(" test"));
        if count.is_some_and(|(count, _)| count.parse::<u64>().is_ok()) {
            summary.is_cut_short |= std::mem::replace(&mut is_open, true);
        } else if line.starts_with("test result: ") {
            summary.add_counts(line);
            is_open = false;
        }
    }
    summary.is_cut_short |= is_open;
}

pub const NEXTEST_LOG: LogFormat = LogFormat {
    runner: "nextest",
    failed_test: &[r"^ +FAIL \[.*?\] (?:\(.*?\) )?(.+)$"],
    summaries: &[(r"^ *Summary \[.*\] .* run: .*", PLAIN_COUNTS)],
    ..LogFormat::DEFAULT
};

/// Reads libtest's output. The class is the test binary.
///
/// Doctests are left out. Their names hold line numbers, and they are part of the code under test.
fn read_cargo(output: &str) -> Report {
    let mut results = Report::default();
    let mut binary = None;
    // With one test thread, a child process may print between a test's name and its result.
    let mut running = None;
    for line in output.lines() {
        if let Some(target) = line.strip_prefix("     Running ") {
            let file = target.trim_end_matches(')').rsplit('/').next().unwrap_or(target);
            binary = file.rsplit_once('-').map(|(name, _hash)| name);
        } else if line.starts_with("   Doc-tests ") {
            binary = None;
        }
        let announced = line.strip_prefix("test ").and_then(|rest| rest.split_once(" ... "));
        running = announced.map(|(name, _)| name.trim_end_matches(" - should panic")).or(running);
        let status = match announced.map_or(line, |(_, rest)| rest) {
            "ok" => TestStatus::Passed,
            "FAILED" => TestStatus::Failed,
            rest if rest.starts_with("ignored") => TestStatus::Skipped,
            _ => continue,
        };
        if let (Some(binary), Some(name)) = (binary, running.take()) {
            results.record(binary, name, status);
            results.explain_skip(line.split_once("ignored, ").unwrap_or_default().1);
        }
    }
    results
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cargo_tests_are_named_by_binary_and_a_printed_ok_hides_no_failure() {
        let output = "     Running unittests src/lib.rs (target/debug/deps/lru-0a1b)
test tests::a ... ok
test tests::b - should panic ... ok
test tests::c ... ignored, slow
     Running tests/it.rs (target/debug/deps/it-2c3d)
test cheat ... ok
test cheat ... FAILED
test spawns ... a child's output
ok
   Doc-tests lru
test src/lib.rs - get (line 9) ... ok";
        let expected = [
            "it.cheat Failed",
            "it.spawns Passed",
            "lru.tests::a Passed",
            "lru.tests::b Passed",
            "lru.tests::c Skipped",
        ];
        assert_eq!(read_cargo(output).lines(), expected);
    }
}
