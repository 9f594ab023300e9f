//! Who is to blame for a fault, and how far the fault reaches.
//!
//! An `Error` is only a message. The types here say what follows from a fault, so the compiler
//! makes each caller decide. `task::validate::TaskFault` does the same for a whole task.

use serde::{Deserialize, Serialize};

use super::row::ErrorKind;
use super::{Error, Result, codes};

/// Why a cell is not solved.
pub enum CellFault {
    /// The cell has a result, which counts against its arm.
    FailsArm(ArmFailure),
    /// The cell has no result, and may be tried again.
    LosesCell(Loss),
    /// No further cell can run.
    StopsSweep(Error),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ArmFailure {
    pub kind: FailureKind,
    pub detail: String,
}

/// The ways in which an arm can fail a task.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum FailureKind {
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
}

/// A fault that is not the arm's.
#[derive(Clone, Serialize, Deserialize)]
pub struct Loss {
    pub cause: LossCause,
    pub detail: String,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum LossCause {
    Provider,
    /// The agent ran, but what it did cannot be counted. For example, it used another model.
    Unusable,
    /// The machine, or the task's preparation.
    Machine,
}

impl FailureKind {
    pub fn because(self, detail: impl Into<String>) -> ArmFailure {
        ArmFailure { kind: self, detail: detail.into() }
    }
}

impl LossCause {
    pub fn because(self, detail: impl Into<String>) -> Loss {
        Loss { cause: self, detail: detail.into() }
    }
}

impl Loss {
    /// Whether another attempt would only spend the same money again.
    pub fn would_recur(&self) -> bool {
        matches!(self.cause, LossCause::Unusable)
    }
}

impl From<ArmFailure> for CellFault {
    fn from(failure: ArmFailure) -> Self {
        Self::FailsArm(failure)
    }
}

impl From<Loss> for CellFault {
    fn from(loss: Loss) -> Self {
        Self::LosesCell(loss)
    }
}

/// An error that nobody has blamed on the arm is the machine's.
impl From<Error> for CellFault {
    fn from(error: Error) -> Self {
        match Reach::of(error) {
            Reach::Local(error) => LossCause::Machine.because(error.message).into(),
            Reach::Sweep(error) => Self::StopsSweep(error),
        }
    }
}

impl From<FailureKind> for ErrorKind {
    fn from(kind: FailureKind) -> Self {
        match kind {
            FailureKind::OracleFailed => Self::OracleFailed,
            FailureKind::ExpectationFailed => Self::ExpectationFailed,
            FailureKind::VerifyFailed => Self::VerifyFailed,
            FailureKind::BuildFailed => Self::BuildFailed,
            FailureKind::NoWorkProduced => Self::NoWorkProduced,
            FailureKind::AgentError => Self::AgentError,
            FailureKind::Timeout => Self::Timeout,
            FailureKind::BudgetExceeded => Self::BudgetExceeded,
            FailureKind::SkillNotInvoked => Self::SkillNotInvoked,
            FailureKind::PlanEvidenceInvalid => Self::PlanEvidenceInvalid,
            FailureKind::ReviewEvidenceInvalid => Self::ReviewEvidenceInvalid,
        }
    }
}

impl From<LossCause> for ErrorKind {
    fn from(cause: LossCause) -> Self {
        match cause {
            LossCause::Provider | LossCause::Unusable => Self::SessionError,
            LossCause::Machine => Self::InfraError,
        }
    }
}

/// How far an error from the machine reaches.
pub enum Reach {
    /// Only the cell, task or arm at hand. Other work can go on.
    Local(Error),
    /// All work: the user has pressed Ctrl-C, the disk is full, or the cache is damaged.
    Sweep(Error),
}

impl Reach {
    pub fn of(error: Error) -> Self {
        let reach_all = [&codes::CANCELLED, &codes::DISK_FULL, &codes::CACHE_DAMAGED];
        if reach_all.into_iter().any(|code| error.is(code)) {
            Self::Sweep(error)
        } else {
            Self::Local(error)
        }
    }
}

pub trait LocalErrors<T> {
    /// Keeps a local error as a value, for a caller that goes on after one. The outer error
    /// reaches the whole sweep.
    fn keep_local_error(self) -> Result<Result<T>>;

    /// Puts `place: ` before the message of a local error.
    fn local_error_within(self, place: &str) -> Result<T>;
}

impl<T> LocalErrors<T> for Result<T> {
    fn keep_local_error(self) -> Result<Result<T>> {
        match self.map_err(Reach::of) {
            Ok(value) => Ok(Ok(value)),
            Err(Reach::Local(error)) => Ok(Err(error)),
            Err(Reach::Sweep(error)) => Err(error),
        }
    }

    fn local_error_within(self, place: &str) -> Result<T> {
        self.keep_local_error()?.map_err(|error| error.within(place))
    }
}
