//! The executors: one conformance suite for both, and what only a cluster can meet.

mod cluster;
mod conformance;
mod jobs;

use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::gateway;
use crate::support::mock::{Mock, Reply, with_keys};
use crate::support::{Outcome, World};
use cluster::Cluster;

enum Executor {
    Local,
    Slurm(Cluster),
}

impl Executor {
    fn slurm() -> Self {
        Self::Slurm(Cluster::start())
    }

    fn cluster(&self) -> Option<&Cluster> {
        match self {
            Self::Local => None,
            Self::Slurm(cluster) => Some(cluster),
        }
    }

    fn command(&self, world: &World, line: &str) -> Command {
        let mut command = world.command(line);
        let name = self.cluster().map_or("local", |cluster| {
            cluster.login(&mut command);
            "slurm"
        });
        with_keys(&mut command).args(["--executor", name]);
        command
    }

    fn run_command(&self, world: &World, mock: &Mock, flags: &str) -> Command {
        self.command(
            world,
            &format!("run --tasks suite.yaml --out out --base-url {} {flags}", mock.url()),
        )
    }

    fn run(&self, world: &World, mock: &Mock, flags: &str) -> Outcome {
        Outcome::of(&mut self.run_command(world, mock, flags))
    }

    fn resume(&self, world: &World, flags: &str) -> Outcome {
        Outcome::of(&mut self.command(world, &format!("resume out {flags}")))
    }

    fn wait_until_no_job_is_left(&self) {
        if let Some(cluster) = self.cluster() {
            wait_until("the queue is empty", || {
                cluster.ask("squeue -h && echo asked") == ["asked"]
            });
        }
    }
}

/// A sweep whose agents each pay for one request and then hang, until `let_agents_work`.
struct Stalled {
    world: World,
    mock: Mock,
    may_work: Arc<AtomicBool>,
    harness: Option<Child>,
}

impl Stalled {
    /// Returns once `agents` of them hang.
    fn start(executor: &Executor, agents: usize, flags: &str) -> Self {
        let may_work = Arc::new(AtomicBool::new(false));
        let seen = Arc::clone(&may_work);
        let mock = Mock::start(move |_| {
            Reply::text(if seen.load(Ordering::SeqCst) { "Work." } else { "Wait." })
        });
        let world = gateway::world(
            &format!("ask; grep -q Work /tmp/answer || {}; fix", Self::sleep(&mock)),
            "",
        );
        let mut command = executor.run_command(&world, &mock, flags);
        let harness = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().ok();
        let stalled = Self { world, mock, may_work, harness };
        wait_until("the agents hang", || stalled.agents() == agents);
        stalled
    }

    /// The mock's port tells this test's agents from any other's.
    fn sleep(mock: &Mock) -> String {
        format!("sleep 600.{}", mock.url().rsplit(':').next().unwrap())
    }

    fn agents(&self) -> usize {
        self.world
            .sh("ps -eo args=")
            .lines()
            .filter(|line| *line == Self::sleep(&self.mock))
            .count()
    }

    fn let_agents_work(&self) {
        self.may_work.store(true, Ordering::SeqCst);
    }

    fn harness(&self) -> Pid {
        Pid::from_child(self.harness.as_ref().unwrap())
    }

    fn signal(&self, signal: Signal) {
        kill_process(self.harness(), signal).unwrap();
    }

    fn outcome(&mut self) -> Outcome {
        let harness = self.harness.as_mut().unwrap();
        wait_until("the sweep ends", || harness.try_wait().unwrap().is_some());
        self.harness.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Stalled {
    fn drop(&mut self) {
        if let Some(mut harness) = self.harness.take() {
            _ = harness.kill();
            eprintln!("{:#?}", harness.wait_with_output().map(Outcome::from));
        }
    }
}

#[track_caller]
fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}
