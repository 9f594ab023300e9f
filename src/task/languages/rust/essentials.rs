//! The parts of Cargo's files that decide which dependencies are fetched and compiled.

use serde_json::Value;

use crate::model::FileSet;
use crate::task::languages::installer::{Installer, items, named, reduce, retain, toml};

pub const INSTALLER: Installer = Installer {
    is_command: |words| {
        matches!(words, ["cargo", "fetch", ..] | ["wfbench", "guest", "test", "build-cargo-deps"])
    },
    essentials,
    // Each cargo command brings a lock file that it made up to date.
    version_notes: &[],
};

const DESCRIPTIVE: &str = "version description authors readme keywords categories homepage \
    repository documentation license include exclude publish metadata";

fn essentials(files: &FileSet, _: &str) -> Option<FileSet> {
    // A patch applies only if its version fits, and only a lock file shows whether it did.
    let mut manifests = named(files, &["Cargo.toml", "config.toml"]).filter_map(|it| toml(it.1));
    if manifests.any(|it| it.get("patch").is_some()) && named(files, &["Cargo.lock"]).count() == 0 {
        return None;
    }
    let mut files = files.clone();
    reduce(&mut files, &["Cargo.toml"], toml, |manifest| {
        for table in ["/package", "/workspace/package"] {
            retain(manifest, table, |key| !DESCRIPTIVE.split(' ').any(|it| it == key));
        }
        for table in ["", "/workspace"] {
            retain(manifest, table, |key| !["badges", "lints", "metadata"].contains(&key));
        }
        forget_versions_of_paths(manifest);
    });
    reduce(&mut files, &["Cargo.lock"], toml, |lock| {
        let own = items(lock, "/package").into_iter().filter(|it| it.get("source").is_none());
        own.for_each(|package| retain(package, "", |key| key != "version"));
    });
    Some(files)
}

/// A dependency that has a path comes from that path, whatever version it asks for.
fn forget_versions_of_paths(table: &mut Value) {
    for (key, inner) in table.as_object_mut().into_iter().flatten() {
        if key.ends_with("dependencies") {
            let local = items(inner, "").into_iter().filter(|it| it.get("path").is_some());
            local.for_each(|dependency| retain(dependency, "", |key| key != "version"));
        } else {
            forget_versions_of_paths(inner);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::task::languages::installer::tests::{BUMP, shares};

    #[test]
    fn only_the_version_of_a_dependency_counts() {
        let shares = |files: &[_]| shares("wfbench guest test build-cargo-deps", files, BUMP);
        assert!(shares(&[
            ("Cargo.toml", "workspace.package.version = '@@'\nlints.rust.a = '@@'"),
            (
                "a/Cargo.toml",
                "package.version = '@@'\ndependencies.b = {path = '../b', version = '@@'}"
            ),
            ("Cargo.lock", "[[package]]\nname = 'a'\nversion = '@@'"),
        ]));
        for file in [
            ("Cargo.toml", "dependencies.version = '@@'\ndependencies.path = '1'"),
            ("Cargo.toml", "dependencies.b.version = '@@'"),
            ("Cargo.toml", "package.version = '@@'\npatch.crates-io.a.path = '.'"),
            ("Cargo.lock", "[[package]]\nname = 'b'\nversion = '@@'\nsource = 'registry'"),
        ] {
            assert!(!shares(&[file]), "{file:?}");
        }
    }
}
