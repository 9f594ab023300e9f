//! What became of each commit, and the account of it that the user reads.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::candidate::Candidate;
use super::history::Commit;
use super::reason::{Dropped, Reason};

pub enum Fate {
    Task(Box<Candidate>),
    Dropped(Commit, Dropped),
}

/// By place in the history.
#[derive(Default)]
pub struct Fates(pub BTreeMap<usize, Fate>);

impl Fates {
    pub fn tasks(&self) -> impl Iterator<Item = &Candidate> {
        self.0.values().filter_map(|fate| match fate {
            Fate::Task(task) => Some(&**task),
            Fate::Dropped(..) => None,
        })
    }

    pub fn dropped(&self) -> impl Iterator<Item = (&Commit, &Dropped)> {
        self.0.values().filter_map(|fate| match fate {
            Fate::Task(_) => None,
            Fate::Dropped(commit, why) => Some((commit, why)),
        })
    }

    /// How many commits were dropped for each reason.
    pub fn table(&self) -> String {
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
        crate::domain::text::printable(&listing).into_owned()
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
