//! Keeps secrets that are written in a suite out of the sweep folder.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::path::Path;

use crate::model::masking::exported_keys;
use crate::model::redact::Redactor;
use crate::model::{Digest, Error, Result, codes};
use crate::suite::Suite;

/// A withheld value is stored as this prefix, followed by the value's digest.
const WITHHELD: &str = "wfbench-withheld:";

pub(super) fn withhold_secrets(suite: &Suite) -> Suite {
    let redactor = Redactor::new(suite.secrets().into_iter().chain(exported_keys()));
    suite.map_strings(|text| (redactor.text(text) != text).then(|| placeholder(text)))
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
            suite.map_strings(|text| known.insert(placeholder(text), text.to_owned()).and(None));
        }
        known
    });
    let mut is_whole = true;
    let restored = stored.map_strings(|text| {
        let found = text.starts_with(WITHHELD).then(|| known.get(text).cloned())?;
        is_whole &= found.is_some();
        found
    });
    if is_whole {
        return Ok(restored);
    }
    let message = format!(
        "the sweep began with a key or a token in its settings, and {} no longer holds it; a sweep does not store secrets",
        path.display()
    );
    Err(Error::new(&codes::BINDING_DRIFT, message).hint(
        "restore that file, or say where it is with --path OLD=NEW. If the secret was in the \
         provider's address or key_command, give your own with --base-url and --api-key-env",
    ))
}

pub fn is_withheld(text: &str) -> bool {
    text.contains(WITHHELD)
}

pub(super) fn placeholder(text: &str) -> String {
    format!("{WITHHELD}{}", Digest::of(text))
}
