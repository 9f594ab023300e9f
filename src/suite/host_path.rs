//! Reads a value as a path on this machine.

use std::path::{Component, Path, PathBuf};

use globset::GlobBuilder;
use ignore::WalkBuilder;

use super::field::Field;
use super::suggest;

impl Field<'_> {
    /// An absolute path on this machine, which need not exist.
    pub fn host_path(&self) -> Option<PathBuf> {
        self.host_path_from(self.folder())
    }

    pub fn host_path_from(&self, folder: &Path) -> Option<PathBuf> {
        let written = PathBuf::from(self.text()?);
        let joined = match (written.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            (Ok(_), None) => return self.refuse("`~` has no meaning here", "set HOME"),
            (Err(_), _) => folder.join(written),
        };
        // Links stay unresolved, because a mount keeps its name. Only a link before `..` is
        // resolved.
        Some(joined.components().fold(PathBuf::new(), |mut path, component| {
            if component == Component::ParentDir {
                path = path.canonicalize().unwrap_or(path);
                path.pop();
            } else {
                path.push(component);
            }
            path
        }))
    }

    pub fn existing_path(&self) -> Option<PathBuf> {
        self.require(self.host_path()?, "file or folder", |kind| kind.is_file() || kind.is_dir())
    }

    pub fn existing_file(&self) -> Option<PathBuf> {
        self.require(self.host_path()?, "file", std::fs::FileType::is_file)
    }

    pub fn existing_folder(&self) -> Option<PathBuf> {
        self.require(self.host_path()?, "folder", std::fs::FileType::is_dir)
    }

    /// Checks that `path` can be read and is a `kind`.
    pub fn require(
        &self,
        path: PathBuf,
        kind: &str,
        is_kind: fn(&std::fs::FileType) -> bool,
    ) -> Option<PathBuf> {
        if !self.is_needed() {
            return Some(path);
        }
        let readable = || Ok(rustix::fs::access(&path, rustix::fs::Access::READ_OK)?);
        match path.metadata().and_then(|found| readable().map(|()| found.file_type())) {
            Ok(found) if is_kind(&found) => Some(path),
            Ok(_) => {
                self.refuse(format!("{} is not a {kind}", path.display()), format!("name a {kind}"))
            }
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => {
                self.refuse(format!("{} does not exist", path.display()), suggest::for_path(&path))
            }
            Err(cause) => self.refuse(
                format!("cannot read {}: {cause}", path.display()),
                "check the path and its permissions",
            ),
        }
    }

    /// The paths that a glob matches, in order. `None` if the value is a plain path.
    pub(super) fn matches(&self) -> Option<Vec<PathBuf>> {
        let is_wild = |part: &&str| part.contains(['*', '?', '[', '{']);
        let parts = self.as_str()?.split('/').filter(|part| !part.is_empty());
        let wild = Vec::from_iter(parts.skip_while(|part| !is_wild(part)));
        if wild.is_empty() {
            return None;
        }
        let path = self.host_path().filter(|path| !path.exists())?;
        let top = path.ancestors().nth(wild.len())?;
        let glob = GlobBuilder::new(&wild.join("/")).literal_separator(true).build().ok()?;
        let (glob, depth) = (glob.compile_matcher(), (!wild.contains(&"**")).then_some(wild.len()));
        let mut walk = WalkBuilder::new(top);
        walk.standard_filters(false)
            .follow_links(true)
            .max_depth(depth)
            .sort_by_file_path(Path::cmp);
        let found = walk.build().flatten().map(ignore::DirEntry::into_path);
        Some(
            found.filter(|path| path.strip_prefix(top).is_ok_and(|it| glob.is_match(it))).collect(),
        )
    }
}
