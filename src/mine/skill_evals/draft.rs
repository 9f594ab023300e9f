//! Names the imported tasks, and writes them as a suite for people to read and edit.

use std::collections::BTreeSet;
use std::path::Path;

use super::expectation::Expectation;
use super::find::Skill;
use super::inputs::Request;
use crate::agent;
use crate::mine::draft::{printable, scalar};
use crate::mine::starter::path_from;
use crate::suite::{CheckKind, Cli};

const JUDGE: &str = "claude-haiku-4-5";
const LONGEST_PART_OF_AN_ID: usize = 50;

/// What a suite asks.
#[derive(Clone, Copy, PartialEq)]
pub enum Question {
    Helps,
    Fires,
}

impl Question {
    pub fn text(self) -> &'static str {
        match self {
            Self::Helps => "Does the agent do better with the skill than without?",
            Self::Fires => "Does the skill fire when it should, and only then?",
        }
    }
}

#[derive(Clone)]
pub struct Draft {
    pub id: String,
    /// The file and the entry that it was made from.
    pub origin: String,
    pub class: Option<String>,
    pub request: Request,
    /// A comment above `expect`.
    pub remark: Option<String>,
    pub expect: Vec<Expectation>,
}

/// The tasks of one suite.
#[derive(Default)]
pub struct Drafts {
    tasks: Vec<Draft>,
    ids: BTreeSet<String>,
}

impl Drafts {
    /// The id comes from the first of `names` that has plain letters. A task that is there already
    /// would count twice as evidence, so the error is that task's id.
    pub fn add<'a>(
        &mut self,
        draft: Draft,
        prefix: &str,
        names: impl IntoIterator<Item = &'a str>,
    ) -> Result<&Draft, String> {
        let is_same = |it: &&Draft| it.request == draft.request && it.expect == draft.expect;
        if let Some(first) = self.tasks.iter().find(is_same) {
            return Err(first.id.clone());
        }
        let name = names.into_iter().map(slug).find(|it| it.contains(char::is_alphabetic));
        let (prefix, name) = (slug(prefix) + "-", name.unwrap_or_default());
        let stem = format!("{prefix}{}", name.strip_prefix(&prefix).unwrap_or(&name));
        let stem = stem.trim_matches('-');
        let numbered = (2..).map(|number| format!("{stem}-{number}"));
        let mut ids = [stem.to_owned()].into_iter().chain(numbered);
        let id = ids.find(|id| self.ids.insert(id.clone())).unwrap_or_default();
        Ok(self.tasks.push_mut(Draft { id, ..draft }))
    }

    /// The id of a task that wants a skill to fire where `draft` does not, or the reverse.
    pub fn contradicted_by(&self, draft: &Draft) -> Option<&str> {
        let opposite = |it: &Expectation| match it.kind.clone() {
            CheckKind::Skill(name) => Some(Expectation::of(CheckKind::NoSkill(name))),
            CheckKind::NoSkill(name) => Some(Expectation::of(CheckKind::Skill(name))),
            _ => None,
        };
        let mut alike = self.tasks.iter().filter(|task| task.request == draft.request);
        let denies = |task: &&Draft| {
            draft.expect.iter().filter_map(opposite).any(|it| task.expect.contains(&it))
        };
        alike.find(denies).map(|task| task.id.as_str())
    }

    pub fn into_vec(self) -> Vec<Draft> {
        self.tasks
    }
}

fn slug(text: &str) -> String {
    let text = text.to_ascii_lowercase().replace(['\'', '’'], "");
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let slug = format!("{:.LONGEST_PART_OF_AN_ID$}", Vec::from_iter(words).join("-"));
    slug.trim_end_matches('-').to_owned()
}

