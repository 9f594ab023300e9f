//! Keeps keys and tokens out of all that is saved.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Captures, Match, Regex};
use serde::Serialize;
use serde_json::Value;

use super::secret::{is_ordinary_word, is_stand_in};

pub const MASK: &[u8] = b"[REDACTED]";
/// A shorter value is a placeholder, such as a local server's `none`, and would match prose.
const SHORTEST_SECRET: usize = 8;

/// Keys that are known by their shape. Where a branch has a group, only the group is secret.
static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?x-u)
          \b sk-ant- [\w-]{8,} | \b sk- [\w-]{32,} | \b AIza [\w-]{35}
        | \b gh[pousr]_ (?: [[:alnum:]]{20,} | [[:alpha:]]{7,} \d [[:alnum:]]* ) \b
        | \b github_pat_ \w{20,} | \b glpat- [\w-]{20,} | \b xox[abprs]- \d [\w-]{10,}
        | \b [rs]k_live_ [[:alnum:]]{16,}
        | (?i: authorization: \s* (?:bearer|basic) \s+ ) ([\w.~+/=-]{8,})
        | :// [\w.%-]+ : ([\w.%~!*+=-]+) @",
    )
    .expect("the pattern is valid")
});

/// Marks of a string that has a key's shape, but that no vendor would issue.
static NEVER_ISSUED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?x-u)
          ^ gh[pousr]_ [[:alnum:]]{0,35} $ | ^ sk-ant- (?: [a-z]* [_A-Z-] | [[:alnum:]]* $ )
        | (?i: [_-] (?: test | fake | dummy | mock ) | example | xxxxxx | abcdefg | 1234567 | 0000000 )",
    )
    .expect("the pattern is valid")
});

/// Where `bytes` hold a key that is known by its shape.
pub(super) fn shaped(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    SHAPES.captures_iter(bytes).map(|found| secret_part(&found).range())
}

fn secret_part<'a>(found: &Captures<'a>) -> Match<'a> {
    found.iter().skip(1).flatten().next().unwrap_or(found.get_match())
}

/// A stand-in such as `password`, or a long name such as a stylesheet's `sk-circle-…`.
fn is_ordinary(shaped: &[u8]) -> bool {
    let is_name = |rest: &[u8]| {
        !rest.starts_with(b"ant-") && rest.iter().all(|it| it.is_ascii_lowercase() || *it == b'-')
    };
    shaped.strip_prefix(b"sk-").is_some_and(is_name)
        || is_stand_in(&String::from_utf8_lossy(shaped))
}

#[derive(Clone, Default)]
pub struct Redactor {
    secrets: Vec<String>,
}

impl Redactor {
    pub fn new(secrets: impl IntoIterator<Item = String>) -> Self {
        let is_telling = |it: &String| it.len() >= SHORTEST_SECRET && !is_ordinary_word(it);
        let mut secrets: Vec<String> = secrets.into_iter().filter(is_telling).collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self { secrets }
    }

    pub fn bytes(&self, bytes: &[u8]) -> Vec<u8> {
        self.mask(bytes, |_| true)
    }

    pub fn secrets(&self) -> &[String] {
        &self.secrets
    }

    /// Forgets the secrets that are not `wanted`.
    pub fn only(&self, wanted: impl Fn(&str) -> bool) -> Self {
        Self { secrets: self.secrets.iter().filter(|it| wanted(it)).cloned().collect() }
    }

