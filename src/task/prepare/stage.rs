//! The stage: the prepared tree with one arm's files in it, as that arm's agent finds it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::base::Base;
use super::index::Indexer;
use super::leave_out::{self, Holder};
use super::model_context::{self, ArmOnTask};
use super::origin::Origin;
use super::{ModelContext, PreparedArm, PreparedTask};
use crate::agent::Agent;
use crate::model::fault::LocalErrors;
use crate::model::{Changes, Digest, RelPath, Result};
use crate::sandbox::workspace::{Machine, Patch, Snapshot, Tree};
use crate::suite::Part;
use crate::sys::cache::{Cache, CacheEntry, Seal};
use crate::sys::disk::{self, Sharing};
use crate::sys::git::{self, Tracked};
use crate::sys::safe_fs::{Dir, FileLabel, Kind, Walk};
use crate::task::SOURCE_MTIME;
use crate::task::inputs::configuration::{agent_folder, is_configuration};
use crate::task::inputs::{AnswerKey, ArmChanges, ArmInputs, TaskInputs};

const INDEX_FAILED: &str = "sanitized graph snapshot preparation failed";

#[derive(Serialize, Deserialize)]
pub struct Stage {
    pub snapshot: Snapshot,
    /// The real paths that the arm adds, changes or removes.
    pub own: BTreeSet<RelPath>,
    /// Never part of a patch: the index, the agent's litter, and what the arm adds to an agent's folder.
    pub left_out: BTreeSet<RelPath>,
    /// The instructions and skills at the top of the tree.
    pub read_only: BTreeSet<RelPath>,
    /// A folder with each plugin under its name.
    pub plugins: Option<PathBuf>,
    /// Those entries of the arm's `leave_out` that removed something.
    pub removed: BTreeSet<Part>,
    pub context: ModelContext,
    pub index_seconds: Option<f64>,
    /// Of the cache entries that the agent gets besides the task's.
    pub seals: Vec<Seal>,
    /// Held by the sweep's own process, so that the trees cannot be pruned.
    #[serde(skip)]
    _entries: (Option<StagedTree>, Option<CacheEntry<f64>>, Option<CacheEntry<()>>),
}

/// Its fact is the real paths that the arm changed.
type StagedTree = CacheEntry<BTreeSet<RelPath>>;

impl Stage {
    pub fn new(machine: &Machine, task: &PreparedTask, arm: &PreparedArm) -> Result<Self> {
        let definition = &arm.inputs.definition;
        let indexer = definition.index.as_ref().map(|index| Indexer { machine, task, index });
        let index = indexer.as_ref().map(|indexer| indexer.build(&arm.inputs.programs));
        let index = index.transpose().local_error_within(INDEX_FAILED)?;

        let tree = staged_tree(&machine.cache, task, arm, index.as_ref())?;
        let mut snapshot = task.spec.snapshot.clone();
        if let Some(tree) = &tree {
            snapshot.root = tree.path.join("root");
        }
        if let Some((indexer, index)) = indexer.zip(index.as_ref()) {
            indexer.prove(&index.path.join("root"), &snapshot).local_error_within(INDEX_FAILED)?;
        }
        let plugin_entry = plugins(&machine.cache, &arm.inputs)?;
        let plugins = plugin_entry.as_ref().map(|entry| entry.path.join("root"));

        let root = Dir::open(&snapshot.root, FileLabel::CACHED)?;
        let own = tree.as_ref().map(|tree| tree.facts.clone()).unwrap_or_default();
        let context = ModelContext::read(&ArmOnTask {
            root: &root,
            plugins: plugins.as_deref(),
            own: &own,
            agent: &arm.agent,
            arm: definition,
            task: &task.spec.definition,
        })?;
        let seals = tree.iter().map(|it| &it.seal).chain(plugin_entry.iter().map(|it| &it.seal));
        let entries = tree.iter().map(|it| &it.path).chain(plugin_entry.iter().map(|it| &it.path));
        Ok(Self {
            removed: entries.flat_map(|entry| leave_out::found_in(entry)).collect(),
            left_out: left_out(&root, task, arm, &own)?,
            read_only: read_only(&root)?,
            snapshot,
            own,
            plugins,
            context,
            index_seconds: index.as_ref().map(|index| index.facts),
            seals: seals.cloned().collect(),
            _entries: (tree, index, plugin_entry),
        })
    }

