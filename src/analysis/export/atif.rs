//! Transcripts as trajectories in the Agent Trajectory Interchange Format, version 1.8.

use std::cell::{Cell, RefCell};
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde::ser::{Error as _, SerializeMap, SerializeSeq};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::RowFilter;
use super::atif_steps::{Step, Steps};
use crate::analysis::metering;
use crate::analysis::report::{SCRIPTED, artifacts, local_server};
use crate::model::row::{ArtifactKind, Row};
use crate::model::{Error, IoContext, Name, Reporter, Result, cancel, codes};
use crate::results::sweep_dir::{Sweep, open_artifact};

/// Writes `<task>/<arm>/<run>.json` for each cell that has a transcript. Returns the number of
/// files.
pub fn write(sweep: &Sweep, filter: &RowFilter, out: &Path, reporter: &Reporter) -> Result<usize> {
    let rows = filter.of(&sweep.rows)?;
    super::fill_folder(out, |out| {
        let mut written = 0;
        for row in rows {
            cancel::check()?;
            let transcript = row.artifacts.get(&ArtifactKind::Transcript);
            let transcript = transcript.map(|file| open_artifact(&sweep.dir, file)).transpose()?;
            let transcript = transcript.unwrap_or_else(|| Vec::new().into());
            let mut steps = Steps::of(artifacts::events(&transcript)?).peekable();
            let cell = format!("{}/{}/{}", name(&row.task)?, name(&row.arm)?, row.run);
            if steps.peek().is_none() {
                reporter.warn(format!("{cell} is left out, because it has no transcript"));
                continue;
            }
            let path = out.join(format!("{cell}.json"));
            let file =
                fs::create_dir_all(path.parent().unwrap_or(out)).and_then(|()| File::create(&path));
            let steps = Streamed { steps: RefCell::new(steps), count: Cell::new(0) };
            file.and_then(|file| write_trajectory(file, sweep, row, &cell, &steps))
                .cannot("write", &path)?;
            written += 1;
        }
        if written == 0 {
            return Err(Error::new(&codes::NOTHING_TO_EXPORT, "no cell has a transcript"));
        }
        Ok(written)
    })
}

/// Checks a name before it becomes a folder, because a row may have been edited.
fn name(text: &str) -> Result<Name> {
    text.parse().map_err(|why| Error::new(&codes::FILE_DAMAGED, why).within("results.jsonl"))
}

fn write_trajectory(
    file: File,
    sweep: &Sweep,
    row: &Row,
    cell: &str,
    steps: &Streamed<impl Iterator<Item = Result<Step>>>,
) -> io::Result<()> {
    let mut json = serde_json::Serializer::pretty(BufWriter::new(file));
    let mut fields = json.serialize_map(None)?;
    let head = json!({
        "schema_version": "ATIF-v1.8",
        "session_id": format!("{}/{cell}", sweep.plan.created_at),
        "agent": {
            "name": row.agent.as_deref().unwrap_or("unknown"),
            "version": row.agent_version.as_deref().unwrap_or("unknown"),
            "model_name": row.model,
        },
        "notes": sweep.plan.scripted_model.then(|| SCRIPTED.to_owned()).or_else(|| local_server([row])),
    });
    add_fields(&mut fields, &head)?;
    fields.serialize_entry("steps", steps)?;
    let totals = json!({
        "final_metrics": {
            "total_prompt_tokens": metering::prompt_tokens(row),
            "total_cached_tokens": row.cache_read_input_tokens,
            "total_completion_tokens": row.output_tokens,
            "total_cost_usd": row.cost_usd,
            "total_steps": steps.count.get(),
        },
        "extra": {
            "task": row.task,
            "arm": row.arm,
            "run": row.run,
            "resolved": row.resolved,
            "error_kind": row.error_kind,
        },
    });
    add_fields(&mut fields, &totals)?;
    SerializeMap::end(fields)?;
    let mut file = json.into_inner();
    file.write_all(b"\n").and_then(|()| file.flush())
}

fn add_fields<M: SerializeMap>(map: &mut M, object: &Value) -> Result<(), M::Error> {
    let mut fields = object.as_object().into_iter().flatten();
    fields.try_for_each(|(name, value)| map.serialize_entry(name, value))
}

/// A list that is written as its steps arrive.
struct Streamed<I> {
    steps: RefCell<I>,
    count: Cell<usize>,
}

impl<I: Iterator<Item = Result<Step>>> Serialize for Streamed<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(None)?;
        for step in &mut *self.steps.borrow_mut() {
            list.serialize_element(&step.map_err(S::Error::custom)?)?;
            self.count.update(|count| count + 1);
        }
        list.end()
    }
}
