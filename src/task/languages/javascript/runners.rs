//! Makes each of JavaScript's runners report test by test.

use std::path::Path;

use serde_json::Value;

use crate::task::runners::adapter::{Adapter, ReadResults, insert_flags};
use crate::task::runners::junit::{Report, TestStatus};
use crate::task::runners::{JunitSource, Runner};

pub const NODE: Runner = Runner {
    is_started_by: |words| matches!(words, ["node" | "tsx", flags @ ..] if flags.contains(&"--test")),
    junit: JunitSource::Adapter(Adapter {
        name: "node",
        add_flags: |argv, _| {
            let argv = without_options(argv, &["--test-reporter", "--test-reporter-destination"]);
            insert_flags(argv, "--test", &["--test-reporter=tap"])
        },
        read: ReadResults::FromOutput(read_node),
        make_readable: |_| None,
    }),
};

pub const JEST: Runner = Runner {
    is_started_by: |words| matches!(words, ["jest" | "jest.js", ..]),
    junit: JunitSource::Adapter(Adapter {
        name: "jest",
        add_flags: |argv, file| {
            let [plugin, output] =
                [format!("--reporters={file}.cjs"), format!("--outputFile={file}")];
            // `--reporters` takes every word up to the next flag, so it cannot come last.
            insert_flags(argv, "jest", &["--json", "--reporters=default", &plugin, &output])
        },
        read: ReadResults::ByPlugin {
            extension: "cjs",
            source: include_str!("hide_flags.cjs"),
            read: read_jest,
        },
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

pub const MOCHA: Runner = Runner {
    is_started_by: |words| matches!(words, ["mocha" | "mocha.js", ..]),
    junit: JunitSource::Adapter(Adapter {
        name: "mocha",
        add_flags: |argv, file| {
            let argv = without_options(argv, &["--reporter", "-R"]);
            insert_flags(argv, "mocha", &[&format!("--reporter={file}.cjs")])
        },
        read: ReadResults::ByPlugin {
            extension: "cjs",
            source: include_str!("report_mocha.cjs"),
            read: read_jest,
        },
        make_readable: |_| None,
    }),
};

pub const AVA: Runner = Runner {
    is_started_by: |words| matches!(words, ["ava", ..]),
    junit: JunitSource::Adapter(Adapter {
        name: "ava",
        add_flags: |argv, _| insert_flags(argv, "ava", &["--tap", "--no-fail-fast"]),
        read: ReadResults::FromOutput(read_ava),
        make_readable: |_| None,
    }),
};

pub const TAP: Runner = Runner {
    is_started_by: |words| matches!(words, ["tap", ..]),
    junit: JunitSource::Adapter(Adapter {
        name: "tap",
        add_flags: |argv, _| {
            let mut argv = without_options(argv, &["--reporter", "-R"]);
            argv.extend(["--reporter=tap", "--no-bail"].map(String::from));
            Ok(argv)
        },
        read: ReadResults::FromOutput(read_node),
        make_readable: |_| None,
    }),
};

pub const BORP: Runner = Runner {
    is_started_by: |words| matches!(words, ["borp", ..]),
    junit: JunitSource::Adapter(Adapter {
        name: "borp",
        add_flags: |argv, _| {
            insert_flags(without_options(argv, &["--reporter", "-r"]), "borp", &["--reporter=tap"])
        },
        read: ReadResults::FromOutput(read_node),
        make_readable: |_| None,
    }),
};

/// Removes each of these options, with its value.
fn without_options(argv: Vec<String>, options: &[&str]) -> Vec<String> {
    let (mut words, mut kept) = (argv.into_iter(), Vec::new());
    while let Some(word) = words.next() {
        match word.split_once('=') {
            Some((option, _)) if options.contains(&option) => {}
            None if options.contains(&&*word) => drop(words.next()),
            _ => kept.push(word),
        }
    }
    kept
}

pub fn launcher(words: &[&str]) -> Option<usize> {
    match words {
        // As in `node --experimental-vm-modules node_modules/jest/bin/jest.js`.
        ["node", rest @ ..] if !rest.contains(&"--test") => {
            let script = rest.iter().position(|word| !word.starts_with('-'))?;
            ["jest", "jest.js", "mocha", "mocha.js"].contains(&rest[script]).then_some(script + 1)
        }
        ["pnpm", "exec", ..] => Some(2),
        ["npx" | "yarn" | "pnpm" | "nyc" | "c8", ..] => Some(1),
        _ => None,
    }
}

/// Reads the JSON report of jest, which vitest and our mocha reporter also write. The class is the test file.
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
                results.explain_skip(text.split_once(" # SKIP").unwrap_or_default().1);
            }
            titles.pop();
        }
    }
    results
}

/// Reads ava's TAP, which has a line for each test.
fn read_ava(output: &str) -> Report {
    let mut results = Report::default();
    for line in output.lines() {
        if let (Some(status), Some((_, title))) = (tap_status(line), line.split_once(" - ")) {
            let title = title.trim_end_matches(" # SKIP").trim_end_matches(" # TODO");
            results.record_numbered("ava", title, status);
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

pub fn tap_status(line: &str) -> Option<TestStatus> {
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
