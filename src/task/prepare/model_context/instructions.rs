//! Instruction files, their imports and rules: which there are, and what shows that each arrived.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use super::excerpts::{lines, longest, uncommented};
use super::survey::{ArmOnTask, Survey, read_text, real_folder};
use super::{ContextItem, ContextKind, Due};
use crate::agent::{Conventions, FrontMatter};
use crate::model::context::ContextLabel;
use crate::model::{Digest, RelPath, Result};
use crate::sys::safe_fs::Walk;
use crate::task::inputs::configuration::imports;

/// What any of the agents reads at the top of a workspace.
pub static NAMES: LazyLock<Vec<&str>> =
    LazyLock::new(|| Conventions::of_any_agent(|agent| agent.instruction_files));
/// How many imports in a row every agent that has them follows.
const IMPORT_DEPTH: usize = 4;
/// A shorter line that is new could still be in any request.
const SHORTEST_CHANGE: usize = 8;

#[derive(Debug)]
pub struct Instruction {
    pub place: RelPath,
    pub text: String,
    /// Whether this agent is known to read it at its start.
    pub is_read: bool,
}

type Instructions = BTreeMap<RelPath, Instruction>;

pub fn find(start: &ArmOnTask) -> Result<Instructions> {
    let (root, conventions, own) =
        (start.root, start.agent.conventions(), start.agent.instruction_files());
    let exists = |name: &&'static str| read_text(root, &RelPath::literal(name)).is_some();
    let has_preferred =
        own.iter().filter(|name| Some(**name) != conventions.fallback_instructions).any(exists);
    let is_read = |name| {
        own.contains(&name) && !(has_preferred && Some(name) == conventions.fallback_instructions)
    };

    let mut round: Vec<RelPath> =
        NAMES.iter().copied().filter(|name| is_read(*name)).map(RelPath::literal).collect();
    round.extend(rules(start)?);
    let mut found = Instructions::new();
    for _ in 0..=if conventions.expands_imports { IMPORT_DEPTH } else { 0 } {
        for path in std::mem::take(&mut round) {
            let Some((place, text)) = read_text(root, &path) else { continue };
            let imported =
                imports(&text).into_iter().filter_map(|it| root.resolve_from(&place, &it));
            round.extend(imported.filter(|it| it.extension().is_some_and(|ending| ending == "md")));
            found.entry(path).or_insert(Instruction { place, text, is_read: true });
        }
        round.retain(|path| !found.contains_key(path));
    }
    for path in NAMES.iter().copied().map(RelPath::literal) {
        if let Some((place, text)) = read_text(root, &path) {
            let is_read = found.values().any(|file| file.is_read && file.place == place);
            found.entry(path).or_insert(Instruction { place, text, is_read });
        }
    }
    Ok(found)
}

/// The rules that hold for every path, and so are in the first request.
fn rules(start: &ArmOnTask) -> Result<Vec<RelPath>> {
    let mut rules = Vec::new();
    let folder = start.agent.conventions().rules.map(RelPath::literal);
    if let Some(folder) = folder.and_then(|folder| real_folder(start.root, &folder)) {
        start.root.walk_from(&folder, |found| {
            let is_general = found.path.extension().is_some_and(|ending| ending == "md")
                && read_text(start.root, found.path)
                    .is_some_and(|(_, text)| !FrontMatter::split(&text).0.has_paths);
            rules.extend(is_general.then(|| found.path.clone()));
            Ok(Walk::Enter)
        })?;
    }
    Ok(rules)
}

/// `all` are the surveys of every arm on this task, `survey` among them.
pub fn items(survey: &Survey, all: &[Survey]) -> Vec<(ContextLabel, ContextItem)> {
    let worded = survey.instructions.iter().filter(|(_, file)| lines(&file.text).next().is_some());
    let items = worded.map(|(path, file)| {
        let needles = needles(path, survey, all);
        // An agent may drop a comment, and may replace an import.
        let is_text = |line: &str| !line.starts_with('@');
        let is_passed_on = needles.iter().any(|it| is_text(it))
            && lines(&uncommented(FrontMatter::split(&file.text).1)).any(is_text);
        let due = match file.is_read {
            true if is_passed_on => Due::AtTheStart,
            false if !survey.points_to(&path.to_string()) => Due::Never,
            _ => Due::Later,
        };
        let item = ContextItem::new(ContextKind::Instructions, Digest::of(&file.text), needles);
        (ContextLabel::Instructions(path.to_string()), ContextItem { due, ..item })
    });
    items.collect()
}

/// The changed lines if there are any. Lines that could arrive by another way prove nothing.
fn needles(path: &RelPath, survey: &Survey, all: &[Survey]) -> Vec<String> {
    let text_at = |survey: &'_ Survey, path| -> Option<Digest> {
        survey.instructions.get(path).map(|file| Digest::of(&file.text))
    };
    let file = &survey.instructions[path];
    let rivals: Vec<&str> = (all.iter().filter_map(|other| other.instructions.get(path)))
        .map(|other| other.text.as_str())
        .filter(|text| *text != file.text)
        .collect();
    let steady = survey.instructions.iter().filter(|(at, other)| {
        let is_shared = || all.iter().all(|arm| text_at(arm, at) == text_at(survey, at));
        other.is_read && other.place != file.place && is_shared()
    });
    let known = steady.map(|(_, other)| other.text.as_str()).chain([survey.prompts.as_str()]);
    let known = Vec::from_iter(known).join("\n");
    let old: BTreeSet<&str> = rivals.iter().flat_map(|text| lines(text)).collect();
    let is_new = |line: &&str| line.len() >= SHORTEST_CHANGE && !old.contains(line);
    let is_unknown = |line: &&str| !known.contains(line);

    let prose = uncommented(FrontMatter::split(&file.text).1);
    let whole = uncommented(&file.text);
    let only_comments_differ = rivals.iter().any(|it| lines(&uncommented(it)).eq(lines(&whole)));
    let choices = [
        longest(lines(&prose).filter(is_new).filter(is_unknown)),
        longest(lines(&file.text).filter(|_| only_comments_differ).filter(is_new)),
        longest(lines(&prose).filter(is_unknown)),
        longest(lines(&prose).filter(|_| file.is_read)),
        longest(lines(&file.text).filter(|_| file.is_read)),
    ];
    choices.into_iter().find(|needles| !needles.is_empty()).unwrap_or_default()
}
