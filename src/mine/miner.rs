//! Drives mining: hands commits to workers until there are enough tasks, then gives an account.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::bench::Bench;
use super::candidate::{Candidate, Source};
use super::describe::Describer;
use super::history::{Commit, History};
use super::output::Output;
use super::paths::Roles;
use super::reason::{Reason, Sifted, Stop};
use super::recipe::Commands;
use super::starter::{Starter, path_from};
use super::summary::{Fate, Fates, counted};
use super::validate::Validator;
use crate::domain::text::printable;
use crate::domain::{Digest, Error, IoContext, RelPath, Result, cancel, codes};
use crate::evidence::write_atomically;
use crate::git::Repo;
use crate::suite::Overrides;

/// After this many commits in a row that cannot be built or tested, older ones will fare no better.
const HOPELESS_STREAK: usize = 8;

pub struct Options {
    pub repo: PathBuf,
    pub out: PathBuf,
    pub rev: String,
    pub commands: Commands,
    pub limit: usize,
    pub since: Option<jiff::Timestamp>,
    pub folder: Option<PathBuf>,
    pub test_paths: Vec<String>,
    pub drop_thin: bool,
    pub describe_with: Option<String>,
    pub base_url: Option<String>,
    pub workers: usize,
    pub timeout: Duration,
}

/// Gives its account to `print`, even when it then fails.
pub fn mine(options: &Options, print: impl Fn(String) -> Result<()>) -> Result<()> {
    let start = Instant::now();
    let repo = Repo::open(&options.repo)?;
    let tip = repo.commit(&options.rev)?;
    let folder = scope(&repo, &tip, options)?;
    let roles = Roles::new(&options.test_paths)?;
    let starter = Starter::survey(&repo, &tip, folder.as_ref(), &options.commands)?;
    require_runner(&starter, options)?;

    std::fs::create_dir_all(&options.out).cannot("create", &options.out)?;
    let name = path_from(&options.out.canonicalize().cannot("find", &options.out)?, repo.root());
    let overrides = Overrides { base_url: options.base_url.clone(), ..Overrides::default() };
    let output =
        Output::open(&options.out, &starter.settings(), &starter.example(name.clone()), overrides)?;
    let describer =
        options.describe_with.as_ref().map(|model| Describer::new(model, &output.settings));
    let mut describer = describer.transpose()?;
    let source = Source { repo, name, folder, roles, commands: options.commands.clone() };

    let bench = Bench::new(options.timeout)?;
    let validator =
        Validator { source: &source, output: &output, bench: &bench, drop_thin: options.drop_thin };
    let queue = Queue::new(History::new(&source.repo, &tip, options.since)?);
    let miner = Miner {
        validator,
        limit: options.limit,
        queue: Mutex::new(queue),
        changed: Condvar::new(),
    };
    std::thread::scope(|scope| {
        for _ in 0..options.workers.min(options.limit) {
            scope.spawn(|| miner.work());
        }
    });
    let Queue { fates, failure, .. } =
        miner.queue.into_inner().unwrap_or_else(PoisonError::into_inner);
    let listing = options.out.join("dropped.txt");
    write_atomically(&listing, fates.listing().as_bytes())?;
    failure.map_or(Ok(()), Err).map_err(|error| match error.hint {
        None if error.is(&codes::CANCELLED) => {
            error.hint("run the same command again to go on from here")
        }
        _ => error,
    })?;

    let described =
        describer.as_mut().map_or(Ok(()), |describer| describe(describer, &fates, &output));
    print(account(&fates, &output, &listing, start.elapsed()))?;
    if fates.tasks().next().is_none() {
        return Err(nothing_mined(&fates, &listing));
    }
    described?;
    let suite = super::quote(&output.name.to_string_lossy());
    print(format!(
        "\nNext, edit your agent's instructions or skills, and see whether that helps:\n  \
         wfbench run --tasks {suite} --compare HEAD\n"
    ))
}

