//! The brief: the files that the proposer is given. The proposer sees nothing else. In particular,
//! it sees no oracle, no oracle's output and no held-out task.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde_json::{Value, json};

use super::layout::OVERLAY;
use crate::model::redact::Redactor;
use crate::model::row::{ArtifactKind, Row};
use crate::model::rule::Rule;
use crate::model::{Entry, FileSet, RelPath, Result};
use crate::results::Results;
use crate::results::evolution::Generation;
use crate::results::sweep_dir::open_artifact;
use crate::suite::{Task, discreet_name};
use crate::sys::content::Content;
use crate::sys::git::Repo;
use crate::sys::safe_fs::{Dir, FileLabel};
use crate::task::inputs::{ArmInputs, TaskInputs, configuration};

const MAX_CELLS: usize = 12;
/// How many of those cells are kept for successes, however many failures there are.
const RESERVED_SUCCESSES: usize = 4;
const FILE_BYTES: usize = 128 << 10;
const STRING_BYTES: usize = 4096;

/// The artifacts that the agent itself made.
const SHOWN: [ArtifactKind; 4] =
    [ArtifactKind::Transcript, ArtifactKind::Patch, ArtifactKind::Plan, ArtifactKind::Review];

/// The folder of the brief that holds the incumbent's configuration.
pub const CONFIG: &str = "config";

/// Earlier results to learn from.
pub struct PastRuns {
    dir: PathBuf,
    rows: Vec<Row>,
}

