//! A mirrored Plackett–Burman design: which sections the first arm has on each task.
//!
//! The second arm has the others. So each section is in exactly one cell of every pair, and one
//! sweep holds a paired trial of them all. Within a block of tasks, any two sections share a cell
//! exactly half of the time, so one section's effect cannot pass for another's.

use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

/// For each task, whether the first arm has each section.
pub fn draw(seed: u64, tasks: usize, sections: usize) -> Vec<Vec<bool>> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    // The order of the cells is drawn from the same seed.
    rng.set_stream(1);
    let (mut block, mut rows) = (hadamard(sections), Vec::new());
    let mut columns = Vec::from_iter(0..block.len() - 1);
    while rows.len() < tasks {
        block.shuffle(&mut rng);
        columns.shuffle(&mut rng);
        let flipped =
            Vec::from_iter(columns[..sections].iter().map(|at| (*at, rng.random_bool(0.5))));
        let row = |row: &Vec<bool>| flipped.iter().map(|&(at, flip)| row[at] != flip).collect();
        rows.extend(block.iter().map(row));
    }
    rows.truncate(tasks);
    rows
}

/// Paley's Hadamard matrix without its constant column: the smallest with this many columns.
fn hadamard(columns: usize) -> Vec<Vec<bool>> {
    let is_prime = |number: usize| (2..=number.isqrt()).all(|it| !number.is_multiple_of(it));
    let prime = (columns..).find(|it| it % 4 == 3 && is_prime(*it)).expect("primes never end");
    let mut is_square = vec![false; prime];
    (0..prime).for_each(|root| is_square[root * root % prime] = true);
    let shifted = |by: usize| (0..prime).map(|at| is_square[(at + by) % prime]).collect();
    (0..prime).map(shifted).chain([vec![false; prime]]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn in_whole_blocks_any_two_sections_are_together_half_of_the_time() {
        for (sections, block) in [(1, 4), (3, 4), (4, 8), (11, 12), (12, 20), (30, 32)] {
            let rows = draw(7, 2 * block, sections);
            for one in 0..sections {
                assert_eq!(rows.iter().filter(|row| row[one]).count(), block);
                for other in 0..one {
                    assert_eq!(rows.iter().filter(|row| row[one] == row[other]).count(), block);
                }
            }
        }
    }

    #[test]
    fn the_seed_decides_and_more_tasks_leave_the_earlier_ones_as_they_were() {
        assert_eq!(draw(7, 30, 11)[..17], draw(7, 17, 11));
        assert_ne!(draw(7, 12, 11), draw(8, 12, 11));
    }
}
