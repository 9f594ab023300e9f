//! Runs a whole sweep: every task under every arm, as often as the suite says.
//!
//! `start` and `resume` take the inputs through `validation` and `prepared` to `dispatch`. The
//! dispatcher hands each `cell` to an `executor`, and `record` stores the cell's row.

mod ablation;
mod addresses;
mod cell;
mod consent;
mod definition;
mod delivery;
mod differences;
mod dispatch;
mod dry_run;
mod estimate;
mod executor;
mod expectations;
mod handover;
mod judge;
mod live_page;
mod looks;
mod outlook;
mod overlay;
mod pace;
mod planning;
mod preflight;
mod prepared;
mod recheck;
mod record;
mod regrade;
mod request;
mod resume;
mod reuse;
mod schedule;
mod shell;
mod start;
mod validation;
mod workers;

use crate::analysis::report;
use crate::model::plan::SweepStatus;
use crate::model::{Error, Exit, Reporter, Result, codes};
use crate::results::sweep_dir::{Record, Sweep, Writer};
pub use ablation::{AblationOptions, Drafts, draft_checks};
pub use addresses::keep_detours;
pub use consent::Consent;
pub use dry_run::dry_run;
pub use estimate::{NO_ESTIMATE, cell_usd, judge_quote};
pub use executor::node;
pub use handover::{Handover, Places, Providers, own_checkout};
pub use judge::{Agreement, Consultation, Finding, Memory, Quote, Trial};
pub use overlay::{overlay_home, overlay_repo, planned_overlay};
pub use preflight::preflight;
pub use recheck::{Evolved, RecheckOptions};
pub use regrade::{Regrading, regrade};
pub use request::Request;
pub use resume::resume;
pub use shell::{ShellRequest, shell};
pub use start::{StartError, fair_tasks, start};

/// A sweep that has run as far as it could, and has its reports.
pub struct Ended {
    pub sweep: Sweep,
    /// Why the sweep did not reach its end.
    pub stopped_by: Option<Error>,
}

impl Ended {
    pub fn exit(&self) -> Exit {
        match &self.stopped_by {
            Some(error) if error.is(&codes::CANCELLED) => Exit::Cancelled,
            None if !self.sweep.rows.iter().any(|row| row.is_missing()) => Exit::Done,
            _ => Exit::Failed,
        }
    }
}

/// Records how the sweep ended, and writes its reports.
fn close(writer: &Writer, ended: Result<SweepStatus>, reporter: &Reporter) -> Result<Ended> {
    let (status, mut stopped_by) = match ended {
        Ok(status) => (status, None),
        Err(error) if error.is(&codes::CANCELLED) => (SweepStatus::Cancelled, Some(error)),
        Err(error) => {
            let is_undelivered = error.is(&codes::CHANGE_NOT_DELIVERED);
            (SweepStatus::Aborted { reason: error.message.clone(), is_undelivered }, Some(error))
        }
    };
    writer.release_reserve();
    let cause = stopped_by.iter().map(|error| Record::StoppedBy(error.code.name.to_owned()));
    let recorded = cause
        .chain([Record::Closed(status)])
        .fold(writer.record_warnings(reporter), |earlier, record| {
            earlier.and(writer.record(&record))
        });
    let sweep = Sweep::open(writer.dir())?;
    // On a full disk these fail too, and the first cause is the one to tell.
    if let Err(error) = recorded.and_then(|()| report::write_all(&sweep)) {
        stopped_by.get_or_insert(error);
    }
    Ok(Ended { sweep, stopped_by })
}
