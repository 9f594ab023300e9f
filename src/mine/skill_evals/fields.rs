//! A JSON object that remembers which of its keys were read, so that the others can be listed.

use serde_json::{Map, Value};

pub struct Fields<'a> {
    unread: Vec<(&'a str, &'a Value)>,
}

impl<'a> Fields<'a> {
    pub fn of(object: &'a Map<String, Value>) -> Self {
        Self { unread: object.iter().map(|(key, value)| (key.as_str(), value)).collect() }
    }

    /// The value of the first of `keys` that `read` accepts.
    pub fn take<T>(&mut self, keys: &[&str], read: impl Fn(&'a Value) -> Option<T>) -> Option<T> {
        keys.iter().find_map(|key| {
            let at = self.position(key)?;
            read(self.unread[at].1).inspect(|_| _ = self.unread.remove(at))
        })
    }

    pub fn text(&mut self, keys: &[&str]) -> Option<String> {
        self.take(keys, text)
    }

    /// The items under all of `keys`. A value that is no list counts as a list of one.
    pub fn items(&mut self, keys: &[&str]) -> Vec<&'a Value> {
        let values = keys.iter().filter_map(|key| self.take(&[*key], Some));
        let items = values.flat_map(|value| match value {
            Value::Array(items) => items.as_slice(),
            single => std::slice::from_ref(single),
        });
        items.filter(|item| !is_blank(item)).collect()
    }

    pub fn has(&self, keys: &[&str]) -> bool {
        keys.iter().any(|key| self.position(key).is_some())
    }

    fn position(&self, key: &str) -> Option<usize> {
        self.unread.iter().position(|(written, _)| fold(written) == fold(key))
    }

    pub fn unread(self) -> impl Iterator<Item = &'a str> {
        self.unread.into_iter().filter(|(_, value)| !is_blank(value)).map(|(key, _)| key)
    }
}

/// Makes `expectedOutput` and `expected_output` the same word.
pub fn fold(word: &str) -> String {
    word.to_lowercase().replace(['_', '-', ' '], "")
}

/// A string that is not blank, or a number.
pub fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !is_blank(value) => Some(text.trim().replace("\r\n", "\n")),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

pub fn flag(value: &Value) -> Option<bool> {
    value.as_bool().or_else(|| match &*text(value)?.to_lowercase() {
        "true" | "yes" | "1" => Some(true),
        "false" | "no" | "0" => Some(false),
        _ => None,
    })
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(pairs) => pairs.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
