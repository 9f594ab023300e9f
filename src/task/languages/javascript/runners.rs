//! Node's own runner, jest, vitest, tape and mocha.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::model::pattern;
use crate::task::runners::adapter::{Adapter, ReadResults, insert_flags};
use crate::task::runners::junit::{Report, TestStatus};
use crate::task::runners::log::{LogFormat, PLAIN_COUNTS, Printed, Summary, numbers};
use crate::task::runners::{JunitSource, Runner};

pub const NODE: Runner = Runner {
    is_started_by: |words| matches!(words, ["node", flags @ ..] if flags.contains(&"--test")),
    junit: JunitSource::Adapter(Adapter {
        name: "node",
        add_flags: |argv, _| insert_flags(argv, "--test", &["--test-reporter=tap"]),
        read: ReadResults::FromOutput(read_node),
        make_readable: |_| None,
    }),
};

pub const JEST: Runner = Runner {
    is_started_by: |words| matches!(words, ["jest", ..]),
    junit: JunitSource::Adapter(Adapter {
        name: "jest",
        add_flags: |argv, file| {
            insert_flags(argv, "jest", &["--json", &format!("--outputFile={file}")])
        },
        read: ReadResults::FromReportFile(read_jest),
        make_readable: |_| None,
    }),
};

pub const VITEST: Runner = Runner {
    is_started_by: |words| matches!(words, ["vitest", ..]),
    junit: JunitSource::Adapter(Adapter {
        name: "vitest",
        add_flags: |argv, file| {
            let output = format!("--outputFile={file}");
            insert_flags(argv, "vitest", &["--reporter=default", "--reporter=json", &output])
        },
        read: ReadResults::FromReportFile(read_jest),
        make_readable: |_| None,
    }),
};

pub const TAPE: Runner = Runner {
    is_started_by: |words| matches!(words, ["tape", ..]),
    junit: JunitSource::Adapter(Adapter {
        name: "tape",
        add_flags: |argv, _| Ok(argv),
        read: ReadResults::FromOutput(read_tape),
        make_readable: |_| None,
    }),
};

pub fn launcher(words: &[&str]) -> Option<usize> {
    match words {
        ["pnpm", "exec", ..] => Some(2),
        ["npx" | "yarn" | "nyc" | "c8", ..] => Some(1),
        _ => None,
    }
}

/// tape prints the same summary.
pub const NODE_LOG: LogFormat = LogFormat {
    runner: "node",
    failed_test: &[r"^ *not ok [0-9]+ (?:- )?([^#\n]+)$", r"^ *✖ (.+) \([0-9.]+ms\)$"],
    summaries: &[(r"^(?:#|ℹ) tests [0-9]+(?:\n(?:#|ℹ) [a-z]+ +[0-9]+$)*", count_node)],
    ..LogFormat::DEFAULT
};

fn count_node(summary: &mut Summary, printed: &Printed) {
    static FILE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)^(?:ok [0-9]+ -|✔) (.+\.[cm]?[jt]sx?)(?: \(.*\))?$"));
    summary.add_labels(printed.summary);
    if !printed.summary.contains(" pass ") {
        let all = numbers(printed.summary).next().unwrap_or(0);
        summary.passed = all.saturating_sub(summary.failed).saturating_sub(summary.skipped);
    } else if printed.summary.contains("# pass  ") {
        // This is tape, which counts an assertion as passed if it is skipped or left to do.
        let is_skipped = |line: &&str| tap_status(line) == Some(TestStatus::Skipped);
        summary.skipped = 0;
        summary.discount(printed.output.lines().filter(is_skipped).count());
    }
    // Node counts a file that ended before it named a test as a test that passed.
    let files = FILE.captures_iter(printed.output);
    let (ended_early, scripts): (Vec<_>, Vec<_>) =
        files.partition(|file| (printed.declares_tests)(&file[1]));
    summary.discount(ended_early.len());
    summary.counts_scripts = !scripts.is_empty();
}

pub const JEST_LOG: LogFormat = LogFormat {
    runner: "jest or vitest",
    failed_test: &[r"^  ● (?:Console|(.+))$", r"^ FAIL +(\S+ > .+)$"],
    summaries: &[(
        r"^(?:Tests: .*[0-9]+ total| +Tests +(?:no tests|[0-9]+ [a-z]+.*\([0-9]+\)))$",
        count_jest,
    )],
    none_found: &["^No test(?:s| files) found"],
};

/// A file that cannot be loaded fails no test. Only the line above, which counts files, shows it.
fn count_jest(summary: &mut Summary, printed: &Printed) {
    summary.add_counts(printed.summary);
    if summary.passed == 0 && summary.failed == 0 {
        let mut files = Summary::default();
        files.add_counts(printed.output.lines().nth_back(1).unwrap_or_default());
        summary.failed = files.failed;
    }
}

