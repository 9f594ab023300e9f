//! Cuts the account of a fault down to what a user would report.
//!
//! An author states the symptom first. What follows is mostly the diagnosis, in words that no list
//! could hold.

use std::cell::Cell;
use std::sync::LazyLock;

use regex::Regex;

use super::FIX;
use super::orders::{is_request, reports_fault};
use super::prose::{self, Editor, statements};
use super::thin::says_behaviour;
use crate::model::pattern;

/// A longer sentence argues for what it asks.
const MAX_REQUEST_WORDS: usize = 25;

static WANTED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\b(?:should|must|expected)\b"));

/// A clause or a sentence that tells what the code does now.
static NEW_WAY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:[:;]| —|(\.))\s+(?:`[^`]*`|[^.:;`])*\bnow\b[\s\S]*"));

/// A commit's `message` with its title, its first report of a fault, its requests and its examples.
pub fn of_message(message: &str) -> String {
    let all = statements(message);
    let Some((title, body)) = all.split_first() else { return message.to_owned() };
    let symptom = body.iter().find(|sentence| reports_fault(sentence));
    let symptom = symptom.or(body.first().filter(|_| !says_behaviour(title)));
    let report =
        Report { title, symptom: symptom.map(String::as_str), is_in_steps: Cell::new(false) };
    prose::edit(message, &report)
}

/// A changelog's `entry`. If it reports a fix, it ends before it tells the new way.
pub fn of_note(entry: &str) -> String {
    let report = NEW_WAY.replace(entry, "$1");
    match FIX.is_match(&report) && says_behaviour(&report) && !WANTED.is_match(entry) {
        true => report.into_owned(),
        false => entry.to_owned(),
    }
}

struct Report<'a> {
    title: &'a str,
    symptom: Option<&'a str>,
    /// Whether the steps that reproduce the fault have begun.
    is_in_steps: Cell<bool>,
}

impl Editor for Report<'_> {
    fn sentence(&self, sentence: &str) -> Option<String> {
        self.is_in_steps.update(|before| before || sentence.to_lowercase().contains("reproduc"));
        let asks = (WANTED.is_match(sentence) || is_request(sentence))
            && sentence.split(' ').count() <= MAX_REQUEST_WORDS;
        let is_example = sentence.ends_with(':') || self.is_in_steps.get();
        (sentence == self.title || self.symptom == Some(sentence) || asks || is_example)
            .then(|| sentence.to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_symptom_and_the_request_stay_and_the_diagnosis_goes() {
        let (title, symptom) =
            ("Fix negative times with a unit", "`-5m` was read as five minutes.");
        let (cause, request) = ("The dash hid behind the unit.", "A lone dash should give 0.");
        assert_eq!(
            of_message(&format!("{title}\n\n{symptom} {cause} {request}")),
            format!("{title}\n\n{symptom} {request}")
        );
        assert_eq!(of_message(&format!("{title}\n\n{cause}")), title);
        let only_account = "Fix a bug\n\nA dash turns a time around.";
        assert_eq!(of_message(only_account), only_account);
        let example = format!("{title}\n\nThis gives 300:\n\n    read('-5m')");
        assert_eq!(of_message(&example), example);
    }

    #[test]
    fn a_changelogs_report_ends_before_the_new_way() {
        let report = "Fix `read()` losing the sign of a time";
        assert_eq!(of_note(&format!("{report}: a dash is now peeled off first.")), report);
        assert_eq!(of_note(&format!("{report}. The dash now\ngoes first.")), format!("{report}."));
        let feature = "Times have signs: `-5m` is now negative.";
        assert_eq!(of_note(feature), feature);
    }
}
