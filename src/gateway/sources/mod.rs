//! Divides a request by where its text came from, and a request's cost in the same way.
//!
//! `walk` reads the request's structure, which shows tools, their results and the model's turns.
//! `frames` reads the marks that agents put around instructions, skills and hooks within a text.
//! `tokens` estimates sizes, and `cost` prices each part by its place in the provider's cache.

mod cost;
mod frames;
mod landmarks;
#[cfg(test)]
mod tests;
pub mod tokens;
mod walk;

use std::collections::HashMap;

use serde_json::Value;

use super::dialect::Dialect;
use crate::model::source::Source;
use crate::model::{Digest, Hasher};
pub use cost::RequestCost;
use frames::Setting;
pub use landmarks::Landmarks;

/// The most texts whose parts are remembered.
const MAX_REMEMBERED: usize = 20_000;
/// Longer than any path. Each part holds a copy of its source's name.
const MAX_NAME_BYTES: usize = 4096;

/// A stretch of a request that has one source.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub source: Source,
    /// An estimate.
    pub tokens: f64,
}

#[derive(Debug, Default)]
pub struct Split {
    /// In the order in which the provider caches them. A source may have several.
    pub parts: Vec<Part>,
    /// The request continues a conversation that the provider holds, so the parts are only its end.
    pub continues: bool,
}

impl Split {
    fn add(&mut self, source: &Source, tokens: f64) {
        match self.parts.last_mut() {
            Some(last) if last.source == *source => last.tokens += tokens,
            _ if tokens > 0.0 => self.parts.push(Part { source: source.clone(), tokens }),
            _ => {}
        }
    }
}

/// A name that a request gives to a tool, a file or a server.
fn bounded(name: &str) -> String {
    name[..name.floor_char_boundary(MAX_NAME_BYTES)].to_owned()
}

/// Splits the requests of one arm on one task.
pub struct Splitter {
    landmarks: Landmarks,
    /// Each request repeats the one before it, so most texts have been read already.
    remembered: HashMap<Digest, Vec<Part>>,
}

impl Splitter {
    pub fn new(landmarks: Landmarks) -> Self {
        Self { landmarks, remembered: HashMap::new() }
    }

    /// Any JSON will do. What is not understood goes to `other`.
    pub fn split(&mut self, dialect: Dialect, body: &Value) -> Split {
        if self.remembered.len() > MAX_REMEMBERED {
            self.remembered.clear();
        }
        walk::request(self, dialect, body)
    }

    /// The parts of a text that belongs to `owner`, except where it is marked otherwise.
    fn text(&mut self, text: &str, owner: &Source, setting: Setting) -> &[Part] {
        let mut key = Hasher::default();
        key.field(owner.to_string()).field([setting as u8]).field(text);
        self.remembered.entry(key.finish()).or_insert_with(|| {
            let stretches = frames::divide(text, owner, setting, &self.landmarks).into_iter();
            stretches.map(|(source, text)| Part { source, tokens: tokens::in_text(text) }).collect()
        })
    }
}
