//! Finds the functions and types in a source file, each with its signature and its documentation.

use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::groups;
use super::outline::Outline;
use crate::model::pattern;
use crate::task::languages::syntax::Syntax;
use crate::task::languages::{self, Language, alternatives};

/// The words that start a definition which holds others.
const TYPES: [&str; 9] =
    ["class", "struct", "enum", "interface", "trait", "impl", "type", "record", "object"];

/// Tags with which documentation keeps a definition from users.
const PRIVATE_TAGS: [&str; 4] = ["@private", "@api private", "@internal", ":meta private:"];

static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    let modifier = alternatives(languages::all(|language| language.syntax.modifiers));
    let definition = alternatives(languages::all(|language| language.syntax.definitions));
    pattern(&format!(r"^\s*(?:{modifier}\s+)*{definition}"))
});

static ASSIGNED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:(?:const|let|var|static)\s+)?(\w+)\s*(?::[^=]*)?=[^=]"));

#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    /// Empty for a Rust `impl`.
    pub name: String,
    /// The signature of the class or `impl` that holds the definition.
    pub scope: Option<String>,
    /// On one line, and without the body.
    pub signature: String,
    /// Cut off at the first heading or example.
    pub documentation: String,
    /// The `#[derive(…)]` line above a type.
    pub derives: String,
    pub is_private: bool,
    pub lines: Range<usize>,
    /// The signature and the body.
    pub text: String,
}

impl Definition {
    pub fn is_function(&self) -> bool {
        is_function(&self.signature)
    }

    pub fn shares_its_visibility(&self) -> bool {
        shares_its_visibility(&self.signature)
    }
}

/// Whether what a definition holds is as public as the definition, with no keyword to say so.
fn shares_its_visibility(signature: &str) -> bool {
    signature.split(' ').any(|word| ["enum", "trait", "for"].contains(&word))
}

/// The name that a line starts to define.
pub fn defined_name(line: &str) -> Option<&str> {
    groups(&OPENING.captures(line)?).next()
}

/// The name that a line starts to define, or assigns to.
pub fn bound_name(line: &str) -> Option<&str> {
    defined_name(line).or_else(|| Some(ASSIGNED.captures(line)?.get(1)?.as_str()))
}

pub fn definitions_in(path: &Path, source: &str) -> Vec<Definition> {
    let syntax = &Language::of(path).syntax;
    let (lines, outline) = (Vec::from_iter(source.lines()), Outline::new(source));
    let mut found = Vec::new();
    let mut enclosing: Vec<(usize, String)> = Vec::new();
    for (at, line) in lines.iter().enumerate() {
        if outline.code(at).is_empty() {
            continue;
        }
        let Some(opening) = OPENING.captures(line) else { continue };
        let name = groups(&opening).next().unwrap_or_default();
        let (signature, length) = signature(&lines[at..], syntax);
        let indent = line.len() - line.trim_start().len();
        enclosing.retain(|(outer, _)| *outer < indent);
        let scope = enclosing.last().map(|(_, signature)| signature.clone());
        enclosing.push((indent, signature.clone()));
        // What is defined inside a function cannot be part of an interface.
        if scope.as_deref().is_some_and(is_function) {
            continue;
        }
        let documentation = (syntax.documentation)(&lines[..at], &lines[at + length..]);
        let is_private = !name.is_empty()
            && !scope.as_deref().is_some_and(shares_its_visibility)
            && ((syntax.is_private)(name, &signature)
                || documentation.iter().any(|line| PRIVATE_TAGS.contains(line)));
        let span = at..outline.end_of(at);
        found.push(Definition {
            derives: derives(&lines[..at]).to_owned(),
            is_private,
            text: outline.text(span.clone()).trim().to_owned(),
            lines: span,
            name: name.into(),
            scope,
            signature,
            documentation: summary(&documentation),
        });
    }
    found
}

fn derives<'a>(above: &[&'a str]) -> &'a str {
    let lines = above.iter().rev().map(|line| line.trim());
    let mut attributes = lines.take_while(|line| line.starts_with("#[") || line.starts_with("//"));
    attributes.find(|line| line.starts_with("#[derive(")).unwrap_or_default()
}

