//! How an arm differs from the one that it is compared with, as their agents find their trees.

use std::collections::BTreeSet;

use crate::model::context::ContextLabel;
use crate::model::rule::Rule;
use crate::model::{Error, RelPath, Result, codes};
use crate::suite::Part;
use crate::sweep::prepared::PreparedSweep;
use crate::sys::safe_fs::{Dir, FileLabel, Kind, Walk};
use crate::task::inputs::ArmInputs;
use crate::task::prepare::{ContextKind, PreparedArm, Stage};

/// In each array, the incumbent comes first and the candidate second.
pub(super) struct Pair<'a> {
    pub arms: [&'a PreparedArm; 2],
    /// The two arms' stages, for each task that has both.
    pub stages: Vec<[&'a Stage; 2]>,
    /// What each arm has that the other arm lacks, or has in another version.
    pub labels: [BTreeSet<ContextLabel>; 2],
    /// Each arm's differing files that no probe covers, such as a hook.
    pub unprobed: [BTreeSet<RelPath>; 2],
    /// The differing files that this agent does not read.
    pub unread: BTreeSet<RelPath>,
    /// Whether the arms differ in something that the first round need not show.
    pub differs_otherwise: bool,
}

/// Each candidate with its incumbent.
pub(super) fn pairs<'a>(sweep: &'a PreparedSweep, rule: Option<&Rule>) -> Result<Vec<Pair<'a>>> {
    let prepared = |arm: &ArmInputs| {
        let found = sweep.arms.iter().find(|it| it.name() == arm.name());
        &**found.expect("each of the sweep's arms is prepared")
    };
    sweep.inputs.pairs(rule).into_iter().map(|arms| Pair::new(arms.map(prepared), sweep)).collect()
}

impl<'a> Pair<'a> {
    fn new(arms: [&'a PreparedArm; 2], sweep: &'a PreparedSweep) -> Result<Self> {
        let [first, second] = arms.map(|arm| arm.inputs.digest_outside_the_tree());
        let mut pair = Self {
            arms,
            stages: Vec::new(),
            labels: Default::default(),
            unprobed: Default::default(),
            unread: BTreeSet::new(),
            differs_otherwise: first != second,
        };
        for task in &sweep.tasks {
            if let [Some(old), Some(new)] = arms.map(|arm| task.stage_of(arm.name())) {
                pair.add([old, new])?;
                pair.stages.push([old, new]);
            }
        }
        Ok(pair)
    }

    /// Refuses a `leave_out` that is meant to set the two arms apart, and names nothing.
    pub fn idle_removal(&self) -> Option<Error> {
        let lists = self.arms.map(|arm| &arm.inputs.definition.leave_out);
        let (side, part) = [1, 0].into_iter().find_map(|side| {
            let is_idle =
                |part: &&Part| self.stages.iter().all(|it| !it[side].removed.contains(part));
            Some((side, lists[side].difference(lists[1 - side]).find(is_idle)?))
        })?;
        let name = self.arms[side].name();
        let message = format!("arm {name}: `leave_out` names {part}, but the arm has no such part");
        let error = Error::new(&codes::CHANGE_NOT_DELIVERED, message);
        (!self.stages.is_empty()).then(|| error.hint("check the spelling, or remove the entry"))
    }

    fn add(&mut self, stages: [&Stage; 2]) -> Result<()> {
        for side in [0, 1] {
            let others = &stages[1 - side].context.items;
            for (label, item) in &stages[side].context.items {
                let differs = others.get(label).is_none_or(|other| other.digest != item.digest);
                if differs && !item.is_unchanged {
                    self.labels[side].insert(label.clone());
                    self.differs_otherwise |= item.kind == ContextKind::OnDemand;
                }
            }
        }
        let [first, second] =
            stages.map(|stage| Dir::open(&stage.snapshot.root, FileLabel::CACHED));
        let roots = [first?, second?];
        for path in files_under(&roots, stages.iter().flat_map(|stage| &stage.own))? {
            let (old, new) = (roots[0].entry_if_any(&path)?, roots[1].entry_if_any(&path)?);
            if old == new || stages.iter().any(|stage| path.is_under_any(&stage.context.places)) {
                continue;
            }
            let mut owners = stages.iter().filter(|stage| path.is_under_any(&stage.own));
            if owners.all(|stage| stage.context.unread.contains(&path)) {
                self.unread.insert(path);
            } else {
                self.differs_otherwise = true;
                self.unprobed[usize::from(new.is_some())].insert(path);
            }
        }
        Ok(())
    }
}

/// The files and links that either tree has at or below `paths`.
fn files_under<'a>(
    roots: &[Dir; 2],
    paths: impl Iterator<Item = &'a RelPath>,
) -> Result<BTreeSet<RelPath>> {
    let mut files = BTreeSet::new();
    for (path, root) in paths.flat_map(|path| roots.iter().map(move |root| (path, root))) {
        if root.find(path)?.is_some() {
            root.walk_from(path, |found| {
                files.extend((found.meta.kind != Kind::Folder).then(|| found.path.clone()));
                Ok(Walk::Enter)
            })?;
        }
    }
    Ok(files)
}
