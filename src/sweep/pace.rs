//! Starts no more cells than the sweep's cap can finish.
//!
//! The cap stops every running cell, and what those cells have spent buys nothing. So a cell starts
//! only if the money left covers it and the rest of each running cell.

use std::collections::BTreeSet;

use crate::model::row::CellId;
use crate::results::sweep_dir::History;

/// What a cell is taken to cost before any has finished: this sum, or so many requests if less.
const FIRST_GUESS_USD: f64 = 5.0;
const FIRST_GUESS_REQUESTS: f64 = 50.0;
/// Each result shrinks that guess by this factor. One is not enough to drop the guess, because the
/// first cell to finish is often the cheapest.
const GUESS_DECAY: f64 = 0.25;

pub(super) struct Pace {
    /// `--max-budget-usd`.
    cell_cap_usd: Option<f64>,
    /// The most that a finished cell has cost.
    dearest_usd: f64,
    guess_weight: f64,
    /// Whether enough requests were sent to show what one costs.
    knows_requests: bool,
    running: BTreeSet<CellId>,
}

impl Pace {
    pub fn new(history: &History, cell_cap_usd: Option<f64>) -> Self {
        let mut pace = Self {
            cell_cap_usd,
            dearest_usd: 0.0,
            guess_weight: 1.0,
            knows_requests: false,
            running: BTreeSet::new(),
        };
        history.cells.keys().for_each(|cell| pace.end(history, cell));
        pace
    }

    /// Starts `cell` if the cap leaves room for it. A cell that would run alone always starts.
    pub fn try_start(&mut self, history: &History, cell: CellId) -> bool {
        self.knows_requests |= history.requests >= self.running.len().max(1) as u64;
        let has_room = |cap| self.running.is_empty() || self.needed_usd(history) <= cap;
        let starts = history.settings.max_total_usd.usd().is_none_or(has_room);
        self.running.extend(starts.then_some(cell));
        starts
    }

    pub fn end(&mut self, history: &History, cell: &CellId) {
        self.running.remove(cell);
        let state = history.cell(cell);
        // A reused row has no attempt here.
        if state.attempts > 0 && state.row.is_some_and(|row| !row.missing) {
            let judge_usd = state.judge_spend.charged_usd;
            self.dearest_usd = self.dearest_usd.max(state.spend.charged_usd + judge_usd);
            self.guess_weight *= GUESS_DECAY;
        }
    }

    /// What the sweep will have spent once the running cells and one more have finished.
    fn needed_usd(&self, history: &History) -> f64 {
        let guess = if self.knows_requests {
            FIRST_GUESS_USD.min(FIRST_GUESS_REQUESTS * history.dearest_request_usd)
        } else {
            FIRST_GUESS_USD
        };
        let so_far = || self.running.iter().map(|cell| history.cell(cell).spend.charged_usd);
        let each = so_far().fold(self.dearest_usd.max(guess * self.guess_weight), f64::max);
        let each = self.cell_cap_usd.map_or(each, |cap| each.min(cap));
        history.spend.charged_usd + each + so_far().map(|usd| (each - usd).max(0.0)).sum::<f64>()
    }
}
