//! What follows from a verdict's finding.

use super::model::Decision;
pub use crate::model::finding::Finding;

impl Finding {
    /// Whether the candidate is shown to do harm, and not merely to bring nothing.
    pub fn is_harm(self) -> bool {
        matches!(self, Self::Worse | Self::Dearer | Self::TooDear)
    }

    pub fn decision(self) -> Decision {
        match self {
            Self::Better | Self::Cheaper | Self::WithinMargin => Decision::Promote,
            Self::Worse | Self::Dearer | Self::TooDear | Self::NoGain => Decision::KeepIncumbent,
            Self::Unknown => Decision::InsufficientEvidence,
        }
    }
}
