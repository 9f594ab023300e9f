//! What the viewer shows of one cell: how it ended and why, its figures, and its files.

use std::collections::BTreeMap;

use serde::Serialize;

use super::clip::{fair_cap, readable};
use super::transcript;
use crate::analysis::metering::cost_by_source;
use crate::analysis::report::cell::{Entry, facts};
use crate::analysis::report::numbers::usd;
use crate::analysis::report::table::excerpt;
use crate::analysis::report::{Edition, Report, artifacts, glossary, tally};
use crate::model::RelPath;
use crate::model::row::{Artifact, ArtifactKind, Row};
use crate::model::source::largest_first;
use crate::results::sweep_dir::{Sweep, open_artifact};
use crate::suite::{Grading, Task};

#[derive(Serialize)]
pub struct CellView<'a> {
    outcome: String,
    /// What `outcome` means, for a cell that is not solved.
    meaning: Option<&'static str>,
    detail: Option<String>,
    failed_tests: Vec<String>,
    flags: Vec<String>,
    facts: Vec<(&'static str, String)>,
    tests: Vec<TestRun>,
    files: BTreeMap<ArtifactKind, CellFile<'a>>,
}

/// One of the commands that grade a cell. A command that printed nothing leaves no file.
#[derive(Serialize)]
struct TestRun {
    title: &'static str,
    command: Option<String>,
    passed: Option<bool>,
    /// How the command ended, as a sentence.
    result: &'static str,
    output: ArtifactKind,
}

