//! Finds the functions and types in a source file, each with its signature and its documentation.
//!
//! It goes by keywords and indentation, which is enough for formatted code in any of our languages.

use std::sync::LazyLock;

use regex::Regex;

use crate::mine::pattern;

static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x) ^\s* (?:(?:pub(?:\([^)]*\))?|export|default|async|const|unsafe|abstract|static)\s+)*
        (?: (?:def|class|fn|struct|enum|trait|type|interface|function\*?|func(?:\s*\([^)]*\))?) \s+ (\w+)
          | impl \b .*
          | (?:(?:const|let|var)\s+|(?:module\.)?exports\.) (\w+) \s*=\s* (?:async\s+)? (?:function\b|\([^)]*\)[^=]*=>)
        )"#,
    )
});

#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    /// Empty for a Rust `impl`.
    pub name: String,
    /// The opening of the class or `impl` that holds it.
    pub scope: Option<String>,
    /// On one line, and without the body.
    pub signature: String,
    /// Up to its first heading or example.
    pub documentation: String,
}

pub fn definitions(source: &str, python: bool) -> Vec<Definition> {
    let lines: Vec<&str> = source.lines().collect();
    let mut found = Vec::new();
    let mut enclosing: Vec<(usize, String)> = Vec::new();
    for (at, line) in lines.iter().enumerate() {
        let Some(opening) = OPENING.captures(line) else { continue };
        let name = opening.get(1).or(opening.get(2)).map_or("", |name| name.as_str());
        let (signature, length) = signature(&lines[at..], python);
        let indent = line.len() - line.trim_start().len();
        enclosing.retain(|(outer, _)| *outer < indent);
        let scope = enclosing.last().map(|(_, signature)| signature.clone());
        enclosing.push((indent, signature.clone()));
        // What is defined inside a function cannot be part of an interface.
        if scope.as_deref().is_some_and(is_function) {
            continue;
        }
        let documentation =
            if python { docstring(&lines[at + length..]) } else { comment(&lines[..at]) };
        found.push(Definition {
            name: name.into(),
            scope,
            signature,
            documentation: summary(&documentation),
        });
    }
    found
}

fn is_function(signature: &str) -> bool {
    let words = signature.split(|c: char| !c.is_alphanumeric());
    words.take(5).any(|word| ["def", "fn", "func", "function"].contains(&word))
        || signature.ends_with("=>")
}

/// The text up to where the body starts, and the number of lines that it spans.
fn signature(lines: &[&str], python: bool) -> (String, usize) {
    let mut text = String::new();
    let mut depth = 0;
    for (at, line) in lines.iter().take(60).enumerate() {
        let code = line.split(if python { " #" } else { " //" }).next().unwrap_or(line).trim();
        for character in code.chars() {
            match character {
                '(' | '[' => depth += 1,
                ')' | ']' => depth -= 1,
                _ => {}
            }
            let is_end = if python { character == ':' } else { "{;".contains(character) };
            if depth == 0 && (is_end || text.ends_with("=>")) {
                let text = text.replace("( ", "(").replace(", )", ")").replace(" )", ")");
                return (text.trim_end_matches([' ', ',']).to_owned(), at + 1);
            }
            text.push(character);
        }
        text.push(' ');
    }
    (lines[0].trim().to_owned(), 1)
}

fn docstring<'a>(body: &[&'a str]) -> Vec<&'a str> {
    let first = body.first().map(|line| line.trim().trim_start_matches('r'));
    let Some(first) = first.and_then(|line| line.strip_prefix("\"\"\"")) else { return Vec::new() };
    let mut lines = Vec::new();
    for line in [first].into_iter().chain(body[1..].iter().map(|line| line.trim())) {
        lines.push(line.split("\"\"\"").next().unwrap_or(line));
        if line.contains("\"\"\"") {
            break;
        }
    }
    lines
}

fn comment<'a>(above: &[&'a str]) -> Vec<&'a str> {
    let lines = above.iter().rev().map(|line| line.trim()).filter(|line| !line.starts_with("#["));
    let mut comment: Vec<&str> = lines
        .take_while(|line| {
            line.starts_with("//") || line.starts_with("/*") || line.starts_with('*')
        })
        .map(|line| line.trim_start_matches(['/', '*']).trim_end_matches("*/").trim())
        .collect();
    comment.reverse();
    comment
}

fn summary(documentation: &[&str]) -> String {
    let ends = |line: &&&str| {
        ["# ", "```", ">>>", ".. ", "@example"].iter().any(|mark| line.starts_with(mark))
    };
    let lines: Vec<&str> =
        documentation.iter().take_while(|line| !ends(line)).take(25).copied().collect();
    lines.join("\n").trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(source: &str, python: bool) -> Vec<String> {
        let line = |d: Definition| {
            format!("{} | {} | {}", d.scope.unwrap_or_default(), d.signature, d.documentation)
        };
        definitions(source, python).into_iter().map(line).collect()
    }

    #[test]
    fn rust_methods_come_with_their_bounds_and_without_their_examples() {
        let source = "impl<K> Lru<K> {\n    /// Peeks.\n    ///\n    /// # Example\n    #[inline]\n\
            \x20   pub fn peek<Q>(\n        &self,\n        k: &Q,\n    ) -> u8\n    where\n\
            \x20       K: Borrow<Q>,\n    {\n        fn helper() {}\n    }\n}";
        let method =
            "impl<K> Lru<K> | pub fn peek<Q>(&self, k: &Q) -> u8 where K: Borrow<Q> | Peeks.";
        assert_eq!(listed(source, false), [" | impl<K> Lru<K> | ", method]);
    }

    #[test]
    fn no_body_comes_with_a_signature() {
        let python = "def f(a: int = 1) -> str:  # why\n    \"\"\"Does f.\"\"\"\n    return 'x'";
        assert_eq!(listed(python, true), [" | def f(a: int = 1) -> str | Does f."]);
        let others =
            "export const add = (a, b) => a + b;\nfunc (s *Set) Has(x int) bool { return true }";
        let expected =
            [" | export const add = (a, b) => | ", " | func (s *Set) Has(x int) bool | "];
        assert_eq!(listed(others, false), expected);
    }
}
