//! Chooses a report's tables and fills them. The text, Markdown and HTML reports all draw these
//! tables.

mod behaviour;
mod comparison;
mod results;

use super::model::Report;
use super::prose::{self, Notices};
use super::table::Table;
pub use comparison::{confidence, flipped, pair};
pub use results::{arms, failures, missing};

pub struct Outline {
    pub summaries: Vec<String>,
    pub notices: Notices,
    pub tables: Vec<Table>,
    pub footer: Vec<String>,
}

impl Outline {
    pub fn of(report: &Report) -> Self {
        let comparisons = report
            .verdicts
            .iter()
            .flat_map(|verdict| [comparison::differences(verdict), comparison::flipped(verdict)]);
        let tables = comparisons.chain([arms(report), missing(report)]).chain(details(report));
        Self {
            summaries: report.summaries.clone(),
            notices: report.notices.clone(),
            tables: tables.filter(|table| !table.is_blank()).collect(),
            footer: prose::footer(report),
        }
    }
}

/// The tables that follow the headline figures. In most sweeps, some of these tables are blank.
pub fn details(report: &Report) -> Vec<Table> {
    vec![
        results::classes(report),
        results::tasks(report),
        behaviour::checks(report),
        behaviour::reviews(report),
        behaviour::steps(report),
        behaviour::delivery(report),
        behaviour::tools(report),
        behaviour::ignored_edits(report),
        results::index_builds(report),
        results::setups(report),
    ]
}