#[derive(Serialize)]
struct CellFile<'a> {
    /// Absent if the sweep folder no longer holds the file.
    path: Option<&'a RelPath>,
    #[serde(flatten)]
    content: FileContent,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum FileContent {
    Text(String),
    Entries(Vec<Entry>),
    /// Why the page does not hold the file's content.
    Absent(&'static str),
}

impl<'a> CellView<'a> {
    /// The files' content fills at most about `allowance` bytes.
    pub fn of(report: &Report, task: Option<&Task>, row: &'a Row, allowance: usize) -> Self {
        let cap = fair_cap(shown_files(row).map(|(_, file)| file.bytes as usize), allowance);
        let file = |(&kind, file): (&ArtifactKind, &'a Artifact)| {
            let absent = |path, why| CellFile { path, content: FileContent::Absent(why) };
            let file = match report.sweep {
                None => absent(
                    None,
                    "This report was made from a results file, without its sweep folder.",
                ),
                Some(_) if allowance == 0 => {
                    absent(Some(&file.path), "This file is left out to keep the page small.")
                }
                Some(sweep) => CellFile::read(sweep, kind, file, cap),
            };
            (kind, file)
        };
        let lines =
            |texts: &[String]| texts.iter().map(|text| readable(text.clone(), 400)).collect();
        Self {
            outcome: tally::result_label(row),
            meaning: row.error_kind.and_then(|kind| glossary::meaning_of(&kind.to_string())),
            detail: row.error_detail.clone().map(|detail| readable(detail, 2_000)),
            failed_tests: lines(&row.failed_tests),
            flags: lines(&row.flags),
            facts: facts(row).into_iter().chain(largest_costs(row)).collect(),
            tests: TestRun::all(report, task, row).into_iter().chain(TestRun::judge(row)).collect(),
            files: shown_files(row).map(file).collect(),
        }
    }
}

/// The requests repeat the transcript at far greater length. `wfbench show` prints them.
pub fn shown_files(row: &Row) -> impl Iterator<Item = (&ArtifactKind, &Artifact)> {
    row.artifacts.iter().filter(|(kind, _)| **kind != ArtifactKind::Requests)
}

impl TestRun {
    fn judge(row: &Row) -> Option<Self> {
        row.artifacts.contains_key(&ArtifactKind::Judgements).then_some(Self {
            title: "The judge's reasons",
            command: None,
            passed: None,
            result: "The judge was shown the task, the patch and the reply, and not the arm.",
            output: ArtifactKind::Judgements,
        })
    }

    fn all(report: &Report, task: Option<&Task>, row: &Row) -> Vec<Self> {
        let run = |title, command: Option<&String>, passed, output| {
            let is_withheld =
                report.edition == Edition::Public && output == ArtifactKind::OracleOutput;
            let is_silent = command.is_some() && !row.artifacts.contains_key(&output);
            let result = match passed {
                Some(true) if is_withheld => "Passed. A public report leaves out the output.",
                Some(false) if is_withheld => "Failed. A public report leaves out the output.",
                Some(true) if is_silent => "Passed. The command printed nothing.",
                Some(false) if is_silent => "Failed. The command printed nothing.",
                Some(true) => "Passed.",
                Some(false) => "Failed.",
                None if report.sweep.is_none() => "The row does not say how these tests ended.",
                None if row.is_missing() => "No result, because this cell is missing.",
                None => "Did not run, because the cell had already failed.",
            };
            let command = command.filter(|_| !is_withheld).map(|it| readable(it.clone(), 1_000));
            Self { title, command, passed, result, output }
        };
        let verify = task.and_then(|task| task.verify.as_ref());
        let visible = (verify.is_some() || row.authored_tests_passed.is_some()).then(|| {
            run("Visible tests", verify, row.authored_tests_passed, ArtifactKind::VerifyOutput)
        });
        let (title, oracle) = match task.map(|task| &task.grading) {
            Some(Grading::Oracle(oracle)) => ("Hidden tests", Some(&oracle.command)),
            Some(Grading::Review(_)) => ("The review against its hidden labels", None),
            Some(Grading::Expect(_)) => {
                let result = "Each entry of `expect` must hold. Other checks decide nothing.";
                let (title, output) = ("Expectations and checks", ArtifactKind::CheckOutput);
                let checks = Self { title, command: None, passed: None, result, output };
                return [checks].into_iter().chain(visible).collect();
            }
            None => ("Hidden tests", None),
        };
        let hidden = run(title, oracle, row.oracle_passed, ArtifactKind::OracleOutput);
        let checks = row.artifacts.contains_key(&ArtifactKind::CheckOutput).then_some(Self {
            title: "Checks",
            command: None,
            passed: None,
            result: "A check does not decide whether the cell is solved.",
            output: ArtifactKind::CheckOutput,
        });
        [hidden].into_iter().chain(visible).chain(checks).collect()
    }
}

impl<'a> CellFile<'a> {
    fn read(sweep: &Sweep, kind: ArtifactKind, file: &'a Artifact, cap: usize) -> Self {
        let content = match kind {
            ArtifactKind::Transcript => open_artifact(&sweep.dir, file)
                .and_then(|content| transcript::entries(&content, cap))
                .map(FileContent::Entries),
            ArtifactKind::Judgements => open_artifact(&sweep.dir, file)
                .and_then(|content| artifacts::judgements(&content))
                .map(|text| FileContent::Text(readable(text, cap))),
            _ => artifacts::text(sweep, file).map(|text| FileContent::Text(readable(text, cap))),
        };
        let content = match content {
            Ok(content) => content,
            Err(_) => {
                let why = "The file is gone or was changed. Run \"wfbench audit\" for details.";
                return Self { path: None, content: FileContent::Absent(why) };
            }
        };
        Self { path: Some(&file.path), content }
    }
}

/// The viewer has no room for every source.
fn largest_costs(row: &Row) -> Option<(&'static str, String)> {
    let costs = largest_first(cost_by_source(row).filter(|costs| !costs.is_empty())?);
    let costs = costs.into_iter().take(3).map(|(source, cost)| format!("{source} {}", usd(cost)));
    Some(("Largest costs (estimated)", excerpt(&Vec::from_iter(costs).join(", "))))
}
