//! One cell, for a terminal. The HTML page's viewer shows the same facts and transcript.

mod entry;
mod facts;
mod request;

use super::costs::ESTIMATE;
use super::table::Table;
use super::text::{one_line, table, wrap};
use super::{artifacts, glossary, tally};
use crate::analysis::metering::cost_by_source;
use crate::model::row::{ArtifactKind, Row};
use crate::model::source::largest_first;
use crate::model::text::{counted, printable};
use crate::model::{Error, Result, shell_word};
use crate::results::sweep_dir::{Sweep, open_artifact};
use crate::sys::content::Content;
pub(super) use entry::Entry;
pub(super) use facts::facts;
pub use request::{RequestNumber, request};

/// The files, in the order in which they came about.
const FILES: [(ArtifactKind, &str); 8] = [
    (ArtifactKind::Transcript, "Transcript"),
    (ArtifactKind::Plan, "Plan"),
    (ArtifactKind::Review, "Review"),
    (ArtifactKind::Patch, "Patch"),
    (ArtifactKind::VerifyOutput, "Output of the visible tests"),
    (ArtifactKind::CheckOutput, "Output of the checks"),
    (ArtifactKind::OracleOutput, "Output of the hidden tests"),
    (ArtifactKind::Judgements, "The judge's reasons"),
];

/// Gives `print` the text in pieces, so that no file is held whole. A damaged file is an error only
/// after the other files have been shown.
pub fn show(sweep: &Sweep, row: &Row, print: &mut dyn FnMut(&str) -> Result<()>) -> Result<()> {
    print(&outcome(row))?;
    print(&costs(row))?;
    let mut errors = Vec::new();
    for (kind, title) in FILES {
        let Some(artifact) = row.artifacts.get(&kind) else { continue };
        match open_artifact(&sweep.dir, artifact) {
            Ok(content) => {
                print(&format!("\n{title}\n"))?;
                file(kind, &content, print)?;
            }
            Err(error) => errors.push(error),
        }
    }
    if row.artifacts.contains_key(&ArtifactKind::Requests) {
        match request::count(sweep, row) {
            Ok(count) => print(&format!(
                "\nThe cell made {}. To read one as the model got it:\n  wfbench show {} {} \
                 --request {count}\n",
                counted(count, "request"),
                one_line(&shell_word(&sweep.dir)),
                row.cell_name(),
            ))?,
            Err(error) => errors.push(error),
        }
    }
    Error::all(errors)
}

fn outcome(row: &Row) -> String {
    let mut text = one_line(&format!("{}: {}", row.cell_name(), tally::result_label(row))) + "\n";
    let meaning = row.error_kind.and_then(|kind| glossary::meaning_of(&kind.to_string()));
    text += &wrap("  ", meaning.unwrap_or_default());
    text += &indented("  ", row.error_detail.as_deref().unwrap_or_default());
    text.push('\n');

    let passed = |passed: Option<bool>| Some(if passed? { "passed" } else { "failed" }.to_owned());
    let agent = [&row.agent, &row.agent_version, &row.model].into_iter().flatten();
    let grades = [
        ("Agent", Some(Vec::from_iter(agent.cloned()).join(" "))),
        ("Visible tests", passed(row.authored_tests_passed)),
        ("Hidden tests", passed(row.oracle_passed)),
    ];
    let lines = grades.into_iter().filter_map(|(name, value)| Some((name, value?)));
    let lines = lines.chain(row.failed_tests.iter().map(|test| ("Failed test", test.clone())));
    let lines = lines.chain(row.flags.iter().map(|flag| ("Flag", flag.clone())));
    let lines = lines.chain(facts(row));
    text.extend(lines.map(|(name, value)| wrap(&format!("{name:15}"), &one_line(&value))));
    text
}

fn costs(row: &Row) -> String {
    let Some((costs, total)) = cost_by_source(row).filter(|it| !it.is_empty()).zip(row.cost_usd)
    else {
        return String::new();
    };
    let places = if total < 0.1 { 6 } else { 4 };
    let line = |(source, cost): (&str, f64)| {
        vec![source.into(), format!("${cost:.places$}"), format!("{:.1}%", 100.0 * cost / total)]
    };
    let costs = Table::new("Cost by source")
        .words(["source"])
        .figures(["cost", "share"])
        .rows(largest_first(costs).into_iter().map(line))
        .note(ESTIMATE);
    format!("\n{}", table(&costs))
}

fn file(
    kind: ArtifactKind,
    content: &Content,
    print: &mut dyn FnMut(&str) -> Result<()>,
) -> Result<()> {
    if kind == ArtifactKind::Judgements {
        return print(&indented("  ", &artifacts::judgements(content)?));
    }
    if kind != ArtifactKind::Transcript {
        return content.lines()?.try_for_each(|line| {
            print(&indented("  ", &(String::from_utf8_lossy(&line?) + "\n")))
        });
    }
    for event in artifacts::events(content)? {
        let Some(Entry { kind, label, text }) = Entry::of(event?) else { continue };
        // A tool may have any name, such as `Agent`.
        let label = if kind == "call" { format!("Call of {label}") } else { label };
        print(&format!("  {}\n{}", one_line(&label), indented("    ", &text)))?;
    }
    Ok(())
}

/// Untrusted text is indented, so that no line of it can pass for a heading.
fn indented(indent: &str, text: &str) -> String {
    textwrap::indent(&printable(text), indent).lines().map(|line| format!("{line}\n")).collect()
}
