//! Keeps a user's hand-over flags for their next `resume`.
//!
//! These flags need no consent, so they are kept in the user's state folder. In the sweep folder,
//! its author could have written them.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use super::{Handover, Places, Providers};
use crate::model::plan::Plan;
use crate::model::{Digest, IoContext, Reporter, Result, text};
use crate::sweep::consent::state_folder;

fn file(plan: &Plan) -> Option<PathBuf> {
    let sweep = Digest::of_json(&(plan.inputs_digest, plan.created_at));
    Some(state_folder()?.join(format!("handover/{sweep}.json")))
}

fn or<T: Clone>(given: &[T], earlier: Vec<T>) -> Vec<T> {
    if given.is_empty() { earlier } else { given.to_vec() }
}

impl Providers {
    /// Fills in each flag that is not given with its earlier values.
    pub(super) fn after(&self, mut before: Self) -> Self {
        // A key is remembered only with the addresses that it was given for.
        let [now, then] = [&self.base_url, &before.base_url].map(BTreeSet::from_iter);
        if !now.is_empty() && now != then {
            return self.clone();
        }
        // The two flags for a key replace each other, and an earlier `--auth none`.
        let has_key = !self.api_key_env.is_empty() || !self.key_command.is_empty();
        before.auth.retain(|how| !has_key || !how.to_lowercase().ends_with("none"));
        let keys = if has_key { self } else { &before };
        Self {
            api_key_env: keys.api_key_env.clone(),
            key_command: keys.key_command.clone(),
            base_url: or(&self.base_url, before.base_url),
            auth: or(&self.auth, before.auth),
        }
    }
}

impl Handover {
    /// Fills in each flag that is not given with what this user last gave for the sweep of `plan`.
    pub fn or_as_before(&self, plan: &Plan) -> Result<Self> {
        let Some(path) = file(plan).filter(|path| path.exists()) else { return Ok(self.clone()) };
        let json = text::read(&path, 1 << 20)?;
        let before: Self = serde_json::from_str(&json).cannot("read", &path)?;
        Ok(Self {
            providers: self.providers.after(before.providers),
            places: Places {
                repos: or(&self.places.repos, before.places.repos),
                moves: or(&self.places.moves, before.places.moves),
            },
        })
    }

    /// Only the user can read the file, since a command or an address may spell out a key.
    pub fn remember(&self, plan: &Plan, reporter: &Reporter) {
        let write = || {
            let path = file(plan).ok_or_else(|| std::io::Error::other("HOME is not set"))?;
            path.parent().map(fs::create_dir_all).transpose()?;
            let (json, partial) = (serde_json::to_vec(self)?, path.with_extension("partial"));
            let mut options = fs::File::options();
            options.write(true).create(true).truncate(true).mode(0o600);
            options.open(&partial)?.write_all(&json)?;
            fs::rename(partial, path)
        };
        if let Some(Err(error)) = (*self != Self::default()).then(write) {
            reporter.status(format!("note: give these flags to each `resume` again: {error}"));
        }
    }
}
