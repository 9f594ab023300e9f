//! Recomputes every digest of a sweep folder, offline.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::inputs::BLOBS;
use super::{History, INPUTS, JOURNAL, MAX_FILE, PLAN, RESULTS, Record, journal, read_plan};
use crate::model::plan::{Plan, SweepStatus};
use crate::model::row::{CellId, Row};
use crate::model::{Digest, RelPath, Result, codes, text};
use crate::sys::safe_fs::{Dir, FileLabel, Kind, Walk};

/// How often to look, if the journal grows during each look.
const LOOKS: usize = 3;

/// Lists everything that was edited, removed or added since the sweep wrote it.
///
/// Reports are not checked, because `report` makes them again from the rows. The sweep may be
/// running.
pub fn audit(dir: &Path) -> Result<Vec<String>> {
    let journal_size = || dir.join(JOURNAL).metadata().map(|meta| meta.len()).ok();
    for _ in 1..LOOKS {
        let (size, findings) = (journal_size(), look(dir)?);
        // A sweep that ends or resumes during a look shows two states at once.
        if findings.is_empty() || journal_size() == size {
            return Ok(findings);
        }
    }
    look(dir)
}

/// One digest for all that a verdict rests on. It means something only if the audit finds nothing.
///
/// The journal's seal at the last row covers the plan, the inputs, every row and every artifact. A
/// `resume` that runs no cell leaves that seal as it is.
pub fn evidence_digest(dir: &Path) -> Result<Digest> {
    let (mut seal, mut status) = (None, SweepStatus::Unfinished);
    journal::replay(dir, |record, end| {
        match record {
            Record::Finished { .. } => seal = end.seal,
            Record::Closed(closed) => status = closed,
            _ => seal = seal.or(end.seal),
        }
        Ok(())
    })?;
    Ok(Digest::of_json(&("evidence", seal, status)))
}

fn look(dir: &Path) -> Result<Vec<String>> {
    let mut audit = Audit { dir, findings: Vec::new(), expected: BTreeMap::new() };
    match audit.all() {
        Err(error) if error.is(&codes::NEWER_FORMAT) => return Err(error),
        Err(error) if error.is(&codes::NOT_A_SWEEP) && !dir.join(JOURNAL).exists() => {
            return Err(error);
        }
        Err(error) => audit.findings.push(error.message),
        Ok(()) => {}
    }
    Ok(audit.findings)
}

struct Audit<'a> {
    dir: &'a Path,
    findings: Vec<String>,
    expected: BTreeMap<RelPath, Digest>,
}

