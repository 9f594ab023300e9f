//! The topics of `wfbench explain`: error codes, the error kinds of rows, and the statuses of
//! `check`.

mod results;

use std::fmt;

use serde::Serialize;

use super::text::wrap;
use crate::model::{Error, Result, codes};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Family {
    Error,
    ErrorKind,
    CheckStatus,
}

#[derive(Clone, Debug, Serialize)]
pub struct Topic {
    code: String,
    family: Family,
    /// The exit code of a command that fails with this error.
    exit: Option<u8>,
    meaning: &'static str,
    when: &'static str,
    fix: &'static str,
}

pub fn all() -> Vec<Topic> {
    let errors = codes::all().into_iter().map(|code| Topic {
        code: code.name.to_owned(),
        family: Family::Error,
        exit: Some(code.exit as u8),
        meaning: code.meaning,
        when: code.when,
        fix: code.fix,
    });
    errors.chain(results::error_kinds()).chain(results::check_statuses()).collect()
}

/// What a row's error kind means, in one sentence.
pub fn meaning_of(kind: &str) -> Option<&'static str> {
    results::error_kinds().find(|topic| topic.code == kind).map(|topic| topic.meaning)
}

/// The topics with this name. Two families may share a name. `asked` may be pasted as printed, such
/// as `error[code]:`.
pub fn find(asked: &str) -> Result<Vec<Topic>> {
    let name = asked.trim().to_lowercase().replace(['_', ' '], "-");
    let name = name.trim_start_matches("error[").trim_matches(['[', ']', ':', '`', '"']);
    let (found, others): (Vec<_>, Vec<_>) = all().into_iter().partition(|topic| topic.code == name);
    if !found.is_empty() {
        return Ok(found);
    }
    let error = Error::new(&codes::UNKNOWN_CODE, format!("there is no code {asked:?}"));
    Err(match closest(name, &others) {
        Some(code) => error.hint(format!("did you mean `{code}`?")),
        None => error.hint("`wfbench explain` lists them all"),
    })
}

/// The most similar code, among those that look like a typo of `name` or that contain it.
fn closest<'a>(name: &str, topics: &'a [Topic]) -> Option<&'a str> {
    let likeness = |code: &str| strsim::normalized_damerau_levenshtein(name, code);
    topics
        .iter()
        .map(|topic| topic.code.as_str())
        .filter(|code| likeness(code) >= 0.65 || (name.len() >= 3 && code.contains(name)))
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

/// One line for each topic, under its family's heading.
pub fn index(topics: &[Topic]) -> String {
    let width = topics.iter().map(|topic| topic.code.len()).max().unwrap_or(0);
    let mut index = String::new();
    for family in topics.chunk_by(|a, b| a.family == b.family) {
        index += match family[0].family {
            Family::Error => "Errors\n",
            Family::ErrorKind => "Why a cell is not resolved (a row's error_kind)\n",
            Family::CheckStatus => "Statuses of `wfbench check`\n",
        };
        for topic in family {
            index += &wrap(&format!("  {:width$}  ", topic.code), topic.meaning);
        }
        index.push('\n');
    }
    index + "`wfbench explain CODE` says when that code occurs and what to do.\n"
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.family, self.exit) {
            (_, Some(exit)) => writeln!(f, "{} (an error; exit code {exit})\n", self.code)?,
            (Family::CheckStatus, _) => writeln!(f, "{} (a status of `check`)\n", self.code)?,
            _ => writeln!(f, "{} (a row's error_kind)\n", self.code)?,
        }
        [("Meaning: ", self.meaning), ("When:    ", self.when), ("Fix:     ", self.fix)]
            .iter()
            .try_for_each(|(label, text)| f.write_str(&wrap(label, text)))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_code_is_found_as_people_paste_it() {
        for asked in ["disk-full", "DISK_FULL", "error[disk-full]:", " `disk-full` ", "disk full"] {
            assert_eq!(find(asked).unwrap()[0].code, "disk-full", "{asked}");
        }
    }

    #[test]
    fn a_typo_or_a_fragment_gets_a_suggestion_and_nonsense_does_not() {
        let hint = |asked| find(asked).unwrap_err().hint.unwrap();
        assert_eq!(hint("dsik-full"), "did you mean `disk-full`?");
        assert_eq!(hint("no-work"), "did you mean `no-work-produced`?");
        assert!(hint("zzzzzz").contains("lists them all"));
        assert!(hint("").contains("lists them all"));
    }

    #[test]
    fn no_two_errors_share_a_code() {
        let mut seen = BTreeSet::new();
        for code in codes::all() {
            assert!(seen.insert(code.name), "{} is declared twice", code.name);
        }
    }
}
