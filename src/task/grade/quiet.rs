//! Tells from an oracle's command whether a run that passes prints its runner's log.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::model::{Changes, pattern};
use crate::task::languages::file_name;

/// The group is the variable or the file that takes a program's output.
static CAPTURE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(\w+)="?(?:\$\(|`)|> *"?([\w$/.{}-]+)"#));
static PRINTS_IF: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?s)(?:\|\||\bthen\b|&& *exit\b).*?\b(?:cat|tail|head|echo|printf)\b")
});
static FILTER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\| *(?:grep|sed|awk)\b"));
/// Unlike a script or a task runner, these print their log whatever the result.
static RUNNER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?:^|[\s/;&(])",
        r"(?:py\.?test|unittest|jest|vitest|mocha|tape|cargo|ctest|go test|--test)(?:\s|$)",
    ))
});

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum LogOfPass {
    #[default]
    Printed,
    /// As in `pytest > log || cat log`.
    Withheld,
    /// Something stands between the runner and the output, such as a script.
    Unknown,
}

impl LogOfPass {
    /// `hidden` are the oracle's files, of which the command may start one.
    pub fn of(command: &str, hidden: &Changes) -> Self {
        let scripts = hidden.iter().filter(|(path, _)| command.contains(file_name(path)));
        let mut scripts =
            scripts.filter_map(|(_, entry)| str::from_utf8(entry.as_ref()?.bytes()).ok());
        if prints_only_failures(command) || scripts.any(prints_only_failures) {
            Self::Withheld
        } else if RUNNER.is_match(command)
            && !CAPTURE.is_match(command)
            && !FILTER.is_match(command)
        {
            Self::Printed
        } else {
            Self::Unknown
        }
    }
}

fn prints_only_failures(script: &str) -> bool {
    script.split_whitespace().any(|word| word == "chronic")
        || CAPTURE.captures_iter(script).any(|capture| {
            let rest = &script[capture.get_match().end()..];
            let place = capture.get(1).or(capture.get(2));
            let printed = PRINTS_IF.find(rest).map(|print| &rest[print.end()..]);
            place.zip(printed).is_some_and(|(place, printed)| printed.contains(place.as_str()))
        })
}
