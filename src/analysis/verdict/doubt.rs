//! Withholds a promotion that rests on passes with `flags`.

use super::PolicyResult;
use super::finding::Finding;
use super::model::Decision;
use super::pairing::{PairedTask, Pairing};
use crate::model::row::Row;
use crate::model::rule::Rule;
use crate::model::text::counted;

/// Judges a promoted candidate again, with each of its flagged passes counted as a failure.
pub(super) fn discount(
    result: &mut PolicyResult,
    rule: &Rule,
    pairing: &Pairing,
    find: impl Fn(&Pairing) -> Finding,
) {
    let is_doubtful = |row: &Row| !row.flags.is_empty() && rule.quality.of(row) > 0.0;
    let fail = |row: &Row| Row { resolved: false, review_score: None, ..row.clone() };
    let failed = Vec::from_iter(pairing.observed(1).filter(|row| is_doubtful(row)).map(fail));
    let Some(first) = failed.first().filter(|_| result.finding.decision() == Decision::Promote)
    else {
        return;
    };

    let mut replacements = failed.iter();
    let tasks = pairing.tasks.iter().map(|task| {
        let runs = task.runs.iter().map(|&[old, new]| match new {
            Some(row) if !row.is_missing() && is_doubtful(row) => [old, replacements.next()],
            _ => [old, new],
        });
        PairedTask { runs: runs.collect(), ..*task }
    });
    let finding = find(&Pairing { tasks: tasks.collect(), left_out: Vec::new(), ..*pairing });

    let candidate = pairing.arms[1];
    let flagged = format!(
        "{candidate} has flags on {}, such as {}/{candidate}/{}: {}.",
        counted(failed.len(), "solved cell"),
        first.task,
        first.run,
        first.flags[0].trim_end_matches('.')
    );
    if finding.decision() == Decision::Promote {
        result.finding = finding;
        result
            .reasons
            .push(format!("{flagged} The decision holds even if they count as failures."));
    } else {
        *result = PolicyResult {
            finding: Finding::Unknown,
            settled: !pairing.look.is_interim(),
            main_reason: format!("the case for {candidate} rests on solved cells that have flags"),
            reasons: vec![format!(
                "{flagged} A flag is a reason to doubt a grade, so read those cells' patches. If \
                 they count as failures, the evidence is not enough."
            )],
        };
    }
}
