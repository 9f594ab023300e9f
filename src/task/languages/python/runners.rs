//! pytest, unittest and Django's runner.

use std::path::Path;

use crate::task::languages::file_name;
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

pub const DJANGO: Runner = Runner {
    is_started_by: |words| {
        let is_python = |word: &&&str| word.starts_with("python") || word.starts_with("-W");
        match words[words.iter().take_while(is_python).count()..] {
            ["manage.py" | "django" | "django-admin", "test", ..] => true,
            [script, ..] => is_test_script(script),
            [] => false,
        }
    },
    junit: JunitSource::Adapter(Adapter {
        name: "django",
        add_flags: record_django,
        read: ReadResults::FromReportFile(read_unittest),
        make_readable: |_| None,
    }),
};

/// The script with which a Django library sets Django up and starts its runner.
pub fn is_test_script(name: &str) -> bool {
    matches!(name, "runtests.py" | "run_tests.py")
}

/// Python's arguments that run `last_line`, and write each result to `report_file`.
fn recording(last_line: &str, report_file: &str) -> [String; 3] {
    let script = format!("{}{last_line}\n", include_str!("record_unittest.py"));
    ["-c".into(), script, report_file.into()]
}

/// Replaces `-m unittest` with a script that also records the results.
fn use_recording_script(
    mut argv: Vec<String>,
    report_file: &str,
) -> Result<Vec<String>, MissingWord> {
    let module = position_of("unittest", &argv)?;
    let flag = module.checked_sub(1).ok_or(MissingWord("unittest"))?;
    argv.splice(flag..=module, recording("run_module('unittest')", report_file));
    Ok(argv)
}

fn record_django(mut argv: Vec<String>, report_file: &str) -> Result<Vec<String>, MissingWord> {
    argv.retain(|word| word != "--failfast");
    let names: Vec<&str> = argv.iter().map(|word| file_name(Path::new(word))).collect();
    let is_script = |name: &str| name == "manage.py" || is_test_script(name);
    let at = names.iter().position(|name| is_script(name) || name.starts_with("django"));
    let at = at.ok_or(MissingWord("manage.py"))?;
    let has_python = names[..at].iter().any(|name| name.starts_with("python"));
    let (replaced, last_line) = match is_script(names[at]) {
        true => (at..at, "run_script()"),
        false => (at - usize::from(names[..at].ends_with(&["-m"]))..at + 1, "run_module('django')"),
    };
    let python = (!has_python).then(|| "python3".to_owned());
    argv.splice(replaced, python.into_iter().chain(recording(last_line, report_file)));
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

/// Reads the lines that `record_unittest.py` writes.
fn read_unittest(report: &str) -> Report {
    let mut results = Report::default();
    for line in report.lines() {
        if let Ok((id, word, why)) = serde_json::from_str::<(String, String, String)>(line) {
            let (class, name) = id.rsplit_once('.').unwrap_or(("unittest", &id));
            results.record(class, name, TestStatus::from_word(&word));
            results.explain_skip(&why);
        }
    }
    results
}
