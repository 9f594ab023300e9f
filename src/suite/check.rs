//! The one kind of check, which serves both `checks` and `expect`.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::field::Field;
use super::table::Table;
use crate::model::{Digest, Name, pattern};

/// A default name holds no more of a check's text than this.
const WORDS_IN_A_NAME: usize = 5;
const LONGEST_STEM: usize = 48;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub name: Name,
    #[serde(flatten)]
    pub kind: CheckKind,
    /// The heading, in an instruction file or a skill, of the rule that is checked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub section: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckKind {
    Command(String),
    /// A statement, for a model to judge.
    Judge(String),
    /// A regular expression to find in the final reply.
    Reply(String),
    Skill(String),
    NoSkill(String),
    Tool(String),
    NoTool(String),
}

impl CheckKind {
    /// Its key in a suite.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Command(_) => "command",
            Self::Judge(_) => "judge",
            Self::Reply(_) => "reply",
            Self::Skill(_) => "skill",
            Self::NoSkill(_) => "no_skill",
            Self::Tool(_) => "tool",
            Self::NoTool(_) => "no_tool",
        }
    }

    pub fn text(&self) -> &str {
        let (Self::Command(text)
        | Self::Judge(text)
        | Self::Reply(text)
        | Self::Skill(text)
        | Self::NoSkill(text)
        | Self::Tool(text)
        | Self::NoTool(text)) = self;
        text
    }

    pub fn command(&self) -> Option<&String> {
        if let Self::Command(command) = self { Some(command) } else { None }
    }

    /// Whether the check only forbids something, so that an idle agent is meant to pass.
    pub fn only_forbids(&self) -> bool {
        matches!(self, Self::NoSkill(_) | Self::NoTool(_))
    }

    /// Depends only on the kind and the text, so equal checks of different tasks share a name.
    pub fn default_name(&self) -> Name {
        let (key, text) = (self.key().replace('_', "-"), self.text());
        let is_prose = matches!(self, Self::Command(_) | Self::Judge(_) | Self::Reply(_));
        if let Ok(name) = format!("{key}-{text}").parse()
            && !is_prose
        {
            return name;
        }
        // A pattern's flags and escapes are not words.
        let plain = pattern(r"\(\?[a-z]+\)|\\[a-zA-Z]").replace_all(text, " ");
        let words = plain.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
        let words = [key.as_str()].into_iter().chain(words.take(WORDS_IN_A_NAME));
        let stem = Vec::from_iter(words).join("-").to_ascii_lowercase();
        let name = format!("{stem:.LONGEST_STEM$}-{:.6}", Digest::of(text).short());
        name.parse().expect("letters, digits and dashes make a name")
    }
}

/// A check's name for someone who must not learn what a task expects. A default name quotes its
/// check, and loses those words.
pub fn discreet_name(name: &str) -> Cow<'_, str> {
    static QUOTING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(command|judge|reply)-[a-z0-9-]*-([0-9a-f]{6})$"));
    QUOTING.replace(name, "$1-$2")
}

/// Adds the checks in `list` to `checks`. None may have the name of another, or of one in `others`.
pub(super) fn read_into(checks: &mut Vec<Check>, list: &Field, others: &[Check]) {
    for field in list.items() {
        let Some(check) = field.table(check) else { continue };
        if checks.iter().chain(others).any(|other| other.name == check.name) {
            let message = format!("duplicate check `{}`", check.name);
            field.complain(message, "give each check its own name");
        } else {
            checks.push(check);
        }
    }
}

fn check(table: &mut Table) -> Option<Check> {
    type Reader = fn(&Field) -> Option<CheckKind>;
    const KINDS: [(&str, Reader); 7] = [
        ("command", |field| field.text().map(CheckKind::Command)),
        ("judge", |field| field.prose().map(CheckKind::Judge)),
        ("reply", |field| expression(field).map(CheckKind::Reply)),
        ("skill", |field| skill(field).map(CheckKind::Skill)),
        ("no_skill", |field| skill(field).map(CheckKind::NoSkill)),
        ("tool", |field| tool(field).map(CheckKind::Tool)),
        ("no_tool", |field| tool(field).map(CheckKind::NoTool)),
    ];
    let name = table.optional("name", Field::name);
    let section = table.optional("section", Field::text);
    let given = KINDS.into_iter().filter_map(|(key, read)| Some((key, table.get(key)?, read)));
    let kind = match &Vec::from_iter(given)[..] {
        [(_, field, read)] => read(field)?,
        [] => {
            let hint = "give one of `command`, `judge`, `reply`, `skill`, `no_skill`, `tool` and \
                        `no_tool`";
            table.lacks_one_of(&KINDS.map(|(key, _)| key), hint);
            return None;
        }
        [(first, ..), (_, second, _), ..] => {
            let hint = "a check tests one thing, so start a new item with `- `";
            return second.refuse(format!("the check has `{first}` too"), hint);
        }
    };
    Some(Check { name: name.unwrap_or_else(|| kind.default_name()), kind, section })
}

fn expression(field: &Field) -> Option<String> {
    // A block of YAML ends in a line break, which its author does not mean as part of the pattern.
    let source = field.prose()?.trim_end_matches(['\r', '\n']).to_owned();
    let Err(error) = Regex::new(&source) else { return Some(source) };
    let error = error.to_string();
    let why = error.lines().next_back().unwrap_or_default().trim_start_matches("error: ");
    field.refuse(
        format!("is not a regular expression: {why}"),
        "put `\\` before each of `.+*?()|[]{}^$` that stands for itself, and single quotes around \
         the whole; a `command` can search \"$WFBENCH_REPLY\" in other ways",
    )
}

fn skill(field: &Field) -> Option<String> {
    let text = field.text()?;
    let name = text.trim().trim_start_matches(['/', '$']);
    if name.is_empty() || name.contains(['/', ',', '*']) {
        let hint = "write the `name` in its SKILL.md, and give each skill its own check";
        return field.refuse("is not the name of one skill", hint);
    }
    Some(name.to_owned())
}

fn tool(field: &Field) -> Option<String> {
    let name = field.text()?.trim().to_owned();
    if name.contains(|c: char| !c.is_ascii_alphanumeric() && !"_-.:/*".contains(c)) {
        let hint = "write the name that the transcript shows, with `*` for any letters; a \
                    `command` can search \"$WFBENCH_TRANSCRIPT\" for a call's arguments";
        return field.refuse("is not the name of one tool", hint);
    }
    Some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_stored_as_version_1_stored_it() {
        let stored = r#"{"name":"tidy","command":"true"}"#;
        let check: Check = serde_json::from_str(stored).unwrap();
        assert_eq!(check.kind, CheckKind::Command("true".into()));
        assert_eq!(serde_json::to_string(&check).unwrap(), stored);
    }

    #[test]
    fn default_names_are_readable_and_tell_checks_apart() {
        let name = |kind: fn(String) -> CheckKind, text: &str| kind(text.into()).default_name();
        assert_eq!(&*name(CheckKind::NoSkill, "pdf"), "no-skill-pdf");
        assert!(name(CheckKind::Reply, r"(?i)\b429\b").starts_with("reply-429-"));
        let judged = ["It says that a POST is retried.", "It says that a POST is never retried."];
        let [one, other] = judged.map(|text| name(CheckKind::Judge, text));
        assert!(one.starts_with("judge-it-says-that-a-post-") && one != other);
        assert_eq!(discreet_name(&one), format!("judge-{}", &one[one.len() - 6..]));
        for text in ["日本語", &"x".repeat(500)] {
            assert!(name(CheckKind::Reply, text).len() < 60);
        }
    }
}
