//! The append-only record of what happened in a sweep. The rows, the bill and the status are
//! derived from it.
//!
//! Each line is sealed with a digest of its record and of the previous line's seal. `audit` can
//! therefore find a line that was edited, added or removed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::model::cap::Cap;
use crate::model::format::{JOURNAL, check_version};
use crate::model::plan::{Settings, SweepStatus};
use crate::model::row::{CellId, Row};
use crate::model::usage::{PaidRequest, Spend};
use crate::model::{Digest, Error, Hasher, IoContext, Name, Result, codes};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    /// `run` or `resume` opened the sweep.
    Opened {
        schema_version: u32,
        at: Timestamp,
        plan: Digest,
        settings: Settings,
    },
    /// The missing cells lose their rows, and will be tried again.
    MissingReopened,
    /// An attempt began.
    Started(CellId),
    /// A request is about to be sent. Unless `Paid` or `Waived` follows with the same ticket, the
    /// request is on the bill at an unknown cost. Tickets start again after each `Opened`.
    Sending {
        cell: CellId,
        ticket: u64,
        request: PaidRequest,
    },
    Paid {
        cell: CellId,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        ticket: Option<u64>,
        request: PaidRequest,
    },
    /// The provider did not take the request.
    Waived {
        ticket: u64,
    },
    /// A fault ended an attempt. Another attempt may follow.
    Lost {
        cell: CellId,
        why: String,
    },
    Finished {
        cell: CellId,
        row: Box<Row>,
    },
    IndexBuilt(IndexBuild),
    Warning(String),
    /// The code of the error that stopped the cells.
    StoppedBy(String),
    Closed(SweepStatus),
}

/// The time that it took to build an arm's index for one task. No cell's time includes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IndexBuild {
    pub task: Name,
    pub arm: Name,
    pub seconds: f64,
}

/// How far one cell has come.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CellState {
    pub attempts: u32,
    /// The spend of all the cell's attempts.
    pub spend: Spend,
    pub row: Option<RowState>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RowState {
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
    /// The part of `spend` that was spent under `Cap::Unset`.
    pub unwatched_usd: f64,
    /// How many requests were sent, and the highest charge or estimate among them.
    pub requests: u64,
    pub dearest_request_usd: f64,
    /// The requests that have not ended, by ticket. `spend` does not cover them yet.
    in_flight: BTreeMap<u64, (CellId, PaidRequest)>,
    pub index_builds: Vec<IndexBuild>,
    pub warnings: Vec<String>,
    /// The same, for finding one.
    pub warned: BTreeSet<String>,
    pub stopped_by: Option<String>,
    pub(super) plan: Option<Digest>,
    pub(super) end: Position,
}

/// The end of the last whole line.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Position {
    pub lines: u64,
    pub bytes: u64,
    seal: Option<Digest>,
}

#[derive(Serialize, Deserialize)]
struct Line<'a> {
    seal: Digest,
    #[serde(borrow)]
    record: &'a RawValue,
}

impl Position {
    fn seal_for(&self, record: &RawValue) -> Digest {
        let mut hasher = Hasher::new("journal");
        if let Some(seal) = self.seal {
            hasher.digest(seal);
        }
        hasher.field(record.get()).finish()
    }

    fn after(&self, line: &[u8], seal: Digest) -> Self {
        Self { lines: self.lines + 1, bytes: self.bytes + line.len() as u64, seal: Some(seal) }
    }

    /// The line that appends `record` at this position, and the position after that line.
    pub fn encode(&self, record: &Record) -> (Vec<u8>, Self) {
        let record = serde_json::value::to_raw_value(record).expect("a record is JSON");
        let seal = self.seal_for(&record);
        let mut line = serde_json::to_vec(&Line { seal, record: &record }).expect("a line is JSON");
        line.push(b'\n');
        let end = self.after(&line, seal);
        (line, end)
    }

    fn decode(&self, bytes: &[u8]) -> Result<(Record, Self)> {
        let damaged = |why: String| Error::new(&codes::FILE_DAMAGED, why);
        let line: Line =
            serde_json::from_slice(bytes).map_err(|error| damaged(error.to_string()))?;
        if line.seal != self.seal_for(line.record) {
            return Err(damaged("this line was edited, or the line before it was removed".into()));
        }
        let record =
            serde_json::from_str(line.record.get()).map_err(|error| damaged(error.to_string()))?;
        if let Record::Opened { schema_version, .. } = record {
            check_version(schema_version.into())?;
        }
        Ok((record, self.after(bytes, line.seal)))
    }
}

/// Calls `take` with each record and the position after it. An incomplete last line is skipped.
pub(super) fn replay(
    dir: &Path,
    mut take: impl FnMut(Record, Position) -> Result<()>,
) -> Result<()> {
    let path = dir.join(JOURNAL);
    let file = File::open(&path).map_err(|error| {
        Error::new(&codes::FILE_DAMAGED, format!("cannot read {}: {error}", path.display()))
    })?;
    let (mut reader, mut position, mut line) =
        (BufReader::new(file), Position::default(), Vec::new());
    loop {
        line.clear();
        reader.read_until(b'\n', &mut line).cannot("read", &path)?;
        if !line.ends_with(b"\n") {
            return Ok(());
        }
        let place = || format!("{}:{}", path.display(), position.lines + 1);
        let (record, end) = position.decode(&line).map_err(|error| error.within(place()))?;
        position = end;
        take(record, end)?;
    }
}

