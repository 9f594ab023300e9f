//! The sentences around a report's figures.

mod notices;

use super::model::{ArmSummary, Report};
use super::numbers::{percent, usd};
use crate::model::text::counted;
pub use notices::Notices;

pub const SCRIPTED: &str = "No real model took part. A scripted model gave every answer, \
                            so these figures say nothing about any agent or model.";

pub fn summaries(report: &Report) -> Vec<String> {
    if let Some(sections) = &report.ablation {
        return vec![sections.headline()];
    }
    if !report.verdicts.is_empty() {
        return report.verdicts.iter().map(|verdict| verdict.summary.clone()).collect();
    }
    let (solved, graded) = (report.count(|tally| tally.solved), report.count(|tally| tally.graded));
    if graded == 0 {
        return vec!["No cell has a result.".to_owned()];
    }
    let share = percent(solved as f64 / graded as f64);
    let solved = format!("solved {solved} of {} ({share})", counted(graded, "cell"));
    vec![match &report.arms[..] {
        [ArmSummary { arm, tally, .. }] => match tally.mean_cost_usd.filter(|&cost| cost > 0.0) {
            Some(cost) => format!("{arm} {solved}, at a mean cost of {}.", usd(cost)),
            None => format!("{arm} {solved}."),
        },
        arms => format!("The {} arms together {solved}.", arms.len()),
    }]
}

/// Such as "12 tasks × 2 arms × 5 runs".
pub fn size(report: &Report) -> String {
    let (tasks, arms) =
        (counted(report.by_task().count(), "task"), counted(report.arms.len(), "arm"));
    match report.sweep {
        Some(sweep) => format!("{tasks} × {arms} × {}", counted(sweep.plan.runs, "run")),
        None => {
            let cells = counted(report.count(|tally| tally.graded + tally.missing), "cell");
            format!("{cells} of {tasks} and {arms}")
        }
    }
}

/// The bill, and where the rows came from.
pub fn footer(report: &Report) -> Vec<String> {
    let origin = report.sweep.map(|sweep| {
        let started = sweep.plan.created_at.strftime("%Y-%m-%d %H:%M UTC");
        format!(", started {started} with wfbench {}", sweep.plan.wfbench_version)
    });
    let made_up =
        if report.scripted_model { " The scripted model's costs are made up." } else { "" };
    vec![bill(report) + made_up, format!("{}{}.", size(report), origin.unwrap_or_default())]
}

fn bill(report: &Report) -> String {
    let (spend, is_metered) = (&report.spend, report.arms.iter().any(|arm| arm.tally.is_metered));
    let mut bill = match (spend.partly_unknown, usd(spend.known_usd)) {
        (true, _) if spend.known_usd == 0.0 => "The bill is not known.".to_owned(),
        (true, known) => format!("The bill is at least {known}. Some costs are not known."),
        (false, _) if spend.known_usd == 0.0 && !is_metered => "No cost was measured.".to_owned(),
        (false, known) => format!("The bill is {known}."),
    };
    if spend.lost_cost_usd > 0.0 {
        bill += &format!(" Attempts that were lost to a fault cost {}.", usd(spend.lost_cost_usd));
    }
    if spend.judge_cost_usd > 0.0 {
        bill +=
            &format!(" The judge cost {}, which is in no arm's cost.", usd(spend.judge_cost_usd));
    }
    if spend.reused_cells > 0 {
        bill += &format!(" An earlier sweep paid for {}.", counted(spend.reused_cells, "cell"));
    }
    bill
}
