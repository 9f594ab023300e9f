//! Counts the processes that the kernel has killed for want of memory.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// The nearest count that covers this process. The machine's own count comes last, because it also
/// covers other users' containers and jobs.
static COUNTER: LazyLock<PathBuf> = LazyLock::new(|| {
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let found = counters(&groups).find(|file| read(file).is_some());
    found.unwrap_or_else(|| "/proc/vmstat".into())
});

/// `None` if the kernel keeps no count.
pub fn kills() -> Option<u64> {
    read(&COUNTER)
}

fn read(counter: &Path) -> Option<u64> {
    let text = fs::read_to_string(counter).ok()?;
    text.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
}

/// The files in which this process's cgroups, and the cgroups above them, may keep a count.
fn counters(groups: &str) -> impl Iterator<Item = PathBuf> {
    let memory =
        groups.lines().filter_map(|line| match line.split_once(':')?.1.split_once(":/")? {
            ("", group) => Some(("/sys/fs/cgroup", group, "memory.events")),
            ("memory", group) => Some(("/sys/fs/cgroup/memory", group, "memory.oom_control")),
            _ => None,
        });
    memory.flat_map(|(root, group, file)| {
        Path::new(group).ancestors().map(move |group| Path::new(root).join(group).join(file))
    })
}
