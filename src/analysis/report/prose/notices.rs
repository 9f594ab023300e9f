//! What a reader must know before trusting a report's figures.

use std::collections::BTreeSet;

use serde::{Serialize, Serializer};

use super::SCRIPTED;
use crate::analysis::report::answer::is_at_its_cap;
use crate::analysis::report::model::Report;
use crate::analysis::report::servers::ServerCalls;
use crate::analysis::report::table::excerpt;
use crate::model::plan::SweepStatus;
use crate::model::text::{counted, usd};

const CELL: &str = "A cell is one run of one task under one arm.";

/// More warnings than this would push the results off the first screen.
const LEADING_WARNINGS: usize = 5;

/// Serialises as one list of all the notices.
#[derive(Clone, Default)]
pub struct Notices {
    /// The sweep's state and its first warnings. Every format shows these at the top.
    pub leading: Vec<String>,
    /// The other warnings. Saved reports fold them away. The terminal text and the pull-request
    /// comment leave them out.
    pub more_warnings: Vec<String>,
}

impl Notices {
    pub fn of(report: &Report) -> Self {
        let scripted = report.scripted_model.then(|| SCRIPTED.to_owned());
        let state = [
            progress(report),
            missing_cells(report),
            unjudged_cells(report),
            broken_tasks(report),
            flagged_cells(report),
        ];
        let who_answered = scripted.into_iter().chain(report.provenance.notices(report));
        let state = who_answered.chain(state.into_iter().flatten());
        let state = state.chain(dead_servers(report)).chain(failing_servers(report));
        let warnings = report.sweep.iter().flat_map(|sweep| &sweep.warnings);
        let mut warnings = warnings.map(|warning| format!("Warning: {warning}"));
        let leading = state.chain(warnings.by_ref().take(LEADING_WARNINGS)).collect();
        Self { leading, more_warnings: warnings.collect() }
    }

    pub fn all(&self) -> impl Iterator<Item = &String> {
        self.leading.iter().chain(&self.more_warnings)
    }

    /// Such as "3 more warnings". `None` if there are no more.
    pub fn more_warnings_title(&self) -> Option<String> {
        let count = self.more_warnings.len();
        (count > 0).then(|| counted(count, "more warning"))
    }

    /// Replaces `more_warnings` with a notice that says where to find them.
    pub fn abridge(&mut self) {
        self.leading.extend(self.more_warnings_title().map(|title| {
            format!(
                "Not shown: {title}. The HTML and JSON reports list every warning, and so does \
                 report.md in the sweep folder."
            )
        }));
        self.more_warnings.clear();
    }
}

impl Serialize for Notices {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.all())
    }
}

fn progress(report: &Report) -> Option<String> {
    let sweep = report.sweep?;
    let state = match &sweep.status {
        SweepStatus::Complete => return None,
        SweepStatus::StoppedEarly { rounds } => {
            let interim = report.verdicts.iter().find_map(|verdict| verdict.interim);
            let by_rounds = || format!("{rounds} of {}", counted(sweep.plan.runs, "round"));
            let part = interim.map_or_else(by_rounds, |interim| interim.to_string());
            return Some(format!("The sweep stopped early, after {part}."));
        }
        SweepStatus::Unfinished => "is unfinished".to_owned(),
        SweepStatus::Cancelled => "was cancelled".to_owned(),
        SweepStatus::Aborted { .. } if is_at_its_cap(sweep) => {
            let cap = sweep.cap.usd().map(|cap| format!(" of {}", usd(cap))).unwrap_or_default();
            format!("stopped at its cap{cap}, which is the most that it may spend")
        }
        SweepStatus::Aborted { reason, .. } => format!("was aborted ({})", excerpt(reason)),
    };
    let not_run = report.count(|tally| tally.not_run);
    let all = counted(not_run + sweep.rows.len(), "cell");
    Some(format!("The sweep {state}, with {not_run} of {all} not run. {CELL}"))
}

fn missing_cells(report: &Report) -> Option<String> {
    let count = report.missing.len();
    let verb = if count == 1 { "is" } else { "are" };
    let mut rows = report.tasks.iter().flat_map(|group| &group.rows);
    let causes = match rows.any(|row| row.is_missing() && row.has_work()) {
        true => "a check could not be made, or the provider, the machine or a setup failed",
        false => "the provider, the machine or a task's setup failed",
    };
    (count > 0).then(|| {
        format!(
            "{} {verb} missing, because {causes}. Rates and averages leave missing cells out.",
            counted(count, "cell")
        )
    })
}

fn unjudged_cells(report: &Report) -> Option<String> {
    let causes = Vec::from_iter(report.sweep?.rows.iter().filter_map(|row| row.unjudged.as_ref()));
    Some(format!(
        "A judged check is unknown in {} (the first: {}). The agents' work is saved, so \
         \"wfbench resume\" asks only the judge again.",
        counted(causes.len(), "cell"),
        excerpt(causes.first()?)
    ))
}

fn broken_tasks(report: &Report) -> Option<String> {
    let tasks = BTreeSet::from_iter(report.verdicts.iter().flat_map(|verdict| &verdict.left_out));
    let names = Vec::from_iter(tasks.iter().map(|task| task.as_str())).join(", ");
    (!tasks.is_empty()).then(|| {
        let count = counted(tasks.len(), "task");
        format!("The verdict leaves out {count} that no arm could run: {}.", excerpt(&names))
    })
}

fn dead_servers(report: &Report) -> impl Iterator<Item = String> {
    report.arms.iter().flat_map(|arm| {
        let dead = ServerCalls::of(&arm.graded).into_iter().filter(|(_, it)| it.dead_cells > 0);
        dead.map(|(server, ServerCalls { dead_cells, .. })| {
            format!(
                "In arm {}, the MCP server {} did not start in {dead_cells} of {}. Those cells \
                 do not show what that server is worth.",
                excerpt(arm.arm),
                excerpt(server),
                counted(arm.graded.len(), "cell")
            )
        })
    })
}

fn failing_servers(report: &Report) -> impl Iterator<Item = String> {
    report.arms.iter().flat_map(|arm| {
        let failing = ServerCalls::of(&arm.graded).into_iter().filter(|(_, it)| it.mostly_failed());
        failing.map(|(server, ServerCalls { failed, .. })| {
            format!(
                "In arm {}, {} of {} to the MCP server {} failed. The arm may not show what that \
                 server is worth.",
                excerpt(arm.arm),
                failed.passed,
                counted(failed.of, "call"),
                excerpt(server)
            )
        })
    })
}

fn flagged_cells(report: &Report) -> Option<String> {
    let count = report.flagged().count();
    (count > 0).then(|| {
        format!(
            "{} passed in a doubtful way. Read the patches under \"Flagged cells\" before you \
             believe those solves.",
            counted(count, "cell")
        )
    })
}
