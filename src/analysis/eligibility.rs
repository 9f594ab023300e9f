//! Which sweeps may have their overlay installed. `apply` refuses the others, and so a report does
//! not offer `apply` for them.

use jiff::{SignedDuration, Timestamp};

use crate::model::plan::PlannedOverlay;
use crate::model::rule::Policy;
use crate::model::{Error, Result, codes};
use crate::results::sweep_dir::Sweep;

const DAY: SignedDuration = SignedDuration::from_hours(24);
/// Models and repositories change, so old results say little about today.
const MAX_AGE_DAYS: i32 = 90;

pub const RUN_AGAIN: &str = "run a new sweep with --candidate-overlay and the default policy";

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
    if rule.policy == Policy::NoRegression {
        return Err(refusal(
            "the `no-regression` policy never shows that a change helps",
            RUN_AGAIN,
        ));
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
