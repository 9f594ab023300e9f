//! A row is the stored record of one finished cell. `sweep::cell::CellResult` is what a cell
//! gathers.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::check::{Trigger, Undecided};
use super::provenance::ProviderAddress;
use super::redact::Redactor;
use super::review::ReviewScore;
use super::server::ServerUse;
use super::source::CostBySource;
use super::usage::{Bill, Claim, Models};
use super::{Digest, Name, RelPath};

/// One (task, arm, run).
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CellId {
    pub task: Name,
    pub arm: Name,
    pub run: u32,
}

impl fmt::Display for CellId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.task, self.arm, self.run)
    }
}

/// Why a cell is not resolved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ErrorKind {
    OracleFailed,
    ExpectationFailed,
    VerifyFailed,
    BuildFailed,
    NoWorkProduced,
    AgentError,
    Timeout,
    BudgetExceeded,
    SkillNotInvoked,
    PlanEvidenceInvalid,
    ReviewEvidenceInvalid,
    /// The provider failed.
    SessionError,
    /// The machine or the task's preparation failed.
    InfraError,
    /// An entry of `expect` is unknown, and none failed. The row keeps all that was measured.
    ExpectationUnknown,
}

impl ErrorKind {
    /// Whether the fault is not the arm's, which leaves the cell without a result.
    pub fn is_missing(self) -> bool {
        matches!(self, Self::SessionError | Self::InfraError | Self::ExpectationUnknown)
    }
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One line of `results.jsonl`. What is not known is `None`, never 0.
///
/// The task and the arm are plain strings, and every other field may be absent, so that other
/// harnesses' rows load.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Row {
    pub schema_version: u32,
    pub task: String,
    pub class: Option<String>,
    pub arm: String,
    pub run: u32,
    /// In an ablation, the sections of the file that this cell had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sections: Option<Vec<String>>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub agent: Option<String>,
    pub agent_version: Option<String>,
    /// Where this cell's requests went. After a `resume`, that may differ from the plan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<ProviderAddress>,

    pub resolved: bool,
    /// Whether `verify` passed.
    pub authored_tests_passed: Option<bool>,
    pub oracle_passed: Option<bool>,
    pub error_kind: Option<ErrorKind>,
    pub error_detail: Option<String>,
    /// The tests that failed in `verify` or the oracle, as far as their runner named them.
    pub failed_tests: Vec<String>,
    /// The cell is missing because its tree could not be built, as when `setup` fails.
    pub preparation_failed: bool,
    pub attempts: u32,

    pub input_tokens: Option<u64>,
    pub cache_read_input_tokens: Option<u64>,
    pub cache_creation_input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    /// An estimate of where `cost_usd` went. The parts add up to it.
    pub cost_by_source: Option<CostBySource>,
    /// What the lost attempts at this cell spent. The bill includes it, and the gate does not.
    pub lost_cost_usd: Option<f64>,
    /// What the judge's requests about this cell cost. The bill includes it, and the gate does not.
    pub judge_cost_usd: Option<f64>,
    /// The agent's time, without grading and without waits for rate limits.
    pub duration_s: Option<f64>,
    /// Model requests that the gateway saw served.
    pub num_turns: Option<u64>,
    /// Each model that was asked for or that answered, with its counts of requests.
    pub models: Models,
    pub agent_reported: Option<Claim>,
    pub steps: Vec<StepRow>,
    pub tool_use_counts: BTreeMap<String, u64>,
    /// Each MCP server that the agent had.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub mcp_servers: BTreeMap<String, ServerUse>,

