//! The flags that hold for every cell of a sweep.

use super::dollars;
use crate::model::plan::{Backend, CellLimits};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Each cell")]
pub struct CellFlags {
    /// The time limit for each step of the agent, and for each grading command [default: 1800]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..))]
    timeout: Option<u64>,
    /// End a cell as `budget-exceeded` once it has spent this much
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_budget_usd: Option<f64>,
    /// End a cell as `budget-exceeded` after this many model requests
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_turns: Option<u64>,
    /// How a cell gets its own writable copy of the repository [default: layers, where they work]
    #[arg(long, value_enum)]
    workspace: Option<BackendName>,
}

impl CellFlags {
    pub fn limits(&self, default_timeout_s: u64) -> CellLimits {
        self.over(CellLimits { timeout_s: default_timeout_s, ..CellLimits::default() })
    }

    /// Overrides the parts of `limits` that these flags set.
    pub fn over(&self, limits: CellLimits) -> CellLimits {
        CellLimits {
            timeout_s: self.timeout.unwrap_or(limits.timeout_s),
            max_budget_usd: self.max_budget_usd.or(limits.max_budget_usd),
            max_turns: self.max_turns.or(limits.max_turns),
        }
    }

    pub fn backend(&self) -> Option<Backend> {
        self.workspace.map(Backend::from)
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum BackendName {
    /// A private writable layer over the shared tree
    Layers,
    /// A copy of the tree
    Copy,
}

impl From<BackendName> for Backend {
    fn from(name: BackendName) -> Self {
        match name {
            BackendName::Layers => Self::Layers,
            BackendName::Copy => Self::Copy,
        }
    }
}
