//! The pairs that `--compare` makes of several arms: `ARM.baseline` and `ARM.worktree` for each.
//!
//! The names say which arms belong together, so a stored sweep and a bare results file have their
//! pairs too.

use std::collections::BTreeSet;

use super::Rule;

/// The incumbent's side of a pair, and the candidate's.
pub const SIDES: [&str; 2] = ["baseline", "worktree"];

/// `claude` for the arms `claude.baseline` and `claude.worktree`.
pub fn pair_of(arm: &str) -> Option<&str> {
    arm.rsplit_once('.').filter(|(_, side)| SIDES.contains(side)).map(|(pair, _)| pair)
}

pub fn arms_of(pair: &str) -> [String; 2] {
    SIDES.map(|side| format!("{pair}.{side}"))
}

/// How many arms in a row are compared with one another: two if the arms are pairs, or else all.
pub fn group_size<'a>(arms: impl IntoIterator<Item = &'a str>) -> usize {
    let arms = Vec::from_iter(arms);
    if are_pairs(&arms) { 2 } else { arms.len().max(1) }
}

fn are_pairs(arms: &[&str]) -> bool {
    arms.chunks(2).all(|both| pair_of(both[0]).is_some_and(|pair| arms_of(pair) == *both))
}

impl Rule {
    /// The default rule for a suite's arms, in order. `None` if there is nothing to compare.
    pub fn for_arms(arms: &[&str], review: bool) -> Option<Self> {
        let (first, others) = arms.split_first().filter(|(_, others)| !others.is_empty())?;
        let pairs = Self::for_pairs(arms, review).filter(|_| are_pairs(arms));
        Some(pairs.unwrap_or_else(|| Self::new(first, others, review)))
    }

    /// The default rule for arms in any order. `None` unless every arm is one side of a whole pair.
    pub fn for_pairs(arms: &[&str], review: bool) -> Option<Self> {
        let mut pairs = arms.iter().map(|arm| pair_of(arm)).collect::<Option<Vec<_>>>()?;
        let mut seen = BTreeSet::new();
        pairs.retain(|pair| seen.insert(*pair));
        let is_whole = !pairs.is_empty() && 2 * pairs.len() == arms.len();
        is_whole.then(|| Self::new("", [""; 0], review).on_pairs(&pairs))
    }

    /// The same rule without the pairs in `unaffected`. Some pair must remain.
    pub fn sparing(&self, unaffected: Vec<String>) -> Self {
        let pairs = self.candidates.iter().filter_map(|arm| pair_of(arm));
        let kept = Vec::from_iter(pairs.filter(|pair| unaffected.iter().all(|it| it != pair)));
        Self { unaffected, ..self.clone().on_pairs(&kept) }
    }

    fn on_pairs(self, pairs: &[&str]) -> Self {
        Self { one_change: true, ..self.with_pairs(pairs.iter().map(|pair| arms_of(pair))) }
    }
}
