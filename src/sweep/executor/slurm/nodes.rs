//! Remembers which nodes have lost jobs, so that one bad node cannot use up a cell's retries.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::row::CellId;

/// What a lost job shows about its node.
#[derive(Clone, Copy, PartialEq)]
pub enum Suspicion {
    /// The job was pre-empted, cancelled or cut off, which can happen on any node.
    Unlucky,
    /// The node could not finish this cell.
    UnfitForCell,
    /// The node could not begin a cell, or its disk is full.
    Unfit,
}

#[derive(Default)]
pub struct Nodes {
    unfit: BTreeSet<String>,
    /// For each cell that is to be tried again, the nodes that have lost it.
    lost_on: BTreeMap<CellId, BTreeMap<String, Suspicion>>,
}

/// The nodes that a job should not go to.
#[derive(Default, PartialEq)]
pub struct Avoid {
    pub nodes: BTreeSet<String>,
    /// Whether to stop avoiding some of them if the job has to wait long.
    pub may_relent: bool,
}

impl Nodes {
    /// What to avoid at first, and then after a long wait or if Slurm has no other node.
    pub fn choices(&self, cell: &CellId) -> Vec<Avoid> {
        let lost_on = || self.lost_on.get(cell).into_iter().flatten();
        let failed = lost_on().filter(|(_, it)| **it != Suspicion::Unlucky).map(|(node, _)| node);
        let firm: BTreeSet<String> = failed.chain(&self.unfit).cloned().collect();
        let all: BTreeSet<String> = lost_on().map(|(node, _)| node).chain(&firm).cloned().collect();
        let first = Avoid { may_relent: all != firm, nodes: all };
        let mut choices = vec![first, Avoid { nodes: firm, may_relent: false }];
        choices.dedup();
        choices
    }

    /// Returns whether the node has only now been found unfit.
    pub fn lost(&mut self, cell: &CellId, node: &str, suspicion: Suspicion) -> bool {
        if suspicion == Suspicion::Unfit {
            return self.unfit.insert(node.to_owned());
        }
        self.lost_on.entry(cell.clone()).or_default().insert(node.to_owned(), suspicion);
        false
    }

    pub fn finished(&mut self, cell: &CellId, node: &str) {
        self.lost_on.remove(cell);
        self.unfit.remove(node);
    }
}
