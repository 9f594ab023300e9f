//! Writes a sweep folder. A lock allows only one writer at a time.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{BufWriter, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;

use super::inputs::BLOBS;
use super::{
    History, INPUTS, JOURNAL, PLAN, RESULTS, Record, StoredInputs, journal, write_durably,
};
use crate::model::format::SCHEMA_VERSION;
use crate::model::plan::{Plan, Settings};
use crate::model::row::{Artifact, ArtifactKind, CellId, Row};
use crate::model::usage::{Charge, PaidRequest};
use crate::model::{Digest, Error, IoContext, RelPath, Reporter, Result, codes};
use crate::sys::content::Content;
use crate::sys::disk::write_atomically;

/// This file reserves disk space. It is deleted when the disk fills, so that paid work can still be
/// recorded.
const RESERVE: &str = ".reserve";
const RESERVE_BYTES: usize = 64 << 10;

const GITIGNORE: &str = ".gitignore";

/// Results hold hidden tests and transcripts, which a `git add -A` must not pick up.
pub fn keep_out_of_git(dir: &Path) -> Result<()> {
    fs::write(dir.join(GITIGNORE), "*\n").cannot("write", dir.join(GITIGNORE))
}

pub struct Writer {
    dir: PathBuf,
    state: Mutex<State>,
}

struct State {
    /// The lock on this file is the lock on the sweep.
    journal: File,
    history: History,
    /// How many of the reporter's warnings have been looked at.
    warnings_seen: usize,
}

impl Writer {
    /// Fails unless `dir` could become a new sweep folder.
    pub fn check_unused(dir: &Path) -> Result<()> {
        if !dir.exists()
            || Self::was_killed_before_plan(dir)
            || dir.read_dir().is_ok_and(|mut entries| entries.next().is_none())
        {
            return Ok(());
        }
        let hint = if dir.join(PLAN).exists() {
            format!("choose another --out, or continue with `wfbench resume {}`", dir.display())
        } else {
            "choose a folder that is new or empty".to_owned()
        };
        Err(Error::new(&codes::OUT_IN_USE, format!("{} is already in use", dir.display()))
            .hint(hint))
    }

    /// Whether a run was killed in `dir` before it wrote a plan. That run has spent nothing.
    fn was_killed_before_plan(dir: &Path) -> bool {
        let ours = [
            JOURNAL,
            RESULTS,
            RESERVE,
            GITIGNORE,
            "inputs",
            "results.jsonl.partial",
            "sweep.json.partial",
        ];
        let only_ours = dir.read_dir().is_ok_and(|mut entries| {
            entries.all(|entry| {
                entry.is_ok_and(|entry| ours.iter().any(|name| entry.file_name() == *name))
            })
        });
        only_ours && History::read(dir).is_ok_and(|history| history.end.lines <= 1)
    }

    /// Creates a sweep folder. The plan is written last, so a folder with a plan can always be
    /// resumed.
    pub fn create(
        dir: &Path,
        plan: &Plan,
        inputs: &StoredInputs,
        settings: &Settings,
    ) -> Result<Self> {
        Self::check_unused(dir)?;
        fs::create_dir_all(dir).cannot("create", dir)?;
        let writer = Self::lock(dir, true)?;
        // Another run may have used the folder between the check and the lock.
        Self::check_unused(dir)?;
        writer.state().journal.set_len(0).cannot("write", dir.join(JOURNAL))?;
        crate::sys::disk::remove(&dir.join("inputs"))?;
        keep_out_of_git(dir)?;
        let mut json = serde_json::to_vec_pretty(plan).expect("a plan is JSON");
        json.push(b'\n');

        fs::create_dir_all(dir.join(BLOBS)).cannot("create", dir.join(BLOBS))?;
        for (digest, bytes) in inputs.content.iter() {
            write_durably(&dir.join(BLOBS).join(digest.to_string()), bytes)?;
        }
        write_durably(&dir.join(INPUTS), &inputs.to_json())?;
        writer.begin(Digest::of(&json), settings)?;
        write_atomically(&dir.join(PLAN), &json)?;
        Ok(writer)
    }

