//! Collects a tree's configuration: the files that have its names, and all that they lead to.

use std::collections::BTreeSet;
use std::path::Path;

use super::names::{depth_in_agent_folder, is_configuration, is_guidance};
use super::tree::Tree;
use super::{references, warn_once};
use crate::domain::{Entry, Error, FileSet, RelPath, Result, codes, text};

const MAX_FILES: usize = 20_000;
const MAX_BYTES: u64 = 256 << 20;

#[derive(Default)]
pub struct Configuration {
    pub files: FileSet,
    /// Those of `files` that are only mentioned by the configuration, such as an imported
    /// `package.json`. Today's version of such a file could hold an old task's answer.
    pub borrowed: BTreeSet<RelPath>,
    /// Folders that stand in for an agent's own, as `skills` does behind a link `.claude/skills`.
    pub linked_folders: Vec<RelPath>,
}

pub fn collect(tree: &Tree, named: &[RelPath]) -> Result<Configuration> {
    let mut found = Configuration::default();
    let mut owned: BTreeSet<RelPath> = tree
        .paths
        .iter()
        .filter(|path| is_configuration(path) || path.is_under(named))
        .cloned()
        .collect();
    let (mut next, mut seen) = (owned.clone(), owned.clone());
    while !next.is_empty() {
        let mut leads = Leads { tree, passed: FileSet::new(), reached: BTreeSet::new() };
        for (path, entry) in tree.read(next.iter())? {
            match &entry {
                Entry::Symlink(target) => {
                    let Some(target) = leads.follow(&path, target)? else {
                        warn_once(format!(
                            "the link {path} leads out of the repository, so no arm gets it"
                        ));
                        continue;
                    };
                    if tree.paths.contains(&target) {
                        owned.extend(owned.contains(&path).then_some(target));
                    } else if depth_in_agent_folder(&path).is_some_and(|depth| depth <= 1) {
                        found.linked_folders.push(target);
                    }
                }
                Entry::File { bytes, .. } => {
                    leads.in_file(&path, &String::from_utf8_lossy(bytes))?
                }
            }
            found.files.insert(path, entry);
        }
        found.files.extend(leads.passed);
        next = leads.reached.into_iter().filter(|path| seen.insert(path.clone())).collect();
        check_size(&found.files, seen.len())?;
    }
    let is_own = |path: &RelPath| {
        let is_hook = path.iter().any(|name| name == "hooks" || name == ".claude-plugin");
        owned.contains(path)
            || path.is_under(&found.linked_folders)
            || is_guidance(path)
            || is_hook
            || tree.is_in_a_skill(path)
    };
    found.borrowed = found.files.keys().filter(|path| !is_own(path)).cloned().collect();
    Ok(found)
}

/// Where the files of one round lead.
struct Leads<'a> {
    tree: &'a Tree,
    passed: FileSet,
    reached: BTreeSet<RelPath>,
}

impl Leads<'_> {
    fn follow(&mut self, origin: &Path, target: &Path) -> Result<Option<RelPath>> {
        let target = self.tree.resolve(origin, target, &mut self.passed)?;
        self.reached.extend(target.iter().flat_map(|target| self.tree.under(target)).cloned());
        Ok(target)
    }

    fn in_file(&mut self, path: &RelPath, text: &str) -> Result<()> {
        if is_guidance(path) {
            for import in references::imports(text) {
                // A folder is only listed, not imported, and `@name` is more often a person.
                let target = self.tree.resolve(path, &import, &mut self.passed)?;
                self.reached.extend(target.filter(|target| self.tree.paths.contains(target)));
            }
        } else if is_configuration(path) {
            // The settings of `app/.claude` serve the project in `app`.
            let agent_folder = path.ancestors().nth(depth_in_agent_folder(path).unwrap_or(0));
            for named in references::in_settings(path, text) {
                self.follow(agent_folder.unwrap_or(path), &named)?;
            }
        }
        Ok(())
    }
}

fn check_size(files: &FileSet, count: usize) -> Result<()> {
    let bytes: u64 = files.values().map(|entry| entry.bytes().len() as u64).sum();
    if count <= MAX_FILES && bytes <= MAX_BYTES {
        return Ok(());
    }
    let message = format!(
        "the configuration passes the limit of {MAX_FILES} files or {}",
        text::size(MAX_BYTES)
    );
    Err(Error::new(&codes::CONFIGURATION_UNREADABLE, message)
        .hint("narrow `config_paths`, and look for a link to a large folder"))
}
