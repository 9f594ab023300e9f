//! Turns what a commit's author wrote into a prompt, and removes whatever would lead to the fix.

use std::sync::LazyLock;

use regex::Regex;

use super::giveaway::{Giveaways, Reader};
use super::noise::{is_chore, unsquashed, without_prefix, without_template};
use super::orders::{is_remedy, reports_fault};
use super::references::clean;
use super::thin::says_behaviour;
use super::{FEATURE, FIX, symptom};
use crate::mine::change::{Change, File};
use crate::mine::edit::Edit;
use crate::mine::history::{Commit, subject};
use crate::mine::paths::Role;
use crate::model::pattern;
use crate::task::languages::{extension, file_name};

const MAX_COMMITS: usize = 8;
const MAX_MANUAL_LINES: usize = 40;

static VERSION_NOTE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?m)^[ \t]*\.\. (?:versionchanged|versionadded|deprecated)::.*\n((?:[ \t]+[^\s".].*\n)+)"#,
    )
});

static FOR_MAINTAINERS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)^(?:authors|contribut|credits|thanks|releasing|maintain|security|pull_request)")
});

/// A changelog's line that names a release, or a kind of entry.
static HEADING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^(?:#|\.\. |version |unreleased|released |\W*v?\d+\.\d+\S*(?: +[^\sa-z].*)?$|\w+(?: \w+)?:$|(?-i:[A-Z]\w+(?: [A-Z]\w+)?)$|\W+$)",
    )
});

/// The first line that the author wrote.
pub fn title(commit: &Commit, change: &Change) -> String {
    let entries = change.with(Role::Changelog).flat_map(|file| entries(&file.text));
    let work = commit.branch.iter().filter(|it| commit.branch.len() == 1 || !is_chore(it));
    let mut texts = [&commit.message].into_iter().chain(work).cloned().chain(entries);
    texts.find_map(|text| clean(&text).lines().next().map(str::to_owned)).unwrap_or_default()
}

/// What the author wrote about the problem.
pub struct Passages {
    /// The commit's message, and those of a merged branch.
    pub messages: Vec<String>,
    /// What users are told: the changelog's entries, and version notes.
    pub notes: Vec<String>,
}

pub fn passages(commit: &Commit, change: &Change, giveaways: &Giveaways) -> Passages {
    let entries = change.with(Role::Changelog).flat_map(|file| entries(&file.text));
    let notes = entries.chain(change.sources().flat_map(|file| version_notes(&file.text)));
    let notes: Vec<String> = notes
        .map(|note| {
            giveaways.strip(&without_prefix(&symptom::of_note(&clean(&note))), Reader::User)
        })
        .collect();
    let (message, squashed) = unsquashed(&commit.message);

    // A branch's subjects say what was done, step by step. A changelog says it better for users.
    let is_documented = says_behaviour(&notes.join("\n\n"));
    // The body of a fix's message is for maintainers, and explains the cause.
    let is_fault =
        |note: &String| says_behaviour(note) && (FIX.is_match(note) || reports_fault(note));
    let is_reported =
        notes.iter().any(is_fault) || is_documented && FIX.is_match(subject(&message));
    let account = |message: &str| {
        let text = problem(if is_reported { subject(message) } else { message }, change, giveaways);
        let is_repair = FIX.is_match(subject(message)) || reports_fault(message);
        if is_repair && !FEATURE.is_match(message) { symptom::of_message(&text) } else { text }
    };
    let message = account(&message);
    let mut work = commit.branch.iter().chain(&squashed).filter(|it| !is_chore(subject(it)));
    let opening = work.next().map(|message| {
        let subject = without_prefix(&clean(subject(message)));
        let is_step = is_documented || !squashed.is_empty() && is_remedy(&subject);
        let text = account(message);
        let (first, body) = text.split_once('\n').unwrap_or((&text, ""));
        if is_step && subject.starts_with(first) { body.trim().to_owned() } else { text }
    });
    // Later commits mostly answer a review, in the terms of code that the agent will never see.
    let later = work.map(|message| problem(subject(message), change, giveaways));
    let work = opening.into_iter().chain(later.filter(|it| !is_documented && giveaways.asks(it)));

    let messages = [message].into_iter().chain(work.take(MAX_COMMITS)).collect();
    Passages { messages, notes }
}