/// The folder that mining is confined to: `--path`, from the folder that was named as the
/// repository.
fn scope(repo: &Repo, tip: &str, options: &Options) -> Result<Option<RelPath>> {
    let named = options.repo.canonicalize().cannot("find", &options.repo)?;
    let path = named.join(options.folder.as_deref().unwrap_or(Path::new("")));
    let refuse = || {
        let message = format!("--path: {} is not a folder of {}", path.display(), options.rev);
        Error::new(&codes::BAD_ARGUMENT, message)
            .hint("name a committed folder, from the top of the repository")
    };
    let inner = path.strip_prefix(repo.root()).map_err(|_| refuse())?;
    if inner.components().all(|part| part == std::path::Component::CurDir) {
        return Ok(None);
    }
    let folder = RelPath::new(inner).map_err(|_| refuse())?;
    let holds_files = repo.list(tip)?.iter().any(|entry| entry.path.starts_with(&folder));
    holds_files.then_some(Some(folder)).ok_or_else(refuse)
}

fn require_runner(starter: &Starter, options: &Options) -> Result<()> {
    let (project, repo) = (&starter.project, options.repo.display());
    let error = |message| Error::new(&codes::RUNNER_NOT_DETECTED, message);
    if project.test.is_none() {
        return Err(error(format!("cannot tell how to run the tests of {repo}"))
            .hint("give the command with --test, or name the project's folder with --path"));
    }
    if options.commands.test.is_none() && starter.toolchain().is_none() {
        return Err(error(format!(
            "the tests of {repo} need `{}`, which is not on PATH",
            project.tool
        ))
        .hint("install it, or give another command with --test"));
    }
    Ok(())
}

struct Miner<'a> {
    validator: Validator<'a>,
    limit: usize,
    queue: Mutex<Queue<'a>>,
    changed: Condvar,
}

struct Queue<'a> {
    history: History<'a>,
    /// The newest commit that makes each change.
    changes: HashMap<Digest, String>,
    fates: Fates,
    taken: usize,
    running: usize,
    kept: usize,
    streak: usize,
    failure: Option<Error>,
}

impl<'a> Queue<'a> {
    fn new(history: History<'a>) -> Self {
        let (changes, fates) = Default::default();
        Self { history, changes, fates, taken: 0, running: 0, kept: 0, streak: 0, failure: None }
    }

    /// The next commit that is worth a sandbox, and its place in the history.
    fn next(&mut self, source: &Source) -> Result<Option<(usize, Candidate)>> {
        while let Some(commit) = self.history.next()? {
            cancel::check()?;
            self.taken += 1;
            match self.screen(source, &commit) {
                Ok(candidate) => return Ok(Some((self.taken, candidate))),
                Err(Stop::Failed(error)) => return Err(error),
                Err(Stop::Dropped(why)) => {
                    self.fates.0.insert(self.taken, Fate::Dropped(commit, why))
                }
            };
        }
        Ok(None)
    }

    fn screen(&mut self, source: &Source, commit: &Commit) -> Sifted<Candidate> {
        let candidate = Candidate::new(source, commit)?;
        let first =
            self.changes.entry(candidate.change.identity()).or_insert_with(|| commit.id.clone());
        if *first != commit.id {
            return Err(Reason::Duplicate.because(format!("the same change as {first:.7}")).into());
        }
        Ok(candidate)
    }
}

impl<'a> Miner<'a> {
    fn work(&self) {
        while let Some((place, candidate)) = self.take() {
            let verdict = self.validator.validate(place, &candidate);
            self.settle(place, candidate, verdict);
            self.changed.notify_all();
        }
    }

    fn queue(&self) -> MutexGuard<'_, Queue<'a>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// No more is started than could be needed, so the tasks are always the newest valid ones,
    /// however many workers there are.
    fn take(&self) -> Option<(usize, Candidate)> {
        let is_enough = |queue: &mut Queue| queue.kept + queue.running >= self.limit;
        let waited =
            self.changed.wait_while(self.queue(), |queue| queue.running > 0 && is_enough(queue));
        let mut queue = waited.unwrap_or_else(PoisonError::into_inner);
        if is_enough(&mut queue) || queue.failure.is_some() || queue.streak >= HOPELESS_STREAK {
            return None;
        }
        let next = queue.next(self.validator.source).unwrap_or_else(|error| {
            queue.failure = Some(error);
            None
        });
        queue.running += usize::from(next.is_some());
        next
    }

