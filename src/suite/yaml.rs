//! Parses YAML into a tree that records line numbers, with aliases and merge keys resolved.
//!
//! Scalars stay text, because the meaning of `010` or `no` depends on the key.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use serde_saphyr::granit_parser::{ErrorKind, Event, Options, Parser, ScalarStyle, ScanError, Tag};

use crate::model::codes::{self, Code};
use crate::model::{Error, text};

const MAX_DEPTH: usize = 64;
/// The size of the tree with every alias written out.
const MAX_EXPANDED_BYTES: u64 = 64 << 20;
/// What each value adds to that size beside its text, so that empty values count too.
const BYTES_PER_VALUE: u64 = 32;

#[derive(Clone, Debug)]
pub struct Node {
    pub line: usize,
    pub value: Rc<Value>,
    /// The comment that ended this unquoted text, with the spaces before its `#`.
    pub comment: Option<Rc<str>>,
}

impl Node {
    fn new(line: usize, value: Value) -> Self {
        Self { line, value: value.into(), comment: None }
    }
}

#[derive(Debug)]
pub enum Value {
    Null,
    Text(String),
    List(Vec<Node>),
    Map(Vec<Pair>),
}

#[derive(Clone, Debug)]
pub struct Pair {
    pub key: String,
    /// The key's line.
    pub line: usize,
    pub node: Node,
}

/// An error and its line.
pub type Located = (usize, Error);

/// The tree, and the faults that did not stop it from being built.
pub fn parse(source: &str) -> Result<(Node, Vec<Located>), Located> {
    build(source, Builder::default())
}

/// The same for a JSON file. JSON is YAML, but YAML would read a `//` comment as a value.
pub fn parse_json(source: &str) -> Result<(Node, Vec<Located>), Located> {
    build(source, Builder { is_json: true, ..Builder::default() })
}

fn build(source: &str, mut builder: Builder) -> Result<(Node, Vec<Located>), Located> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    for event in Parser::new_from_str_with_options(source, options) {
        let (event, span) = event.map_err(|error| explain(&error, source))?;
        let rest = span.end.byte_offset().and_then(|end| source.get(end..)).unwrap_or_default();
        builder.take(event, span.start.line(), rest)?;
    }
    Ok((builder.root.unwrap_or_else(|| Node::new(1, Value::Null)), builder.faults))
}

/// The comment that `rest` starts with, if there is one.
fn leading_comment(rest: &str) -> Option<Rc<str>> {
    let is_comment = rest.trim_start_matches([' ', '\t']).starts_with('#');
    is_comment.then(|| rest.lines().next().unwrap_or(rest).into())
}

#[derive(Default)]
struct Builder {
    is_json: bool,
    open: Vec<Collection>,
    /// Each anchor's node and its expanded size.
    anchors: HashMap<usize, (Node, u64)>,
    expanded: u64,
    root: Option<Node>,
    faults: Vec<Located>,
}

struct Collection {
    line: usize,
    anchor: usize,
    expanded_before: u64,
    items: Vec<Node>,
}

impl Builder {
    /// `rest` is the source after the event.
    fn take(&mut self, event: Event, line: usize, rest: &str) -> Result<(), Located> {
        self.refuse_custom_tag(event.tag(), line);
        let expanded_before = self.expanded;
        match event {
            Event::Scalar { value, style, anchor_id, .. } => {
                self.grow(value.len() as u64, line)?;
                let is_plain = matches!(style, ScalarStyle::Plain { .. });
                if is_plain && self.is_json && (value.contains("//") || value.contains("/*")) {
                    return Err(syntax(line, "JSON has no comments", "remove the comment"));
                }
                let is_null = is_plain && matches!(&*value, "" | "~" | "null" | "Null" | "NULL");
                let value = if is_null { Value::Null } else { Value::Text(value.into_owned()) };
                let comment = is_plain.then(|| leading_comment(rest)).flatten();
                self.add(Node { comment, ..Node::new(line, value) }, anchor_id, expanded_before)
            }
            Event::Alias { anchor_id, .. } => {
                let Some((node, size)) = self.anchors.get(&anchor_id).cloned() else {
                    let hint = "an alias may only follow the end of what its anchor marks";
                    return Err(syntax(line, "an alias refers to itself", hint));
                };
                self.grow(size, line)?;
                self.add(node, 0, expanded_before)
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                if self.open.len() == MAX_DEPTH {
                    return Err(too_deep(line));
                }
                self.open.push(Collection {
                    line,
                    anchor: anchor_id,
                    expanded_before,
                    items: vec![],
                });
                self.grow(0, line)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let closed = self.open.pop().expect("the parser pairs starts with ends");
                let value = match event {
                    Event::SequenceEnd { .. } => Value::List(closed.items),
                    _ => Value::Map(self.pair_up(&closed.items)),
                };
                self.add(Node::new(closed.line, value), closed.anchor, closed.expanded_before)
            }
            _ => Ok(()),
        }
    }

    /// Unquoted, `! grep x` is a tag and a command with the opposite meaning.
    fn refuse_custom_tag(&mut self, tag: Option<&Tag>, line: usize) {
        if let Some(tag) = tag.filter(|tag| !tag.is_yaml_core_schema()) {
            let message = format!("`{}` starts a YAML tag, and suites have none", tag.original());
            self.faults.push(syntax(line, &message, "put quotes around text that starts with `!`"));
        }
    }

