//! The parts of a Python project's files that decide what uv, Poetry or PDM installs for it.

use super::versions::LOCKS;
use crate::model::{Entry, FileSet, pattern};
use crate::task::languages::installer::{Installer, items, named, reduce, retain, text, toml};

pub const INSTALLER: Installer = Installer { is_command, essentials, version_notes: &[] };

const DESCRIPTIVE: &str = "version description authors maintainers readme keywords classifiers \
    urls homepage repository documentation license scripts";
/// The tools whose settings can bear on dependencies.
const TOOLS: [&str; 6] = ["uv", "poetry", "pdm", "hatch", "setuptools", "flit"];

/// The project itself must be left out, since an installed package has its version.
fn is_command(words: &[&str]) -> bool {
    let flags: &[&str] = match words {
        ["uv", "sync", ..] => {
            &["--no-install-project", "--no-install-workspace", "--no-install-local"]
        }
        ["poetry", "install" | "sync", ..] => &["--no-root"],
        ["pdm", "install" | "sync", ..] => &["--no-self"],
        _ => &[],
    };
    flags.iter().any(|flag| words.contains(flag))
}

fn essentials(files: &FileSet, command: &str) -> Option<FileSet> {
    let manifests = Vec::from_iter(named(files, &["pyproject.toml", "setup.cfg", "setup.py"]));
    let is_one_project = manifests.windows(2).all(|pair| pair[0].0.parent() == pair[1].0.parent());
    let by_path = pattern(r"\bpath\s*=|\bfile:");
    let has_paths =
        manifests.iter().any(|(_, file)| text(file).is_none_or(|it| by_path.is_match(it)));
    let installs_none = is_one_project
        || command.contains("--no-install-local")
        || command.contains("--no-install-workspace") && !has_paths;
    // Without a lock file the command would write one, with the version in it.
    if !installs_none || named(files, &LOCKS).count() == 0 {
        return None;
    }
    let mut reduced = files.clone();
    reduce(&mut reduced, &["pyproject.toml"], toml, |manifest| {
        for table in ["/project", "/tool/poetry"] {
            retain(manifest, table, |key| !DESCRIPTIVE.split(' ').any(|it| it == key));
        }
        retain(manifest, "/tool", |tool| TOOLS.contains(&tool));
    });
    reduce(&mut reduced, &["uv.lock"], toml, |lock| {
        for package in items(lock, "/package") {
            if ["editable", "virtual"].iter().any(|kind| package["source"].get(kind).is_some()) {
                retain(package, "", |key| key != "version");
            }
        }
    });
    let version = pattern(r"(?m)^(?:current_)?version\s*=[^=\n].*$");
    for (path, file) in named(files, &["setup.cfg"]) {
        reduced.insert(path.clone(), Entry::file(&*version.replace_all(text(file)?, "")));
    }
    Some(reduced)
}

#[cfg(test)]
mod tests {
    use crate::task::languages::installer::tests::{BUMP, shares};

    #[test]
    fn the_version_counts_only_if_the_project_is_installed() {
        let manifest = ("pyproject.toml", "project.version = '@@'\ntool.ruff.required = '@@'");
        let lock = ("uv.lock", "[[package]]\nversion = '@@'\nsource.editable = '.'");
        let files = [manifest, lock, ("setup.cfg", "[metadata]\r\nversion = @@\r\n")];
        let workspace = [manifest, lock, ("a/pyproject.toml", manifest.1)];
        let upgrade = [("uv.lock", "[[package]]\nversion = '@@'\nsource.registry = 'r'")];
        for (command, files, is_shared) in [
            ("uv sync --no-install-project", &files[..], true),
            ("uv sync", &files, false),
            ("uv sync --no-install-project", &[manifest], false),
            ("uv sync --no-install-project", &upgrade, false),
            ("uv sync --no-install-project", &workspace, false),
            ("uv sync --no-install-workspace", &workspace, true),
        ] {
            assert_eq!(shares(command, files, BUMP), is_shared, "{command}: {files:?}");
        }
    }
}