fn is_function(signature: &str) -> bool {
    let mut words = signature.split(|c: char| !c.is_alphanumeric()).take(5);
    let keywords = || languages::all(|language| language.syntax.function_keywords);
    // A method may have no keyword at all.
    let is_method = signature.contains('(') && !words.clone().any(|word| TYPES.contains(&word));
    is_method || signature.ends_with("=>") || words.any(|word| keywords().any(|it| *it == word))
}

/// The text up to where the body starts, and the number of lines that it spans.
fn signature(lines: &[&str], syntax: &Syntax) -> (String, usize) {
    let mut text = String::new();
    let mut depth = 0;
    for (at, line) in lines.iter().take(60).enumerate() {
        let code = line.split(syntax.trailing_comment).next().unwrap_or(line).trim();
        for character in code.chars().chain(['\n']) {
            match character {
                '(' | '[' => depth += 1,
                ')' | ']' => depth -= 1,
                _ => {}
            }
            let is_end = syntax.signature_ends.contains(&character)
                || character == ' ' && text.ends_with(") =")
                // Go's `type Version byte` has no body.
                || character == '\n' && text.starts_with("type ") && !text.contains('=');
            if depth == 0 && (is_end || text.ends_with("=>")) {
                let text = text.replace("( ", "(").replace(", )", ")").replace(" )", ")");
                return (text.trim_end_matches([' ', ',', '=']).to_owned(), at + 1);
            }
            text.push(if character == '\n' { ' ' } else { character });
        }
    }
    (lines[0].trim().to_owned(), 1)
}

fn summary(documentation: &[&str]) -> String {
    let ends = |line: &&&str| {
        ["# ", "```", ">>>", ".. ", "@example", "Example"].iter().any(|mark| line.starts_with(mark))
    };
    let lines: Vec<&str> = documentation.iter().take_while(|line| !ends(line)).copied().collect();
    lines.join("\n").trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(source: &str, file: &str) -> Vec<String> {
        let line = |d: Definition| {
            format!("{} | {} | {}", d.scope.unwrap_or_default(), d.signature, d.documentation)
        };
        definitions_in(file.as_ref(), source).into_iter().map(line).collect()
    }

    #[test]
    fn rust_methods_come_with_their_bounds_and_without_their_examples() {
        let source = "impl<K> Lru<K> {\n    /// Peeks.\n    ///\n    /// # Example\n    #[inline]\n\
            \x20   pub fn peek<Q>(\n        &self,\n        k: &Q,\n    ) -> u8\n    where\n\
            \x20       K: Borrow<Q>,\n    {\n        fn helper() {}\n    }\n}";
        let method =
            "impl<K> Lru<K> | pub fn peek<Q>(&self, k: &Q) -> u8 where K: Borrow<Q> | Peeks.";
        assert_eq!(listed(source, "a.rs"), [" | impl<K> Lru<K> | ", method]);
    }

    #[test]
    fn c_ruby_and_java_have_signatures_too() {
        for (file, signature, rest) in [
            ("a.h", "API(node *) parse(const char *text)", ";"),
            ("a.c", "static struct node *parse(int n)", "\n{\n    return next(n);\n}"),
            ("a.rb", "def self.parse(text, strict: false)", "\n  {a => 1}\nend"),
            ("a.rb", "def twice(n)", " = n * 2"),
            ("A.java", "public static List<T> parse(String text)", " {\n  return of(text);\n}"),
        ] {
            assert_eq!(listed(&format!("{signature}{rest}"), file), [format!(" | {signature} | ")]);
        }
    }

    #[test]
    fn a_method_needs_no_keyword() {
        let source =
            "class Command {\n  /** Names it. */\n  name(text) {\n    each(text) {\n    }\n  }\n}";
        assert_eq!(
            listed(source, "a.js"),
            [" | class Command | ", "class Command | name(text) | Names it."]
        );
    }

    #[test]
    fn no_body_comes_with_a_signature() {
        let python = "def f(a: int = 1) -> str:  # why\n    \"\"\"Does f.\"\"\"\n    return 'x'";
        assert_eq!(listed(python, "a.py"), [" | def f(a: int = 1) -> str | Does f."]);
        let others =
            "export const add = (a, b) => a + b;\nfunc (s *Set) Has(x int) bool { return true }";
        let expected =
            [" | export const add = (a, b) => | ", " | func (s *Set) Has(x int) bool | "];
        assert_eq!(listed(others, "a.js"), expected);
    }
}