    /// What an arm's stage changes in the prepared tree, apart from the index.
    pub fn changes(cache: &Cache, task: &PreparedTask, arm: &ArmInputs) -> Result<Changes> {
        let (folder, agent) =
            (cache.scratch().folder()?, Agent::without_install(&arm.definition.agent));
        let own = configure(&folder, task, arm, &agent)?;
        let tree = Dir::open(folder.join("root"), FileLabel::CACHED)?;
        own.into_iter().map(|path| tree.entry_if_any(&path).map(|entry| (path, entry))).collect()
    }
}

/// The bytes that an arm has at each of `paths` before `setup`, wherever links lead.
pub fn files_as_placed(
    cache: &Cache,
    task: &TaskInputs,
    arm: &ArmInputs,
    paths: &[&RelPath],
) -> Result<Vec<Option<Vec<u8>>>> {
    let base = Base::of(task)?.cached(cache, task.id())?;
    let folder = cache.scratch().folder()?;
    let root = folder.join("root");
    disk::clone_tree(&base.path.join("root"), &root, Sharing::Link, |path| !path.touches_git())?;
    place(&root, &task.changes_by(arm), SOURCE_MTIME)?;
    let tree = Dir::open(root, FileLabel::CACHED)?;
    Ok(paths.iter().map(|path| tree.read(&tree.resolve(path)?, u64::MAX).ok()).collect())
}

fn index_paths(arm: &ArmInputs) -> &[RelPath] {
    arm.definition.index.as_ref().map_or(&[], |index| &index.keep)
}

/// Makes the prepared tree with the arm's files, and without what the arm leaves out, as `root` in
/// `folder`. Returns the real paths that changed.
fn configure(
    folder: &Path,
    task: &PreparedTask,
    arm: &ArmInputs,
    agent: &Agent,
) -> Result<BTreeSet<RelPath>> {
    let (prepared, root) = (&task.spec.snapshot, folder.join("root"));
    disk::clone_tree(&prepared.root, &root, Sharing::Link, |path| !path.starts_with(".git"))?;
    let mut placed = place(&root, &task.inputs.changes_by(arm), prepared.fresh_mtime())?;
    let holder = Holder::Workspace(agent);
    placed.extend(leave_out::apply(folder, holder, &arm.definition, prepared.fresh_mtime())?);
    Ok(placed)
}

/// `None` if the prepared tree will do as it is.
fn staged_tree(
    cache: &Cache,
    task: &PreparedTask,
    PreparedArm { inputs: arm, agent, .. }: &PreparedArm,
    index: Option<&CacheEntry<f64>>,
) -> Result<Option<StagedTree>> {
    let (prepared, changes) = (&task.spec.snapshot, task.inputs.changes_by(arm));
    let under_review = match &task.spec.answer_key {
        AnswerKey::Review { patch, .. } => Some(patch),
        AnswerKey::Oracle { .. } | AnswerKey::Expect => None,
    };
    let changes_nothing = arm.definition.leave_out.is_empty()
        && changes.in_order().iter().all(|changes| changes.is_empty());
    if task.is_base && changes_nothing && index.is_none() && under_review.is_none() {
        return Ok(None);
    }
    let parts = (
        changes.in_order().map(Digest::of_changes),
        index.map(|index| index.key),
        under_review.map(Digest::of),
    );
    let key = leave_out::key(Digest::of_json(&("stage", task.key, parts)), &arm.definition);
    let label = format!("{}/{}", task.inputs.id(), arm.name());
    let build = |folder: &Path| {
        let (root, placed) = (folder.join("root"), configure(folder, task, arm, agent)?);
        if let Some(index) = index {
            for path in index_paths(arm) {
                let to = disk::clear_path(&root, path)?;
                disk::clone_path(&index.path.join("root"), path, &to, Sharing::Link)?;
            }
        }
        let untracked = prepared.untracked.iter().chain(index_paths(arm)).cloned().collect();
        commit(&root, &task.origin, &untracked)?;
        // This comes after the commit, so that `git diff` shows the change under review.
        if let Some(patch) = under_review {
            let mut patch = Patch::parse_as_saved(patch, &root, cache.scratch())
                .map_err(|error| error.within("review.patch"))?;
            patch.after.retain(|path, _| !task.inputs.hidden.covers(path));
            Tree::in_place(&root).apply(&patch.after, prepared.fresh_mtime())?;
        }
        index.map_or(Ok(()), |index| index.seal.check())?;
        task.spec.check_trees().map(|()| placed)
    };
    cache.get_or_build("stage", key, &label, build).map(Some)
}

