//! Removes from a description whatever names the edit, and leaves what states the problem.

use std::sync::LazyLock;

use regex::Regex;

use super::inner::InnerNames;
use super::noise::{is_chore, is_credit};
use super::prose::{self, Editor};
use super::remedy;
use crate::mine::change::Change;
use crate::mine::fair::Internals;
use crate::mine::paths::Role;
use crate::mine::source::definitions::definitions_in;
use crate::mine::source::tokens::{Names, identifiers, masked, names, squeezed, strings, words};
use crate::model::pattern;
use crate::task::languages::file_name;

/// A longer block is a log or a benchmark.
const MAX_EXAMPLE_LINES: usize = 30;

/// What an author sets off as code: by quotes, by a call, or by the shape of the name.
static CODE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"`[^`]+`|[\w.]+\(\)?|\b\w*(?:_|[a-z][A-Z])\w*(?:\.\w+)*|\b\w{2,}(?:\.\w{2,})+")
});

/// A clause that says how the change was made, whatever names it uses.
static METHOD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi) ^\W*(?:(?:so|and|also|then|now|just|simply|instead|this|it|we|i|commit|patch|change|pr|let's),?\ )*(?:
          (?:refactor|extract|inline|hoist|factor\ out|rewr[io]te|restructur|simplif|went\ with)\w*\b
        | (?:the|my|our|a\ simple)\ (?:fix|solution|approach|trick|workaround|implementation)\ (?:is|was|here|\w+s)\b
        | (?:\S+:\ )?(?:use\ .*\ to\ \w|(?:early\ return|return\ early)\b) | (?:fix|implementation)\ (?:only\ )?(?:use|call|clear|check|move|replace|set|wrap|ignore)s\b
        | (?:fix|solution)\ ?: | (?:to|in\ order\ to)\ (?:fix|prevent|avoid|solve|resolve|address)\ (?:this|that|it)\b
        | (?:fix|solv|resolv|address)\w*\ (?:(?:this|that|it|the\ (?:issue|bug|problem))\ )?by\b
        | (?:is|was)\ (?:fixed|solved|done|implemented|achieved)\ (?:by|using|with)\b
        | (?:add|introduc|remov|drop|mov|updat|chang|fix|adjust|tighten)\w*\ (?:\S+\ ){0,3}(?:helpers?|guard|early\ return|regexp?|loop|conditional|if\ statement|branch|local\ variable)(?:\W*$|\ (?:to|in|for|that|so|from)\b)
        )",
    )
});

/// The verbs of an edit. A clause that starts with one names the edit if it also quotes the diff.
static EDIT_VERB: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^\W*(?:\S+: )?(?:(?:so|and|also|now|this|it|we|i|only|just) )*(?:us(?:e[sd]?|ing)|call\w*|replac\w+|switch\w*|swap\w*|mov\w+|wrap\w*|chang\w+|check\w*|cast\w*)\b",
    )
});

/// An order that, below a message's title, nearly always tells how the code was edited.
static EDIT_ORDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^(?:(?:so|also|now|then|just|instead|we|let's),? )*(?:use|replace|switch|swap|move|wrap|track|store|cache|copy|reorder|guard|call|cast|iterate|delete) ",
    )
});

/// Where a sentence can be cut. The first group leads into a means, and the second into a purpose.
static JOINT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi) `[^`]*` | \([^()]*\) | \b(?:is|are|be|been|was|were|get|gets)\ (?:\w+ly\ )?\w+(?:ed|en|t)\ by\b
        | (,?\ by\ (?:(?:not|only|also|first|always|\w+ly)\ )?\w{2,}ing\ )
        | (,?\ (?:so\ that|in\ order\ to|to\ (?:fix|avoid|prevent|allow|support|ensure|handle))\ )
        | ;\ | ,?\ (?:because|since|due\ to|via|using)\ | ,\ (?:so|and|as|which|where)\ |\ (?:--?|—)\ ",
    )
});

/// The place of an edit. The group is what stands there.
static PLACE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r" (?:in|inside|within) (`[^`]+`|[\w./]+\w(?:\(\))?)|^([\w./]+): "));

