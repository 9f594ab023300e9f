//! Finds the skills in a folder, and the files that test them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;

use super::notes::Notes;
use crate::agent::FrontMatter;
use crate::model::context::bare_name;
use crate::model::{Error, Name, Result, codes, text};
use crate::suite::suggest;
use crate::sys::disk::real_path;
use crate::task::inputs::evals::{
    EVALS_FOLDER, MAX_EVALS_BYTES, WORKSPACE_ENDING, holds_a_sweep, holds_evals, is_skill,
};

const NEVER_SEARCHED: [&str; 4] = [".git", "node_modules", ".venv", "__pycache__"];
/// A skill in one of these is a test's input.
const NOT_FOR_SKILLS: [&str; 3] = [EVALS_FOLDER, "fixtures", "testdata"];
const SKILL_PARTS: [&str; 3] = ["SKILL.md", "references", "scripts"];
const PLUGIN_PARTS: [&str; 4] = ["agents", "commands", "hooks", ".mcp.json"];

pub struct Skill {
    /// The name in its front matter, or else its folder's.
    pub name: String,
    pub folder: PathBuf,
    /// The model is not told of it, so only a prompt can call it.
    pub is_unlisted: bool,
}

/// All its paths are real paths.
pub struct Collection {
    pub top: PathBuf,
    pub skills: Vec<Skill>,
    /// The files of evals and of trigger queries.
    pub sources: Vec<PathBuf>,
}

impl Skill {
    fn read(folder: &Path) -> Result<Self> {
        let front = FrontMatter::split(&text::read(&folder.join("SKILL.md"), MAX_EVALS_BYTES)?).0;
        let is_usable = |name: &String| name.parse::<Name>().is_ok();
        let name = front.name.filter(is_usable).unwrap_or_else(|| name_of(folder));
        Ok(Self { name, folder: folder.to_owned(), is_unlisted: front.disable_model_invocation })
    }

    /// `path` within the skill, if it is some of the skill's guidance.
    pub fn own_part<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        if self.folder.starts_with(path) {
            return Some(Path::new("SKILL.md"));
        }
        let is_guidance = |it: &&Path| SKILL_PARTS.iter().any(|part| it.starts_with(part));
        path.strip_prefix(&self.folder).ok().filter(is_guidance)
    }

    fn is_called(&self, name: &str) -> bool {
        [&self.name, &name_of(&self.folder)].iter().any(|own| own.eq_ignore_ascii_case(name))
    }
}

impl Collection {
    pub fn find(dir: &Path, more_sources: &[PathBuf], notes: &mut Notes) -> Result<Self> {
        let mut found = Self { top: top_of(dir)?, skills: Vec::new(), sources: Vec::new() };
        let paths = walk(&found.top, notes);
        let passed_over = found.choose_skills(&paths, notes)?;
        if found.skills.is_empty() {
            let message = format!("{} holds no skill: there is no SKILL.md", dir.display());
            return Err(Error::new(&codes::NOTHING_IMPORTED, message)
                .hint("name a skill's folder, or a folder of skills, such as a plugin"));
        }
        let is_wanted = |path: &&PathBuf| !passed_over.iter().any(|it| path.starts_with(it));
        for path in paths.iter().filter(is_wanted) {
            let is_data = |it: &str| path.extension().is_some_and(|ending| ending == it);
            if holds_evals(path) {
                found.sources.push(path.clone());
            } else if path.parent().is_some_and(|folder| folder.ends_with(EVALS_FOLDER))
                && ["json", "jsonl", "yaml", "yml"].into_iter().any(is_data)
            {
                notes.left_out(&found.shown(path), "it has no `evals` and no `should_trigger`");
            }
        }
        let beside = found.top.with_file_name(name_of(&found.top) + WORKSPACE_ENDING);
        let beside = beside.read_dir().into_iter().flatten().flatten().map(|it| it.path());
        found.sources.extend(BTreeSet::from_iter(beside.filter(|path| holds_evals(path))));
        for path in more_sources.iter().map(|path| real_path(path)) {
            if !found.sources.contains(&path) {
                found.sources.push(path);
            }
        }
        if found.sources.is_empty() {
            let message = format!("{} holds no evals.json and no trigger queries", dir.display());
            return Err(Error::new(&codes::NOTHING_IMPORTED, message).hint(
                "if the evals lie outside the skill, name a folder that holds both; give a file of \
                 queries with --triggers",
            ));
        }
        found.note_plugin_parts(notes);
        Ok(found)
    }

    pub fn skill(&self, name: &str) -> Option<&Skill> {
        let name = bare_name(name.trim_start_matches('/'));
        self.skills.iter().find(|skill| skill.is_called(name))
    }

