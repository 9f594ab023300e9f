//! Finds the headings of a Markdown file.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use crate::agent::FrontMatter;

/// A longer line above `---` is a paragraph, and its author meant a rule below it.
const LONGEST_UNDERLINED: usize = 80;

pub struct Heading {
    pub level: u8,
    pub title: String,
    /// The heading's whole lines.
    pub lines: Range<usize>,
    /// The place of the heading that this one stands under.
    pub parent: Option<usize>,
}

/// Where the text begins, after any byte order mark and front matter.
pub fn body_start(text: &str) -> usize {
    let unmarked = text.trim_start_matches('\u{feff}');
    let body = FrontMatter::split(text).1;
    let head = &text[..text.len() - body.len()];
    // A file may also open with a horizontal rule, and have another further down.
    let is_key =
        |line: &str| line.split_once(':').is_some_and(|(key, _)| !key.contains([' ', '#', '*']));
    let first = head.lines().map(str::trim).find(|it| !it.is_empty() && !it.ends_with("---"));
    let is_comment = |line: &str| line.starts_with('#') && head.lines().any(is_key);
    match first {
        Some(line) if is_key(line) || is_comment(line) => line_end(text, head.len()),
        _ => text.len() - unmarked.len(),
    }
}

/// The headings of the document itself, and none in a block of code, a comment, a list or a quote.
pub fn headings(text: &str) -> Vec<Heading> {
    let (start, text) = (body_start(text), &with_line_feeds(text));
    let (mut found, mut title, mut depth) = (Vec::<Heading>::new(), String::new(), 0);
    for (event, range) in Parser::new(&text[start..]).into_offset_iter() {
        match event {
            Event::Start(tag) => {
                if matches!(tag, Tag::Heading { .. }) {
                    title.clear();
                }
                depth += 1;
            }
            Event::Text(words) | Event::Code(words) => title += &words,
            Event::End(tag) => {
                depth -= 1;
                let (TagEnd::Heading(level), 0) = (tag, depth) else { continue };
                let line_start = text[start..][..range.start].rfind('\n').map_or(0, |at| at + 1);
                let last = start + text[start..][..range.end].trim_end().len();
                let (level, lines) = (level as u8, start + line_start..line_end(text, last));
                let title = Vec::from_iter(title.split_whitespace()).join(" ");
                if !title.is_empty() && is_meant(&text[lines.clone()]) {
                    let parent = found.iter().rposition(|above| above.level < level);
                    found.push(Heading { level, title, lines, parent });
                }
            }
            _ => {}
        }
    }
    found
}

/// Markdown makes a heading of any paragraph that has `---` right below it.
fn is_meant(heading: &str) -> bool {
    match Vec::from_iter(heading.lines().map(str::trim))[..] {
        [_] => true,
        [line, rule] => {
            let is_prose = line.chars().count() > LONGEST_UNDERLINED
                || line.ends_with(['.', '|'])
                || line.starts_with('@');
            rule.starts_with('=') || !is_prose
        }
        _ => false,
    }
}

/// Markdown also ends a line at a lone carriage return. The text keeps its length.
fn with_line_feeds(text: &str) -> String {
    Vec::from_iter(text.split("\r\n").map(|part| part.replace('\r', "\n"))).join("\r\n")
}

fn line_end(text: &str, at: usize) -> usize {
    text[at..].find('\n').map_or(text.len(), |length| at + length + 1)
}