fn plugins(cache: &Cache, arm: &ArmInputs) -> Result<Option<CacheEntry<()>>> {
    if arm.plugins.is_empty() {
        return Ok(None);
    }
    let build = |folder: &Path| {
        disk::make_folder(&folder.join("root"))?;
        Tree::in_place(&folder.join("root")).apply(&arm.plugins, SOURCE_MTIME)?;
        leave_out::apply(folder, Holder::Plugins, &arm.definition, SOURCE_MTIME).map(drop)
    };
    let key = leave_out::key(Digest::of_changes(&arm.plugins), &arm.definition);
    cache.get_or_build("plugins", key, arm.name(), build).map(Some)
}

fn left_out(
    staged: &Dir,
    task: &PreparedTask,
    arm: &PreparedArm,
    own: &BTreeSet<RelPath>,
) -> Result<BTreeSet<RelPath>> {
    let litter = arm.agent.state_paths().iter().map(|path| RelPath::literal(path));
    let mut paths: BTreeSet<RelPath> =
        index_paths(&arm.inputs).iter().cloned().chain(litter).collect();
    // A hook may keep its notes beside itself.
    let prepared = Dir::open(&task.spec.snapshot.root, FileLabel::CACHED)?;
    for path in own.iter().filter(|path| is_in_a_top_agent_folder(path)) {
        let is_file = staged.find(path)?.is_some_and(|meta| meta.kind != Kind::Folder);
        paths.extend((is_file && prepared.find(path)?.is_none()).then(|| path.clone()));
    }
    Ok(paths)
}

/// The same rule for every arm, whichever files it changed. A mount pins each folder above it, so
/// none lies in a folder of the project, which an agent may have to rename or delete.
fn read_only(root: &Dir) -> Result<BTreeSet<RelPath>> {
    let mut places = BTreeSet::new();
    for place in model_context::top_paths().filter_map(|path| root.resolve(&path)) {
        let is_at_the_top = place.iter().count() == 1 && is_configuration(&place);
        if (is_at_the_top || is_in_a_top_agent_folder(&place)) && root.find(&place)?.is_some() {
            places.insert(place);
        }
    }
    Ok(places)
}

fn is_in_a_top_agent_folder(path: &RelPath) -> bool {
    path.iter().next().is_some_and(|first| agent_folder(first.as_ref()).is_some())
}

/// Writes an arm's changes, and returns the real paths that they came to lie at.
fn place(
    root: &Path,
    ArmChanges { configuration, files, skills, overlay }: &ArmChanges,
    mtime: disk::Mtime,
) -> Result<BTreeSet<RelPath>> {
    Tree::in_place(root).apply(configuration, mtime)?;
    let tree = Dir::open(root, FileLabel::CACHED)?;
    let mut placed: BTreeSet<RelPath> = configuration.keys().cloned().collect();
    for (changes, edits) in [(files, false), (skills, false), (overlay, true)] {
        // An overlay edits the file that a link leads to, as `apply` will.
        let real = |path| {
            tree.resolve(path)
                .filter(|real| edits && !real.touches_git())
                .unwrap_or_else(|| tree.through_links(path))
        };
        let mut real_changes = Changes::new();
        for (path, entry) in changes {
            // What goes into a folder that this arm replaces meets no link of the old one.
            let replaced =
                path.prefixes().find(|above| above != path && changes.get(above) == Some(&None));
            let below = replaced.as_ref().and_then(|above| {
                Some(
                    tree.through_links(above)
                        .concat(&RelPath::new(path.strip_prefix(above).ok()?).ok()?),
                )
            });
            real_changes.insert(below.unwrap_or_else(|| real(path)), entry.clone());
        }
        Tree::in_place(root).apply(&real_changes, mtime)?;
        placed.extend(real_changes.into_keys());
    }
    Ok(placed)
}

/// Commits all but `untracked`. The agent then has a clean `git status`, and no object that holds
/// a file as another arm has it. What is still as in the base is neither read nor stored again.
fn commit(root: &Path, origin: &Origin, untracked: &BTreeSet<RelPath>) -> Result<()> {
    let (known, mut tracked) = (origin.intact_files()?, Vec::new());
    let tree = Dir::open(root, FileLabel::CACHED)?;
    let before = Dir::open(origin.tree(), FileLabel::CACHED)?;
    tree.walk(|found| {
        if untracked.contains(found.path) || found.path.touches_git() {
            return Ok(Walk::Skip);
        }
        if found.meta.kind != Kind::Folder {
            let same = known.get(found.path).filter(|_| found.is_linked_in(&before)).cloned();
            tracked.push(same.map_or_else(|| Tracked::read(&tree, found.path), Ok)?);
        }
        Ok(Walk::Enter)
    })?;
    git::init_repository_like(Some(&origin.repository()), root, tracked, untracked)
}
