//! What a verdict found about a candidate.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    /// It would be promoted or passed, but its cost rises by more than `max_cost_increase`.
    TooDear,
    /// Shown to gain less than the margin, and to save less than 10%.
    NoGain,
    Unknown,
}

impl Finding {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Better => "better",
            Self::Cheaper => "cheaper, and about as good",
            Self::WithinMargin => "no large loss",
            Self::Worse => "worse",
            Self::Dearer => "dearer, with no large gain",
            Self::TooDear => "too dear",
            Self::NoGain => "no large gain or saving",
            Self::Unknown => "not known yet",
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
