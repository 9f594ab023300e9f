//! Hands commits to workers until there are enough tasks.

use std::collections::HashMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::candidate::{Candidate, MiningSource};
use super::history::{Commit, History};
use super::reason::{MineResult, Reason, Stop};
use super::summary::{Decision, Decisions};
use super::validate::CommitValidator;
use crate::model::text::printable;
use crate::model::{Digest, Error, Result, cancel};

/// After this many commits in a row that cannot be built or tested, older commits will fail too.
const MAX_BROKEN_IN_A_ROW: usize = 8;

/// Returns the decision on each commit that was examined, and any error that stopped the work.
pub fn examine_history<'a>(
    history: History<'a>,
    validator: CommitValidator<'a>,
    limit: usize,
    workers: usize,
) -> (Decisions, Option<Error>) {
    let reporter = &validator.tester.reporter;
    let miner = Workers {
        validator,
        limit,
        queue: Mutex::new(Queue::new(history)),
        changed: Condvar::new(),
    };
    std::thread::scope(|scope| {
        for _ in 0..workers.min(limit) {
            scope.spawn(|| miner.work());
        }
    });
    let Queue { decisions, failure, broken_in_a_row, .. } =
        miner.queue.into_inner().unwrap_or_else(PoisonError::into_inner);
    if broken_in_a_row >= MAX_BROKEN_IN_A_ROW {
        reporter.warn(format!(
            "stopped here: the last {broken_in_a_row} commits could not be set up or tested"
        ));
    }
    (decisions, failure)
}

struct Workers<'a> {
    validator: CommitValidator<'a>,
    limit: usize,
    queue: Mutex<Queue<'a>>,
    changed: Condvar,
}

struct Queue<'a> {
    history: History<'a>,
    /// The newest commit that makes each change.
    changes: HashMap<Digest, String>,
    decisions: Decisions,
    taken: usize,
    running: usize,
    kept: usize,
    broken_in_a_row: usize,
    failure: Option<Error>,
}

impl<'a> Queue<'a> {
    fn new(history: History<'a>) -> Self {
        let (changes, decisions) = Default::default();
        Self {
            history,
            changes,
            decisions,
            taken: 0,
            running: 0,
            kept: 0,
            broken_in_a_row: 0,
            failure: None,
        }
    }

    /// The next commit that is worth a sandbox, and its place in the history.
    fn next(&mut self, source: &MiningSource) -> Result<Option<(usize, Candidate)>> {
        while let Some(commit) = self.history.next()? {
            cancel::check()?;
            self.taken += 1;
            match self.screen(source, &commit) {
                Ok(candidate) => return Ok(Some((self.taken, candidate))),
                Err(Stop::Failed(error)) => return Err(error),
                Err(Stop::Dropped(why)) => {
                    self.decisions.0.insert(self.taken, Decision::Dropped(commit, why))
                }
            };
        }
        Ok(None)
    }

    fn screen(&mut self, source: &MiningSource, commit: &Commit) -> MineResult<Candidate> {
        let candidate = Candidate::new(source, commit)?;
        let first =
            self.changes.entry(candidate.change.identity()).or_insert_with(|| commit.id.clone());
        if *first != commit.id {
            return Err(Reason::Duplicate.because(format!("the same change as {first:.7}")).into());
        }
        Ok(candidate)
    }
}

impl<'a> Workers<'a> {
    fn work(&self) {
        while let Some((place, candidate)) = self.take() {
            let mut validated = self.validator.validate(place, &candidate);
            if let Err(Stop::Dropped(_)) = validated {
                let removed = self.validator.tester.cache().abandon(&candidate.id);
                validated = removed.map_err(Stop::Failed).and(validated);
            }
            self.record(place, candidate, validated);
            self.changed.notify_all();
        }
    }

    fn queue(&self) -> MutexGuard<'_, Queue<'a>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts no more commits than could still be needed. The tasks are thus always the newest
    /// valid commits, however many workers there are.
    fn take(&self) -> Option<(usize, Candidate)> {
        let is_enough = |queue: &mut Queue| queue.kept + queue.running >= self.limit;
        let waited =
            self.changed.wait_while(self.queue(), |queue| queue.running > 0 && is_enough(queue));
        let mut queue = waited.unwrap_or_else(PoisonError::into_inner);
        if is_enough(&mut queue)
            || queue.failure.is_some()
            || queue.broken_in_a_row >= MAX_BROKEN_IN_A_ROW
        {
            return None;
        }
        let next = queue.next(self.validator.source).unwrap_or_else(|error| {
            queue.failure = Some(error);
            None
        });
        queue.running += usize::from(next.is_some());
        next
    }

    fn record(&self, place: usize, candidate: Candidate, validated: MineResult<()>) {
        let mut queue = self.queue();
        queue.running -= 1;
        let label =
            format!("{} {:.60}", candidate.commit.short_id(), printable(candidate.prompt.title()));
        let (word, decision) = match validated {
            Err(Stop::Failed(error)) => {
                queue.failure.get_or_insert(error.within(candidate.commit.short_id()));
                return;
            }
            Ok(()) => {
                queue.kept += 1;
                queue.broken_in_a_row = 0;
                let is_old = self.validator.output.had_task_from(&candidate.commit);
                (
                    if is_old { "in the suite" } else { "task" }.to_owned(),
                    Decision::Task(Box::new(candidate)),
                )
            }
            Err(Stop::Dropped(why)) => {
                queue.broken_in_a_row += usize::from(why.reason.is_environmental());
                if why.reason.is_decided_by_tests() {
                    queue.broken_in_a_row = 0;
                }
                (why.reason.to_string(), Decision::Dropped(candidate.commit, why))
            }
        };
        let (kept, limit, width) = (queue.kept, self.limit, self.limit.to_string().len());
        let status = format!("[{kept:>width$}/{limit}] {word:<16} {label}");
        self.validator.tester.reporter.status(status);
        queue.decisions.0.insert(place, decision);
    }
}
