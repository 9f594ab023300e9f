//! Makes the repository that an agent sees: one parentless commit, and nothing else.

use std::fs;
use std::io::{BufWriter, Write};
use std::path::Path;

use super::{command, finish, quote, run, spawn};
use crate::model::{IoContext, RelPath, Result, cancel};
use crate::sys::safe_fs::{Dir, FileLabel};

/// Inode numbers and ctimes differ in every sandbox. If git compared them, each `git status` would
/// hash the whole tree.
const CONFIG: &str = "[core]
\trepositoryformatversion = 0
\tfilemode = true
\tbare = false
\tlogAllRefUpdates = false
\tcheckStat = minimal
\ttrustctime = false
[gc]
\tauto = 0
[maintenance]
\tauto = false
";

/// Turns conversions off. The files equal their blobs, and a conversion would make them look
/// changed.
pub(super) const ATTRIBUTES: &str = "* -text -filter -ident -working-tree-encoding\n";

/// The date is 2000-01-01, so equal trees give equal commits.
const COMMIT: &str = "commit refs/heads/main
committer wfbench <wfbench@localhost> 946684800 +0000
data 15
Initial commit
";

/// Gives `root` a `.git` whose only commit holds `tracked`, and which ignores `excluded`.
pub fn init_repository<'a>(
    root: &Path,
    tracked: impl IntoIterator<Item = &'a RelPath>,
    excluded: impl IntoIterator<Item = &'a RelPath>,
) -> Result<()> {
    let git_dir = root.join(".git");
    for folder in ["objects", "refs", "info"].map(|name| git_dir.join(name)) {
        fs::create_dir_all(&folder).cannot("create", &folder)?;
    }
    let exclude: Vec<u8> = excluded.into_iter().flat_map(ignore_rule).collect();
    for (name, content) in [
        ("HEAD", b"ref: refs/heads/main\n".as_slice()),
        ("config", CONFIG.as_bytes()),
        ("info/attributes", ATTRIBUTES.as_bytes()),
        ("info/exclude", &exclude),
    ] {
        fs::write(git_dir.join(name), content).cannot("write", git_dir.join(name))?;
    }

    let mut import = command(root);
    import.args(["-c", "pack.compression=1", "-c", "fastimport.unpackLimit=0"]);
    let mut child = spawn(import.args(["fast-import", "--quiet", "--depth=0", "--done"]))?;
    let stream = BufWriter::with_capacity(1 << 16, child.stdin.take().expect("stdin is piped"));
    let written = write_commit(root, tracked, stream);
    finish(child).and(written)?;

    run(command(root).args(["read-tree", "HEAD"]), b"")?;
    run(command(root).args(["update-index", "-q", "--refresh"]), b"").map(drop)
}

fn write_commit<'a>(
    root: &Path,
    tracked: impl IntoIterator<Item = &'a RelPath>,
    mut stream: impl Write,
) -> Result<()> {
    let tree = Dir::open(root, FileLabel::named("tracked file").in_cache())?;
    let mut send = |bytes: &[u8]| stream.write_all(bytes).cannot("commit", root);
    send(COMMIT.as_bytes())?;
    for path in tracked {
        cancel::check()?;
        let entry = tree.entry(path, u64::MAX)?;
        let (mode, name, size) = (entry.mode(), quote(path.as_bytes()), entry.bytes().len());
        send(format!("M {mode} inline {name}\ndata {size}\n").as_bytes())?;
        send(entry.bytes())?;
        send(b"\n")?;
    }
    send(b"done\n")?;
    stream.flush().cannot("commit", root)
}

/// A line of an ignore file that matches exactly `path`.
fn ignore_rule(path: &RelPath) -> Vec<u8> {
    let mut rule = vec![b'/'];
    for &byte in path.as_bytes() {
        match byte {
            b'\n' | b'\r' => rule.push(b'?'),
            b'*' | b'?' | b'[' | b'\\' | b' ' => rule.extend([b'\\', byte]),
            _ => rule.push(byte),
        }
    }
    rule.push(b'\n');
    rule
}