    pub diff_files: Option<u64>,
    pub diff_insertions: Option<u64>,
    pub diff_deletions: Option<u64>,
    /// Whether a secret was masked in the saved patch. Version 1 did not record that.
    pub patch_masked: Option<bool>,
    /// Edits to test-runner hooks and configuration that hidden grading left out.
    pub ignored_edits: Vec<String>,
    /// Reasons to read the patch before believing that it passed. Empty unless `resolved`.
    pub flags: Vec<String>,
    /// `None` when the arm has no skill and no step names one.
    pub skill_invoked: Option<bool>,
    pub skills_used: Vec<String>,
    /// For each instruction file, skill and tool of the arm, whether a request carried it.
    pub reached_model: BTreeMap<String, bool>,
    pub plan_produced: Option<bool>,
    /// The entries of `expect` and `checks` that passed or failed. `Row::check` reads both maps.
    pub checks: BTreeMap<String, bool>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub undecided_checks: BTreeMap<String, Undecided>,
    /// For each skill that a check names, whether it should fire and whether it did.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub triggers: BTreeMap<String, Trigger>,
    /// If there are any, wfbench stopped the agent once it was settled whether these skills fire.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cut_short_for: Vec<String>,
    /// Why a judged check is unknown. `resume` then asks the judge again, and not the agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unjudged: Option<String>,
    pub review_score: Option<ReviewScore>,

    pub task_base_sha: Option<String>,
    pub binding_digest: Option<Digest>,
    pub arm_digest: Option<Digest>,
    /// Covers the binding, the arm, its configuration, the limits and the toolchains. Another sweep
    /// may reuse the row only for a cell with the same digest.
    pub definition_digest: Option<Digest>,
    /// The part of `definition_digest` that covers the toolchains, mounts and variables.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub toolchains_digest: Option<Digest>,
    pub candidate_overlay_digest: Option<Digest>,
    pub artifacts: BTreeMap<ArtifactKind, Artifact>,
    pub recorded_at: Option<Timestamp>,
    /// Taken over from an earlier sweep, which paid for it.
    pub reused: bool,
    /// `regrade` gave the cell another grade than it first had.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub grade_changed: bool,
    /// Fields that this version does not read. They are kept, so that a stored row passes its
    /// audit.
    #[serde(flatten)]
    pub other: BTreeMap<String, serde_json::Value>,
}

impl Row {
    /// Whether `saved`, which is this row's patch, may differ from what the agent wrote.
    pub fn has_masked_patch(&self, saved: &[u8]) -> bool {
        self.patch_masked.unwrap_or_else(|| Redactor::has_masked(saved))
    }

    pub fn is_missing(&self) -> bool {
        self.error_kind.is_some_and(ErrorKind::is_missing)
    }

    /// Whether another attempt may finish the cell. Saved work is graded again, and never redrawn.
    pub fn is_worth_retrying(&self) -> bool {
        self.is_missing() && (!self.has_work() || self.unjudged.is_some())
    }

    /// Whether the agent's work was measured and saved, even if it could not be graded.
    pub fn has_work(&self) -> bool {
        !self.is_missing() || self.error_kind == Some(ErrorKind::ExpectationUnknown)
    }
}

/// What one step of an arm used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StepRow {
    pub model: Option<String>,
    pub skill: Option<String>,
    pub usage: Bill,
    pub duration_s: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ArtifactKind {
    /// A git patch against the task's prepared tree.
    Patch,
    /// One `transcript::Event` a line.
    Transcript,
    VerifyOutput,
    OracleOutput,
    Plan,
    /// A review task's findings.
    Review,
    /// What each check printed, under a line that names the check.
    CheckOutput,
    /// The judge's results and reasons, as `judgement::Judgements`.
    Judgements,
    /// What the model was sent, for `gateway::SavedRequests`.
    Requests,
}

impl ArtifactKind {
    pub fn file_name(self) -> &'static str {
        match self {
            Self::Patch => "change.patch",
            Self::Transcript => "transcript.jsonl",
            Self::VerifyOutput => "verify.txt",
            Self::OracleOutput => "oracle.txt",
            Self::Plan => "plan.txt",
            Self::Review => "review.json",
            Self::CheckOutput => "checks.txt",
            Self::Judgements => "judge.json",
            Self::Requests => "requests.jsonl",
        }
    }
}

/// A file in the sweep folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Artifact {
    pub path: RelPath,
    pub sha256: Digest,
    pub bytes: u64,
}
