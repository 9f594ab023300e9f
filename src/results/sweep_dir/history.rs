//! What a sweep's journal adds up to: its status, its cells and its bill.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::journal::{IndexBuild, Position, Record, replay};
use crate::model::cap::Cap;
use crate::model::plan::{Settings, SweepStatus};
use crate::model::row::{CellId, Row};
use crate::model::usage::{Charge, PaidRequest, Spend};
use crate::model::{Digest, Result, codes};

/// How far one cell has come.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CellState {
    pub attempts: u32,
    /// The spend of all the cell's attempts.
    pub spend: Spend,
    pub judge_spend: Spend,
    pub row: Option<RowState>,
    /// Where in the journal the cell's row starts, if only the judge is needed to complete it.
    pub(super) unjudged_at: Option<u64>,
}

impl CellState {
    pub fn awaits_judge(&self) -> bool {
        self.unjudged_at.is_some()
    }
}

/// What a request was for.
#[derive(Clone, Debug, PartialEq)]
enum Purpose {
    Agent(CellId),
    Judge(Option<CellId>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RowState {
    /// Missing, and worth another attempt.
    pub missing: bool,
    /// The journal's line that holds the row.
    pub(super) line: u64,
}

/// A summary of the journal. It holds no rows, so it stays small.
#[derive(Clone, Debug, PartialEq)]
pub struct History {
    pub status: SweepStatus,
    pub settings: Settings,
    pub cells: BTreeMap<CellId, CellState>,
    pub spend: Spend,
    /// The judge's part of `spend`.
    pub judge_spend: Spend,
    /// The part of `spend` that was spent under `Cap::Unset`.
    pub unwatched_usd: f64,
    /// How many requests the agents sent, and the highest charge or estimate among them.
    pub requests: u64,
    pub dearest_request_usd: f64,
    /// The requests that have not ended, by ticket. `spend` does not cover them yet.
    in_flight: BTreeMap<u64, (Purpose, PaidRequest)>,
    pub index_builds: Vec<IndexBuild>,
    pub warnings: Vec<String>,
    /// The same, for finding one.
    pub warned: BTreeSet<String>,
    pub stopped_by: Option<String>,
    pub is_handed_over: bool,
    pub(super) plan: Option<Digest>,
    pub(super) end: Position,
}

impl History {
    pub(super) fn new() -> Self {
        Self {
            status: SweepStatus::Unfinished,
            settings: Settings::default(),
            cells: BTreeMap::new(),
            spend: Spend::default(),
            judge_spend: Spend::default(),
            unwatched_usd: 0.0,
            requests: 0,
            dearest_request_usd: 0.0,
            in_flight: BTreeMap::new(),
            index_builds: Vec::new(),
            warnings: Vec::new(),
            warned: BTreeSet::new(),
            stopped_by: None,
            is_handed_over: false,
            plan: None,
            end: Position::default(),
        }
    }

    pub fn read(dir: &Path) -> Result<Self> {
        Self::read_and(dir, |_, _| ())
    }

    /// Reads the journal once, so that the history and the rows agree even while the sweep runs.
    pub(super) fn read_with_rows(dir: &Path) -> Result<(Self, Vec<Row>)> {
        let mut finished = Vec::new();
        let history = Self::read_and(dir, |record, end| {
            if let Record::Finished { cell, row } = record {
                finished.push((cell, end.lines, row));
            }
        })?;
        finished
            .retain(|(cell, line, _)| history.cell(cell).row.is_some_and(|row| row.line == *line));
        Ok((history, finished.into_iter().map(|(_, _, row)| *row).collect()))
    }

    fn read_and(dir: &Path, mut take: impl FnMut(Record, Position)) -> Result<Self> {
        let mut history = Self::new();
        replay(dir, |record, end| {
            history.add(&record, end);
            take(record, end);
            Ok(())
        })?;
        history.charge_those_in_flight();
        Ok(history)
    }

    fn charge(&mut self, purpose: Purpose, request: &PaidRequest) {
        match purpose {
            Purpose::Agent(cell) => {
                self.cells.entry(cell).or_default().spend.add(request);
                self.dearest_request_usd = self.dearest_request_usd.max(request.charged_usd());
            }
            Purpose::Judge(cell) => {
                if let Some(cell) = cell {
                    self.cells.entry(cell).or_default().judge_spend.add(request);
                }
                self.judge_spend.add(request);
            }
        }
        self.spend.add(request);
        if self.settings.max_total_usd == Cap::Unset {
            self.unwatched_usd += request.charged_usd();
        }
    }

    /// The provider may have served a request whose end was never recorded.
    fn charge_those_in_flight(&mut self) {
        for (purpose, request) in std::mem::take(&mut self.in_flight).into_values() {
            self.charge(purpose, &request);
        }
    }

    pub fn cell(&self, cell: &CellId) -> CellState {
        self.cells.get(cell).copied().unwrap_or_default()
    }

    pub(super) fn add(&mut self, record: &Record, end: Position) {
        let start = std::mem::replace(&mut self.end, end).bytes;
        match record {
            Record::Opened { plan, settings, .. } => {
                self.charge_those_in_flight();
                (self.status, self.stopped_by) = (SweepStatus::Unfinished, None);
                self.plan.get_or_insert(*plan);
                self.settings = settings.clone();
            }
            Record::HandedOver => self.is_handed_over = true,
            Record::MissingReopened => self
                .cells
                .values_mut()
                .for_each(|state| state.row = state.row.filter(|row| !row.missing)),
            Record::UnjudgedReopened => {
                let unjudged = self.cells.values_mut().filter(|state| state.awaits_judge());
                unjudged.for_each(|state| state.row = None);
            }
            Record::Started(cell) => self.cells.entry(cell.clone()).or_default().attempts += 1,
            Record::Sending { cell, ticket, request } => {
                self.requests += 1;
                self.dearest_request_usd = self.dearest_request_usd.max(request.charged_usd());
                self.in_flight.insert(*ticket, (Purpose::Agent(cell.clone()), request.clone()));
            }
            Record::Paid { cell, ticket, request } => {
                if let Some(ticket) = ticket {
                    self.in_flight.remove(ticket);
                }
                self.charge(Purpose::Agent(cell.clone()), request);
            }
            Record::Waived { ticket } | Record::Judge { charge: Charge::Waived { ticket }, .. } => {
                self.in_flight.remove(ticket);
            }
            Record::Judge { cell, charge: Charge::Opened { ticket, request } } => {
                self.in_flight.insert(*ticket, (Purpose::Judge(cell.clone()), request.clone()));
            }
            Record::Judge { cell, charge: Charge::Paid { ticket, request } } => {
                self.in_flight.remove(ticket);
                self.charge(Purpose::Judge(cell.clone()), request);
            }
            Record::Held { cell, .. } => {
                self.cells.entry(cell.clone()).or_default().unjudged_at = Some(start);
            }
            Record::Finished { cell, row } => {
                let state = self.cells.entry(cell.clone()).or_default();
                state.row = Some(RowState { missing: row.is_worth_retrying(), line: end.lines });
                state.unjudged_at = row.unjudged.is_some().then_some(start);
            }
            Record::IndexBuilt(build) if !self.index_builds.contains(build) => {
                self.index_builds.push(build.clone());
            }
            Record::Warning(text) if self.warned.insert(text.clone()) => {
                self.warnings.push(text.clone())
            }
            Record::StoppedBy(code) => self.stopped_by = Some(code.clone()),
            Record::Closed(SweepStatus::Aborted { reason, .. }) => {
                let is_undelivered =
                    self.stopped_by.as_deref() == Some(codes::CHANGE_NOT_DELIVERED.name);
                self.status = SweepStatus::Aborted { reason: reason.clone(), is_undelivered };
            }
            Record::Closed(status) => self.status = status.clone(),
            Record::Lost { .. } | Record::IndexBuilt(_) | Record::Warning(_) => {}
        }
    }

    /// Calls `take` with the current row of each finished cell, in the order in which the cells
    /// finished.
    pub(super) fn each_row(
        &self,
        dir: &Path,
        mut take: impl FnMut(Row) -> Result<()>,
    ) -> Result<()> {
        replay(dir, |record, end| match record {
            Record::Finished { cell, row }
                if self.cell(&cell).row.is_some_and(|row| row.line == end.lines) =>
            {
                take(*row)
            }
            _ => Ok(()),
        })
    }
}
