//! What an agent must not find in a skill or a plugin: the tests of that skill, and their results.
//!
//! Only the arm that has the skill would see those answers, so the skill would seem to help.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::model::format::{RESULTS, is_sweep_folder};
use crate::model::{pattern, text};
use crate::suite::Suite;
use crate::sys::disk::real_path;

pub const EVALS_FOLDER: &str = "evals";
pub const EVALS_FILE: &str = "evals.json";
/// skill-creator keeps the runs of the skill NAME in NAME-workspace.
pub const WORKSPACE_ENDING: &str = "-workspace";
pub const MAX_EVALS_BYTES: u64 = 16 << 20;

static TELLING_KEY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?i)"should[_-]?(not[_-]?)?trigger"\s*:|"evals"\s*:\s*\["#));

/// Whether `file` holds evals or trigger queries. Such a file may have any name.
pub fn holds_evals(file: &Path) -> bool {
    let is = |ending: &str| file.extension().is_some_and(|it| it.eq_ignore_ascii_case(ending));
    let has_key = || {
        let bytes = text::read_bytes(file, MAX_EVALS_BYTES);
        bytes.is_ok_and(|bytes| TELLING_KEY.is_match(&text::plain(&bytes)))
    };
    let is_named = file.file_name().is_some_and(|name| name.eq_ignore_ascii_case(EVALS_FILE));
    (is("json") || is("jsonl")) && file.is_file() && (is_named || has_key())
}

pub fn is_skill(folder: &Path) -> bool {
    folder.join("SKILL.md").is_file()
}

pub fn holds_a_sweep(folder: &Path) -> bool {
    let results = || text::read_bytes(&folder.join(RESULTS), MAX_EVALS_BYTES).ok();
    is_sweep_folder(|name| folder.join(name).exists(), results)
}

/// Tells the paths to leave out of a suite's skills and plugins.
pub struct Answers {
    /// A skill is often a whole repository, which then holds the suite too.
    of_suite: Vec<PathBuf>,
}

impl Answers {
    pub fn of(suite: &Suite) -> Self {
        let origins = suite.tasks.iter().flat_map(|task| &task.origins);
        let mut files = Vec::from_iter(origins.map(|it| (&it.file, &it.oracle_root)));
        files.push((&suite.settings.path, &suite.settings.oracle_root));
        files.dedup();
        let of_suite = files.into_iter().flat_map(|(file, oracle_root)| {
            let file = real_path(file);
            let is_own = |folder: &&Path| !is_skill(folder) && !folder.ends_with("skills");
            let folder = file.parent().filter(is_own).map(Path::to_owned);
            [file, real_path(oracle_root)].into_iter().chain(folder)
        });
        Self { of_suite: of_suite.collect() }
    }

    /// `path` lies in the skill or plugin at `top`, which is a real path.
    pub fn include(&self, path: &Path, top: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_evals =
            name == EVALS_FOLDER && path.parent().is_some_and(|it| it == top || is_skill(it));
        let is_workspace = name.strip_suffix(WORKSPACE_ENDING).is_some_and(|skill| {
            is_skill(&path.with_file_name(skill)) || path.join("iteration-1").is_dir()
        });
        self.of_suite.iter().any(|it| it == path)
            || holds_evals(path)
            || path.is_dir() && !is_skill(path) && (is_evals || is_workspace || holds_a_sweep(path))
    }
}
