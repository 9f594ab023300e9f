//! What a plan records of an ablation: the file in its sections, and which of them each cell has.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::trial::TypedCommand;
use super::{Name, RelPath};

/// On each task, the first arm has some of the sections and the second arm has all the others.
pub const ARMS: [&str; 2] = ["half", "mirror"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlannedAblation {
    /// Where the file lies in a workspace.
    pub path: RelPath,
    pub loaded_as: LoadedAs,
    pub file: SplitFile,
    pub tasks: BTreeMap<Name, AblatedTask>,
    /// The sections that any of the suite's tasks checks, even a task that does not run.
    pub checked: BTreeSet<String>,
    /// The `run` of the arm that was ablated, with the same flags. `None` if a flag holds a secret.
    pub run: Option<TypedCommand>,
    /// Whether that arm has this very file on every task. An old commit may have another version.
    pub is_the_arms_own: bool,
}

impl PlannedAblation {
    pub fn tasks_that_check(&self, section: &str) -> usize {
        self.tasks.values().filter(|task| task.rules.values().any(|it| it == section)).count()
    }
}

/// How the file reaches the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LoadedAs {
    /// By any of these paths, which links make into one file.
    Instructions(Vec<RelPath>),
    /// As the body of the skill with this name.
    Skill(String),
}

/// Each section is given by its name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AblatedTask {
    pub half: Vec<String>,
    pub mirror: Vec<String>,
    /// The section whose rule each check tests.
    pub rules: BTreeMap<Name, String>,
}

impl AblatedTask {
    /// Takes each section's name, and whether the first arm has that section.
    pub fn deal<'a>(&mut self, sections: impl Iterator<Item = (&'a str, bool)>) {
        for (name, is_in_first) in sections {
            (if is_in_first { &mut self.half } else { &mut self.mirror }).push(name.to_owned());
        }
    }

    pub fn sections_of(&self, arm: &str) -> &[String] {
        if arm == ARMS[0] { &self.half } else { &self.mirror }
    }
}

/// A Markdown file. Its pieces, one after another, are its exact text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SplitFile(pub Vec<Piece>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Piece {
    pub role: Role,
    /// The heading's own lines. Empty for text that comes before any heading.
    pub heading: String,
    pub body: String,
    /// The place of the piece whose heading this one stands under.
    pub parent: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// In every version of the file: the front matter, the title and the opening text.
    Fixed,
    /// A heading with no text of its own. It is there whenever a section below it is.
    Frame,
    Section(Section),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Section {
    /// The heading's text.
    pub title: String,
    /// The title, made unique within the file.
    pub name: String,
    /// An estimate, which includes the files that the section imports.
    pub tokens: u64,
}

impl Piece {
    pub fn section(&self) -> Option<&Section> {
        if let Role::Section(section) = &self.role { Some(section) } else { None }
    }

    pub fn text(&self) -> String {
        [&*self.heading, &self.body].concat()
    }
}

impl SplitFile {
    pub fn sections(&self) -> impl Iterator<Item = &Section> {
        self.0.iter().filter_map(Piece::section)
    }

    /// The file with only the sections that it `keeps`. A heading stays above its subsections, since
    /// it may say what they apply to.
    pub fn with(&self, keeps: impl Fn(&Section) -> bool) -> String {
        let is_whole = |piece: &Piece| piece.section().map_or(piece.role == Role::Fixed, &keeps);
        let mut is_shown = Vec::from_iter(self.0.iter().map(is_whole));
        for (at, piece) in self.0.iter().enumerate().rev() {
            if let Some(parent) = piece.parent.filter(|parent| is_shown[at] && *parent < at) {
                is_shown[parent] = true;
            }
        }
        let (mut text, mut follows_a_gap) = (String::new(), false);
        for (piece, is_shown) in self.0.iter().zip(is_shown) {
            let has_body = is_shown && (is_whole(piece) || piece.role == Role::Frame);
            if is_shown {
                // An underlined heading would become the end of the paragraph above it.
                let is_underlined = piece.heading.lines().count() > 1;
                let above = text.trim_start_matches('\u{feff}').lines().last().unwrap_or_default();
                if follows_a_gap && is_underlined && !above.trim().is_empty() {
                    text += if piece.heading.contains('\r') { "\r\n" } else { "\n" };
                }
                text += &piece.heading;
            }
            if has_body {
                text += &piece.body;
            }
            follows_a_gap = !has_body;
        }
        text
    }
}