    /// Opens an existing sweep, and repairs what a crash left half written.
    pub fn reopen(dir: &Path) -> Result<Self> {
        let writer = Self::lock(dir, false)?;
        let history = History::read(dir)?;
        super::require_sealed_plan(dir, &history)?;
        let mut state = writer.state();
        state.journal.set_len(history.end.bytes).cannot("repair", dir.join(JOURNAL))?;
        state.history = history;
        drop(state);
        Ok(writer)
    }

    /// Records that a reopened sweep continues with these settings.
    pub fn resume(&self, settings: &Settings) -> Result<()> {
        let plan =
            self.history(|history| history.plan).expect("`reopen` checked the plan's digest");
        self.begin(plan, settings)
    }

    fn lock(dir: &Path, new: bool) -> Result<Self> {
        let path = dir.join(JOURNAL);
        let busy = || {
            let message = format!("another wfbench is writing {}", dir.display());
            Error::new(&codes::SWEEP_LOCKED, message).hint("wait for it to end, or stop it")
        };
        let journal = File::options().write(true).create(new).truncate(false).open(&path);
        let is_denied = journal.as_ref().is_err_and(|it| it.kind() == ErrorKind::PermissionDenied);
        let journal = journal.cannot("open", &path).map_err(|error| match is_denied && !new {
            true => error.hint("if the sweep is someone else's, go on with a copy of its folder"),
            false => error,
        })?;
        match journal.try_lock() {
            Err(TryLockError::WouldBlock) => return Err(busy()),
            locked => locked.cannot("lock", &path)?,
        }
        Ok(Self {
            dir: dir.to_owned(),
            state: Mutex::new(State { journal, history: History::new(), warnings_seen: 0 }),
        })
    }