    fn settle(&self, place: usize, candidate: Candidate, verdict: Sifted<()>) {
        let mut queue = self.queue();
        queue.running -= 1;
        let label =
            format!("{} {:.60}", candidate.commit.short_id(), printable(candidate.prompt.title()));
        let (word, fate) = match verdict {
            Err(Stop::Failed(error)) => {
                queue.failure.get_or_insert(error.within(candidate.commit.short_id()));
                return;
            }
            Ok(()) => {
                queue.kept += 1;
                queue.streak = 0;
                ("task".to_owned(), Fate::Task(Box::new(candidate)))
            }
            Err(Stop::Dropped(why)) => {
                queue.streak += usize::from(why.reason.is_environmental());
                (why.reason.to_string(), Fate::Dropped(candidate.commit, why))
            }
        };
        eprintln!("[{:>2}/{}] {word:<16} {label}", queue.kept, self.limit);
        if queue.streak == HOPELESS_STREAK && queue.running == 0 {
            eprintln!(
                "warning: stopping here: the last {HOPELESS_STREAK} commits could not be set up or tested"
            );
        }
        queue.fates.0.insert(place, fate);
    }
}

/// Restates each prompt that is still as mining wrote it.
fn describe(describer: &mut Describer, fates: &Fates, output: &Output) -> Result<()> {
    let outcome = fates.tasks().try_for_each(|task| {
        let old = task.prompt.text();
        if output.has_prompt(&task.id, &old) {
            eprintln!("describing {}", task.id);
            let statement = describer.describe(task)?;
            let new = task.prompt.restated(&describer.model, &statement, &task.change);
            output.replace_prompt(&task.id, &old, &new.text())?;
        }
        Ok(())
    });
    let cost =
        describer.bill.cost_usd.map_or("an unknown price".into(), |usd| format!("${usd:.2}"));
    eprintln!(
        "{} answered {}, for {cost}",
        describer.model,
        counted(describer.bill.requests as usize, "request")
    );
    outcome
}

fn account(fates: &Fates, output: &Output, listing: &Path, took: Duration) -> String {
    let (tasks, commits) = (fates.tasks().count(), fates.0.len());
    let mut account = format!(
        "Mined {} from {} in {} s",
        counted(tasks, "task"),
        counted(commits, "commit"),
        took.as_secs()
    );
    account +=
        &if tasks == 0 { ".\n".to_owned() } else { format!(": {}\n", output.name.display()) };
    if commits > tasks {
        account += &format!("\nDropped, as listed in {}:\n{}", listing.display(), fates.table());
    }
    let is_thin = |task: &&Candidate| {
        task.prompt.is_thin() && output.has_prompt(&task.id, &task.prompt.text())
    };
    let thin: String =
        fates.tasks().filter(is_thin).map(|task| format!("  {}\n", task.id)).collect();
    if !thin.is_empty() {
        account +=
            "\nThese prompts are thin. Add to them, or run again with --describe-with MODEL:\n";
        account += &thin;
    }
    account
}

fn nothing_mined(fates: &Fates, listing: &Path) -> Error {
    let error = |message| Error::new(&codes::NOTHING_MINED, message);
    match fates.dropped().find(|(_, why)| why.reason.is_environmental()) {
        Some((commit, why)) => {
            let (id, detail) = (commit.short_id(), printable(&why.detail));
            error(format!(
                "no commit became a task; {id}, for one, {}:\n{detail}",
                why.reason.meaning()
            ))
            .hint("give the right commands with --setup and --test")
        }
        None => error(format!("no commit became a task; {} says why", listing.display()))
            .hint("check --since, --path and --test-paths; in a shallow clone, fetch more history"),
    }
}
