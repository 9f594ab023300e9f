//! A fix's message usually states a fault, explains its cause and then tells the remedy. This keeps
//! the fault.

use std::cell::Cell;
use std::sync::LazyLock;

use regex::Regex;

use super::inner::InnerNames;
use super::orders::{is_order, is_remedy, is_request, reports_fault, reports_means};
use super::prose::{self, Editor, capital};
use super::thin::says_behaviour;
use crate::mine::source::tokens::words;
use crate::model::pattern;

/// Signs that a sentence is about behaviour, even if it follows a remedy.
static BEHAVIOUR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(?:should|must|previously|no longer|defaults? to|fails|crashes|(?:rais|throw|return|warn|reject)(?:e?[sd]?|n))\b",
    )
});

/// Where a sentence turns from a cause to what follows from it.
static CONSEQUENCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r",? (?:and so|which (?:meant|means)(?: that)?) |, so (?:that )?"));
static SEQUEL: LazyLock<Regex> = LazyLock::new(|| pattern(r"^As a result,? ((?:[^o]|o[^f]).*)"));

/// Where a sentence turns from a symptom to its cause.
static CAUSE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r",? (?:because|since|due to|caused by) |; |, (?:as|where|which) "));

static ASIDE: LazyLock<Regex> = LazyLock::new(|| pattern(r" \((?:[^()]|\(\))*\)"));

/// Whether a commit's subject asks for behaviour, in words that a user could have written.
pub fn asks(subject: &str, inner: &InnerNames) -> bool {
    let order = subject.split_once(": ").map_or(subject, |(_scope, order)| order);
    is_request(order) && !words(subject).any(|name| inner.contains(name))
}

/// `message` without its remedy, and without the causes that it gives in terms of `inner` names.
/// An example stays if it is among the tests' `inputs`.
pub fn without_remedy(message: &str, inner: &InnerNames, inputs: &str) -> String {
    let statements = prose::statements(message);
    let Some(title) = statements.first() else { return message.to_owned() };
    let edited = |inner| {
        let reading = Reading { title, inner, inputs, part: Cell::new(Part::Opening) };
        prose::edit(message, &reading)
    };
    // An inner name tells only where to look, which is better than no account of the fault.
    let text = edited(Some(inner));
    if says_behaviour(&text) { text } else { edited(None) }
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    /// Only orders have come so far, so an order is the request itself.
    Opening,
    Fault,
    Remedy,
}

struct Reading<'a> {
    title: &'a str,
    inner: Option<&'a InnerNames>,
    inputs: &'a str,
    part: Cell<Part>,
}

impl Reading<'_> {
    fn names_inner(&self, text: &str) -> bool {
        let is_inner = |name| self.inner.is_some_and(|inner| inner.contains(name));
        words(text).any(|name| is_inner(name) && !self.title.contains(name))
    }

    /// The case that a remedy gives as its reason, if the tests try that case.
    fn example(&self, remedy: &str) -> Option<String> {
        let mut reasons = [": ", " because ", " since "].into_iter();
        let (_, reason) = reasons.find_map(|joint| remedy.split_once(joint))?;
        let mut quoted = reason.split('`').skip(1).step_by(2);
        let is_tried = quoted.any(|code| code.len() >= 3 && self.inputs.contains(code));
        self.symptom(&capital(reason)).filter(|_| is_tried && !is_remedy(reason))
    }

    /// What a sentence says of the symptom, if it also names an inner cause.
    fn symptom(&self, sentence: &str) -> Option<String> {
        if !self.names_inner(sentence) {
            return Some(sentence.to_owned());
        }
        let consequences = CONSEQUENCE.find_iter(sentence).map(|it| capital(&sentence[it.end()..]));
        let without_asides = ASIDE.replace_all(sentence, "").into_owned();
        let effect = CAUSE.find(sentence).map(|it| format!("{}.", &sentence[..it.start()]));
        let mut parts = consequences.chain([without_asides]).chain(effect);
        parts.find(|part| !self.names_inner(part) && !is_remedy(part))
    }
}

