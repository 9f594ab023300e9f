//! The two files of a review task: the agent's findings and the hidden labels.

use std::collections::BTreeSet;
use std::path::Path;

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};

use super::MAX_BYTES;
use crate::model::{Error, RelPath, Result, codes, text};

const MAX_FINDINGS: usize = 100;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Review {
    schema_version: u32,
    #[serde(deserialize_with = "any_case")]
    pub verdict: ReviewVerdict,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Finding {
    id: String,
    #[serde(deserialize_with = "any_case")]
    pub severity: Severity,
    #[serde(deserialize_with = "trimmed_path")]
    pub path: RelPath,
    pub line: u64,
    pub end_line: u64,
    #[serde(deserialize_with = "any_case")]
    pub category: String,
    scenario: String,
    evidence: String,
    recommendation: String,
    blocking: bool,
}

/// The defects of a change. A change that serves as a clean control has none.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Labels {
    schema_version: u32,
    pub(super) findings: Vec<Label>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Label {
    id: String,
    #[serde(deserialize_with = "any_case")]
    pub severity: Severity,
    #[serde(deserialize_with = "trimmed_path")]
    pub path: RelPath,
    pub line_start: u64,
    pub line_end: u64,
    #[serde(deserialize_with = "any_case")]
    pub category: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ReviewVerdict {
    Approve,
    Comment,
    RequestChanges,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Severity {
    Critical = 8,
    High = 5,
    Medium = 2,
    Low = 1,
}

impl Severity {
    pub fn weight(self) -> usize {
        self as usize
    }

    pub fn blocks(self) -> bool {
        matches!(self, Self::Critical | Self::High)
    }
}

impl Review {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        require(bytes.len() as u64 <= MAX_BYTES, "the review is larger than 256 KiB")?;
        let mut review: Self = json(bytes, "the review")?;
        let findings = &mut review.findings;
        require(findings.len() <= MAX_FINDINGS, "the review has more than 100 findings")?;
        check_version_and_ids(review.schema_version, findings.iter().map(|finding| &*finding.id))?;
        for finding in findings.iter() {
            finding.validate().map_err(|why| format!("finding {:.128?}: {why}", finding.id))?;
        }
        match review.verdict {
            ReviewVerdict::Approve => require(findings.is_empty(), "`approve` allows no findings")?,
            ReviewVerdict::Comment => {}
            ReviewVerdict::RequestChanges => require(
                findings.iter().any(|finding| finding.blocking),
                "`request_changes` needs a blocking finding",
            )?,
        }
        // Ties in the matching must not depend on the order of the file.
        findings.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(review)
    }
}

impl Finding {
    fn validate(&self) -> Result<(), String> {
        check_length("id", &self.id, 128)?;
        check_length("path", &self.path.to_string(), 512)?;
        check_length("category", &self.category, 128)?;
        check_length("scenario", &self.scenario, 4096)?;
        check_length("evidence", &self.evidence, 4096)?;
        check_length("recommendation", &self.recommendation, 4096)?;
        let ordered = (1..=self.end_line).contains(&self.line);
        require(ordered, "`line` must be at least 1, and `end_line` at least `line`")
    }

    /// More than 90% of a file counts as all of it. Otherwise, omitting one line would evade the
    /// rule.
    pub fn spans_all(&self, lines: u64) -> bool {
        let covered = self.end_line.min(lines).saturating_sub(self.line - 1);
        self.end_line > self.line && covered as f64 > 0.9 * lines as f64
    }
}

impl Labels {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Self::read(bytes).map_err(|why| {
            Error::new(&codes::REVIEW_LABELS_INVALID, format!("invalid review labels: {why}")).hint(
                "write {\"schema_version\": 1, \"findings\": \
                 [{id, severity, path, line_start, line_end, category}, …]}",
            )
        })
    }

    /// Describes the first label that points at no line, and that no reviewer could match.
    pub fn find_unmatchable(&self, line_count: &dyn Fn(&RelPath) -> Option<u64>) -> Option<String> {
        self.findings.iter().find_map(|Label { id, path, line_start, .. }| match line_count(path) {
            None => Some(format!("label {id:?} is in {path}, which is no file under review")),
            Some(lines) => (*line_start > lines.max(1)).then(|| {
                let lines = text::counted(lines, "line");
                format!("label {id:?} starts at line {line_start} of {path}, which has {lines}")
            }),
        })
    }

    fn read(bytes: &[u8]) -> Result<Self, String> {
        let mut labels: Self = json(bytes, "the file")?;
        check_version_and_ids(
            labels.schema_version,
            labels.findings.iter().map(|label| &*label.id),
        )?;
        for label in &labels.findings {
            let ordered = (1..=label.line_end).contains(&label.line_start);
            require(
                ordered,
                "`line_start` must be at least 1, and `line_end` at least `line_start`",
            )
            .and(check_length("id", &label.id, 128))
            .and(check_length("category", &label.category, 128))
            .map_err(|why| format!("label {:?}: {why}", label.id))?;
        }
        labels.findings.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(labels)
    }
}

fn json<T: DeserializeOwned>(bytes: &[u8], what: &str) -> Result<T, String> {
    let text = text::decode(bytes, Path::new(what)).map_err(|error| error.message)?;
    serde_json::from_str(&text).map_err(|error| error.to_string())
}

fn check_version_and_ids<'a>(
    version: u32,
    mut ids: impl Iterator<Item = &'a str>,
) -> Result<(), String> {
    require(version == 1, "`schema_version` must be 1")?;
    let mut seen = BTreeSet::new();
    let repeated = ids.find(|id| !seen.insert(id.trim()));
    repeated.map_or(Ok(()), |id| Err(format!("the id {id:?} is used twice")))
}

fn check_length(field: &str, text: &str, limit: usize) -> Result<(), String> {
    let fits = (1..=limit).contains(&text.trim().len());
    require(fits, &format!("`{field}` must hold 1 to {limit} bytes of text"))
}

fn require(holds: bool, why: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(why.to_owned()) }
}

fn any_case<'de, D: Deserializer<'de>, T: DeserializeOwned>(input: D) -> Result<T, D::Error> {
    let word = String::deserialize(input)?.trim().to_lowercase();
    T::deserialize(serde::de::value::StringDeserializer::new(word))
}

fn trimmed_path<'de, D: Deserializer<'de>>(input: D) -> Result<RelPath, D::Error> {
    RelPath::new(String::deserialize(input)?.trim()).map_err(D::Error::custom)
}
