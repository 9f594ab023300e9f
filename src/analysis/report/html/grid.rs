//! The task-by-arm grid, with a button for each cell.

use std::collections::BTreeMap;

use crate::analysis::report::model::{CellGroup, Report};
use crate::analysis::report::numbers::usd;
use crate::analysis::report::tally;
use crate::model::row::Row;

/// A browser lays out this many cells without a noticeable wait.
const MAX_CELLS: usize = 12_000;
/// More cells of the full size would not fit in a line of the page.
const MAX_LARGE_CELLS: usize = 20;

pub struct Grid<'a> {
    pub lines: Vec<GridRow<'a>>,
    pub tasks_without_cells: usize,
    /// The lines are long, so their cells are drawn narrow.
    pub is_dense: bool,
}

pub struct GridRow<'a> {
    pub task: &'a str,
    pub class: Option<&'a str>,
    /// The arms solved this task at different rates.
    pub differs: bool,
    /// One for each arm.
    pub by_arm: Vec<ArmCells<'a>>,
}

#[derive(Default)]
pub struct ArmCells<'a> {
    pub cells: Vec<GridCell<'a>>,
    pub solved: String,
    pub cost: String,
}

pub struct GridCell<'a> {
    pub run: u32,
    pub row: Option<&'a Row>,
}

impl<'a> Grid<'a> {
    /// Every task has a line. If there are too many cells, only some lines get buttons, and the
    /// tasks on which the arms differ come first.
    pub fn of(report: &Report<'a>) -> Self {
        let mut tasks: Vec<_> = report.by_task().enumerate().collect();
        tasks.sort_by_cached_key(|(_, groups)| !differs(groups));

        let mut lines = BTreeMap::new();
        let (mut room, mut widest, mut tasks_without_cells) = (MAX_CELLS, 0, 0);
        for (place, groups) in tasks {
            let cells = groups.iter().map(|group| group.rows.len() + group.tally.not_run).sum();
            let fits = cells <= room;
            if fits {
                (room, widest) = (room - cells, widest.max(cells));
            } else {
                tasks_without_cells += 1;
            }
            let (class, line) = (groups[0].class, GridRow::of(groups, report.arms.len(), fits));
            lines.insert((class.is_none(), class, place), line);
        }
        let lines = lines.into_values().collect();
        Self { lines, tasks_without_cells, is_dense: widest > MAX_LARGE_CELLS }
    }

    /// The row of each button in the page's order, and whether the arms differ on the row's task.
    pub fn cells(&self) -> Vec<(&'a Row, bool)> {
        let rows = self.lines.iter().flat_map(|line| {
            let cells = line.by_arm.iter().flat_map(|slot| &slot.cells);
            cells.filter_map(|cell| Some((cell.row?, line.differs)))
        });
        rows.collect()
    }
}

fn differs(groups: &[CellGroup]) -> bool {
    let mut rates = groups.iter().filter_map(|group| group.tally.solve_rate());
    rates.next().is_some_and(|first| rates.any(|rate| rate != first))
}

impl<'a> GridRow<'a> {
    fn of(groups: &[CellGroup<'a>], arms: usize, with_cells: bool) -> Self {
        let mut by_arm: Vec<_> = std::iter::repeat_with(ArmCells::default).take(arms).collect();
        for group in groups {
            let cells = with_cells.then(|| group.cells()).into_iter().flatten();
            by_arm[group.arm_index] = ArmCells {
                cells: cells.map(|(run, row)| GridCell { run, row }).collect(),
                solved: format!("{}/{}", group.tally.solved, group.tally.graded),
                cost: group.tally.median.cost_usd.map(usd).unwrap_or_default(),
            };
        }
        Self { task: groups[0].task, class: groups[0].class, differs: differs(groups), by_arm }
    }
}

/// A cell's CSS class, and a symbol for readers who cannot tell the colours apart.
pub fn style_of(row: &Row) -> (&'static str, char) {
    match row {
        _ if row.is_missing() => ("missing", '?'),
        _ if tally::is_solved(row) && !row.flags.is_empty() => ("solved flagged", '!'),
        _ if tally::is_solved(row) => ("solved", '✓'),
        _ => ("failed", '✕'),
    }
}
