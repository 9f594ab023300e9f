//! The tables of one verdict.

use crate::analysis::report::numbers::confidence;
use crate::analysis::report::table::Table;
use crate::analysis::verdict::Verdict;

pub fn pair(verdict: &Verdict) -> String {
    format!("{} against {}", verdict.candidate.arm, verdict.incumbent.arm)
}

/// Shows only the interval that the verdict is about. The other one could seem to contradict it.
pub fn differences(verdict: &Verdict) -> Table {
    let rows = verdict.differences.iter().map(|difference| {
        vec![
            difference.label.clone(),
            difference.show_mean(difference.incumbent),
            difference.show_mean(difference.candidate),
            difference.show_change(),
            difference.show_interval(verdict.interval_of(difference)),
        ]
    });
    Table::new(format!("{}: {}", pair(verdict), verdict.finding.in_words()))
        .words(["measure"])
        .figures([&*verdict.incumbent.arm, &verdict.candidate.arm, "change"])
        .figures([interval_title(verdict)])
        .remarks(&verdict.reasons)
        .rows(rows)
}

/// Such as "95% interval on these tasks".
pub fn interval_title(verdict: &Verdict) -> String {
    let tasks = if verdict.policy.generalises() { "tasks like these" } else { "these tasks" };
    format!("{} interval on {tasks}", confidence(verdict))
}

pub fn flipped(verdict: &Verdict) -> Table {
    let rows = verdict.flipped.iter().map(|flip| {
        let change = format!("{:+.0} points", 100.0 * flip.change());
        vec![flip.task.clone(), flip.incumbent.to_string(), flip.candidate.to_string(), change]
    });
    Table::new("Tasks that flipped")
        .words(["task"])
        .figures([&*verdict.incumbent.arm, &verdict.candidate.arm, "change"])
        .rows(rows)
        .note("One arm solved each of these tasks more often than the other.")
}