impl PastRuns {
    /// Keeps only the cells of the rule's arms on these `tasks`.
    pub fn of(results: &Results, rule: &Rule, tasks: &[Task]) -> Self {
        let mut rows = results.rows().to_vec();
        let tasks: BTreeSet<&str> = tasks.iter().map(|task| &*task.id).collect();
        rows.retain(|row| {
            let ours = rule.pairs().any(|(one, other)| row.arm == one || row.arm == other);
            ours && !row.is_missing() && tasks.contains(&*row.task)
        });
        Self { dir: results.dir().to_owned(), rows }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Failures first, then the costliest successes, each spread over the tasks. Failures on a task
    /// that is sometimes solved come first, because the agent is known to be able to solve that
    /// task.
    fn most_informative(&self, rule: &Rule) -> Vec<&Row> {
        let mut rows: Vec<&Row> = self.rows.iter().collect();
        let cost = |row: &Row| rule.metric.of(row).unwrap_or(0.0);
        rows.sort_by(|a, b| {
            let cell = |row: &Row| (row.task.clone(), row.arm.clone(), row.run);
            cost(b).total_cmp(&cost(a)).then_with(|| cell(a).cmp(&cell(b)))
        });
        let (successes, mut failures): (Vec<&Row>, Vec<&Row>) =
            rows.into_iter().partition(|row| row.resolved);
        let solved: BTreeSet<_> = successes.iter().map(|row| &row.task).collect();
        failures.sort_by_key(|row| !solved.contains(&row.task));
        let failures =
            round_robin(failures).take(MAX_CELLS - successes.len().min(RESERVED_SUCCESSES));
        failures.chain(round_robin(successes)).take(MAX_CELLS).collect()
    }

    pub fn add_to(&self, brief: &mut FileSet, rule: &Rule, tasks: &[Task]) -> Result<()> {
        let redactor = Redactor::new([]);
        for (row, number) in self.most_informative(rule).into_iter().zip(1..) {
            let prompt = tasks.iter().find(|task| *task.id == row.task).map(|task| &task.prompt);
            let checks = row.checks.iter().map(|(name, passed)| (discreet_name(name), passed));
            let checks = BTreeMap::from_iter(checks);
            // `error_detail` is left out because it can quote the oracle.
            let cell = json!({
                "task": row.task, "prompt": prompt, "arm": row.arm, "resolved": row.resolved,
                "error_kind": row.error_kind, "cost_usd": row.cost_usd, "num_turns": row.num_turns,
                "output_tokens": row.output_tokens, "duration_s": row.duration_s,
                "cost_by_source": row.cost_by_source,
                "skills_used": row.skills_used, "checks": checks, "review_score": row.review_score,
            });
            let mut add = |name: &str, text: String| {
                put(brief, &format!("evidence/{number:02}/{name}"), &redactor.text(&text));
            };
            add("cell.json", format!("{cell:#}\n"));
            for kind in SHOWN {
                let Some(artifact) = row.artifacts.get(&kind) else { continue };
                let content = open_artifact(&self.dir, artifact)?;
                let text = match kind {
                    ArtifactKind::Transcript => abridge(&content)?,
                    _ => String::from_utf8_lossy(&content.whole()?).into_owned(),
                };
                add(kind.file_name(), text);
            }
        }
        Ok(())
    }
}

/// The first row of each task, then the second of each, and so on.
fn round_robin(rows: Vec<&Row>) -> impl Iterator<Item = &Row> {
    let mut seen = BTreeMap::<&str, usize>::new();
    let turns = rows
        .into_iter()
        .map(|row| (*seen.entry(&row.task).and_modify(|n| *n += 1).or_default(), row));
    let mut turns: Vec<_> = turns.collect();
    turns.sort_by_key(|(turn, _)| *turn);
    turns.into_iter().map(|(_, row)| row)
}

/// An arm's configuration on one task, as the agent finds it.
pub fn configuration(arm: &ArmInputs, task: &TaskInputs) -> Result<FileSet> {
    let committed =
        |repo: Repo| configuration::at(&repo, &task.commit, &arm.definition.config.paths);
    let mut files = task.repo()?.map(committed).transpose()?.unwrap_or_default();
    let changes = task.changes_by(arm).merged();
    let is_replaced = |path: &RelPath| path.prefixes().any(|above| changes.contains_key(&above));
    files.retain(|path, _| !task.hidden.covers(path) && !is_replaced(path));
    files.extend(changes.into_iter().filter_map(|(path, entry)| Some((path, entry?))));
    Ok(files)
}

/// A brief that holds only this configuration.
pub fn of_configuration(files: &FileSet) -> FileSet {
    let folder = RelPath::literal(CONFIG);
    files.iter().map(|(path, entry)| (folder.concat(path), entry.clone())).collect()
}

/// Adds each earlier proposal and its outcome. `folder` gives a generation's folder.
pub fn add_earlier(
    brief: &mut FileSet,
    past: &[Generation],
    folder: impl Fn(u32) -> PathBuf,
) -> Result<()> {
    for generation in past {
        let Generation { number, rationale, refusal, screening, .. } = generation;
        let detail = refusal.as_deref().or(screening.as_deref()).unwrap_or_default();
        put(
            brief,
            &format!("earlier/{number}/fate.txt"),
            &format!("{}\n{detail}\n", generation.outcome()),
        );
        put(brief, &format!("earlier/{number}/proposal.md"), rationale);
        for path in &generation.files {
            let overlay =
                Dir::open(folder(*number).join(OVERLAY), FileLabel::named("overlay file"))?;
            let text = String::from_utf8_lossy(&overlay.read(path, u64::MAX)?).into_owned();
            put(brief, &format!("earlier/{number}/{CONFIG}/{path}"), &text);
        }
    }
    Ok(())
}

pub fn put(brief: &mut FileSet, path: &str, text: &str) {
    let path = RelPath::new(path).expect("the brief's own paths are relative");
    brief.insert(path, Entry::file(shorten(text, FILE_BYTES)));
}

/// Shortens the long strings in a transcript, which are mostly tools' output.
fn abridge(transcript: &Content) -> Result<String> {
    fn trim(value: &mut Value) {
        match value {
            Value::String(text) => *text = shorten(text, STRING_BYTES),
            Value::Array(values) => values.iter_mut().for_each(trim),
            Value::Object(fields) => fields.values_mut().for_each(trim),
            _ => {}
        }
    }
    let mut abridged = String::new();
    for line in transcript.lines()? {
        if let Ok(mut event) = serde_json::from_slice(&line?) {
            trim(&mut event);
            abridged += &format!("{event}\n");
        }
    }
    Ok(abridged)
}

/// Keeps the start and the end, which hold the task and the outcome.
pub fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let start = text.floor_char_boundary(limit / 3);
    let end = text.ceil_char_boundary(text.len() - 2 * limit / 3);
    format!("{}\n[{} bytes left out]\n{}", &text[..start], end - start, &text[end..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_on_solvable_tasks_come_first_and_costly_successes_keep_their_places() {
        let row = |task: &str, resolved, run| Row {
            task: task.into(),
            resolved,
            run,
            cost_usd: Some(run.into()),
            ..Row::default()
        };
        let runs = |task, resolved| (0..9).map(move |run| row(task, resolved, run));
        let rows = runs("hard", false).chain(runs("mixed", false)).chain(runs("mixed", true));
        let past_runs = PastRuns { dir: PathBuf::new(), rows: rows.collect() };
        let chosen = past_runs.most_informative(&Rule::new("a", ["b"], false));
        let gist = |rows: &[&Row]| {
            rows.iter().map(|r| format!("{} {}", r.task, r.run)).collect::<Vec<_>>()
        };
        assert_eq!(gist(&chosen[..3]), ["mixed 8", "hard 8", "mixed 7"]);
        assert_eq!(gist(&chosen[8..]), ["mixed 8", "mixed 7", "mixed 6", "mixed 5"]);
        assert!(chosen[8..].iter().all(|row| row.resolved));
    }

    #[test]
    fn an_abridged_event_is_still_json() {
        let event = json!({"type": "tool_result", "output": "é".repeat(9000)});
        let short: Value =
            serde_json::from_str(&abridge(&event.to_string().into_bytes().into()).unwrap())
                .unwrap();
        assert!(short["output"].as_str().unwrap().len() < STRING_BYTES + 50);
    }
}