/// What only someone who has seen the fix would say.
#[derive(Clone, Debug)]
pub struct Giveaways {
    /// The names in the changed lines that neither users nor the hidden tests meet.
    internal: Names,
    /// The names in the changed lines that are no part of the project's own interface.
    means: Names,
    inner: InnerNames,
    /// The strings of the new tests.
    inputs: String,
    files: Vec<String>,
    /// The changed lines and the tests, without whitespace.
    diff: String,
    tests: String,
}

/// Whom a text was written for.
#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    /// A changelog, a manual or a test's title. "Use X" is advice there, and no edit.
    User,
    Maintainer,
}

struct Stripper<'a> {
    giveaways: &'a Giveaways,
    reader: Reader,
    title: &'a str,
}

impl Giveaways {
    pub fn of(change: &Change, internals: &Internals) -> Self {
        let tests: String = change.test_edits().map(|edit| edit.after.as_str()).collect();
        let tested = names(&tests);
        let documents = change.with(Role::Changelog).chain(change.with(Role::Other));
        let documented = documents.flat_map(|file| words(&file.text.after));
        let mut public: Names = documented.map(str::to_owned).collect();
        let (mut changed, mut files) = (String::new(), Vec::new());
        for file in change.sources() {
            for text in [&file.text.before, &file.text.after] {
                let found = definitions_in(&file.path, text).into_iter();
                public
                    .extend(found.filter(|it| !it.is_private).flat_map(|it| names(&it.signature)));
            }
            changed += &masked(&file.text.additions.concat());
            changed += &masked(&file.text.removed);
            files.push(file_name(&file.path).to_owned());
        }
        let new_tests = change.added_tests();
        files.retain(|name| name.contains('.') && !new_tests.contains(name));
        let means = &identifiers(&changed) - &public;
        let private = &internals.invented | &internals.edited;
        let diff: String = change
            .sources()
            .flat_map(|file| file.text.additions.iter().chain([&file.text.removed]))
            .flat_map(|text| text.lines().filter(|line| !masked(line).trim().is_empty()))
            .collect();
        Self {
            internal: &(&means | &private) - &tested,
            means,
            inner: InnerNames::of(change),
            inputs: Vec::from_iter(strings(&new_tests)).join("\n"),
            files,
            diff: squeezed(&diff),
            tests: squeezed(&tests),
        }
    }

    pub fn strip(&self, text: &str, reader: Reader) -> String {
        let title = text.lines().next().unwrap_or_default();
        prose::edit(text, &Stripper { giveaways: self, reader, title })
    }

    pub fn without_remedy(&self, message: &str) -> String {
        remedy::without_remedy(message, &self.inner, &self.inputs)
    }

    pub fn asks(&self, subject: &str) -> bool {
        remedy::asks(subject, &self.inner)
    }

    /// Whether a test's title names what the fix calls, as in "uses bytesize for the length".
    pub fn tells_means(&self, title: &str) -> bool {
        let mut said = words(title).skip_while(|word| !["use", "uses"].contains(word)).take(3);
        said.any(|word| self.internal.contains(word))
    }

    fn is_secret(&self, code: &str) -> bool {
        let code = code.trim_matches('`');
        let quoted = squeezed(code);
        let is_expression =
            code.contains([' ', '[']) && code.contains(['=', '(', '[', '*', '<', '>']);
        // A public class may have an internal method, and a local variable a public attribute.
        words(code).last().is_some_and(|name| self.internal.contains(name))
            || words(code).any(|name| name.starts_with('_') && self.internal.contains(name))
            || is_expression && self.diff.contains(&quoted) && !self.tests.contains(&quoted)
    }

    fn mentions_secret(&self, text: &str) -> bool {
        let mut paths = text.split(|c: char| c.is_whitespace() || "`'\"(),;:".contains(c));
        let is_changed = |path: &str| {
            let name = path.trim_end_matches('.').rsplit('/').next();
            self.files.iter().any(|file| Some(file.as_str()) == name)
        };
        paths.any(is_changed) || CODE.find_iter(text).any(|code| self.is_secret(code.as_str()))
    }
}

impl Stripper<'_> {
    fn names_edit(&self, clause: &str) -> bool {
        let mut quoted = CODE.find_iter(clause).filter_map(|code| words(code.as_str()).last());
        let gives_method = METHOD.is_match(clause)
            || EDIT_ORDER.is_match(clause) && !self.title.contains(clause)
            || EDIT_VERB.is_match(clause) && quoted.any(|name| self.giveaways.means.contains(name));
        gives_method && self.reader == Reader::Maintainer || self.giveaways.mentions_secret(clause)
    }
}

