//! Picks pieces of text that an agent passes on as they are, and that chance would not produce.

use std::collections::BTreeSet;

/// More than one piece is looked for, because agents drop comments and expand imports.
const NEEDLES: usize = 4;
const LONGEST: usize = 400;
/// A shorter piece could be in any request.
pub const TELLING: usize = 12;

/// Those of a text's lines that hold words, each up to its first import.
pub fn lines(text: &str) -> impl Iterator<Item = &str> + Clone {
    let starts = text.lines().filter_map(|line| line.split(" @").next());
    let lines = starts.map(|line| line.trim_start_matches('\u{feff}').trim());
    lines.filter(|line| line.contains(char::is_alphanumeric))
}

/// A text without its HTML comments, which Claude Code drops.
pub fn uncommented(text: &str) -> String {
    let mut parts = text.split("<!--");
    let first = parts.next();
    let later = parts.map(|part| part.split_once("-->").map_or(part, |(_, after)| after));
    Vec::from_iter(first.into_iter().chain(later)).join("\n")
}

/// Each run of four words in a description that no agent would escape or wrap anew.
pub fn phrases(description: &str) -> Vec<String> {
    let parts = description.split(['\n', '<', '>', '&', '"', '\'']).flat_map(|it| it.split("  "));
    let runs = parts.flat_map(|part| {
        let words: Vec<&str> = part.split_whitespace().collect();
        Vec::from_iter(words.windows(words.len().clamp(1, 4)).map(|run| run.join(" ")))
    });
    runs.collect()
}

/// The part of a piece that is looked for.
pub fn needle(piece: &str) -> &str {
    &piece[..piece.floor_char_boundary(LONGEST)]
}

pub fn longest<'a>(pieces: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let cut = pieces.into_iter().map(needle);
    let mut pieces = Vec::from_iter(BTreeSet::from_iter(cut));
    pieces.sort_by_key(|piece| std::cmp::Reverse(piece.len()));
    pieces.into_iter().take(NEEDLES).map(String::from).collect()
}

/// An MCP server's name, as each of the agents spells it within a tool's.
pub fn of_server(name: &str) -> impl Iterator<Item = String> + use<> {
    let keeping = |kept| name.replace(|c: char| !c.is_ascii_alphanumeric() && c != kept, "_");
    BTreeSet::from([name.to_owned(), keeping('-'), keeping('_')]).into_iter()
}
