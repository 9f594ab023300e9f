//! Where the money went: a verdict's difference in cost by source, and each arm's own cost.

use super::model::Report;
use super::numbers::{UNKNOWN, usd};
use super::outline::pair;
use super::table::{Table, excerpt};
use crate::analysis::verdict::{SourceChange, UNSPLIT, Verdict, in_order};
use crate::model::rule::Metric;
use crate::model::source::{CostBySource, Source, largest_first};

/// The other sources share one line.
const NAMED_SOURCES: usize = 8;
/// A smaller amount would be shown as zero.
const LEAST_USD: f64 = 5e-7;
pub const ESTIMATE: &str = "The totals are metered, and their split by source is an estimate. Text \
    is paid for each time that it is sent, and cached text at its own price.";

/// How the costs of a verdict's arms differ.
pub struct CostSplit<'a> {
    pub verdict: &'a Verdict,
    /// Such as "a against b: +$0.41 a task, of which $0.29 is results of grep".
    pub title: String,
    /// The last is the total.
    pub lines: Vec<SplitLine>,
    pub remarks: Vec<String>,
}

pub struct SplitLine {
    pub source: String,
    pub incumbent: String,
    pub candidate: String,
    pub change: String,
    pub change_usd: f64,
}

impl<'a> CostSplit<'a> {
    pub fn all(report: &'a Report) -> Vec<Self> {
        in_order(&report.verdicts).into_iter().filter_map(Self::of).collect()
    }

    /// `None` if the costs have no split, or if no source differs.
    pub fn of(verdict: &'a Verdict) -> Option<Self> {
        let all = &verdict.cost_by_source;
        let differing = all.iter().take_while(|it| it.change_usd.abs() >= LEAST_USD).count();
        if differing == 0 {
            return None;
        }
        let named = differing.min(NAMED_SOURCES);
        let (named, rest) = all.split_at(if named + 1 == all.len() { all.len() } else { named });
        let rest = (!rest.is_empty())
            .then(|| SourceChange::total(format!("{} more sources", rest.len()), rest));
        let total = SourceChange::total("total", all);
        let parts = Vec::from_iter(named.iter().cloned().chain(rest));

        let cost = verdict.differences.iter().find(|it| it.name == Metric::Cost.to_string())?;
        let is_clear = verdict.interval_of(cost).is_some_and(|it| !it.holds(0.0));
        let remarks = [
            (!is_clear).then_some("The difference in total could be noise."),
            all.iter().any(|it| it.source == UNSPLIT).then_some(
                "\"unsplit\" is the cost of each task that has a cell with no split, such as one \
                 from an older sweep.",
            ),
        ];
        Some(Self {
            verdict,
            title: format!("{}: {}", pair(verdict), main_cause(&total, all)),
            lines: lines(&parts, &total),
            remarks: remarks.into_iter().flatten().map(String::from).collect(),
        })
    }

    pub fn table(self) -> Table {
        let line = |it: SplitLine| vec![it.source, it.incumbent, it.candidate, it.change];
        Table::new(self.title)
            .words(["source"])
            .figures([&*self.verdict.incumbent.arm, &self.verdict.candidate.arm, "change"])
            .rows(self.lines.into_iter().map(line))
            .note(ESTIMATE)
            .remarks(&self.remarks)
    }
}

fn main_cause(total: &SourceChange, parts: &[SourceChange]) -> String {
    let change = total.change_usd;
    let cause = parts.iter().find(|part| part.change_usd * change > 0.0);
    let Some(cause) = cause.filter(|_| change.abs() >= LEAST_USD) else {
        return "the same cost a task, from other sources".into();
    };
    let what = match Source::parse(&cause.source) {
        Some(source) => source.in_words(),
        None if cause.source == UNSPLIT => "the cost of tasks with no split".into(),
        None => cause.source.clone(),
    };
    let (whole, part, what) = (usd(change.abs()), usd(cause.change_usd.abs()), excerpt(&what));
    let (sign, others) = if change > 0.0 { ('+', "less") } else { ('-', "more") };
    if cause.change_usd.abs() < change.abs() || part == whole {
        format!("{sign}{whole} a task, of which {part} is {what}")
    } else {
        format!("{sign}{whole} a task, as {sign}{part} is {what} and the rest costs {others}")
    }
}

