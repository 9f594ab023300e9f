//! `outcome.json`: the record of a generation.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{OUTCOME, read_json};
use crate::model::format::SCHEMA_VERSION;
use crate::model::{Digest, RelPath, Result};

/// A generation that has ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Generation {
    pub schema_version: u32,
    pub number: u32,
    /// The proposer's explanation. This text is untrusted.
    pub rationale: String,
    pub files: Vec<RelPath>,
    pub overlay: Option<Digest>,
    /// Why the proposal never ran, or could not be judged.
    pub refusal: Option<String>,
    pub screening: Option<String>,
    pub confirmation: Option<String>,
    /// The share of the error rate that this generation's confirmation used.
    pub alpha: f64,
    pub promoted: bool,
}

impl Generation {
    pub fn new(number: u32) -> Self {
        Self {
            schema_version: SCHEMA_VERSION,
            number,
            rationale: String::new(),
            files: Vec::new(),
            overlay: None,
            refusal: None,
            screening: None,
            confirmation: None,
            alpha: 0.0,
            promoted: false,
        }
    }

    /// `None` if the generation in `dir` has not ended.
    pub fn read(dir: &Path) -> Result<Option<Self>> {
        read_json(&dir.join(OUTCOME))
    }

    pub(super) fn was_dropped_at_screening(&self) -> bool {
        self.refusal.is_none() && self.confirmation.is_none()
    }

    /// The proposer may read this. It reveals only whether the held-out tasks confirmed the
    /// proposal.
    pub fn outcome(&self) -> &'static str {
        match self {
            Self { promoted: true, .. } => "promoted",
            Self { refusal: Some(_), .. } => "dropped, because the proposal was not valid",
            Self { confirmation: Some(_), .. } => {
                "dropped, because it was not confirmed on the held-out tasks"
            }
            _ => "dropped at screening",
        }
    }
}
