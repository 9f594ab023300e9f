//! Divides source code into items by its indentation.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::tokens::masked;
use crate::model::pattern;

static GROUP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:\w+[ .])*(?:class|mod|module|namespace|describe|context|suite)\b")
});

pub struct Outline<'a> {
    /// With their line ends.
    lines: Vec<&'a str>,
    /// The same lines without comments or the text of strings.
    code: Vec<String>,
}

/// A statement, a definition or a test, as line numbers.
pub struct Item {
    /// With the comments and decorators above it, and the blank lines below it.
    pub lines: Range<usize>,
    /// The first line that is neither a comment nor a decorator.
    pub head: usize,
}

impl<'a> Outline<'a> {
    pub fn new(source: &'a str) -> Self {
        let lines: Vec<&str> = source.split_inclusive('\n').collect();
        let mut code: Vec<String> = masked(source).lines().map(str::to_owned).collect();
        code.resize(lines.len(), String::new());
        Self { lines, code }
    }

    pub fn whole(&self) -> Range<usize> {
        0..self.lines.len()
    }

    pub fn text(&self, lines: Range<usize>) -> String {
        self.lines[lines].concat()
    }

    pub fn code(&self, line: usize) -> &str {
        self.code[line].trim()
    }

    /// Whether `item` may hold tests, each of which stands alone.
    pub fn is_group(&self, item: &Item) -> bool {
        GROUP.is_match(self.code(item.head))
    }

    /// `None` for a line that holds no code.
    fn indent(&self, line: usize) -> Option<usize> {
        self.code[line].find(|c: char| !c.is_whitespace())
    }

    /// Whether a line ends or continues the item above it, though it is indented no further.
    fn continues(&self, line: usize) -> bool {
        let code = self.code(line);
        code.starts_with([')', '}', ']', '{', '.', ',', ';', '"'])
            || ["end", "where", "ensure", "rescue"].contains(&code)
    }

    /// The line after the last one of the item that starts at `head`.
    pub fn end_of(&self, head: usize) -> usize {
        let level = self.indent(head).unwrap_or_default();
        let is_next = |line: &usize| {
            self.indent(*line).is_some_and(|at| at < level || at == level && !self.continues(*line))
        };
        let next = (head + 1..self.lines.len()).find(is_next).unwrap_or(self.lines.len());
        let is_comment = |line: &usize| {
            self.indent(*line).is_none() && self.lines[*line].trim().starts_with(['/', '#', '*'])
        };
        (head + 1..next).rev().take_while(is_comment).last().unwrap_or(next)
    }

    /// The lines of `item` that are indented below its head.
    pub fn body(&self, item: &Item) -> Range<usize> {
        let is_inner = |line: &usize| self.indent(*line) > self.indent(item.head);
        let is_outer = |line: &usize| self.indent(*line).is_some() && !is_inner(line);
        let start = (item.head..item.lines.end).find(is_inner).unwrap_or(item.lines.end);
        start..(start..item.lines.end).find(is_outer).unwrap_or(item.lines.end)
    }

    /// The items in `lines`, which they cover from the first line on.
    pub fn items(&self, lines: Range<usize>) -> Vec<Item> {
        let (mut items, mut start, mut at) = (Vec::new(), lines.start, lines.start);
        while let Some(head) = (at..lines.end).find(|line| self.indent(*line).is_some()) {
            at = self.end_of(head).min(lines.end);
            if !["@", "#["].iter().any(|mark| self.code(head).starts_with(mark)) {
                items.push(Item { lines: start..at, head });
                start = at;
            }
        }
        items
    }
}
