//! An arm's first request: the tokens of each source, and how it differs from another arm's.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;
use serde_json::Value;

use super::examiner::offered_tools;
use crate::gateway::dialect::Request;
use crate::gateway::sources::Splitter;
use crate::model::Name;
use crate::model::redact::Redactor;
use crate::sweep::cell::CellSpec;

/// The keys of a request that hold what the model reads.
const TEXTS: &[&str] =
    &["system", "instructions", "systemInstruction", "messages", "input", "contents"];
/// The other keys that are no setting, or that differ from one start to the next.
const NO_SETTINGS: &[&str] = &["tools", "model", "metadata", "client_metadata", "prompt_cache_key"];

#[derive(Clone, Serialize)]
pub struct FirstRequest {
    pub task: Name,
    pub model: String,
    /// An estimate, as are its parts.
    pub tokens: i64,
    pub tokens_by_source: BTreeMap<String, i64>,
    pub tools: Vec<String>,
    #[serde(skip)]
    settings: BTreeMap<String, Value>,
    #[serde(skip)]
    lines: Vec<String>,
}

#[derive(Serialize)]
pub struct Difference {
    /// The arm that this arm is compared with.
    pub from: Name,
    pub tokens: i64,
    pub tokens_by_source: BTreeMap<String, i64>,
    /// The other arm's value, and this arm's.
    pub settings: BTreeMap<String, [Value; 2]>,
    pub tools_added: Vec<String>,
    pub tools_removed: Vec<String>,
    pub lines_added: Vec<String>,
    pub lines_removed: Vec<String>,
}

impl FirstRequest {
    pub fn of(spec: &CellSpec, request: &Request, redactor: &Redactor) -> Self {
        let mut sums = BTreeMap::<String, f64>::new();
        for part in Splitter::new(spec.landmarks()).split(request.dialect, &request.body).parts {
            *sums.entry(part.source.to_string()).or_default() += part.tokens;
        }
        let rounded = sums.into_iter().map(|(source, tokens)| (source, tokens.round() as i64));
        let tokens_by_source = BTreeMap::from_iter(rounded);

        let (mut lines, mut settings) = (Vec::new(), BTreeMap::new());
        for (key, value) in request.body.as_object().into_iter().flatten() {
            if TEXTS.contains(&&**key) {
                gather_lines(value, redactor, &mut lines);
            } else if !NO_SETTINGS.contains(&&**key) {
                gather_settings(key.clone(), &redactor.json(value), &mut settings);
            }
        }
        settings.insert("model".into(), request.model.as_str().into());
        Self {
            task: spec.id.task.clone(),
            model: request.model.clone(),
            tokens: tokens_by_source.values().sum(),
            tokens_by_source,
            tools: offered_tools(request).into_iter().map(String::from).collect(),
            settings,
            lines,
        }
    }

    pub fn since(&self, from: &Name, old: &Self) -> Difference {
        let sources = self.tokens_by_source.keys().chain(old.tokens_by_source.keys());
        let gains = sources.map(|source| {
            let [old, new] = [old, self].map(|it| it.tokens_by_source.get(source).unwrap_or(&0));
            (source.clone(), new - old)
        });
        let settings = self.settings.keys().chain(old.settings.keys()).map(|key| {
            (key.clone(), [old, self].map(|it| it.settings.get(key).cloned().unwrap_or_default()))
        });
        Difference {
            from: from.clone(),
            tokens: self.tokens - old.tokens,
            tokens_by_source: gains.filter(|(_, gain)| *gain != 0).collect(),
            settings: settings.filter(|(_, [old, new])| old != new).collect(),
            tools_added: only_in(&self.tools, &old.tools),
            tools_removed: only_in(&old.tools, &self.tools),
            lines_added: only_in(&self.lines, &old.lines),
            lines_removed: only_in(&old.lines, &self.lines),
        }
    }
}

fn only_in(these: &[String], others: &[String]) -> Vec<String> {
    let mut known = BTreeSet::from_iter(others);
    these.iter().filter(|it| known.insert(it)).cloned().collect()
}

fn gather_lines(value: &Value, redactor: &Redactor, lines: &mut Vec<String>) {
    // Each arm's tree has a commit of its own, and Claude Code signs each request.
    static INCIDENTAL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^([0-9a-f]{7,} Initial commit|x-anthropic-billing-header:|\s*$)")
            .expect("the pattern is valid")
    });
    match value {
        Value::String(text) => {
            let text = redactor.text(text);
            lines.extend(text.lines().filter(|it| !INCIDENTAL.is_match(it)).map(String::from));
        }
        Value::Array(items) => items.iter().for_each(|item| gather_lines(item, redactor, lines)),
        Value::Object(fields) => {
            let texts = ["content", "parts", "text"].iter().filter_map(|key| fields.get(*key));
            texts.for_each(|text| gather_lines(text, redactor, lines));
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

fn gather_settings(path: String, value: &Value, settings: &mut BTreeMap<String, Value>) {
    match value.as_object() {
        Some(fields) => fields
            .iter()
            .for_each(|(key, it)| gather_settings(format!("{path}.{key}"), it, settings)),
        None => drop(settings.insert(path, value.clone())),
    }
}
