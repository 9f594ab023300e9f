//! A small disk in a private mount namespace, which several commands can enter in turn.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::fs::FallocateFlags;

use crate::support::World;

/// The disk lasts as long as this process, which waits for its input to end.
pub struct SmallDisk(Child);

impl SmallDisk {
    /// Puts these folders of the world on the disk. It has just the room that a sweep asks for.
    pub fn mount(world: &World, folders: &[&str]) -> Self {
        let script = r#"mkdir small; mount -t tmpfs -o size=300m none small
            for folder; do mkdir "$folder" "small/$folder"; mount --bind "small/$folder" "$folder"; done
            echo; read -r _"#;
        let mut holder = world.program("unshare");
        holder.args(["-Urm", "sh", "-ec", script, "sh"]).args(folders);
        let mut holder = holder.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        holder.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        Self(holder)
    }

    /// As `World::command`, with the disk in place.
    pub fn command(&self, world: &World, line: &str) -> Command {
        let mut command = world.program("nsenter");
        command.args(["-t", &self.0.id().to_string(), "-U", "-m", "-w", "--preserve-credentials"]);
        command.arg(env!("CARGO_BIN_EXE_wfbench")).args(shlex::split(line).unwrap());
        command
    }

    /// The file that `fill` should write.
    pub fn ballast(&self, world: &World) -> PathBuf {
        as_seen_by_sweep(Some(self), &world.path("small/ballast"))
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        _ = self.0.wait();
    }
}

pub fn as_seen_by_sweep(disk: Option<&SmallDisk>, path: &Path) -> PathBuf {
    let inside = |disk: &SmallDisk| format!("/proc/{}/root{}", disk.0.id(), path.display()).into();
    disk.map_or(path.to_owned(), inside)
}

/// Takes all of the disk but `spare` bytes.
pub fn fill(ballast: &Path, spare: u64) {
    let mut file = File::create(ballast).unwrap();
    let room = rustix::fs::fstatvfs(&file).unwrap();
    _ = rustix::fs::fallocate(&file, FallocateFlags::empty(), 0, room.f_bavail * room.f_frsize);
    file.seek(SeekFrom::End(0)).unwrap();
    while file.write_all(&[0; 1 << 16]).is_ok() {}
    file.set_len(file.metadata().unwrap().len() - spare).unwrap();
}
