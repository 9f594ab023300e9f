//! Makes a check of each expectation.
//!
//! skill-creator writes an expectation as a sentence. People also write objects, whose sentence has
//! one of several keys, or whose `type` asks for a search in the reply.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::fields::{self, Fields};
use super::notes::Notes;
use crate::model::{Name, pattern, shell_word};
use crate::suite::CheckKind;

const SENTENCE: [&str; 7] =
    ["text", "description", "assertion", "expectation", "check", "criterion", "statement"];
const SOUGHT: [&str; 5] = ["pattern", "regex", "value", "phrase", "expected"];

/// A `type` that asks for a search. The first group negates it, and the second makes it a pattern.
static SEARCH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        "^(?:content|output|response|text)?(not|doesnot)?",
        "(?:(?:contains?|includes?)(?:phrase|text|string)?|",
        "((?:contains?|matches)?(?:pattern|regex)(?:match)?|matches))$"
    ))
});

static ABOUT_STEPS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)\b(agent|skill|claude) (first |then |does not |did not |never )?",
        r"(ran|runs?|reads?|call(s|ed)?|invoke[sd]?|load(s|ed)?|execute[sd]?|trigger(s|ed)?|used)\b",
        r"|^(runs|ran|invokes|executes) |\btool calls?\b|\bthe transcript\b"
    ))
});

static FORBIDS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\b(not?|never|none|avoids?|without)\b|n't\b"));

#[derive(Clone, PartialEq)]
pub struct Expectation {
    pub name: Option<Name>,
    pub kind: CheckKind,
    /// The sentence that goes with a search.
    pub remark: Option<String>,
}

impl Expectation {
    pub fn of(kind: CheckKind) -> Self {
        Self { name: None, kind, remark: None }
    }

    /// The error says why the expectation cannot be carried over.
    pub fn read(value: &Value, notes: &mut Notes) -> Result<Self, String> {
        let unusable =
            || format!("the expectation {:.100} has no sentence to judge", value.to_string());
        let Value::Object(object) = value else {
            let sentence =
                fields::text(value).filter(|_| value.is_string()).ok_or_else(unusable)?;
            return Ok(Self::of(CheckKind::Judge(sentence)));
        };
        let mut fields = Fields::of(object);
        let (label, id) = (fields.text(&["name"]), fields.text(&["id"]));
        let is_worded =
            |id: &String| id.contains(['-', '_']) && id.starts_with(char::is_alphabetic);
        let name = label.clone().or(id.filter(is_worded)).and_then(|it| it.parse().ok());
        let sentence = fields.text(&SENTENCE).or(label.filter(|it| it.contains(' ')));
        let kind = object.get("type").and_then(Value::as_str).map(fields::fold).unwrap_or_default();
        let is_negated = SEARCH.captures(&kind).is_some_and(|it| it.get(1).is_some());
        let expectation = match (search(&mut fields), sentence) {
            (Some(Ok(kind)), remark) => Self { name, kind, remark },
            (Some(Err(why)), _) => return Err(why),
            (None, Some(sentence)) if is_negated && !FORBIDS.is_match(&sentence) => {
                return Err(format!("`{sentence}` has a negating `type`, but no `value`"));
            }
            (None, Some(sentence)) => Self { name, ..Self::of(CheckKind::Judge(sentence)) },
            (None, None) => return Err(unusable()),
        };
        notes.unread(fields.unread());
        Ok(expectation)
    }

    /// Whether it seems to be about what the agent did on the way. The judge sees only the result.
    pub fn is_about_steps(&self) -> bool {
        matches!(&self.kind, CheckKind::Judge(sentence) if ABOUT_STEPS.is_match(sentence))
    }

    /// Whether an agent that does nothing might meet it.
    pub fn may_only_forbid(&self) -> bool {
        match &self.kind {
            CheckKind::Judge(sentence) => FORBIDS.is_match(sentence),
            CheckKind::Reply(_) => false,
            _ => true,
        }
    }
}

/// `None` unless the object asks for a search in the reply.
fn search(fields: &mut Fields) -> Option<Result<CheckKind, String>> {
    let kind = fields::fold(&fields.text(&["type"])?);
    let asked = SEARCH.captures(&kind).filter(|_| !fields.has(&["file", "path"]))?;
    let sought = fields.take(&SOUGHT, |value| match value {
        // The spaces around a phrase are part of it.
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        other => fields::text(other),
    })?;
    let source = if asked.get(2).is_some() { sought } else { regex::escape(&sought) };
    let source = source.replace('\n', r"\n");
    Some(match (Regex::new(&source), asked.get(1)) {
        (Err(_), _) => Err(format!("`{source}` is not a pattern that `reply` can search for")),
        (Ok(_), None) => Ok(CheckKind::Reply(source)),
        // `! grep` would pass if grep itself failed.
        (Ok(_), Some(_)) => Ok(CheckKind::Command(format!(
            "grep -qzP -e {} \"$WFBENCH_REPLY\"; test $? = 1",
            shell_word(source.as_ref())
        ))),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_negation_with_nothing_to_search_for_is_not_judged_as_a_demand() {
        let value = serde_json::json!({"type": "not_contains", "text": "TODO"});
        let read = Expectation::read(&value, &mut Notes::default());
        assert!(read.is_err_and(|why| why.contains("negating")));
    }
}
