//! Tells the names and the strings in source code from each other, and from comments.

use std::collections::BTreeSet;
use std::ops::Range;

pub type Names = BTreeSet<String>;

/// A comment, a docstring, a string or a `/pattern/`.
struct Token<'a> {
    span: Range<usize>,
    /// What a string or a pattern holds.
    text: Option<&'a str>,
}

fn tokens(code: &str) -> impl Iterator<Item = Token<'_>> {
    let mut from = 0;
    std::iter::from_fn(move || {
        let marks = code[from..].match_indices(['#', '/', '"', '\'', '`', '<']);
        let token = marks.into_iter().find_map(|(at, _)| token_at(code, from + at))?;
        from = token.span.end;
        Some(token)
    })
}

fn token_at(code: &str, at: usize) -> Option<Token<'_>> {
    let (before, rest) = code.split_at(at);
    let prefix = &before[before.trim_end_matches(is_word).len()..];
    let is_prefix = ["", "r", "f", "b", "u", "rf", "fr", "rb", "br"].contains(&prefix);
    let lead = || before[..at - prefix.len()].trim_end();
    let line = rest.split('\n').next().unwrap_or(rest);
    let token = |length, text| Some(Token { span: at..at + length, text });
    let enclosed = |open: usize, close: &str, is_text: bool| {
        let length = rest[open..].find(close)?;
        token(open + length + close.len(), is_text.then(|| &rest[open..open + length]))
    };
    let is_spaced = before.is_empty() || before.ends_with(char::is_whitespace);
    match rest.as_bytes() {
        [b'#', b' ', ..] | [b'/', b'/', ..] if is_spaced => token(line.len(), None),
        [b'/', b'*', ..] => enclosed(2, "*/", false),
        // Triple quotes hold a string if they are assigned, passed or returned.
        [b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..] => {
            let is_value = lead().ends_with(['=', '(', ',']) || lead().ends_with(" return");
            enclosed(3, &rest[..3], is_value)
        }
        [b'#', b'"', ..] if prefix == "r" => enclosed(2, "\"#", true),
        [b'`', ..] => enclosed(1, "`", true),
        [b'<', b'<', b'-' | b'~', ..] => {
            heredoc(rest).and_then(|(end, text)| token(end, Some(text)))
        }
        [b'#' | b'<', ..] => None,
        // An apostrophe, a Rust lifetime or a division.
        [b'\'', ..] if !is_prefix || before.ends_with(['&', '<']) => None,
        [b'/', ..] if !prefix.is_empty() || !lead().ends_with(['(', ',']) => None,
        _ => closing_quote(rest).and_then(|end| token(end + 1, Some(&rest[1..end]))),
    }
}

/// Where the first character of `text` comes again on the same line, without an escape.
fn closing_quote(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate();
    let (_, quote) = bytes.next()?;
    loop {
        match bytes.next()? {
            (_, b'\\') => drop(bytes.next()),
            (_, b'\n') => return None,
            (at, byte) if byte == quote => return Some(at),
            _ => {}
        }
    }
}

/// The length and the text of the Ruby heredoc that `code` starts with.
fn heredoc(code: &str) -> Option<(usize, &str)> {
    let name = code["<<~".len()..].trim_start_matches(['"', '\'']).split(|c| !is_word(c)).next()?;
    let is_break = |c: char| c == '\n' || FOLD.contains(c);
    let start = code.find(is_break).filter(|_| name.starts_with(char::is_uppercase))? + 1;
    let lines = code[start..].split_inclusive(is_break);
    let is_text = |line: &&str| line.trim_end_matches(FOLD).trim() != name;
    let length: usize = lines.take_while(is_text).map(str::len).sum();
    let end = start + length;
    Some((end + code[end..].find(name)? + name.len(), &code[start..end]))
}

fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

pub fn strings(code: &str) -> impl Iterator<Item = &str> {
    tokens(code).filter_map(|token| token.text)
}

/// The strings, of which those that the code joins count as one.
pub fn joined_strings(code: &str) -> Vec<String> {
    let (mut joined, mut end) = (Vec::<String>::new(), 0);
    for (span, text) in tokens(code).filter_map(|token| Some((token.span, token.text?))) {
        match joined.last_mut() {
            Some(last) if ["", "+", "f", "r"].contains(&code[end..span.start].trim()) => {
                *last += text
            }
            _ => joined.push(text.to_owned()),
        }
        end = span.end;
    }
    joined
}

