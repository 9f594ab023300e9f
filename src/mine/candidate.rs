//! A commit that may become a task, and the checks on it that need no sandbox.

use std::collections::BTreeSet;

use super::change::Change;
use super::commands::UserCommands;
use super::draft::DraftTask;
use super::fair::{self, Internals};
use super::history::Commit;
use super::output::solution_name;
use super::paths::{Role, Roles};
use super::prompt::Prompt;
use super::reason::{Dropped, MineResult, Reason};
use super::source::tokens::Names;
use crate::model::{Digest, RelPath, Result};
use crate::suite::Suite;
use crate::sys::git::Repo;
use crate::task::grade::test_paths::is_usual;
use crate::task::inputs::configuration;
use crate::task::languages::extension;
use crate::task::languages::project::{CommitFiles, quote};

/// A shorter line may be in two files by chance.
const DISTINCTIVE_LINE: usize = 40;

/// What is being mined, and how.
pub struct MiningSource {
    pub repo: Repo,
    /// The repository's path, as it is written in the suite.
    pub name: String,
    pub folder: Option<RelPath>,
    pub roles: Roles,
    pub commands: UserCommands,
    /// Of the toolchains and the grading rules. The journal's findings hold only while these do.
    pub machine: Digest,
}

#[derive(Debug)]
pub struct Candidate {
    pub commit: Commit,
    pub parent: String,
    pub change: Change,
    /// The fix's private names whose tests were cut from `change`.
    cut: Names,
    pub prompt: Prompt,
    pub id: String,
}

/// Facts that may explain why a commit's tests fail.
pub struct FailureClues {
    /// A dependency that the commit upgrades, or adds for its tests.
    pub new_dependency: Option<String>,
    /// The command that runs the tests of the parent, if it has any.
    pub own_tests: Option<String>,
}

impl Candidate {
    pub fn new(source: &MiningSource, commit: &Commit) -> MineResult<Self> {
        let parent = commit.parent.clone().ok_or(Reason::NoParent)?;
        let mut change = Change::read(
            &source.repo,
            (&parent, &commit.id),
            &source.roles,
            source.folder.as_ref(),
        )?;
        if commit.is_revert() {
            return Err(Reason::Revert.into());
        }
        let new_words = fair::new_words(&source.repo, &parent, &change)?;
        let internals = Internals::of(&change, &new_words);
        let cut = fair::without_tests_of(&internals.invented, &mut change);
        let prompt = Prompt::new(commit, &change, &new_words, &internals);
        // An agent's command is told the id, so that must say no more than the prompt.
        let id = format!("{}{}", slug(prompt.headline()), commit.short_id());
        Ok(Self { commit: commit.clone(), parent, change, cut, prompt, id })
    }

    /// Drops a task that no agent could be expected to pass from its prompt.
    pub fn refuse_unfair(&self, keep_thin: bool) -> Result<(), Dropped> {
        if let Some(why) = self.private_tests().filter(|_| !fair::adds_tests(&self.change)) {
            Err(why)
        } else if self.prompt.is_chore() && !keep_thin {
            Err(Reason::Chore.because(""))
        } else if let Some(excess) = self.prompt.excess() {
            Err(Reason::ExactOutput.because(excess))
        } else if self.prompt.is_thin() && !keep_thin {
            Err(Reason::ThinPrompt.because(self.prompt.description()))
        } else {
            Ok(())
        }
    }

    /// If tests were cut, that is why the others show no change.
    pub fn private_tests(&self) -> Option<Dropped> {
        let names = Vec::from_iter(self.cut.iter().cloned()).join(", ");
        (!names.is_empty()).then(|| Reason::PrivateTests.because(format!("its tests use {names}")))
    }

    pub fn solution_patch(&self, source: &MiningSource) -> Result<Vec<u8>> {
        self.change.solution_patch(&source.repo, (&self.parent, &self.commit.id))
    }

    /// The code and the tests that the commit changes.
    pub fn changed_paths(&self) -> Vec<RelPath> {
        let files = self.change.with(Role::Code).chain(self.change.with(Role::Test));
        files.map(|file| file.path.clone()).collect()
    }

    /// What `{{tests}}` stands for: the changed test files, without their data.
    pub fn test_sources(&self) -> Vec<&RelPath> {
        let is_source_file = |path: &&RelPath| {
            self.change.with(Role::Code).any(|code| extension(&code.path) == extension(path))
        };
        let kept = self.change.with(Role::Test).filter(|file| file.after.is_some());
        kept.map(|file| &file.path).filter(is_source_file).collect()
    }

