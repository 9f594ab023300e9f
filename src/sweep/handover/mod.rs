//! Fits a stored sweep to another machine, another clone or another provider.
//!
//! Only where things are and who pays may change. The folder itself is never edited, and what
//! defines the experiment is checked as on any `resume`.

mod checkout;
mod memory;
mod own_suite;
mod places;
mod providers;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use crate::model::{Reporter, Result};
use crate::results::sweep_dir::StoredInputs;
use crate::suite::Arm;
pub use checkout::own_checkout;
pub(super) use own_suite::follow;
pub use places::Places;
pub use providers::Providers;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Handover {
    pub places: Places,
    pub providers: Providers,
}

impl Handover {
    /// Edits the stored suite, before its inputs are restored. Fails if this machine lacks a
    /// repository, a commit or a mount, or if the arms would no longer compare what they did.
    pub fn apply(&self, stored: &mut StoredInputs, reporter: &Reporter) -> Result<()> {
        self.apply_beside(stored, &[], reporter)
    }

    /// The same where the judge is from another suite. `peers` are that suite's arms.
    pub(super) fn apply_beside(
        &self,
        stored: &mut StoredInputs,
        peers: &[Arm],
        reporter: &Reporter,
    ) -> Result<()> {
        let commits = stored.commits();
        self.places.apply(&mut stored.suite, &commits, reporter)?;
        self.providers.apply(&mut stored.suite, peers)
    }
}