pub const MOCHA_LOG: LogFormat = LogFormat {
    runner: "mocha",
    failed_test: &[r"^  [0-9]+\) ((?:.+\n {5,})*?.+):$"],
    summaries: &[(r"^ +[0-9]+ passing \(.*(?:\n +[0-9]+ (?:pending|failing)$)*", PLAIN_COUNTS)],
    ..LogFormat::DEFAULT
};

/// Reads the JSON report of jest, which vitest also writes. The class is the test file.
fn read_jest(report: &str) -> Report {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let report: Value = serde_json::from_str(report).unwrap_or_default();
    let here = std::env::current_dir().unwrap_or_default();
    let mut results = Report::default();
    for file in list(&report["testResults"]) {
        let path = Path::new(file["name"].as_str().unwrap_or_default());
        let class = path.strip_prefix(&here).unwrap_or(path).to_string_lossy();
        for test in list(&file["assertionResults"]) {
            let titles = [list(&test["ancestorTitles"]), vec![test["title"].clone()]].concat();
            let titles: Vec<&str> = titles.iter().filter_map(Value::as_str).collect();
            let status = TestStatus::from_word(test["status"].as_str().unwrap_or_default());
            results.record_numbered(&class, &titles.join(" > "), status);
        }
    }
    results
}

/// Reads the TAP of `node --test`, where each level of subtests is indented by four more spaces.
fn read_node(output: &str) -> Report {
    let mut results = Report::default();
    let mut titles: Vec<&str> = Vec::new();
    for line in output.lines() {
        let text = line.trim_start_matches("    ");
        let depth = (line.len() - text.len()) / 4;
        if let Some(title) = text.strip_prefix("# Subtest: ") {
            titles.truncate(depth);
            titles.push(title);
        } else if let Some(status) = tap_status(text).filter(|_| titles.len() == depth + 1) {
            // Node reports a file that holds no test as a test that passed.
            if status != TestStatus::Passed || !Path::new(titles[depth]).is_file() {
                results.record_numbered("node", &titles.join(" > "), status);
            }
            titles.pop();
        }
    }
    results
}

/// Reads tape's TAP. Each line is an assertion, and assertions often share a name. So one test is a
/// `# heading` with the assertions below it.
fn read_tape(output: &str) -> Report {
    let mut results = Report::default();
    let mut test: Option<(&str, Option<TestStatus>)> = None;
    for line in output.lines() {
        let heading = line.strip_prefix("# ");
        let is_plan = line.starts_with("1..");
        if heading.is_some() || is_plan {
            if let Some((name, Some(status))) = test {
                results.record_numbered("tape", name, status);
            }
            test = heading.map(|name| (name, None));
        } else if let (Some((_, worst)), Some(status)) = (&mut test, tap_status(line)) {
            // One skipped assertion does not make the test skipped.
            if status != TestStatus::Skipped {
                *worst = Some(status).max(*worst);
            }
        }
        if is_plan {
            return results;
        }
    }
    // The plan (`1..N`) comes last. Without it, the process died inside its last test.
    if let Some((name, _)) = test {
        results.record_numbered("tape", name, TestStatus::Failed);
    }
    results
}

fn tap_status(line: &str) -> Option<TestStatus> {
    let failed = line.starts_with("not ok ");
    if !failed && !line.starts_with("ok ") {
        None
    } else if line.contains(" # SKIP") || line.contains(" # TODO") {
        Some(TestStatus::Skipped)
    } else {
        Some(if failed { TestStatus::Failed } else { TestStatus::Passed })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tape_tests_are_headings_and_a_missing_plan_is_a_crash() {
        let output = "# parse\n# plain\nok 1 equal\nok 2 equal # SKIP\n\
                      # plain\nnot ok 3 equal\nok 4 equal\n# last\nok 5 equal\n";
        let head = ["tape.plain Passed", "tape.plain #2 Failed"];
        assert_eq!(read_tape(output).lines(), [&["tape.last Failed"], &head[..]].concat());
        let finished = read_tape(&format!("{output}\n1..5\n# tests 5\n"));
        assert_eq!(finished.lines(), [&["tape.last Passed"], &head[..]].concat());
    }

    #[test]
    fn node_subtests_carry_their_parents_titles() {
        let output = "# Subtest: sum\n    # Subtest: adds\n    ok 1 - adds\n\
                      \x20   # Subtest: later\n    ok 2 - later # SKIP\n    1..2\nnot ok 1 - sum\n\
                      \x20 ---\n  error: |-\n    ok 9 - quoted\n  ...\n";
        let expected = ["node.sum Failed", "node.sum > adds Passed", "node.sum > later Skipped"];
        assert_eq!(read_node(output).lines(), expected);
    }
}
