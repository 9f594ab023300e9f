//! What a check found in one cell, and how a row stores that.

use serde::{Deserialize, Serialize};

use super::row::Row;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckResult {
    Pass,
    Fail,
    /// The cell did not call on the check's rule.
    NotApplicable,
    /// The check could not be made. That is never the arm's failure.
    Unknown,
}

/// A row keeps these apart from its `checks`, so that no script takes one for a pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Undecided {
    NotApplicable,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trigger {
    pub should_fire: bool,
    /// `None` if that is unknown.
    pub fired: Option<bool>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CheckOutcome {
    pub result: CheckResult,
    /// Completes a sentence that starts with the check's name.
    pub why: String,
}

impl CheckResult {
    pub fn passed(self) -> Option<bool> {
        match self {
            Self::Pass => Some(true),
            Self::Fail => Some(false),
            Self::NotApplicable | Self::Unknown => None,
        }
    }

    pub fn because(self, why: impl Into<String>) -> CheckOutcome {
        CheckOutcome { result: self, why: why.into() }
    }
}

impl From<bool> for CheckResult {
    fn from(passed: bool) -> Self {
        if passed { Self::Pass } else { Self::Fail }
    }
}

impl From<Undecided> for CheckResult {
    fn from(undecided: Undecided) -> Self {
        match undecided {
            Undecided::NotApplicable => Self::NotApplicable,
            Undecided::Unknown => Self::Unknown,
        }
    }
}

impl Row {
    /// The result of an entry of `expect` or `checks`. `None` if the row does not have it.
    pub fn check(&self, name: &str) -> Option<CheckResult> {
        let decided = self.checks.get(name).map(|&passed| passed.into());
        decided.or_else(|| self.undecided_checks.get(name).map(|&it| it.into()))
    }

    pub fn check_results(&self) -> impl Iterator<Item = (&str, CheckResult)> {
        let decided = self.checks.iter().map(|(name, &passed)| (&**name, passed.into()));
        decided.chain(self.undecided_checks.iter().map(|(name, &it)| (&**name, it.into())))
    }

    pub fn set_check(&mut self, name: &str, result: CheckResult) {
        self.checks.remove(name);
        self.undecided_checks.remove(name);
        let undecided = match result {
            CheckResult::Pass | CheckResult::Fail => {
                self.checks.insert(name.to_owned(), result == CheckResult::Pass);
                return;
            }
            CheckResult::NotApplicable => Undecided::NotApplicable,
            CheckResult::Unknown => Undecided::Unknown,
        };
        self.undecided_checks.insert(name.to_owned(), undecided);
    }
}
