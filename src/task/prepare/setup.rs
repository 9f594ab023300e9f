//! Adds a task's assets to its base, and runs its `setup` there.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::scrub::scrub;
use super::settle::{Installed, settle};
use super::{Preparer, outputs};
use crate::model::redact::Redactor;
use crate::model::{Digest, Error, FileSet, RelPath, Result, codes};
use crate::sandbox::Mount;
use crate::sandbox::host::Network;
use crate::sandbox::workspace::{Snapshot, Workspace};
use crate::suite::{SharedSetup, Task};
use crate::sys::cache::{CacheEntry, Family, Seal};
use crate::sys::disk::{self, Sharing};
use crate::sys::safe_fs::{Dir, FileLabel, Kind, Walk};
use crate::task::SOURCE_MTIME;
use crate::task::inputs::Assets;
use crate::task::languages::installer::Essentials;

/// What the cache remembers of a tree that setup made. See `Snapshot` for the fields.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct SetupFacts {
    untracked: BTreeSet<RelPath>,
    newest: i64,
    has_home: bool,
    /// The tracked files that `build` makes.
    #[serde(default)]
    pub outputs: BTreeSet<RelPath>,
}

impl SetupFacts {
    pub fn snapshot(&self, folder: &Path) -> Snapshot {
        Snapshot {
            root: folder.join("root"),
            home: self.has_home.then(|| folder.join("home")),
            untracked: self.untracked.clone(),
            newest: self.newest,
        }
    }
}

/// The commands that prepare a tree, in their order.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    SharedSetup,
    Setup,
    Build,
}

impl Step {
    /// The key in the suite.
    fn name(self) -> &'static str {
        match self {
            Self::SharedSetup => "shared_setup",
            Self::Setup => "setup",
            Self::Build => "build",
        }
    }
}

pub(super) struct SetupBuilder<'a> {
    pub preparer: &'a Preparer<'a>,
    pub task: &'a Task,
    pub base: &'a CacheEntry<()>,
}

impl SetupBuilder<'_> {
    pub fn build(&self, assets: &Assets) -> Result<CacheEntry<SetupFacts>> {
        let (task, machine) = (self.task, self.preparer.machine);
        let base = self.base.path.join("root");
        let files = task
            .shared_setup
            .as_ref()
            .map(|shared| manifests(&base, shared))
            .transpose()?
            .unwrap_or_default();
        let runs_commands = task.setup.is_some() || task.shared_setup.is_some();
        let commands = (
            &task.shared_setup,
            &task.setup,
            task.setup_network,
            runs_commands.then_some(self.preparer.envs.of(self.task).digest),
        );
        let key = Digest::of_json(&(
            if runs_commands && task.setup_network { "prepared and scrubbed" } else { "prepared" },
            self.base.key,
            assets.targets().collect::<Vec<_>>(),
            assets.digests(),
            commands,
        ));

        self.family(Step::Setup).get_or_build(key, &task.id, |folder| {
            let before = machine.cache.scratch().folder()?;
            let root = if task.setup.is_some() { before.join("root") } else { folder.join("root") };
            disk::link_tree(&base, &root)?;
            let shared =
                task.shared_setup.as_ref().map(|shared| self.shared(shared, &files)).transpose()?;
            let mut home = None;
            if let Some(shared) = &shared {
                let installed = shared.facts.snapshot(&shared.path);
                add_missing(&installed.root, &root)?;
                home = installed.home;
            }
            assets.put_into(&root, Sharing::Link)?;
            match (&task.setup, &home) {
                (Some(command), _) => {
                    let snapshot = Snapshot { root, home, ..Snapshot::default() };
                    self.run(Step::Setup, command, &snapshot, folder)?;
                }
                (None, Some(home)) => disk::link_tree(home, &folder.join("home"))?,
                (None, None) => {}
            }
            let facts = survey(folder, &base, &assets.targets().collect::<Vec<_>>())?;
            let sources = shared.iter().map(|it| &it.seal).chain([&self.base.seal]);
            sources.chain(assets.seals()).try_for_each(Seal::check).map(|()| facts)
        })
    }

    /// Runs the task's `build` on what setup left, so that later builds only do what a patch adds.
    pub fn compile(
        &self,
        command: &str,
        set_up: &CacheEntry<SetupFacts>,
        assets: &Assets,
    ) -> Result<CacheEntry<SetupFacts>> {
        let (machine, env) = (self.preparer.machine, self.preparer.envs.of(self.task));
        let key = Digest::of_json(&("built, with its outputs", set_up.key, command, env.digest));
        self.family(Step::Build).get_or_build(key, &self.task.id, |folder| {
            let written =
                self.run(Step::Build, command, &set_up.facts.snapshot(&set_up.path), folder)?;
            let base = self.base.path.join("root");
            let mut facts = survey(folder, &base, &assets.targets().collect::<Vec<_>>())?;
            let built = facts.snapshot(folder);
            facts.outputs = outputs::of_make(machine, &env.sandbox_env, &built, command)?;
            facts.outputs.extend(written);
            set_up.seal.check().map(|()| facts)
        })
    }

    /// Installs the dependencies in a tree that holds only the manifests, so that tasks can share them.
    fn shared(&self, shared: &SharedSetup, files: &FileSet) -> Result<CacheEntry<SetupFacts>> {
        let essentials = Essentials::of(&shared.command, files);
        let key = Digest::of_json(&(
            if essentials.is_some() { "shared by its essentials" } else { "shared and scrubbed" },
            &shared.command,
            Digest::of_files(essentials.as_ref().map_or(files, |it| &it.files)),
            self.task.setup_network,
            self.preparer.envs.of(self.task).digest,
        ));
        self.family(Step::SharedSetup).get_or_build(key, &self.task.id, |folder| {
            let root = self.preparer.machine.cache.scratch().folder()?;
            files
                .iter()
                .try_for_each(|(path, entry)| disk::put(&root, path, entry, SOURCE_MTIME))?;
            self.run(
                Step::SharedSetup,
                &shared.command,
                &Snapshot { root: root.to_owned(), ..Snapshot::default() },
                folder,
            )?;
            let installed = Dir::open(folder.join("root"), FileLabel::CACHED)?;
            for note in essentials.iter().flat_map(|it| &it.version_notes) {
                installed
                    .find(note)?
                    .map_or(Ok(()), |_| disk::remove(&installed.path().join(note)))?;
            }
            survey(folder, &root, &[])
        })
    }

    fn family(&self, step: Step) -> Family<'_> {
        let kind = if step == Step::SharedSetup { "dependencies" } else { "setup" };
        self.preparer.machine.cache.family(kind, self.task.repo.as_deref().unwrap_or("".as_ref()))
    }

    /// Runs a command, and stores what it leaves as `root` and `home` in `folder`. Returns the tracked
    /// files that a build wrote.
    fn run(
        &self,
        step: Step,
        command: &str,
        snapshot: &Snapshot,
        folder: &Path,
    ) -> Result<BTreeSet<RelPath>> {
        let field = step.name();
        self.preparer.reporter.status(format!("Running {field} for {}", self.task.id));
        let workspace = Workspace::new(
            self.preparer.machine,
            &self.preparer.envs.of(self.task).sandbox_env,
            snapshot,
        )?;
        let home = workspace.home()?;
        let mut spec = workspace.shell(&home, command)?;
        spec.network = self.task.setup_network && step != Step::Build;
        let network = if spec.network { Network::discover() } else { Network::default() };
        spec.mounts.extend(
            network.mounts.into_iter().map(|(host, inside)| Mount::ReadOnly { host, inside }),
        );
        spec.job.env = network.env.into_iter().chain(spec.job.env).collect();

        let finished = workspace.run_to_prepare(&spec)?;
        if !finished.ending.is_success() {
            let message = Redactor::new(network.secrets).text(&finished.describe(field));
            return Err(Error::new(&codes::PREPARATION_FAILED, message));
        }
        let mut written = BTreeSet::new();
        if step == Step::Build {
            written = workspace.written_files()?.tracked;
            // A patch is made against this tree, and must also apply to the task's commit.
            workspace.restore_tracked_files(SOURCE_MTIME)?;
        }
        let mut added = BTreeMap::new();
        for (name, tree) in [("root", &workspace.tree), ("home", &home)] {
            scrub(tree.written(), &snapshot.root, &network.secrets)?;
            let within = RelPath::literal(name);
            added
                .extend(tree.added()?.into_iter().map(|(path, meta)| (within.concat(&path), meta)));
        }
        home.freeze(&folder.join("home"))?;
        match step {
            // This tree was put together for this run alone.
            Step::Setup => workspace.tree.freeze_by_moving(&folder.join("root"))?,
            Step::SharedSetup | Step::Build => workspace.tree.freeze(&folder.join("root"))?,
        }
        let installed =
            if step == Step::SharedSetup { Installed::Everything } else { Installed::Packages };
        settle(folder, added, installed, &self.family(step).latest()).map(|()| written)
    }
}

