//! Finds the parts of a test that teach a reader nothing new. Those can stay hidden.

use std::sync::LazyLock;

use regex::Regex;

use super::cases::{Case, EXPECTATION, GAP, Kind, values};
use crate::mine::source::outline::Outline;
use crate::mine::source::tokens::{Names, masked, squeezed, strings};
use crate::model::pattern;

/// What opens a table of cases.
static TABLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)(?:parametrize|\.each)\([^\[]{0,80}\[\n|^\s*\}\{\n"));

/// Zero is left alone, because it is so often a case of its own.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"[1-9]\d*"));

/// When two pieces of a test count as the same case.
#[derive(Clone, Copy)]
pub enum Likeness<'a> {
    /// They differ only in their values.
    Rough,
    /// Their strings also have the same punctuation and the same kinds of character. And they
    /// hold the same of these values, which the fix spells out.
    Close(&'a Names),
}

impl Likeness<'_> {
    /// Equal for like pieces of `code`.
    pub fn shape(self, code: &str) -> String {
        let mut shape = squeezed(&NUMBER.replace_all(&masked(code), "1"));
        let Self::Close(choices) = self else { return shape };
        let kinds: [fn(char) -> bool; 5] = [
            char::is_lowercase,
            char::is_uppercase,
            char::is_numeric,
            |c| c == ' ',
            |c| !c.is_ascii(),
        ];
        for text in strings(code) {
            shape.extend(text.matches(|c: char| c.is_ascii_punctuation()));
            shape.extend(kinds.map(|kind| if text.contains(kind) { 'y' } else { 'n' }));
        }
        shape.extend(&values(code) & choices);
        shape
    }
}

/// A new test without the rows and the last checks that are like others.
pub fn abridged(case: &Case, likeness: Likeness) -> String {
    match case.kind {
        Kind::New => without_like_rows(&without_like_checks(&case.text, likeness), likeness),
        _ => case.text.clone(),
    }
}

/// A check may depend on all that comes before it, so only the end of a test can be left out.
fn without_like_checks(test: &str, likeness: Likeness) -> String {
    let outline = Outline::new(test);
    let Some(item) = outline.items(outline.whole()).pop() else { return test.to_owned() };
    let body = outline.body(&item);
    let (mut shapes, mut start, mut cut) = (Names::new(), body.start, None);
    for statement in outline.items(body) {
        let step = outline.text(start..statement.lines.end);
        if EXPECTATION.is_match(&step) {
            cut = if shapes.insert(likeness.shape(&step)) { None } else { cut.or(Some(start)) };
            start = statement.lines.end;
        }
    }
    cut.map_or(test.to_owned(), |end| format!("{}\n{GAP}", outline.text(0..end).trim_end()))
}

/// Of like rows the last stays, because a table tends to start with what always worked.
fn without_like_rows(test: &str, likeness: Likeness) -> String {
    let Some(opening) = TABLE.find(test) else { return test.to_owned() };
    let (above, rest) = test.split_at(opening.end());
    let margin = &rest[..rest.len() - rest.trim_start_matches([' ', '\t']).len()];
    let mut rows: Vec<String> = Vec::new();
    for line in rest.split_inclusive('\n').take_while(|line| line.starts_with(margin)) {
        match rows.last_mut() {
            Some(row) if line[margin.len()..].starts_with([' ', '\t', ')', ']', '}']) => {
                *row += line
            }
            _ => rows.push(line.to_owned()),
        }
    }
    let below = &rest[rows.concat().len()..];
    let (count, mut shapes) = (rows.len(), Names::new());
    rows.reverse();
    rows.retain(|row| shapes.insert(likeness.shape(row.trim_end().trim_end_matches(','))));
    rows.reverse();
    let gap = if rows.len() < count { format!("{margin}{GAP}") } else { String::new() };
    format!("{above}{gap}{}{below}", rows.concat())
}
