//! The host paths that no sandbox may see. Every mount is checked against them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Mount;
use crate::model::{Error, Result, codes};
use crate::sys::disk::real_path;

#[derive(Clone, Debug, Default)]
pub struct ForbiddenPaths {
    /// No part of these paths may be mounted. Each has a description, for messages.
    paths: Vec<(PathBuf, &'static str)>,
    /// A folder inside these paths may be mounted, but not the whole path.
    wholes: Vec<(PathBuf, &'static str)>,
}

impl ForbiddenPaths {
    pub fn add(&mut self, path: &Path, what: &'static str) {
        self.paths.push((real_path(path), what));
    }

    pub fn add_whole(&mut self, path: &Path, what: &'static str) {
        self.wholes.push((real_path(path), what));
    }

    /// Refuses a mount that would show a forbidden path.
    pub fn check(&self, mount: &Path) -> Result<()> {
        let real = real_path(mount);
        let within = self.paths.iter().filter(|(path, _)| real.starts_with(path));
        let around =
            self.paths.iter().chain(&self.wholes).filter(|(path, _)| path.starts_with(&real));
        let Some((path, what)) = around.chain(within).next() else { return Ok(()) };
        let message =
            format!("the mount {} would expose {what} ({})", mount.display(), path.display());
        Err(Error::new(&codes::MOUNT_REFUSED, message)
            .hint("mount only the folder that is needed; for a path of the repository, use `sandbox_dependencies`"))
    }

    /// Whether `mount` is at or below a path of which no part may be mounted.
    pub fn holds(&self, mount: &Path) -> bool {
        let real = real_path(mount);
        self.paths.iter().any(|(path, _)| real.starts_with(path))
    }

    /// Mounts that hide the forbidden paths inside `mount`, for a mount that cannot be refused. For
    /// example, `/usr` is always mounted, and may hold a repository in `/usr/src/app`.
    pub fn masks(&self, mount: &Path) -> Vec<Mount> {
        let real = real_path(mount);
        let all = self.paths.iter().chain(&self.wholes).map(|(path, _)| path.as_path());
        let inside = all.filter(|path| path.starts_with(&real) && *path != real && path.exists());
        let inside: BTreeSet<&Path> = inside.collect();
        let is_outermost = |path: &&&Path| !path.ancestors().skip(1).any(|it| inside.contains(it));
        let masks = inside.iter().filter(is_outermost).filter_map(|path| {
            let inside = mount.join(path.strip_prefix(&real).ok()?);
            Some(if path.is_dir() {
                Mount::Empty { inside }
            } else {
                Mount::ReadOnly { host: "/dev/null".into(), inside }
            })
        });
        masks.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mount_may_be_inside_a_home_but_neither_inside_nor_around_the_oracles() {
        let temp = tempfile::tempdir().unwrap();
        let at = |path: &str| temp.path().join(path);
        std::fs::create_dir_all(at("bench/oracles")).unwrap();
        std::os::unix::fs::symlink("bench", at("link")).unwrap();
        let mut forbidden = ForbiddenPaths::default();
        forbidden.add(&at("bench/oracles"), "the oracles");
        forbidden.add_whole(&at("home"), "the home folder");

        for refused in ["bench", "link", "bench/oracles/one", "home"] {
            assert!(forbidden.check(&at(refused)).is_err(), "{refused}");
        }
        assert!(forbidden.check(&at("home/sdk")).is_ok());
        assert_eq!(forbidden.masks(&at("link")), [Mount::Empty { inside: at("link/oracles") }]);
    }
}
