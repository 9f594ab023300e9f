//! The tables of checks and of skill triggers.

use std::collections::BTreeSet;

use crate::analysis::report::model::{ArmSummary, Report};
use crate::analysis::report::numbers::{UNKNOWN, confidence, rate};
use crate::analysis::report::table::{Table, excerpt};
use crate::analysis::report::tally::{Firings, Rate};
use crate::analysis::verdict::{CheckDifferences, Difference, Interval, Verdict, in_order};

/// Some may be blank.
pub fn tables(report: &Report) -> Vec<Table> {
    let apart = in_order(&report.verdicts).into_iter().filter(|_| only_verdict(report).is_none());
    let rates = [triggers(report), rivals(report), checks(report)];
    rates.into_iter().chain(apart.map(changes)).collect()
}

/// The changes stand beside the rates if they fit there.
fn only_verdict<'r>(report: &'r Report) -> Option<&'r Verdict> {
    report.verdicts.first().filter(|_| report.verdicts.len() == 1)
}

fn changes(verdict: &Verdict) -> Table {
    let CheckDifferences { checks, fires_when_it_should, fires_when_it_should_not } =
        &verdict.by_check;
    let groups = [
        (fires_when_it_should, "fired when it should"),
        (fires_when_it_should_not, "fired when it should not"),
        (checks, "passed"),
    ];
    let lines = groups.into_iter().flat_map(|(all, what)| {
        all.iter().map(move |it| {
            let measure = format!("{} {what}", excerpt(&it.name));
            [measure].into_iter().chain(change(verdict, all, &it.name)).collect()
        })
    });
    Table::new(format!("Checks of {}", super::pair(verdict)))
        .words(["measure"])
        .figures(change_titles(verdict))
        .rows(lines)
        .note("The intervals are not corrected for the number of checks.")
}

fn checks(report: &Report) -> Table {
    let verdict = only_verdict(report);
    let line = |name: &String| {
        let rates = report.arms.iter().map(|arm| match arm.tally.checks.get(name) {
            None => UNKNOWN.to_owned(),
            Some(it) => {
                let apart = [(it.not_applicable, "not applicable"), (it.unknown, "unknown")];
                with_counts(it.rate, &apart)
            }
        });
        let changes = verdict.iter().flat_map(|it| change(it, &it.by_check.checks, name));
        [excerpt(name)].into_iter().chain(rates).chain(changes).collect()
    };
    compared(Table::new("Checks passed").words(["check"]), report)
        .rows(names(report, |arm| arm.tally.checks.keys()).into_iter().map(line))
        .note(match verdict.is_none() {
            true => "A rate covers the cells in which the check passed or failed.",
            false => {
                "A rate covers the cells in which the check passed or failed. A change is the mean \
                 over the tasks on which both arms have a rate. The intervals are not corrected \
                 for their number."
            }
        })
}

fn triggers(report: &Report) -> Table {
    let verdict = only_verdict(report);
    let line = |skill: &String, should: bool| {
        let firings = Vec::from_iter(report.arms.iter().map(|arm| {
            let tally = arm.tally.triggers.get(skill)?;
            Some(if should { &tally.when_it_should } else { &tally.when_it_should_not })
        }));
        firings.iter().flatten().find(|it| it.of + it.unknown > 0)?;
        let changes = verdict.iter().flat_map(|verdict| {
            let CheckDifferences { fires_when_it_should, fires_when_it_should_not, .. } =
                &verdict.by_check;
            let all = if should { fires_when_it_should } else { fires_when_it_should_not };
            change(verdict, all, skill)
        });
        let rates = firings.into_iter().map(|it| it.map_or(UNKNOWN.to_owned(), firing_rate));
        let when = if should { "when it should" } else { "when it should not" };
        Some([excerpt(skill), when.to_owned()].into_iter().chain(rates).chain(changes).collect())
    };
    let skills = names(report, |arm| arm.tally.triggers.keys());
    compared(Table::new("Skill triggers").words(["skill", "fired"]), report)
        .rows(skills.into_iter().flat_map(|it| [line(it, true), line(it, false)]).flatten())
        .note(
            "The range after a rate is its 95% interval on prompts like these. In a trigger task, \
             a skill can fire only in the first turns, as `trigger_turns` sets.",
        )
}

fn rivals(report: &Report) -> Table {
    let lines = names(report, |arm| arm.tally.triggers.keys()).into_iter().flat_map(|skill| {
        let tallies = Vec::from_iter(report.arms.iter().map(|arm| arm.tally.triggers.get(skill)));
        let others = tallies.iter().flatten().flat_map(|it| it.in_its_place.keys());
        let others = BTreeSet::from_iter(others).into_iter().map(Some).chain([None]);
        others.filter_map(move |other| {
            let cells = Vec::from_iter(tallies.iter().map(|tally| match (tally, other) {
                (Some(it), Some(other)) => it.in_its_place.get(other).copied().unwrap_or(0),
                (Some(it), None) => it.nothing_in_its_place,
                (None, _) => 0,
            }));
            let words = [excerpt(skill), other.map_or("no skill".to_owned(), |it| excerpt(it))];
            let line = words.into_iter().chain(cells.iter().map(ToString::to_string));
            cells.iter().any(|count| *count > 0).then(|| line.collect())
        })
    });
    Table::new("What fired in its place")
        .words(["should have fired", "fired"])
        .figures(report.arms.iter().map(|arm| excerpt(arm.arm)))
        .rows(lines)
        .note("Each figure is a number of cells.")
}

fn names<'r, 'a, I: Iterator<Item = &'r String>>(
    report: &'r Report<'a>,
    of_arm: impl Fn(&'r ArmSummary<'a>) -> I,
) -> BTreeSet<&'r String> {
    report.arms.iter().flat_map(of_arm).collect()
}

/// Adds a column for each arm, and those for the change.
fn compared(table: Table, report: &Report) -> Table {
    let changes = only_verdict(report).into_iter().flat_map(change_titles);
    table.figures(report.arms.iter().map(|arm| excerpt(arm.arm))).figures(changes)
}

fn change_titles(verdict: &Verdict) -> [String; 2] {
    ["change".to_owned(), format!("{} interval", confidence(verdict))]
}

/// `all` are in the order of their names. One task gives no interval for tasks like it.
fn change(verdict: &Verdict, all: &[Difference], name: &str) -> [String; 2] {
    let Ok(at) = all.binary_search_by(|it| (*it.name).cmp(name)) else {
        return [UNKNOWN; 2].map(String::from);
    };
    let it = &all[at];
    let interval = match verdict.interval_of(it) {
        None => format!("{} on its one task", it.show_interval(it.interval)),
        interval => it.show_interval(interval),
    };
    [it.show_change(), interval]
}

fn firing_rate(Firings { fired, of, unknown, interval, .. }: &Firings) -> String {
    let range = |Interval { low, high }| format!(" [{low:.0}% to {high:.0}%]");
    let unknown = (*unknown > 0).then(|| format!(", {unknown} unknown"));
    let parts = [Some(rate(Rate { passed: *fired, of: *of })), interval.map(range), unknown];
    parts.into_iter().flatten().collect()
}

/// Such as "3/4 (75%), 2 not applicable".
fn with_counts(known: Rate, apart: &[(usize, &str)]) -> String {
    let apart = apart.iter().filter(|(count, _)| *count > 0);
    let apart = apart.map(|(count, what)| format!("{count} {what}"));
    Vec::from_iter((known.of > 0).then(|| rate(known)).into_iter().chain(apart)).join(", ")
}
