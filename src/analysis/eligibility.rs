//! Which sweeps may have their overlay installed. `apply` refuses the others, and so a report does
//! not offer `apply` for them.

use jiff::{SignedDuration, Timestamp};

use super::verdict::{CheckDifferences, Difference, Finding, Verdict};
use crate::model::plan::{Plan, PlannedOverlay};
use crate::model::rule::Policy;
use crate::model::trial::{FileChange, FileDiff};
use crate::model::{Error, Result, codes};
use crate::results::sweep_dir::Sweep;

const DAY: SignedDuration = SignedDuration::from_hours(24);
/// Models and repositories change, so old results say little about today.
const MAX_AGE_DAYS: i32 = 90;

pub const RUN_AGAIN: &str = "run a new sweep with --candidate-overlay and the default policy";

pub const ONLY_PASSED: &str = "the `no-regression` policy never shows that a change helps, so it \
                               justifies only an overlay that removes lines and adds none";

pub fn refusal(why: &str, hint: &str) -> Error {
    Error::new(&codes::EVIDENCE_REFUSED, why).hint(hint)
}

/// Refuses the kinds of sweep that never justify an install, whatever their verdict.
pub fn require_eligible(sweep: &Sweep, now: Timestamp) -> Result<PlannedOverlay> {
    let plan = &sweep.plan;
    let (Some(overlay), Some(rule)) = (&plan.overlay, &plan.gate) else {
        return Err(refusal("it tested no overlay", RUN_AGAIN));
    };
    if plan.scripted_model {
        let why = "the built-in scripted model answered, so no real model took part";
        return Err(refusal(why, "run the sweep with a real model"));
    }
    if rule.policy == Policy::NoRegression && !only_removes(plan) {
        return Err(refusal(ONLY_PASSED, RUN_AGAIN));
    }
    if rule.exploratory {
        let why = "its rule is exploratory: it only screened a proposal";
        return Err(refusal(why, "apply the generation's `confirm` sweep, if it has one"));
    }
    // Rows that were reused from an earlier sweep are older than the plan.
    let oldest =
        sweep.rows.iter().filter_map(|row| row.recorded_at).fold(plan.created_at, Ord::min);
    if now.duration_since(oldest) > DAY * MAX_AGE_DAYS {
        let why = format!("its evidence, from {oldest:.0}, is over {MAX_AGE_DAYS} days old");
        return Err(refusal(&why, RUN_AGAIN));
    }
    if plan.created_at.duration_since(now) > DAY {
        let why = format!("it is dated {:.0}, in the future", plan.created_at);
        return Err(refusal(
            &why,
            "check this machine's clock, and the clock of the machine that ran the sweep",
        ));
    }
    require_current(overlay).map(|()| overlay.clone())
}

/// Whether the overlay only takes lines out of files, as an ablation's pruned file does. That such
/// a file is shorter needs no test, so it is enough to rule out a large loss.
pub fn only_removes(plan: &Plan) -> bool {
    let adds = |line: &str| line.strip_prefix('+').is_some_and(|it| !it.trim().is_empty());
    let is_a_removal = |file: &FileDiff| {
        file.change == FileChange::Changed
            && file.as_in_task.is_none()
            && file.diff.starts_with("@@")
            && !file.diff.lines().any(adds)
    };
    let diffs = plan.file_diffs.as_ref().filter(|_| plan.overlay.is_some());
    diffs.is_some_and(|all| !all.is_empty() && all.iter().all(is_a_removal))
}

/// A pass is about solves alone, and a line that was removed may have kept a rule in force.
pub fn require_checks_hold(verdict: &Verdict) -> Result<()> {
    let CheckDifferences { checks, fires_when_it_should, fires_when_it_should_not } =
        &verdict.by_check;
    let is_worse = |check: &&Difference| {
        let interval = verdict.interval_of(check);
        interval.is_some_and(|it| if check.higher_is_better { it.high < 0.0 } else { it.low > 0.0 })
    };
    let mut all = checks.iter().chain(fires_when_it_should).chain(fires_when_it_should_not);
    match all.find(is_worse).filter(|_| verdict.finding == Finding::WithinMargin) {
        Some(Difference { name, .. }) => Err(refusal(
            &format!("the check on {name} is shown to do worse without the removed lines"),
            "put back the lines that the check needs, and test the overlay again",
        )),
        None => Ok(()),
    }
}

/// Refuses a proposal that would undo text which its proposer never saw.
pub fn require_current(overlay: &PlannedOverlay) -> Result<()> {
    let Some(path) = overlay.stale.first() else { return Ok(()) };
    let message = format!(
        "the proposal is based on another version of {path} than the one that it would replace"
    );
    Err(Error::new(&codes::DESTINATION_CHANGED, message).hint(
        "undo your edit of that file, or merge the proposal by hand. If the tasks differ in that \
         file, give them one repository and `config_from: worktree`",
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::Digest;
    use crate::model::cap::Cap;
    use crate::model::plan::SweepStatus;
    use crate::model::row::Row;
    use crate::model::rule::Rule;

    #[test]
    fn evidence_expires_ninety_days_after_its_oldest_row() {
        let (made, digest) = (Timestamp::UNIX_EPOCH + DAY * 1000, Digest::of(""));
        let plan = json!({
            "schema_version": 1, "wfbench_version": "1", "created_at": made, "seed": 0, "runs": 1,
            "timeout_s": 1, "scripted_model": false, "tasks": [], "arms": [], "inputs_digest": digest,
            "gate": Rule::new("a", ["b"], false),
            "overlay": {"digest": digest, "repo": "/", "replaces": {}, "mirrors": {}},
        });
        let mut sweep = Sweep {
            stopped_by: None,
            is_handed_over: false,
            dir: "out".into(),
            plan: serde_json::from_value(plan).unwrap(),
            rows: Vec::new(),
            status: SweepStatus::Complete,
            spend: Default::default(),
            judge_spend: Default::default(),
            cap: Cap::Off,
            index_builds: Vec::new(),
            warnings: Vec::new(),
        };
        let after =
            |sweep: &Sweep, days| require_eligible(sweep, made + DAY * days).map_err(|e| e.message);
        assert!(after(&sweep, 90).is_ok());
        assert!(after(&sweep, 91).unwrap_err().contains("over 90 days old"));
        assert!(after(&sweep, -2).unwrap_err().contains("in the future"));
        sweep.rows.push(Row { recorded_at: Some(made - DAY * 60), ..Row::default() });
        assert!(after(&sweep, 31).unwrap_err().contains("over 90 days old"));
    }
}