/// Whatever in `text` could be a name, and is long enough to be told from others.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|character| !is_word(character));
    words.filter(|word| word.len() >= 3 && !word.starts_with(char::is_numeric))
}

/// The names outside of strings and comments.
pub fn identifiers(code: &str) -> Names {
    words(&masked(code)).map(str::to_owned).collect()
}

/// The identifiers in `code`, and the strings that are one word, such as keys and options.
pub fn names(code: &str) -> Names {
    let keys = strings(code).filter(|text| !text.trim().contains(char::is_whitespace));
    keys.flat_map(words).map(str::to_owned).chain(identifiers(code)).collect()
}

/// `code` without its comments, and with its strings emptied. Every line keeps its number.
pub fn masked(code: &str) -> String {
    let (mut masked, mut end) = (String::new(), 0);
    for Token { span, text } in tokens(code) {
        masked += &code[end..span.start];
        masked += if text.is_some() { "\"\"" } else { "" };
        end = span.end;
        masked.extend(code[span].matches('\n'));
    }
    masked + &code[end..]
}

/// `code` with `blank` for the text of each string that is not `kept`. `outside` rewrites the rest.
pub fn blanked(
    code: &str,
    blank: &str,
    kept: impl Fn(&str) -> bool,
    outside: impl Fn(&str) -> String,
) -> String {
    let (mut blanked, mut end) = (String::new(), 0);
    for Token { span, text } in tokens(code) {
        blanked += &outside(&code[end..span.start]);
        end = span.end;
        match text.filter(|text| !text.is_empty() && !kept(text)) {
            Some(_) => blanked += &format!("\"{blank}\""),
            None => blanked += &code[span],
        }
    }
    blanked + &outside(&code[end..])
}

/// For comparing code whatever its spacing.
pub fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}

/// What [`folded`] puts in the place of a line break within a string.
pub const FOLD: &str = "\u{1}";

/// `code` without its docstrings and its comments, which start with `marker`, and with each string
/// on one line.
pub fn folded(code: &str, marker: &str) -> String {
    let (mut folded, mut end) = (String::new(), 0);
    for Token { span, text } in tokens(code) {
        folded += &code[end..span.start];
        end = span.end;
        let token = &code[span];
        let indented = folded.trim_end_matches([' ', '\t']);
        let is_docstring = token.starts_with(['"', '\'']) && indented.ends_with(":\n");
        let is_comment = token.starts_with(marker) || marker == "//" && token.starts_with("/*");
        if text.is_none() && (is_docstring || is_comment) {
            folded.truncate(indented.strip_suffix('\n').unwrap_or(indented).len());
        } else {
            folded += &token.replace('\n', FOLD);
        }
    }
    folded + &code[end..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_docstring_is_no_string_and_a_string_holds_no_names() {
        let code = "def run():\n    \"\"\"It's documented.\"\"\"\n    # it's 'said'\n    \
                    out = \"\"\"two\nlines\"\"\" + f'the {x}' + get('key', /é\\//) / 2 / 3\n";
        assert_eq!(Vec::from_iter(strings(code)), ["two\nlines", "the {x}", "key", "é\\/"]);
        assert_eq!(Vec::from_iter(names(code)), ["def", "get", "key", "out", "run"]);
        assert_eq!(masked(code).lines().count(), code.lines().count());
    }

    #[test]
    fn folding_removes_only_the_languages_own_comments() {
        let code = "def f():\n    \"\"\"Why.\"\"\"\n    # how\n    n = a // 2\n    g(\"\"\"x\n# y\"\"\")  # so\n";
        assert_eq!(folded(code, "#"), "def f():\n    n = a // 2\n    g(\"\"\"x\u{1}# y\"\"\")\n");
        assert_eq!(Vec::from_iter(strings("f(<<-CSV)\na\n  CSV\nb << 'c'")), ["a\n", "c"]);
        assert_eq!(strings(&folded("f(<<~CSV)\na\nCSV\n", "#")).count(), 1);
    }

    #[test]
    fn a_message_in_pieces_is_one_string() {
        let code = "fn f<'a>(x: &'a str) { g(r#\"a \"b\"\"#, 'c ' +\n 'd') }";
        assert_eq!(joined_strings(code), ["a \"b\"", "c d"]);
    }
}
