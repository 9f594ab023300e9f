//! pytest and unittest.

use crate::task::runners::adapter::{Adapter, MissingWord, ReadResults, position_of};
use crate::task::runners::junit::{Report, TestStatus};
use crate::task::runners::log::{LogFormat, Printed, Summary, numbers};
use crate::task::runners::{JunitSource, Runner};

pub const PYTEST: Runner = Runner {
    is_started_by: |words| matches!(words, ["pytest" | "py.test", ..]),
    junit: JunitSource::Flags(|path| {
        format!("--maxfail=0 --continue-on-collection-errors --junitxml={path}")
    }),
};

pub const UNITTEST: Runner = Runner {
    is_started_by: |words| matches!(words, ["unittest", ..]),
    junit: JunitSource::Adapter(Adapter {
        name: "unittest",
        add_flags: use_recording_script,
        read: ReadResults::FromReportFile(read_unittest),
        make_readable: |_| None,
    }),
};

/// Replaces `-m unittest` with a script that also writes each result to `report_file`.
fn use_recording_script(
    mut argv: Vec<String>,
    report_file: &str,
) -> Result<Vec<String>, MissingWord> {
    let module = position_of("unittest", &argv)?;
    let flag = module.checked_sub(1).ok_or(MissingWord("unittest"))?;
    let script = ["-c", include_str!("run_unittest.py"), report_file];
    argv.splice(flag..=module, script.map(String::from));
    Ok(argv)
}

pub fn launcher(words: &[&str]) -> Option<usize> {
    match words {
        [python, "-m", ..] if python.starts_with("python") => Some(2),
        ["uv" | "poetry" | "pdm", "run", ..] => Some(2),
        _ => None,
    }
}

pub const PYTEST_LOG: LogFormat = LogFormat {
    runner: "pytest",
    failed_test: &[r"^(?:FAILED|ERROR) (\S+?\.py(?:::.+?)?)(?: - .*)?$"],
    summaries: &[
        (
            concat!(
                r"^=* ?(?:no tests ran|[0-9]+ (?:x?passed|x?failed|skipped|deselected|errors?",
                r"|warnings?|subtests [a-z]+|tests? collected)(?:, [0-9]+ [a-z ]+)*)",
                r" in [0-9.]+s(?: \(.*\))? ?=*$(?:\n!+ _pytest\.outcomes\.Exit)?",
            ),
            count_pytest,
        ),
        (r"^[.FEsxX]+ +\[100%\]$", count_marks),
    ],
    ..LogFormat::DEFAULT
};

/// `pytest.exit` ends the run with any exit code, and the summary counts only the earlier tests.
fn count_pytest(summary: &mut Summary, printed: &Printed) {
    summary.add_counts(printed.summary);
    summary.is_cut_short = summary.passed > 0 && printed.output.contains("! _pytest.outcomes.Exit");
}

/// With `-qq`, pytest prints only a mark for each test.
fn count_marks(summary: &mut Summary, printed: &Printed) {
    let lines = printed.output.lines().filter(|line| line.ends_with("%]"));
    let marks = lines.filter_map(|line| line.split(' ').next()).filter(|word| are_marks(word));
    for mark in marks.flat_map(str::chars) {
        match mark {
            '.' | 'X' => summary.passed += 1,
            'F' | 'E' => summary.failed += 1,
            _ => summary.skipped += 1,
        }
    }
}

fn are_marks(word: &str) -> bool {
    word.chars().all(|mark| ".FEsxX".contains(mark))
}

pub const UNITTEST_LOG: LogFormat = LogFormat {
    runner: "unittest",
    failed_test: &[r"^(?:FAIL|ERROR): (\S+ \(\S+\))"],
    summaries: &[(r"^Ran [0-9]+ tests? in .*\n\n(?:OK|FAILED|NO TESTS RAN).*", count_unittest)],
    ..LogFormat::DEFAULT
};

fn count_unittest(summary: &mut Summary, printed: &Printed) {
    let ran: u64 = numbers(printed.summary).next().unwrap_or(0);
    summary.add_labels(&printed.summary.replace("expected failures", "todo"));
    // A class or a subtest that is skipped or fails is not among the tests that ran. So the
    // difference can be too low, and the marks of the tests that passed are counted too.
    let passes = |line: &str| match are_marks(line) {
        true => line.matches('.').count() as u64,
        false => line.ends_with(" ... ok").into(),
    };
    let marked = printed.output.lines().map(passes).sum::<u64>().min(ran);
    summary.passed = ran.saturating_sub(summary.failed).saturating_sub(summary.skipped).max(marked);
}

/// Reads the lines that `run_unittest.py` writes.
fn read_unittest(report: &str) -> Report {
    let mut results = Report::default();
    for line in report.lines() {
        if let Ok((id, word)) = serde_json::from_str::<(String, String)>(line) {
            let (class, name) = id.rsplit_once('.').unwrap_or(("unittest", &id));
            results.record(class, name, TestStatus::from_word(&word));
        }
    }
    results
}