/// The text of a suite file that will lie in `folder`.
pub fn suite(question: Question, skills: &[Skill], tasks: &[Draft], folder: &Path) -> String {
    let path = |path: &Path| scalar(&path_from(folder, path));
    let skills = match skills {
        [only] => format!(" [{}]\n", path(&only.folder)),
        all => {
            all.iter().fold("\n".into(), |list, it| format!("{list}      - {}\n", path(&it.folder)))
        }
    };
    let mut checks = tasks.iter().flat_map(|task| &task.expect);
    let judge = match checks.any(|it| matches!(it.kind, CheckKind::Judge(_))) {
        true => format!(
            "\n# The judge reads the prompt, the patch and the final reply. It does not see the \
             agent's steps,\n# the input files, or the content of a binary file.\n\
             judge: {{model: {JUDGE}}}\n"
        ),
        false => String::new(),
    };
    let arms = match question {
        Question::Helps => format!("  without-skill: {{}}\n  with-skill:\n    skills:{skills}"),
        Question::Fires => format!(
            "  with-skill:\n    skills:{skills}  \
             # To compare two descriptions, add an arm with an edited copy of the skill.\n"
        ),
    };
    let tasks = Vec::from_iter(tasks.iter().map(|task| task.yaml(folder))).join("\n");
    format!(
        "# {}
# Written by `wfbench import skill-evals`. Paths start at this file's folder.
version: 1
agent: claude-code
model: {}
runs: 3
{judge}
# Each sweep reads the skill as it is then. The agent never gets the skill's evals.
arms:
{arms}
tasks:
{tasks}",
        question.text(),
        agent::cli(Cli::ClaudeCode).starter_model,
    )
}

impl Draft {
    fn yaml(&self, folder: &Path) -> String {
        let Self { id, origin, class, request: Request { prompt, files }, remark, expect } = self;
        let mut yaml = format!("  - id: {}  # {}\n", scalar(id), printable(origin));
        yaml.extend(class.iter().map(|class| format!("    class: {}\n", scalar(class))));
        yaml += &format!("    prompt: {}", prose(prompt, 6));
        yaml.extend((!files.is_empty()).then_some("    files:\n"));
        for (target, source) in files {
            let [target, source] =
                [target.to_string(), path_from(folder, source)].map(|it| scalar(&it));
            yaml += &format!("      {target}: {source}\n");
        }
        yaml.extend(remark.iter().map(|remark| comment(remark, 4)));
        yaml += "    expect:\n";
        for expectation in expect {
            let Expectation { name, kind, remark } = expectation;
            yaml.extend(remark.iter().map(|remark| comment(remark, 6)));
            if expectation.is_about_steps() {
                yaml += &comment(
                    "If this is about steps, use `tool`, or search $WFBENCH_TRANSCRIPT with a `command`.",
                    6,
                );
            }
            let text = match kind {
                CheckKind::Judge(sentence) => prose(sentence, 10),
                exact => scalar(exact.text()) + "\n",
            };
            yaml += &format!("      - {}: {text}", kind.key());
            yaml.extend(name.iter().map(|name| format!("        name: {}\n", scalar(name))));
        }
        yaml
    }
}

/// Trimmed `text` as a YAML value that reads back the same, in the form that is easiest to read.
fn prose(text: &str, indent: usize) -> String {
    let margin = " ".repeat(indent);
    let is_plain = |line: &str| printable(line) == line && line.trim_end() == line;
    let is_short = !text.contains('\n') && text.len() + indent < 90;
    if is_short || !text.split('\n').all(is_plain) {
        scalar(text) + "\n"
    } else if text.contains(['\n', '\t']) || text.contains("  ") {
        format!("|-\n{}\n", textwrap::indent(text, &margin))
    } else {
        format!(">-\n{}\n", textwrap::fill(text, wrapping(&margin)))
    }
}

fn comment(text: &str, indent: usize) -> String {
    let margin = format!("{}# ", " ".repeat(indent));
    textwrap::fill(&printable(text), wrapping(&margin)) + "\n"
}

/// Breaks lines only at spaces, which YAML puts back.
fn wrapping(margin: &str) -> textwrap::Options<'_> {
    let options = textwrap::Options::new(100).initial_indent(margin).subsequent_indent(margin);
    let options = options.word_separator(textwrap::WordSeparator::AsciiSpace);
    options.word_splitter(textwrap::WordSplitter::NoHyphenation).break_words(false)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::suite::Document;

    proptest! {
        #![proptest_config(crate::model::seeded(256))]

        #[test]
        fn any_prompt_reads_back_as_it_was(
            text in "([a#:'\"|>é-]{1,12} ){0,30}a|[a-c#: \n\t-]{0,40}a|[a \n\r\u{1}\u{2028}\u{a0}]{0,120}a"
        ) {
            let yaml = format!("a: {}b: c\n", prose(text.trim(), 2));
            let document = Document::parse(&yaml, Path::new("s"), "/s".into()).unwrap();
            let prompt = document.root().peek("a").unwrap();
            prop_assert_eq!(prompt.as_str(), Some(text.trim()));
        }
    }
}
