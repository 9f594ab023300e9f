//! The report as JUnit XML: a suite for each arm, and a test case for each cell.

use std::fmt;

use askama::Template;

use super::model::{CellGroup, Report};
use super::table::excerpt;
use super::{outline, tally, text};
use crate::analysis::verdict::in_order;
use crate::model::row::Row;
use crate::model::text::printable;

#[derive(Template)]
#[template(path = "junit.xml")]
struct Document {
    total: Counts,
    properties: Vec<(String, String)>,
    opening: String,
    suites: Vec<TestSuite>,
}

struct TestSuite {
    name: String,
    counts: Counts,
    cases: Vec<TestCase>,
}

struct TestCase {
    name: String,
    seconds: f64,
    result: CaseResult,
}

enum CaseResult {
    Solved,
    Failed(Problem),
    Missing(Problem),
    NotRun,
}

struct Problem {
    kind: String,
    message: String,
    detail: String,
}

/// Displays as the attributes of a suite.
#[derive(Default)]
struct Counts {
    tests: usize,
    failures: usize,
    errors: usize,
    skipped: usize,
    seconds: f64,
}

pub fn render(report: &Report) -> String {
    let mut cases: Vec<Vec<TestCase>> = report.arms.iter().map(|_| Vec::new()).collect();
    for group in &report.tasks {
        cases[group.arm_index].extend(group.cells().map(|(run, row)| case(group, run, row)));
    }
    // Many viewers show only names, so the suites' names carry the warning too.
    let warning = |arm| match (report.scripted_model, report.provenance.is_local(arm)) {
        (true, _) => " (scripted: no real model took part)",
        (false, true) => " (a local server answered)",
        (false, false) => "",
    };
    let suites: Vec<TestSuite> = (report.arms.iter().zip(cases))
        .map(|(arm, cases)| TestSuite {
            name: xml_safe(&format!("{}{}", arm.arm, warning(arm.arm))),
            counts: cases.iter().collect(),
            cases,
        })
        .collect();

    let mut properties = vec![("scripted_model".to_owned(), report.scripted_model.to_string())];
    properties.extend(report.verdicts.iter().map(|verdict| {
        (xml_safe(&format!("decision.{}", verdict.candidate.arm)), verdict.decision_label())
    }));
    if let Some(deciding) = in_order(&report.verdicts).first().filter(|it| it.pair.is_some()) {
        properties.push(("decision".into(), deciding.decision_label()));
        let spared = deciding.unaffected.iter();
        properties
            .extend(spared.map(|pair| (xml_safe(&format!("unaffected.{pair}")), "true".into())));
    }
    let facts = report.provenance.properties().into_iter();
    properties.extend(facts.map(|(name, value)| (xml_safe(&name), xml_safe(&value))));
    let opening = [&report.answer.headline].into_iter().chain(report.notices.all()).cloned();
    let tables = outline::check_tables(report).into_iter().filter(|table| !table.is_blank());
    let opening = Vec::from_iter(opening.chain(tables.map(|it| text::table(&it)))).join("\n");
    let total = suites.iter().flat_map(|suite| &suite.cases).collect();
    Document { total, properties, opening: xml_safe(&opening), suites }.to_string()
}

fn case(group: &CellGroup, run: u32, row: Option<&Row>) -> TestCase {
    let problem = |row: &Row| {
        let kind = tally::result_label(row);
        let detail = row.error_detail.as_deref().unwrap_or(&kind);
        let tests = row.failed_tests.iter().map(|test| format!("\nFailed: {test}"));
        let whole = detail.to_owned() + &String::from_iter(tests);
        Problem { message: xml_safe(&excerpt(detail)), detail: xml_safe(&whole), kind }
    };
    TestCase {
        name: xml_safe(&format!("{} (run {run})", group.task)),
        seconds: row.and_then(|row| row.duration_s).unwrap_or(0.0),
        result: match row {
            None => CaseResult::NotRun,
            Some(row) if row.is_missing() => CaseResult::Missing(problem(row)),
            Some(row) if row.resolved => CaseResult::Solved,
            Some(row) => CaseResult::Failed(problem(row)),
        },
    }
}

/// XML 1.0 cannot hold control characters, U+FFFE or U+FFFF, even when they are escaped.
fn xml_safe(text: &str) -> String {
    let lines: Vec<_> = text.lines().map(printable).collect();
    lines.join("\n").replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

impl<'a> FromIterator<&'a TestCase> for Counts {
    fn from_iter<I: IntoIterator<Item = &'a TestCase>>(cases: I) -> Self {
        let mut counts = Self::default();
        for case in cases {
            counts.tests += 1;
            counts.seconds += case.seconds;
            match case.result {
                CaseResult::Solved => {}
                CaseResult::Failed(_) => counts.failures += 1,
                CaseResult::Missing(_) => counts.errors += 1,
                CaseResult::NotRun => counts.skipped += 1,
            }
        }
        counts
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { tests, failures, errors, skipped, seconds } = self;
        write!(f, r#"tests="{tests}" failures="{failures}" errors="{errors}" "#)?;
        write!(f, r#"skipped="{skipped}" time="{seconds:.3}""#)
    }
}
