//! A cell's figures, each with its name.

use crate::analysis::metering;
use crate::analysis::report::numbers::{quantity, ratio, seconds, usd};
use crate::analysis::report::table::excerpt;
use crate::model::check::CheckResult;
use crate::model::row::Row;
use crate::model::text::counted;

pub fn facts(row: &Row) -> Vec<(&'static str, String)> {
    let number = |value: u64| quantity(value as f64);
    let list = |items: Vec<String>| (!items.is_empty()).then(|| excerpt(&items.join(", ")));
    let diff = row.diff_files.zip(row.diff_insertions.zip(row.diff_deletions));
    let diff =
        diff.map(|(files, (more, less))| format!("+{more} −{less} in {}", counted(files, "file")));
    let checks = row.check_results().map(|(name, result)| match result {
        CheckResult::Pass => format!("✓ {name}"),
        CheckResult::Fail => format!("✕ {name}"),
        CheckResult::NotApplicable => format!("{name} (not applicable)"),
        CheckResult::Unknown => format!("{name} (unknown)"),
    });
    let settled = list(row.cut_short_for.clone());
    let review = row.review_score.as_ref();
    let cost = row.cost_usd.filter(|_| metering::used_a_model(row));
    let answered = row.models.iter().filter(|(_, used)| used.answered > 0);
    let provider = row.provider.as_ref().filter(|_| metering::used_a_model(row));
    let facts = [
        ("Cost", Some(cost.map_or_else(|| "not measured".into(), usd))),
        ("Judge's cost", row.judge_cost_usd.map(usd)),
        ("Tokens in", metering::prompt_tokens(row).map(number)),
        ("Tokens out", row.output_tokens.map(number)),
        ("Turns", row.num_turns.map(number)),
        ("Time", row.duration_s.map(seconds)),
        ("Diff", diff),
        ("Attempts", (row.attempts > 1).then(|| row.attempts.to_string())),
        ("Weighted F1", review.and_then(|review| review.weighted_f1).map(ratio)),
        ("Answered by", list(answered.map(|(model, _)| model.clone()).collect())),
        ("Provider", provider.map(|provider| excerpt(&provider.to_string()))),
        ("Sections", row.sections.clone().map(|all| list(all).unwrap_or_else(|| "none".into()))),
        ("Skills", list(row.skills_used.clone())),
        ("Cut short", settled.map(|skills| format!("once it was settled whether {skills} fires"))),
        ("Checks", list(checks.collect())),
        ("Ignored edits", list(row.ignored_edits.clone())),
        ("Source", row.reused.then(|| "an earlier sweep".to_owned())),
    ];
    facts.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}
