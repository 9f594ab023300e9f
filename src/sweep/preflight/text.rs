//! Preflight's figures, for a terminal.

use std::collections::BTreeSet;

use comfy_table::{CellAlignment, Table, presets};

use super::first_request::{Difference, FirstRequest};
use super::summary::Preflight;
use crate::model::Name;
use crate::model::text::{counted, printable};

/// The most lines of each sign that a difference shows, and their width.
const LINES: usize = 6;
const WIDTH: usize = 92;

impl Preflight {
    pub fn text(&self) -> String {
        let requests =
            self.arms.iter().filter_map(|it| Some((&it.arm, it.first_request.as_ref()?)));
        let mut blocks = Vec::from_iter(tokens(&Vec::from_iter(requests)));
        for arm in &self.arms {
            blocks.extend(arm.difference.as_ref().map(|it| difference(&arm.arm, it)));
        }
        let fates = self.arms.iter().map(|arm| {
            let dead = Vec::from_iter(arm.dead.iter().map(|dead| dead.part.as_str()));
            let fate = match (&dead[..], &arm.first_request) {
                ([], Some(_)) => "nothing is dead".to_owned(),
                ([], None) if arm.tasks.is_empty() => {
                    format!("its {} agent was not started", arm.agent)
                }
                ([], None) => "not known, since its agent sent no request in time".to_owned(),
                (dead, _) => format!("dead: {}", dead.join(", ")),
            };
            format!("Arm {}: {fate}", arm.arm)
        });
        blocks.push(Vec::from_iter(fates).join("\n"));
        printable(&blocks.join("\n\n")).into_owned()
    }
}

fn tokens(requests: &[(&Name, &FirstRequest)]) -> Option<String> {
    let task = &requests.first()?.1.task;
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.set_header(["Part"].into_iter().chain(requests.iter().map(|(arm, _)| &***arm)));
    for source in
        BTreeSet::from_iter(requests.iter().flat_map(|(_, it)| it.tokens_by_source.keys()))
    {
        let counts = requests.iter().map(|(_, it)| it.tokens_by_source.get(source));
        let counts = counts.map(|count| count.map_or("-".into(), i64::to_string));
        table.add_row([source.clone()].into_iter().chain(counts));
    }
    table.add_row(
        ["total".into()].into_iter().chain(requests.iter().map(|it| it.1.tokens.to_string())),
    );
    for (at, column) in table.column_iter_mut().enumerate() {
        column.set_padding((2, 0));
        column.set_cell_alignment(if at == 0 { CellAlignment::Left } else { CellAlignment::Right });
    }
    Some(format!("Estimated tokens in the first request, on task {task}\n{}", table.trim_fmt()))
}

fn difference(arm: &Name, it: &Difference) -> String {
    let mut lines = Vec::new();
    for (key, [old, new]) in &it.settings {
        lines.push(format!("{key}: {new} in the place of {old}"));
    }
    for (verb, tools) in [("added", &it.tools_added), ("removed", &it.tools_removed)] {
        lines.extend((!tools.is_empty()).then(|| format!("tools {verb}: {}", tools.join(", "))));
    }
    for (sign, changed) in [('-', &it.lines_removed), ('+', &it.lines_added)] {
        lines.extend(changed.iter().take(LINES).map(|line| format!("{sign} {line:.WIDTH$}")));
        let more = changed.len().saturating_sub(LINES);
        lines.extend((more > 0).then(|| format!("{sign} … and {}", counted(more, "more line"))));
    }
    let from = &it.from;
    if lines.is_empty() && it.tokens.abs() < 10 {
        return format!("The first request of {arm} is the same as that of {from}");
    }
    let head =
        format!("The first request of {arm}, against that of {from}: {:+} tokens", it.tokens);
    lines.into_iter().fold(head, |text, line| format!("{text}\n  {line}"))
}
