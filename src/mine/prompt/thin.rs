//! Judges whether a text says what behaviour is wanted, or only names a topic.

use std::sync::LazyLock;

use regex::Regex;

use super::noise::is_upkeep;
use super::prose::statements;
use crate::mine::source::tokens::{masked, strings};
use crate::model::pattern;

static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b\d+\b"));
const NUMBER_WORDS: [&str; 10] =
    ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"];

/// Words that could be said of any change.
static EMPTY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi) ^(?: an? | the | this | that | these | it | its | is | are | was | be | been | of | to | and | or | in | on | at
        | by | as | we | now | also | some | more | new | all | not | again | do | does | ha(?:s|ve) | code | method | function
        | (?:fix|add|improv|enhanc|updat|chang|handl|mak|support|implement|correct|proper|tweak|adjust|resolv|address|process|polish)(?:e|es|ed|s|ing|ly|ements?)?
        | (?:bug|issue|problem|regression|case|edge|corner|test|work|thing|feature|behaviou?r|option|utility)s?
        | better | minor | small | various | several | wrong | incorrect | broken | logic | earlier | commit | \d+ )$",
    )
});

/// A word that states an outcome.
static OUTCOME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi) ^(?: should | must | instead | longer | never | only | don't
        | (?:return|rais|throw|reject|refus|accept|allow|ignor|keep|preserv|skip|strip|escap|warn|emit|deprecat|prevent|avoid|stop|crash|panic|hang)(?:e|es|ed|s|ing)? )$",
    )
});

/// A word that leads into the circumstances.
static CONDITION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)^(?:when|whenever|if|unless|for|with|without|after|before|while|from|into)$")
});

/// A sentence with such a word admits that it leaves the behaviour out.
static VAGUE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)\b(?:improv\w+|enhanc\w+|better|various|misc\w*|(?:handling|processing) of)\b")
});

/// Whether some sentence gives an outcome, or the circumstances of a fault, or enough detail.
pub fn says_behaviour(text: &str) -> bool {
    statements(text).iter().filter(|sentence| !is_upkeep(sentence)).any(|sentence| {
        let words =
            sentence.split_whitespace().map(|word| word.trim_matches(['.', ',', ':', '(', ')']));
        let words: Vec<&str> =
            words.filter(|word| !word.is_empty() && !EMPTY.is_match(word)).collect();
        let is_subject = |word: &&&str| !OUTCOME.is_match(word) && !CONDITION.is_match(word);
        let subjects = words.iter().filter(is_subject).count();
        let inner = words.get(1..words.len().saturating_sub(1)).unwrap_or_default();
        let is_specific = words.iter().any(|word| OUTCOME.is_match(word))
            || inner.iter().any(|word| CONDITION.is_match(word));
        match subjects {
            ..2 => false,
            2 => is_specific,
            3 | 4 => is_specific || !VAGUE.is_match(sentence),
            _ => true,
        }
    })
}

/// Whether a test's title says what must happen, and not only what the test is about.
pub fn states_outcome(title: &str) -> bool {
    // In a name such as `test_strip_comments`, a verb without its `s` is only the topic.
    let is_verb = |word: &str| word.ends_with('s') && OUTCOME.is_match(word);
    title.split_whitespace().any(|word| is_verb(word) || ["should", "must", "then"].contains(&word))
}

/// Whether `text` gives every value that the new `tests` use. A reader then has nothing to guess,
/// however few its words are.
pub fn gives_every_value(text: &str, tests: &str) -> bool {
    let said = Vec::from_iter(text.split(|c: char| !c.is_alphanumeric()).map(str::to_lowercase));
    let is_said = |number: &str| {
        let word = number.parse().ok().and_then(|at: usize| NUMBER_WORDS.get(at));
        said.iter().any(|it| it == number || Some(&it.as_str()) == word)
    };
    let code = masked(tests);
    let numbers = Vec::from_iter(NUMBER.find_iter(&code).map(|found| found.as_str()));
    !numbers.is_empty()
        && numbers.into_iter().all(is_said)
        && strings(tests).all(|string| text.contains(string))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_words_can_say_enough_and_many_can_say_nothing() {
        let enough = [
            "Fix double for negatives",
            "Reject empty names",
            "correctly handle falsy values in LRUCache",
            "`get_plugins()` no longer returns `None`",
            "Tidy up.\n\nThe total stops after the first item.",
        ];
        assert_eq!(enough.iter().find(|text| !says_behaviour(text)), None);
        let thin = [
            "",
            "enhance req.acceptsCharsets method",
            "Fixed handling of invalid query params",
            "Fix a regression and improve the handling of various edge cases in the parser",
            "Upgrade tools, apply black's style inside blackendoc",
        ];
        assert_eq!(thin.iter().find(|text| says_behaviour(text)), None);
    }

    #[test]
    fn a_title_is_enough_if_the_tests_use_no_value_that_it_lacks() {
        assert!(gives_every_value("Make a one", "test('a', () => equal(m.a, 1))"));
        assert!(!gives_every_value("Make a one", "equal(m.a, 1); equal(m.b, 2)"));
        assert!(!gives_every_value("Fix bug 1", "assert len(split('x; y')) == 1"));
        assert!(!gives_every_value("Fix it", "assert works()"));
    }
}
