//! A fix's message usually states a fault, explains its cause and then tells the remedy. This keeps
//! the fault.

use std::cell::Cell;
use std::sync::LazyLock;

use regex::Regex;

use super::prose::{self, Editor};
use super::thin::says_behaviour;
use crate::mine::change::Change;
use crate::mine::paths::Role;
use crate::mine::source::tokens::{Names, identifiers, masked, strings, words};
use crate::model::pattern;

/// Verbs that tell how code works, and seldom what a user wants of it.
const MEANS: &str = "anchor|bind|bound|cache|cast|check|clamp|clear|clone|coerce|collect|compare|compute|copy\
    |decrement|defer|delegate|derive|detect|guard|increment|initiali[sz]e|iterate|look|loop|lowercase|match|pair|pop\
    |precompute|push|recompute|recurse|reorder|reset|reuse|route|scan|store|swap|tighten|track|unwrap|use|walk|widen|wrap";

/// Verbs that tell an edit below a fault, but may ask for something in a title.
const EDITS: &str = "add|adjust|append|apply|change|convert|delete|drop|extend|include|insert|introduce\
    |modify|move|pass|remove|replace|set|switch|update";

/// What may stand before the verb of a remedy. The group is a subject.
static LEAD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi) ^(?:(?:so|and|also|then|now|just|simply|instead|therefore|only|always|first|explicitly|let's|try\ to
        | (we\ (?:now|instead)|now,?\ we|(?:this|the)\ (?:commit|patch|change|pr|fix))),?\ )*",
    )
});

static MEANS_ORDER: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("(?i)^(?:{MEANS}) ")));

/// A report of the new means, as in "The parser now compares the first character".
static NEW_MEANS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(r"^(?:\S+ ){{1,4}}now (?:\w+ly |only |also )?(?:{MEANS})e?s "))
});

/// A known verb, or any plain word that is followed by an object.
static ORDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"(?i)^(?:{MEANS}|{EDITS}|(?:add|chang|mov|remov|replac|switch|updat)(?:ed|es|s)) |^[a-z]+[^sdgy\W] (?:the|an?|it|them|each|every) "
    ))
});

/// Openings that look like an order, but are none: a word that is no verb, a step that shows the
/// fault, or a noun with its own verb.
static NO_ORDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi) ^(?: about|above|after|all|at|because|before|below|both|but|even|for|from|given|hence|here|however|if|in|inside
          |like|meanwhile|neither|not|of|often|on|once|or|otherwise|outside|over|per|since|such|that|though|to|under|unlike|until
          |upon|what|when|whenever|where|whether|while|with|within|without
          |call|consider|create|imagine|note|notice|open|run|see|suppose|take )\b
        | ^(?:\S+\ ){1,3}(?:is|are|was|were|has|have|had|do|does|did|can|could|would|will|fails?|failed)(?:n't|not)?\b",
    )
});

/// A verb that asks for behaviour which a test can see, or a request for a new interface.
static REQUEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi) ^(?:(?:chang|updat|modif)\w*\ (?:\S+\ ){0,3}to\ )?
          (?:accept|allow|avoid|default|deprecate|disallow|emit|ensure|expose|fail|fix|give|handle|ignore|keep|leave|let|log|make
          |omit|output|preserve|prevent|print|provide|raise|recogni[sz]e|refuse|reject|rename|report|require|return|show|skip|stop
          |support|throw|treat|warn|yield)(?:e?[sd])?\b
        | ^(?:add|introduc|chang|remov|drop)\w*\ (?:\S+\ ){0,3}(?:option|flag|parameter|argument|setting|command|support|default|warning|error|message)s?\b",
    )
});

/// Signs that a sentence reports a fault.
static FAULT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi) \b(?:was|were|did|had|got|previously|currently|used\ to|wrong\w*|incorrect\w*|broken?|cannot|can't|could\ not|couldn't|didn't|wasn't
        |(?:fail|crash|panic|hang|leak|break|caus)(?:e?[sd]|ing)?|returned|raised|threw|produced|resulted|left|lost)\b",
    )
});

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

/// A name that cannot be taken for a word of prose.
static CODE_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"[^\W_]_|[a-z][A-Z]"));
/// Such a name that is not a product's or an error's either, even if no changed file holds it.
static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^_*[a-z][a-z\d]*(?:_[a-z\d_]*|(?:[A-Z][a-z\d]{2,})+_?)$"));
static CONSTANT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b([A-Z]{4,})(?:: [^=\n]+|\[\])? :?= "));

