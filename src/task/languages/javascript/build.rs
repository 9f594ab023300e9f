//! Finds what has to be built before a package's tests can run.

use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::scripts::Step;
use super::workspace::{Package, Workspace};
use crate::model::{RelPath, pattern};
use crate::task::grade::test_paths::is_usual;
use crate::task::languages::project::quote;
use crate::task::languages::{extension, file_name};

/// The names of the scripts that build a package, best first.
const SCRIPTS: [&str; 5] = ["build", "compile", "prepare", "prepack", "prepublish"];
const OUTPUT_FOLDERS: [&str; 6] = ["dist", "build", "lib", "out", "cjs", "esm"];
/// This folder is as often the source itself.
const OUTPUT_OR_SOURCE: &str = "lib";

static IMPORT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:\brequire\(|\bimport\(?|\bfrom)\s*['"]([^'"\n]+)['"]"#));
/// A runner's settings that send a package's name to that package's source.
static ALIAS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\balias\b|moduleNameMapper|[cC]onfigPaths|[cC]onditions\b"));

pub fn is_runner_settings(path: &Path) -> bool {
    let name = file_name(path);
    ["jest.config.", "vitest.config.", "vite.config."].iter().any(|it| name.starts_with(it))
}

/// The command that builds for the tests of the packages in `tested`. Each comes with the steps that
/// its test script takes before the runner starts.
pub fn command(
    workspace: &Workspace,
    manager: &str,
    tested: &[(&Package, &[Step])],
) -> Option<String> {
    let run = |script: &str| format!("{manager} run {}", quote(script));
    let whole = |package: &Package| SCRIPTS.into_iter().find(|it| package.script(it).is_some());
    let mut users: Vec<&Package> = tested.iter().map(|(package, _)| *package).collect();
    if users.iter().any(|package| package.folder.path == workspace.root.folder.path) {
        users.extend(&workspace.members);
    }
    users.retain(|package| !has_aliases(package) && !has_aliases(&workspace.root));

    let mut commands = Vec::new();
    for sibling in workspace.needed_by(&users).into_iter().filter(|it| has_built_entry(it)) {
        let builder = [sibling, &workspace.root].into_iter().find_map(|it| Some((it, whole(it)?)));
        commands.extend(builder.map(|(package, script)| in_folder(package, &run(script))));
    }
    for (package, steps) in tested {
        let mut own = Vec::from_iter(steps.iter().filter_map(|step| match step {
            Step::BuildScript(script) => Some(run(script)),
            Step::Build(command) => {
                Some(super::project::with_programs(workspace, package, command))
            }
            _ => None,
        }));
        if own.is_empty() && tests_load_output(package) {
            own.extend(whole(package).map(run));
        }
        commands.extend(own.iter().map(|command| in_folder(package, command)));
    }
    let is_first = |(at, command): &(usize, &String)| !commands[..*at].contains(command);
    let unique = commands.iter().enumerate().filter(is_first).map(|(_, command)| &**command);
    Some(Vec::from_iter(unique).join(" && ")).filter(|command| !command.is_empty())
}

fn in_folder(package: &Package, command: &str) -> String {
    match package.folder.command(command) {
        same if same == command => same,
        elsewhere => format!("({elsewhere})"),
    }
}

fn has_aliases(package: &Package) -> bool {
    let files = package.folder.commit.texts.iter();
    let mut settings = files
        .filter(|(path, _)| path.parent() == Some(package.folder.path) && is_runner_settings(path));
    settings.any(|(_, text)| ALIAS.is_match(text))
        || ALIAS.is_match(&package.manifest["jest"].to_string())
}

/// Whether the file that an import of the package loads is one that a build makes.
fn has_built_entry(package: &Package) -> bool {
    let entry = exported(&package.manifest["exports"]).or(package.manifest["main"].as_str());
    entry.is_some_and(|entry| is_built(package, &resolved(package.folder.path, entry)))
}

/// A project may commit its output. The tests must still run what the agent's source gives.
fn is_built(package: &Package, target: &Path) -> bool {
    let top = package.folder.path;
    let is_in = |folder: &&str| match target.strip_prefix(top.join(folder)) {
        Ok(rest) if *folder == OUTPUT_OR_SOURCE => {
            is_tracked(package, &top.join("src").join(rest.with_extension("")))
        }
        inside => inside.is_ok(),
    };
    !is_tracked(package, target) || OUTPUT_FOLDERS.iter().any(is_in)
}

fn exported(exports: &Value) -> Option<&str> {
    let inner = [".", "import", "require", "node", "default"].into_iter();
    exports.as_str().or_else(|| inner.filter_map(|key| exports.get(key)).find_map(exported))
}

/// Whether the tests that were sampled import something that a build makes.
fn tests_load_output(package: &Package) -> bool {
    let top = package.folder.path;
    let tests = package.folder.commit.texts.iter().filter(|(path, _)| {
        path.starts_with(top)
            && is_usual(path)
            && super::LANGUAGE.extensions.contains(&extension(path))
    });
    let is_output = |test: &RelPath, import: &str| {
        let target = resolved(test.parent().unwrap_or(top), import);
        if !import.starts_with('.') {
            Some(import) == package.name() && has_built_entry(package) && !has_aliases(package)
        } else if target == top {
            has_built_entry(package)
        } else {
            let mut folders = OUTPUT_FOLDERS.iter().map(|name| top.join(name));
            folders.any(|folder| target.starts_with(&folder)) && is_built(package, &target)
        }
    };
    { tests }.any(|(test, text)| IMPORT.captures_iter(text).any(|it| is_output(test, &it[1])))
}

/// An import may leave out the extension, name a folder, or say `.js` for a TypeScript file.
fn is_tracked(package: &Package, target: &Path) -> bool {
    package.folder.files().any(|path| {
        let stem = path.with_extension("");
        path.starts_with(target)
            || stem == target
            || extension(path).starts_with("ts") && stem == target.with_extension("")
    })
}

pub fn resolved(folder: &Path, relative: &str) -> PathBuf {
    let mut path = folder.to_owned();
    for part in Path::new(relative).components() {
        match part {
            Component::ParentDir => drop(path.pop()),
            Component::Normal(name) => path.push(name),
            _ => {}
        }
    }
    path
}
