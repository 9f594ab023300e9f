//! The append-only record of what happened in a sweep. The rows, the bill and the status are
//! derived from it.
//!
//! Each line is sealed with a digest of its record and of the previous line's seal. `audit` can
//! therefore find a line that was edited, added or removed.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::model::format::{JOURNAL, check_version};
use crate::model::plan::{Settings, SweepStatus};
use crate::model::row::{CellId, Row};
use crate::model::usage::{Charge, PaidRequest};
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
    /// `resume` was given another clone, path or provider than the sweep began with.
    HandedOver,
    /// The missing cells lose their rows, and will be tried again.
    MissingReopened,
    /// The cells that have an unknown judged check lose their rows, and will be judged again.
    UnjudgedReopened,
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
    /// A charge for the judge. Without a cell, the request was made before the sweep began.
    Judge {
        cell: Option<CellId>,
        charge: Charge,
    },
    /// The agent's work is graded and saved, and the row waits for the judge.
    Held {
        cell: CellId,
        row: Box<Row>,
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

/// The end of the last whole line.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Position {
    pub lines: u64,
    pub bytes: u64,
    pub seal: Option<Digest>,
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

/// The row in the line that starts at byte `start`. `replay` has checked that line's seal.
pub(super) fn row_at(dir: &Path, start: u64) -> Result<Row> {
    let (path, mut bytes) = (dir.join(JOURNAL), Vec::new());
    let mut reader = BufReader::new(File::open(&path).cannot("read", &path)?);
    reader.seek(SeekFrom::Start(start)).cannot("read", &path)?;
    reader.read_until(b'\n', &mut bytes).cannot("read", &path)?;
    let line = serde_json::from_slice::<Line>(&bytes);
    match line.and_then(|line| serde_json::from_str(line.record.get())) {
        Ok(Record::Held { row, .. } | Record::Finished { row, .. }) => Ok(*row),
        _ => Err(Error::new(&codes::FILE_DAMAGED, format!("{} has changed", path.display()))),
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
