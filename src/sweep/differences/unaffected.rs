//! Finds the pairs of `--compare` whose agent reads none of the changed files.
//!
//! Nobody pays for such a pair, so a mistake here would let a change through untested. Every doubt
//! therefore counts as reading.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use super::each;
use crate::agent::{Agent, Conventions};
use crate::model::rule::pairs::pair_of;
use crate::model::{Changes, Entry, FileSet, Name, RelPath, Result};
use crate::task::inputs::configuration::{LastTree, RepoTree, agent_folder, is_configuration};
use crate::task::inputs::{ArmInputs, Inputs, TaskInputs};

/// The names of those pairs. Empty if no agent reads a changed file: the delivery check then says
/// what each agent does read.
pub fn unaffected(inputs: &Inputs) -> Result<Vec<String>> {
    let pairs = Vec::from_iter(inputs.groups());
    let mut unaffected = Vec::new();
    for pair in &pairs {
        if let [old, new] = pair
            && let Some(name) = pair_of(new.name()).filter(|_| pairs.len() > 1)
            && !is_affected(inputs, [old, new])?
        {
            unaffected.push(name.to_owned());
        }
    }
    Ok(if unaffected.len() < pairs.len() { unaffected } else { Vec::new() })
}

fn is_affected(inputs: &Inputs, pair: [&ArmInputs; 2]) -> Result<bool> {
    let mut by_task = BTreeMap::<&Name, BTreeSet<RelPath>>::new();
    each(inputs, &[pair], |file| {
        by_task.entry(file.task).or_default().insert(file.path);
    })?;
    let agent = Agent::without_install(&pair[0].definition.agent);
    // A `{command}` may read anything, and any agent may open a file of the project.
    let is_open = |path| matches!(agent, Agent::Command(_)) || !is_configuration(path);
    if by_task.values().flatten().any(is_open) {
        return Ok(true);
    }
    let mut trees = LastTree::default();
    for task in &inputs.tasks {
        let Some(changed) = by_task.get(task.id()) else { continue };
        let tree = &trees.at(task.repo()?.as_ref(), &task.commit)?.tree;
        for arm in pair {
            if Reader::new(agent.conventions(), arm, task, tree)?.comes_to(changed)? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// One arm's agent on one task, and all that could lead it from its own files to another agent's.
struct Reader<'a> {
    conventions: &'static Conventions,
    task: &'a TaskInputs,
    committed: &'a RepoTree,
    changes: Changes,
    /// The instruction file that the agent skips, since the tree has one that the agent prefers.
    skipped: Option<RelPath>,
    /// All that the agent may have read so far, in lower case.
    text: String,
    /// The files that this text names, and what the links on the way lead to.
    named: BTreeSet<RelPath>,
}

impl<'a> Reader<'a> {
    fn new(
        conventions: &'static Conventions,
        arm: &ArmInputs,
        task: &'a TaskInputs,
        committed: &'a RepoTree,
    ) -> Result<Self> {
        let mut changes = task.files.clone();
        changes.extend(task.changes_by(arm).merged());
        let (text, named) = Default::default();
        let mut reader = Self { conventions, task, committed, changes, skipped: None, text, named };

        let fallback = conventions.fallback_instructions;
        let preferred = conventions.instruction_files.iter().filter(|it| Some(**it) != fallback);
        let preferred = reader.read(preferred.map(|name| RelPath::literal(name)).collect())?;
        let has_text =
            |it: &Entry| matches!(it, Entry::File { bytes, .. } if !bytes.trim_ascii().is_empty());
        if preferred.values().any(has_text) && arm.definition.leave_out.is_empty() {
            reader.skipped = fallback.map(RelPath::literal);
        }

        // The prompts, flags and variables are in here, and so is a `setup` that makes a link.
        let suite = serde_json::json!([arm.definition, task.definition]).to_string();
        reader.take_text(Path::new(""), &suite.replace("\\n", " "), true);
        for entry in arm.plugins.values().flatten() {
            reader.take_text(Path::new(""), &String::from_utf8_lossy(entry.bytes()), true);
        }
        Ok(reader)
    }

    fn comes_to(mut self, changed: &BTreeSet<RelPath>) -> Result<bool> {
        let all = self.committed.paths.iter().chain(self.changes.keys());
        let mut unread = BTreeSet::from_iter(all.filter(|it| is_configuration(it)).cloned());
        let mut seen = BTreeSet::new();
        loop {
            let round = self.within_reach(unread.iter().chain(changed));
            if !round.is_disjoint(changed) {
                return Ok(true);
            }
            let round = &(&round | &self.named) - &seen;
            if round.is_empty() {
                return Ok(false);
            }
            unread.retain(|path| !round.contains(path));
            seen.extend(round.iter().cloned());
            for (path, entry) in self.read(round)? {
                self.take(&path, &entry);
            }
        }
    }

    /// To name another agent's folder or file is to lead to all of that folder, or to every file of
    /// that name.
    fn within_reach<'p>(&self, paths: impl Iterator<Item = &'p RelPath>) -> BTreeSet<RelPath> {
        let mut is_mentioned = BTreeMap::new();
        let reached = paths.filter(|path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let mut marks = agent_folder(path).into_iter().chain([&*name]).map(str::to_lowercase);
            let mentions = |mark: &String| self.text.contains(mark);
            self.is_own(path)
                || self.named.contains(path)
                || marks.any(|mark| *is_mentioned.entry(mark).or_insert_with_key(mentions))
        });
        reached.cloned().collect()
    }

    /// Whether the agent looks for such a file by itself, in any folder of the tree.
    fn is_own(&self, path: &RelPath) -> bool {
        let Conventions { instruction_files, skill_folders, .. } = self.conventions;
        let mut places = self.conventions.settings().chain(skill_folders.iter().copied());
        // `.claude` may be a link, on the way to `.claude/skills`.
        let leads_to = |place: &str| Path::new(place).iter().next() == path.file_name();
        instruction_files.iter().any(|name| path.ends_with(name))
            && self.skipped.as_ref() != Some(path)
            || places.any(|it| leads_to(it) || path.ancestors().any(|above| above.ends_with(it)))
    }

    fn take(&mut self, path: &RelPath, entry: &Entry) {
        let (folder, text) = (path.with_file_name(""), String::from_utf8_lossy(entry.bytes()));
        let Entry::Symlink(target) = entry else {
            return self.take_text(&folder, &text, path.is_markdown() || is_configuration(path));
        };
        self.take_text(&folder, &text, false);
        let Some(target) = without_dots(&folder.join(target)) else { return };
        let added = self.changes.keys().filter(|it| it.starts_with(&target));
        self.named.extend(self.committed.under(&target).chain(added).cloned());
        self.named.extend(target.prefixes());
    }

    /// With `leads_on`, the files that the text names will be read too.
    fn take_text(&mut self, folder: &Path, text: &str, leads_on: bool) {
        self.text.extend([text.to_lowercase(), "\n".into()]);
        let words = text.split(|c: char| c.is_whitespace() || "`'\"()[]<>#*,;:@=\\".contains(c));
        for word in words.filter(|word| leads_on && word.contains(['.', '/'])) {
            let word = word.trim_end_matches(['.', '!', '?']);
            // Such as `$CLAUDE_PROJECT_DIR/tools/lint.sh`.
            let from_top = word.split_once('/').filter(|(start, _)| start.starts_with('$'));
            let from_top = from_top.map_or(word, |(_, rest)| rest).trim_start_matches('/');
            let places = [folder.join(word), from_top.into()].map(|it| without_dots(&it));
            for path in places.iter().flatten().flat_map(RelPath::prefixes) {
                if self.committed.paths.contains(&path) || self.changes.contains_key(&path) {
                    self.named.insert(path);
                }
            }
        }
    }

    /// Those of `paths` that the arm has.
    fn read(&self, paths: BTreeSet<RelPath>) -> Result<FileSet> {
        let is_kept = |path: &&RelPath| {
            !self.task.hidden.covers(path)
                && !path.prefixes().any(|above| self.changes.contains_key(&above))
        };
        let mut files = self.committed.read(paths.iter().filter(is_kept))?;
        let own = |path: RelPath| self.changes.get(&path)?.clone().map(|entry| (path, entry));
        files.extend(paths.into_iter().filter_map(own));
        Ok(files)
    }
}

/// `None` if the path leaves the tree.
fn without_dots(path: &Path) -> Option<RelPath> {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir if plain.pop() => {}
            Component::CurDir => {}
            other => plain.push(other),
        }
    }
    RelPath::new(plain).ok()
}
