//! Takes the inline tests out of one version of a Rust file, and puts them into another version.
//!
//! All edits are made on the text, so the rest of the file stays the same, byte for byte.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use syn::spanned::Spanned;
use syn::{Attribute, Item, Meta};

use super::{dev_dependencies, files_under};
use crate::model::{IoContext, Result};
use crate::task::languages::CodeAndTests;

/// The tests are valid Rust: the test items, inside the inline modules that held them.
/// Returns `None` if `source` is not valid Rust.
pub fn split(source: &str) -> Option<CodeAndTests> {
    let nodes = parse(source)?;
    let mut edits = Vec::new();
    let tests = extract(source, &nodes, &mut edits);
    Some(CodeAndTests { code: edited(source, edits), tests })
}

/// Puts the tests of each file under `dir` into the workspace's file at the same path.
///
/// Returns the workspace files that are missing or are not valid Rust. Their tests will fail or not
/// run, which is the right grade.
pub fn splice_inline_tests(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut unusable = Vec::new();
    for hidden in files_under(dir)? {
        let target = hidden.strip_prefix(dir).unwrap_or(&hidden);
        let tests = fs::read_to_string(&hidden).cannot("read", &hidden)?;
        let splice = if target.ends_with("Cargo.toml") { dev_dependencies::splice } else { splice };
        match fs::read_to_string(target).ok().and_then(|code| splice(&code, &tests)) {
            Some(spliced) => fs::write(target, spliced).cannot("write", target)?,
            None => unusable.push(target.to_owned()),
        }
    }
    Ok(unusable)
}

/// Replaces the tests in `source` with the `tests` that `split` returned.
fn splice(source: &str, tests: &str) -> Option<String> {
    let mut edits = Vec::new();
    merge(&parse(source)?, source.len(), &parse(tests)?, tests, &mut edits);
    Some(edited(source, edits))
}

/// An item, with its attributes and doc comments.
struct Node {
    range: Range<usize>,
    /// Two items with the same identity cannot be in one module.
    identity: String,
    kind: Kind,
}

enum Kind {
    /// A test function, or a module of tests.
    Tests,
    /// Another item that exists only under `cfg(test)`. The code may depend on it.
    Support,
    Module(Vec<Node>),
    Code,
}

type Edit = (Range<usize>, String);

fn parse(source: &str) -> Option<Vec<Node>> {
    // syn drops a byte-order mark and a shebang, and counts offsets from there.
    let file = syn::parse_file(source).ok();
    let nodes = file.map(|file| {
        let mark = source.len() - source.trim_start_matches('\u{feff}').len();
        nodes(source, &file.items, mark + file.shebang.map_or(0, |line| line.len()))
    });
    proc_macro2::extra::invalidate_current_thread_spans();
    nodes
}

fn nodes(source: &str, items: &[Item], offset: usize) -> Vec<Node> {
    let node = |item: &Item| {
        let range = item.span().byte_range();
        let range = range.start + offset..range.end + offset;
        let (attributes, name): (&[Attribute], _) = match item {
            Item::Const(item) => (&item.attrs, Some(&item.ident)),
            Item::Enum(item) => (&item.attrs, Some(&item.ident)),
            Item::ExternCrate(item) => (&item.attrs, Some(&item.ident)),
            Item::Fn(item) => (&item.attrs, Some(&item.sig.ident)),
            Item::Impl(item) => (&item.attrs, None),
            Item::Macro(item) => (&item.attrs, item.ident.as_ref()),
            Item::Mod(item) => (&item.attrs, Some(&item.ident)),
            Item::Static(item) => (&item.attrs, Some(&item.ident)),
            Item::Struct(item) => (&item.attrs, Some(&item.ident)),
            Item::Trait(item) => (&item.attrs, Some(&item.ident)),
            Item::Type(item) => (&item.attrs, Some(&item.ident)),
            Item::Use(item) => (&item.attrs, None),
            _ => (&[], None),
        };
        let kind = match (item, attributes.iter().any(is_test_only)) {
            (Item::Fn(_), _) if attributes.iter().any(is_test) => Kind::Tests,
            (Item::Mod(module), true) if module.content.is_some() => Kind::Tests,
            (_, true) => Kind::Support,
            (Item::Mod(syn::ItemMod { content: Some((_, items)), .. }), false) => {
                Kind::Module(nodes(source, items, offset))
            }
            _ => Kind::Code,
        };
        let head = || {
            let text = &source[range.clone()];
            let block = matches!(item, Item::Impl(_)).then(|| text.find('{')).flatten();
            text[..block.unwrap_or(text.len())].split_whitespace().collect()
        };
        Node { identity: name.map_or_else(head, ToString::to_string), range, kind }
    };
    items.iter().map(node).collect()
}

