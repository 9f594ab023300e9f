//! What an ablation of a given size can find.

use statrs::distribution::{Binomial, Discrete};

use super::ALPHA;
use super::costs::LEAST_RISE;
use super::rates::at_least;
use super::rules::MOSTLY;
use crate::analysis::verdict::numeric::{t_of, z_of};
use crate::model::ablation::PlannedAblation;
use crate::model::text::counted;

/// How often the example's rule is followed with its section. Without it, the rule is broken as often.
const EXAMPLE: f64 = 0.8;
const POWER: f64 = 0.8;
/// As in public runs of coding agents: the variance of a cell's log cost within its task, that of an
/// effect on the log cost between tasks, and that of a pair's difference in solves.
const COST_NOISE: f64 = 0.09;
const COST_SPREAD: f64 = 0.01;
const SOLVE_NOISE: f64 = 0.2;
/// More tasks than this find the example's rule every time.
const PLENTY: usize = 200;

/// A sentence for each kind of finding.
pub fn outlook(plan: &PlannedAblation, runs: u32) -> Vec<String> {
    let checked = plan.file.sections().map(|section| plan.tasks_that_check(&section.name));
    let checked = Vec::from_iter(checked.filter(|tasks| *tasks > 0));
    let (tasks, sections) = (plan.tasks.len(), plan.file.sections().count());
    let mut lines = match checked.iter().min() {
        Some(&fewest) => on_rules(fewest, ALPHA / checked.len() as f64),
        None => vec!["Rules: nothing, since no check has a `section`.".to_owned()],
    };
    let level = ALPHA / sections as f64;
    lines.push(match fewest_tasks(0.5, level) {
        fewest if tasks < fewest => format!("Cost: nothing. A finding needs {fewest} tasks."),
        _ => {
            let freedom = if tasks >= 2 * sections { tasks - sections } else { tasks - 1 };
            let error = ((2.0 * COST_NOISE / f64::from(runs) + COST_SPREAD) / tasks as f64).sqrt();
            let rise = ((t_of(z_of(level), freedom as f64) + z_of(1.0 - POWER)) * error).exp_m1();
            let percent = 100.0 * rise.max(LEAST_RISE);
            format!("Cost: a section that adds about {percent:.0}%, four times in five.")
        }
    });
    // A larger effect also makes more pairs differ, which is noise too.
    let reach = (z_of(level / 2.0) + z_of(1.0 - POWER)).powi(2) / tasks as f64;
    let points = 100.0 * (reach * SOLVE_NOISE).sqrt().max(0.7 * reach).min(1.0);
    lines.push(match fewest_tasks(0.5, level / 2.0) {
        fewest if tasks < fewest => format!("Solve rate: nothing. A finding needs {fewest} tasks."),
        _ => format!("Solve rate: a section worth about {points:.0} points, four times in five."),
    });
    lines
}

fn on_rules(tasks: usize, level: f64) -> Vec<String> {
    let on = counted(tasks, "task");
    let needed = match fewest_tasks(0.5, level) {
        fewest if tasks < fewest => {
            format!("Needed: nothing for a rule that is checked on {on}. A finding needs {fewest}.")
        }
        _ => format!(
            "Needed: a rule that is followed 80% of the time with its section and 20% without is \
             found {:.0}% of the time, if it applies on {on}.",
            (100.0 * chance_to_find(tasks.min(PLENTY), level)).min(99.0)
        ),
    };
    let all = tasks as f64;
    let is_enough = |slips: &usize| at_least(all - *slips as f64, all, MOSTLY) <= level;
    let needless = match (0..tasks).take_while(is_enough).last() {
        None => format!(
            "nothing for a rule that is checked on {on}. A finding needs {}.",
            fewest_tasks(MOSTLY, level)
        ),
        Some(slips) => format!(
            "a rule that is followed without its section, or broken with it, on at least {} of {on}.",
            tasks - slips
        ),
    };
    vec![needed, format!("Followed anyway, or ignored: {needless}")]
}

/// The fewest tasks that would all agree by luck no more often than `level`.
fn fewest_tasks(luck: f64, level: f64) -> usize {
    level.log(luck).ceil() as usize
}

/// The exact power of the sign test for the example's rule, at one run.
fn chance_to_find(tasks: usize, level: f64) -> f64 {
    let (gain, loss) = (EXAMPLE.powi(2), (1.0 - EXAMPLE).powi(2));
    let Ok(differing) = Binomial::new(gain + loss, tasks as u64) else { return 0.0 };
    let by_count = (1..=tasks as u64).filter_map(|count| {
        let is_enough = |gains: &u64| at_least(*gains as f64, count as f64, 0.5) <= level;
        let fewest = (1..=count).rev().take_while(is_enough).last()?;
        Some(differing.pmf(count) * at_least(fewest as f64, count as f64, gain / (gain + loss)))
    });
    by_count.sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_figures_for_eleven_sections_agree_with_the_calibration() {
        let level = ALPHA / 11.0;
        assert!((chance_to_find(24, level) - 0.92).abs() < 0.01);
        assert_eq!([0.5, MOSTLY].map(|luck| fewest_tasks(luck, level)), [8, 19]);
        assert!(on_rules(24, level)[1].ends_with("at least 24 of 24 tasks."));
        assert!(on_rules(7, level).iter().all(|line| line.contains("nothing")));
    }
}
