//! How large a sweep must be: before one runs, and after one that could not decide.

use super::boundary::Bars;
use super::case::LEAST_SAVING;
use super::figures::Figures;
use super::means;
use super::model::{Needs, count};
use super::numeric::{mean, tail};
use super::pairing::{Both, Pairing};
use super::rates::Rates;
use crate::domain::rule::{Metric, Policy, Rule};

/// An effect this many standard errors past the bar is found four times in five.
const POWER: f64 = 0.8416;

/// The variance of the difference between two cells, on tasks solved 20% to 90% of the time.
const TYPICAL_VARIANCE: f64 = 0.42;

/// The standard deviation of the relative difference between two cells, when each varies by 25%.
const TYPICAL_SPREAD: f64 = 0.36;

/// What a sweep of this size can detect, in a few sentences.
pub fn detectable(rule: &Rule, tasks: usize, runs: u32) -> String {
    let size = format!("{} × {}", count(tasks, "task"), count(runs, "run"));
    if rule.policy == Policy::Thresholds {
        let least = count(rule.thresholds.min_runs, "run");
        return format!(
            "The `thresholds` policy needs {least} of each task. It makes no test for noise, \
             so no error rate can be given for {size}."
        );
    }
    let bars = Bars::at_the_end(rule, runs.max(1), rule.stop_early);
    let cells = tasks as f64 * f64::from(runs);
    let (quality, margin) = (rule.quality.label(), rule.quality_margin);
    let error = (TYPICAL_VARIANCE / cells).sqrt();
    let points = 100.0 * ((bars.better.now + POWER) * error + 0.5 / cells);
    let change = if rule.policy == Policy::NoRegression { "loss" } else { "gain" };
    let detects = if points < 100.0 {
        format!(
            "{size} will probably (4 in 5) detect a {change} of {points:.0} points of {quality}"
        )
    } else {
        format!("{size} is too small to detect even a large {change} in {quality}")
    };
    if rule.policy == Policy::NoRegression {
        return format!("{detects}; smaller losses may pass.");
    }

    let always = vec![[vec![1.0; runs as usize], vec![1.0; runs as usize]]; tasks];
    let passes = |rates: Rates| rates.above(-margin / 100.0) >= bars.within_margin.now;
    if !Rates::new(&always).is_some_and(passes) {
        return format!(
            "{detects}. No saving can promote a candidate that solves as much: this size cannot \
             rule out a loss of {}.",
            count(margin, "point")
        );
    }
    let saving = match rule.metric {
        Metric::Check(_) => format!("{points:.0} points"),
        _ => {
            let error = TYPICAL_SPREAD / cells.sqrt();
            let least = ((bars.better.now + POWER) * error).max(LEAST_SAVING + POWER * error);
            format!("{:.0}%", 100.0 * least)
        }
    };
    let chance = tail(bars.within_margin.now - (margin / 100.0 - 0.5 / cells) / error);
    format!(
        "{detects}, or a saving of {saving} in {}. A saving also needs proof that less than {} \
         are lost: an equally good candidate gets that {:.0}% of the time on tasks of mixed \
         difficulty, and always if every cell is solved.",
        rule.metric.label(),
        count(margin, "point"),
        100.0 * chance
    )
}

/// The smallest new sweep that would probably confirm what this one hints at. If it hints at
/// nothing, one that would find a change of ten points or ten percent.
pub fn needs(rule: &Rule, pairing: &Pairing, figures: &Figures) -> Option<Needs> {
    let bars = Bars::at_the_end(rule, 1, false);
    let samples = pairing.samples(|row| Some(rule.quality.of(row)));
    let rates = Rates::new(&samples)?;
    let observed = samples.iter().flatten().map(Vec::len).sum::<usize>() as f64 / 2.0;
    // A standard error shrinks with the root of the number of cells.
    let cells_for = |z: f64, bar: f64| (z > 0.0).then(|| observed * ((bar + POWER) / z).powi(2));

    let quality = rule.quality.label();
    let gain = |gain: f64| {
        let variance = rates.variance(0.0).max(rates.variance(gain));
        let cells = cells_for(gain / variance.sqrt(), bars.better.now)?;
        Some((cells, format!("a gain of {:.0} points of {quality}", 100.0 * gain)))
    };
    let amounts = paired(&pairing.samples(|row| rule.metric.of(row)));
    let saving = |saving: f64, z: f64| {
        let margin = rates.trend_above(-rule.quality_margin / 100.0);
        let cells = cells_for(z, bars.better.now)?.max(cells_for(margin, bars.within_margin.now)?);
        Some((cells, format!("a saving of {:.0}% in {}", 100.0 * saving, rule.metric.label())))
    };
    let [before, after] = rates.means();
    let seen_gain = Some(after - before).filter(|&seen| seen >= 0.03).and_then(gain);
    let seen_saving = (figures.metric_change)
        .filter(|&change| -change > LEAST_SAVING && after > 0.0)
        .and_then(|change| saving(-change, means::lower(&amounts)));
    let (cells, to_show) = (seen_gain.into_iter().chain(seen_saving))
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .or_else(|| {
            let no_room = before > 0.9 && !amounts.is_empty();
            let z = 0.1 * observed.sqrt() / TYPICAL_SPREAD;
            no_room.then(|| saving(0.1, z)).flatten().or_else(|| gain(0.1))
        })?;

    let cells = cells.max(observed + 1.0);
    let tasks = pairing.tasks.len() as f64;
    let runs = (cells / tasks).ceil();
    let price = |arm| {
        let costs: Vec<f64> = pairing.observed(arm).filter_map(|row| row.cost_usd).collect();
        (!costs.is_empty()).then(|| mean(&costs))
    };
    Some(Needs {
        to_show,
        runs: runs as u64,
        tasks: (cells / f64::from(pairing.look.planned)).max(tasks).ceil() as u64,
        cost_usd: price(0).zip(price(1)).map(|(first, second)| (first + second) * runs * tasks),
    })
}

fn paired(samples: &[Both<Vec<f64>>]) -> Vec<Vec<Both<f64>>> {
    let pair = |[first, second]: &Both<Vec<f64>>| {
        first.iter().zip(second).map(|(&first, &second)| [first, second]).collect()
    };
    samples.iter().map(pair).collect()
}
