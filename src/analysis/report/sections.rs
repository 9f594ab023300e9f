//! What a report says of an ablation: the answer, the table of sections, and the file itself.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;

use super::answer::Fact;
use super::numbers::{UNKNOWN, or_unknown, percent};
use super::table::{Table, excerpt};
use crate::analysis::ablation::{ALPHA, Ablation, CostEffect, Finding, RateEffect, SectionResult};
use crate::analysis::verdict::Interval;
use crate::model::ablation::{PlannedAblation, Role};
use crate::model::masking::without_secrets;
use crate::model::text::{counted, printable};
use crate::model::{Entry, RelPath, Result};
use crate::results::sweep_dir::Sweep;
use crate::sys::disk::{self, write_atomically};

/// The folders of an ablation's sweep that hold the pruned file, and the whole file.
pub const PRUNED: &str = "overlay";
pub const ORIGINAL: &str = "original";
/// Of a line of the file, where the report must be short.
const LINE_WIDTH: usize = 78;

#[derive(Clone, Serialize)]
pub struct Sections {
    #[serde(flatten)]
    pub ablation: Ablation,
    /// The whole file, in order.
    pub pieces: Vec<ShownPiece>,
}

#[derive(Clone, Serialize)]
pub struct ShownPiece {
    /// Its place in `sections`. `None` for text that was not on trial.
    section: Option<usize>,
    /// With its secrets masked.
    pub text: String,
    /// Whether every cell had it, though it is no section.
    #[serde(skip)]
    is_fixed: bool,
}

impl Sections {
    pub fn of(sweep: &Sweep) -> Option<Self> {
        let (plan, mut places) = (sweep.plan.ablation.as_ref()?, 0..);
        let pieces = plan.file.0.iter().map(|piece| ShownPiece {
            section: piece.section().and_then(|_| places.next()),
            text: String::from_utf8_lossy(&without_secrets(&plan.path, piece.text().as_bytes()))
                .into(),
            is_fixed: piece.role == Role::Fixed,
        });
        let ablation = Ablation::of(plan, &sweep.rows, &sweep.status);
        Some(Self { ablation, pieces: pieces.collect() })
    }

    /// Writes `ablation.json` and the pruned file. If the arm does not have the whole file by itself,
    /// the sweep that confirms the pruning needs a copy.
    pub fn write(&self, plan: &PlannedAblation, dir: &Path) -> Result<()> {
        let original = (!plan.is_the_arms_own).then(|| (ORIGINAL, plan.file.with(|_| true)));
        let now = (jiff::Timestamp::now().as_second(), 0);
        for (folder, text) in
            original.into_iter().chain([(PRUNED, self.ablation.pruned_text(plan))])
        {
            disk::put(dir, &RelPath::literal(folder).concat(&plan.path), &Entry::file(text), now)?;
        }
        write_atomically(&dir.join("ablation.json"), super::json(self).as_bytes())
    }

    pub fn headline(&self) -> String {
        let Ablation { file, sections, complete, .. } = &self.ablation;
        let mut counts = BTreeMap::<Finding, usize>::new();
        sections.iter().for_each(|section| *counts.entry(section.finding).or_default() += 1);
        let counts = counts.into_iter().map(|(it, count)| format!("{count} {}", it.in_words()));
        format!(
            "{file} has {}{}: {}.",
            counted(sections.len(), "section"),
            if *complete { "" } else { ". So far" },
            Vec::from_iter(counts).join(", ")
        )
    }

    pub fn facts(&self) -> Vec<Fact> {
        let (all, pruned) = (&self.ablation.sections, Vec::from_iter(self.ablation.pruned()));
        let (brief, detail) = match &pruned[..] {
            _ if !self.ablation.complete => {
                ("Nothing yet".into(), "The findings may change until every cell has run.".into())
            }
            [] => ("Nothing".into(), "No section is shown to be needless.".into()),
            pruned => {
                let saved: u64 = pruned.iter().map(|it| it.section.tokens).sum();
                let total: u64 = all.iter().map(|it| it.section.tokens).sum();
                let names =
                    Vec::from_iter(pruned.iter().map(|it| format!("“{}”", it.section.name)));
                let brief = format!(
                    "{}, about {saved} of {total} tokens",
                    counted(pruned.len(), "section")
                );
                (brief, format!("The pruned file lacks {}.", names.join(", ")))
            }
        };
        let how_sure = Fact {
            label: "How sure",
            brief: format!(
                "Luck alone gives a false finding of each kind at most {} of the time",
                percent(ALPHA)
            ),
            detail:
                "That covers all the sections together, on tasks like these. A section that is \
                     unknown or not applicable may still matter, so it stays."
                    .into(),
        };
        let how_sure = self.ablation.complete.then_some(how_sure);
        [Fact { label: "Prune", brief, detail }].into_iter().chain(how_sure).collect()
    }

