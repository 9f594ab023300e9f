//! What to do after a recheck. The change may have been installed long ago.

use super::adopt;
use super::next::{Adviser, Step};
use crate::analysis::recheck::Standing;
use crate::analysis::verdict::Verdict;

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
                let step = self.after_no_verdict(verdict);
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
}
