//! The counts and averages of a group of rows.

mod checks;

use std::collections::BTreeMap;

use serde::Serialize;

use crate::analysis::averages::{checked_mean, median, sum};
use crate::analysis::metering::{cost_by_source, is_metered, prompt_tokens};
use crate::model::review::ReviewScore;
use crate::model::row::Row;
use crate::model::source::CostBySource;
pub use checks::Firings;
use checks::{CheckTally, TriggerTally};

/// Averages cover the cells that have a result, including failures. One unknown value makes the
/// average unknown, because the cells that have a value may not be typical.
#[derive(Debug, Serialize)]
pub struct Tally {
    /// Cells with a result: solved, or failed because of the arm.
    pub graded: usize,
    pub solved: usize,
    pub missing: usize,
    pub not_run: usize,
    /// The number of unsolved cells for each error kind, including missing cells.
    pub error_kinds: BTreeMap<String, usize>,
    /// Some cell used a model. If none did, the costs are unknown and not zero.
    #[serde(skip)]
    pub is_metered: bool,
    pub total_cost_usd: Option<f64>,
    pub mean_cost_usd: Option<f64>,
    pub cost_per_solve_usd: Option<f64>,
    pub median: Medians,
    pub checks: BTreeMap<String, CheckTally>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub triggers: BTreeMap<String, TriggerTally>,
    pub review: Option<ReviewMeans>,
}

#[derive(Debug, Serialize)]
pub struct Medians {
    pub cost_usd: Option<f64>,
    /// Uncached and cached input together.
    pub prompt_tokens: Option<f64>,
    pub output_tokens: Option<f64>,
    pub num_turns: Option<f64>,
    pub duration_s: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Rate {
    pub passed: usize,
    pub of: usize,
}

/// Each mean covers the reviews for which that ratio is defined.
#[derive(Debug, Serialize)]
pub struct ReviewMeans {
    pub scored: usize,
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub f1: Option<f64>,
    pub weighted_precision: Option<f64>,
    pub weighted_recall: Option<f64>,
    pub weighted_f1: Option<f64>,
    pub blocker_recall: Option<f64>,
    pub verdict_correct: Rate,
    pub clean_pass: Rate,
}

impl Tally {
    pub fn of(rows: &[&Row], not_run: usize) -> Self {
        let graded = graded(rows);
        let values = |value: fn(&Row) -> Option<f64>| -> Option<Vec<f64>> {
            graded.iter().map(|row| value(row)).collect()
        };
        let median = |value| values(value).and_then(median);
        let solved = graded.iter().filter(|row| row.resolved).count();
        let is_metered = graded.iter().any(|row| is_metered(row));
        let total = values(|row| row.cost_usd).filter(|_| is_metered).map(sum);

        let mut error_kinds = BTreeMap::new();
        for row in rows.iter().filter(|row| !is_solved(row)) {
            *error_kinds.entry(result_label(row)).or_default() += 1;
        }
        Self {
            graded: graded.len(),
            solved,
            missing: rows.len() - graded.len(),
            not_run,
            error_kinds,
            is_metered,
            total_cost_usd: total,
            mean_cost_usd: total.map(|total| total / graded.len() as f64),
            cost_per_solve_usd: total.filter(|_| solved > 0).map(|total| total / solved as f64),
            median: Medians {
                cost_usd: median(|row| row.cost_usd).filter(|_| is_metered),
                prompt_tokens: median(|row| prompt_tokens(row).map(|count| count as f64)),
                output_tokens: median(|row| row.output_tokens.map(|count| count as f64)),
                num_turns: median(|row| row.num_turns.map(|count| count as f64)),
                duration_s: median(|row| row.duration_s),
            },
            checks: checks::checks(rows),
            triggers: checks::triggers(rows),
            review: ReviewMeans::of(&graded),
        }
    }