impl Audit<'_> {
    fn all(&mut self) -> Result<()> {
        let plan = read_plan(self.dir)?;
        // A row reaches the journal first. So a journal that is read later holds all of these rows.
        let results = text::read(&self.dir.join(RESULTS), MAX_FILE);
        let history = History::read(self.dir)?;
        match history.plan {
            Some(digest) => drop(self.expected.insert(RelPath::literal(PLAN), digest)),
            None => self.findings.push(format!("{JOURNAL} was emptied")),
        }
        self.expected.insert(RelPath::literal(INPUTS), plan.inputs_digest);
        self.expect_blobs();
        self.rows(&plan, &history, &results?)?;
        self.files(&history)
    }

    fn expect_blobs(&mut self) {
        #[derive(serde::Deserialize)]
        struct Listing {
            blobs: Vec<Digest>,
        }
        // If the listing is damaged, its own digest says so.
        let inputs = text::read(&self.dir.join(INPUTS), MAX_FILE).unwrap_or_default();
        let blobs =
            serde_json::from_str(&inputs).map_or(Vec::new(), |listing: Listing| listing.blobs);
        let path = |digest: Digest| RelPath::literal(BLOBS).child(digest.to_string().as_ref());
        self.expected.extend(blobs.into_iter().map(|digest| (path(digest), digest)));
    }

    /// Holds `results.jsonl` against the journal, and each row against the plan.
    fn rows(&mut self, plan: &Plan, history: &History, results: &str) -> Result<()> {
        let name = |row: &Row| format!("{}/{}/{}", row.task, row.arm, row.run);
        let bindings: BTreeMap<&str, Digest> =
            plan.tasks.iter().map(|task| (&*task.id, task.binding.digest())).collect();
        let (mut recorded, mut reopened) = (BTreeMap::new(), BTreeSet::new());
        journal::replay(self.dir, |record, end| {
            let Record::Finished { cell, row } = record else { return Ok(()) };
            if !is_settled(history, &cell, end.lines) {
                let may_reopen = row.is_missing() || row.unjudged.is_some();
                reopened.extend(may_reopen.then(|| Digest::of_json(&row)));
                return Ok(());
            }
            let arm = plan.arms.iter().find(|arm| *arm.name == row.arm).map(|arm| arm.digest);
            if row.arm_digest != arm || row.binding_digest.as_ref() != bindings.get(&*row.task) {
                self.findings.push(format!("row {cell} is not bound to what {PLAN} names"));
            }
            self.expected
                .extend(row.artifacts.values().map(|file| (file.path.clone(), file.sha256)));
            recorded.insert(name(&row), (end.lines, Digest::of_json(&row)));
            Ok(())
        })?;

        // The file of a sweep that is running, or that crashed, may lag behind the journal.
        let (may_lag, mut copied_up_to) = (!history.status.has_run_its_course(), 0);
        for (line, number) in results.split_inclusive('\n').zip(1..) {
            if line.trim().is_empty() || may_lag && !line.ends_with('\n') {
                continue;
            }
            let place = format!("{RESULTS}:{number}");
            let Ok(row) = serde_json::from_str::<Row>(line) else {
                self.findings.push(format!("{place}: this line is not a row"));
                continue;
            };
            let digest = Digest::of_json(&row);
            if may_lag && reopened.contains(&digest) {
                continue;
            }
            let found = recorded.remove(&name(&row));
            copied_up_to = found.map_or(copied_up_to, |(line, _)| line.max(copied_up_to));
            let what = match found {
                None => "added",
                Some((_, recorded)) if recorded != digest => "edited",
                Some(_) => continue,
            };
            self.findings.push(format!("{place}: row {} was {what}", name(&row)));
        }
        recorded.retain(|_, (line, _)| !may_lag || *line < copied_up_to);
        self.findings
            .extend(recorded.keys().map(|cell| format!("{RESULTS}: row {cell} was removed")));
        Ok(())
    }

    fn files(&mut self, history: &History) -> Result<()> {
        let settled = (history.cells.iter()).filter(|(cell, state)| {
            state.row.is_some_and(|row| is_settled(history, cell, row.line))
        });
        let settled = BTreeSet::from_iter(settled.map(|(cell, _)| format!("cells/{cell}")));
        // A cell's files are saved before its row, so a cell without a row may have some.
        let is_being_written = |path: &RelPath| {
            history.status != SweepStatus::Complete
                && path.starts_with("cells")
                && path.iter().count() == 4
                && !settled.contains(&path.to_string())
        };
        let root = Dir::open(self.dir, FileLabel::named("sweep file"))?;
        for top in [PLAN, "inputs", "cells"].map(RelPath::literal) {
            if root.find(&top)?.is_none() {
                continue;
            }
            root.walk_from(&top, |found| {
                let path = found.path;
                match self.expected.remove(path) {
                    Some(digest) => {
                        if found.digest().ok() != Some(digest) {
                            self.findings.push(format!("{path} was edited"));
                        }
                    }
                    None if is_being_written(path) => return Ok(Walk::Skip),
                    None if found.meta.kind == Kind::Folder => {}
                    None => self.findings.push(format!("{path} was added")),
                }
                Ok(Walk::Enter)
            })?;
        }
        self.findings.extend(self.expected.keys().map(|path| format!("{path} was removed")));
        Ok(())
    }
}

/// Whether the row at this line of the journal is its cell's own. A sweep that is running may be
/// about to replace the row of a cell that is missing or unjudged.
fn is_settled(history: &History, cell: &CellId, line: u64) -> bool {
    let may_reopen = history.status == SweepStatus::Unfinished;
    let state = history.cell(cell);
    let is_open = |missing| may_reopen && (missing || state.awaits_judge());
    state.row.is_some_and(|row| row.line == line && !is_open(row.missing))
}
