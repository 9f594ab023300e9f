//! The report as one self-contained HTML file.
//!
//! The templates draw everything except the cell viewer, and they escape every value. The viewer's
//! script creates only text nodes from data. The page's content security policy blocks every other
//! script.

mod cell;
mod clip;
mod cost_plot;
mod forest;
mod grid;
mod recheck;
mod scatter;
mod transcript;
mod viewer;

use askama::Template;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha2::{Digest, Sha256};

use super::changes::styled_lines;
use super::numbers::percent;
use super::table::Table;
use super::{Edition, Report, outline, prose, recheck as then_and_now};
use crate::analysis::verdict::in_order;
use crate::analysis::verdict::{Decision, Verdict};
use crate::model::rule::Policy;
use crate::model::text::printable;
use crate::sys::disk::real_path;
use cost_plot::CostPlot;
use forest::ForestPlot;
use grid::Grid;
use recheck::Timeline;
use scatter::ScatterPlot;
use viewer::Packed;

const STYLE: &str = include_str!("../../../../templates/report/style.css");
const SCRIPT: &str = include_str!("../../../../templates/report/viewer.js");

const MAX_TABLE_ROWS: usize = 2_000;
/// A longer table starts folded.
const MAX_UNFOLDED_ROWS: usize = 12;

#[derive(Template)]
#[template(path = "report/page.html")]
struct Page<'a> {
    report: &'a Report<'a>,
    size: String,
    /// The class and the text of the badge that answers for the sweep.
    badge: Option<(&'static str, &'static str)>,
    timelines: Vec<Timeline<'a>>,
    ranking: Option<Table>,
    forests: Vec<ForestPlot<'a>>,
    scatter: Option<ScatterPlot>,
    cost_plots: Vec<CostPlot<'a>>,
    grid: Grid<'a>,
    tables: Vec<Table>,
    footer: Vec<String>,
    packed: Packed,
    /// The sweep folder. The page links to a cell's files only while the page is in that folder.
    home: Option<String>,
    script_hash: String,
}

pub fn render(report: &Report) -> String {
    let flipped = report.verdicts.iter().map(outline::flipped);
    let tables = [outline::arms, outline::missing, outline::flagged, outline::failures];
    let tables = tables.map(|table| table(report));
    let grid = Grid::of(report);
    let sweep = report.sweep.filter(|_| report.edition != Edition::Public);
    let both = report.recheck.as_ref();
    let page = Page {
        report,
        size: prose::size(report),
        badge: (both.and_then(|both| recheck::badge(both.standing?)))
            .or_else(|| in_order(&report.verdicts).first().map(|it| (badge_class(it), badge(it)))),
        timelines: both.iter().flat_map(|both| &both.comparison.pairs).map(Timeline::of).collect(),
        ranking: outline::ranking(report),
        forests: ForestPlot::all(report),
        scatter: ScatterPlot::of(report).filter(|_| report.ablation.is_none()),
        cost_plots: CostPlot::all(report),
        packed: Packed::of(report, &grid),
        home: sweep.map(|sweep| real_path(&sweep.dir).display().to_string()),
        grid,
        tables: bounded(tables.into_iter().chain(flipped).chain(outline::details(report))),
        footer: prose::footer(report),
        script_hash: BASE64_STANDARD.encode(Sha256::digest(SCRIPT)),
    };
    // The page may be printed to a terminal, so it must hold no control characters.
    printable(&page.to_string()).into_owned()
}

fn bounded(tables: impl IntoIterator<Item = Table>) -> Vec<Table> {
    let mut tables: Vec<_> = tables.into_iter().filter(|table| !table.is_blank()).collect();
    tables.iter_mut().for_each(|table| table.keep_first(MAX_TABLE_ROWS));
    tables
}

fn badge(verdict: &Verdict) -> &'static str {
    match (verdict.decision, verdict.policy) {
        (Decision::Promote, Policy::NoRegression) => "✓ Pass",
        (Decision::Promote, _) => "✓ Promote",
        (Decision::KeepIncumbent, _) => "✕ Keep the incumbent",
        (Decision::InsufficientEvidence, _) => "? Insufficient evidence",
    }
}

/// The class that colours a verdict's badge.
fn badge_class(verdict: &Verdict) -> &'static str {
    match verdict.decision {
        Decision::Promote => "good",
        Decision::KeepIncumbent => "bad",
        Decision::InsufficientEvidence => "open",
    }
}

/// A position in a plot, as a percentage of its width or height. Percentages let a plot stretch
/// while its text keeps its size.
fn position(share: f64) -> String {
    format!("{:.2}%", 100.0 * share.clamp(0.0, 1.0))
}

/// A mark on an axis.
struct Tick {
    at: String,
    label: String,
}
