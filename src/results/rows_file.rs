//! Reads a results file from wfbench, from its predecessor or from another harness.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::model::format::SCHEMA_VERSION;
use crate::model::row::{ErrorKind, Row};
use crate::model::{Error, Reporter, Result, codes, text};

const MAX_BYTES: u64 = 1 << 30;
const MAX_LINE_BYTES: usize = 16 << 20;
const MAX_ERRORS: usize = 20;

type Fields = Map<String, Value>;

/// Reads a `results.jsonl`. Blank lines are skipped, and any other line must be a row.
pub(super) fn read_rows(path: &Path, reporter: &Reporter) -> Result<Vec<Row>> {
    let source = text::read(path, MAX_BYTES)?;
    let (mut rows, mut errors) = (Vec::new(), Vec::new());
    for (line, number) in source.split('\n').zip(1..) {
        // Files joined with `cat` keep their byte order marks, and old Macs end lines with CR.
        let parts =
            line.split_terminator('\r').map(|part| part.trim_start_matches('\u{feff}').trim());
        for part in parts.filter(|part| !part.is_empty()) {
            match row(part) {
                Ok(row) => rows.push(row),
                Err(error) => {
                    errors.push(error.within(format_args!("{}:{number}", path.display())))
                }
            }
        }
        // If the first line is not a row, this is another kind of file. More errors would not help.
        if errors.len() >= if rows.is_empty() { 1 } else { MAX_ERRORS } {
            break;
        }
    }
    errors.truncate(MAX_ERRORS);
    Error::all(errors)?;
    warn_of_similar_names(path, "task", rows.iter().map(|row| &*row.task).collect(), reporter);
    warn_of_similar_names(path, "arm", rows.iter().map(|row| &*row.arm).collect(), reporter);
    Ok(rows)
}

/// Warns of a name with two spellings, whose rows would be split into two groups.
fn warn_of_similar_names(path: &Path, kind: &str, names: BTreeSet<&str>, reporter: &Reporter) {
    let mut spellings = HashMap::new();
    for name in names {
        if let Some(similar) = spellings.insert(name.trim_end_matches('.').to_lowercase(), name) {
            reporter.warn(format!(
                "{}: {similar:?} and {name:?} count as two different {kind}s",
                path.display()
            ));
        }
    }
}

fn row(line: &str) -> Result<Row> {
    const FORM: &str = "write one JSON object on each line; `jq -c '.[]'` converts an array, and `jq -c .` converts indented objects";
    if line.len() > MAX_LINE_BYTES {
        return Err(invalid(
            format!("the line is longer than the limit of {}", text::size(MAX_LINE_BYTES as u64)),
            FORM,
        ));
    }
    let mut fields = match serde_json::from_str(line) {
        Ok(Value::Object(fields)) => fields,
        Ok(_) => return Err(invalid("the line is not a JSON object", FORM)),
        Err(cause) if cause.is_eof() && line.len() > 1 => {
            let hint = "remove the line; if a sweep was killed, `wfbench resume` repairs the file";
            return Err(invalid("the line ends in the middle of a row", hint));
        }
        Err(_) if line.starts_with('{') && (line.contains("NaN") || line.contains("Infinity")) => {
            return Err(invalid("JSON has no NaN or Infinity", "write null for an unknown value"));
        }
        Err(cause) => {
            let cause = cause.to_string().replace("line 1 ", "");
            return Err(invalid(format!("the line is not a JSON object: {cause}"), FORM));
        }
    };
    fields.retain(|_, value| {
        !value.is_null() && value.as_str().is_none_or(|text| !text.trim().is_empty())
    });
    let version = fields.get("schema_version").and_then(Value::as_u64);
    if let Some(newer) = version.filter(|&version| version > SCHEMA_VERSION.into()) {
        let message =
            format!("schema_version {newer} is newer than this wfbench reads ({SCHEMA_VERSION})");
        return Err(Error::new(&codes::NEWER_FORMAT, message).hint("upgrade wfbench"));
    }
    normalise(&mut fields);
    let is_missing = fields
        .get("error_kind")
        .is_some_and(|kind| ErrorKind::deserialize(kind).is_ok_and(ErrorKind::is_missing));
    let lacks = |key: &&str| !(fields.contains_key(*key) || is_missing && *key == "resolved");
    if let Some(key) = ["task", "arm", "run", "resolved"].into_iter().find(lacks) {
        return Err(invalid(
            format!("`{key}` is missing"),
            "every row needs `task`, `arm`, `run` and `resolved`",
        ));
    }
    let row = Row::deserialize(&fields).map_err(|cause| invalid_field(&fields, &cause))?;
    let amounts = [
        ("cost_usd", row.cost_usd),
        ("lost_cost_usd", row.lost_cost_usd),
        ("judge_cost_usd", row.judge_cost_usd),
        ("duration_s", row.duration_s),
    ];
    match amounts.into_iter().find(|(_, amount)| amount.is_some_and(|amount| amount < 0.0)) {
        Some((key, _)) => {
            Err(invalid(format!("`{key}` is negative"), "write null for an unknown value"))
        }
        None => Ok(row),
    }
}

/// Converts the spellings of the predecessor, and of data frames' exports, into wfbench's.
fn normalise(fields: &mut Fields) {
    for (key, value) in fields.iter_mut() {
        let whole = value.as_f64().filter(|number| {
            value.is_f64() && number.fract() == 0.0 && (0.0..9e15).contains(number)
        });
        match (key.as_str(), whole) {
            ("task" | "arm" | "class", _) if value.is_number() => *value = value.to_string().into(),
            ("task" | "arm" | "class" | "model", _) if value.is_string() => {
                *value = value.as_str().map(str::trim).into();
            }
            ("error_detail", _) if !value.is_string() => *value = value.to_string().into(),
            (_, Some(number)) => *value = json!(number as u64),
            _ => {}
        }
    }
    if let Some(model) = fields.get("benchmark_model").cloned() {
        fields.entry("model").or_insert(model);
    }
    let theirs = fields.get("error_kind").and_then(Value::as_str).unwrap_or_default().to_owned();
    // A failure stays a failure, and a missing cell stays missing.
    let ours = match &*theirs {
        "cleanup-failure" | "evidence-unverified" | "cancelled" => "infra-error",
        "implementation-evidence-invalid" => "agent-error",
        "oracle-unavailable" => "oracle-failed",
        _ => return,
    };
    let detail = fields.get("error_detail").and_then(Value::as_str);
    let detail = detail.map_or(theirs.clone(), |detail| format!("{theirs}: {detail}"));
    fields.insert("error_detail".into(), detail.into());
    fields.insert("error_kind".into(), ours.into());
}

/// serde does not say which field it refused, so each field is tried alone.
fn invalid_field(fields: &Fields, cause: &serde_json::Error) -> Error {
    let refuses =
        |(key, value): &(&String, &Value)| Row::deserialize(json!({*key: value})).is_err();
    let key = fields.iter().find(refuses).map_or("a field", |(key, _)| key);
    invalid(
        format!("`{key}`: {cause}"),
        "write numbers and true or false without quotes, and write null for an unknown value",
    )
}

fn invalid(message: impl AsRef<str>, hint: &str) -> Error {
    Error::new(&codes::RESULTS_INVALID, text::printable(message.as_ref())).hint(hint)
}