fn lines(parts: &[SourceChange], total: &SourceChange) -> Vec<SplitLine> {
    // Three digits of the largest change, and the same places on every line.
    let largest = parts.iter().fold(0.0, |most, part| part.change_usd.abs().max(most));
    let places = (2.0 - largest.log10().floor()).clamp(2.0, 6.0) as usize;
    let column = |amount: fn(&SourceChange) -> f64| {
        let mut column = rounded(&Vec::from_iter(parts.iter().map(amount)), places);
        column.push(column.iter().sum());
        column
    };
    let [before, after, changes] =
        [column(|it| it.incumbent_usd), column(|it| it.candidate_usd), column(|it| it.change_usd)];
    let show = |units: f64| format!("${:.places$}", units.abs() / 10_f64.powi(places as i32));
    let sign = |units: f64| [("+", 1.0), ("-", -1.0)].into_iter().find(|it| it.1 * units > 0.0);
    let line = |(at, part): (usize, &SourceChange)| SplitLine {
        source: excerpt(&part.source),
        incumbent: show(before[at]),
        candidate: show(after[at]),
        change: format!("{}{}", sign(changes[at]).map_or("", |it| it.0), show(changes[at])),
        change_usd: part.change_usd,
    };
    parts.iter().chain([total]).enumerate().map(line).collect()
}

/// In units of the last decimal place, by largest remainders, so that they add up to their rounded
/// sum.
fn rounded(amounts: &[f64], places: usize) -> Vec<f64> {
    let exact = Vec::from_iter(amounts.iter().map(|usd| usd * 10_f64.powi(places as i32)));
    let mut units = Vec::from_iter(exact.iter().map(|it| it.floor()));
    let lacking = exact.iter().sum::<f64>().round() - units.iter().sum::<f64>();
    let mut order = Vec::from_iter(0..units.len());
    order.sort_by(|&a, &b| (exact[b] - units[b]).total_cmp(&(exact[a] - units[a])));
    order.into_iter().take(lacking as usize).for_each(|at| units[at] += 1.0);
    units
}

/// Each arm's own split, for a report in which no difference is split.
pub fn by_arm(report: &Report) -> Table {
    let is_wanted = CostSplit::all(report).is_empty();
    let splits = Vec::from_iter(report.arms.iter().map(|arm| arm.cost_by_source.as_ref()));
    let mut pooled = CostBySource::new();
    for (source, usd) in splits.iter().flatten().copied().flatten().filter(|_| is_wanted) {
        *pooled.entry(source.clone()).or_default() += usd;
    }
    let line = |(source, _): (&str, f64)| {
        let figure = |costs: &CostBySource| usd(costs.get(source).copied().unwrap_or(0.0));
        let figures = splits.iter().map(|costs| costs.map_or_else(|| UNKNOWN.into(), figure));
        [excerpt(source)].into_iter().chain(figures).collect()
    };
    Table::new("Mean cost of a cell, by source")
        .words(["source"])
        .figures(report.arms.iter().map(|arm| excerpt(arm.arm)))
        .rows(largest_first(&pooled).into_iter().map(line))
        .note(ESTIMATE)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(changes: &[(&str, f64)]) -> Vec<SourceChange> {
        changes.iter().map(|(source, usd)| SourceChange::new(*source, [1.0, 1.0 + usd])).collect()
    }

    #[test]
    fn the_main_cause_is_the_largest_change_in_the_direction_of_the_total() {
        for (changes, sentence) in [
            (
                &[("tool:q", 0.29), ("agent", 0.12)][..],
                "+$0.41 a task, of which $0.29 is results of q",
            ),
            (
                &[("hooks", 0.5), ("prompt", -0.4), ("output", -0.3)],
                "-$0.20 a task, as -$0.40 is the task's prompt and the rest costs more",
            ),
            (&[("hooks", 0.5), ("prompt", -0.5)], "the same cost a task, from other sources"),
        ] {
            let parts = parts(changes);
            assert_eq!(main_cause(&SourceChange::total("", &parts), &parts), sentence);
        }
    }

    #[test]
    fn the_figures_add_up_as_they_are_shown() {
        let parts =
            parts(&[("a", 0.1004), ("b", 0.0503), ("c", 0.0202), ("d", -0.0101), ("e", 0.0)]);
        let lines = lines(&parts, &SourceChange::total("total", &parts));
        assert_eq!(
            Vec::from_iter(lines.iter().map(|line| &line.change)),
            ["+$0.101", "+$0.050", "+$0.020", "-$0.010", "$0.000", "+$0.161"]
        );
    }
}
