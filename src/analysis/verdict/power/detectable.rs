//! Says what a sweep of the planned size can and cannot show.

use super::design::{Aim, TYPICAL_VARIANCE};
use super::{Outlook, fewest_tasks};
use crate::model::rule::Policy;
use crate::model::text::counted;

impl Outlook<'_> {
    /// What this size can and cannot show, in a few sentences.
    pub fn detectable(&self) -> String {
        let size = format!("{} × {}", counted(self.tasks, "task"), counted(self.runs, "run"));
        match self.rule.policy {
            Policy::General | Policy::Tested => format!("A sweep of {size} {}", self.promotions()),
            Policy::NoRegression => format!("A sweep of {size} {}", self.regressions()),
            Policy::Thresholds => format!(
                "The `thresholds` policy needs {} of each task. This policy makes no test for \
                 noise, so the error rate of {size} is unknown.",
                counted(self.rule.thresholds.min_runs, "run")
            ),
        }
    }

    /// Completes a sentence that begins with the size.
    fn promotions(&self) -> String {
        let (rule, design) = (self.rule, self.design());
        let gain = design.with_variance(TYPICAL_VARIANCE).smallest_change();
        let detects = match (gain, rule.policy.generalises()) {
            (Some(gain), _) => self.detects(gain),
            (None, true) => {
                return format!(
                    "is too small to promote a candidate, and more runs would not help. A gain \
                     needs at least {} tasks. {} The report will still describe the results. \
                     `--policy tested` gives a verdict about these tasks only.",
                    fewest_tasks(rule, self.runs),
                    self.least_size_for("A saving").unwrap_or_default()
                );
            }
            (None, false) => self.detects_nothing(),
        };
        match (self.least_size_for("A saving"), design.smallest_saving()) {
            (None, Some(saving)) => format!(
                "{detects}. It has the same chance to detect {}. For a saving to count, {}",
                self.describe(Aim::Saving(saving)),
                self.margin_requirement()
            ),
            (least, _) => {
                let least = least.map(|least| format!(" {least}")).unwrap_or_default();
                format!("{detects}. This size cannot show a saving.{least}")
            }
        }
    }

    /// Completes a sentence that begins with the size.
    fn regressions(&self) -> String {
        let loss = self.design().smallest_change();
        let detects = loss.map_or_else(|| self.detects_nothing(), |loss| self.detects(-loss));
        match self.least_size_for("A pass") {
            Some(least) => format!("{detects}. An equally good candidate cannot pass. {least}"),
            None => format!("{detects}. For a pass, {}", self.margin_requirement()),
        }
    }

    fn detects(&self, change: f64) -> String {
        format!("has about an 80% chance to detect {}", self.describe(Aim::Change(change)))
    }

    fn detects_nothing(&self) -> String {
        format!("is so small that it may miss even a large change in {}", self.rule.quality.label())
    }

    /// If this size cannot meet the margin even when every cell is solved, the size that can.
    fn least_size_for(&self, what: &str) -> Option<String> {
        let certain = self.design().with_variance(0.0);
        if certain.probably_shows(Aim::Pass) {
            return None;
        }
        let Some(least) = certain.sized(0, 1).tasks_for(Aim::Pass) else {
            return Some(format!("{what} needs a larger --quality-margin."));
        };
        let size = match self.rule.policy.generalises() {
            true => format!("{least} tasks"),
            false => format!("{} runs of each task, or more tasks", least.div_ceil(self.tasks)),
        };
        Some(format!(
            "{what} needs at least {size}. With fewer, the candidate could still lose {} of {}.",
            counted(self.rule.quality_margin, "point"),
            self.rule.quality.label()
        ))
    }

    /// Completes a sentence such as "For a pass, …".
    fn margin_requirement(&self) -> String {
        format!(
            "the sweep must rule out a loss of {}. An equally good candidate meets that condition \
             about {:.0}% of the time.",
            counted(self.rule.quality_margin, "point"),
            100.0 * self.design().chance_to_pass()
        )
    }
}