    fn begin(&self, plan: Digest, settings: &Settings) -> Result<()> {
        let reserve = self.dir.join(RESERVE);
        fs::write(&reserve, [b' '; RESERVE_BYTES]).cannot("write", &reserve)?;
        let (at, settings) = (Timestamp::now(), settings.clone());
        self.record(&Record::Opened { schema_version: SCHEMA_VERSION, at, plan, settings })?;
        self.rewrite_results(&self.state())
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn history<T>(&self, read: impl FnOnce(&History) -> T) -> T {
        read(&self.state().history)
    }

    /// Appends to the journal. On a full disk, the reserved space is used for the record. The error
    /// is still returned, so that the sweep stops.
    pub fn record(&self, record: &Record) -> Result<()> {
        let mut state = self.state();

        let outcome = self.append(&mut state, record);
        if outcome.as_ref().is_err_and(|error| error.is(&codes::DISK_FULL)) {
            self.release_reserve();
            self.append(&mut state, record)?;
        }
        if matches!(record, Record::MissingReopened | Record::UnjudgedReopened) {
            outcome.and_then(|()| self.rewrite_results(&state))
        } else {
            outcome
        }
    }

    /// Calls `take` with the row of each cell that has finished so far.
    pub fn each_row(&self, mut take: impl FnMut(Row)) -> Result<()> {
        self.state().history.each_row(&self.dir, |row| {
            take(row);
            Ok(())
        })
    }

    /// Journals the warnings that the journal does not have yet.
    pub fn record_warnings(&self, reporter: &Reporter) -> Result<()> {
        let seen = self.state().warnings_seen;
        let unseen = reporter.warnings_after(seen);
        self.state().warnings_seen = seen + unseen.len();
        let is_new = |warning: &String| !self.history(|history| history.warned.contains(warning));
        let mut new = unseen.into_iter().filter(is_new);
        new.try_for_each(|warning| self.record(&Record::Warning(warning)))
    }

    fn append(&self, state: &mut State, record: &Record) -> Result<()> {
        let start = state.history.end;
        let (line, end) = start.encode(record);
        if let Err(error) = state.journal.write_all_at(&line, start.bytes) {
            let _ = state.journal.set_len(start.bytes);
            return Err(error).cannot("write", self.dir.join(JOURNAL));
        }
        state.history.add(record, end);
        Ok(())
    }

    pub fn release_reserve(&self) {
        // The file is absent if it was released before.
        let _ = fs::remove_file(self.dir.join(RESERVE));
    }

    /// Makes a cell's row durable. Its artifacts must have been saved.
    pub fn finish(&self, cell: &CellId, row: &Row) -> Result<()> {
        let mut line = serde_json::to_vec(row).expect("a row is JSON");
        line.push(b'\n');
        let (journal, results) = (self.dir.join(JOURNAL), self.dir.join(RESULTS));
        let synced = {
            let mut state = self.state();
            self.append(
                &mut state,
                &Record::Finished { cell: cell.clone(), row: row.clone().into() },
            )?;
            let file = File::options().append(true).open(&results);
            file.and_then(|mut file| file.write_all(&line)).cannot("write", &results)?;
            state.journal.try_clone()
        };
        // Sync outside the lock, so that workers do not wait for the disk one after another.
        synced.and_then(|file| file.sync_data()).cannot("write", journal)
    }

    /// Makes a row durable that the judge has yet to complete. Its artifacts must have been saved.
    pub fn hold(&self, cell: &CellId, row: &Row) -> Result<()> {
        self.record(&Record::Held { cell: cell.clone(), row: row.clone().into() })?;
        let synced = self.state().journal.try_clone();
        synced.and_then(|file| file.sync_data()).cannot("write", self.dir.join(JOURNAL))
    }

    /// The cell's row, if only the judge is needed to complete it.
    pub fn unjudged_row(&self, cell: &CellId) -> Result<Option<Row>> {
        let start = self.history(|history| history.cell(cell).unjudged_at);
        start.map(|start| journal::row_at(&self.dir, start)).transpose()
    }

    /// Puts on the bill what the judge was asked before this sweep began.
    pub fn charge_for_judge(&self, paid: Vec<PaidRequest>) -> Result<()> {
        let charges =
            paid.into_iter().zip(0..).map(|(request, ticket)| Charge::Paid { ticket, request });
        charges
            .map(|charge| Record::Judge { cell: None, charge })
            .try_for_each(|it| self.record(&it))
    }

    /// Saves one more artifact durably, and leaves the cell's other artifacts as they are.
    pub fn save_beside(&self, cell: &CellId, kind: ArtifactKind, bytes: &[u8]) -> Result<Artifact> {
        let path = RelPath::new(format!("cells/{cell}/{}", kind.file_name()));
        let path = path.expect("names are file names");
        let folder = self.dir.join(format!("cells/{cell}"));
        fs::create_dir_all(&folder).cannot("create", &folder)?;
        write_atomically(&self.dir.join(&path), bytes)?;
        Ok(Artifact { path, sha256: Digest::of(bytes), bytes: bytes.len() as u64 })
    }

    /// Saves a cell's artifacts durably. They replace the artifacts of any earlier attempt.
    pub fn save(
        &self,
        cell: &CellId,
        files: &BTreeMap<ArtifactKind, Content>,
    ) -> Result<BTreeMap<ArtifactKind, Artifact>> {
        let folder = RelPath::new(format!("cells/{cell}")).expect("names are file names");
        let full = self.dir.join(&folder);
        if full.exists() {
            fs::remove_dir_all(&full).cannot("clear", &full)?;
        }
        let mut artifacts = BTreeMap::new();
        let mut written = Vec::new();
        for (&kind, content) in files {
            let path = folder.concat(&RelPath::literal(kind.file_name()));
            fs::create_dir_all(&full).cannot("create", &full)?;
            let place = self.dir.join(&path);
            let file = File::create(&place).cannot("write", &place)?;
            let (sha256, bytes) = content.write_to(&file, &place)?;
            written.push(file);
            artifacts.insert(kind, Artifact { path, sha256, bytes });
        }
        written.iter().try_for_each(File::sync_data).cannot("write", &full)?;
        Ok(artifacts)
    }

    /// Derives `results.jsonl` from the journal.
    fn rewrite_results(&self, state: &State) -> Result<()> {
        let (path, partial) = (self.dir.join(RESULTS), self.dir.join("results.jsonl.partial"));
        let mut file = BufWriter::new(File::create(&partial).cannot("create", &partial)?);
        state.history.each_row(&self.dir, |row| {
            serde_json::to_writer(&mut file, &row).cannot("write", &path)?;
            file.write_all(b"\n").cannot("write", &path)
        })?;
        file.flush().and_then(|()| fs::rename(&partial, &path)).cannot("write", &path)
    }
}
