//! Shows the parts of the hidden tests that decide what the prompt's words leave open.
//!
//! A case that is like one that is shown stays hidden, so that a fix must be general.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

use super::behaviours::{points, titles};
use super::cases::{Case, Cases, EXPECTATION, GAP, Kind, values};
use super::giveaway::{Giveaways, Reader};
use super::inputs::{self, BLANK};
use super::likeness::{Likeness, abridged};
use super::thin::states_outcome;
use crate::mine::change::{Change, File};
use crate::mine::source::tokens::{FOLD, Names, identifiers, words};
use crate::model::{RelPath, pattern};
use crate::sys::line_diff::unified;
use crate::task::languages::file_name;

/// Tests that need more lines of examples than this hold a whole design.
const MAX_LINES: usize = 80;
/// The limit for what only helps the reader: a reproducer, a helper or a file of input.
const MAX_OPTIONAL_LINES: usize = 30;
/// A longer line counts as several.
const LINE_LENGTH: usize = 120;

/// Values that a fix and a test share without either having chosen them.
const COMMON: [&str; 11] =
    ["true", "false", "nil", "null", "not", "True", "False", "None", "NULL", "String", "Error"];

/// A line break between two texts or as their separator, or a comparison with a stored rendering.
static LAYOUT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"[^"'`\x01](?:\\n|\x01)+[^"'`\x01]|["']\\n["']\.join|join\(["']\\n|(?i:snapshot)"#)
});
/// The path of a stored result. Any other file may be an input, or a test itself.
static RENDERING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi) \.(?:snap|snapshot|ambr|golden|expected|out|stdout|stderr)$
        | [/._-](?:golden|expected)(?:/|\.\w+$) | __snapshots__/",
    )
});

/// The end of a line whose statement goes on.
static CONTINUED: LazyLock<Regex> = LazyLock::new(|| pattern(r"([(\[,=+\\])\n"));

/// The prompt so far.
pub struct Request<'a> {
    pub text: &'a str,
    /// The titles of tests that it lists.
    pub points: &'a [String],
    /// A repair restores what the project already defines. New behaviour is defined by its tests.
    pub is_new_behaviour: bool,
    pub is_brief: bool,
}

impl Request<'_> {
    fn states(&self, case: &Case) -> bool {
        points(&case.added).iter().any(|it| states_outcome(it) && self.points.contains(it))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Examples {
    /// Each is an excerpt of a file.
    excerpts: Vec<(RelPath, String)>,
    inputs: Inputs,
}

/// What the examples give of their tests' inputs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Inputs {
    Shown,
    #[default]
    LeftOut,
}

/// A test that the prompt needs.
struct Needed<'a> {
    case: &'a Case<'a>,
    /// The values that the test is shown for.
    decided: Names,
    /// Those of them that the prompt's words lack.
    unstated: Names,
}

impl Needed<'_> {
    /// The test's `text` with blanks. `None` if the blanks would leave nothing to learn from it.
    fn without_inputs(&self, text: &str, request: &Request) -> Option<String> {
        // The agent's tree holds the inputs of an old test.
        if self.case.kind == Kind::Revised {
            return Some(text.to_owned());
        }
        let is_stated = |value: &str| value.len() > 2 && request.text.contains(value);
        let blanked = inputs::left_out(text, |it| self.decided.contains(it) || is_stated(it));
        (blanked == text || !self.unstated.is_empty()).then_some(blanked)
    }
}

impl Examples {
    pub fn choose(cases: &Cases, request: &Request, change: &Change, secrets: &Giveaways) -> Self {
        let choices = values(&change.added_code());
        let needed = needed(cases, request, &choices);
        let abridged_by = |likeness| {
            Vec::from_iter(needed.iter().map(|it| (it.case.path, abridged(it.case, likeness))))
        };
        let (mut close, rough) =
            (abridged_by(Likeness::Close(&choices)), abridged_by(Likeness::Rough));
        if needed.is_empty() && request.is_brief {
            close.extend(reproducer(cases, request));
        }
        // The fullest form that still keeps an input from the agent.
        let mut forms = needed.iter().zip(&rough);
        let is_enough = forms.all(|(it, (_, text))| it.unstated.is_subset(&values(text)));
        for shown in [&close].into_iter().chain(is_enough.then_some(&rough)) {
            let code = String::from_iter(shown.iter().map(|(_, text)| text.as_str()));
            if inputs::some_stay_hidden(cases, request.text, &code) {
                return Self::of(shown, Inputs::Shown, cases, secrets);
            }
        }
        let blanked = needed.iter().zip(&close).filter_map(|(needed, (path, text))| {
            Some((*path, needed.without_inputs(text, request)?))
        });
        Self::of(&Vec::from_iter(blanked), Inputs::LeftOut, cases, secrets)
    }

    /// The `shown` tests, with the helpers and the files that they need.
    fn of(
        shown: &[(&RelPath, String)],
        inputs: Inputs,
        cases: &Cases,
        secrets: &Giveaways,
    ) -> Self {
        let inputs = if shown.is_empty() { Inputs::LeftOut } else { inputs };
        let mut examples = Self { excerpts: Vec::new(), inputs };
        for (path, text) in shown {
            let used = identifiers(text);
            let helpers = cases.helpers.iter().filter(|(name, _)| used.contains(*name));
            for helper in helpers.map(|(_, code)| code).filter(|code| is_short(code)) {
                let helper = match inputs {
                    Inputs::Shown => helper.clone(),
                    Inputs::LeftOut => inputs::left_out(helper, |_| false),
                };
                examples.add(path, dedented(&helper));
            }
            examples.add(path, dedented(&without_telling_titles(text, secrets)));
        }
        for File { path, text, is_new, .. } in &cases.data {
            let lines =
                if *is_new { text.after.clone() } else { unified(&text.before, &text.after) };
            let is_input = shown.iter().any(|(_, code)| code.contains(file_name(path)));
            if RENDERING.is_match(&path.to_string())
                || is_input && inputs == Inputs::Shown && is_short(&lines)
            {
                examples.add(path, lines.replace('\x1b', "\\x1b"));
            }
        }
        examples
    }

    /// For a prompt that has no words of its own.
    pub fn of_every_case(cases: &Cases, change: &Change, secrets: &Giveaways) -> Self {
        let request = Request { text: "", points: &[], is_new_behaviour: true, is_brief: true };
        Self::choose(cases, &request, change, secrets)
    }

    fn add(&mut self, path: &RelPath, text: String) {
        let text = text.trim_end();
        match self.excerpts.iter_mut().find(|(file, _)| file == path) {
            Some((_, all)) if all.contains(text) => {}
            Some((_, all)) => *all += &format!("\n\n{text}"),
            None => self.excerpts.push((path.clone(), text.to_owned())),
        }
    }

    pub fn has_inputs(&self) -> bool {
        self.inputs == Inputs::Shown
    }

    /// How many lines there are, if a prompt cannot hold that many.
    pub fn excess_lines(&self) -> Option<usize> {
        Some(self.excerpts.iter().map(|(_, text)| length(text)).sum())
            .filter(|sum| *sum > MAX_LINES)
    }
}

impl fmt::Display for Examples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.excerpts.is_empty() {
            f.write_str("\n\nThese examples from the tests show what is wanted. ")?;
            match !self.has_inputs() && self.excerpts.iter().any(|(_, text)| text.contains(BLANK)) {
                true => write!(f, "`{BLANK}` stands for a value that is left out.")?,
                false => f.write_str("Other inputs must work too.")?,
            }
        }
        self.excerpts.iter().try_for_each(|(path, text)| {
            let fence = if text.contains("```") { "``````" } else { "```" };
            write!(f, "\n\nIn `{path}`:\n\n{fence}\n{text}\n{fence}")
        })
    }
}

/// One test of each shape, of those that decide something.
fn needed<'a>(cases: &'a Cases, request: &Request, choices: &Names) -> Vec<Needed<'a>> {
    let likeness = Likeness::Close(choices);
    let mut open = choices.clone();
    open.retain(|it| it.len() > 1 && !COMMON.contains(&&**it) && !request.text.contains(it));

    let (mut needed, mut shapes) = (Vec::new(), Names::new());
    for case in cases.tests.iter().filter(|case| case.kind != Kind::Reworded) {
        let statements = CONTINUED.replace_all(&case.added, "$1");
        let checks = Vec::from_iter(statements.lines().filter(|it| EXPECTATION.is_match(it)));
        let layouts = Vec::from_iter(checks.iter().filter(|check| LAYOUT.is_match(check)));
        let chosen = &values(&checks.join("\n")) & &open;
        let is_needed = !chosen.is_empty()
            || case.kind == Kind::Revised
            || !layouts.is_empty()
            || request.is_new_behaviour && !request.states(case);
        let body = case.added.split_once('\n').filter(|_| case.kind == Kind::New);
        if is_needed && shapes.insert(likeness.shape(body.map_or(&case.added, |it| it.1))) {
            open = &open - &chosen;
            let expected = layouts.iter().flat_map(|check| {
                &values(check.rsplit("==").next().unwrap_or(check)) - &inputs::arguments(check)
            });
            let unstated: Names =
                expected.filter(|it| !request.text.contains(it)).chain(chosen).collect();
            let decided = &unstated | &(&values(&case.text) & choices);
            needed.push(Needed { case, decided, unstated });
        }
    }
    needed
}

/// The short case that has the most words of the prompt.
fn reproducer<'a>(cases: &Cases<'a>, request: &Request) -> Option<(&'a RelPath, String)> {
    let said = request.text.split("\n\nThe tests ").next().unwrap_or_default().to_lowercase();
    let said: Names = words(&said).map(str::to_owned).collect();
    let fitting = |case: &&Case| case.kind != Kind::Reworded || cases.only_follow_the_code();
    let all =
        cases.tests.iter().filter(fitting).map(|case| (case, abridged(case, Likeness::Rough)));
    let (case, text) = all.filter(|(_, text)| is_short(text)).rev().max_by_key(|(case, _)| {
        let added = case.added.to_lowercase();
        said.iter().filter(|word| added.contains(*word)).count()
    })?;
    Some((case.path, text))
}

fn without_telling_titles(code: &str, secrets: &Giveaways) -> String {
    let tells = |it: &&str| secrets.tells_means(it) || secrets.strip(it, Reader::User) != it.trim();
    titles(code).filter(tells).fold(code.to_owned(), |code, title| code.replace(title, "…"))
}

/// Also unfolds the strings, whose own lines must keep their indentation.
fn dedented(code: &str) -> String {
    let indents = code.lines().filter(|line| *line != GAP.trim_end());
    let width = indents.filter_map(|line| line.find(|c| c != ' ' && c != '\t')).min().unwrap_or(0);
    let lines = code.lines().map(|line| match line.split_at_checked(width) {
        Some((margin, rest)) if margin.trim().is_empty() => rest,
        _ => line,
    });
    Vec::from_iter(lines).join("\n").replace(FOLD, "\n")
}

fn length(text: &str) -> usize {
    text.replace(FOLD, "\n").lines().map(|line| line.trim().len().div_ceil(LINE_LENGTH)).sum()
}

fn is_short(text: &str) -> bool {
    length(text) <= MAX_OPTIONAL_LINES
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_stored_result_is_a_rendering() {
        let results = ["t/a.snap", "t/expected/a.txt", "t/a_expected.json", "t/a.stderr"];
        assert!(results.iter().all(|it| RENDERING.is_match(it)));
        let others = ["t/unexpected_eof.json", "t/test_snapshot.sh", "snappy/t/a.bin"];
        assert_eq!(others.iter().find(|it| RENDERING.is_match(it)), None);
    }
}
