//! A path that cannot leave the folder it is joined to.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fmt;
use std::ops::Deref;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Relative, not empty, and free of `.`, `..` and NUL. It sorts by component, so a folder comes
/// directly before its contents. Several lists hold each path of a large tree, so clones share
/// their bytes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct RelPath(Arc<Path>);

impl RelPath {
    /// Drops `.` and doubled slashes. The error says why the path will not do.
    pub fn new(path: impl AsRef<Path>) -> Result<Self, String> {
        let path = path.as_ref();
        let refuse = |why: &str| Err(format!("the path {path:?} {why}"));
        let bytes = path.as_os_str().as_bytes();
        if bytes.contains(&0) {
            return refuse("holds a NUL byte");
        }
        if !bytes.split(|byte| *byte == b'/').any(|name| matches!(name, b"" | b"." | b"..")) {
            return Ok(Self(path.into()));
        }
        let mut clean = PathBuf::new();
        for component in path.components() {
            match component {
                Component::Normal(name) => clean.push(name),
                Component::CurDir => {}
                Component::ParentDir => return refuse("must not contain `..`"),
                Component::RootDir | Component::Prefix(_) => return refuse("must be relative"),
            }
        }
        if clean.as_os_str().is_empty() { refuse("names nothing") } else { Ok(Self(clean.into())) }
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, String> {
        Self::new(OsStr::from_bytes(bytes))
    }

    /// For paths written in this program.
    pub fn literal(path: &'static str) -> Self {
        Self::new(path).expect("a literal path is relative")
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_os_str().as_bytes()
    }

    pub fn concat(&self, rest: &RelPath) -> Self {
        Self(self.0.join(rest).into())
    }

    /// This path below `folder`, which is another such path or is empty.
    pub fn inside(&self, folder: &Path) -> Self {
        debug_assert!(folder.as_os_str().is_empty() || Self::new(folder).is_ok());
        if folder.as_os_str().is_empty() { self.clone() } else { Self(folder.join(self).into()) }
    }

    /// `name`, as a folder's listing gives it, within `folder` or else at the top.
    pub fn within(folder: Option<&RelPath>, name: &OsStr) -> Self {
        debug_assert_eq!(Path::new(name).file_name(), Some(name));
        Self(folder.map_or_else(|| Path::new(name).into(), |folder| folder.join(name).into()))
    }

    pub fn child(&self, name: &OsStr) -> Self {
        Self::within(Some(self), name)
    }

    /// `a`, `a/b` and `a/b/c` for `a/b/c`.
    pub fn prefixes(&self) -> impl DoubleEndedIterator<Item = RelPath> + use<> {
        let above = self.ancestors().filter(|path| !path.as_os_str().is_empty());
        above.map(|path| Self(path.into())).collect::<Vec<_>>().into_iter().rev()
    }

    /// Whether this is one of `roots` or lies below one.
    pub fn is_under<'a>(&self, roots: impl IntoIterator<Item = &'a RelPath>) -> bool {
        roots.into_iter().any(|root| self.starts_with(root))
    }

    pub fn is_markdown(&self) -> bool {
        self.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md"))
    }

    /// The same for many `roots`. The time does not grow with their number.
    pub fn is_under_any(&self, roots: &BTreeSet<RelPath>) -> bool {
        !roots.is_empty() && self.prefixes().any(|above| roots.contains(&above))
    }

    /// Whether any component is `.git`, which no patch, arm or oracle may write.
    pub fn touches_git(&self) -> bool {
        self.as_bytes().split(|byte| *byte == b'/').any(|name| name.eq_ignore_ascii_case(b".git"))
    }
}

impl Deref for RelPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl AsRef<Path> for RelPath {
    fn as_ref(&self) -> &Path {
        &self.0
    }
}

impl fmt::Display for RelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

impl FromStr for RelPath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::new(text)
    }
}

impl TryFrom<String> for RelPath {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::new(text)
    }
}

impl From<RelPath> for String {
    fn from(path: RelPath) -> Self {
        path.to_string()
    }
}
