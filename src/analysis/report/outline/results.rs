//! The tables of what was solved and spent.

use std::collections::{BTreeMap, BTreeSet};

use crate::analysis::averages::sum;
use crate::analysis::report::glossary;
use crate::analysis::report::model::{MissingCell, Report};
use crate::analysis::report::numbers::{or_unknown, quantity, rate, seconds, usd};
use crate::analysis::report::table::{Table, excerpt};
use crate::analysis::report::tally::{self, Medians, Rate, Tally};
use crate::model::row::Row;

const MEDIANS: [&str; 5] = ["median cost", "tokens in", "tokens out", "turns", "time"];

fn medians(median: &Medians) -> [String; 5] {
    [
        or_unknown(median.cost_usd, usd),
        or_unknown(median.prompt_tokens, quantity),
        or_unknown(median.output_tokens, quantity),
        or_unknown(median.num_turns, quantity),
        or_unknown(median.duration_s, seconds),
    ]
}

fn solved(tally: &Tally) -> String {
    rate(Rate { passed: tally.solved, of: tally.graded })
}

/// Such as "2 oracle-failed, 1 session-error, 3 not run".
fn unsolved(tally: &Tally) -> String {
    let kinds = tally.error_kinds.iter().map(|(kind, cells)| format!("{cells} {kind}"));
    let not_run = (tally.not_run > 0).then(|| format!("{} not run", tally.not_run));
    kinds.chain(not_run).collect::<Vec<_>>().join(", ")
}

/// A table with a row for each tally. The first `N` columns name the tally.
fn tallies<'a, const N: usize>(
    title: &str,
    names: [&str; N],
    lines: impl Iterator<Item = ([&'a str; N], &'a Tally)>,
) -> Table {
    let line = |(names, tally): ([&str; N], &Tally)| {
        let missing = if tally.missing > 0 { tally.missing.to_string() } else { String::new() };
        let names = names.map(excerpt);
        [&names[..], &[solved(tally), missing], &medians(&tally.median), &[unsolved(tally)]]
            .concat()
    };
    Table::new(title)
        .words(names)
        .figures(["solved", "missing"])
        .figures(MEDIANS)
        .words(["not solved"])
        .rows(lines.map(line))
}

pub fn arms(report: &Report) -> Table {
    let kinds =
        BTreeSet::from_iter(report.arms.iter().flat_map(|arm| arm.tally.error_kinds.keys()));
    let meaning = |kind: &String| Some(format!("{kind}: {}", glossary::meaning_of(kind)?));
    tallies("Arms", ["arm"], report.arms.iter().map(|arm| ([arm.arm], &arm.tally)))
        .note(
            "A cell is one run of one task under one arm. A turn is one request to the model. Cost, \
             tokens, turns and time are medians over all cells, solved or failed. \"n/a\" marks what \
             was not measured.",
        )
        .remarks(&Vec::from_iter(kinds.into_iter().filter_map(meaning)))
}

pub fn flagged(report: &Report) -> Table {
    let line = |row: &Row| {
        [&row.task, &row.arm, &row.run.to_string(), &row.flags.join("; ")]
            .map(|it| excerpt(it))
            .to_vec()
    };
    Table::new("Flagged cells")
        .words(["task", "arm", "run", "why to read the patch"])
        .rows(report.flagged().map(line))
}

pub fn classes(report: &Report) -> Table {
    let lines = report.classes.iter();
    let lines = lines.map(|class| ([class.class.unwrap_or("(none)"), class.arm], &class.tally));
    tallies("Classes", ["class", "arm"], lines)
}

pub fn tasks(report: &Report) -> Table {
    let lines = report.tasks.iter().filter(|group| !group.rows.is_empty());
    let lines =
        lines.map(|group| ([group.task, group.class.unwrap_or(""), group.arm], &group.tally));
    tallies("Tasks", ["task", "class", "arm"], lines)
}

/// Runs that are missing for the same cause share a row.
pub fn missing(report: &Report) -> Table {
    let same_group = |a: &MissingCell, b: &MissingCell| (a.task, a.arm) == (b.task, b.arm);
    let lines = report.missing.chunk_by(same_group).flat_map(|cells| {
        let mut runs = BTreeMap::<_, Vec<_>>::new();
        for cell in cells {
            runs.entry((&cell.error_kind, cell.error_detail))
                .or_default()
                .push(cell.run.to_string());
        }
        runs.into_iter().map(|((kind, detail), runs)| {
            let MissingCell { task, arm, .. } = cells[0];
            [task, arm, &runs.join(", "), kind, detail.unwrap_or("")].map(excerpt).to_vec()
        })
    });
    Table::new("Missing cells").words(["task", "arm", "runs", "kind", "cause"]).rows(lines)
}

/// Runs that failed in the same way share a row. Only the page has this table, because the other
/// formats are often pasted where the names of hidden tests should not be.
pub fn failures(report: &Report) -> Table {
    let lines = report.tasks.iter().flat_map(|group| {
        let mut runs = BTreeMap::<_, Vec<_>>::new();
        for row in group.rows.iter().filter(|row| !row.resolved && !row.is_missing()) {
            runs.entry((tally::result_label(row), cause(row)))
                .or_default()
                .push(row.run.to_string());
        }
        runs.into_iter().map(|((kind, cause), runs)| {
            [group.task, group.arm, &runs.join(", "), &kind, &cause].map(excerpt).to_vec()
        })
    });
    Table::new("Failed cells").words(["task", "arm", "runs", "kind", "cause"]).rows(lines)
}

/// The names of the failed tests say more than their runner's exit status.
fn cause(row: &Row) -> String {
    match &row.failed_tests[..] {
        [] => row.error_detail.clone().unwrap_or_default(),
        tests => format!("tests that failed: {}", tests.join(", ")),
    }
}

pub fn index_builds(report: &Report) -> Table {
    let mut by_arm = BTreeMap::<&str, Vec<f64>>::new();
    for build in report.index_builds {
        by_arm.entry(&build.arm).or_default().push(build.seconds);
    }
    let line = |(arm, times): (&str, Vec<f64>)| {
        let (builds, longest) = (times.len(), times.iter().copied().fold(0.0, f64::max));
        vec![arm.to_owned(), builds.to_string(), seconds(sum(times)), seconds(longest)]
    };
    Table::new("Index builds")
        .words(["arm"])
        .figures(["builds", "total time", "longest"])
        .rows(by_arm.into_iter().map(line))
        .note("An index is built before its cells start. A cell's time does not include the build.")
}

pub fn setups(report: &Report) -> Table {
    fn list(words: &BTreeSet<impl AsRef<str>>) -> String {
        excerpt(&words.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(", "))
    }
    let lines = report.arms.iter().map(|arm| {
        let costs =
            [arm.tally.total_cost_usd, arm.tally.mean_cost_usd, arm.tally.cost_per_solve_usd];
        let setup = [excerpt(arm.arm), list(&arm.agents), list(&arm.models), list(&arm.efforts)];
        [&setup[..], &costs.map(|cost| or_unknown(cost, usd))].concat()
    });
    Table::new("Agents and spend")
        .words(["arm", "agent", "model", "effort"])
        .figures(["total cost", "mean cost", "cost per solve"])
        .rows(lines)
}