    /// The skill that `source` tests. `named` is what the file itself says.
    pub fn owner(&self, source: &Path, named: Option<&str>) -> Option<&Skill> {
        let around = self.skills.iter().find(|skill| source.starts_with(&skill.folder));
        let in_path = || {
            let below = source.strip_prefix(&self.top).unwrap_or(source).with_extension("");
            let mut names = below.iter().rev().filter_map(|name| name.to_str());
            names.find_map(|name| self.skill(name.trim_end_matches(WORKSPACE_ENDING)))
        };
        let only = self.skills.first().filter(|_| self.skills.len() == 1);
        around.or_else(|| self.skill(named?)).or_else(in_path).or(only)
    }

    pub fn shown(&self, path: &Path) -> String {
        path.strip_prefix(&self.top).unwrap_or(path).display().to_string()
    }

    /// Returns the folders of the skills that were not chosen.
    fn choose_skills(
        &mut self,
        paths: &BTreeSet<PathBuf>,
        notes: &mut Notes,
    ) -> Result<Vec<PathBuf>> {
        let mut folders = Vec::from_iter(paths.iter().filter(|path| is_skill(path)));
        // Of two copies, the one with the evals is the one that its author edits.
        folders.sort_by_key(|it| {
            (**it != self.top, !it.join(EVALS_FOLDER).is_dir(), it.iter().count())
        });
        let mut passed_over = Vec::new();
        for folder in folders {
            let above = folder.strip_prefix(&self.top).ok().and_then(Path::parent);
            let mut above = above.into_iter().flatten().filter_map(|name| name.to_str());
            if above.any(|name| NOT_FOR_SKILLS.contains(&name) || name.ends_with(WORKSPACE_ENDING))
            {
                passed_over.push(folder.clone());
                continue;
            }
            let skill = Skill::read(folder)?;
            let why = match self.skill(&skill.name).or_else(|| self.skill(&name_of(folder))) {
                Some(first) => format!("another skill is named {} too", first.name),
                None if self.skills.iter().any(|outer| folder.starts_with(&outer.folder)) => {
                    "it lies inside another skill, so import its folder alone".to_owned()
                }
                None => {
                    self.skills.push(skill);
                    continue;
                }
            };
            notes.left_out(&self.shown(folder), why);
            passed_over.push(folder.clone());
        }
        self.skills.sort_by(|a, b| a.folder.cmp(&b.folder));
        passed_over.retain(|it| !self.skills.iter().any(|skill| skill.folder.starts_with(it)));
        Ok(passed_over)
    }

    fn note_plugin_parts(&self, notes: &mut Notes) {
        let is_plugin = |it: &&Path| it.join(".claude-plugin/plugin.json").is_file();
        let around = self.skills.iter().filter_map(|it| it.folder.ancestors().find(is_plugin));
        for plugin in BTreeSet::from_iter(around) {
            let parts =
                Vec::from_iter(PLUGIN_PARTS.into_iter().filter(|it| plugin.join(it).exists()));
            if !parts.is_empty() {
                let why = format!(
                    "the arm gets its skills, but not its {}. To test those too, replace `skills` with `plugins` in the suite",
                    parts.join(", ")
                );
                notes.left_out(&format!("the plugin {}", name_of(plugin)), why);
            }
        }
    }
}

fn walk(top: &Path, notes: &mut Notes) -> BTreeSet<PathBuf> {
    let mut walk = WalkBuilder::new(top);
    walk.standard_filters(false).filter_entry(|entry| {
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy());
        let is_past_run = name.starts_with("iteration-") || holds_a_sweep(path);
        !path.is_dir() || is_skill(path) || !(NEVER_SEARCHED.contains(&&*name) || is_past_run)
    });
    let mut paths = BTreeSet::new();
    for entry in walk.build() {
        match entry {
            Ok(link) if link.path_is_symlink() && link.path().is_dir() => {
                // A folder of skills is often a folder of links. No other link is entered.
                let linked = real_path(link.path());
                if is_skill(&linked) && !is_skill(top) && !linked.starts_with(top) {
                    paths.extend(self::walk(&linked, notes));
                }
            }
            Ok(entry) => _ = paths.insert(entry.into_path()),
            Err(error) => notes.left_out("cannot search", error),
        }
    }
    paths
}

/// The folder that the user means, who may have named a SKILL.md, an `evals` or a file in it.
fn top_of(dir: &Path) -> Result<PathBuf> {
    let mut top = dir.canonicalize().map_err(|cause| {
        let error =
            Error::new(&codes::FILE_UNREADABLE, format!("cannot read {}: {cause}", dir.display()));
        let hint = Some(suggest::for_path(&real_path(dir))).filter(|it| it.ends_with('?'));
        error.hint(hint.unwrap_or_else(|| "name the folder that holds the skill".into()))
    })?;
    if top.is_file() {
        top.pop();
    }
    if top.ends_with(EVALS_FOLDER) && !is_skill(&top) {
        top.pop();
    }
    Ok(top)
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
