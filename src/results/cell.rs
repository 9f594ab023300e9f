//! Finds the cell that a user names as `TASK/ARM/RUN`.

use super::sweep_dir::Sweep;
use crate::model::plan::SweepStatus;
use crate::model::row::Row;
use crate::model::{Error, Result, codes, shell_word};
use crate::suite::suggest::closest;

/// The most names that a hint lists.
const LISTED: usize = 12;

impl Row {
    pub fn cell_name(&self) -> String {
        format!("{}/{}/{}", self.task, self.arm, self.run)
    }
}

impl Sweep {
    /// `typed` may be pasted from a line of progress, or be the path of the cell's folder. The run
    /// may be left out if there is only one.
    pub fn cell(&self, typed: &str) -> Result<&Row> {
        let words = Vec::from_iter(typed.trim().trim_end_matches([':', '/']).split('/'));
        let (task, arm, run) = match words[..] {
            [task, arm] => (task, arm, None),
            [task, arm, run] | [.., "cells", task, arm, run] => (task, arm, Some(run)),
            _ => {
                let error = unknown(format!("{typed:?} does not name a cell"));
                let example = self.rows.first().map(|row| format!(", such as {}", row.cell_name()));
                return Err(
                    error.hint(format!("write TASK/ARM/RUN{}", example.unwrap_or_default()))
                );
            }
        };
        if self.plan.left_out.iter().any(|left_out| *left_out.task == *task) {
            let error = unknown(format!("the task {task} was left out, so it has no cells"));
            return Err(error.hint("the sweep's report says why"));
        }
        let task = one_of("task", task, self.plan.tasks.iter().map(|task| &*task.id).collect())?;
        let arm = one_of("arm", arm, self.plan.arms.iter().map(|arm| &*arm.name).collect())?;

        let runs = self.plan.runs;
        let number = run.map_or((runs == 1).then_some(0), |run| run.parse().ok());
        let Some(run) = number.filter(|run| *run < runs) else {
            let lacks = run.map_or("has several runs".into(), |run| format!("has no run {run:?}"));
            let last = if runs > 1 { format!(" to {task}/{arm}/{}", runs - 1) } else { "".into() };
            let error = unknown(format!("{task}/{arm} {lacks}"));
            return Err(error.hint(format!("runs count from 0: write {task}/{arm}/0{last}")));
        };
        let row = self.rows.iter().find(|row| (&*row.task, &*row.arm, row.run) == (task, arm, run));
        row.ok_or_else(|| {
            let error = unknown(format!("the cell {task}/{arm}/{run} has no result"));
            error.hint(match self.status {
                SweepStatus::StoppedEarly { .. } => "the sweep stopped early, without it".into(),
                _ => format!(
                    "wait for the sweep, or continue it with `wfbench resume {}`",
                    shell_word(&self.dir)
                ),
            })
        })
    }
}

/// A name in another letter case will do, unless two names fit.
fn one_of<'a>(kind: &str, typed: &str, known: Vec<&'a str>) -> Result<&'a str> {
    let alike = Vec::from_iter(known.iter().filter(|name| name.eq_ignore_ascii_case(typed)));
    if let Some(name) = alike.iter().find(|name| ***name == typed || alike.len() == 1) {
        return Ok(name);
    }
    let more = if known.len() > LISTED { " and more" } else { "" };
    let hint = match closest(typed, &known) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("its {kind}s are {}{more}", known[..known.len().min(LISTED)].join(", ")),
    };
    Err(unknown(format!("the sweep has no {kind} {typed:?}")).hint(hint))
}

fn unknown(message: String) -> Error {
    Error::new(&codes::UNKNOWN_CELL, message)
}