    pub fn table(&self) -> Table {
        let line = |it: &SectionResult| {
            let rule = it.rule.as_ref().map(|rule| &rule.rate);
            vec![
                excerpt(&it.section.name),
                it.finding.in_words() + if it.pruned { ", pruned" } else { "" },
                it.section.tokens.to_string(),
                rule.map(without_and_with).unwrap_or_default(),
                rule.map(points).unwrap_or_default(),
                points(&it.solve_rate),
                or_unknown(it.cost.as_ref(), cost),
            ]
        };
        let has_a_price =
            |it: &&SectionResult| matches!(it.finding, Finding::Harmful | Finding::Costly);
        let trades = self.ablation.sections.iter().filter(has_a_price).filter(|it| !it.pruned);
        let trades =
            trades.map(|it| format!("“{}” stays. {}", excerpt(&it.section.name), it.reason));
        Table::new("Sections")
            .words(["section", "finding"])
            .figures(["tokens", "rule followed", "rule, points", "solve rate, points", "cost"])
            .rows(self.ablation.sections.iter().map(line))
            .note(HOW_TO_READ)
            .remarks(&Vec::from_iter(trades.filter(|_| self.ablation.complete)))
    }

    /// Each piece of the file, with its section's result.
    pub fn each(&self) -> impl Iterator<Item = (&ShownPiece, Option<&SectionResult>)> {
        self.pieces.iter().map(|piece| (piece, piece.section.map(|at| &self.ablation.sections[at])))
    }

    /// Cuts each piece of the file down to this many short lines.
    pub fn keep_lines(&mut self, most: usize) {
        let short = |line: &str| match line.chars().count() {
            ..=LINE_WIDTH => format!("{line}\n"),
            _ => format!("{line:.LINE_WIDTH$}…\n"),
        };
        for piece in &mut self.pieces {
            let lines = Vec::from_iter(piece.text.lines().filter(|line| !line.trim().is_empty()));
            let shown = if lines.len() > most + 1 { most } else { lines.len() };
            let more =
                (shown < lines.len()).then(|| format!("… {} more lines\n", lines.len() - shown));
            piece.text = lines[..shown].iter().map(|line| short(line)).chain(more).collect();
        }
    }

    /// To go above `with_margin`.
    pub fn title(&self) -> String {
        let legend =
            self.ablation.pruned().next().map(|_| ", with - before each line that is pruned");
        format!("{}{}", self.ablation.file, legend.unwrap_or_default())
    }

    /// The file, with each section's finding in the margin.
    pub fn with_margin(&self) -> String {
        let mut text = String::new();
        for (piece, result) in self.each() {
            let (label, is_pruned) = (piece.label(result), result.is_some_and(|it| it.pruned));
            for (at, line) in piece.shown().lines().enumerate() {
                let (label, mark) =
                    (if at == 0 { &*label } else { "" }, if is_pruned { '-' } else { '│' });
                text += format!("{label:15} {mark} {}", printable(line)).trim_end();
                text.push('\n');
            }
        }
        text
    }
}

const HOW_TO_READ: &str = "On each task, the arm half had some sections, and mirror had the others. \
    Each change is from the cells without a section to the cells with it. \
    The cost is what the section adds beyond its own tokens. In brackets: a 95% interval for that \
    figure alone. A finding needs more evidence than that, since many figures are tested.";

impl ShownPiece {
    pub fn label(&self, result: Option<&SectionResult>) -> String {
        let untried = if self.is_fixed { "always kept" } else { "" };
        result.map_or_else(|| untried.into(), |it| it.finding.in_words())
    }

    pub fn shown(&self) -> &str {
        self.text.trim_start_matches('\u{feff}').trim_end()
    }
}

/// A section's effects, each with its name.
pub fn figures(result: &SectionResult) -> Vec<(&'static str, String)> {
    let rate = |it: &RateEffect| match it.change {
        Some(_) => format!("{}, {} points", without_and_with(it), points(it)),
        None => without_and_with(it),
    };
    let rule = result.rule.as_ref().map(|rule| ("Rule followed", rate(&rule.rate)));
    let others = [
        ("Solve rate", rate(&result.solve_rate)),
        ("Cost", or_unknown(result.cost.as_ref(), cost)),
    ];
    rule.into_iter().chain(others).collect()
}

fn without_and_with(rate: &RateEffect) -> String {
    match [rate.without, rate.with] {
        [None, None] => UNKNOWN.into(),
        both => both.map(|share| or_unknown(share, percent)).join(" → "),
    }
}

fn points(rate: &RateEffect) -> String {
    or_unknown(rate.change, |change| with_interval(change, rate.interval, ""))
}

fn cost(effect: &CostEffect) -> String {
    with_interval(effect.change, Some(effect.interval), "%")
}

fn with_interval(change: f64, interval: Option<Interval>, unit: &str) -> String {
    let show = |share: f64| match (100.0 * share).round() {
        0.0 => "0".to_owned(),
        hundredths => format!("{hundredths:+}"),
    };
    let range = interval.map(|it| format!(" [{}, {}]", show(it.low), show(it.high)));
    format!("{}{unit}{}", show(change), range.unwrap_or_default())
}
