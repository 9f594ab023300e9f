//! The decision on each commit, and the summary that the user reads.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use super::candidate::Candidate;
use super::history::Commit;
use super::output::SuiteFolder;
use super::reason::{Dropped, Reason};
use crate::model::text::{counted, printable};
use crate::model::{Error, codes};

pub enum Decision {
    Task(Box<Candidate>),
    Dropped(Commit, Dropped),
}

/// The key is the commit's position in the history.
#[derive(Default)]
pub struct Decisions(pub BTreeMap<usize, Decision>);

impl Decisions {
    pub fn tasks(&self) -> impl Iterator<Item = &Candidate> {
        self.0.values().filter_map(|decision| match decision {
            Decision::Task(task) => Some(&**task),
            Decision::Dropped(..) => None,
        })
    }

    fn dropped(&self) -> impl Iterator<Item = (&Commit, &Dropped)> {
        self.0.values().filter_map(|decision| match decision {
            Decision::Task(_) => None,
            Decision::Dropped(commit, why) => Some((commit, why)),
        })
    }

    /// How many commits were dropped for each reason.
    fn table(&self) -> String {
        let mut counts: BTreeMap<Reason, usize> = BTreeMap::new();
        for (_, why) in self.dropped() {
            *counts.entry(why.reason).or_default() += 1;
        }
        let row = |(reason, count): (&Reason, &usize)| {
            format!("{count:>6}  {reason:<16} {}\n", reason.meaning())
        };
        counts.iter().map(row).collect()
    }

    /// Each dropped commit, with the evidence.
    pub fn listing(&self) -> String {
        let mut listing = String::new();
        for (commit, why) in self.dropped() {
            let _ =
                writeln!(listing, "{}  {:<16} {}", commit.short_id(), why.reason, commit.subject());
            listing.extend(why.detail.lines().map(|line| format!("    {line}\n")));
        }
        printable(&listing).into_owned()
    }
}

pub fn summary(
    decisions: &Decisions,
    output: &SuiteFolder,
    listing: &Path,
    took: Duration,
) -> String {
    let added = decisions.tasks().filter(|task| !output.had_task_from(&task.commit)).count();
    let (total, suite) = (output.size(), output.name.display());
    let work = format!("from {} in {} s", counted(decisions.0.len(), "commit"), took.as_secs());
    let mut summary = match total {
        0 => format!("Mined 0 tasks {work}.\n"),
        _ if total == added => format!("Mined {} {work}: {suite}\n", counted(added, "task")),
        _ => format!(
            "Mined {} {work}. {suite} now has {}.\n",
            counted(added, "new task"),
            counted(total, "task")
        ),
    };
    if decisions.dropped().next().is_some() {
        summary +=
            &format!("\nDropped, as listed in {}:\n{}", listing.display(), decisions.table());
    }
    let if_thin = |task: &Candidate| {
        let id = output.id_of(&task.commit, &task.id);
        let is_thin = task.prompt.is_thin() && output.has_prompt(id, &task.prompt.text());
        is_thin.then(|| format!("  {id}\n"))
    };
    let thin: String = decisions.tasks().filter_map(if_thin).collect();
    if !thin.is_empty() {
        summary += "\nThese prompts are thin: they may say too little. Add to them, or run again with --describe-with MODEL:\n";
        summary += &thin;
    }
    summary
}

pub fn nothing_mined(decisions: &Decisions, listing: &Path) -> Error {
    let error = |message| Error::new(&codes::NOTHING_MINED, message);
    match decisions.dropped().find(|(_, why)| why.reason.is_environmental()) {
        Some((commit, why)) => {
            let (id, detail) = (commit.short_id(), printable(&why.detail));
            error(format!(
                "no commit became a task. For example, {id} {}:\n{detail}",
                why.reason.meaning()
            ))
            .hint("give the right commands with --setup and --test")
        }
        None if decisions.dropped().any(|(_, why)| why.reason == Reason::ThinPrompt) => {
            error(format!("no commit became a task; {} says why", listing.display()))
                .hint("pass --keep-thin and edit the prompts, or pass --describe-with MODEL")
        }
        None => error(format!("no commit became a task; {} says why", listing.display()))
            .hint("check --since, --path and --test-paths. In a shallow clone, fetch more history"),
    }
}
