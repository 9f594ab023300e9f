//! A digest of a suite that is the same in each clone and for each user, so that another user can
//! go on with an evolution.

use std::path::{Path, PathBuf};

use crate::model::Digest;
use crate::model::secret::names_a_secret;
use crate::suite::{AgentSpec, KeySource, Suite};

/// The digests under which an evolution of `suite` may have begun. The first is the one to store.
///
/// An evolution that began with a `base_url` goes on only with one. Otherwise a forgotten flag
/// would send the code and a proxy's key to the vendor. The reverse is safe.
pub fn digests(suite: &Suite) -> [Digest; 2] {
    let mut suite = without_places(suite);
    for provider in suite.providers_mut() {
        (provider.key, provider.auth) = (KeySource::Usual, None);
        provider.headers.retain(|name, _| !names_a_secret(name));
        provider.base_url.iter_mut().for_each(String::clear);
    }
    let as_it_is = Digest::of_json(&suite);
    suite.providers_mut().for_each(|provider| provider.base_url = None);
    [as_it_is, Digest::of_json(&suite)]
}

/// Keeps only the last name of each host path. The evolution's lock binds the tasks' content.
fn without_places(suite: &Suite) -> Suite {
    let mut suite = suite.clone();
    let of_tasks = suite.tasks.iter_mut().flat_map(|task| {
        task.repo.iter_mut().chain(task.origins.iter_mut().map(|origin| &mut origin.oracle_root))
    });
    let of_arms = suite.arms.iter_mut().flat_map(|arm| &mut arm.config.repo);
    // A clone may have any name.
    of_tasks
        .chain(of_arms)
        .chain([&mut suite.settings.oracle_root])
        .for_each(|path| *path = PathBuf::new());
    for arm in &mut suite.arms {
        if let AgentSpec::Cli { path, .. } = &mut arm.agent {
            *path = None;
        }
    }
    suite.map_strings(|text| {
        let is_a_path = text.starts_with('/') && Path::new(text).exists();
        Some(Path::new(text).file_name().filter(|_| is_a_path)?.to_string_lossy().into_owned())
    })
}
