//! The paths that a task's agent must not see, held so that many tasks can share them.
//!
//! A suite in its own repository hides every task's files from every task. With a list for each
//! task, time and space would grow with the square of the tasks.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::model::RelPath;

pub type PathList = Arc<BTreeSet<RelPath>>;

#[derive(Clone, Default, PartialEq)]
pub struct HiddenPaths(Vec<PathList>);

impl FromIterator<PathList> for HiddenPaths {
    fn from_iter<I: IntoIterator<Item = PathList>>(lists: I) -> Self {
        Self(lists.into_iter().filter(|list| !list.is_empty()).collect())
    }
}

impl HiddenPaths {
    /// Whether `path` is hidden, or lies in a hidden folder.
    pub fn covers(&self, path: &RelPath) -> bool {
        self.0.iter().any(|list| path.is_under_any(list))
    }

    pub fn iter(&self) -> impl Iterator<Item = &RelPath> {
        self.0.iter().flat_map(|list| list.iter())
    }

    pub fn and(&self, more: &PathList) -> Self {
        self.0.iter().chain([more]).cloned().collect()
    }

    pub fn below(&self, folder: &RelPath) -> BTreeSet<RelPath> {
        let lists = self.0.iter();
        let below = lists.flat_map(|it| it.range(folder..).take_while(|it| it.starts_with(folder)));
        below.cloned().collect()
    }

    /// Each list that `all` have, once. Also, for each of `all`, the places of its lists.
    pub fn pool<'a>(all: impl Iterator<Item = &'a Self>) -> (Vec<PathList>, Vec<Vec<usize>>) {
        let (mut pool, mut places) = (Vec::new(), HashMap::new());
        let mut place = |list: &PathList| {
            *places.entry(Arc::as_ptr(list)).or_insert_with(|| {
                pool.push(Arc::clone(list));
                pool.len() - 1
            })
        };
        let each = all.map(|hidden| hidden.0.iter().map(&mut place).collect()).collect();
        (pool, each)
    }
}
