//! Runs each attempt as a Slurm job.
//!
//! `srun` starts this binary on a node, where it runs `node`. The job's standard input and output
//! are the `wire`, which carries:
//!
//! - the cell's spec, and at the end its result;
//! - the cell's calls to the sweep, from `sweep_client` to `job_server`;
//! - the agent's connections to the gateway, through `tunnel`.
//!
//! So a node needs no key and no network, and writes nothing that is shared.

mod job_server;
pub mod node;
mod nodes;
mod protocol;
mod srun;
mod sweep_client;
mod tunnel;
mod wire;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use regex::Regex;

use super::local::LocalHarness;
use crate::agent::Agent;
use crate::model::fault::{LocalErrors, LossCause};
use crate::model::plan::Backend;
use crate::model::{Error, Reporter, Result, cancel, codes};
use crate::sandbox::Mount;
use crate::sandbox::health::Health;
use crate::sandbox::workspace::SandboxEnv;
use crate::suite::Arm;
use crate::sweep::cell::{Attempt, CellSpec, Harness};
use crate::sys::cache::{Seal, TempDir};
use crate::task::inputs::Inputs;
use crate::task::prepare::{PreparedArm, Preparer};
use job_server::JobServer;
use nodes::{Avoid, Nodes, Suspicion};
use protocol::{FromNode, JobOrder, ToNode, VERSION};
use srun::{Job, Srun};
use tunnel::lock;
use wire::{Broken, PATIENCE};

/// How long a retry waits for another node than one that was only unlucky. With its default
/// settings, Slurm notices a dead node within this time.
const AVOID_FOR: Duration = Duration::from_secs(300);

pub struct Cluster {
    srun: Srun,
    backend: Option<Backend>,
    nodes: Mutex<Nodes>,
    reporter: Reporter,
    cache_mark: TempDir,
}

/// Why a job gave no result.
struct LostJob {
    error: Error,
    node: Option<(String, Suspicion)>,
}

/// A job whose node has its order.
struct StartedJob {
    job: Job,
    node: String,
}

impl Cluster {
    /// Sends a trial job, to find before any spend what would fail every cell.
    pub fn reach(
        args: &[String],
        preparer: &Preparer,
        inputs: &Inputs,
        arms: &[PreparedArm],
    ) -> Result<Self> {
        let cluster = Self {
            srun: Srun::new(args)?,
            backend: preparer.machine.wanted,
            nodes: Mutex::default(),
            reporter: preparer.reporter.clone(),
            cache_mark: preparer.machine.cache.scratch().folder()?,
        };
        let envs = inputs.tasks.iter().map(|task| &preparer.envs.of(&task.definition).sandbox_env);
        let arms = arms.iter().map(|arm| (&arm.inputs.definition, &arm.agent));

        preparer.reporter.status("Waiting for Slurm to run a trial job.");
        let tried = cluster.try_node(&cluster.order(mounts(envs, arms), None));
        cancel::check()?;
        tried.map(|()| cluster).map_err(|loss| loss.error)
    }

    fn order(&self, mounts: BTreeSet<PathBuf>, cell: Option<&CellSpec>) -> JobOrder {
        let (cache_mark, cell) = (self.cache_mark.to_owned(), cell.cloned().map(Box::new));
        JobOrder { cache_mark, mounts, backend: self.backend, cell }
    }

    fn try_node(&self, order: &JobOrder) -> Result<(), LostJob> {
        let mut started = self.start("trial", order, &Avoid::default(), &cancel::check)?;
        loop {
            cancel::check()?;
            match started.job.next() {
                Ok(Some(FromNode::Fit)) => return Ok(()),
                Ok(Some(FromNode::Failed(error))) => return Err(started.failed(error, false)),
                Ok(_) => {}
                Err(broken) => return Err(started.broke(&broken)),
            }
        }
    }

    /// As `cell::run`: an error stops the sweep, and a job that is lost is in the attempt.
    pub(super) fn attempt(&self, sweep: &LocalHarness) -> Result<Attempt> {
        let spec = sweep.spec;
        let arm = (&spec.arm.definition, &spec.arm.agent);
        let order = self.order(mounts([&spec.task.sandbox_env], [arm]), Some(spec));
        let go_on = || cancel::check().and_then(|()| sweep.stopped().map_or(Ok(()), Err));
        let mut server = JobServer::new(sweep)?;
        let mut attempt = loop {
            let mut avoided = BTreeSet::new();
            let started = self.start_on_a_good_node(&order, spec, &mut avoided, &go_on);
            let served = started.and_then(|started| self.serve(&mut server, sweep, started));
            let LostJob { error, node } = match served {
                Ok(attempt) => break attempt?,
                Err(lost) => lost,
            };
            go_on()?;
            server.halted()?;
            // A node cannot tell a damaged cache from its own fault.
            spec.seals().try_for_each(Seal::check).keep_local_error().map(drop)?;
            let is_free = !server.has_begun()
                && node.as_ref().is_some_and(|(node, suspicion)| {
                    *suspicion == Suspicion::Unfit && !avoided.contains(node)
                });
            if let Some((node, suspicion)) = node
                && lock(&self.nodes).lost(&spec.id, &node, suspicion)
            {
                self.reporter.warn(format!("{error}; further jobs avoid that node"));
            }
            // Nothing was paid, and another node may do, so this job was no attempt.
            if !is_free {
                break Attempt::lost(LossCause::Machine.because(error.message));
            }
        };
        server.redact(&mut attempt);
        Ok(attempt)
    }

