//! Makes what a setup command installed cheap to keep: equal files become links to one file.
//!
//! Linked files have one mtime. So installed files are dated to the start of the day, whether or not
//! there is a file to link to. That is later than every source file, and earlier than every patch
//! and than all that is built from the source afterwards.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::model::{Digest, IoContext, RelPath, Result, cancel};
use crate::sys::content::Content;
use crate::sys::disk::{self, Mtime};
use crate::sys::safe_fs::{Dir, FileLabel, Kind, Meta};
use crate::task::languages;

/// The file in an entry that lists the settled files, by the digest of their content.
const LIST: &str = "installed.json";
const DAY: i64 = 86_400;

/// The folders in which packages are installed.
const LIBRARIES: [&str; 2] = ["node_modules", "site-packages"];
/// Where package managers keep what they download.
const DOWNLOADS: &[&str] = &[
    "home/.cache/pip",
    "home/.cache/pypoetry/artifacts",
    "home/.cache/uv",
    "home/.cache/yarn",
    "home/.cargo/registry",
    "home/.gradle/caches/modules-2",
    "home/.m2/repository",
    "home/.npm/_cacache",
    "home/.local/share/pnpm/store",
    "home/.yarn/berry/cache",
    "home/go/pkg/mod",
];

/// Which of a command's new files count as installed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Installed {
    /// The command had no source to build.
    Everything,
    /// Downloads, and the packages in a folder such as `node_modules`.
    Packages,
}

/// `added` is what the command made, by its path in the new entry `folder`.
/// `relatives` are the entries that may have the same files.
pub(super) fn settle(
    folder: &Path,
    mut added: BTreeMap<RelPath, Meta>,
    installed: Installed,
    relatives: &[PathBuf],
) -> Result<()> {
    let entry = Dir::open(folder, FileLabel::CACHED)?;
    for path in added.keys().filter(|path| is_compilers_scratch(folder, path)) {
        disk::remove(&folder.join(path))?;
    }
    added.retain(|path, _| {
        (installed == Installed::Everything || is_in_a_package(path))
            && folder.join(path).symlink_metadata().is_ok()
    });
    if added.is_empty() {
        return Ok(());
    }
    let date = (jiff::Timestamp::now().as_second() / DAY * DAY, 0);
    let (mut known, mut list) = (listed_by(relatives), BTreeMap::new());
    for (path, meta) in added.iter().filter(|(_, meta)| meta.kind == Kind::File) {
        cancel::check()?;
        let file = folder.join(path);
        redate_bytecode(&entry, path, &added, date)?;
        disk::set_mtime(&file, date)?;
        // An empty file takes no room.
        if meta.size > 0 {
            let digest = Content::Spooled(entry.open_file(path)?).digest()?;
            if !known.get(&digest).is_some_and(|twin| link_if_equal(twin, digest, &file, folder)) {
                known.insert(digest, file);
            }
            list.insert(digest, path);
        }
    }
    for (path, _) in added.iter().filter(|(_, meta)| meta.kind != Kind::File) {
        disk::set_mtime(&folder.join(path), date)?;
    }
    let json = serde_json::to_vec(&list).expect("a digest is text");
    fs::write(folder.join(LIST), json).cannot("write", folder.join(LIST))
}

fn is_in_a_package(path: &RelPath) -> bool {
    let is_library = |name: &OsStr| LIBRARIES.iter().any(|known| name == *known);
    // What lies directly in a library folder, or in one such as `.cache`, is no package's.
    let names: Vec<_> = path.iter().collect();
    let is_package =
        |at: &[&OsStr]| is_library(at[0]) && !at[1].as_encoded_bytes().starts_with(b".");
    names.windows(3).any(is_package) || DOWNLOADS.iter().any(|folder| path.starts_with(folder))
}

/// rustc's notes for its next run are about as large as all that it built, and only save time.
fn is_compilers_scratch(entry: &Path, path: &RelPath) -> bool {
    path.parent().is_some_and(|folder| {
        folder.ends_with("incremental")
            && entry.join(folder).with_file_name(".fingerprint").is_dir()
    })
}

fn listed_by(entries: &[PathBuf]) -> HashMap<Digest, PathBuf> {
    let mut files = HashMap::new();
    for entry in entries.iter().rev() {
        let json = fs::read(entry.join(LIST)).unwrap_or_default();
        let list: HashMap<Digest, RelPath> = serde_json::from_slice(&json).unwrap_or_default();
        files.extend(list.into_iter().map(|(digest, path)| (digest, entry.join(path))));
    }
    files
}

/// Replaces `file` with a link to `twin`. The twin's entry may be damaged or gone, so the link is
/// made in `folder` first, and read there.
fn link_if_equal(twin: &Path, digest: Digest, file: &Path, folder: &Path) -> bool {
    let link = folder.join("link");
    let facts = |path: &Path| {
        let meta = path.symlink_metadata().ok()?;
        Some((meta.file_type(), meta.permissions(), meta.modified().ok()?))
    };
    let content = || Content::Spooled(File::open(&link).ok()?).digest().ok();
    let is_linked = fs::hard_link(twin, &link).is_ok()
        && facts(&link) == facts(file)
        && content() == Some(digest)
        && fs::rename(&link, file).is_ok();
    // A rename leaves both names if they were one file already.
    let _ = fs::remove_file(link);
    is_linked
}

/// Python's bytecode holds the mtime of its source, and is not used with any other.
fn redate_bytecode(
    entry: &Dir,
    path: &RelPath,
    added: &BTreeMap<RelPath, Meta>,
    date: Mtime,
) -> Result<()> {
    let Some(source) = source_of_bytecode(path).and_then(|source| added.get(&source)) else {
        return Ok(());
    };
    // After the magic number come the flags, which are zero if an mtime follows.
    let header = |(seconds, _): Mtime| [[0; 4], (seconds as u32).to_le_bytes()].concat();
    let (mut bytes, file) = (entry.read(path, u64::MAX)?, entry.path().join(path));
    let Some(old) = bytes.get_mut(4..12).filter(|old| **old == header(source.mtime)) else {
        return Ok(());
    };
    old.copy_from_slice(&header(date));
    disk::remove(&file)?;
    disk::create_file(&file, false)?.write_all(&bytes).cannot("write", &file)
}

/// `a/b.py` for `a/__pycache__/b.cpython-313.pyc`.
fn source_of_bytecode(path: &RelPath) -> Option<RelPath> {
    let folder = path.parent().filter(|folder| folder.ends_with("__pycache__"))?;
    let (module, _) = languages::file_name(path).strip_suffix(".pyc")?.split_once('.')?;
    RelPath::new(folder.with_file_name(format!("{module}.py"))).ok()
}
