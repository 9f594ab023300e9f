//! What to do after a recheck. The change may have been installed long ago.

use super::adopt;
use super::next::{Adviser, Step};
use crate::analysis::recheck::{PairStanding, Standing};
use crate::analysis::verdict::{Finding, Outlook, Verdict};
use crate::suite::MAX_RUNS;

impl Adviser<'_> {
    /// `None` where the advice after any sweep fits.
    pub(super) fn after_recheck(&self, deciding: &Verdict) -> Option<Step> {
        let both = self.report.recheck.as_ref()?;
        let pairs = both.at_stake();
        let pair = pairs.first()?;
        let verdict = self.report.verdicts.iter().find(|it| it.candidate.arm == pair.candidate);
        let (verdict, incumbent) = (verdict.unwrap_or(deciding), &pair.incumbent);
        if self.sweep.plan.scripted_model {
            return Some(Step::say("To learn about a real model, recheck a sweep that had one."));
        }
        let helps = |standing| matches!(standing, Standing::Holds | Standing::New);
        let undo = match pairs.iter().find(|other| helps(other.standing)) {
            Some(other) => format!(
                "Go back to {incumbent} only where {} can keep the change.",
                other.candidate
            ),
            None => format!("If you installed the change, you can go back to {incumbent}."),
        };
        Some(match pair.standing {
            Standing::Gone | Standing::NoLongerPasses | Standing::TooDear
                if verdict.exploratory =>
            {
                self.anew("Confirm this in a new recheck before you undo the change.".into())
            }
            Standing::Gone | Standing::NoLongerPasses | Standing::TooDear => {
                Step::say(format!("{undo} This report shows the files in which the arms differ."))
            }
            Standing::OldTasksOnly => Step::say(
                "Keep the change only if your work is still like the old tasks. \"Tasks that \
                 flipped\" shows where it helps.",
            ),
            Standing::CannotTell => {
                let step = self.rule_out_the_gain(pair, verdict);
                let step = step.unwrap_or_else(|| self.after_no_verdict(verdict));
                Step { why: format!("Nothing shows that the change must go. {}", step.why), ..step }
            }
            Standing::Holds => {
                let keep = "Keep the change.";
                let may_apply = self.sweep.plan.overlay.is_some()
                    && !verdict.exploratory
                    && deciding.decision == verdict.decision;
                let apply = adopt::step(self.report, self.sweep, verdict, self.shell).ok();
                match apply.filter(|_| may_apply).and_then(|step| step.command) {
                    Some(command) => Step::new(
                        format!("{keep} If it is not installed yet, this installs its files."),
                        command,
                    ),
                    None => Step::say(keep),
                }
            }
            Standing::NeverShown | Standing::Passes | Standing::New => return None,
        })
    }

    /// Where an old gain seems to be gone, the recheck that would show that.
    fn rule_out_the_gain(&self, pair: &PairStanding, verdict: &Verdict) -> Option<Step> {
        let (plan, quality) = (&self.sweep.plan, verdict.differences.first()?);
        let seems_gone = pair.claim()?.finding == Finding::Better
            && !pair.may_only_save
            && quality.change < verdict.quality_margin / 2.0;
        let usual = verdict.needs.as_ref().filter(|_| seems_gone)?;
        let outlook = Outlook {
            cell_usd: usual.cost_usd.map(|usd| usd / usual.cells as f64),
            solve_rate: Some(quality.incumbent),
            ..Outlook::new(plan.gate.as_ref()?, verdict.tasks, plan.runs)
        };
        let needs = outlook.size_to_rule_out_a_gain()?;
        let Some(runs) = needs.runs.filter(|runs| *runs <= u64::from(MAX_RUNS)) else {
            let why = format!("{needs} Add tasks to {}, then recheck again.", self.suite());
            return Some(self.anew_with_room_for(needs.cost_usd, None, why));
        };
        let rounded_up = (runs * verdict.tasks as u64) as f64 / needs.tasks as f64;
        let why = format!("{needs} Recheck again with --runs {runs}.");
        Some(self.anew_with_room_for(needs.cost_usd.map(|usd| usd * rounded_up), Some(runs), why))
    }
}