/// `#[test]`, `#[tokio::test]` and so on.
fn is_test(attribute: &Attribute) -> bool {
    attribute.path().segments.last().is_some_and(|last| last.ident == "test")
}

/// `#[cfg(test)]` or `#[cfg(all(…, test, …))]`.
fn is_test_only(attribute: &Attribute) -> bool {
    let Meta::List(list) = &attribute.meta else { return false };
    let condition = list.tokens.to_string().replace(' ', "");
    let terms = condition.strip_prefix("all(").and_then(|rest| rest.strip_suffix(')'));
    list.path.is_ident("cfg") && terms.unwrap_or(&condition).split(',').any(|term| term == "test")
}

fn extract(source: &str, nodes: &[Node], edits: &mut Vec<Edit>) -> String {
    let mut tests = String::new();
    for node in nodes {
        match &node.kind {
            Kind::Tests | Kind::Support => {
                tests += &format!("{}\n", &source[node.range.clone()]);
                edits.push((node.range.clone(), String::new()));
            }
            Kind::Module(children) => {
                let inner = extract(source, children, edits);
                if !inner.is_empty() {
                    tests += &format!("mod {} {{\n{inner}}}\n", node.identity);
                }
            }
            Kind::Code => {}
        }
    }
    tests
}

/// Edits one module, whose items end at `end`.
fn merge(own: &[Node], end: usize, hidden: &[Node], tests: &str, edits: &mut Vec<Edit>) {
    for node in own {
        let counterpart = hidden.iter().find(|other| other.identity == node.identity);
        match (&node.kind, counterpart.map(|counterpart| &counterpart.kind)) {
            (Kind::Tests, _) | (Kind::Support, Some(Kind::Support | Kind::Tests)) => {
                edits.push((node.range.clone(), String::new()));
            }
            (Kind::Module(children), Some(Kind::Module(inner))) => {
                merge(children, node.range.end - 1, inner, tests, edits);
            }
            (Kind::Module(children), _) => merge(children, node.range.end - 1, &[], tests, edits),
            _ => {}
        }
    }
    for node in hidden.iter().filter(|node| !matches!(node.kind, Kind::Module(_))) {
        edits.push((end..end, format!("\n{}\n", &tests[node.range.clone()])));
    }
}

/// `edits` are in order, and do not overlap.
fn edited(source: &str, edits: Vec<Edit>) -> String {
    let mut result = String::new();
    let mut copied = 0;
    for (range, text) in edits {
        result += &source[copied..range.start];
        result += &text;
        copied = range.end;
    }
    result + &source[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIXED: &str = "\u{feff}/// Doubles é.\npub fn double(x: u8) -> u8 { x * 2 }\n\
        #[cfg(not(test))] const LIMIT: u8 = 9;\n\
        #[cfg(all(test, unix))] use std::fs;\n\
        mod inner { fn f() {} #[test] fn nested() {} }\n\
        /// The tests.\n#[cfg(test)]\nmod tests { #[test] fn doubles() {} }\n";

    #[test]
    fn tests_are_told_from_code_at_any_depth() {
        let parts = split(FIXED).unwrap();
        assert_eq!(
            parts.tests,
            "#[cfg(all(test, unix))] use std::fs;\nmod inner {\n#[test] fn nested() {}\n}\n\
             /// The tests.\n#[cfg(test)]\nmod tests { #[test] fn doubles() {} }\n"
        );
        assert!(parts.code.contains("{ x * 2 }\n#[cfg(not(test))] const LIMIT"));
        assert!(!parts.code.contains("#[test]"));
    }

    #[test]
    fn splicing_replaces_the_agents_tests_and_keeps_its_code() {
        let agents = "pub fn double(x: u8) -> u8 { x+x } // mine\n\
            #[cfg(test)] const LIMIT: u8 = 1;\n\
            #[cfg(all(test, unix))]\nuse std::fs;\n\
            #[cfg(test)] mod tests { #[test] fn trivial() {} }\n\
            mod inner { fn g() {} #[tokio::test] async fn own() {} } // the end";
        let spliced = splice(agents, &split(FIXED).unwrap().tests).unwrap();
        assert_eq!(
            spliced,
            "pub fn double(x: u8) -> u8 { x+x } // mine\n#[cfg(test)] const LIMIT: u8 = 1;\n\n\n\
             mod inner { fn g() {}  \n#[test] fn nested() {}\n} // the end\n\
             #[cfg(all(test, unix))] use std::fs;\n\n\
             /// The tests.\n#[cfg(test)]\nmod tests { #[test] fn doubles() {} }\n"
        );
    }

    #[test]
    fn a_file_that_does_not_parse_is_left_alone() {
        assert_eq!(splice("fn broken( {", ""), None);
    }
}
