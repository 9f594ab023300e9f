//! Renders results for people and for CI.
//!
//! The rows become one `model::Report`, and `outline` turns that into tables of plain text. Each
//! format only draws and escapes those tables, so all formats agree.

mod answer;
pub mod artifacts;
pub mod cell;
mod changes;
mod costs;
pub mod glossary;
mod html;
mod junit;
mod markdown;
mod model;
mod numbers;
mod outline;
mod prose;
mod provenance;
mod recheck;
mod sections;
mod servers;
mod table;
pub mod tally;
mod text;

use std::path::Path;

use serde::Serialize;

use super::verdict::{self, OverallVerdict, Verdict};
use crate::model::Result;
use crate::model::row::Row;
use crate::results::sweep_dir::Sweep;
use crate::sys::disk::write_atomically;
pub use answer::Step;
use model::Report;
pub use prose::SCRIPTED;
pub use provenance::local_server;

pub const PAGE: &str = "report.html";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Md,
    Html,
    Json,
    Junit,
}

/// Which copy of a report this is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Edition {
    Full,
    /// For anyone to read. The caller has withheld what the hidden tests wrote.
    Public,
    /// Written while the cells run, and soon replaced.
    Live,
}

pub fn render(sweep: &Sweep, edition: Edition, format: Format) -> Result<String> {
    // A saved report may be read from any folder. A public one should not name this machine's.
    let cwd = std::env::current_dir().ok();
    let cwd = cwd.filter(|_| format == Format::Text || edition == Edition::Public);
    Ok(draw(&of_sweep(sweep, edition, cwd.as_deref())?, format))
}

/// The text report, and the steps that would get the results that the sweep lacks.
pub fn for_terminal(sweep: &Sweep) -> Result<(String, Vec<Step>)> {
    let report = of_sweep(sweep, Edition::Full, std::env::current_dir().ok().as_deref())?;
    Ok((
        text::render(&report),
        report.answer.next.into_iter().filter(|step| step.is_remedy).collect(),
    ))
}

/// Renders rows that came without a sweep folder.
pub fn render_rows(
    rows: &[Row],
    verdicts: Vec<Verdict>,
    edition: Edition,
    format: Format,
) -> String {
    draw(&Report::new(rows, None, verdicts, edition, None), format)
}

/// Writes `report.md`, `report.html` and, if there is a candidate, `promotion.json`. An ablation
/// also gets `ablation.json` and its pruned file.
pub fn write_all(sweep: &Sweep) -> Result<()> {
    let report = of_sweep(sweep, Edition::Full, None)?;
    let write = |name, text: String| write_atomically(&sweep.dir.join(name), text.as_bytes());
    if !report.verdicts.is_empty() {
        write("promotion.json", json(&OverallVerdict::of(&report.verdicts)))?;
    }
    if let Some((sections, plan)) = report.ablation.as_ref().zip(sweep.plan.ablation.as_ref()) {
        sections.write(plan, &sweep.dir)?;
    }
    write("report.md", markdown::whole(&report))?;
    write(PAGE, html::render(&report))
}

/// Writes only the page. A program that waits for `promotion.json` must not find an interim one.
pub fn write_live_page(sweep: &Sweep) -> Result<()> {
    let page = html::render(&of_sweep(sweep, Edition::Live, None)?);
    write_atomically(&sweep.dir.join(PAGE), page.as_bytes())
}

fn of_sweep<'a>(sweep: &'a Sweep, edition: Edition, cwd: Option<&Path>) -> Result<Report<'a>> {
    let mut verdicts = verdict::of_sweep(&sweep.plan, &sweep.rows, &sweep.status)?;
    verdict::note_revisions(&mut verdicts, &sweep.dir);
    Ok(Report::new(&sweep.rows, Some(sweep), verdicts, edition, cwd))
}

fn draw(report: &Report, format: Format) -> String {
    match format {
        Format::Text => text::render(report),
        Format::Md => markdown::comment(report),
        Format::Html => html::render(report),
        Format::Json => json(report),
        Format::Junit => junit::render(report),
    }
}

/// Indented, with a final newline.
pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("our types have string keys") + "\n"
}
