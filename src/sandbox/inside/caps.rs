//! Enforces a sandbox's memory and process limits, without cgroups.
//!
//! The sandbox's `/proc` lists only the sandbox's processes. Their usage is summed several times a
//! second.

use std::fs;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::init;
use crate::model::text::size;
use crate::sandbox::{Ending, InitMessage, ResourceLimits};

const INTERVAL: Duration = Duration::from_millis(50);

pub fn enforce(caps: ResourceLimits) {
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(INTERVAL);
            if let Some(ending) = exceeded(caps) {
                init::exit(&InitMessage::Ended(ending));
            }
        }
    });
    // Hard limits cover the time between two checks. They are higher than the real limits, so that
    // a check still sees which limit was exceeded.
    lower(Resource::Nproc, caps.processes.saturating_mul(2).saturating_add(256));
    lower(Resource::Fsize, caps.file_bytes.saturating_add(1 << 20));
    lower(Resource::Core, 0);
}

fn lower(resource: Resource, limit: u64) {
    let now = getrlimit(resource);
    let capped = |old: Option<u64>| Some(old.map_or(limit, |old| old.min(limit)));
    // Lowering a limit cannot be refused.
    let _ =
        setrlimit(resource, Rlimit { current: capped(now.current), maximum: capped(now.maximum) });
}

/// The limit that the sandbox has exceeded, if any.
pub fn exceeded(caps: ResourceLimits) -> Option<Ending> {
    let processes = Process::all();
    let threads: u64 = processes.iter().filter_map(|it| field(&it.status, "Threads:")).sum();
    // The first measure is cheap, and too high. A fork can inflate one exact measure, so two are taken.
    let measures = [Process::resident, Process::share, Process::share];
    if threads > caps.processes {
        Some(Ending::OverLimit(format!("process limit of {}", caps.processes)))
    } else if measures.into_iter().all(|measure| memory(&processes, measure) > caps.memory_bytes) {
        Some(Ending::OverLimit(format!("memory limit of {}", size(caps.memory_bytes))))
    } else {
        None
    }
}

fn memory(processes: &[Process], measure: fn(&Process) -> Memory) -> u64 {
    let sum = processes.iter().map(measure).fold(Memory::default(), |sum, more| Memory {
        private: sum.private + more.private,
        shared: sum.shared + more.shared,
    });
    // Files in /dev/shm are memory too. Those that a process has mapped are in `shared` as well.
    let files =
        rustix::fs::statvfs("/dev").map_or(0, |dev| (dev.f_blocks - dev.f_bfree) * dev.f_frsize);
    sum.private + sum.shared.max(files)
}

/// In bytes.
#[derive(Default)]
struct Memory {
    private: u64,
    shared: u64,
}

impl Memory {
    /// Reads the named fields of a file in `/proc`.
    fn of(text: &str, [anonymous, swapped, shared]: [&str; 3]) -> Option<Self> {
        let bytes = |name| field(text, name).map(|kib| kib << 10);
        let private = bytes(anonymous)? + bytes(swapped).unwrap_or(0);
        Some(Self { private, shared: bytes(shared)? })
    }
}

struct Process {
    id: u64,
    status: String,
}

impl Process {
    /// Every process but this one.
    fn all() -> Vec<Self> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        ids.filter(|id| *id > 1).map(|id| Self { id, status: read(id, "status") }).collect()
    }

    /// Counts a page in full for each process that has it.
    fn resident(&self) -> Memory {
        Memory::of(&self.status, ["RssAnon:", "VmSwap:", "RssShmem:"]).unwrap_or_default()
    }

    /// Divides each page among the processes that have it, as forks do.
    fn share(&self) -> Memory {
        if self.borrows_memory() {
            return Memory::default();
        }
        let shares = read(self.id, "smaps_rollup");
        // A process can hide its shares. One that has just ended has no memory either way.
        Memory::of(&shares, ["Pss_Anon:", "SwapPss:", "Pss_Shmem:"])
            .unwrap_or_else(|| Self { id: self.id, status: read(self.id, "status") }.resident())
    }

    /// Between `vfork` and `exec`, a child reports all of its parent's memory as its own.
    fn borrows_memory(&self) -> bool {
        const KCMP_VM: libc::c_long = 1;
        field(&self.status, "PPid:").is_some_and(|parent| {
            // SAFETY: with `KCMP_VM`, the call takes only numbers and changes nothing.
            unsafe { libc::syscall(libc::SYS_kcmp, self.id, parent, KCMP_VM, 0_u64, 0_u64) == 0 }
        })
    }
}

fn read(process: u64, file: &str) -> String {
    let bytes = fs::read(format!("/proc/{process}/{file}")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned()
}

fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}
