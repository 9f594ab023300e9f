//! What a report says of a recheck: what changed, each arm then and now, and whether the gain holds.

mod conditions;
mod tables;
mod words;

use jiff::Timestamp;
use serde::Serialize;

use super::model::Report;
use crate::analysis::recheck::{self, Comparison, PairStanding, Standing};
use crate::analysis::verdict::all_must_pass;
pub use conditions::Condition;
pub use tables::{Moment, group_title, show_cost};
pub use words::change;

#[derive(Clone, Serialize)]
pub struct ThenAndNow {
    /// The name of the earlier sweep's folder.
    pub earlier: String,
    pub earlier_created_at: Timestamp,
    /// The most pressing of the pairs' standings. `None` if the sweep compares nothing.
    pub standing: Option<Standing>,
    pub conditions: Vec<Condition>,
    #[serde(flatten)]
    pub comparison: Comparison,
    /// Empty unless the sweep is an ablation.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sections: Vec<SectionFindings>,
    /// What a reader must know to compare the two sweeps.
    pub remarks: Vec<String>,
    /// One promotion is enough, so the other candidates hold nothing back.
    #[serde(skip)]
    are_rivals: bool,
}

#[derive(Clone, Serialize)]
pub struct SectionFindings {
    pub section: String,
    pub then: String,
    pub now: String,
}

impl ThenAndNow {
    /// `None` unless the sweep is a recheck.
    pub fn of(report: &Report) -> Option<Self> {
        let sweep = report.sweep?;
        let earlier = sweep.plan.recheck.as_deref()?;
        let mut comparison = Comparison::of(earlier, &sweep.plan, &sweep.rows, &report.verdicts);
        let now = recheck::conditions(sweep, report.suite.as_ref());
        let sections = report.ablation.iter().flat_map(|it| &it.ablation.sections);
        let sections = Vec::from_iter(sections.filter_map(|it| {
            let then = earlier.sections.get(&it.section.name)?.clone();
            let (section, now) = (it.section.name.clone(), it.finding.in_words());
            Some(SectionFindings { section, then, now })
        }));
        if report.ablation.is_some() {
            // Its arms are random halves of a file, and were dealt anew.
            comparison.figures.clear();
        }
        let mut both = Self {
            earlier: earlier.name.clone(),
            earlier_created_at: earlier.conditions.created_at,
            standing: None,
            conditions: conditions::all(earlier, &now, &comparison.tasks),
            remarks: conditions::remarks(earlier, &now, &comparison.tasks),
            comparison,
            sections,
            are_rivals: !all_must_pass(&report.verdicts),
        };
        both.standing = both.at_stake().first().map(|pair| pair.standing);
        Some(both)
    }

    /// The pairs that the headline is about, the most pressing first. A rival that never won is of
    /// no concern beside one that did.
    pub fn at_stake(&self) -> Vec<&PairStanding> {
        let mut pairs = Vec::from_iter(&self.comparison.pairs);
        let has_won = |pair: &&PairStanding| pair.standing != Standing::NeverShown;
        if self.are_rivals && pairs.iter().any(has_won) {
            pairs.retain(has_won);
        }
        // A harm in one pair holds the whole change back, whatever is open in another.
        let rank = |pair: &&PairStanding| match pair.standing {
            Standing::NeverShown if pair.now.finding.is_harm() => (Standing::TooDear, true),
            standing => (standing, false),
        };
        pairs.sort_by_key(rank);
        pairs
    }
}

impl Standing {
    /// Whether it is about a change that won before, and that may be installed by now.
    pub fn is_about_an_old_gain(self) -> bool {
        !matches!(self, Self::NeverShown | Self::Passes | Self::New)
    }
}

pub fn date(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d").to_string()
}
