//! What an attempt at a cell gathers. `sweep::record` turns this into the row that is stored.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::check::{CheckResult, Trigger};
use crate::model::fault::{ArmFailure, Loss};
use crate::model::redact::Redactor;
use crate::model::review::ReviewScore;
use crate::model::row::{ArtifactKind, Row, StepRow};
use crate::model::server::ServerUse;
use crate::model::source::CostBySource;
use crate::model::usage::{Claim, Models};
use crate::sys::content::Content;

/// The files that are saved beside a cell's row.
pub type Artifacts = BTreeMap<ArtifactKind, Content>;

/// One try at a cell.
pub struct Attempt {
    pub result: Result<CellResult, Loss>,
    /// A lost attempt keeps these too, since they may show the cause.
    pub artifacts: Artifacts,
}

/// The measurements of a cell that counts for its arm.
#[derive(Default, Serialize, Deserialize)]
pub struct CellResult {
    /// The first failure. `None` if the task was solved.
    pub failure: Option<ArmFailure>,
    pub activity: Activity,
    /// `None` if the patch was too large to read.
    pub diff: Option<DiffSize>,
    pub grade: Grade,
}

/// What the agent used and did, over all of the arm's steps. `Row` describes the fields.
#[derive(Default, Serialize, Deserialize)]
pub struct Activity {
    pub steps: Vec<StepRow>,
    pub turns: u64,
    pub models: Models,
    /// The sweep fills this in, since only the gateway sees the requests.
    pub cost_by_source: CostBySource,
    pub agent_reported: Option<Claim>,
    pub tool_use_counts: BTreeMap<String, u64>,
    pub mcp_servers: BTreeMap<String, ServerUse>,
    pub skill_invoked: Option<bool>,
    pub skills_used: Vec<String>,
    pub cut_short_for: Vec<String>,
    pub reached_model: BTreeMap<String, bool>,
    pub plan_produced: Option<bool>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct DiffSize {
    pub files: u64,
    pub insertions: u64,
    pub deletions: u64,
    /// The size is that of the agent's own patch. The saved patch differs if a secret was masked.
    pub is_masked: bool,
}

/// What the graders found. A command that did not run leaves its field empty.
#[derive(Default, Serialize, Deserialize)]
pub struct Grade {
    pub verify_passed: Option<bool>,
    pub oracle_passed: Option<bool>,
    pub failed_tests: Vec<String>,
    pub checks: BTreeMap<String, CheckResult>,
    pub triggers: BTreeMap<String, Trigger>,
    /// Why `expect` is neither met nor failed.
    pub unknown: Option<String>,
    pub ignored_edits: Vec<String>,
    pub flags: Vec<String>,
    pub review_score: Option<ReviewScore>,
}

impl Activity {
    /// The part of the cell's row that grading reads.
    pub(super) fn as_row(&self, agent: &str) -> Row {
        Row {
            agent: Some(agent.to_owned()),
            num_turns: Some(self.turns),
            skills_used: self.skills_used.clone(),
            cut_short_for: self.cut_short_for.clone(),
            tool_use_counts: self.tool_use_counts.clone(),
            ..Row::default()
        }
    }
}

impl Attempt {
    pub fn lost(loss: Loss) -> Self {
        Self { result: Err(loss), artifacts: Artifacts::new() }
    }

    /// Redacts all but the patch and the transcript. Those are redacted before they are encoded.
    pub fn redact(&mut self, redactor: &Redactor) {
        let redact = |text: &mut String| *text = redactor.text(text);
        match &mut self.result {
            Err(loss) => redact(&mut loss.detail),
            Ok(CellResult { failure, activity, grade, diff: _ }) => {
                let detail = failure.iter_mut().map(|failure| &mut failure.detail);
                detail
                    .chain(&mut grade.unknown)
                    .chain(&mut grade.ignored_edits)
                    .chain(&mut grade.flags)
                    .chain(&mut grade.failed_tests)
                    .chain(&mut activity.skills_used)
                    .for_each(redact);
                let models = activity.models.iter();
                activity.models = models.map(|(name, it)| (redactor.text(name), *it)).collect();
                let counts = activity.tool_use_counts.iter();
                activity.tool_use_counts =
                    counts.map(|(tool, uses)| (redactor.text(tool), *uses)).collect();
            }
        }
        for (kind, content) in &mut self.artifacts {
            if let Content::Held(bytes) = content
                && !matches!(kind, ArtifactKind::Patch | ArtifactKind::Transcript)
            {
                *bytes = redactor.bytes(bytes);
            }
        }
    }
}
