//! minitest, test-unit and RSpec.

use crate::task::runners::adapter::{Adapter, MissingWord, ReadResults};
use crate::task::runners::junit::{Report, TestStatus};
use crate::task::runners::log::{LogFormat, Printed, Summary, numbers};
use crate::task::runners::{JunitSource, Runner};

/// One adapter serves all three frameworks, however they are started.
pub const RUBY: Runner = Runner {
    is_started_by: |words| match words {
        ["rspec", ..] | ["rake" | "rails", "test" | "spec", ..] => true,
        // Any other script may use no framework, and is then judged by its exit code.
        ["ruby", flags @ ..] => flags
            .iter()
            .any(|flag| flag.starts_with("-I") && (flag.contains("test") || flag.contains("spec"))),
        _ => false,
    },
    junit: JunitSource::Adapter(Adapter {
        name: "ruby",
        add_flags: load_recorder,
        read: ReadResults::ByPlugin {
            extension: "rb",
            source: include_str!("record.rb"),
            read: read_records,
        },
        make_readable: |_| None,
    }),
};

/// `RUBYOPT` also reaches the process that Rake or Bundler starts.
fn load_recorder(argv: Vec<String>, report_file: &str) -> Result<Vec<String>, MissingWord> {
    let shell = ["sh", "-c", r#"RUBYOPT="-r$0.rb ${RUBYOPT-}" exec "$@""#, report_file];
    Ok(shell.map(String::from).into_iter().chain(argv).collect())
}

pub fn launcher(words: &[&str]) -> Option<usize> {
    matches!(words, ["bundle", "exec", ..]).then_some(2)
}

/// Reads the lines that `record.rb` writes.
fn read_records(report: &str) -> Report {
    let mut results = Report::default();
    for line in report.lines() {
        if let [group, name, word, ref why @ ..] = line.split('\t').collect::<Vec<_>>()[..] {
            results.record(group, name, TestStatus::from_word(word));
            results.explain_skip(&why.concat());
        }
    }
    results
}

pub const MINITEST_LOG: LogFormat = LogFormat {
    runner: "minitest",
    failed_test: &[r"^ *(?:[0-9]+\) )?(?:Failure|Error):\n(.+#.+?)(?: \[.*\])?:$"],
    summaries: &[(
        r"^[0-9]+ (?:runs|tests), [0-9]+ assertions, [0-9]+ failures, [0-9]+ errors, [0-9]+ skips",
        count,
    )],
    ..LogFormat::DEFAULT
};

pub const TEST_UNIT_LOG: LogFormat = LogFormat {
    runner: "test-unit",
    failed_test: &[r"^(?:Failure|Error): (test.*?\([\w:]+\))"],
    summaries: &[(
        r"^[0-9]+ tests, [0-9]+ assertions, .* [0-9]+ pendings, [0-9]+ omissions",
        count,
    )],
    ..LogFormat::DEFAULT
};

pub const RSPEC_LOG: LogFormat = LogFormat {
    runner: "rspec",
    failed_test: &[r"^rspec \S+ # (.+)$"],
    summaries: &[(r"^[0-9]+ examples?, [0-9]+ failures?(?:, .*)?$", count)],
    ..LogFormat::DEFAULT
};

/// Each framework gives the total first, and no count of the tests that passed.
fn count(summary: &mut Summary, printed: &Printed) {
    let labels = [("failures", "fail"), ("failure", "fail"), ("pendings", "skip")];
    let labels = labels.iter().chain(&[("skips", "skip"), ("omissions", "skip")]);
    let text =
        labels.fold(printed.summary.to_owned(), |text, (own, usual)| text.replace(own, usual));
    summary.add_counts(&text);
    let total = numbers(printed.summary).next().unwrap_or(0);
    summary.passed = total.saturating_sub(summary.failed).saturating_sub(summary.skipped);
}

#[cfg(test)]
mod tests {
    use crate::task::runners::log::Log;

    #[test]
    fn each_frameworks_summary_gives_its_passed_failed_and_skipped() {
        for (output, runner) in [
            ("7 runs, 9 assertions, 1 failures, 1 errors, 2 skips", "minitest"),
            (
                "7 tests, 9 assertions, 2 failures, 0 errors, 1 pendings, 1 omissions, 0",
                "test-unit",
            ),
            ("7 examples, 1 failure, 2 pending, 1 error occurred outside of examples", "rspec"),
        ] {
            let [summary] = &Log::read(output, &|_| false).summaries[..] else {
                panic!("{output}")
            };
            let counts = (summary.passed, summary.failed, summary.skipped);
            assert_eq!((&*summary.runner, counts), (runner, (3, 2, 2)));
        }
    }
}
