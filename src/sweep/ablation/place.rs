//! Which arm has the file that the user named, and where that file lies in a workspace.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::agent::{self, Conventions};
use crate::model::ablation::LoadedAs;
use crate::model::{Error, RelPath, Result, codes};
use crate::suite::{Arm, Suite};
use crate::sys::disk::real_path;
use crate::sys::git::Repo;

pub const SKILL_FILE: &str = "SKILL.md";

pub struct Place<'a> {
    pub arm: &'a Arm,
    pub path: RelPath,
    pub loaded_as: LoadedAs,
}

impl<'a> Place<'a> {
    /// The arm is the first that names the file. If none does, it is the suite's first arm.
    pub fn of(file: &Path, suite: &'a Suite) -> Result<Self> {
        let real = real_path(file);
        let named = suite.arms.iter().find_map(|arm| Some((arm, given_by(arm, &real)?)));
        if let Some((arm, path)) = named {
            return Ok(Self::new(arm, path, Vec::new()));
        }
        let arm = &suite.arms[0];
        let refusal =
            |why: &str| Error::new(&codes::ABLATION_REFUSED, format!("{} {why}", file.display()));
        let mut plugins = suite.arms.iter().flat_map(|arm| &arm.plugins);
        if plugins.any(|plugin| real.starts_with(real_path(plugin))) {
            return Err(refusal("is part of a plugin, which an overlay cannot change")
                .hint("for the ablation, name the skill's folder under `skills` in the suite"));
        }

        let name = file.file_name().unwrap_or_default();
        // The file may be a link, and the agent may know it only by the link's name.
        let as_named = real_path(&file.with_file_name(".")).join(name);
        let repos = suite.tasks.iter().flat_map(|task| &task.repo).chain(&arm.config.repo);
        let tops =
            BTreeSet::from_iter(repos).into_iter().filter_map(|it| Repo::open(it).ok()?.work_tree);
        let inside = tops.filter_map(|top| Some((below(&top, &as_named)?, top)));
        let usual_names = Conventions::of_any_agent(|agent| agent.instruction_files);
        if let Some((path, top)) = inside.min_by_key(|(path, _)| path.iter().count()) {
            let links = usual_names.into_iter().filter(|name| real_path(&top.join(name)) == real);
            let aliases = links.map(RelPath::literal).chain(below(&top, &real));
            Ok(Self::new(arm, path, aliases.collect()))
        } else if usual_names.iter().any(|usual| name == *usual) {
            Ok(Self::new(arm, RelPath::within(None, name), Vec::new()))
        } else {
            Err(refusal("is in no task's repository, and no arm names it").hint(
                match name == SKILL_FILE {
                    true => "name the skill's folder under `skills` in the suite",
                    false => {
                        "give it a place under the arm's `files`, such as `CLAUDE.md: THIS-FILE`"
                    }
                },
            ))
        }
    }

    fn new(arm: &'a Arm, path: RelPath, aliases: Vec<RelPath>) -> Self {
        let skill = path.parent().and_then(Path::file_name).filter(|_| path.ends_with(SKILL_FILE));
        let loaded_as = match skill {
            Some(name) => LoadedAs::Skill(name.to_string_lossy().into_owned()),
            None => {
                let paths = BTreeSet::from_iter(aliases.into_iter().chain([path.clone()]));
                LoadedAs::Instructions(paths.into_iter().collect())
            }
        };
        Self { arm, path, loaded_as }
    }
}

/// Where the arm's `skills` or `files` put the file with this real path.
fn given_by(arm: &Arm, file: &Path) -> Option<RelPath> {
    let skills = arm.skills.iter().filter_map(|folder| {
        let real = real_path(folder);
        let name = folder.file_name().or(real.file_name())?;
        Some((agent::skills_dir(&arm.agent).child(name), folder))
    });
    let files = arm.files.iter().filter_map(|(target, it)| Some((target.clone(), it.as_ref()?)));
    skills.chain(files).find_map(|(target, source): (RelPath, &PathBuf)| match real_path(source) {
        source if source == file => Some(target),
        source => Some(target.concat(&below(&source, file)?)),
    })
}

fn below(folder: &Path, file: &Path) -> Option<RelPath> {
    RelPath::new(file.strip_prefix(folder).ok()?).ok()
}