impl Passages {
    /// The passages in order, without repeats.
    pub fn joined(&self) -> String {
        let mut passages: Vec<&str> = Vec::new();
        for text in self.messages.iter().chain(&self.notes) {
            if !text.is_empty() && !passages.iter().any(|said| repeats(text, said)) {
                passages.retain(|said| {
                    !letters_and_digits(text).starts_with(&letters_and_digits(said))
                });
                passages.push(text);
            }
        }
        passages.join("\n\n")
    }
}

/// What a text says about the problem.
pub fn problem(text: &str, change: &Change, giveaways: &Giveaways) -> String {
    let text = clean(&without_template(&clean(&without_code(text, change))));
    // The orders in a feature's message are the request, and no remedy.
    let is_feature = FEATURE.is_match(&text);
    let text = without_prefix(&text);
    let text = if is_feature { text } else { giveaways.without_remedy(&text) };
    clean(&giveaways.strip(&text, Reader::Maintainer))
}

/// The lines that the commit adds to the manual, if they are few.
pub fn manual(change: &Change, giveaways: &Giveaways) -> String {
    let is_page = |file: &&File| {
        matches!(extension(&file.path), "md" | "mdx" | "rst" | "adoc")
            && !FOR_MAINTAINERS.is_match(file_name(&file.path))
    };
    let pages = change.with(Role::Other).filter(is_page);
    let text = Vec::from_iter(pages.flat_map(|file| file.text.additions.clone())).join("\n");
    // A table's rows say little without its head, and a wider cell changes them all.
    let text = Vec::from_iter(text.lines().filter(|line| !line.starts_with('|'))).join("\n");
    let is_short = text.lines().count() <= MAX_MANUAL_LINES;
    if is_short { giveaways.strip(&clean(&text), Reader::User) } else { String::new() }
}

/// Whether `text` adds almost nothing to `said`: at most one new word in five, and at most two.
fn repeats(text: &str, said: &str) -> bool {
    let said = letters_and_digits(said);
    let words = text.split_whitespace().map(letters_and_digits);
    5 * words.clone().filter(|word| !said.contains(word)).count() <= words.count().min(10)
}