impl Editor for Stripper<'_> {
    /// Keeps the clauses before the first one that names the edit. If that is the first clause,
    /// keeps the edit's purpose.
    fn sentence(&self, sentence: &str) -> Option<String> {
        if is_credit(sentence) || self.reader == Reader::Maintainer && is_chore(sentence) {
            return None;
        }
        let unless_secret = |place: &regex::Captures| {
            if self.giveaways.mentions_secret(&place[0]) {
                String::new()
            } else {
                place[0].to_owned()
            }
        };
        let sentence = PLACE.replace_all(sentence, unless_secret);
        let is_joint = |found: &regex::Captures| found[0].ends_with(' ');
        let joints: Vec<_> = JOINT.captures_iter(&sentence).filter(is_joint).collect();
        let end = |at: usize| joints.get(at).map_or(sentence.len(), |it| it.get_match().start());

        if self.names_edit(&sentence[..end(0)]) {
            let purpose = joints.iter().find_map(|joint| joint.get(2))?;
            let verb = purpose.as_str().split_whitespace().last()?;
            let verb = if ["that", "to"].contains(&verb) { "" } else { verb };
            return self.sentence(format!("{verb} {}", &sentence[purpose.end()..]).trim());
        }
        let names_edit = |(at, joint): &(usize, &regex::Captures)| {
            let clause = &sentence[joint.get_match().start()..end(at + 1)];
            joint.get(1).is_some() || self.names_edit(clause)
        };
        match joints.iter().enumerate().find(names_edit) {
            None => Some(sentence.to_string()),
            Some((at, _)) => {
                let stop = if sentence.ends_with('.') { "." } else { "" };
                let kept = &sentence[..end(at)];
                (kept.split(' ').count() >= 3).then(|| format!("{kept}{stop}"))
            }
        }
    }

    fn keeps_code(&self, code: &str) -> bool {
        let Giveaways { diff, tests, internal, .. } = self.giveaways;
        let is_of_fix = |line: &str| {
            let line = squeezed(line.trim_start_matches(['+', '-']));
            line.len() >= 16 && diff.contains(&line) && !tests.contains(&line)
        };
        let is_private = |name: &str| name.starts_with('_') && internal.contains(name);
        code.lines().count() <= MAX_EXAMPLE_LINES
            && !code.lines().any(is_of_fix)
            && !words(code).any(is_private)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_edit_goes_and_the_problem_stays() {
        let change = Change::of(&[
            (
                "src/calc.py",
                "def _clamp(n):\n    return max(n, 0)\ndef double(n):\n    return _clamp(n) * 2\n",
                "def double(n):\n    raw_value = math.copysign(n, n)\n    return raw_value * 2\n",
            ),
            ("test_calc.py", "", "assert double(-2) == -4\n"),
        ]);
        let giveaways = Giveaways::of(&change, &Internals::of(&change, &Names::new()));
        let cases = [
            (
                "`double()` gives 0 for\nnegatives, e.g. `-2`.",
                "`double()` gives 0 for\nnegatives, e.g. `-2`.",
            ),
            ("It gives 0. double() called _clamp(); delete it.", "It gives 0."),
            ("Keep the sign by multiplying at once.", "Keep the sign."),
            ("A crash is caused by passing -2.", "A crash is caused by passing -2."),
            ("It gives 0, because `raw_value` is cut.", "It gives 0."),
            ("Fix negative numbers in src/calc.py", "Fix negative numbers"),
            ("Use math.copysign to avoid losing the sign", "avoid losing the sign"),
            ("It gives 0.\n\nThe fix is simple:\n\n    n + n\n\nAdd tests for it.", "It gives 0."),
            ("Keep it\n\nUse a product. This is faster.", "Keep it"),
            ("Drop _clamp\n\nIt returned 0 (e.g. via -2).", "It returned 0 (e.g. via -2)."),
            ("It fails:\n\n```\ndouble(-2)\n```", "It fails:\n\n```\ndouble(-2)\n```"),
            ("- Keep the sign\n- fix lint\n- Keep zero", "- Keep the sign\n- Keep zero"),
        ];
        for (text, stripped) in cases {
            assert_eq!(giveaways.strip(text, Reader::Maintainer), stripped);
        }
    }
}
