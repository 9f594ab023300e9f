//! The YAML at the head of a skill or a rule.

use crate::suite::yaml::{self, Value};

#[derive(Clone, Debug, Default)]
pub struct FrontMatter {
    pub name: Option<String>,
    pub description: Option<String>,
    /// If set, only a prompt can call the skill. The model is not told about it.
    pub disable_model_invocation: bool,
    /// If set, the skill or rule is loaded only when the agent touches certain paths.
    pub has_paths: bool,
}

impl FrontMatter {
    /// The front matter of `text`, and the body after it.
    pub fn split(text: &str) -> (Self, &str) {
        let text = text.trim_start_matches('\u{feff}').trim_start();
        let Some((head, body)) = text.strip_prefix("---").and_then(|it| it.split_once("\n---"))
        else {
            return (Self::default(), text);
        };
        let document = yaml::parse(head).ok().filter(|(_, faults)| faults.is_empty());
        let value = |key: &str| match document.as_ref().map(|(root, _)| &*root.value) {
            Some(Value::Map(pairs)) => match &*pairs.iter().find(|it| it.key == key)?.node.value {
                Value::Null => None,
                Value::Text(text) => Some(text.trim().to_owned()),
                Value::List(_) | Value::Map(_) => Some(line_value(head, key).unwrap_or_default()),
            },
            _ => line_value(head, key),
        };
        let is_true = |flag: String| {
            let word = flag.split_whitespace().next().unwrap_or_default().to_lowercase();
            ["true", "yes", "y", "on"].contains(&&*word)
        };
        let front = Self {
            name: value("name"),
            description: value("description"),
            disable_model_invocation: value("disable-model-invocation").is_some_and(is_true),
            has_paths: value("paths").is_some(),
        };
        (front, body)
    }
}

/// The rest of the line `key: …`. People write `description: Use when: …`, which is invalid YAML
/// that agents accept.
fn line_value(head: &str, key: &str) -> Option<String> {
    let value = head.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
    Some(value.trim().trim_matches(['"', '\'']).to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn front(head: &str) -> FrontMatter {
        FrontMatter::split(&format!("---\n{head}\n---\nBody")).0
    }

    #[test]
    fn descriptions_are_read_as_people_write_them() {
        for (head, expected) in [
            ("description: Fix bugs", "Fix bugs"),
            ("name: fix\r\ndescription: >\r\n  Fix\r\n  bugs\r", "Fix bugs"),
            ("description: Use when: a test fails", "Use when: a test fails"),
        ] {
            assert_eq!(front(head).description.unwrap(), expected);
        }
        assert_eq!(FrontMatter::split("No front matter").0.description, None);
    }

    #[test]
    fn a_flag_counts_only_where_it_is_a_key() {
        for (head, is_set) in [
            ("disable-model-invocation: true", true),
            ("disable-model-invocation:   True # for now", true),
            ("description: Use when: asked\ndisable-model-invocation: true", true),
            ("# disable-model-invocation: true", false),
            ("description: Use when: asked\n# disable-model-invocation: true", false),
            ("description: 'Never set disable-model-invocation: true'", false),
        ] {
            assert_eq!(front(head).disable_model_invocation, is_set, "{head}");
        }
    }
}
