//! A commit's title says what its author did, where an issue's title says what is wrong. This leaves
//! out the titles, and the openings of a changelog's entries, that tell the edit.

use std::cell::Cell;
use std::sync::LazyLock;

use regex::Regex;

use super::message::Passages;
use super::orders::{is_order, is_remedy, orders_step, reports_fault};
use super::prose::{self, Editor, capital, statements};
use super::thin::says_behaviour;
use super::{FEATURE, FIX};
use crate::model::pattern;

/// The part of the project that a title starts with, as in `parser: keep the sign`.
static SCOPE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:(?:\S+ ){0,2}\S+: |\[\S+\] |[-*] )"));

/// The parts that code is made of.
static MACHINERY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(?:regexp?|regular expression|look(?:ahead|behind)|guards?|check(?:ing)?s?|helper|buffer)\b(?:$|[ ,]|\.(?: |$))",
    )
});

/// An outcome that no account of the fault would imply.
static OUTCOME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(?:should|must|don't|no longer|(?:accept|allow|default|deprecate|disallow|prevent|print|raise|reject|return|show|throw|warn)s?)\b",
    )
});

/// What leads from an edit to its purpose. The group is the purpose's own verb.
static PURPOSE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r",? (?:so that|so|to (fix|avoid|prevent|allow|support|ensure)) "));

/// What the author wrote, without the edit.
pub struct Statement {
    pub text: String,
    /// Whether the edit was the only account of what is wanted.
    pub needs_edit: bool,
}

/// `title` is the commit's, and `tests` are its new tests.
pub fn without_edits(written: &Passages, title: &str, tests: &str) -> Statement {
    let (tests, is_fix) = (tests.to_lowercase(), FIX.is_match(title));
    let edited = |texts: &[String], spare_title| {
        let opening = || Opening { tests: &tests, is_fix, spare_title, is_over: Cell::new(false) };
        Vec::from_iter(texts.iter().map(|text| prose::edit(text, &opening())))
    };
    let mut kept =
        Passages { messages: edited(&written.messages, None), notes: edited(&written.notes, None) };
    let has_lost_edit = kept.messages != written.messages || kept.notes != written.notes;
    let is_noted = kept.notes.iter().any(|it| written.notes.contains(it) && says_behaviour(it));

    // No list of verbs is complete. So any title that only says what was done goes too, if the
    // problem is stated without it.
    let untitled = edited(&written.messages, Some(title));
    if is_noted || some_sentence(&untitled.join("\n\n"), reports_fault) {
        kept.messages = untitled;
    }
    let text = kept.joined();
    Statement { needs_edit: has_lost_edit && !is_noted && !some_sentence(&text, states_need), text }
}

/// Whether a sentence of `text` both fits and says enough.
fn some_sentence(text: &str, fits: fn(&str) -> bool) -> bool {
    statements(text).iter().any(|sentence| fits(sentence) && says_behaviour(sentence))
}

/// Whether a sentence says what is wrong or what is wanted, and not just what was done.
fn states_need(sentence: &str) -> bool {
    reports_fault(sentence) || [&FIX, &FEATURE, &OUTCOME].iter().any(|it| it.is_match(sentence))
}

/// Edits a text up to the first sentence that stays.
struct Opening<'a> {
    /// In lower case.
    tests: &'a str,
    is_fix: bool,
    spare_title: Option<&'a str>,
    is_over: Cell<bool>,
}

impl Opening<'_> {
    fn names_edit(&self, order: &str) -> bool {
        // What the tests speak of is a part of the product.
        let mut parts =
            MACHINERY.find_iter(order).map(|it| it.as_str().trim_end_matches([' ', ',', '.']));
        let names_part = parts.any(|part| !self.tests.contains(&part.to_lowercase()));
        // "Fix the regex to prevent…" is an edit and its purpose.
        let is_report = FIX.is_match(order) && !PURPOSE.is_match(order)
            || !is_order(order) && reports_fault(order);
        // In a fix, even "Add" and "Remove" tell the remedy.
        orders_step(order) || names_part && !is_report || self.is_fix && is_remedy(order)
    }

    fn is_spare(&self, order: &str) -> bool {
        let is_title = |title: &str| title.contains(order.trim_end_matches('.'));
        self.spare_title.is_some_and(is_title) && !states_need(order)
    }
}

impl Editor for Opening<'_> {
    fn sentence(&self, sentence: &str) -> Option<String> {
        let order = SCOPE.replace(sentence, "");
        if self.is_over.get() || !self.names_edit(&order) && !self.is_spare(&order) {
            self.is_over.set(true);
            return Some(sentence.to_owned());
        }
        let joint = PURPOSE.captures(&order)?;
        let start = joint.get(1).map_or(joint.get_match().end(), |verb| verb.start());
        Some(capital(&order[start..])).filter(|purpose| says_behaviour(purpose))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn statement(message: &str, note: &str) -> Statement {
        let passages =
            Passages { messages: vec![message.replace("fix: ", "")], notes: vec![note.into()] };
        without_edits(&passages, message.lines().next().unwrap(), "def test_buffer():")
    }

    fn stated(message: &str, note: &str) -> String {
        statement(message, note).text
    }

    #[test]
    fn a_reason_for_an_edit_does_not_say_what_is_wanted() {
        let edit = "Use SHA-3 for tags.";
        assert!(statement(edit, &format!("{edit} Some systems lack the older hash.")).needs_edit);
        assert!(!statement(edit, "Fix a crash when the system lacks MD5.").needs_edit);
    }

    #[test]
    fn an_edit_goes_even_if_nothing_is_left() {
        for edit in [
            "Descend into groups when trimming",
            "lexer: add a regex for signs",
            "fix: remove the second pass",
        ] {
            assert_eq!(stated(edit, ""), "");
        }
        let purpose = stated("Escape it", "Escape quotes so a name cannot end its string.");
        assert_eq!(purpose, "A name cannot end its string.");
        let purpose = stated("Escape it", "Fix the title's regex to prevent mixed underlines.");
        assert_eq!(purpose, "Prevent mixed underlines.");
    }

    #[test]
    fn a_title_of_what_was_done_gives_way_to_an_account_of_the_problem() {
        let (title, fault) = ("Handle signs after units", "`-5m` was read as five minutes.");
        assert_eq!(stated(title, ""), title);
        assert_eq!(stated(title, "Fix times with a sign."), "Fix times with a sign.");
        assert_eq!(stated(&format!("{title}\n\n{fault}"), ""), fault);
    }

    #[test]
    fn a_title_that_asks_for_behaviour_stays() {
        let titles = ["Raise an error for two signs", "Add a buffer option", "Set values are lost"];
        for message in titles.map(|title| format!("{title}\n\n`--5m` was read as five minutes.")) {
            assert_eq!(stated(&message, ""), message);
        }
    }
}
