//! Cuts a request's JSON into redacted pieces, and numbers each different piece once.
//!
//! The cuts follow the JSON's structure. So a piece stays the same when an agent moves a
//! `cache_control` mark, or wraps a text in a list of blocks.

use std::collections::HashMap;

use serde_json::Value;

use crate::model::Digest;
use crate::model::redact::Redactor;

/// A string this long is cut off from the JSON around it.
const LONG_STRING: usize = 48;
/// A long string is cut at the first line break after this many bytes, so that a text that grows
/// or changes in one place keeps its other pieces.
const PIECE_BYTES: usize = 1024;

#[derive(Default)]
pub struct Pieces {
    numbers: HashMap<Digest, u32>,
    /// The pieces of each long string, by the digest of the string before its redaction.
    strings: HashMap<Digest, Vec<u32>>,
    /// What was masked in `strings`.
    secrets: Vec<String>,
}

/// One request.
#[derive(Default)]
pub struct Cut {
    pub numbers: Vec<u32>,
    /// The pieces that no earlier request had, in the order of their numbers.
    pub new: Vec<String>,
}

impl Pieces {
    /// How many entries are held in memory.
    pub fn held(&self) -> usize {
        self.numbers.len() + self.strings.len()
    }

    pub fn cut(&mut self, body: &Value, redactor: &Redactor) -> Cut {
        if self.secrets != redactor.secrets() {
            (self.strings, self.secrets) = (HashMap::new(), redactor.secrets().to_vec());
        }
        let mut cutter =
            Cutter { pieces: self, redactor, open: String::new(), cut: Cut::default() };
        cutter.value(body);
        cutter.close();
        cutter.cut
    }
}

struct Cutter<'a> {
    pieces: &'a mut Pieces,
    redactor: &'a Redactor,
    /// The piece that is being written.
    open: String,
    cut: Cut,
}

impl Cutter<'_> {
    fn value(&mut self, value: &Value) {
        match value {
            Value::Object(members) => {
                self.close();
                self.open.push('{');
                for (at, (key, member)) in members.iter().enumerate() {
                    if key == "cache_control" {
                        self.close();
                    }
                    self.open.extend((at > 0).then_some(','));
                    self.string(key);
                    self.open.push(':');
                    self.value(member);
                }
                if !self.open.ends_with(['}', ']']) {
                    self.close();
                }
                self.open.push('}');
            }
            Value::Array(items) => {
                self.open.push('[');
                for (at, item) in items.iter().enumerate() {
                    self.open.extend((at > 0).then_some(','));
                    self.value(item);
                }
                self.open.push(']');
            }
            Value::String(text) => self.string(text),
            Value::Null | Value::Bool(_) | Value::Number(_) => self.open += &value.to_string(),
        }
    }

    /// The whole string is redacted before it is cut, since a secret may have several lines.
    fn string(&mut self, text: &str) {
        if text.len() < LONG_STRING {
            self.open += &Value::from(self.redactor.text(text)).to_string();
            return;
        }
        self.open.push('"');
        self.close();
        let (digest, start) = (Digest::of(text), self.cut.numbers.len());
        if let Some(numbers) = self.pieces.strings.get(&digest) {
            self.cut.numbers.extend(numbers);
        } else {
            let redacted = self.redactor.text(text);
            let mut rest = redacted.as_str();
            while !rest.is_empty() {
                let least = rest.ceil_char_boundary(PIECE_BYTES);
                let end = rest[least..].find('\n').map_or(rest.len(), |at| least + at + 1);
                let quoted = Value::from(&rest[..end]).to_string();
                self.open += &quoted[1..quoted.len() - 1];
                self.close();
                rest = &rest[end..];
            }
            self.pieces.strings.insert(digest, self.cut.numbers[start..].to_vec());
        }
        self.open.push('"');
    }

    fn close(&mut self) {
        if self.open.is_empty() {
            return;
        }
        let (piece, next) = (std::mem::take(&mut self.open), self.pieces.numbers.len() as u32);
        let number = *self.pieces.numbers.entry(Digest::of(&piece)).or_insert(next);
        self.cut.numbers.push(number);
        self.cut.new.extend((number == next).then_some(piece));
    }
}
