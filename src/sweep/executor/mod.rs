//! Runs an attempt at a cell, in this process or on a cluster.
//!
//! The gateway, the journal and every decision stay in this process. So budgets, back-off and
//! stopping work the same way with either executor.

mod local;
mod slurm;

use super::cell::{self, Attempt, CellSpec, Runtime};
use super::workers::Workers;
use crate::gateway::{LoggedRequests, RequestLog, Upstream};
use crate::model::row::ArtifactKind;
use crate::model::{Result, plan};
use crate::task::inputs::Inputs;
use crate::task::prepare::{PreparedArm, Preparer};
use local::LocalHarness;
use slurm::Cluster;
pub use slurm::node;

pub(super) enum Executor {
    Local,
    Slurm(Box<Cluster>),
}

impl Executor {
    /// Fails, before any spend, if cells cannot run there.
    pub fn new(
        chosen: &plan::Executor,
        preparer: &Preparer,
        inputs: &Inputs,
        arms: &[PreparedArm],
    ) -> Result<Self> {
        Ok(match chosen {
            plan::Executor::Local => Self::Local,
            plan::Executor::Slurm { args } => {
                Self::Slurm(Box::new(Cluster::reach(args, preparer, inputs, arms)?))
            }
        })
    }

    /// `upstream` answers the cell's requests. An error stops the sweep.
    pub fn attempt(
        &self,
        workers: &Workers,
        upstream: &Upstream,
        spec: &CellSpec,
    ) -> Result<Attempt> {
        let (file, secrets) =
            (workers.machine.scratch().spool()?, [spec.secrets(), workers.suite_secrets.clone()]);
        let requests =
            RequestLog::start(&workers.gateway, file, spec.landmarks(), secrets.concat())?;
        let harness = &LocalHarness { workers, upstream, spec, requests: &requests };
        let mut attempt = match self {
            Self::Local => cell::run(&Runtime { machine: workers.machine, harness }, spec),
            Self::Slurm(cluster) => cluster.attempt(harness),
        }?;
        let LoggedRequests { saved, costs } = requests.finish()?;
        attempt.artifacts.extend(saved.map(|saved| (ArtifactKind::Requests, saved)));
        if let Ok(result) = &mut attempt.result {
            result.activity.cost_by_source = costs;
        }
        Ok(attempt)
    }
}
