//! What to do next: adopt the change, go on with the sweep, or mend what stopped it.

use std::collections::BTreeSet;

use serde::Serialize;

use super::adopt;
use super::ranking::Ranking;
use super::shell::Shell;
use crate::analysis::report::model::Report;
use crate::analysis::report::numbers::usd;
use crate::analysis::report::table::excerpt;
use crate::analysis::verdict::{Decision, Verdict};
use crate::model::cap::Cap;
use crate::model::codes::{self, Code};
use crate::model::plan::SweepStatus;
use crate::model::rule::Policy;
use crate::model::text::counted;
use crate::results::sweep_dir::Sweep;

const CAP_FLAG: &str = "--max-total-usd";
/// The cells that remain may cost more than those that have run.
const CAP_HEADROOM: f64 = 1.25;

#[derive(Clone, Serialize)]
pub struct Step {
    pub why: String,
    /// One line for a POSIX shell. Absent if no command can take the step.
    pub command: Option<String>,
    /// The step gets results that the sweep lacks.
    #[serde(skip)]
    pub is_remedy: bool,
}

impl Step {
    pub fn new(why: impl Into<String>, command: String) -> Self {
        Self { command: Some(command), ..Self::say(why) }
    }

    pub fn say(why: impl Into<String>) -> Self {
        Self { why: why.into(), command: None, is_remedy: false }
    }
}

/// Empty for rows that came without their sweep.
pub fn steps(report: &Report, ranking: Option<&Ranking>, shell: Shell) -> Vec<Step> {
    let Some(sweep) = report.sweep else { return Vec::new() };
    let adviser = Adviser { report, sweep, shell };
    let remedy = adviser.remedy().map(|step| Step { is_remedy: true, ..step });
    let verdict = ranking.map(|ranking| ranking.deciding);
    // An open question waits for the results that are lacking.
    let is_answered = |it: &&Verdict| it.settled && it.decision != Decision::InsufficientEvidence;
    let sequel = verdict.filter(|it| remedy.is_none() || is_answered(it));
    sequel.map(|verdict| adviser.after(verdict)).into_iter().chain(remedy).collect()
}

struct Adviser<'a> {
    report: &'a Report<'a>,
    sweep: &'a Sweep,
    shell: Shell<'a>,
}

