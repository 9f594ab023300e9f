//! The names that only someone who has read the code would use.

use std::sync::LazyLock;

use regex::Regex;

use crate::mine::change::Change;
use crate::mine::paths::Role;
use crate::mine::source::tokens::{Names, identifiers, masked, strings, words};
use crate::model::pattern;

/// A name that cannot be taken for a word of prose.
static CODE_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"[^\W_]_|[a-z][A-Z]"));
/// Such a name that is not a product's or an error's either, even if no changed file holds it.
static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^_*[a-z][a-z\d]*(?:_[a-z\d_]*|(?:[A-Z][a-z\d]{2,})+_?)$"));
static CONSTANT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b([A-Z]{4,})(?:: [^=\n]+|\[\])? :?= "));

/// Parts of any code, for which prose has a word.
const PARTS: [&str; 6] = ["regex", "regexes", "regexp", "lookahead", "lookbehind", "helper"];

/// The names of the code that neither the tests nor the documents use.
#[derive(Clone, Debug)]
pub struct InnerNames {
    in_changed_files: Names,
    outer: Names,
}

impl InnerNames {
    pub fn of(change: &Change) -> Self {
        let mut in_changed_files = Names::new();
        for file in change.sources().filter(|file| file.is_source()) {
            let code = masked(&file.text.before);
            let constants = CONSTANT.captures_iter(&code).map(|found| found[1].to_owned());
            let names = words(&code).filter(|name| CODE_NAME.is_match(name));
            in_changed_files.extend(names.map(str::to_owned).chain(constants));
        }
        let documents = change.with(Role::Changelog).chain(change.with(Role::Other));
        let documented = documents.flat_map(|file| &file.text.additions).map(String::as_str);
        let quoted = change.test_edits().flat_map(|edit| strings(&edit.after));
        let mut outer: Names =
            documented.chain(quoted).flat_map(words).map(str::to_owned).collect();
        outer.extend(change.test_edits().flat_map(|edit| identifiers(&edit.after)));
        Self { in_changed_files, outer }
    }

    pub fn contains(&self, name: &str) -> bool {
        (self.in_changed_files.contains(name)
            || VARIABLE.is_match(name)
            || PARTS.contains(&&*name.to_lowercase()))
            && !self.outer.contains(name)
    }
}
