//! Carries a commit's development dependencies with its hidden tests.
//!
//! No prompt asks for them, so a right fix does not declare them.

use toml::{Table, Value};

/// A manifest that holds only the development dependencies that are new or changed `after`.
pub fn added(before: &str, after: &str) -> Option<String> {
    let added = added_to(&before.parse().ok()?, &after.parse().ok()?, false);
    (!added.is_empty()).then(|| added.to_string())
}

/// The tables may also be under a `target`. A member may inherit from `workspace.dependencies`.
fn added_to(before: &Table, after: &Table, is_workspace: bool) -> Table {
    let (mut added, none) = (Table::new(), Table::new());
    for (key, new) in after.iter().filter_map(|(key, value)| Some((key, value.as_table()?))) {
        let old = before.get(key).and_then(Value::as_table).unwrap_or(&none);
        let mut inner = new.clone();
        match key.as_str() {
            "dev-dependencies" => inner.retain(|name, source| old.get(name) != Some(source)),
            "dependencies" if is_workspace => inner.retain(|name, _| !old.contains_key(name)),
            _ => inner = added_to(old, new, key == "workspace"),
        }
        if !inner.is_empty() {
            added.insert(key.clone(), inner.into());
        }
    }
    added
}

/// Puts what `added` returned into a manifest.
pub fn splice(manifest: &str, added: &str) -> Option<String> {
    let mut manifest = manifest.parse().ok()?;
    merge(&mut manifest, added.parse().ok()?);
    Some(manifest.to_string())
}

fn merge(manifest: &mut Table, added: Table) {
    for (key, new) in added {
        match (manifest.get_mut(&key), new) {
            (Some(Value::Table(old)), Value::Table(new)) if key.ends_with("dependencies") => {
                old.extend(new);
            }
            (Some(Value::Table(old)), Value::Table(new)) => merge(old, new),
            (_, new) => drop(manifest.insert(key, new)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_development_dependencies_reach_the_agents_manifest() {
        let before = "[dev-dependencies]\nold = '1'\n";
        let after = "[features]\nfix = []\n[dependencies]\nfix = '1'\n[dev-dependencies]\nold = '1'\n\
                     util = {path = '../util'}\n[target.'cfg(unix)'.dev-dependencies]\nnix = '1'\n";
        let agents = "[dev-dependencies]\nold = '2'\nutil = {version = '3'}\n";
        let expected = "[dev-dependencies]\nold = '2'\nutil = {path = '../util'}\n\
                        [target.'cfg(unix)'.dev-dependencies]\nnix = '1'\n";
        let spliced = splice(agents, &added(before, after).unwrap()).unwrap();
        assert_eq!(spliced.parse::<Table>(), expected.parse());
        assert_eq!(added(after, after), None);
    }
}
