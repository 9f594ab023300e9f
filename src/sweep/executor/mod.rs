//! Where an attempt at a cell runs. The gateway, the journal and every decision stay in this
//! process, so budgets, back-off and stopping are the same wherever that is.

mod local;

use std::sync::Arc;

use super::dispatch::Crew;
use crate::cell::{self, CellSpec, Outcome, Runtime, servers};
use crate::domain::Result;
use crate::domain::usage::PaidRequest;
use local::Local;

pub(super) fn attempt(
    crew: &Crew,
    spec: &CellSpec,
    on_paid: Arc<dyn Fn(&PaidRequest) + Send + Sync>,
) -> Result<Outcome> {
    let harness = &Local { crew, spec, on_paid };
    let variables = &servers::variables(spec.arm().mcp.values());
    cell::run(&Runtime { machine: &crew.trial.machine, harness, variables }, spec)
}