    pub fn text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.bytes(text.as_bytes())).into_owned()
    }

    /// Masks only the secrets that this redactor was given, and no key that is known by its shape.
    pub fn known<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let secrets = self.secrets.iter();
        secrets.fold(bytes.into(), |bytes, secret| {
            replace(&bytes, secret.as_bytes()).map_or(bytes, Cow::Owned)
        })
    }

    /// Redacts an edited file, which must still work afterwards. Text that only looks like a key
    /// stays if the original file had it, or if it is plainly made up. Passwords in URLs and headers
    /// stay too, since tests often hold made-up ones.
    pub fn new_in(&self, bytes: &[u8], original: &[u8]) -> Vec<u8> {
        let old = LazyCell::new(|| BTreeSet::from_iter(shaped(original).map(|it| &original[it])));
        self.mask(bytes, |found| {
            found.iter().flatten().count() == 1
                && !NEVER_ISSUED.is_match(&found[0])
                && !old.contains(&found[0])
        })
    }

    pub fn has_masked(bytes: &[u8]) -> bool {
        memchr::memmem::find(bytes, MASK).is_some()
    }

    fn mask(&self, bytes: &[u8], is_secret: impl Fn(&Captures) -> bool) -> Vec<u8> {
        let bytes = self.known(bytes);
        let redacted = SHAPES.replace_all(&bytes, |found: &Captures| {
            let whole = found.get_match();
            let secret = secret_part(found);
            if is_ordinary(secret.as_bytes()) || !is_secret(found) {
                return whole.as_bytes().to_vec();
            }
            [&bytes[whole.start()..secret.start()], MASK, &bytes[secret.end()..whole.end()]]
                .concat()
        });
        redacted.into_owned()
    }

    /// Redacts the strings inside a value, so that its JSON stays valid.
    pub fn json(&self, value: &impl Serialize) -> Value {
        self.strings(serde_json::to_value(value).expect("what we save is JSON"))
    }

    fn strings(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.text(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.strings(item)).collect(),
            Value::Object(fields) => fields
                .into_iter()
                .map(|(key, field)| (self.text(&key), self.strings(field)))
                .collect(),
            Value::Null | Value::Bool(_) | Value::Number(_) => value,
        }
    }
}

fn replace(bytes: &[u8], secret: &[u8]) -> Option<Vec<u8>> {
    let (mut replaced, mut from) = (Vec::new(), 0);
    for at in memchr::memmem::find_iter(bytes, secret) {
        replaced.extend_from_slice(&bytes[from..at]);
        replaced.extend_from_slice(MASK);
        from = at + secret.len();
    }
    (from > 0).then(|| [&replaced, &bytes[from..]].concat())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn known_secrets_and_key_shapes_are_masked() {
        let redactor = Redactor::new(["hunter2\"hunter2".to_owned(), "none".to_owned()]);
        let event = json!({
            "said": ["a hunter2\"hunter2 b", "sk-ant-api03-abcdefgh none task-antler"],
            "ghp_abcdefgh1234": "https://me:hunter2@host/ Authorization: Bearer abcdefgh.ij",
        });
        let expected = json!({
            "said": ["a [REDACTED] b", "[REDACTED] none task-antler"],
            "[REDACTED]": "https://me:[REDACTED]@host/ Authorization: Bearer [REDACTED]",
        });
        assert_eq!(redactor.json(&event), expected);
    }

    #[test]
    fn an_ordinary_word_or_name_is_never_masked() {
        let text = "postgres ghs_category_total ghs_categories test_password not-needed Password123 \
                    pg://postgres:postgres@db sk-folding-cube-wrapper-with-a-long-name";
        let given = ["postgres", "test_password", "not-needed", "Password123"];
        assert_eq!(Redactor::new(given.map(String::from)).text(text), text);
    }

    #[test]
    fn an_edited_file_loses_only_a_new_key_that_could_be_real() {
        let edit = |key: &str| Redactor::default().new_in(key.as_bytes(), b"sk-ant-api03-old");
        for key in
            ["sk-ant-api03-old", "sk-ant-test-key-1", "sk-ant-fixture1", "ghs_categorytotal2025"]
        {
            assert_eq!(edit(key), key.as_bytes());
        }
        assert_eq!(edit("sk-ant-api03-Zq8vLm"), MASK);
        assert_eq!(edit(&format!("ghp_{}", "Zq8v".repeat(9))), MASK);
    }
}