    /// The task without `must_pass`, which only a run of the tests can fill in.
    pub fn draft(&self, source: &MiningSource) -> MineResult<(DraftTask, FailureClues)> {
        let Self { change, id, .. } = self;
        let paths = |role| change.with(role).map(|file| file.path.clone());
        let changed = self.changed_paths();
        let old = CommitFiles::read(&source.repo, &self.parent)?;
        let new = CommitFiles::read(&source.repo, &self.commit.id)?;
        let [mut before, after] = [&old, &new].map(|commit_files| {
            source.commands.project(commit_files, source.folder.as_ref(), &changed)
        });
        if let Some(name) = after.dependencies.newly_required(&before.dependencies) {
            return Err(Reason::NewDependency.because(name).into());
        }
        let new_dependency = after.dependencies.newly_declared(&before.dependencies).cloned();
        // The commit that brings a project's first tests also shows what runs them.
        if before.test.is_none() {
            before = after.clone();
        }

        let deleted: Vec<_> = change.with(Role::Test).filter(|file| file.after.is_none()).collect();
        let mut test_sources = self.test_sources();
        let test = after.test.as_ref().ok_or(Reason::NoRunner)?;
        let commands = source.commands.for_task(before.clone(), test, &test_sources);
        test_sources.retain(|path| old.paths.contains(*path));
        let had_tests = old.paths.iter().any(|path| source.roles.of(path) == Role::Test)
            || change.spliced().any(|file| !file.inline_tests.before.is_empty());
        let own_tests =
            had_tests.then(|| source.commands.for_task(before, test, &test_sources).test.command);

        let mut prelude = Vec::new();
        if !deleted.is_empty() {
            let paths: Vec<String> =
                deleted.iter().map(|file| quote(&file.path.to_string())).collect();
            prelude.push(format!("rm -f -- {}", paths.join(" ")));
        }
        prelude.extend(change.splice_commands());
        let draft = DraftTask {
            id: id.clone(),
            origin: format!("mined from {}", self.commit.id),
            class: self.prompt.class(),
            repo: source.name.clone(),
            rev: self.parent.clone(),
            prompt: self.prompt.text(),
            commands,
            solution: Some(solution_name(id)),
            prelude,
            files: change.oracle().into_keys().collect(),
            files_in: id.clone(),
            // An agent must not pass by weakening an old test, or fail because its own test has
            // the name of a hidden test.
            protect: source.roles.patterns_in_use(old.paths.union(&new.paths)),
            // `--test-paths` has said that these are code.
            allow: paths(Role::Code).filter(is_usual).map(|path| format!("/{path}")).collect(),
            must_pass: Vec::new(),
            must_pass_file: None,
        };
        Ok((draft, FailureClues { new_dependency, own_tests }))
    }

    /// Drops the task if an arm's configuration contains a line that the commit added.
    ///
    /// For example, `AGENTS.md` may describe the fix, or a skill may quote its code.
    pub fn refuse_leaks(&self, source: &MiningSource, suite: &Suite) -> MineResult<()> {
        let searched = self
            .change
            .files
            .iter()
            .filter(|file| matches!(file.role, Role::Code | Role::Configuration));
        let mut lines = BTreeSet::new();
        for file in searched {
            let added = file.text.additions.concat();
            let is_new =
                |line: &&str| line.len() >= DISTINCTIVE_LINE && !file.text.before.contains(line);
            lines.extend(added.lines().map(str::trim).filter(is_new).map(str::to_owned));
        }
        for arm in &suite.arms {
            for (path, entry) in
                configuration::changes(&arm.config, source.repo.root(), &self.parent)?
            {
                let text = entry
                    .map(|entry| String::from_utf8_lossy(entry.bytes()).into_owned())
                    .unwrap_or_default();
                if let Some(line) = lines.iter().find(|line| text.contains(*line)) {
                    return Err(Reason::Leaked.because(format!("{path} holds: {line}")).into());
                }
            }
        }
        Ok(())
    }
}

/// The first words of a title, each followed by a dash.
fn slug(title: &str) -> String {
    let mut slug = String::new();
    for word in title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
        if slug.len() + word.len() > 36 {
            break;
        }
        slug += &format!("{}-", word.to_ascii_lowercase());
    }
    slug
}
