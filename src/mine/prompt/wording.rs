//! Finds the text that the fix prints or raises and the hidden tests expect, word for word.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use super::behaviours::titles;
use crate::mine::change::Change;
use crate::mine::edit::Edit;
use crate::mine::paths::Role;
use crate::mine::source::tokens::{joined_strings, strings};
use crate::model::pattern;

/// Further expected texts that come from the same string of the fix teach nothing new.
const EXAMPLES_OF_EACH: usize = 3;
/// How many expected errors are given though no new string of the fix explains them.
const MAX_OLD_MESSAGES: usize = 8;
/// Of a longer expected text, only the lines that hold new wording are given.
const WHOLE_BELOW: usize = 400;

/// Where a format string takes a value.
static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[$#]?\{[^{}\s]*\}|%(?:\(\w+\))?[-+#\d.]*[a-z]"));

/// Where a string goes on in the next line.
static CONTINUATION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\\n\s*"));

static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\[nrtbsdw]"));

/// The lines in which a test checks the text of an error, a warning or a command's output.
static CHECKS_MESSAGE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xim) ^.*(?: match\s*= | Regexp?\( | RaisesMessage | throw(?:s|Error)?\( | rejects | raise_error | expected\s*=\s*\x22
        | ErrorContains | EqualError | \.Error\(\) | str\(e | \.(?:get)?message | stderr | err\w*(?:\(\))?\.to_string\(\)
        | \ in\ \S*(?:out|err|log|msg|text|warn) ) .* (?:\n\s*[rf]?[\x22'/].*)*",
    )
});

/// The part of a line that says what an error's message must be.
static ERROR_MESSAGE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?:match ?=|Regexp?\(|RaisesMessage\(|toThrow(?:Error)?\(|\.throw\(|expected = )\s*(?:[\w.]+, )?[rf]?["'/].*"#,
    )
});

/// A line whose strings a test does not expect: an import, or the test's own complaint.
static ASIDE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?m)^.*(?:require\(|from ['"]|\bt\.(?:Error|Fatal|Log)f?\().*|^\s*import .*"#)
});

/// What stands before, and what after, a string that code compares or looks up.
static BEFORE_READ: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:[=!]= ?|\bcase |\bin [(\[{][^)\]}]*)["']$"#));
static AFTER_READ: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^["'](?::| [=!]=| =>| in )"#));

/// What stands before a string that a test passes to a function or keeps in a variable.
static BEFORE_INPUT: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\w(?:\(| :?= )[rb]?["'`]+$"#));
static EXPECTATION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)assert|expect|want|equal|should|contain|match|=="));

/// A string of the fix.
struct Written {
    text: String,
    words: Vec<String>,
    /// Whether its file did not have it before.
    is_new: bool,
    /// Whether the code only compares it or looks it up.
    is_read: bool,
}

impl Written {
    /// Whether a test that holds `expected` depends on this string.
    fn gives(&self, expected: &str, words: &[String], is_message: bool) -> bool {
        let is_quoted = self.text.contains(expected);
        if is_message && (is_quoted || self.is_sentence() && self.shares_a_word(words)) {
            return true;
        }
        self.is_new
            && (is_quoted && words.len() > 1 && expected.len() >= 6
                || expected.contains(' ') && overlap(words, &self.words)
                || self.formats(expected))
    }

    fn is_sentence(&self) -> bool {
        self.is_new && self.text.contains(' ')
    }

    fn shares_a_word(&self, words: &[String]) -> bool {
        words.iter().any(|word| word.len() > 3 && self.words.contains(word))
    }

    /// Whether this is a format string, or a piece to be joined, whose fixed parts `expected` has.
    fn formats(&self, expected: &str) -> bool {
        let parts: Vec<&str> = PLACEHOLDER.split(&self.text).collect();
        let fixed = parts.concat();
        let mut rest = expected;
        let mut follows =
            |part: &&str| rest.split_once(*part).map(|(_, tail)| rest = tail).is_some();
        fixed.trim().len() >= 3
            && (parts.len() > 1 || fixed.contains(' '))
            && parts.iter().all(&mut follows)
    }
}

/// The expected texts, in the order of the tests.
pub fn expected_by_tests(change: &Change) -> Vec<String> {
    let mut written = Vec::new();
    for edit in change.sources().map(|file| &file.text) {
        written.extend(added_strings(edit).into_iter().map(|text| Written {
            words: words(&text),
            is_new: !edit.before.contains(&text),
            is_read: is_always(&text, &edit.after, |before, after| {
                BEFORE_READ.is_match(before) || AFTER_READ.is_match(after)
            }),
            text,
        }));
    }
    let before: String = change.test_edits().map(|edit| edit.before.as_str()).collect();
    let added = change.added_tests();
    let aside = ASIDE.find_iter(&added).flat_map(|line| strings(line.as_str()));
    let aside: BTreeSet<&str> = aside.chain(titles(&added)).collect();
    let messages: Vec<String> =
        CHECKS_MESSAGE.find_iter(&added).flat_map(|call| joined_strings(call.as_str())).collect();

    let in_code = change.test_sources().flat_map(|(_, edit)| added_strings(edit));
    let data = change.with(Role::Test).filter(|file| !file.is_source());
    let runs = data.flat_map(|file| &file.text.additions);
    let in_data = runs.flat_map(|run| run.lines()).map(|line| line.trim().to_owned());
    let texts: Vec<String> = in_code.chain(in_data).collect();
    let pieces = texts.iter().flat_map(|text| match text.len() {
        ..WHOLE_BELOW => vec![text.as_str()],
        _ => text.lines().collect(),
    });

    // The fix may raise a message that some file had before, or one that is not the project's.
    let errors = ERROR_MESSAGE.find_iter(&added).filter_map(|call| strings(call.as_str()).next());
    let errors: Vec<&str> = errors.take(MAX_OLD_MESSAGES).collect();
    let (mut expected, mut examples) = (Vec::<String>::new(), vec![0; written.len()]);
    for text in pieces.filter(|text| text.len() >= 3 && !aside.contains(text)) {
        let is_message = messages.iter().any(|it| it == text);
        // The agent can read what the tests expected before, but not which new case expects it.
        let is_known = !is_message && before.contains(text);
        if is_known || expected.iter().any(|it| it == text) {
            continue;
        }
        let words = words(text);
        let mut is_needed = errors.contains(&text);
        let is_input = is_always(text, &added, |before, _| {
            BEFORE_INPUT.is_match(before) && !EXPECTATION.is_match(before)
        });
        for (source, count) in written.iter().zip(&mut examples) {
            // An input that holds a keyword of the fix is no wording.
            if is_input && source.is_read && source.text != text {
                continue;
            }
            if *count < EXAMPLES_OF_EACH && source.gives(text, &words, is_message) {
                // A piece of a message is no example of the other pieces.
                *count += usize::from(!source.text.contains(text));
                is_needed = true;
            }
        }
        expected.extend(is_needed.then(|| text.to_owned()));
    }
    expected
}

/// Whether `code` has the string `text`, and `fits` what is on its line before and after it each time.
fn is_always(text: &str, code: &str, fits: impl Fn(&str, &str) -> bool) -> bool {
    let quotes = ['"', '\'', '`'];
    let sides = code.match_indices(text).map(|(at, _)| (&code[..at], &code[at + text.len()..]));
    let mut sides = sides
        .filter(|(before, after)| before.ends_with(quotes) && after.starts_with(quotes))
        .peekable();
    sides.peek().is_some()
        && sides.all(|(before, after)| fits(before.rsplit('\n').next().unwrap_or(before), after))
}

/// The strings that a file has more often after an edit.
fn added_strings(edit: &Edit) -> Vec<String> {
    let mut old: BTreeMap<String, usize> = BTreeMap::new();
    for text in joined_strings(&edit.before) {
        *old.entry(text).or_default() += 1;
    }
    let mut new = joined_strings(&edit.after);
    new.retain(|text| old.get_mut(text).filter(|left| **left > 0).map(|left| *left -= 1).is_none());
    new.iter().map(|text| CONTINUATION.replace_all(text, "").into_owned()).collect()
}

/// The words of a message. A placeholder becomes a word that matches no real one.
fn words(text: &str) -> Vec<String> {
    let text = ESCAPE.replace_all(text, " ");
    let text = PLACEHOLDER.replace_all(&text, " { ");
    let pieces = text.split(|c: char| !c.is_alphanumeric() && c != '{');
    pieces.filter(|word| !word.chars().all(char::is_numeric)).map(str::to_lowercase).collect()
}

/// Whether a string in a test and a string in the code share three words in a row. If either has
/// only two words, those two are enough.
fn overlap(expected: &[String], written: &[String]) -> bool {
    let run = expected.len().min(written.len()).min(3);
    run >= 2 && expected.windows(run).any(|part| written.windows(run).any(|other| part == other))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wording(code: &str, path: &'static str, tests: &str) -> Vec<String> {
        let before = "old = 'Unknown colour'\n";
        expected_by_tests(&Change::of(&[
            ("a.py", before, &format!("{before}{code}")),
            (path, "", tests),
        ]))
    }

    #[test]
    fn wording_is_found_in_any_form_and_inputs_are_not() {
        let cases = [
            ("raise E('cannot hold line breaks')", "raises(E, match='line breaks')", "line breaks"),
            ("warn('foo is deprecated')", "warns(match='deprecated')", "deprecated"),
            ("raise E(f'no {a} or query')", r"raises(E, match=r'.*\bquery\b')", r".*\bquery\b"),
            ("raise E('Unknown colour')", "raises(E, match='Unknown')", "Unknown"),
            ("raise E(f'{a} is in {b}')", "assert str(e) == (\n'x is in '\n'y')", "x is in y"),
            ("raise E(old)", "raises(E, match='Unknown colour')", "Unknown colour"),
            ("return f'<Job {n}>'", "assert repr(job('an input')) == '<Job 1>'", "<Job 1>"),
            ("return 'Total: ' + n", "assert out == \"\"\"a\nTotal: 3\"\"\"", "a\nTotal: 3"),
        ];
        for (code, test, expected) in cases {
            assert_eq!(wording(code, "test_a.py", test), [expected]);
        }
        assert!(wording("if s == 'file:': pass", "test_a.py", "parse('file:///a b')").is_empty());
    }

    #[test]
    fn an_input_is_not_wording_for_holding_a_keyword_of_the_fix() {
        let code = "if word == 'END LOOP': kinds = {'ROW_FORMAT': 1}";
        let inputs = "sql = \"\"\"\nx; END LOOP;\n\"\"\"\np = parse('SET ROW_FORMAT=1')";
        assert!(wording(code, "test_a.py", inputs).is_empty());
        assert_eq!(wording(code, "test_a.py", "assert out == 'ROW_FORMAT: 1'"), ["ROW_FORMAT: 1"]);
    }

    #[test]
    fn a_snapshot_gives_a_few_of_its_lines_that_hold_new_wording() {
        let lines: String =
            (1..9).map(|n| format!("warning: line {n} is too long\n  | x\n")).collect();
        assert_eq!(
            wording("say(f'line {n} is too long')", "tests/a.snap", &lines),
            [1, 2, 3].map(|n| format!("warning: line {n} is too long"))
        );
    }
}
