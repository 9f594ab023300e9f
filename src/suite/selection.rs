//! A suite, cut down to the arms and tasks that the flags select.

use std::collections::{BTreeMap, BTreeSet};

use globset::Glob;

use super::suggest;
use super::{Document, Overrides, Purpose, Suite, Task, arm_names, bad_flag, read};
use crate::model::plan::DEFAULT_TIMEOUT_S;
use crate::model::rule::pairs;
use crate::model::{Name, Reporter, Result};

/// For each arm that an overlay adds, the arm that it is added to.
pub type Candidates = BTreeMap<Name, Name>;

pub struct Selection {
    pub suite: Suite,
    /// The tasks that were left out: the expensive ones, and those that `--only` does not name.
    pub skipped: Vec<Task>,
    /// The default for `--timeout`.
    pub timeout_s: u64,
    /// The candidate that an overlay adds if `--arms` names none.
    pub default_candidate: String,
    /// The candidates that `--arms` names.
    requested: Candidates,
}

impl Selection {
    pub fn read(
        document: &Document,
        overrides: &Overrides,
        purpose: Purpose,
        reporter: &Reporter,
    ) -> Result<Self> {
        let root = document.root();
        Self::new(&arm_names(&root), overrides, reporter, |flags| read(document, flags, purpose))
    }

    /// `declared` are the arms that the file names. `read` gets the flags without any candidate.
    pub fn new(
        declared: &[&str],
        overrides: &Overrides,
        reporter: &Reporter,
        read: impl FnOnce(&Overrides) -> Result<Suite>,
    ) -> Result<Self> {
        let is_candidate = |name: &String| {
            (name == "candidate" || name.starts_with("candidate_"))
                && !declared.contains(&name.as_str())
        };
        let (requested, arms): (Vec<_>, _) = overrides.arms.iter().cloned().partition(is_candidate);
        let overrides = Overrides { arms, ..overrides.clone() };
        let mut suite = read(&overrides)?;
        suite.arms = overrides.split_for_compare(suite.arms, reporter)?;
        Ok(Self {
            skipped: skip(&mut suite, &overrides)?,
            requested: requested
                .iter()
                .map(|name| candidate(name, &suite))
                .collect::<Result<_>>()?,
            timeout_s: DEFAULT_TIMEOUT_S,
            default_candidate: "candidate".into(),
            suite,
        })
    }

    pub fn announce_skipped(&self, overrides: &Overrides, reporter: &Reporter) {
        let Self { suite, skipped, .. } = self;
        if !overrides.only.is_empty() && !skipped.is_empty() {
            let (taken, all) = (suite.tasks.len(), suite.tasks.len() + skipped.len());
            reporter.warn(format!(
            "--only picked {taken} of the suite's {all} tasks, so the results say nothing of the others"
        ));
        } else if !skipped.is_empty() {
            let count = skipped.len();
            reporter.status(format!(
                "Leaving out expensive tasks: {count}. --include-expensive runs them."
            ));
        }
    }

    /// The arms that an overlay adds. Naming a candidate without an overlay is an error.
    pub fn candidates(&self, has_overlay: bool) -> Result<Candidates> {
        let name = &self.default_candidate;
        let arms = &self.suite.arms;
        if has_overlay && pairs::group_size(arms.iter().map(|arm| &*arm.name)) < arms.len() {
            let message = "an overlay cannot be tested on the pairs of several arms";
            return Err(bad_flag(message, "leave out --compare, or name one arm with --arms"));
        }
        match (has_overlay, self.requested.first_key_value()) {
            (false, None) => Ok(Candidates::new()),
            (false, Some((name, incumbent))) => Err(bad_flag(
                format!("--arms: `{name}` is `{incumbent}` plus an overlay, and none is given"),
                "add --candidate-overlay DIR",
            )),
            (true, Some(_)) => Ok(self.requested.clone()),
            (true, None) if self.suite.arms.iter().any(|arm| *arm.name == **name) => Err(bad_flag(
                format!("--candidate-overlay adds an arm named `{name}`, and the suite has one"),
                "rename that arm, or leave it out with --arms",
            )),
            (true, None) => Ok([candidate(name, &self.suite)?].into()),
        }
    }
}

fn skip(suite: &mut Suite, flags: &Overrides) -> Result<Vec<Task>> {
    let is_too_dear = |task: &Task| task.expensive && !flags.include_expensive;
    let mut named = BTreeSet::new();
    for glob in &flags.only {
        let matched = matching(glob, &suite.tasks)?;
        if matched.iter().all(|task| is_too_dear(task)) {
            let message = format!("--only: {glob:?} matches only tasks marked `expensive`");
            return Err(bad_flag(message, "pass --include-expensive to run them"));
        }
        named.extend(matched.into_iter().map(|task| task.id.clone()));
    }
    let is_skipped =
        |task: &mut Task| is_too_dear(task) || !(named.is_empty() || named.contains(&task.id));
    let skipped = suite.tasks.extract_if(.., is_skipped).collect();
    if suite.tasks.is_empty() {
        let message =
            format!("{}: every task is marked `expensive`", suite.settings.path.display());
        return Err(bad_flag(message, "pass --include-expensive to run them"));
    }
    Ok(skipped)
}

/// Never empty. No id has a comma, so a glob may be a list with commas, as `--arms` may.
fn matching<'a>(globs: &str, tasks: &'a [Task]) -> Result<Vec<&'a Task>> {
    let parts = if globs.contains('{') { vec![globs] } else { globs.split(',').collect() };
    let mut all = Vec::new();
    for part in parts {
        let glob = Glob::new(part.trim())
            .map_err(|why| bad_flag(format!("--only: {why}"), "write a glob such as 'fix-*'"))?
            .compile_matcher();
        let matched = Vec::from_iter(tasks.iter().filter(|task| glob.is_match(&*task.id)));
        if matched.is_empty() {
            let ids = Vec::from_iter(tasks.iter().map(|task| &*task.id));
            let hint = match suggest::closest(part, &ids) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => format!("give ids such as `{}`, and put quotes around a `*`", ids[0]),
            };
            return Err(bad_flag(format!("--only: no task's id matches {part:?}"), hint));
        }
        all.extend(matched);
    }
    Ok(all)
}

impl Suite {
    /// The incumbent of `candidate_X` is the arm `X`, and that of `candidate` is the first arm.
    pub fn incumbent_of<'a>(&'a self, candidate: &'a str) -> &'a str {
        candidate.strip_prefix("candidate_").unwrap_or(&self.arms[0].name)
    }
}

/// A candidate's name and its incumbent's.
fn candidate(name: &str, suite: &Suite) -> Result<(Name, Name)> {
    let incumbent = suite.incumbent_of(name);
    let Some(arm) = suite.arms.iter().find(|arm| &*arm.name == incumbent) else {
        return Err(bad_flag(
            format!("--arms: {name:?} has no incumbent to be compared with"),
            format!("name both: --arms {incumbent} {name}"),
        ));
    };
    let name = name.parse().map_err(|why: String| bad_flag(why, "shorten the incumbent's name"))?;
    Ok((name, arm.name.clone()))
}