impl Editor for Reading<'_> {
    fn sentence(&self, sentence: &str) -> Option<String> {
        if sentence == self.title {
            if super::FIX.is_match(sentence) && says_behaviour(sentence) {
                self.part.set(Part::Fault);
            }
            return Some(sentence.to_owned());
        }
        let is_behaviour = || BEHAVIOUR.is_match(sentence) || is_request(sentence);
        let part = match self.part.get() {
            // The steps that show a fault are orders too.
            _ if sentence.to_lowercase().contains("reproduc") => Part::Opening,
            Part::Opening if reports_means(sentence) && says_behaviour(self.title) => Part::Remedy,
            Part::Opening if reports_fault(sentence) || !is_order(sentence) => Part::Fault,
            Part::Opening => Part::Opening,
            _ if is_remedy(sentence) => Part::Remedy,
            Part::Remedy if !is_behaviour() => Part::Remedy,
            _ => Part::Fault,
        };
        self.part.set(part);
        let remedy = CONSEQUENCE.find_iter(sentence).find(|it| is_remedy(&sentence[it.end()..]));
        match (part, remedy) {
            (Part::Remedy, _) => self.example(sentence),
            (Part::Fault, Some(it)) => self.symptom(&format!("{}.", &sentence[..it.start()])),
            // The cause may be gone.
            _ => self
                .symptom(&SEQUEL.captures(sentence).map_or(sentence.into(), |it| capital(&it[1]))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mine::change::Change;

    fn stripped(message: &str) -> String {
        let code = "UNITS = {}\ndef to_seconds(text):\n    has_sign = split_parts(text)\n";
        let change = Change::of(&[
            ("a.py", code, &format!("{code}    pass\n")),
            ("test_a.py", "", "# has_sign was wrong\nto_seconds('-5m')\n"),
        ]);
        without_remedy(message, &InnerNames::of(&change), "-5m\n--5m")
    }

    #[test]
    fn the_remedy_goes_once_the_fault_is_stated() {
        let fault = "Negative times\n\n`-5m` was read as five minutes.";
        let remedies = [
            " Compare the first character instead.",
            " Peel the sign off first. The rest is then read as before.",
            "\n\nAlso match a dash:\n\n    -?\n\nBoth passes stay linear.",
            "\n\n- Add a lookahead\n- Changed the order",
            " We now look at the sign.",
            " If there is a dash, negate the total.",
            " This patch negates the total.",
            " Keep the sign apart and use it last.",
            " `to_seconds()` now compares the first character.",
        ];
        for remedy in remedies {
            assert_eq!(stripped(&format!("{fault}{remedy}")), fault);
        }
        assert_eq!(
            stripped(&format!("{fault} Also count the dashes: in `--5m` one was lost.")),
            format!("{fault} In `--5m` one was lost.")
        );
        assert_eq!(
            stripped("Negative times\n\n`-5m` was read as five minutes, so check the sign."),
            fault
        );
        let account = "Negative times\n\nA dash may turn a time around.";
        assert_eq!(stripped(&format!("{account} Check the sign.")), account);
        assert_eq!(
            stripped(&format!("{fault} Check the sign. A lone dash should give 0.")),
            format!("{fault} A lone dash should give 0.")
        );
    }

    #[test]
    fn requests_examples_and_symptoms_stay() {
        let bodies = [
            "Add days and weeks. Match them in any case.",
            "It gave 0. Change the parser to raise an error.",
            "It was too lax. Add a `strict` option.",
            "It gave 0. Raise an error instead. We now return `None` for a blank.",
            "It was wrong. Match objects are lost. With a sign, to_seconds gives:\n\n    300",
            "It was wrong. To reproduce:\n\n1. Set the unit to `m`.\n2. Pass a sign.",
        ];
        for message in bodies.map(|body| format!("Times\n\n{body}")) {
            assert_eq!(stripped(&message), message);
        }
        assert_eq!(stripped("Compare units in any case"), "Compare units in any case");
    }

    #[test]
    fn a_cause_in_inner_names_gives_way_to_its_symptom() {
        let cases = [
            ("Days were missing from UNITS, so a day gave 0.", "A day gave 0."),
            ("A day gave 0, because `has_sign` was unset.", "A day gave 0."),
            ("A day gave 0, since `readUnit` in another file skips it.", "A day gave 0."),
            ("A day gave 0 (via split_parts()).", "A day gave 0."),
            ("split_parts stops early. As a result, a day gave 0.", "A day gave 0."),
        ];
        let titled = |body| format!("Fix times with days\n\n{body}");
        for (body, symptom) in cases {
            assert_eq!(stripped(&titled(body)), titled(symptom));
        }
        let only_account = "Fix a bug\n\nsplit_parts crashes on an empty text.";
        assert_eq!(stripped(only_account), only_account);
    }
}
