//! Records what a candidate's overlay replaces, which is what `apply` will expect to find.

use std::collections::{BTreeMap, BTreeSet};

use super::Request;
use crate::model::plan::PlannedOverlay;
use crate::model::{Digest, Error, RelPath, Reporter, Result, codes};
use crate::sys::cache::Cache;
use crate::sys::disk;
use crate::sys::git::Repo;
use crate::task::inputs::{Inputs, Overlay};
use crate::task::prepare::files_as_placed;

/// What a sweep of `request` would record of its overlay, found without running the sweep.
pub fn planned_overlay(request: &Request, reporter: &Reporter) -> Result<Option<PlannedOverlay>> {
    let cache = Cache::open()?;
    plan(request, &request.capture(&cache, reporter)?, &cache)
}

/// Refuses an overlay that changes nothing. The bytes that the overlay replaces are taken from the
/// first task that it changes.
pub(super) fn plan(
    request: &Request,
    inputs: &Inputs,
    cache: &Cache,
) -> Result<Option<PlannedOverlay>> {
    let Some(overlay) = &request.overlay else {
        return Ok(request.recheck.as_ref().and_then(|recheck| recheck.overlay.clone()));
    };
    let with_folders: BTreeSet<RelPath> =
        overlay.files.keys().flat_map(RelPath::prefixes).collect();
    let paths = Vec::from_iter(&with_folders);
    for task in &inputs.tasks {
        for incumbent in overlay.candidates.values().filter_map(|name| inputs.arm(name)) {
            let old = paths.iter().zip(files_as_placed(cache, task, incumbent, &paths)?);
            let old: BTreeMap<&RelPath, Digest> =
                old.filter_map(|(path, bytes)| Some((*path, Digest::of(bytes?)))).collect();
            if let Some(file) = old.keys().find(|path| !overlay.files.contains_key(path)) {
                let why = format!("{file} is a file, and the overlay would turn it into a folder");
                return Err(refusal(overlay, &why)
                    .hint("an overlay cannot delete a file; test that change with --compare"));
            }
            let replaces = overlay.files.keys().map(|path| (path.clone(), old.get(path).copied()));
            let replaces: BTreeMap<_, _> = replaces.collect();
            if overlay
                .files
                .iter()
                .all(|(path, new)| replaces[path] == Some(Digest::of(new.bytes())))
            {
                continue;
            }
            let named = incumbent.definition.config.repo.as_deref();
            let home = named.unwrap_or(task.definition.home(&inputs.settings));
            // A suite whose tasks have no repository may itself lie in none.
            let needs_repo = named.is_some() || task.definition.repo.is_some();
            let repo = match Repo::open(home) {
                Err(_) if !needs_repo => home.to_owned(),
                repo => repo?.root().to_owned(),
            };
            return Ok(Some(PlannedOverlay {
                digest: Digest::of_files(&overlay.files),
                repo: disk::real_path(&repo),
                stale: stale(overlay, &replaces),
                replaces,
                mirrors: inputs.settings.overlay.mirrors.clone(),
            }));
        }
    }
    Err(refusal(overlay, "the overlay changes nothing: the incumbent already has these files")
        .hint("edit the overlay's copies, not the repository's"))
}

fn stale(overlay: &Overlay, replaces: &BTreeMap<RelPath, Option<Digest>>) -> Vec<RelPath> {
    let Some(originals) = &overlay.written_from else { return Vec::new() };
    let original = |path| originals.get(path).map(|entry| Digest::of(entry.bytes()));
    let stale = replaces.iter().filter(|(path, replaced)| original(*path) != **replaced);
    stale.map(|(path, _)| path.clone()).collect()
}

fn refusal(overlay: &Overlay, why: &str) -> Error {
    Error::new(&codes::OVERLAY_REFUSED, format!("{}: {why}", overlay.dir.display()))
}
