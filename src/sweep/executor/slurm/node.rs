//! `wfbench guest node`: what a job does. It runs one cell, with the sweep at the other end of its
//! standard input and output.

use std::fs;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::protocol::{Bytes, FromNode, JobOrder, VERSION};
use super::sweep_client::SweepClient;
use crate::model::fault::{Loss, LossCause};
use crate::model::row::ArtifactKind;
use crate::model::{Error, IoContext, Result, cancel, codes};
use crate::sandbox::ForbiddenPaths;
use crate::sandbox::workspace::Machine;
use crate::sweep::cell::{self, Attempt, Runtime};
use crate::sys::cache::Cache;

/// Slurm signals a job's processes one by one. A failure is reported only after this pause, so that
/// a test that Slurm killed first is not held against the arm.
const SIGNAL_SPREAD: Duration = Duration::from_millis(200);

pub fn main() -> ExitCode {
    let node = std::env::var("SLURMD_NODENAME")
        .unwrap_or_else(|_| rustix::system::uname().nodename().to_string_lossy().into_owned());
    let sweep = SweepClient::connect();
    let order = sweep.greet(FromNode::Hello { node, version: VERSION.into() });
    let obeyed = order.and_then(|order| obey(order, &sweep));
    let exit = if obeyed.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    sweep.conclude(obeyed.unwrap_or_else(FromNode::Failed));
    exit
}

fn obey(order: JobOrder, sweep: &SweepClient) -> Result<FromNode> {
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, cancel::flag()).cannot("handle", "signals")?;
    }
    check_shared(&order)?;
    let machine = machine(&order)?;
    let Some(cell) = order.cell else { return Ok(FromNode::Fit) };
    let Attempt { result, mut artifacts } =
        cell::run(&Runtime { machine: &machine, harness: sweep }, &cell)?;
    if !result.as_ref().is_ok_and(|result| result.failure.is_none()) {
        thread::sleep(SIGNAL_SPREAD);
        cancel::check()?;
    }
    match result {
        // The sweep then counts the job as lost, and sends the retry to another node.
        Err(Loss { cause: LossCause::Machine, detail }) => {
            Err(Error::new(&codes::NODE_UNFIT, detail))
        }
        result => {
            if let Some(transcript) = artifacts.remove(&ArtifactKind::Transcript) {
                sweep.send_transcript(&transcript)?;
            }
            let artifacts =
                artifacts.iter().map(|(kind, it)| Ok((*kind, Bytes(it.whole()?.into()))));
            let artifacts = artifacts.collect::<Result<_>>()?;
            Ok(FromNode::Done { result: Box::new(result), artifacts })
        }
    }
}

fn check_shared(order: &JobOrder) -> Result<()> {
    let need = |path: &Path, what: String, fix: &str| match path.metadata() {
        Ok(_) => Ok(()),
        Err(error) => Err(Error::new(&codes::NODE_UNFIT, format!("cannot see {what}: {error}"))
            .hint(format!("{fix} a filesystem that the nodes have at the same path"))),
    };
    let JobOrder { cache_mark, mounts, .. } = order;
    let cache = format!("the cache (it looked for {})", cache_mark.display());
    need(cache_mark, cache, "set WFBENCH_CACHE_DIR to a folder on")?;
    mounts.iter().try_for_each(|mount| {
        let what = format!("{}, which sandboxes mount", mount.display());
        need(mount, what, "take it off PATH or out of the suite, or move it to")
    })
}

/// A machine that writes only to this node's own disk. In the shared cache, a node would need locks
/// that hold across machines to tell which scratch folders are still in use.
fn machine(order: &JobOrder) -> Result<Machine> {
    let user = rustix::process::geteuid().as_raw();
    let parent = Machine::chosen_scratch().unwrap_or_else(std::env::temp_dir);
    let root = crate::sys::disk::real_path(&parent).join(format!("wfbench-node-{user}"));
    fs::DirBuilder::new().recursive(true).mode(0o700).create(&root).cannot("create", &root)?;
    if root.symlink_metadata().cannot("examine", &root)?.uid() != user {
        return Err(Error::new(
            &codes::NODE_UNFIT,
            format!("{} is another user's", root.display()),
        )
        .hint("set WFBENCH_SCRATCH_DIR to a folder of your own on the nodes' disks"));
    }
    let mut sealed = ForbiddenPaths::default();
    sealed.add(&root, "other cells' workspaces");
    order.mounts.iter().try_for_each(|mount| sealed.check(mount))?;
    Machine::at(Cache::at(root)?, None, order.backend)
}
