//! A real Slurm cluster of two nodes, for one test.
//!
//! It has namespaces of its own, so it needs no root, meets no other cluster, and its nodes cannot
//! reach the mock. Each daemon has its own process namespace too: ending that is a power cut.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command};
use std::sync::Mutex;

use super::wait_until;
use crate::support::{Outcome, World};

pub const NODES: [&str; 2] = ["n1", "n2"];

const CONFIGURATION: &str = "
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=nobody
SlurmdUser=nobody
AuthInfo=socket=DIR/munge.socket
StateSaveLocation=DIR/state
SlurmdSpoolDir=DIR/spool-%n
SlurmctldPidFile=DIR/slurmctld.pid
SlurmdPidFile=DIR/%n.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,sched_min_interval=0
MessageTimeout=60
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=7001 CPUs=1
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=7002 CPUs=1
PartitionName=usual Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2
";

/// Without a second address, `getaddrinfo` takes the machine to have no IPv4.
const NETWORK: &str = "hostname localhost; ip link set lo up; ip address add 127.0.0.2/8 dev lo
    mount -t tmpfs none unshared; touch ready; exec sleep infinity";
/// Slurm changes users and groups only when it is root, which no user namespace would allow.
const AS_NOBODY: &str = "unshare --map-user=65534 --map-group=65534";

pub struct Cluster {
    /// Its files. What lies in `unshared/` is hidden from the nodes.
    pub world: World,
    daemons: Mutex<Vec<(&'static str, Child)>>,
}

impl Cluster {
    pub fn start() -> Self {
        let cluster = Self { world: World::new(), daemons: Mutex::default() };
        let (world, dir) = (&cluster.world, cluster.world.path("").display().to_string());
        world.write("slurm.conf", CONFIGURATION.replace("DIR/", &dir));
        world.sh("mkdir state unshared; umask 077; head -c 128 /dev/urandom > munge.key");

        let holder = cluster.spawn(
            "holder",
            &format!("unshare --map-root-user --net --uts --mount sh -ec '{NETWORK}'"),
        );
        wait_until("the cluster has a network", || world.path("ready").exists());
        let enter = format!("nsenter --target {holder} --user --preserve-credentials --net --uts");
        for client in ["srun", "sinfo", "squeue", "scontrol"] {
            let real = world.sh(&format!("command -v {client}"));
            let script = format!("#!/bin/sh\nexec {enter} {AS_NOBODY} {real} \"$@\"\n");
            let path = world.write(format!("bin/{client}"), script);
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }

        let daemon = |name, command: &str| {
            let alone = "unshare --pid --mount-proc --kill-child";
            cluster.spawn(
                name,
                &format!("{enter} --mount {alone} {AS_NOBODY} sh -c '{command}; exit'"),
            );
        };
        let files = ["socket", "key-file", "pid-file", "seed-file"]
            .map(|file| format!("--{file}={dir}munge.{}", file.trim_end_matches("-file")));
        daemon("munged", &format!("munged --foreground --force {}", files.join(" ")));
        wait_until("munged listens", || world.path("munge.socket").exists());
        daemon("slurmctld", "slurmctld -D");
        NODES.into_iter().for_each(|node| daemon(node, &format!("slurmd -D -N {node}")));
        wait_until("both nodes are idle", || {
            cluster.ask("sinfo -hN -p usual -o %t") == ["idle"; 2]
        });
        cluster
    }

    /// Starts a process that cannot outlive the test's thread.
    fn spawn(&self, name: &'static str, line: &str) -> u32 {
        let log = File::create(self.world.path(format!("{name}.log"))).unwrap();
        let mut command = self.world.program("setpriv");
        command.args(["--pdeathsig", "KILL"]).args(shlex::split(line).unwrap());
        command
            .env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin")
            .env("SLURM_CONF", self.world.path("slurm.conf"));
        let child = command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let id = child.id();
        self.daemons.lock().unwrap().push((name, child));
        id
    }

    /// Makes `command` run as on a login node.
    pub fn login<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let path = command.get_envs().find_map(|(name, value)| value.filter(|_| name == "PATH"));
        let path = format!("{}:{}", self.world.path("bin").display(), path.unwrap().display());
        command
            .env("PATH", path)
            .env("SLURM_CONF", self.world.path("slurm.conf"))
            .env("WFBENCH_SCRATCH_DIR", self.world.path("scratch"))
    }

    /// The lines that a shell command prints on a login node.
    pub fn ask(&self, line: &str) -> Vec<String> {
        let outcome = Outcome::of(self.login(self.world.program("sh").args(["-c", line])));
        outcome.stdout.lines().map(String::from).collect()
    }

    /// Kills all that runs on a node, and spares Slurm the minutes that it would take to notice.
    pub fn cut_power(&self, node: &str) {
        let mut daemons = self.daemons.lock().unwrap();
        daemons.iter_mut().find(|(name, _)| *name == node).unwrap().1.kill().unwrap();
        self.ask(&format!("scontrol update nodename={node} state=down reason=silent"));
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let daemons = self.daemons.get_mut().unwrap_or_else(|poisoned| poisoned.into_inner());
        for (name, child) in daemons.iter_mut().rev() {
            _ = child.kill();
            _ = child.wait();
            if std::thread::panicking() {
                eprintln!("--- {name}\n{}", self.world.read(format!("{name}.log")));
            }
        }
    }
}