fn manifests(base: &Path, shared: &SharedSetup) -> Result<FileSet> {
    let base = Dir::open(base, FileLabel::CACHED)?;
    let mut files = FileSet::new();
    for path in &shared.files {
        if base.find(path)?.is_some() {
            files.insert(path.clone(), base.entry(path, u64::MAX)?);
        }
    }
    Ok(files)
}

/// Links each path of `from` into `to`, unless `to` has that path.
fn add_missing(from: &Path, to: &Path) -> Result<()> {
    let had = Dir::open(to, FileLabel::CACHED)?;
    Dir::open(from, FileLabel::CACHED)?.walk(|found| match had.find(found.path)? {
        Some(meta) if meta.kind == Kind::Folder => Ok(Walk::Enter),
        Some(_) => Ok(Walk::Skip),
        None => disk::clone_path(from, found.path, &to.join(found.path), Sharing::Link)
            .map(|()| Walk::Skip),
    })
}

/// Finds what the tree in `folder` has that the tree `before` did not have.
fn survey(folder: &Path, before: &Path, assets: &[&RelPath]) -> Result<SetupFacts> {
    let before = Dir::open(before, FileLabel::CACHED)?;
    let mut facts = SetupFacts::default();
    for (path, meta) in Dir::open(folder.join("root"), FileLabel::CACHED)?.unlinked_from(&before)? {
        facts.newest = facts.newest.max(meta.mtime.0);
        // An empty folder, or one that only leads to an asset, is open to the agent's own files.
        let is_made = meta.kind != Kind::Folder || assets.contains(&&path);
        if is_made && !path.is_under(facts.untracked.last()) && !path.starts_with(".git") {
            for path in path.prefixes() {
                let leads_to_asset =
                    assets.iter().any(|asset| **asset != path && asset.starts_with(&path));
                if !leads_to_asset && before.find(&path)?.is_none() {
                    facts.untracked.insert(path);
                    break;
                }
            }
        }
    }
    if let Ok(home) = Dir::open(folder.join("home"), FileLabel::CACHED) {
        home.walk(|found| {
            (facts.has_home, facts.newest) = (true, facts.newest.max(found.meta.mtime.0));
            Ok(Walk::Enter)
        })?;
    }
    Ok(facts)
}
