//! The diffs of the arms' files, for the reports. The plan stores them, because a sweep folder does
//! not hold the committed files that an arm replaces.

use std::collections::{BTreeMap, BTreeSet};

use super::{DifferingFile, change, each};
use crate::model::masking::without_secrets;
use crate::model::redact::Redactor;
use crate::model::rule::Rule;
use crate::model::trial::FileDiff;
use crate::model::{Entry, RelPath, Result};
use crate::sys::line_diff;
use crate::task::inputs::Inputs;

/// The most that the plan holds of one diff, and of all the diffs together.
const FILE_BYTES: usize = 64 << 10;
const TOTAL_BYTES: usize = 512 << 10;

/// Compares each of the rule's candidates with its incumbent.
pub fn file_diffs(inputs: &Inputs, rule: Option<&Rule>) -> Result<Vec<FileDiff>> {
    let pairs = rule.into_iter().flat_map(Rule::pairs);
    let pairs = pairs.filter_map(|(old, new)| Some([inputs.arm(old)?, inputs.arm(new)?]));
    let pairs = Vec::from_iter(pairs);
    let mut writer =
        DiffWriter { redactor: Redactor::new(inputs.suite().secrets()), room: TOTAL_BYTES };

    let mut diffs = BTreeMap::new();
    each(inputs, &pairs, |DifferingFile { task, arm, path, change, entries }| {
        let (diff, first_task, first_entries) =
            diffs.entry((arm, path.clone(), change)).or_insert_with(|| {
                let diff = FileDiff {
                    candidate: arm.clone(),
                    path: path.clone(),
                    is_in_plugin: false,
                    change,
                    tasks: 0,
                    as_in_task: None,
                    diff: writer.write(&path, &entries),
                };
                (diff, task, entries.clone())
            });
        diff.tasks += 1;
        if entries != *first_entries {
            diff.as_in_task = Some(first_task.clone());
        }
    })?;
    let mut diffs = Vec::from_iter(diffs.into_values().map(|(diff, ..)| diff));

    for arms @ [old, new] in pairs {
        for path in BTreeSet::from_iter(old.plugins.keys().chain(new.plugins.keys())) {
            let entries = arms.map(|arm| arm.plugins.get(path).cloned().flatten());
            diffs.extend(change(&entries).map(|change| FileDiff {
                candidate: new.name().clone(),
                path: path.clone(),
                is_in_plugin: true,
                change,
                tasks: inputs.tasks.len(),
                as_in_task: None,
                diff: writer.write(path, &entries),
            }));
        }
    }
    Ok(diffs)
}

struct DiffWriter {
    redactor: Redactor,
    room: usize,
}

impl DiffWriter {
    fn write(&mut self, path: &RelPath, entries: &[Option<Entry>; 2]) -> String {
        let bytes = entries.each_ref().map(|entry| entry.as_ref().map_or(&[][..], Entry::bytes));
        if bytes.iter().any(|bytes| bytes.contains(&0)) {
            return "The file is binary.\n".into();
        }
        let [old, new] = bytes.map(|bytes| self.redactor.bytes(&without_secrets(path, bytes)));
        let diff =
            line_diff::unified(&String::from_utf8_lossy(&old), &String::from_utf8_lossy(&new));
        match entries {
            _ if diff.len() > FILE_BYTES.min(self.room) => "The diff is too long to keep.\n".into(),
            _ if !diff.is_empty() => {
                self.room -= diff.len();
                diff
            }
            _ if bytes[0] != bytes[1] => "Only a secret differs.\n".into(),
            [Some(old), Some(new)] if old == new => "A link becomes a copy of its file.\n".into(),
            [Some(old), Some(new)] => format!("-mode {}\n+mode {}\n", old.mode(), new.mode()),
            _ => "The file is empty.\n".into(),
        }
    }
}
