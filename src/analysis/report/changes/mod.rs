//! What differs between each candidate and the arm that it is compared with.

mod settings;

use serde::Serialize;

use super::model::Report;
use super::table::excerpt;
use crate::analysis::verdict::in_order;
use crate::model::text::counted;
use crate::model::trial::{FileChange, FileDiff};

#[derive(Clone, Serialize)]
pub struct ArmChanges {
    pub candidate: String,
    pub incumbent: String,
    /// Names the agent and the model, if the arms share them.
    #[serde(skip)]
    shared: Option<String>,
    pub parts: Vec<ChangedPart>,
    /// Says that nothing differs, or what is not known.
    pub remark: Option<&'static str>,
    /// Something differs that no file in a repository can hold.
    #[serde(skip)]
    pub is_beyond_files: bool,
    /// The number of parts that were cut from the end to keep the report small.
    #[serde(skip)]
    parts_left_out: usize,
}

/// The arms' settings, or one file.
#[derive(Clone, PartialEq, Serialize)]
pub struct ChangedPart {
    pub title: String,
    /// A line that starts with `-` is the incumbent's, and one with `+` is the candidate's.
    pub diff: String,
}

impl ArmChanges {
    pub fn all(report: &Report) -> Vec<Self> {
        let pairs = in_order(&report.verdicts).into_iter();
        let all = pairs.map(|it| Self::of(report, [&it.incumbent.arm, &it.candidate.arm]));
        // Bare rows cannot show that two arms are alike.
        let mut all =
            Vec::from_iter(all.filter(|it| report.sweep.is_some() || !it.parts.is_empty()));
        // The pairs of one change mostly have one diff, which is shown once.
        let are_pairs = report.verdicts.iter().all(|it| it.pair.is_some());
        if let Some((first, others)) = all.split_first_mut().filter(|_| are_pairs) {
            for other in others.iter_mut().filter(|it| it.parts == first.parts) {
                other.parts.clear();
                other.remark = Some("The change is the same as in the first pair.");
            }
        }
        all
    }

    fn of(report: &Report, arms @ [_, candidate]: [&str; 2]) -> Self {
        let plan = report.sweep.map(|sweep| &sweep.plan);
        let files = plan.and_then(|plan| plan.file_diffs.as_ref());
        let tasks = plan.map_or(0, |plan| plan.tasks.len());
        let own = files.into_iter().flatten().filter(|file| *file.candidate == *candidate);
        let mut parts = Vec::from_iter(own.map(|file| ChangedPart::of_file(file, tasks)));
        // A plan of version 1 names an overlay's files, and no others.
        let overlay = plan.filter(|_| files.is_none()).and_then(|plan| plan.overlay.as_ref());
        parts.extend(overlay.iter().flat_map(|it| &it.replaces).map(|(path, old)| {
            let change = if old.is_some() { FileChange::Changed } else { FileChange::Added };
            ChangedPart { title: format!("{path}: {change}"), diff: String::new() }
        }));
        let diff = settings::diff(report, arms);
        let is_beyond_files = diff.lines().any(|line| !line[1..].starts_with("config_"))
            || files.into_iter().flatten().any(|it| *it.candidate == *candidate && it.is_in_plugin);
        if !diff.is_empty() {
            parts.insert(0, ChangedPart { title: "Settings".into(), diff });
        }
        let remark = match (plan, files) {
            (None, _) => Some("A results file names only each arm's agent, model and effort."),
            (_, None) => Some("This sweep did not record the diff of the arms' files."),
            _ => parts.is_empty().then_some("The two arms have the same files and settings."),
        };
        let (shared, [incumbent, candidate]) = (shared(report, arms), arms.map(String::from));
        Self { candidate, incumbent, shared, parts, remark, is_beyond_files, parts_left_out: 0 }
    }

    pub fn title(&self) -> String {
        format!("How {} (+) differs from {} (-)", self.candidate, self.incumbent)
    }

    /// Keeps about this many lines. Each part's title counts as one, and comes before any diff.
    pub fn keep_lines(&mut self, lines: usize) {
        self.parts_left_out += self.parts.len().saturating_sub(lines);
        self.parts.truncate(lines);
        let share = (lines / self.parts.len().max(1)).saturating_sub(1);
        for part in &mut self.parts {
            let mut lines = Vec::from_iter(part.diff.lines().map(|line| clipped(line, &part.diff)));
            if let Some(rest @ 2..) = lines.len().checked_sub(share) {
                lines.truncate(share);
                lines.extend(
                    (share > 0).then(|| format!("… {} in report.html", counted(rest, "more line"))),
                );
            }
            part.diff = lines.into_iter().map(|line| line + "\n").collect();
        }
    }

    /// The sentences under the parts.
    pub fn footnotes(&self) -> Vec<String> {
        let files = counted(self.parts_left_out, "more file");
        let cut = (self.parts_left_out > 0).then(|| format!("report.html lists {files}."));
        cut.into_iter().chain(self.shared.clone()).chain(self.remark.map(String::from)).collect()
    }
}

/// A minified file is one line, which would fill the screen. A changed line is cut around its first
/// difference from the most similar line of the other arm.
fn clipped(line: &str, diff: &str) -> String {
    const BYTES: usize = 500;
    const LEAD: usize = 60;
    if line.len() <= BYTES {
        return line.to_owned();
    }
    let (sign, text) = line.split_at(line.ceil_char_boundary(1));
    let others = diff.lines().filter_map(|other| match sign {
        "-" => other.strip_prefix('+'),
        "+" => other.strip_prefix('-'),
        _ => None,
    });
    let common = |other: &str| text.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
    let same = others.map(common).max().unwrap_or(0);
    let start = text.floor_char_boundary(same.saturating_sub(LEAD));
    let end = text.floor_char_boundary(start + BYTES);
    let before = if start > 0 { "… " } else { "" };
    let after = if end < text.len() { " …" } else { "" };
    format!("{sign}{before}{}{after}", &text[start..end])
}

fn shared(report: &Report, arms: [&str; 2]) -> Option<String> {
    let [Some(old), Some(new)] = arms.map(|name| report.arm(name)) else { return None };
    let agent = old.agents.first().filter(|it| old.agents == new.agents && *it != "command");
    let model = old.models.first().filter(|_| old.models == new.models);
    let names =
        [agent.map(|it| format!("the agent {it}")), model.map(|it| format!("the model {it}"))];
    let names = Vec::from_iter(names.into_iter().flatten()).join(" and ");
    (!names.is_empty()).then(|| format!("Both arms use {}.", excerpt(&names)))
}

impl ChangedPart {
    fn of_file(file: &FileDiff, all_tasks: usize) -> Self {
        let FileDiff { path, change, tasks, .. } = file;
        let plugin = if file.is_in_plugin { "Plugin " } else { "" };
        let mut title = format!("{plugin}{}: {change}", excerpt(&path.to_string()));
        if *tasks < all_tasks {
            title += &format!(" in {tasks} of {all_tasks} tasks");
        }
        if let Some(task) = &file.as_in_task {
            title += &format!(". The diff varies by task, and this is the diff in {task}");
        }
        Self { title, diff: file.diff.clone() }
    }
}

/// The CSS class of each line of a diff.
pub fn styled_lines(diff: &str) -> impl Iterator<Item = (&'static str, &str)> {
    diff.lines().map(|line| match line.as_bytes().first() {
        Some(b'+') => ("added", line),
        Some(b'-') => ("removed", line),
        Some(b'@') => ("hunk", line),
        _ => ("same", line),
    })
}
