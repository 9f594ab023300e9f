//! Masks the secrets in a file of settings or instructions, or in a provider's address.

use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use super::redact::{MASK, Redactor};
use super::secret::{is_ordinary_word, may_be_chosen, secrets_in};
use super::variable_secret::{secrets_in_address, secrets_in_variable};

/// A file for people to read. Every secret is masked, even one that is committed.
pub fn without_secrets(path: &Path, bytes: &[u8]) -> Vec<u8> {
    let redactor = Redactor::new(exported().filter(|secret| is_telling(secret)));
    redactor.bytes(&masked(bytes, &mut secrets_in(path, bytes)))
}

/// Such a secret is masked in every file. Any other is masked only where it is set.
pub fn is_telling(secret: &str) -> bool {
    secret.len() >= 12 && !is_ordinary_word(secret)
}

/// The secrets in wfbench's own environment, such as the provider's key.
pub fn exported() -> impl Iterator<Item = String> {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    variables.flat_map(|(name, value)| secrets_in_variable(&name, &value))
}

/// The `exported` secrets that no text would hold by chance.
pub fn exported_keys() -> impl Iterator<Item = String> {
    exported().filter(|value| !may_be_chosen(value))
}

/// The keys that a provider's address holds. The address may lack its scheme.
pub fn keys_in_address(address: &str) -> Vec<String> {
    // The gateway asks this for each request.
    static EXPORTED: LazyLock<Vec<String>> = LazyLock::new(|| exported_keys().collect());
    let start = if address.contains("://") { "" } else { "://" };
    let exported = EXPORTED.iter().filter(|key| address.contains(*key)).cloned();
    secrets_in_address(&format!("{start}{address}")).into_iter().chain(exported).collect()
}

/// A provider's address, fit to be printed or saved.
pub fn masked_address(address: &str) -> String {
    Redactor::new(keys_in_address(address)).text(address)
}

/// The ranges may overlap.
pub fn masked(bytes: &[u8], ranges: &mut [Range<usize>]) -> Vec<u8> {
    ranges.sort_by_key(|range| range.start);
    let (mut masked, mut from) = (Vec::new(), 0);
    for range in ranges {
        if range.start >= from {
            masked.extend_from_slice(&bytes[from..range.start]);
            masked.extend_from_slice(MASK);
        }
        from = from.max(range.end);
    }
    [&masked, &bytes[from..]].concat()
}