impl Adviser<'_> {
    fn after(&self, verdict: &Verdict) -> Step {
        let (plan, candidate, suite) = (&self.sweep.plan, &verdict.candidate.arm, self.suite());
        match verdict.decision {
            _ if plan.scripted_model && plan.command.is_none() => Step::new(
                "To test a real agent, make tasks from your own repository. Run this inside it.",
                "wfbench mine . --out ../bench".into(),
            ),
            _ if plan.scripted_model => self.anew(format!(
                "To test a real model, take `script` out of {suite}, then start a new sweep."
            )),
            Decision::Promote if verdict.exploratory => self.anew(format!(
                "Confirm {candidate} in a new sweep before you adopt it. Fix the rule first, and \
                 reuse no results."
            )),
            Decision::Promote if verdict.policy == Policy::NoRegression => {
                Step::say("Nothing holds the change back. A pass does not show that it helps.")
            }
            Decision::Promote => adopt::step(self.report, self.sweep, verdict, self.shell)
                .unwrap_or_else(|refusal| {
                    self.anew(format!(
                        "This sweep cannot be applied: {refusal}. Start a new sweep."
                    ))
                }),
            Decision::KeepIncumbent => self.anew(format!(
                "Do not adopt {candidate}. If you revise the change, test it in a new sweep."
            )),
            Decision::InsufficientEvidence => {
                let needs = verdict.needs.as_ref().map(|needs| format!("{needs} "));
                let needs = needs.unwrap_or_default();
                self.anew(format!("{needs}Add tasks to {suite}, then start a new sweep."))
            }
        }
    }

    /// `None` if the sweep lacks no result.
    fn remedy(&self) -> Option<Step> {
        let Self { report, sweep, shell } = *self;
        let stopped_by = |code: &Code| sweep.stopped_by.as_deref() == Some(code.name);
        if stopped_by(&codes::CHANGE_NOT_DELIVERED) || stopped_by(&codes::MODEL_NOT_FOUND) {
            let suite = self.suite();
            return Some(
                self.anew(format!("Correct the cause in {suite}, then start a new sweep.")),
            );
        }
        let unprepared = sweep.rows.iter().filter(|row| row.preparation_failed).count();
        let lacking = report.count(|tally| tally.not_run + tally.missing) - unprepared;
        let cells = counted(lacking, "cell");
        let resume = format!("wfbench resume {}", shell.path(&sweep.dir));
        Some(match sweep.status {
            SweepStatus::Unfinished => Step::new(
                "If the sweep is still running, wait: it rewrites report.html as cells finish. If \
                 it was killed, go on with it.",
                resume,
            ),
            _ if unprepared > 0 => self.mend_preparation(),
            SweepStatus::Complete | SweepStatus::StoppedEarly { .. }
                if report.missing.is_empty() =>
            {
                return None;
            }
            _ if is_at_its_cap(sweep) => self.raise_cap(lacking, resume),
            _ if report.missing.is_empty() => Step::new(format!("Run the other {cells}."), resume),
            _ => Step::new(
                format!("Once the cause is gone, run the {cells} without a result."),
                resume,
            ),
        })
    }

    fn raise_cap(&self, lacking: usize, resume: String) -> Step {
        let Sweep { cap, spend, rows, .. } = self.sweep;
        // `resume` refuses a cap in dollars unless every model has a price.
        if matches!(cap, Cap::Default(_)) && spend.usd().is_none() {
            let why = "Some requests have no price, so no higher cap can be held. Go on without a cap \
                       only if your provider limits the bill.";
            return Step::new(why, format!("{resume} {CAP_FLAG} none"));
        }
        let paid_for = rows.iter().filter(|row| !row.reused && !row.is_missing()).count();
        let rest = spend.charged_usd / paid_for.max(1) as f64 * lacking as f64;
        let higher =
            round_up(spend.charged_usd.max(cap.usd().unwrap_or(0.0)) + CAP_HEADROOM * rest);
        let why = format!(
            "Go on with a higher cap. At the prices so far, the other {} would cost about {}. The \
             cap counts what is already spent.",
            counted(lacking, "cell"),
            usd(rest)
        );
        Step::new(why, format!("{resume} {CAP_FLAG} {higher}"))
    }

    /// `resume` would repeat the stored `setup`, so a new sweep must read the suite again.
    fn mend_preparation(&self) -> Step {
        let Self { report, sweep, shell } = *self;
        let failed = sweep.rows.iter().filter(|row| row.preparation_failed);
        let tasks = BTreeSet::from_iter(failed.clone().map(|row| &*row.task));
        let first = failed.min_by_key(|row| &row.task);
        let cause = first.and_then(|row| row.error_detail.as_deref());
        let mut why = format!(
            "{} could not be prepared{}. Mend that in {}, then start a new sweep.",
            match (tasks.first(), tasks.len() - 1) {
                (Some(task), 0) => format!("Task {task}"),
                (task, others) => format!("Task {} and {others} more", task.unwrap_or(&"")),
            },
            cause.map(|cause| format!(" ({})", excerpt(cause))).unwrap_or_default(),
            self.suite(),
        );
        let Some(command) = &sweep.plan.command else { return self.anew(why) };
        let reuses = report.count(|tally| tally.graded) > 0;
        if reuses {
            why += " That sweep reuses the results that you have paid for.";
        }
        let command = shell.again(command, |shell| match reuses {
            true => format!(" --reuse-results {}", shell.path(&sweep.dir)),
            false => String::new(),
        });
        Step::new(why, command)
    }

    /// A step that starts the same sweep again, if the plan says how it was started.
    fn anew(&self, why: String) -> Step {
        let command = self.sweep.plan.command.as_ref();
        let command = command.map(|it| self.shell.again(it, |_| String::new()));
        Step { command, ..Step::say(why) }
    }

    fn suite(&self) -> String {
        let path = self.report.suite.as_ref().map(|suite| &suite.settings.path);
        let name = path.and_then(|path| path.file_name());
        name.map_or_else(|| "the suite".into(), |name| name.display().to_string())
    }
}

/// Whether the cap on spending stopped the sweep, or would stop a `resume` at once.
pub fn is_at_its_cap(sweep: &Sweep) -> bool {
    // The limit on time has the same code, but that limit starts again with each `resume`.
    let names_the_cap = sweep.stopped_by.as_deref() == Some(codes::SWEEP_BUDGET_SPENT.name)
        && matches!(&sweep.status, SweepStatus::Aborted { reason, .. } if reason.contains(CAP_FLAG));
    names_the_cap || sweep.cap.is_reached_by(sweep.spend.charged_usd)
}

/// Rounds up to two significant digits.
fn round_up(usd: f64) -> String {
    let exponent = usd.log10().floor() as i32 - 1;
    let unit = 10_f64.powi(exponent);
    let decimals = usize::try_from(-exponent).unwrap_or(0);
    format!("{:.decimals$}", (usd / unit).ceil() * unit)
}
