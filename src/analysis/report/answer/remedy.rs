//! How to get the results that a sweep lacks.

use std::collections::BTreeSet;

use super::next::{Adviser, Step};
use crate::analysis::report::numbers::usd;
use crate::analysis::report::table::excerpt;
use crate::gateway::Prices;
use crate::model::cap::Cap;
use crate::model::codes::{self, Code};
use crate::model::plan::SweepStatus;
use crate::model::text::counted;
use crate::results::sweep_dir::Sweep;
use crate::suite::Suite;

const CAP_FLAG: &str = "--max-total-usd";
/// The cells that remain may cost more than those that have run.
const CAP_HEADROOM: f64 = 1.25;
const FIRST_CAP_USD: f64 = 1.0;

impl Adviser<'_> {
    /// Empty if the sweep lacks no result.
    pub(super) fn remedies(&self) -> Vec<Step> {
        let Self { report, sweep, .. } = *self;
        let stopped_by = |code: &Code| sweep.stopped_by.as_deref() == Some(code.name);
        if stopped_by(&codes::MODEL_NOT_FOUND) && sweep.plan.recheck.is_some() {
            return vec![Step::say("Start a new recheck, with a --model that your provider has.")];
        }
        if stopped_by(&codes::CHANGE_NOT_DELIVERED) || stopped_by(&codes::MODEL_NOT_FOUND) {
            let suite = self.suite();
            return vec![
                self.anew(format!("Correct the cause in {suite}, then start a new sweep.")),
            ];
        }
        let unprepared = sweep.rows.iter().filter(|row| row.preparation_failed).count();
        let mend = (unprepared > 0).then(|| self.mend_preparation());
        let missing = report.missing.len().saturating_sub(unprepared);
        // The new sweep that mends a task also runs the other missing cells.
        let goes_on = !sweep.status.has_run_its_course() || missing > 0 && mend.is_none();
        let go_on = goes_on.then(|| self.go_on(missing));
        self.grade_again().into_iter().chain(go_on).chain(mend).collect()
    }

    /// The agents' work on these cells is paid for and saved, so `resume` is the dearer way.
    fn grade_again(&self) -> Option<Step> {
        let Self { report, sweep, shell } = *self;
        let ungraded = sweep.rows.iter().filter(|row| row.is_missing() && row.has_work()).count();
        let suite = &report.suite.as_ref().filter(|_| ungraded > 0)?.settings.path;
        let why = format!(
            "An entry of `expect` is unknown in {}. Once the cause is gone, grade the saved work \
             again. That runs no agent.",
            counted(ungraded, "cell")
        );
        let mut out = sweep.dir.components().as_path().as_os_str().to_owned();
        out.push("-regraded");
        let [dir, suite, out] = [&*sweep.dir, suite, out.as_ref()].map(|path| shell.path(path));
        Some(Step::new(why, format!("wfbench regrade {dir} --tasks {suite} --out {out}")))
    }

    fn go_on(&self, missing: usize) -> Step {
        let Self { report, sweep, shell } = *self;
        let resume = format!("wfbench resume {}", shell.path(&sweep.dir));
        let unjudged = sweep.rows.iter().filter(|row| row.unjudged.is_some() && !row.is_missing());
        let lacking = missing + unjudged.count() + report.count(|tally| tally.not_run);
        let why = match sweep.status {
            SweepStatus::Unfinished => "If the sweep is still running, wait: it rewrites \
                                        report.html as cells finish. If it was killed, go on with it."
                .into(),
            _ if is_at_its_cap(sweep) => return self.raise_cap(lacking, &resume),
            SweepStatus::Cancelled => "Go on with the sweep.".into(),
            _ => format!(
                "Once the cause is gone, run the {} without a result. If the cause is in {}, start \
                 a new sweep instead, because a sweep keeps the suite that it began with.",
                counted(lacking, "cell"),
                self.suite()
            ),
        };
        Step::new(why, resume)
    }

    fn raise_cap(&self, lacking: usize, resume: &str) -> Step {
        let Sweep { cap, spend, rows, plan, .. } = self.sweep;
        if let Some(model) = self.report.suite.as_ref().and_then(unpriced_model) {
            let why = format!(
                "The model {model} has no price, so a cap that you choose could not be held. Go on \
                 without a cap only if your provider limits the bill."
            );
            return Step::new(why, format!("{resume} {CAP_FLAG} none"));
        }
        let spent = spend.charged_usd.max(cap.usd().unwrap_or(0.0));
        let finished = rows.iter().filter(|row| !row.reused && !row.is_missing()).count();
        let mut why = "Go on with a higher cap. The cap counts what is already spent.".to_owned();
        if finished == 0 || spent == 0.0 {
            why += " No cell has been paid for, so the cost of the rest is not known.";
            // `regrade` may leave a sweep no spend and none of its cap.
            let cap = if spent > 0.0 { 2.0 * spent } else { FIRST_CAP_USD };
            return Step::new(why, format!("{resume} {CAP_FLAG} {}", round_up(cap)));
        }
        let rest = spend.charged_usd / finished as f64 * lacking as f64;
        why += &format!(" The other {} would cost about {}.", counted(lacking, "cell"), usd(rest));
        if plan.gate.as_ref().is_some_and(|rule| rule.stop_early) {
            why += " The sweep stops sooner if it reaches a verdict.";
        }
        Step::new(why, format!("{resume} {CAP_FLAG} {}", round_up(spent + CAP_HEADROOM * rest)))
    }

    /// Starts the sweep again, with these `runs`, and with a higher cap if the present cap is too
    /// low for `cost_usd`.
    pub(super) fn anew_with_room_for(
        &self,
        cost_usd: Option<f64>,
        runs: Option<u64>,
        mut why: String,
    ) -> Step {
        let Self { report, sweep, .. } = *self;
        let Some(mut command) = sweep.plan.command.clone() else { return Step::say(why) };
        let mut more = String::new();
        if let Some(runs) = runs {
            take_flag(&mut command.args, "--runs");
            more += &format!(" --runs {runs}");
        }
        let has_prices = report.suite.as_ref().and_then(unpriced_model).is_none();
        let wanted = cost_usd.map(|usd| CAP_HEADROOM * usd).filter(|_| has_prices);
        // `resume` may have changed the sweep's cap, and the command still has the first one.
        let mut uncapped = command.args.clone();
        let typed =
            take_flag(&mut uncapped, CAP_FLAG).map_or(Cap::DEFAULT.usd(), |it| it.parse().ok());
        if let Some(cap) = wanted.filter(|cap| typed.is_some_and(|typed| typed < *cap)) {
            command.args = uncapped;
            why += " The command raises the cap to cover that size.";
            more += &format!(" {CAP_FLAG} {}", round_up(cap));
        }
        self.again(why, &command, |_| more)
    }

    /// `resume` would repeat the stored `setup`, so a new sweep must read the suite again.
    fn mend_preparation(&self) -> Step {
        let Self { report, sweep, .. } = *self;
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
        let reuses = report.count(|tally| tally.graded) > 0 && sweep.plan.recheck.is_none();
        if reuses {
            why += " That sweep reuses the results of each task that you leave as it is. If you edit a \
                    `setup` that other tasks share, you pay for their cells again. Add --dry-run to \
                    see how many cells are reused.";
        }
        self.again(why, command, |shell| match reuses {
            true => format!(" --reuse-results {}", shell.path(&sweep.dir)),
            false => String::new(),
        })
    }
}

/// Takes `flag` out of `args`, and returns its value.
fn take_flag(args: &mut Vec<String>, flag: &str) -> Option<String> {
    let at = args.iter().position(|word| word.split('=').next() == Some(flag))?;
    match args.remove(at).split_once('=') {
        Some((_, value)) => Some(value.to_owned()),
        None => (at < args.len()).then(|| args.remove(at)),
    }
}

/// `resume` refuses a cap in dollars unless every model has a price.
fn unpriced_model(suite: &Suite) -> Option<&String> {
    let prices = Prices::new(&suite.settings.prices);
    let models = suite.arms.iter().flat_map(|arm| {
        arm.steps.iter().filter_map(|step| step.model.as_ref().or(arm.model.as_ref()))
    });
    models
        .chain(suite.judge_in_use().map(|judge| &judge.model))
        .find(|model| prices.require(model).is_err())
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
