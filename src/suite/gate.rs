//! Reads a suite's `gate`: the defaults for the gate's flags.

use super::field::Field;
use crate::model::rule::{Policy, Range, RuleChoices};

const POLICIES: [(&str, Policy); 4] = [
    ("general", Policy::General),
    ("tested", Policy::Tested),
    ("no-regression", Policy::NoRegression),
    ("thresholds", Policy::Thresholds),
];

pub fn read(field: &Field) -> Option<RuleChoices> {
    let choices = field.table(|table| {
        let mut number =
            |key, range: Range| table.optional(key, |it| parsed(it, |text| range.parse(text)));
        Some(RuleChoices {
            quality_margin: number("quality_margin", Range::Points),
            alpha: number("alpha", Range::Chance),
            max_cost_increase: number("max_cost_increase", Range::Percent),
            promotion_min_improvement: number("promotion_min_improvement", Range::Percent),
            promotion_max_task_regression: number("promotion_max_task_regression", Range::Percent),
            promotion_min_runs: table.optional("promotion_min_runs", |it| {
                Some(it.count()?.try_into().unwrap_or(u32::MAX))
            }),
            policy: table.optional("policy", |it| it.choice(&POLICIES)),
            metric: table.optional("metric", |it| parsed(it, str::parse)),
            stop_early: table.optional("stop_early", Field::flag),
        })
    })?;
    let is_by_thresholds = choices.chosen_policy() == Some(Policy::Thresholds);
    if is_by_thresholds && choices.sets_a_test() {
        let hint = "remove stop_early, quality_margin, alpha and max_cost_increase";
        return field.refuse("sets a test, and the `thresholds` policy makes none", hint);
    }
    if !is_by_thresholds && choices.sets_thresholds() {
        let hint = "remove the promotion_* keys, or write `policy: thresholds`";
        return field.refuse("sets thresholds, which its policy does not have", hint);
    }
    Some(choices)
}

/// The error of `parse` says what to write.
fn parsed<T>(field: &Field, parse: impl Fn(&str) -> Result<T, String>) -> Option<T> {
    let text = field.text()?;
    parse(text.trim()).map_or_else(|hint| field.refuse(format!("cannot be `{text}`"), hint), Some)
}
