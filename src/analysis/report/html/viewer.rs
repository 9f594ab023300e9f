//! The data that the viewer shows for each cell, cut to a size budget and packed into the page.
//!
//! Each cell is compressed separately, so a browser unpacks only the two cells on the screen.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;

use super::cell::{CellView, shown_files};
use super::clip::{fair_cap, readable};
use super::grid::Grid;
use crate::analysis::report::{Edition, Report};
use crate::model::cancel;
use crate::model::row::Row;

/// The budget for the text of all cells together. Compression then shrinks it to less than half.
const PAGE_BYTES: usize = 24 << 20;
/// A smaller budget, for a sweep that is running or that has only seconds to stop.
const QUICK_PAGE_BYTES: usize = 4 << 20;
/// The minimum and maximum budget of one cell. If the page cannot give every cell the minimum, some
/// cells get nothing.
const CELL_BYTES: (usize, usize) = (16 << 10, 1 << 20);
/// How many bytes may be read from disk for each byte of the budget.
const READ_FACTOR: usize = 32;
/// The budget for all the tasks' prompts together.
const PROMPT_BYTES: usize = 4 << 20;

pub struct Packed {
    /// For each of the grid's buttons, in order.
    pub cells: Vec<String>,
    /// For each of the grid's lines, in order.
    pub prompts: Vec<String>,
}

impl Packed {
    pub fn of(report: &Report, grid: &Grid) -> Self {
        let tasks = report.suite.iter().flat_map(|suite| &suite.tasks);
        let tasks: HashMap<&str, _> = tasks.map(|task| (&*task.id, task)).collect();
        let is_quick = report.edition == Edition::Live || cancel::requested();
        let cells = grid.cells();
        let allowances = allowances(&cells, if is_quick { QUICK_PAGE_BYTES } else { PAGE_BYTES });
        let cell = |(&(row, _), allowance): (&(&Row, bool), usize)| {
            pack(&CellView::of(report, tasks.get(&*row.task).copied(), row, allowance))
        };
        let prompts = grid.lines.iter().map(|line| tasks.get(line.task).map(|task| &task.prompt));
        let cap = fair_cap(prompts.clone().flatten().map(String::len), PROMPT_BYTES);
        Self {
            cells: cells.iter().zip(allowances).map(cell).collect(),
            prompts: prompts.map(|text| pack(&text.map(|it| readable(it.clone(), cap)))).collect(),
        }
    }
}

fn pack(value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).expect("keys are strings");
    BASE64_STANDARD.encode(miniz_oxide::deflate::compress_to_vec(&json, 4))
}

/// The number of bytes that each cell may fill. `cells` pairs each row with whether the arms differ
/// on its task.
///
/// Tasks on which the arms differ come first, and
/// failures come next, because people open those cells most.
fn allowances(cells: &[(&Row, bool)], mut room: usize) -> Vec<usize> {
    let size = |row: &Row| {
        shown_files(row).fold(0, |sum: usize, (_, file)| sum.saturating_add(file.bytes as usize))
    };
    let cap = fair_cap(cells.iter().map(|(row, _)| size(row)), room);
    let cap = cap.clamp(CELL_BYTES.0, CELL_BYTES.1);
    let mut unread = room.saturating_mul(READ_FACTOR);

    let mut order: Vec<usize> = (0..cells.len()).collect();
    order.sort_by_key(|&at| (!cells[at].1, !cells[at].1 && cells[at].0.resolved));
    let mut allowances = vec![0; cells.len()];
    for at in order {
        let size = size(cells[at].0);
        if let Some(left) = room.checked_sub(size.min(cap)).zip(unread.checked_sub(size)) {
            (room, unread) = left;
            allowances[at] = cap;
        }
    }
    allowances
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::row::{Artifact, ArtifactKind};
    use crate::model::{Digest, RelPath};

    fn row(resolved: bool, bytes: u64) -> Row {
        let file = Artifact { path: RelPath::literal("file"), sha256: Digest::of(""), bytes };
        Row { resolved, artifacts: [(ArtifactKind::Transcript, file)].into(), ..Row::default() }
    }

    #[test]
    fn each_of_a_thousand_large_cells_gets_a_share() {
        let row = row(true, 300_000);
        let allowances = allowances(&[(&row, false); 1_000], PAGE_BYTES);
        assert!(allowances.iter().all(|&bytes| bytes == PAGE_BYTES / 1_000));
    }

    #[test]
    fn ten_thousand_cells_stay_in_budget_and_the_telling_ones_come_first() {
        let (solved, failed) = (row(true, 100_000), row(false, 100_000));
        let mut cells = vec![(&solved, false); 10_000];
        cells[9_998..].copy_from_slice(&[(&failed, false), (&solved, true)]);
        let allowances = allowances(&cells, PAGE_BYTES);
        assert!(allowances.iter().sum::<usize>() <= PAGE_BYTES);
        assert_eq!(allowances[9_997..], [0, CELL_BYTES.0, CELL_BYTES.0]);
    }
}
