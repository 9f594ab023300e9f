//! `go test`.

use serde_json::Value;

use crate::task::runners::adapter::{Adapter, ReadResults, insert_flags};
use crate::task::runners::junit::{Report, TestStatus};
use crate::task::runners::log::{LogFormat, Printed, Summary};
use crate::task::runners::{JunitSource, Runner};

pub const GO_TEST: Runner = Runner {
    is_started_by: |words| matches!(words, ["go", "test", ..]),
    junit: JunitSource::Adapter(Adapter {
        name: "go",
        // Without `-count`, go repeats the result that it has cached.
        add_flags: |argv, _| insert_flags(argv, "test", &["-json", "-count=1"]),
        read: ReadResults::FromOutput(read_go_test),
        make_readable: event_text,
    }),
};

pub const GO_TEST_LOG: LogFormat = LogFormat {
    runner: "go",
    failed_test: &[r"^ *--- FAIL: (\S+)"],
    summaries: &[(r"\A(?s:.*)^(?:ok +|FAIL)\t.*", count_lines)],
    none_found: &[r"^\? +\t.*\[no test files\]"],
};

/// Without `-v`, go names the tests that failed and the packages that passed.
fn count_lines(summary: &mut Summary, Printed { output, .. }: &Printed) {
    let names_every_test =
        output.contains("=== RUN ") || output.contains("testing: warning: no tests to run\nPASS");
    summary.is_verbose = output.lines().any(|line| line.starts_with("=== RUN "));
    for line in output.lines() {
        let package_passed = line.starts_with("ok  \t") && !line.ends_with("[no tests to run]");
        let starts = |start| line.trim_start().starts_with(start);
        summary.passed += u64::from(starts("--- PASS") || package_passed && !names_every_test);
        summary.failed += u64::from(line.starts_with("--- FAIL") || line.starts_with("FAIL\t"));
        summary.skipped += u64::from(starts("--- SKIP"));
    }
}

/// Reads the events of `go test -json`. The class is the package.
fn read_go_test(output: &str) -> Report {
    let (mut results, mut logged) = (Report::default(), String::new());
    for event in output.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
        let status = match event["Action"].as_str() {
            Some("pass") => TestStatus::Passed,
            Some("skip") => TestStatus::Skipped,
            Some("fail") => TestStatus::Failed,
            Some("output") => {
                let line = event["Output"]
                    .as_str()
                    .and_then(|it| it.split_once(".go:")?.1.split_once(": "));
                logged = line.map_or(logged, |(_, message)| message.to_owned());
                continue;
            }
            _ => continue,
        };
        if let (Some(package), Some(test)) = (event["Package"].as_str(), event["Test"].as_str()) {
            results.record(package, test, status);
            results.explain_skip(&std::mem::take(&mut logged));
        }
    }
    results
}

/// What `go test -v` would have printed for one event.
fn event_text(line: &str) -> Option<String> {
    let event: Value = serde_json::from_str(line).ok()?;
    Some(event["Output"].as_str().unwrap_or_default().to_owned())
}