/// What a Sphinx docstring tells users about this version.
fn version_notes(code: &Edit) -> Vec<String> {
    let notes = code.additions.iter().flat_map(|run| VERSION_NOTE.captures_iter(run));
    // A docstring that moves brings its older notes along.
    let notes = notes.filter(|note| !code.before.contains(note[1].trim()));
    notes.map(|note| note[1].split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

/// Drops the lines that quote a statement of the fix.
fn without_code(text: &str, change: &Change) -> String {
    let added = change.added_code();
    let quotes_fix = |line: &str| {
        let line = line.trim().trim_start_matches('+').trim().trim_matches('`');
        let is_statement = line.len() >= 20 && line.contains(['=', '(']) && !line.ends_with('.');
        is_statement && added.lines().any(|code| code.trim() == line)
    };
    text.lines().filter(|line| !quotes_fix(line)).collect::<Vec<_>>().join("\n")
}

/// The entries that a changelog gains, without headings. A long list describes a whole release and
/// not this change, so it is left out.
fn entries(changelog: &Edit) -> Vec<String> {
    let is_bullet = |line: &str| line.starts_with(['-', '*', '+']);
    let mut entries: Vec<String> = Vec::new();
    for run in &changelog.additions {
        let mut is_open = false;
        for line in run.lines().filter(|line| !line.trim().is_empty()) {
            match entries.last_mut() {
                _ if HEADING.is_match(line.trim_end()) && !line.starts_with(' ') => is_open = false,
                Some(entry) if is_open && !is_bullet(line) => {
                    *entry += &format!("\n{}", line.trim())
                }
                // An indented line that continues no new entry is an edit to an older entry.
                _ if line.starts_with(' ') && !is_bullet(line.trim_start()) => {}
                _ => {
                    entries.push(line.trim().trim_start_matches(['-', '*', '+']).trim().to_owned());
                    is_open = true;
                }
            }
        }
    }
    let before = letters_and_digits(&changelog.before);
    entries.retain(|entry| !before.contains(&letters_and_digits(entry)));
    if entries.len() > 8 { Vec::new() } else { entries }
}

/// For comparing two texts, whatever their case, spacing and punctuation.
fn letters_and_digits(text: &str) -> String {
    text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_merge_is_described_by_its_title_its_branch_and_its_changelog_entry() {
        let commit = Commit {
            id: String::new(),
            parent: None,
            message: "Merge pull request #5 from a/b\n\nKeep the sign".into(),
            branch: vec![
                "Keep the sign\n\nIt was lost.\n\n    total = sign * abs(total)".into(),
                "Fix typo".into(),
            ],
        };
        let change = Change::of(&[
            ("a.py", "", "total = sign * abs(total)\n"),
            ("CHANGES.md", "- Old\n", "## 2.0\n\n- `-5m` is\n  negative. #5\n- Old\n"),
        ]);
        let expected = ["Keep the sign\n\nIt was lost.", "`-5m` is\nnegative."];
        let giveaways = Giveaways::of(&change, &Default::default());
        assert_eq!(passages(&commit, &change, &giveaways).joined(), expected.join("\n\n"));
    }

    #[test]
    fn a_changelogs_account_of_a_fault_replaces_the_maintainers() {
        let said = |message: &str, entry: &str| {
            let (message, branch) = (message.into(), Vec::new());
            let commit = Commit { id: String::new(), parent: None, message, branch };
            let change = Change::of(&[("a.py", "", "x = 1\n"), ("CHANGES.md", "", entry)]);
            passages(&commit, &change, &Giveaways::of(&change, &Default::default())).joined()
        };
        let entry = "Fix a crash when a time has a double sign.";
        let message = "Negated times\n\nAn early exit assumed that the first sign was the last.";
        assert_eq!(said(message, &format!("- {entry}\n")), format!("Negated times\n\n{entry}"));
        assert_eq!(said(message, ""), message);
        let squashed = "A time is no sequence (#5)\n\n* Remove the fallback for indexing";
        assert_eq!(said(squashed, ""), "A time is no sequence");
    }

    #[test]
    fn of_a_branchs_later_commits_only_the_requests_stay() {
        let branch = [
            "Allow a time of zero",
            "Move the check\n\nIt was in the way.",
            "times: reject booleans\n\nA flag on the parser tells them apart.",
            "Fix the order in read_unit",
        ];
        let branch = branch.map(String::from).into();
        let commit = Commit { id: String::new(), parent: None, message: String::new(), branch };
        let change = Change::of(&[("a.py", "", "x = 1\n")]);
        let giveaways = Giveaways::of(&change, &Default::default());
        let expected = ["Allow a time of zero", "times: reject booleans"];
        assert_eq!(passages(&commit, &change, &giveaways).joined(), expected.join("\n\n"));
    }

    #[test]
    fn a_changelogs_headings_are_no_entries() {
        let added =
            "3.1.0 (unreleased)\n*******\n\nBug fixes:\n\n- 1.5 is read as one and a half.\n";
        let change = Change::of(&[("CHANGES.rst", "", added)]);
        assert_eq!(entries(&change.files[0].text), ["1.5 is read as one and a half."]);
    }
}
