//! The tables of a recheck.

use super::words::{change, interval, label};
use super::{ThenAndNow, date};
use crate::analysis::recheck::{Figures, Overlap, PairStanding, TaskGroup};
use crate::analysis::report::numbers::{or_unknown, percent, usd};
use crate::analysis::report::table::{Table, excerpt};
use crate::model::recheck::{Effect, PastVerdict};
use crate::model::text::counted;

/// One verdict on a pair, then or now.
pub struct Moment<'a> {
    pub when: String,
    pub verdict: &'a PastVerdict,
    /// On the measure that the candidate was promoted for.
    pub effect: Option<&'a Effect>,
}

impl<'a> Moment<'a> {
    /// Oldest first.
    pub fn all(pair: &'a PairStanding) -> Vec<Self> {
        let then = pair.then.iter().map(|verdict| (date(verdict.at), verdict));
        let same = pair.now_on_same_tasks.iter().map(|it| ("now, same tasks".to_owned(), it));
        let moments = then.chain([("now".to_owned(), &pair.now)]).chain(same);
        let effect = |verdict: &'a PastVerdict| verdict.effect_on(pair.measure()?);
        moments.map(|(when, verdict)| Self { when, verdict, effect: effect(verdict) }).collect()
    }

    /// With its level, which differs from one verdict to the next.
    pub fn interval(&self) -> String {
        let level = (1000.0 * self.verdict.confidence).round() / 10.0;
        let interval = self.effect.and_then(interval).map(|it| format!("{it} ({level}%)"));
        interval.unwrap_or_else(|| "too few to tell".into())
    }

    pub fn finding(&self) -> String {
        let note = if self.verdict.exploratory { " (exploratory)" } else { "" };
        format!("{}{note}", self.verdict.finding.in_words())
    }

    pub fn title(pair: &PairStanding) -> String {
        let measure = pair.measure().map(|it| format!(": {}", label(it))).unwrap_or_default();
        format!("{} against {}, then and now{measure}", pair.candidate, pair.incumbent)
    }
}

impl ThenAndNow {
    pub const FIGURES_NOTE: &str = "Only tasks that are unchanged, and that have results both times, \
                                    are set side by side. Each task weighs the same. Each cost is \
                                    at the prices of its day.";

    pub fn tables(&self) -> Vec<Table> {
        let verdicts = self.comparison.pairs.iter().map(verdicts);
        let tables = [self.changes(), self.sections(), self.figures()].into_iter().chain(verdicts);
        tables.filter(|table| !table.is_blank()).collect()
    }

    fn changes(&self) -> Table {
        let rows = self.conditions.iter().map(|it| {
            let mark = if it.changed { "changed" } else { "" };
            vec![it.what.to_owned(), it.then.clone(), it.now.clone(), mark.to_owned()]
        });
        Table::new("What has changed")
            .words(["", "then", "now", ""])
            .rows(rows)
            .remarks(&self.remarks)
    }

    pub fn sections(&self) -> Table {
        let rows = self.sections.iter();
        Table::new("Sections, then and now")
            .words(["section", "then", "now"])
            .rows(rows.map(|it| vec![excerpt(&it.section), it.then.clone(), it.now.clone()]))
            .note("A section that is now unknown is not shown to have changed.")
    }

    pub fn has_costs(&self) -> bool {
        let arms = self.comparison.figures.iter().flat_map(|group| &group.arms);
        arms.flat_map(|arm| arm.each()).any(|(_, figures)| figures.mean_cost_usd.is_some())
    }

    fn figures(&self) -> Table {
        let has_costs = self.has_costs();
        let rows = self.comparison.figures.iter().flat_map(|group| {
            group.arms.iter().map(move |arm| {
                let pair = |show: fn(&Figures) -> String| {
                    [arm.then, arm.now].map(|it| it.as_ref().map(show).unwrap_or_default())
                };
                let mut figures = [
                    pair(|it| percent(it.solve_rate)),
                    pair(|it| show_cost(it.mean_cost_usd)),
                    pair(|it| show_cost(it.cost_per_solve_usd)),
                ];
                if !has_costs {
                    figures[1..].fill(Default::default());
                }
                [group_title(group), excerpt(&arm.arm)]
                    .into_iter()
                    .chain(figures.concat())
                    .collect()
            })
        });
        Table::new("Arms, then and now")
            .words(["tasks", "arm"])
            .figures(["solved then", "solved now", "cost then", "cost now"])
            .figures(["per solve then", "per solve now"])
            .rows(rows)
            .note(Self::FIGURES_NOTE)
    }
}

fn verdicts(pair: &PairStanding) -> Table {
    let line = |moment: &Moment| {
        vec![
            moment.when.clone(),
            excerpt(moment.verdict.model.as_deref().unwrap_or_default()),
            moment.verdict.tasks.to_string(),
            or_unknown(moment.effect, change),
            moment.interval(),
            moment.finding(),
        ]
    };
    Table::new(Moment::title(pair))
        .words(["when", "model"])
        .figures(["tasks", "change", "interval"])
        .words(["finding"])
        .rows(Moment::all(pair).iter().map(line))
}

pub fn group_title(group: &TaskGroup) -> String {
    let ran = match group.ran {
        Overlap::BothTimes => "both times",
        Overlap::OnlyNow => "only now",
        Overlap::OnlyThen => "only then",
    };
    format!("{}, {ran}", counted(group.tasks, "task"))
}

pub fn show_cost(cost: Option<f64>) -> String {
    or_unknown(cost, usd)
}
