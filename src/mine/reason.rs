//! Why a commit is not a task.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Listed in the order in which mining checks for them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    NoParent,
    NoCode,
    NoTests,
    TooLarge,
    Unsupported,
    Revert,
    Duplicate,
    Removed,
    PrivateTests,
    Chore,
    ExactOutput,
    ThinPrompt,
    NoRunner,
    NewDependency,
    Leaked,
    SetupFails,
    ParentBroken,
    Timeout,
    SolutionFails,
    Skipped,
    AlreadyPassing,
    Flaky,
    UnsteadyName,
}

impl Reason {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::NoParent => "is where the history starts",
            Self::NoCode => "changes no code",
            Self::NoTests => "changes no test",
            Self::TooLarge => "is too large for one prompt to describe",
            Self::Unsupported => "changes a submodule, a linked test or a name that is not UTF-8",
            Self::Revert => "reverts another commit",
            Self::Duplicate => "repeats a newer commit",
            Self::Removed => "was a task until you removed it from the suite",
            Self::NoRunner => "has no test runner that wfbench can detect",
            Self::NewDependency => "needs a dependency that its parent lacks",
            Self::Leaked => "is given away by the agent's configuration or by setup",
            Self::PrivateTests => "is shown only by tests of its own private code",
            Self::ExactOutput => "has tests that expect more than a prompt can show",
            Self::Chore => "is a refactoring or other upkeep; see --keep-thin",
            Self::ThinPrompt => "does not say what behaviour is wanted; see --keep-thin",
            Self::SetupFails => "has a parent on which setup fails",
            Self::ParentBroken => "has a parent whose own tests do not run",
            Self::Timeout => "has tests that do not finish in time",
            Self::SolutionFails => "fails its own tests in the sandbox",
            Self::Skipped => "has tests that are skipped in the sandbox",
            Self::AlreadyPassing => "makes no failing test pass",
            Self::Flaky => "has tests whose results vary",
            Self::UnsteadyName => "has tests whose names depend on the day or the machine",
        }
    }

    /// Whether the machine or the commands may be to blame, rather than the commit.
    pub fn is_environmental(self) -> bool {
        matches!(self, Self::SetupFails | Self::ParentBroken | Self::Timeout)
    }

    /// Whether the tests ran and gave this reason. Other reasons may be gone by the next run.
    pub fn is_decided_by_tests(self) -> bool {
        matches!(
            self,
            Self::SolutionFails
                | Self::Skipped
                | Self::AlreadyPassing
                | Self::Flaky
                | Self::UnsteadyName
                | Self::PrivateTests
        )
    }

    pub fn because(self, detail: impl Into<String>) -> Dropped {
        Dropped { reason: self, detail: detail.into() }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = serde_json::to_value(self).map_err(|_| fmt::Error)?;
        f.pad(name.as_str().unwrap_or_default())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dropped {
    pub reason: Reason,
    /// Often the end of a command's output.
    pub detail: String,
}

/// Why the work on one commit ended early.
#[derive(Debug)]
pub enum Stop {
    Dropped(Dropped),
    /// Mining as a whole cannot go on.
    Failed(crate::model::Error),
}

pub type MineResult<T> = Result<T, Stop>;

impl From<Dropped> for Stop {
    fn from(dropped: Dropped) -> Self {
        Self::Dropped(dropped)
    }
}

impl From<Reason> for Stop {
    fn from(reason: Reason) -> Self {
        reason.because("").into()
    }
}

impl From<crate::model::Error> for Stop {
    fn from(error: crate::model::Error) -> Self {
        Self::Failed(error)
    }
}