/// The names of the code that neither the tests nor the documents use.
#[derive(Clone, Debug)]
pub struct InnerNames {
    in_changed_files: Names,
    outer: Names,
}

impl InnerNames {
    pub fn of(change: &Change) -> Self {
        let mut in_changed_files = Names::new();
        for file in change.sources().filter(|file| file.is_source()) {
            let code = masked(&file.text.before);
            let constants = CONSTANT.captures_iter(&code).map(|found| found[1].to_owned());
            let names = words(&code).filter(|name| CODE_NAME.is_match(name));
            in_changed_files.extend(names.map(str::to_owned).chain(constants));
        }
        let documents = change.with(Role::Changelog).chain(change.with(Role::Other));
        let documented = documents.flat_map(|file| &file.text.additions).map(String::as_str);
        let quoted = change.test_edits().flat_map(|edit| strings(&edit.after));
        let mut outer: Names =
            documented.chain(quoted).flat_map(words).map(str::to_owned).collect();
        outer.extend(change.test_edits().flat_map(|edit| identifiers(&edit.after)));
        Self { in_changed_files, outer }
    }

    fn contains(&self, name: &str) -> bool {
        (self.in_changed_files.contains(name) || VARIABLE.is_match(name))
            && !self.outer.contains(name)
    }
}

/// Whether a commit's subject asks for behaviour, in words that a user could have written.
pub fn asks(subject: &str, inner: &InnerNames) -> bool {
    let order = subject.split_once(": ").map_or(subject, |(_scope, order)| order);
    REQUEST.is_match(&LEAD.replace(order, "")) && !words(subject).any(|name| inner.contains(name))
}

/// `message` without its remedy, and without the causes that it gives in terms of `inner` names.
/// An example stays if it is among the tests' `inputs`.
pub fn without_remedy(message: &str, inner: &InnerNames, inputs: &str) -> String {
    let statements = prose::statements(message);
    let Some((title, body)) = statements.split_first() else { return message.to_owned() };
    let edited = |inner| {
        let reading = Reading {
            title,
            is_title_spare: body.iter().any(|it| FAULT.is_match(it) && says_behaviour(it)),
            inner,
            inputs,
            part: Cell::new(Part::Opening),
        };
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
    /// Whether the body states the fault without the title's help.
    is_title_spare: bool,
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
            let is_means = MEANS_ORDER.is_match(sentence) && is_remedy(sentence);
            return (!is_means || !self.is_title_spare).then(|| sentence.to_owned());
        }
        let is_behaviour =
            || BEHAVIOUR.is_match(sentence) || REQUEST.is_match(&LEAD.replace(sentence, ""));
        let part = match self.part.get() {
            // The steps that show a fault are orders too.
            _ if sentence.to_lowercase().contains("reproduc") => Part::Opening,
            Part::Opening if NEW_MEANS.is_match(sentence) && says_behaviour(self.title) => {
                Part::Remedy
            }
            Part::Opening if FAULT.is_match(sentence) || !is_order(sentence) => Part::Fault,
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

    fn keeps_code(&self, _: &str) -> bool {
        true
    }
}

fn is_remedy(sentence: &str) -> bool {
    let has_subject = LEAD.captures(sentence).is_some_and(|lead| lead.get(1).is_some());
    let rest = LEAD.replace(sentence, "");
    if REQUEST.is_match(&rest) {
        return rest.split(" and ").skip(1).any(|clause| MEANS_ORDER.is_match(clause));
    }
    has_subject || is_order(sentence) || NEW_MEANS.is_match(sentence)
}

fn is_order(sentence: &str) -> bool {
    let rest = LEAD.replace(sentence, "");
    REQUEST.is_match(&rest) || ORDER.is_match(&rest) && !NO_ORDER.is_match(&rest)
}

/// Starts a sentence with a capital, unless its first word may be code.
fn capital(clause: &str) -> String {
    let first = clause.split(' ').next().unwrap_or_default();
    match clause.split_at_checked(1) {
        Some((initial, rest)) if first.bytes().all(|it| it.is_ascii_lowercase()) => {
            initial.to_uppercase() + rest
        }
        _ => clause.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
            stripped("Scan from the left\n\n`-5m` was read as five minutes, so check the sign."),
            "`-5m` was read as five minutes."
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
