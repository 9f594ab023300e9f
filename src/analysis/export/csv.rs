//! Rows as CSV, for spreadsheets and data frames.

use std::collections::BTreeSet;

use serde_json::Value;

use super::RowFilter;
use crate::analysis::metering::cost_by_source;
use crate::model::Result;
use crate::model::check::CheckResult;
use crate::model::row::Row;
use crate::model::text::printable;
use crate::results::Results;

/// JSON pointers into a row.
const FIELDS: [&str; 33] = [
    "/task",
    "/class",
    "/arm",
    "/run",
    "/agent",
    "/agent_version",
    "/model",
    "/effort",
    "/resolved",
    "/authored_tests_passed",
    "/oracle_passed",
    "/error_kind",
    "/error_detail",
    "/attempts",
    "/input_tokens",
    "/cache_read_input_tokens",
    "/cache_creation_input_tokens",
    "/output_tokens",
    "/cost_usd",
    "/lost_cost_usd",
    "/judge_cost_usd",
    "/duration_s",
    "/num_turns",
    "/diff_files",
    "/diff_insertions",
    "/diff_deletions",
    "/skill_invoked",
    "/review_score/precision",
    "/review_score/recall",
    "/review_score/weighted_f1",
    "/review_score/blocker_recall",
    "/reused",
    "/recorded_at",
];

pub fn render(results: &Results, filter: &RowFilter) -> Result<Vec<u8>> {
    let rows = filter.of(results.rows())?;
    let scripted = match results {
        Results::Sweep(sweep) => sweep.plan.scripted_model.to_string(),
        Results::Rows { .. } => String::new(),
    };
    let checks: BTreeSet<&str> =
        rows.iter().flat_map(|row| row.check_results()).map(|(name, _)| name).collect();
    let has_triggers = rows.iter().any(|row| !row.triggers.is_empty());
    let splits = rows.iter().filter_map(|row| cost_by_source(row));
    let sources: BTreeSet<&String> = splits.flat_map(|costs| costs.keys()).collect();

    let header = FIELDS.map(|field| field[1..].replace("_score/", "_")).into_iter();
    let header = header.chain(["missing", "scripted_model"].map(String::from));
    let header = header.chain(checks.iter().map(|name| text(&format!("check:{name}"))));
    // New columns come last, so that the others keep their places.
    let header = header.chain(["flags".to_owned()]);
    let header = header.chain(sources.iter().map(|name| text(&format!("cost:{name}"))));
    let of_triggers = |fields: [String; 2]| fields.into_iter().filter(|_| has_triggers);
    let header = header.chain(of_triggers(["skills_used", "cut_short"].map(String::from)));
    let has_providers = rows.iter().any(|row| row.provider.is_some());
    let of_providers = |field: String| Some(field).filter(|_| has_providers);
    let header = header.chain(of_providers("provider".into()));
    let record = |row: &Row| -> Vec<String> {
        let json = serde_json::json!(row);
        let fields = FIELDS.iter().map(|field| value(json.pointer(field)));
        let passed = checks.iter().map(|&name| match row.check(name)? {
            CheckResult::NotApplicable => Some("not_applicable".to_owned()),
            result => result.passed().map(|passed| passed.to_string()),
        });
        let fields = fields.chain([row.is_missing().to_string(), scripted.clone()]);
        let fields = fields.chain(passed.map(Option::unwrap_or_default));
        let split = cost_by_source(row);
        let costs = sources.iter().map(|&name| Some(split?.get(name).unwrap_or(&0.0).to_string()));
        let fields = fields.chain([text(&row.flags.join("; "))]);
        let is_cut_short = !row.cut_short_for.is_empty();
        let skills = of_triggers([text(&row.skills_used.join("; ")), is_cut_short.to_string()]);
        let provider = of_providers(value(json.pointer("/provider/address")));
        fields.chain(costs.map(Option::unwrap_or_default)).chain(skills).chain(provider).collect()
    };

    let mut writer = csv::Writer::from_writer(Vec::new());
    for record in [header.collect()].into_iter().chain(rows.into_iter().map(record)) {
        writer.write_record(record).expect("every record has the header's length");
    }
    Ok(writer.into_inner().expect("writing to memory succeeds"))
}

fn value(value: Option<&Value>) -> String {
    match value {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(string)) => text(string),
        Some(other) => other.to_string(),
    }
}

/// A spreadsheet would run a field that starts like a formula. A leading `'` keeps the field as
/// text.
fn text(text: &str) -> String {
    let text = printable(text);
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with('\t');
    format!("{}{text}", if is_formula { "'" } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_column_is_a_field_of_a_row() {
        let row =
            serde_json::json!(Row { review_score: Some(Default::default()), ..Row::default() });
        assert_eq!(FIELDS.into_iter().find(|field| row.pointer(field).is_none()), None);
    }

    #[test]
    fn only_text_that_starts_like_a_formula_is_quoted() {
        let quoted = ["=1+1", "+x", "-x", "@x", " \n=x", "\tx", "a=b"].map(text);
        assert_eq!(quoted, ["'=1+1", "'+x", "'-x", "'@x", "' \n=x", "'\tx", "a=b"]);
    }
}
