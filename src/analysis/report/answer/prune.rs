//! What to do with the pruned file of an ablation.

use super::next::{Adviser, Step};
use super::shell::Shell;
use crate::analysis::ablation::{Ablation, Finding};
use crate::analysis::report::sections::{ORIGINAL, PRUNED};
use crate::model::ablation::PlannedAblation;
use crate::model::redact::Redactor;

impl Adviser<'_> {
    /// `None` if there is nothing to prune, and nothing more to learn.
    pub(super) fn after_ablation(&self, plan: &PlannedAblation, found: &Ablation) -> Option<Step> {
        if found.pruned().next().is_some() {
            return Some(self.confirm(plan, found));
        }
        let mut open = found.sections.iter().filter(|it| it.finding == Finding::Unknown).peekable();
        open.peek()?;
        let advice = match open.any(|section| section.rule.is_none()) {
            true => "give each rule a check that names its section, or add tasks",
            false => "add tasks",
        };
        Some(self.anew(format!(
            "To learn more, {advice} in {}, then start a new ablation. With --dry-run, it says what \
             its size can find.",
            self.suite()
        )))
    }

    fn confirm(&self, plan: &PlannedAblation, found: &Ablation) -> Step {
        // A few tokens are too small a saving for the default policy to show.
        let should_gain =
            found.pruned().any(|it| matches!(it.finding, Finding::Harmful | Finding::Costly));
        let (policy, then) = match should_gain {
            true => ("", "If it is promoted, that report says how to install it.".to_owned()),
            false => (
                " --policy no-regression",
                "If it passes, and its checks hold, \"wfbench apply\" on that sweep installs it."
                    .to_owned(),
            ),
        };
        let then = match Redactor::has_masked(plan.file.with(|_| true).as_bytes()) {
            true => "If it passes, delete the pruned sections from your file by hand, because \
                     the pruned copy has its secrets masked."
                .to_owned(),
            false => then,
        };
        let flags = |shell: Shell| {
            let folder = |name| shell.path(&self.sweep.dir.join(name));
            let original = format!(" --incumbent-overlay {}", folder(ORIGINAL));
            let original = if plan.is_the_arms_own { "" } else { &original };
            format!("{original} --candidate-overlay {}{policy}", folder(PRUNED))
        };
        let why = format!(
            "Confirm the pruned file against the whole file, since the sections were never all \
             taken out together. {then}"
        );
        match &plan.run {
            Some(run) => self.again(why, run, flags),
            None => Step::say(format!(
                "{why} Give \"wfbench run\" the same flags, and{}",
                flags(self.shell)
            )),
        }
    }
}
