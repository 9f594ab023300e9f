//! The tables of how the arms behaved: tools, steps and reviews. They cover only the cells
//! that have a result.

use std::collections::{BTreeMap, BTreeSet};

use crate::analysis::averages::checked_mean;
use crate::analysis::report::model::{ArmSummary, Report};
use crate::analysis::report::numbers::{UNKNOWN, or_unknown, rate, ratio, seconds, usd};
use crate::analysis::report::servers::ServerCalls;
use crate::analysis::report::table::{Table, excerpt};
use crate::analysis::report::tally::{self, Rate};
use crate::model::row::StepRow;
use crate::model::text::counted;
use crate::model::usage::Models;

/// A table with a column for each arm, and a row for each name that any arm has a figure for.
fn by_arm(
    report: &Report,
    [title, heading, absent]: [&str; 3],
    figures: impl Fn(&ArmSummary) -> BTreeMap<String, String>,
) -> Table {
    let columns: Vec<_> = report.arms.iter().map(figures).collect();
    let names: BTreeSet<&String> = columns.iter().flat_map(BTreeMap::keys).collect();
    let line = |name: &String| {
        let figures = columns.iter().map(|column| column.get(name).map_or(absent, String::as_str));
        [name.as_str()].into_iter().chain(figures).map(excerpt).collect()
    };
    Table::new(title)
        .words([heading])
        .figures(report.arms.iter().map(|arm| excerpt(arm.arm)))
        .rows(names.into_iter().map(line))
}

fn show(rates: &BTreeMap<String, Rate>) -> BTreeMap<String, String> {
    rates.iter().map(|(name, &passed)| (name.clone(), rate(passed))).collect()
}

pub fn delivery(report: &Report) -> Table {
    by_arm(report, ["What reached the model", "cells in which", UNKNOWN], |arm| {
        // A cell that sent no request cannot show what would have reached the model.
        let asked = arm.graded.iter().filter(|row| row.num_turns != Some(0));
        let carried = tally::rates(asked.flat_map(|row| &row.reached_model));
        let mut rates: BTreeMap<_, _> = carried
            .into_iter()
            .map(|(name, rate)| (format!("a request carried {name}"), rate))
            .collect();
        let used: Rate = arm.graded.iter().filter_map(|row| row.skill_invoked).collect();
        rates.extend((used.of > 0).then(|| ("the agent used a skill".to_owned(), used)));
        show(&rates)
    })
}

pub fn tools(report: &Report) -> Table {
    by_arm(report, ["Tool calls", "tool", "0"], |arm| {
        let per_cell = |calls: u64| match calls as f64 / arm.graded.len() as f64 {
            ..0.05 if calls > 0 => "under 0.1".to_owned(),
            mean => format!("{mean:.1}"),
        };
        arm.tool_use_counts.iter().map(|(&tool, &calls)| (tool.into(), per_cell(calls))).collect()
    })
    .note("Each figure is the mean number of calls in a cell.")
}

pub fn servers(report: &Report) -> Table {
    by_arm(report, ["MCP calls that failed", "server", ""], |arm| {
        let figures = ServerCalls::of(&arm.graded).into_iter().map(|(server, calls)| {
            let known = match calls.failed.of {
                0 => "no calls".to_owned(),
                _ => rate(calls.failed),
            };
            let figure = match calls.unknown_cells {
                0 => known,
                cells if cells == arm.graded.len() => UNKNOWN.to_owned(),
                cells => format!("{known}, and {} unknown", counted(cells, "cell")),
            };
            (server.to_owned(), figure)
        });
        figures.collect()
    })
}

pub fn models(report: &Report) -> Table {
    by_arm(report, ["Models", "requests that", "0"], |arm| {
        let mut models = Models::new();
        for (model, &used) in arm.graded.iter().flat_map(|row| &row.models) {
            *models.entry(model.clone()).or_default() += used;
        }
        let counts = models.iter().flat_map(|(model, used)| {
            [("asked for", used.asked), ("were answered by", used.answered)]
                .map(|(verb, requests)| (format!("{verb} {model}"), requests))
        });
        counts
            .filter(|(_, requests)| *requests > 0)
            .map(|(name, it)| (name, it.to_string()))
            .collect()
    })
}

pub fn ignored_edits(report: &Report) -> Table {
    by_arm(report, ["Edits that grading ignored", "path", "0"], |arm| {
        let mut cells = BTreeMap::<_, usize>::new();
        for path in arm.graded.iter().flat_map(|row| &row.ignored_edits) {
            *cells.entry(path).or_default() += 1;
        }
        cells.into_iter().map(|(path, cells)| (path.clone(), cells.to_string())).collect()
    })
    .note(
        "Each path is a test runner's hook or configuration file. Each figure is the number of \
         cells that edited the file.",
    )
}

pub fn reviews(report: &Report) -> Table {
    let line = |arm: &ArmSummary| {
        let review = arm.tally.review.as_ref()?;
        let ratios = [
            review.precision,
            review.recall,
            review.f1,
            review.weighted_precision,
            review.weighted_recall,
            review.weighted_f1,
            review.blocker_recall,
        ];
        let ratios = ratios.map(|value| or_unknown(value, ratio));
        let rates = [review.verdict_correct, review.clean_pass].map(rate);
        Some([&[excerpt(arm.arm), review.scored.to_string()][..], &ratios, &rates].concat())
    };
    Table::new("Reviews")
        .words(["arm"])
        .figures(["scored", "precision", "recall", "F1", "w. precision", "w. recall", "w. F1"])
        .figures(["blocker recall", "right verdict", "clean controls"])
        .rows(report.arms.iter().filter_map(line))
        .note(
            "The figures are means over the reviews that could be scored. \
             \"w.\" stands for weighted by severity.",
        )
}

/// Lists only the arms that have several steps.
pub fn steps(report: &Report) -> Table {
    let lines = report.arms.iter().flat_map(|arm| {
        let most = arm.graded.iter().map(|row| row.steps.len()).max().filter(|&steps| steps > 1);
        (0..most.unwrap_or(0)).map(move |at| {
            let steps: Vec<_> = arm.graded.iter().filter_map(|row| row.steps.get(at)).collect();
            let mean = |value: fn(&StepRow) -> Option<f64>| {
                checked_mean(&steps.iter().map(|step| value(step)).collect::<Option<Vec<_>>>()?)
            };
            vec![
                excerpt(arm.arm),
                (at + 1).to_string(),
                excerpt(steps[0].skill.as_deref().unwrap_or("")),
                excerpt(steps[0].model.as_deref().unwrap_or("")),
                steps.len().to_string(),
                or_unknown(mean(|step| step.usage.cost_usd).filter(|_| arm.tally.is_metered), usd),
                or_unknown(mean(|step| Some(step.duration_s)), seconds),
            ]
        })
    });
    Table::new("Steps")
        .words(["arm", "step", "skill", "model"])
        .figures(["cells", "mean cost", "mean time"])
        .rows(lines)
}