impl History {
    pub(super) fn new() -> Self {
        Self {
            status: SweepStatus::Unfinished,
            settings: Settings::default(),
            cells: BTreeMap::new(),
            spend: Spend::default(),
            unwatched_usd: 0.0,
            requests: 0,
            dearest_request_usd: 0.0,
            in_flight: BTreeMap::new(),
            index_builds: Vec::new(),
            warnings: Vec::new(),
            warned: BTreeSet::new(),
            stopped_by: None,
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

    fn charge(&mut self, cell: &CellId, request: &PaidRequest) {
        self.cells.entry(cell.clone()).or_default().spend.add(request);
        self.spend.add(request);
        self.dearest_request_usd = self.dearest_request_usd.max(request.charged_usd());
        if self.settings.max_total_usd == Cap::Unset {
            self.unwatched_usd += request.charged_usd();
        }
    }

    /// The provider may have served a request whose end was never recorded.
    fn charge_those_in_flight(&mut self) {
        for (cell, request) in std::mem::take(&mut self.in_flight).into_values() {
            self.charge(&cell, &request);
        }
    }

    pub fn cell(&self, cell: &CellId) -> CellState {
        self.cells.get(cell).copied().unwrap_or_default()
    }

    pub(super) fn add(&mut self, record: &Record, end: Position) {
        self.end = end;
        match record {
            Record::Opened { plan, settings, .. } => {
                self.charge_those_in_flight();
                (self.status, self.stopped_by) = (SweepStatus::Unfinished, None);
                self.plan.get_or_insert(*plan);
                self.settings = settings.clone();
            }
            Record::MissingReopened => self
                .cells
                .values_mut()
                .for_each(|state| state.row = state.row.filter(|row| !row.missing)),
            Record::Started(cell) => self.cells.entry(cell.clone()).or_default().attempts += 1,
            Record::Sending { cell, ticket, request } => {
                self.requests += 1;
                self.dearest_request_usd = self.dearest_request_usd.max(request.charged_usd());
                self.in_flight.insert(*ticket, (cell.clone(), request.clone()));
            }
            Record::Paid { cell, ticket, request } => {
                if let Some(ticket) = ticket {
                    self.in_flight.remove(ticket);
                }
                self.charge(cell, request);
            }
            Record::Waived { ticket } => _ = self.in_flight.remove(ticket),
            Record::Finished { cell, row } => {
                let row = RowState { missing: row.is_missing(), line: end.lines };
                self.cells.entry(cell.clone()).or_default().row = Some(row);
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn record() -> impl Strategy<Value = Record> {
        (0..4, 0..3u32, any::<String>(), 0.0..9.0f64).prop_map(|(kind, run, text, usd)| {
            let cell = CellId { task: "t".parse().unwrap(), arm: "a".parse().unwrap(), run };
            match kind {
                0 => Record::Started(cell),
                1 => {
                    let request = PaidRequest {
                        model: text,
                        tokens: None,
                        cost_usd: Some(usd),
                        estimate_usd: None,
                    };
                    Record::Paid { cell, ticket: None, request }
                }
                2 => {
                    let row =
                        Row { error_detail: Some(text), cost_usd: Some(usd), ..Row::default() };
                    Record::Finished { cell, row: row.into() }
                }
                _ => Record::Warning(text),
            }
        })
    }

    fn encode(records: &[Record]) -> Vec<Vec<u8>> {
        let lines = records.iter().scan(Position::default(), |position, record| {
            let (line, end) = position.encode(record);
            *position = end;
            Some(line)
        });
        lines.collect()
    }

    fn decode(bytes: &[u8]) -> Result<Vec<Record>> {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join(JOURNAL), bytes).unwrap();
        let mut records = Vec::new();
        replay(dir.path(), |record, _| {
            records.push(record);
            Ok(())
        })?;
        Ok(records)
    }

    proptest! {
        #![proptest_config(crate::model::seeded(128))]

        #[test]
        fn a_journal_cut_anywhere_gives_exactly_its_whole_lines(
            records in prop::collection::vec(record(), 1..8),
            cut in any::<prop::sample::Index>(),
        ) {
            let bytes = encode(&records).concat();
            let kept = &bytes[..cut.index(bytes.len() + 1)];
            let whole = kept.iter().filter(|byte| **byte == b'\n').count();
            prop_assert_eq!(decode(kept).unwrap(), &records[..whole]);
        }

        #[test]
        fn a_line_taken_from_the_middle_is_noticed(
            records in prop::collection::vec(record(), 2..8),
            taken in any::<prop::sample::Index>(),
        ) {
            let mut lines = encode(&records);
            lines.remove(taken.index(lines.len() - 1));
            prop_assert!(decode(&lines.concat()).unwrap_err().is(&codes::FILE_DAMAGED));
        }
    }
}
