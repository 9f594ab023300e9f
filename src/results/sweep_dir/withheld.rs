//! Keeps secrets that are written in a suite out of the sweep folder.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use crate::model::masking::exported_keys;
use crate::model::redact::Redactor;
use crate::model::{Digest, Error, Result, codes};
use crate::suite::Suite;

/// A withheld value is stored as this prefix, followed by the value's digest.
const WITHHELD: &str = "wfbench-withheld:";

pub(super) fn withhold_secrets(suite: &Suite) -> Suite {
    let redactor = Redactor::new(suite.secrets().into_iter().chain(exported_keys()));
    map_strings(suite, |text| (redactor.text(text) != text).then(|| placeholder(text)))
}

/// Finds each withheld value in the suite file again.
pub(super) fn restore_secrets(
    stored: &Suite,
    read_suite: &dyn Fn(&Path) -> Result<Suite>,
) -> Result<Suite> {
    let path = &stored.settings.path;
    let known = LazyCell::new(|| {
        let mut known = BTreeMap::new();
        if let Ok(suite) = read_suite(path) {
            map_strings(&suite, |text| known.insert(placeholder(text), text.to_owned()).and(None));
        }
        known
    });
    let mut is_whole = true;
    let restored = map_strings(stored, |text| {
        let found = text.starts_with(WITHHELD).then(|| known.get(text).cloned())?;
        is_whole &= found.is_some();
        found
    });
    if is_whole {
        return Ok(restored);
    }
    let message = format!(
        "{} held a key or a token when the sweep began, and no longer holds it; a sweep does not store secrets",
        path.display()
    );
    Err(Error::new(&codes::BINDING_DRIFT, message).hint("restore that file, or start a new sweep"))
}

pub fn is_withheld(text: &str) -> bool {
    text.contains(WITHHELD)
}

fn placeholder(text: &str) -> String {
    format!("{WITHHELD}{}", Digest::of(text))
}

/// Replaces each string of the suite for which `change` returns a replacement.
fn map_strings(suite: &Suite, mut change: impl FnMut(&str) -> Option<String>) -> Suite {
    fn visit(value: &mut Value, change: &mut dyn FnMut(&str) -> Option<String>) {
        match value {
            Value::String(text) => change(text).into_iter().for_each(|new| *text = new),
            Value::Array(items) => items.iter_mut().for_each(|item| visit(item, change)),
            Value::Object(fields) => fields.values_mut().for_each(|field| visit(field, change)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
    let mut json = serde_json::to_value(suite).expect("a suite is JSON");
    visit(&mut json, &mut change);
    // Only a changed name could fail to parse, and names are not secrets.
    serde_json::from_value(json).unwrap_or_else(|_| suite.clone())
}
