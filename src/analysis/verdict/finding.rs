//! What a verdict found about the candidate. The decision follows from it.

use std::fmt;

use serde::Serialize;

use super::model::Decision;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    /// Shown to solve more.
    Better,
    /// Shown to save, and to lose less than the margin.
    Cheaper,
    /// Shown to lose less than the margin, which is all that `no-regression` asks. It is also all
    /// that is asked of a pair if the same change gains in another pair.
    WithinMargin,
    /// Shown to solve fewer.
    Worse,
    /// Shown to cost more, and to gain less than the margin.
    Dearer,
    /// It would be promoted, but its cost rises by more than `max_cost_increase`.
    TooDear,
    /// Shown to gain less than the margin, and to save less than 10%.
    NoGain,
    Unknown,
}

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

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