    fn grow(&mut self, bytes: u64, line: usize) -> Result<(), Located> {
        self.expanded += BYTES_PER_VALUE + bytes;
        if self.expanded <= MAX_EXPANDED_BYTES {
            return Ok(());
        }
        let limit = text::size(MAX_EXPANDED_BYTES);
        let message = format!("with its aliases written out, the file passes the limit of {limit}");
        Err(fault(&codes::FILE_TOO_LARGE, line, &message, "look for aliases of lists of aliases"))
    }

    fn add(&mut self, node: Node, anchor: usize, expanded_before: u64) -> Result<(), Located> {
        if anchor != 0 {
            self.anchors.insert(anchor, (node.clone(), self.expanded - expanded_before));
        }
        match self.open.last_mut() {
            Some(parent) => parent.items.push(node),
            // A stray `---` at either end of the file makes an empty document.
            None if matches!(*node.value, Value::Null) => {}
            None if self.root.is_none() => self.root = Some(node),
            None => {
                let hint = "remove the `---` above it: a suite is one document";
                return Err(syntax(node.line, "a second YAML document starts here", hint));
            }
        }
        Ok(())
    }

    /// A mapping's own keys win over merged ones, and earlier merged ones over later.
    fn pair_up(&mut self, items: &[Node]) -> Vec<Pair> {
        let (mut pairs, mut merged) = (Vec::new(), Vec::new());
        let mut lines = HashMap::new();
        for [key, node] in items.as_chunks().0 {
            let line = key.line;
            let Value::Text(key) = &*key.value else {
                let hint =
                    "put quotes around text that starts with `{` or `[`, as in \"{{prompt}}\"";
                self.faults.push(syntax(line, "a key must be text", hint));
                continue;
            };
            if key == "<<" {
                merged.extend(self.merged(node, line));
            } else if let Some(first) = lines.insert(key, line) {
                let message = format!("duplicate key `{key}`: line {first} has it too");
                self.faults.push(fault(&codes::SUITE_INVALID, line, &message, "keep one of them"));
            } else {
                pairs.push(Pair { key: key.clone(), line, node: node.clone() });
            }
        }
        let mut seen: HashSet<&String> = lines.into_keys().collect();
        let inherited = merged.into_iter().filter(|pair: &&Pair| seen.insert(&pair.key));
        inherited.cloned().chain(pairs).collect()
    }

    fn merged<'a>(&mut self, node: &'a Node, line: usize) -> Vec<&'a Pair> {
        let sources = match &*node.value {
            Value::List(sources) => sources,
            _ => std::slice::from_ref(node),
        };
        let mut pairs = Vec::new();
        for source in sources {
            match &*source.value {
                Value::Map(more) => pairs.extend(more),
                _ => self.faults.push(syntax(
                    line,
                    "`<<` can merge only mappings",
                    "write `<<: *name`, where `&name` marks a mapping",
                )),
            }
        }
        pairs
    }
}

fn explain(error: &ScanError, source: &str) -> Located {
    let line = error.marker().line();
    let is_tabbed = |text: &str| text[..text.len() - text.trim_start().len()].contains('\t');
    let has_no_break_space = |text: &str| text.contains('\u{a0}');
    let hint = match error.kind() {
        ErrorKind::RecursionLimitExceeded => return too_deep(line),
        _ if source.lines().nth(line.saturating_sub(1)).is_some_and(is_tabbed) => {
            return syntax(line, "a tab indents this line", "YAML indents with spaces only");
        }
        _ if source.lines().take(line).skip(line.saturating_sub(2)).any(has_no_break_space) => {
            "this line or the one before holds a no-break space, perhaps copied from a web page. Retype its spaces"
        }
        ErrorKind::UnknownAnchor => {
            "define `&name` above `*name`; quote a glob that starts with `*`"
        }
        ErrorKind::MappingValueNotAllowed | ErrorKind::InvalidColonPlacement => {
            "put quotes around text that holds `: `, and line this key up with its neighbours"
        }
        ErrorKind::UnknownQuotedScalarEscape => "use single quotes around text with a backslash",
        ErrorKind::InvalidTrailingDoubleQuotedScalar
        | ErrorKind::InvalidTrailingSingleQuotedScalar => {
            "text that starts with a quote must end there; write a command as a `|` block"
        }
        _ => "check the indentation, quotes and brackets on this line and the one before",
    };
    syntax(line, &format!("not valid YAML: {}", error.info()), hint)
}

fn too_deep(line: usize) -> Located {
    let message = format!("the nesting passes the limit of {MAX_DEPTH} levels");
    fault(&codes::FILE_TOO_LARGE, line, &message, "look for brackets that are never closed")
}

fn syntax(line: usize, message: &str, hint: &str) -> Located {
    fault(&codes::SUITE_SYNTAX, line, message, hint)
}

fn fault(code: &'static Code, line: usize, message: &str, hint: &str) -> Located {
    (line, Error::new(code, message).hint(hint))
}
