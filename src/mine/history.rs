//! Walks a history, newest first. A merged branch counts as one commit.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::model::{Result, pattern};
use crate::sys::git::Repo;

/// The subject that GitHub and similar sites give to a merged pull request.
static PULL_REQUEST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^Merge pull request #|^Merged (in|PR) |\(#\d+\)$"));

/// A merge that only brings one long-lived branch up to date with another.
static CATCHING_UP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^Merge (remote-tracking )?(branch )?\W?(\w+/)?(main|master|trunk|stable|develop|dev|release\S*|v?\d+\.[\dx.]+)\W?( |$)",
    )
});

/// Git's own wording on any line, or a conventional commit's subject.
static REVERT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?m)^Revert "|\A(?i:\w+(?:\([^)]*\))?: revert |revert(?:\([^)]*\))?: )"#)
});

/// A commit, or a merge that stands for its whole branch.
#[derive(Clone, Debug)]
pub struct Commit {
    pub id: String,
    /// The first parent; `None` at the start of the history.
    pub parent: Option<String>,
    pub message: String,
    /// For a merge, the messages of the branch's commits, oldest first.
    pub branch: Vec<String>,
}

impl Commit {
    pub fn short_id(&self) -> &str {
        &self.id[..7]
    }

    pub fn is_revert(&self) -> bool {
        REVERT.is_match(&self.message)
    }

    pub fn subject(&self) -> &str {
        subject(&self.message)
    }
}

pub fn subject(message: &str) -> &str {
    message.lines().next().unwrap_or_default()
}

struct LogEntry {
    id: String,
    parents: Vec<String>,
    message: String,
}

pub struct History<'a> {
    repo: &'a Repo,
    /// An option for `git log`.
    since: Option<String>,
    /// A stack: the last item is visited next.
    pending: Vec<LogEntry>,
    seen: HashSet<String>,
}

impl<'a> History<'a> {
    pub fn new(repo: &'a Repo, tip: &str, since: Option<jiff::Timestamp>) -> Result<Self> {
        let since = since.map(|time| format!("--max-age={}", time.as_second().max(0)));
        let mut history = Self { repo, since, pending: Vec::new(), seen: HashSet::new() };
        history.follow(tip)?;
        Ok(history)
    }

    pub fn next(&mut self) -> Result<Option<Commit>> {
        while let Some(LogEntry { id, parents, message }) = self.pending.pop() {
            if !self.seen.insert(id.clone()) {
                continue;
            }
            let mut branch = Vec::new();
            if let [first, second, ..] = &parents[..] {
                let range = format!("{first}..{second}");
                let merged = self.log(&["--reverse", &range])?;
                let is_pull_request =
                    |commit: &LogEntry| PULL_REQUEST.is_match(subject(&commit.message));
                // A long-lived branch holds many changes, and each of them may be a task.
                if CATCHING_UP.is_match(&message)
                    || merged.iter().filter(|c| is_pull_request(c)).count() > 1
                {
                    self.follow(&range)?;
                    continue;
                }
                let work = merged.into_iter().filter(|commit| commit.parents.len() == 1);
                branch = work.map(|commit| commit.message).collect();
            }
            return Ok(Some(Commit { id, parent: parents.into_iter().next(), message, branch }));
        }
        Ok(None)
    }

    /// Visits the first-parent commits of `range` next.
    fn follow(&mut self, range: &str) -> Result<()> {
        let mut args = vec!["--first-parent", "--reverse", range];
        args.extend(self.since.as_deref());
        let commits = self.log(&args)?;
        self.pending.extend(commits);
        Ok(())
    }

    fn log(&self, args: &[&str]) -> Result<Vec<LogEntry>> {
        let format = ["log", "-z", "--encoding=UTF-8", "--format=%H %P%n%B"];
        let output = self.repo.git(&[&format, args, &["--"]].concat(), b"")?;
        let parse = |record: &str| {
            let (ids, message) = record.split_once('\n')?;
            let mut ids = ids.split_whitespace().map(str::to_owned);
            Some(LogEntry {
                id: ids.next()?,
                parents: ids.collect(),
                message: message.trim().into(),
            })
        };
        Ok(String::from_utf8_lossy(&output).split('\0').filter_map(parse).collect())
    }
}
