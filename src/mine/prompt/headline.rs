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

/// `title` is the commit's, and `tests` are its new tests.
pub fn without_edits(passages: &Passages, title: &str, tests: &str) -> Passages {
    let (tests, is_fix) = (tests.to_lowercase(), FIX.is_match(title));
    let edited = |texts: &[String], spare_title| {
        let opening = || Opening { tests: &tests, is_fix, spare_title, is_over: Cell::new(false) };
        Vec::from_iter(texts.iter().map(|text| prose::edit(text, &opening())))
    };
    let notes = edited(&passages.notes, None);
    // No list of verbs is complete. So any title that only says what was done goes too, if the
    // problem is stated without it.
    let untitled = edited(&passages.messages, Some(title));
    let states_fault = |sentence: &String| reports_fault(sentence) && says_behaviour(sentence);
    let is_stated = notes.iter().any(|note| says_behaviour(note))
        || untitled.iter().flat_map(|text| statements(text)).any(|it| states_fault(&it));
    Passages {
        messages: if is_stated { untitled } else { edited(&passages.messages, None) },
        notes,
    }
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
        let is_report = FIX.is_match(order) || !is_order(order) && reports_fault(order);
        // In a fix, even "Add" and "Remove" tell the remedy.
        orders_step(order) || names_part && !is_report || self.is_fix && is_remedy(order)
    }

    fn is_spare(&self, order: &str) -> bool {
        let is_title = |title: &str| title.contains(order.trim_end_matches('.'));
        self.spare_title.is_some_and(is_title)
            && !reports_fault(order)
            && ![&FIX, &FEATURE, &OUTCOME].iter().any(|sign| sign.is_match(order))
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

    fn keeps_code(&self, _: &str) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stated(message: &str, note: &str) -> String {
        let passages =
            Passages { messages: vec![message.replace("fix: ", "")], notes: vec![note.into()] };
        without_edits(&passages, message.lines().next().unwrap(), "def test_buffer():").joined()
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
