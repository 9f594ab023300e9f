//! Where an attempt at a cell runs.

use std::sync::Arc;

use super::dispatch::Crew;
use crate::cell::{self, CellSpec, Outcome, Runtime};
use crate::domain::Result;
use crate::domain::usage::PaidRequest;

pub(super) fn attempt(
    crew: &Crew,
    spec: &CellSpec,
    on_paid: Arc<dyn Fn(&PaidRequest) + Send + Sync>,
) -> Result<Outcome> {
    let (machine, upstream) = (&crew.trial.machine, &crew.trial.upstreams[spec.arm]);
    let stopped = || crew.halt.get().cloned();
    cell::run(
        &Runtime { machine, gateway: &crew.gateway, upstream, on_paid, stopped: &stopped },
        spec,
    )
}
