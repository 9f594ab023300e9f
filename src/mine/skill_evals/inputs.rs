//! Finds an eval's input files, and gives each a place in the workspace where the prompt looks.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::find::{Collection, Skill};
use crate::model::{RelPath, pattern};
use crate::task::inputs::evals::EVALS_FOLDER;

static PATH_IN_EVALS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:^|[\s`'"(])(evals/[\w./-]*\w)"#));

/// Where an eval came from.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub collection: &'a Collection,
    pub source: &'a Path,
    pub skill: Option<&'a Skill>,
}

/// A prompt, and the host's file or folder for each workspace path.
#[derive(Clone, PartialEq)]
pub struct Request {
    pub prompt: String,
    pub files: BTreeMap<RelPath, PathBuf>,
}

impl Request {
    /// The error says why the eval cannot be a fair task. `on_drop` is told of a file left out.
    pub fn new(
        mut prompt: String,
        listed: &[&Value],
        origin: Origin,
        mut on_drop: impl FnMut(String),
    ) -> Result<Self, String> {
        let mut found = Vec::new();
        for file in listed {
            let written = file.as_str().ok_or("an entry of `files` is not a path")?.trim();
            let path = origin.input(written)?;
            // People list the skill itself, to load it. The arm without the skill would then have it.
            match origin.skill.and_then(|skill| skill.own_part(&path)) {
                Some(_) if !prompt.contains(written) => {
                    on_drop(format!(
                        "its file {written} is part of the skill, so only that arm has it"
                    ));
                }
                _ => found.push((written.to_owned(), path)),
            }
        }
        // skill-creator's agent works beside the evals, so a prompt can name a file that is unlisted.
        for named in PATH_IN_EVALS.captures_iter(&prompt) {
            let Some(path) = origin.locate(&named[1]) else { continue };
            if !found.iter().any(|(_, known)| path.starts_with(known) || known.starts_with(&path)) {
                found.push((named[1].to_owned(), origin.input(&named[1])?));
            }
        }

        let as_written = |written: &str| RelPath::new(written.replace('\\', "/")).ok();
        let is_spelled_out = found.iter().any(|(written, _)| {
            let folder = Path::new(written).parent().and_then(Path::to_str).unwrap_or_default();
            let has_folder = !["", "."].contains(&folder);
            has_folder && prompt.contains(&format!("{}/", folder.trim_start_matches("./")))
        });
        // The files keep their places towards each other, as one may import another.
        let holds_all = |folder: &&Path| found.iter().all(|(_, it)| it.starts_with(folder));
        let around = found.first().and_then(|(_, first)| {
            first.ancestors().filter(holds_all).find(|it| found.iter().all(|(_, own)| own != it))
        });
        let mut files = BTreeMap::new();
        for (written, path) in &found {
            let shortened = || RelPath::new(path.strip_prefix(around?).ok()?).ok();
            let target = as_written(written).filter(|_| is_spelled_out).or_else(shortened);
            files.insert(
                target.ok_or(format!("{written} has no place in a workspace"))?,
                path.clone(),
            );
        }

        // skill-creator tells its agent of the files too.
        let targets = Vec::from_iter(files.keys().map(RelPath::to_string));
        if !targets.iter().all(|target| prompt.contains(target)) {
            prompt += &format!("\n\nInput files: {}", targets.join(", "));
        }
        Ok(Self { prompt, files })
    }

    /// Why the arm without the skill might not be a fair baseline for this request.
    pub fn bias(&self, skill: &Skill) -> Option<String> {
        let called = self.prompt.split_whitespace().next().and_then(|it| it.strip_prefix('/'));
        if called.is_some_and(|it| it.rsplit(':').next() == Some(&skill.name)) {
            Some(format!("the prompt starts with /{}, which one arm does not have", skill.name))
        } else {
            let path = self.files.values().find_map(|path| skill.own_part(path))?;
            Some(format!("its `files` show both arms the skill's own {}", path.display()))
        }
    }
}

impl Origin<'_> {
    fn input(&self, written: &str) -> Result<PathBuf, String> {
        let Collection { top, skills, sources } = self.collection;
        let path = self.locate(written).ok_or(format!("its file {written} does not exist"))?;
        // Someone else's evals must not be able to send any file of this machine to a provider.
        if !path.starts_with(top) && !skills.iter().any(|skill| path.starts_with(&skill.folder)) {
            return Err(format!("its file {written} lies outside the imported folder"));
        }
        if sources.iter().any(|source| source.starts_with(&path)) {
            return Err(format!("its file {written} would show the agent the evals"));
        }
        Ok(path)
    }

    /// The format says that a path starts at the skill. People start from other folders too.
    fn locate(&self, written: &str) -> Option<PathBuf> {
        let (top, beside) = (&self.collection.top, self.source.parent()?);
        let skill = self.skill.map(|skill| skill.folder.clone());
        let above = beside.ancestors().take_while(|folder| folder.starts_with(top));
        let starts = skill.into_iter().chain(above.map(Path::to_owned));
        let written = written.replace('\\', "/");
        let paths = starts.chain([beside.join("files")]).map(|start| start.join(&written));
        // The skill's folder has been renamed, or the path was written on another machine.
        let from_evals =
            written.split_once(&format!("/{EVALS_FOLDER}/")).map(|it| beside.join(it.1));
        paths.chain(from_evals).find_map(|path| path.canonicalize().ok())
    }
}
