//! Divides what an author wrote into blocks and sentences, so that some can be left out.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::pattern;

static BULLET: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(?:[-*+]|\d+[.)])\s+"));

/// Quoted code and abbreviations, in which no sentence ends, or else the end of a sentence.
static STOP: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"`[^`]*`|\b(?:e\.g|i\.e|etc|vs|cf)\.|\.{2,}|([.!?]\s+)"));

/// A sentence that speaks of the one before it.
static SEQUEL: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:This|That|These|It|It's|They) "));

/// Signs that a sentence reports a fault.
static FAULT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\b(?:was|were|should|fails|crashes|fixes|when)\b|^\S+ (?:\w+ly )?\w+ed\b")
});

/// A paragraph, an item of a list, or an example.
struct Block {
    text: String,
    is_code: bool,
}

/// What to do with each part of a text.
pub trait Editor {
    /// What remains of a sentence, if anything.
    fn sentence(&self, sentence: &str) -> Option<String>;

    fn keeps_code(&self, _code: &str) -> bool {
        true
    }
}

/// A paragraph of which every sentence stays also keeps its line breaks.
pub fn edit(text: &str, editor: &impl Editor) -> String {
    let (mut edited, mut is_introduced) = (String::new(), true);
    for Block { text, is_code } in blocks(text) {
        if is_code {
            edited += if is_introduced && editor.keeps_code(&text) { &text } else { "" };
            continue;
        }
        let bullet = BULLET.find(&text).map_or("", |found| found.as_str());
        let all = sentences(&text[bullet.len()..]);
        let mut kept = Vec::new();
        for sentence in &all {
            let is_orphan =
                !is_introduced && SEQUEL.is_match(sentence) && !FAULT.is_match(sentence);
            let rest = editor.sentence(sentence).filter(|_| !is_orphan);
            is_introduced = rest.is_some();
            kept.extend(rest);
        }
        let gap = &text[text.trim_end().len()..];
        if kept == all {
            edited += &text;
        } else if !kept.is_empty() {
            edited += &format!("{bullet}{}{gap}", kept.join(" "));
        } else if gap.len() > 1 && !edited.ends_with("\n\n") {
            edited.push('\n');
        }
    }
    edited.trim().to_owned()
}

/// The sentences of all that is not an example.
pub fn statements(text: &str) -> Vec<String> {
    let prose = blocks(text).into_iter().filter(|block| !block.is_code);
    prose.flat_map(|block| sentences(&BULLET.replace(&block.text, ""))).collect()
}

/// Each block ends in the blank lines that follow it.
fn blocks(text: &str) -> Vec<Block> {
    let (mut blocks, mut is_fenced) = (Vec::<Block>::new(), false);
    let mut previous = "";
    for line in text.lines() {
        let is_fence = line.trim_start().starts_with("```");
        let in_code = blocks.last().is_some_and(|block| block.is_code);
        let is_indented = (line.starts_with("    ") || line.starts_with('\t'))
            && !BULLET.is_match(line)
            && (previous.is_empty() || previous.ends_with(':') || in_code);
        let is_code = is_fenced || is_fence || is_indented;
        // A short line that the next one does not continue is a sentence without a full stop.
        let is_ended = previous.len() < 50 && line.starts_with(char::is_uppercase);
        let is_new = previous.is_empty() || is_ended || BULLET.is_match(line);
        match blocks.last_mut() {
            Some(block) if line.trim().is_empty() || is_code == in_code && (is_code || !is_new) => {
                block.text += &format!("{line}\n");
            }
            _ => blocks.push(Block { text: format!("{line}\n"), is_code }),
        }
        is_fenced ^= is_fence;
        previous = line.trim_end();
    }
    blocks
}

fn sentences(paragraph: &str) -> Vec<String> {
    let text = Vec::from_iter(paragraph.split_whitespace()).join(" ");
    let ends = STOP.captures_iter(&text).filter_map(|found| Some(found.get(1)?.end()));
    let mut start = 0;
    let sentence = |end| text[std::mem::replace(&mut start, end)..end].trim().to_owned();
    ends.chain([text.len()]).map(sentence).filter(|sentence| !sentence.is_empty()).collect()
}

/// Starts a sentence with a capital, unless its first word may be code.
pub fn capital(clause: &str) -> String {
    let first = clause.split(' ').next().unwrap_or_default();
    match clause.split_at_checked(1) {
        Some((initial, rest)) if first.bytes().all(|it| it.is_ascii_lowercase()) => {
            initial.to_uppercase() + rest
        }
        _ => clause.to_owned(),
    }
}