    /// The node watches its own machine. But its agent also waits while this process is suspended.
    fn serve(
        &self,
        server: &mut JobServer,
        sweep: &LocalHarness,
        started: StartedJob,
    ) -> Result<Result<Attempt>, LostJob> {
        let (scratch, node) = (sweep.workers.machine.scratch().parent(), started.node.clone());
        Health::during(scratch, &sweep.spec.task.sandbox_env, |health| {
            let attempt = server.serve(started)?;
            lock(&self.nodes).finished(&sweep.spec.id, &node);
            Ok(health.so_far().keep_local_error().map(|so_far| match so_far {
                Ok(()) => attempt,
                Err(error) => {
                    Attempt { result: Err(LossCause::Machine.because(error.message)), ..attempt }
                }
            }))
        })
    }

    /// The nodes to avoid may be the only ones there are. `avoided` gets those of the first choice.
    fn start_on_a_good_node(
        &self,
        order: &JobOrder,
        spec: &CellSpec,
        avoided: &mut BTreeSet<String>,
        go_on: &dyn Fn() -> Result<()>,
    ) -> Result<StartedJob, LostJob> {
        let choices = lock(&self.nodes).choices(&spec.id);
        for avoid in choices.iter().filter(|avoid| !avoid.nodes.is_empty()) {
            avoided.extend(avoid.nodes.iter().cloned());
            match self.start(&spec.id.to_string(), order, avoid, go_on) {
                Err(LostJob { node: None, .. }) => go_on()?,
                started => return started,
            }
        }
        self.start(&spec.id.to_string(), order, &Avoid::default(), go_on)
    }

    /// Waits in the queue for as long as `go_on` allows.
    fn start(
        &self,
        name: &str,
        order: &JobOrder,
        avoid: &Avoid,
        go_on: &dyn Fn() -> Result<()>,
    ) -> Result<StartedJob, LostJob> {
        let (mut job, queued) =
            (self.srun.submit(name, &Vec::from_iter(avoid.nodes.clone()))?, Instant::now());
        let (node, version) = loop {
            go_on()?;
            match job.next() {
                Ok(Some(FromNode::Hello { node, version })) => break (node, version),
                Ok(_) if !avoid.may_relent || queued.elapsed() < AVOID_FOR => {}
                _ => return Err(never_started(&job.last_words())),
            }
        };
        let started = StartedJob { job, node };
        if version != VERSION {
            let message = format!("it has wfbench {version}, and this is {VERSION}");
            return Err(started.failed(Error::new(&codes::NODE_UNFIT, message), false));
        }
        started.job.outbox.try_send(ToNode::JobOrder(order.clone())).map_err(unsendable)?;
        Ok(started)
    }
}

/// The host paths that the sandboxes of these tasks and arms mount.
fn mounts<'a>(
    envs: impl IntoIterator<Item = &'a SandboxEnv>,
    arms: impl IntoIterator<Item = (&'a Arm, &'a Agent)>,
) -> BTreeSet<PathBuf> {
    let toolchains = envs.into_iter().flat_map(|env| &env.mounts).filter_map(|mount| match mount {
        Mount::ReadOnly { host, .. } => Some(host.clone()),
        _ => None,
    });
    let agents = arms.into_iter().flat_map(|(arm, agent)| {
        arm.mcp.values().flat_map(|server| server.mounts.clone()).chain(agent.mounts())
    });
    toolchains.chain(agents).collect()
}

impl StartedJob {
    /// `has_begun` says whether the node got as far as the cell's agent.
    fn failed(self, error: Error, has_begun: bool) -> LostJob {
        let (error, suspicion) = if error.is(&codes::CANCELLED) {
            let message = format!("the job was told to end: {}", self.job.last_words());
            (Error::new(&codes::SLURM_UNAVAILABLE, message), Suspicion::Unlucky)
        } else {
            let is_unfit = !has_begun || error.is(&codes::DISK_FULL);
            let suspicion = if is_unfit { Suspicion::Unfit } else { Suspicion::UnfitForCell };
            (Error { code: &codes::NODE_UNFIT, ..error }, suspicion)
        };
        let error = error.within(format!("node {}", self.node));
        LostJob { error, node: Some((self.node, suspicion)) }
    }

    fn broke(self, how: &Broken) -> LostJob {
        let how = match how {
            Broken::Closed => "the job ended without a result".into(),
            Broken::Silent => format!("nothing was heard of the job for {} s", PATIENCE.as_secs()),
            Broken::Garbled => "something else wrote to the job's output".into(),
        };
        let message = format!("node {}: {how}: {}", self.node, self.job.last_words());
        let error = Error::new(&codes::SLURM_UNAVAILABLE, message);
        LostJob { error, node: Some((self.node, Suspicion::Unlucky)) }
    }
}

impl From<Error> for LostJob {
    fn from(error: Error) -> Self {
        Self { error, node: None }
    }
}

fn never_started(complaints: &str) -> LostJob {
    // Slurm gives jobs to a dead node until it notices.
    static NODE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"failed on node ([\w.-]+):|error: ([\w.-]+): task 0:")
            .expect("the pattern is valid")
    });
    let error =
        Error::new(&codes::SLURM_UNAVAILABLE, format!("Slurm did not start the job: {complaints}"))
            .hint("check `--slurm-args`, and that the nodes see this binary at the same path");
    let node = NODE.captures(complaints).map(|found| found.extract::<1>().1[0].to_owned());
    LostJob { error, node: node.map(|node| (node, Suspicion::Unfit)) }
}

fn unsendable(error: serde_json::Error) -> Error {
    Error::new(&codes::NODE_UNFIT, format!("cannot pass the sweep to a node: {error}"))
}
