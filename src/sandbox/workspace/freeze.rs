//! Saves a tree, as a sandbox would see it, as a plain folder for the cache.

use std::fs;
use std::path::Path;

use super::Tree;
use super::tree::{LABEL, Storage};
use crate::model::{IoContext, RelPath, Result};
use crate::sys::disk::{self, Sharing};
use crate::sys::safe_fs::{Dir, Found, Kind, Meta, Walk};

impl Tree {
    /// The folder that holds everything that was written. It may hold more.
    pub fn written(&self) -> &Path {
        disk::restore_permissions(&self.top);
        &self.top
    }

    /// The paths that the lower tree lacks.
    pub fn added(&self) -> Result<Vec<(RelPath, Meta)>> {
        let (lower, mut added) = (Dir::open(&self.lower, LABEL.in_cache())?, Vec::new());
        Dir::open(self.written(), LABEL)?.walk(|found| {
            let is_new = || Ok(self.lower == self.top || lower.find(found.path)?.is_none());
            if found.meta.kind != Kind::Special && !self.is_untouched_copy(found) && is_new()? {
                added.push((found.path.clone(), found.meta));
            }
            Ok(Walk::Enter)
        })?;
        Ok(added)
    }

    /// The files that were written, and the topmost new folders. Deleted paths may be missing.
    pub fn touched(&self) -> Result<Vec<RelPath>> {
        let (lower, mut touched) = (Dir::open(&self.lower, LABEL.in_cache())?, Vec::new());
        Dir::open(self.written(), LABEL)?.walk(|found| {
            let is_old = match found.meta.kind {
                Kind::Folder => lower.find(found.path)?.is_some_and(|it| it.kind == Kind::Folder),
                _ => self.is_untouched_copy(found),
            };
            touched.extend((!is_old).then(|| found.path.clone()));
            Ok(if is_old { Walk::Enter } else { Walk::Skip })
        })?;
        Ok(touched)
    }

    /// Saves the tree in the new folder `to`. Each unchanged file is a link to the lower tree's.
    pub fn freeze(&self, to: &Path) -> Result<()> {
        match self.shared() {
            Some(_) => disk::make_folder(to)?,
            None => disk::link_tree(&self.lower, to)?,
        }
        self.lay_over(to)
    }

    /// The same, but quicker, for a lower tree that nothing else uses. That tree may be gone
    /// afterwards.
    pub fn freeze_by_moving(&self, to: &Path) -> Result<()> {
        if self.shared().is_some() {
            return self.freeze(to);
        }
        fs::rename(&self.lower, to).cannot("create", to)?;
        self.lay_over(to)
    }

    pub(super) fn is_untouched_copy(&self, found: &Found) -> bool {
        matches!(&self.storage, Storage::Copy { copied, .. } if copied.get(found.path) == Some(&found.meta))
    }

    fn lay_over(&self, to: &Path) -> Result<()> {
        let mut folders = Vec::new();
        Dir::open(self.written(), LABEL)?.walk(|found| {
            let place = to.join(found.path);
            if found.meta.kind == Kind::Folder {
                folders.push((place.clone(), found.meta));
                if !self.hides_lower(&found.open()?)
                    && fs::symlink_metadata(&place).is_ok_and(|meta| meta.is_dir())
                {
                    return Ok(Walk::Enter);
                }
            } else if self.is_untouched_copy(found)
                && fs::hard_link(self.lower.join(found.path), &place).is_ok()
            {
                return Ok(Walk::Skip);
            }
            disk::remove(&place)?;
            disk::clone_entry(found, &place, Sharing::Link)?;
            Ok(Walk::Enter)
        })?;
        folders.iter().try_for_each(|(folder, meta)| disk::finish_folder(folder, meta))
    }
}
