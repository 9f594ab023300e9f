//! A mapping with fixed keys. The valid keys are the ones that its reader asks for.

use super::field::Field;
use super::suggest;

pub struct Table<'a> {
    field: Field<'a>,
    known: Vec<&'static str>,
    missing: Vec<(&'static str, &'static str)>,
    is_allowed: fn(&str, &Field) -> bool,
}

impl<'a> Table<'a> {
    pub(super) fn new(field: &Field<'a>) -> Option<Self> {
        // This reports a value that is not a mapping.
        field.entries();
        let (known, missing) = (Vec::new(), Vec::new());
        let table = Self { field: field.clone(), known, missing, is_allowed: |_, _| false };
        (field.is_mapping() || field.is_null()).then_some(table)
    }

    /// The mapping itself, for a fault that is not about a single key.
    pub fn field(&self) -> &Field<'a> {
        &self.field
    }

    /// Accepts each unknown key for which `is_allowed` is true.
    pub fn spare(&mut self, is_allowed: fn(&str, &Field) -> bool) {
        self.is_allowed = is_allowed;
    }

    /// A key's value, even if that is null.
    pub fn written(&mut self, key: &'static str) -> Option<Field<'a>> {
        if !self.known.contains(&key) {
            self.known.push(key);
        }
        self.field.peek(key)
    }

    /// A key's value. Null counts as absent.
    pub fn get(&mut self, key: &'static str) -> Option<Field<'a>> {
        self.written(key).filter(|field| !field.is_null())
    }

    pub fn optional<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(&Field<'a>) -> Option<T>,
    ) -> Option<T> {
        read(&self.get(key)?)
    }

    /// `hint` says what to add if the key is missing.
    pub fn required<T>(
        &mut self,
        key: &'static str,
        hint: &'static str,
        read: impl FnOnce(&Field<'a>) -> Option<T>,
    ) -> Option<T> {
        let field = self.get(key);
        if field.is_none() {
            self.lacks(key, hint);
        }
        read(&field?)
    }

    pub fn lacks(&mut self, key: &'static str, hint: &'static str) {
        self.missing.push((key, hint));
    }

    /// Reports that the mapping has none of `keys`, unless one of them was only misspelt.
    pub fn lacks_one_of(&self, keys: &[&str], hint: &str) {
        let is_misspelt = |key| !keys.contains(&key) && suggest::closest(key, keys).is_some();
        if !self.field.entries().into_iter().any(|(key, _)| is_misspelt(key)) {
            self.field.complain("does not say what to check", hint);
        }
    }

    /// Replaces an inherited value if the key is written. Null clears it.
    pub fn replace<T>(
        &mut self,
        key: &'static str,
        inherited: &mut Option<T>,
        read: impl FnOnce(&Field<'a>) -> Option<T>,
    ) {
        if let Some(field) = self.written(key) {
            *inherited = if field.is_null() { None } else { read(&field) };
        }
    }

    /// Replaces a default if the key has a value.
    pub fn set<T>(
        &mut self,
        key: &'static str,
        default: &mut T,
        read: impl FnOnce(&Field<'a>) -> Option<T>,
    ) {
        if let Some(value) = self.optional(key, read) {
            *default = value;
        }
    }

    pub fn list<T>(
        &mut self,
        key: &'static str,
        read: impl FnMut(&Field<'a>) -> Option<T>,
    ) -> Vec<T> {
        self.get(key).map(|field| field.list(read)).unwrap_or_default()
    }

    /// Reports the unknown keys, and each missing key that was not simply misspelt.
    pub(super) fn finish(mut self) {
        for (key, value) in self.field.entries() {
            if self.known.contains(&key)
                || self.field.has_too_many_errors()
                || (self.is_allowed)(key, &value)
            {
                continue;
            }
            let meant = suggest::closest(key, &self.known);
            self.missing.retain(|(missing, _)| Some(*missing) != meant);
            value.complain(format!("unknown key `{key}`"), suggest::hint(key, &self.known));
        }
        for (key, hint) in self.missing {
            self.field.complain(format!("`{key}` is missing"), hint);
        }
    }
}
