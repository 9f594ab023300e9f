//! The order of a sweep's cells.

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;

use crate::model::Name;

/// A plan's `task_order`. Any first part of it is a fair sample of the tasks, which the suite's own
/// order may not be. Only the seed and the set of names decide it.
pub(super) fn shuffle(seed: u64, tasks: impl Iterator<Item = Name>) -> Vec<Name> {
    let mut order = Vec::from_iter(tasks);
    order.sort();
    order.shuffle(&mut ChaCha8Rng::seed_from_u64(!seed));
    order
}

/// Each cell of `tasks`, with its run. Each task is given as one item for each arm.
///
/// Cells run round by round. A task's arms run side by side, so that they meet the provider in the
/// same state. Their order is random, so that no arm always warms the prompt cache for another.
pub(super) fn order<'a, T>(
    seed: u64,
    tasks: impl Iterator<Item = &'a [T]> + Clone,
    runs: u32,
) -> Vec<(&'a T, u32)> {
    let (mut rng, mut cells) = (ChaCha8Rng::seed_from_u64(seed), Vec::new());
    for run in 0..runs {
        for arms in tasks.clone() {
            let first = cells.len();
            cells.extend(arms.iter().map(|arm| (arm, run)));
            cells[first..].shuffle(&mut rng);
        }
    }
    cells
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_come_in_turn_and_the_seed_alone_decides_which_arm_goes_first() {
        let tasks = Vec::from_iter((0..10).map(|task| [(task, 'a'), (task, 'b')]));
        let ordered = |seed| order(seed, tasks.iter().map(|arms| &arms[..]), 10);
        let cells = ordered(7);
        assert!(cells.is_sorted_by_key(|((task, _), run)| (*run, *task)));
        assert!(cells.chunks(2).all(|pair| pair[0].0 != pair[1].0));
        let firsts = cells.chunks(2).filter(|pair| pair[0].0.1 == 'a').count();
        assert!((35..=65).contains(&firsts), "{firsts}");
        assert!(ordered(7) == cells && ordered(8) != cells);
    }
}
