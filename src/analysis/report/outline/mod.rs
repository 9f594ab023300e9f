//! Chooses a report's tables and fills them. The text, Markdown and HTML reports all draw these
//! tables.

mod behaviour;
mod checks;
mod comparison;
mod results;

use super::answer::{Answer, Ranking};
use super::changes::ArmChanges;
use super::costs::{self, CostSplit};
use super::model::Report;
use super::prose::{self, Notices};
use super::recheck::ThenAndNow;
use super::sections::Sections;
use super::table::Table;
use crate::analysis::verdict::in_order;
pub use checks::tables as check_tables;
pub use comparison::{flipped, interval_title, pair};
pub use results::{arms, failures, flagged, missing};

pub struct Outline {
    pub answer: Answer,
    pub notices: Notices,
    /// Empty unless the sweep is a recheck.
    pub then_and_now: Vec<Table>,
    pub ranking: Option<Table>,
    pub ablation: Option<Sections>,
    pub changes: Vec<ArmChanges>,
    pub tables: Vec<Table>,
    pub footer: Vec<String>,
}

impl Outline {
    pub fn of(report: &Report) -> Self {
        let comparisons = in_order(&report.verdicts).into_iter().flat_map(|verdict| {
            let costs = CostSplit::of(verdict).map(CostSplit::table).unwrap_or_default();
            [comparison::differences(verdict), costs, comparison::flipped(verdict)]
        });
        let tables = comparisons
            .chain([arms(report), missing(report), flagged(report)])
            .chain(details(report));
        Self {
            answer: report.answer.clone(),
            then_and_now: report.recheck.iter().flat_map(ThenAndNow::tables).collect(),
            ranking: ranking(report),
            ablation: report.ablation.clone(),
            changes: report.changes.clone(),
            notices: report.notices.clone(),
            tables: tables.filter(|table| !table.is_blank()).collect(),
            footer: prose::footer(report),
        }
    }
}

/// `None` unless there are several candidates.
pub fn ranking(report: &Report) -> Option<Table> {
    Ranking::of(report).map(|ranking| ranking.table(report)).filter(|table| !table.is_blank())
}

/// The tables that follow the headline figures. In most sweeps, some of these tables are blank.
pub fn details(report: &Report) -> Vec<Table> {
    // The other tables compare arms, and an ablation's arms differ only by chance.
    if report.ablation.is_some() {
        return vec![
            behaviour::delivery(report),
            behaviour::models(report),
            results::setups(report),
            report.provenance.table(),
        ];
    }
    let others = [
        results::classes(report),
        results::tasks(report),
        behaviour::reviews(report),
        behaviour::steps(report),
        costs::by_arm(report),
        behaviour::delivery(report),
        behaviour::models(report),
        behaviour::tools(report),
        behaviour::servers(report),
        behaviour::ignored_edits(report),
        results::index_builds(report),
        results::setups(report),
        report.provenance.table(),
    ];
    check_tables(report).into_iter().chain(others).collect()
}
