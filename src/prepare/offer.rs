//! What an arm offers the model, and the text by which the gateway can tell that it arrived.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::agent::Agent;
use crate::capture::{Dir, Kind, Subject};
use crate::domain::{Digest, RelPath, Result};

/// What any of the agents reads at the top of a workspace.
const INSTRUCTIONS: [&str; 6] = [
    "CLAUDE.md",
    "CLAUDE.local.md",
    ".claude/CLAUDE.md",
    "AGENTS.md",
    "AGENTS.override.md",
    "GEMINI.md",
];
const SKILL_FOLDERS: [&str; 5] =
    [".claude/skills", ".agents/skills", ".codex/skills", ".gemini/skills", ".opencode/skills"];
const MAX_BYTES: u64 = 4 << 20;
/// More than one line is looked for, because agents drop comments and expand imports.
const NEEDLES: usize = 4;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Offer {
    /// By the label that a row's `reached_model` uses: `CLAUDE.md`, `skill:NAME`, `tool:SERVER/NAME`.
    pub items: BTreeMap<String, Offered>,
    /// For each skill, lines of its body, which reach the model only when it is used.
    pub skill_bodies: BTreeMap<String, Vec<String>>,
    /// The real files and folders that hold the instructions and the skills.
    pub places: BTreeSet<RelPath>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Offered {
    pub kind: OfferKind,
    pub digest: Digest,
    /// Any of these in a request shows that it arrived.
    pub needles: Vec<String>,
    /// An instruction file's lines, until `contrast` has chosen among them.
    #[serde(skip)]
    lines: BTreeSet<String>,
    /// Whether another arm lacks it or has it otherwise.
    pub differs: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OfferKind {
    Instructions,
    Skill,
    /// In a folder where another agent looks.
    ForeignSkill,
    Tool,
}

impl Offer {
    pub(super) fn read(root: &Dir, plugins: Option<&Path>, agent: &Agent) -> Result<Self> {
        let mut offer = Self::default();
        for name in INSTRUCTIONS.iter().chain(agent.instruction_files()) {
            let Some((place, text)) = read_text(root, &RelPath::literal(name)) else { continue };
            let lines: BTreeSet<String> = lines(&text).map(String::from).collect();
            if !lines.is_empty() {
                let needles = longest(lines.iter());
                offer.add(name.to_string(), OfferKind::Instructions, &text, needles).lines = lines;
            }
            offer.places.insert(place);
        }

        let own = agent.skills_dir();
        for folder in SKILL_FOLDERS.map(RelPath::literal).iter().chain([&own]) {
            let kind = if *folder == own { OfferKind::Skill } else { OfferKind::ForeignSkill };
            let places = offer.add_skills(root, folder, kind)?;
            offer.places.extend(places);
        }
        if let Some(plugins) = plugins {
            let plugins = Dir::open(plugins, Subject::CACHED)?;
            for name in plugins.names()? {
                offer.add_skills(
                    &plugins,
                    &RelPath::within(None, &name).child("skills".as_ref()),
                    OfferKind::Skill,
                )?;
            }
        }
        let places = offer.places.clone();
        offer
            .places
            .retain(|path| !places.iter().any(|other| other != path && path.starts_with(other)));
        Ok(offer)
    }

    /// Returns the real folders that it found them in.
    fn add_skills(
        &mut self,
        root: &Dir,
        folder: &RelPath,
        kind: OfferKind,
    ) -> Result<Vec<RelPath>> {
        let is_folder = |path: &RelPath| {
            root.find(path).is_ok_and(|meta| meta.is_some_and(|meta| meta.kind == Kind::Folder))
        };
        let Some(folder) = root.resolve(folder).filter(is_folder) else { return Ok(Vec::new()) };
        let mut places = vec![folder.clone()];
        for name in root.folder(&folder)?.names()? {
            let skill = folder.child(&name);
            let Some((_, text)) = read_text(root, &skill.child("SKILL.md".as_ref())) else {
                continue;
            };
            places.extend(root.resolve(&skill));
            let text = text.trim_start_matches('\u{feff}');
            let (head, body) = text
                .strip_prefix("---")
                .and_then(|rest| rest.split_once("\n---"))
                .unwrap_or(("", text));
            let name = name.to_string_lossy().into_owned();
            let declared = head.lines().find_map(|line| {
                Some(line.strip_prefix("name:")?.trim().trim_matches(['"', '\'']))
            });
            let needles = [Some(&*name), declared]
                .into_iter()
                .flatten()
                .filter(|name| !name.is_empty())
                .map(String::from)
                .collect();
            // The model is never told of such a skill: only a prompt can name it.
            if !head.contains("disable-model-invocation: true") {
                self.add(format!("skill:{name}"), kind, text, needles);
            }
            // A line with a `$` may have its arguments filled in.
            let telling = lines(body)
                .filter(|line| line.len() >= 12 && !head.contains(line) && !line.contains('$'));
            self.skill_bodies.insert(name, longest(telling));
        }
        Ok(places)
    }

    pub fn add_tool(&mut self, server: &str, tool: &str) {
        self.add(format!("tool:{server}/{tool}"), OfferKind::Tool, tool, vec![tool.to_owned()]);
    }

    fn add(
        &mut self,
        label: String,
        kind: OfferKind,
        content: &str,
        needles: Vec<String>,
    ) -> &mut Offered {
        let item = Offered {
            kind,
            digest: Digest::of(content),
            needles,
            lines: BTreeSet::new(),
            differs: false,
        };
        self.items.entry(label).insert_entry(item).into_mut()
    }

    /// Marks what the arms of one task do not share, and prefers lines that only one arm has.
    pub fn contrast(offers: &mut [&mut Offer]) {
        let all: Vec<BTreeMap<String, Offered>> =
            offers.iter().map(|offer| offer.items.clone()).collect();
        for (label, item) in offers.iter_mut().flat_map(|offer| &mut offer.items) {
            let others = all
                .iter()
                .map(|items| items.get(label))
                .filter(|other| other.is_none_or(|other| other.digest != item.digest));
            item.differs = others.clone().next().is_some();
            let lines = std::mem::take(&mut item.lines);
            let own = lines.iter().filter(|line| {
                line.len() >= 8
                    && !others.clone().flatten().any(|other| other.lines.contains(*line))
            });
            if let own @ [_, ..] = &longest(own)[..] {
                item.needles = own.to_vec();
            }
        }
    }
}

/// The text of the file that `path` leads to within the tree, and its real place.
fn read_text(root: &Dir, path: &RelPath) -> Option<(RelPath, String)> {
    let place = root.resolve(path)?;
    let text = String::from_utf8_lossy(&root.read(&place, MAX_BYTES).ok()?).into_owned();
    Some((place, text))
}

/// The lines that an agent would pass on as they are.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    let outside_comments = text.split("<!--").enumerate().map(|(at, part)| match at {
        0 => part,
        _ => part.split_once("-->").map_or("", |(_, after)| after),
    });
    outside_comments
        .flat_map(str::lines)
        .map(|line| line.trim_start_matches('\u{feff}').trim())
        .filter(|line| line.contains(char::is_alphanumeric))
}

fn longest(lines: impl Iterator<Item = impl AsRef<str>>) -> Vec<String> {
    let mut lines: Vec<String> =
        lines.map(|line| line.as_ref().chars().take(200).collect()).collect();
    lines.sort_by_key(|line| std::cmp::Reverse(line.len()));
    lines.truncate(NEEDLES);
    lines
}
