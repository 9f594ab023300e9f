//! Finds the private parts of a fix. Another right fix need not have them.

use std::sync::LazyLock;

use regex::Regex;

use crate::mine::change::{Change, File};
use crate::mine::source::definitions::{Definition, definitions_in};
use crate::mine::source::tokens::{Names, identifiers, masked, names};
use crate::model::pattern;
use crate::task::languages::Language;
use crate::task::languages::syntax::{CallersDependOn, has_underscore};

/// A line that declares a field or a constant. The group is its name.
static MEMBER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:(?:pub(?:\([^)]*\))?|const|static|var)\s+)*(\w+)(?::|\s+[\w\[*=])")
});

#[derive(Debug, Default)]
pub struct Internals {
    /// The private names that the fix invents, or whose signatures it changes.
    pub invented: Names,
    /// The private definitions that were there before, and that the fix edits or removes.
    pub edited: Names,
}

impl Internals {
    /// `new_words` are the words of the fix and its tests that the parent does not contain.
    pub fn of(change: &Change, new_words: &Names) -> Self {
        let (mut old, mut new) = (Vec::new(), Vec::new());
        let mut internals = Self::default();
        for file in change.sources() {
            old.extend(definitions_in(&file.path, &file.text.before));
            let found = definitions_in(&file.path, &file.text.after);
            internals.invented.extend(&private_members(file, &found) & new_words);
            new.extend(found.into_iter().map(|found| (found, file)));
            let stem = file.path.file_stem().unwrap_or_default().to_string_lossy();
            if file.is_new && has_underscore(&stem) {
                internals.invented.insert(stem.into_owned());
            }
        }

        let tested_before: Names = change.test_edits().flat_map(|it| names(&it.before)).collect();
        for (found, file) in new.iter().filter(|(found, _)| found.is_private) {
            let mut earlier = old.iter().filter(|old| old.name == found.name).peekable();
            let is_invented = match earlier.peek() {
                None => !tested_before.contains(&found.name),
                Some(_) => earlier.all(|old| breaks_callers(old, found, file)),
            };
            internals.invented.extend(is_invented.then(|| found.name.clone()));
        }
        let is_kept = |old: &Definition| new.iter().any(|(found, _)| found.text == old.text);
        let edited = old.iter().filter(|old| old.is_private && !is_kept(old));
        internals.edited = edited.map(|old| old.name.clone()).collect();

        // A test that uses one of these names may mean the public thing, or a helper of its own.
        let in_tests = change.test_sources().flat_map(|(path, it)| definitions_in(path, &it.after));
        let public = new.into_iter().map(|(found, _)| found).filter(|found| !found.is_private);
        for Definition { name, .. } in public.chain(in_tests) {
            internals.invented.remove(&name);
            internals.edited.remove(&name);
        }
        let tests: String = change.test_sources().map(|(_, it)| masked(&it.after)).collect();
        internals.invented.retain(|name| has_underscore(name) || !declares(&tests, name));
        internals
    }
}

/// Whether `code` has a local variable or a field of this name.
fn declares(code: &str, name: &str) -> bool {
    let variable = format!(r"(?:(?:let|mut|var|for) )*(?:\w+, )*{name}(?:, \w+)* :?= ");
    let declaration = format!(r"(?m)^\s*(?:{variable}|{name} +[\w\[*])");
    code.contains(name) && pattern(&declaration).is_match(code)
}

/// Whether a call that is written for `new` may not work with `old`.
fn breaks_callers(old: &Definition, new: &Definition, file: &File) -> bool {
    match Language::of(&file.path).syntax.callers_depend_on {
        _ if !new.is_function() => false,
        CallersDependOn::WholeSignature => old.signature != new.signature,
        _ => old.signature.matches(',').count() != new.signature.matches(',').count(),
    }
}

/// The private fields, attributes and constants of a file.
fn private_members(file: &File, definitions: &[Definition]) -> Names {
    let is_private = Language::of(&file.path).syntax.is_private;
    let can_hold_members = |line: usize| {
        let mut around = definitions.iter().filter(|found| found.lines.contains(&line));
        !around.any(|found| found.is_function() || found.shares_its_visibility())
    };
    let code = masked(&file.text.after);
    let declared = code.lines().map(str::trim).enumerate().filter_map(|(at, line)| {
        let name = MEMBER.captures(line)?.get(1)?.as_str();
        (is_private(name, line) && can_hold_members(at)).then(|| name.to_owned())
    });
    let marked = identifiers(&file.text.after).into_iter().filter(|name| has_underscore(name));
    declared.chain(marked).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn internals(path: &'static str, before: &str, after: &str) -> [String; 2] {
        let change = Change::of(&[(path, before, after)]);
        let found = Internals::of(&change, &(&names(after) - &names(before)));
        [found.invented, found.edited].map(|names| Vec::from_iter(names).join(" "))
    }

    #[test]
    fn each_language_says_what_is_private() {
        let before = "def _old(a):\n    pass\ndef _same():\n    pass\n";
        let after = "def _old(a):\n    self._seen = a.__len__()\ndef _same():\n    pass\ndef _new():\n    pass\n";
        assert_eq!(internals("a.py", before, after), ["_new _seen", "_old"]);

        let before = "type Route struct {\n}\nfunc (r *Route) add(a int) {\n}\n";
        let after = "type Route struct {\n\tchain []int\n\tName string\n}\n\
                     func (r *Route) add(a uint) {\n\tlocal := 1\n}\nfunc Use() {\n}\n";
        assert_eq!(internals("a.go", before, after), ["add chain", "add"]);

        let after = "pub struct Lru {\n    hits: u8,\n    pub size: u8,\n}\npub enum Error {\n    Bad {\n        start: u8,\n    },\n}\n\
                     impl Drop for Lru {\n    fn drop(&mut self) {}\n}\npub(crate) fn evict() {}\n";
        assert_eq!(internals("a.rs", "pub struct Lru {}", after), ["evict hits", ""]);
    }
}