    pub fn solve_rate(&self) -> Option<f64> {
        (self.graded > 0).then(|| self.solved as f64 / self.graded as f64)
    }
}

impl FromIterator<bool> for Rate {
    fn from_iter<I: IntoIterator<Item = bool>>(outcomes: I) -> Self {
        outcomes.into_iter().fold(Self::default(), Self::with)
    }
}

impl Rate {
    fn with(self, passed: bool) -> Self {
        Self { passed: self.passed + usize::from(passed), of: self.of + 1 }
    }
}

impl ReviewMeans {
    fn of(rows: &[&Row]) -> Option<Self> {
        let scores: Vec<_> = rows.iter().filter_map(|row| row.review_score.as_ref()).collect();
        let mean = |ratio: fn(&ReviewScore) -> Option<f64>| {
            checked_mean(&scores.iter().filter_map(|score| ratio(score)).collect::<Vec<_>>())
        };
        (!scores.is_empty()).then(|| Self {
            scored: scores.len(),
            precision: mean(|score| score.precision),
            recall: mean(|score| score.recall),
            f1: mean(|score| score.f1),
            weighted_precision: mean(|score| score.weighted_precision),
            weighted_recall: mean(|score| score.weighted_recall),
            weighted_f1: mean(|score| score.weighted_f1),
            blocker_recall: mean(|score| score.blocker_recall),
            verdict_correct: scores.iter().map(|score| score.verdict_correct).collect(),
            clean_pass: scores.iter().filter_map(|score| score.clean_pass).collect(),
        })
    }
}

pub fn mean_by_source(graded: &[&Row]) -> Option<CostBySource> {
    let mut mean = CostBySource::new();
    for row in graded {
        for (source, usd) in cost_by_source(row)? {
            *mean.entry(source.clone()).or_default() += usd / graded.len() as f64;
        }
    }
    graded.iter().any(|row| is_metered(row)).then_some(mean)
}

pub fn graded<'a>(rows: &[&'a Row]) -> Vec<&'a Row> {
    rows.iter().copied().filter(|row| !row.is_missing()).collect()
}

pub fn is_solved(row: &Row) -> bool {
    row.resolved && !row.is_missing()
}

/// `solved`, or the row's error kind. A row from another harness may have no error kind.
pub fn result_label(row: &Row) -> String {
    match row.error_kind {
        _ if is_solved(row) => "solved".to_owned(),
        Some(kind) => kind.to_string(),
        None => "unresolved".to_owned(),
    }
}

pub fn rates<'a>(outcomes: impl Iterator<Item = (&'a String, &'a bool)>) -> BTreeMap<String, Rate> {
    let mut rates = BTreeMap::<String, Rate>::new();
    for (name, &passed) in outcomes {
        let rate = rates.entry(name.clone()).or_default();
        *rate = rate.with(passed);
    }
    rates
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::row::ErrorKind;

    fn row(error_kind: Option<ErrorKind>, cost_usd: Option<f64>) -> Row {
        Row { resolved: error_kind.is_none(), error_kind, cost_usd, ..Row::default() }
    }

    fn tally(rows: &[Row]) -> Tally {
        Tally::of(&rows.iter().collect::<Vec<_>>(), 0)
    }

    #[test]
    fn failures_count_in_the_averages_and_missing_cells_do_not() {
        let tally = tally(&[
            row(None, Some(1.0)),
            row(None, Some(2.0)),
            row(Some(ErrorKind::OracleFailed), Some(4.0)),
            row(Some(ErrorKind::Timeout), Some(9.0)),
            row(Some(ErrorKind::SessionError), None),
        ]);
        assert_eq!((tally.solved, tally.graded, tally.missing), (2, 4, 1));
        assert_eq!(tally.median.cost_usd, Some(3.0));
        assert_eq!((tally.mean_cost_usd, tally.cost_per_solve_usd), (Some(4.0), Some(8.0)));
        assert_eq!(
            Vec::from_iter(tally.error_kinds.keys()),
            ["oracle-failed", "session-error", "timeout"]
        );
    }

    #[test]
    fn one_unknown_cost_makes_every_cost_figure_unknown() {
        let tally = tally(&[row(None, Some(1.0)), row(None, Some(1.0)), row(None, None)]);
        assert_eq!([tally.median.cost_usd, tally.mean_cost_usd, tally.total_cost_usd], [None; 3]);
    }

    #[test]
    fn a_group_with_no_result_has_no_rate_and_no_cost() {
        let tally = tally(&[row(Some(ErrorKind::InfraError), Some(0.0))]);
        assert_eq!([tally.solve_rate(), tally.total_cost_usd, tally.median.cost_usd], [None; 3]);
    }
}
