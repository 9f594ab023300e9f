//! The tables of one verdict.

use crate::report::figures::percent;
use crate::report::table::Table;
use crate::verdict::Verdict;

pub fn pair(verdict: &Verdict) -> String {
    format!("{} against {}", verdict.candidate.arm, verdict.incumbent.arm)
}

pub fn differences(verdict: &Verdict) -> Table {
    let confidence = percent(verdict.confidence);
    let rows = verdict.differences.iter().map(|difference| {
        vec![
            difference.label.clone(),
            difference.show_mean(difference.incumbent),
            difference.show_mean(difference.candidate),
            difference.show_change(),
            difference.show_interval(difference.interval),
            difference.show_interval(difference.clustered_interval),
        ]
    });
    Table::new(format!("{}: {}", pair(verdict), verdict.decision))
        .words(["measure"])
        .figures([&*verdict.incumbent.arm, &verdict.candidate.arm, "change"])
        .figures([format!("{confidence} interval"), "on tasks like these".to_owned()])
        .remarks(&verdict.reasons)
        .rows(rows)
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
}
