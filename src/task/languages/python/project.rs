//! Finds the commands that install and test a Python project.
//!
//! pip installs the dependencies into `.venv`, at the versions in the lock file.

use std::collections::{BTreeMap, BTreeSet};

use toml::Value;

use crate::model::RelPath;
use crate::suite::SharedSetup;
use crate::task::languages::project::{Dependencies, Folder, Project, quote};
use crate::task::languages::{extension, file_name};

const LOCKS: [&str; 3] = ["uv.lock", "poetry.lock", "pdm.lock"];
const SETTINGS: [&str; 5] = ["pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini"];
/// The names under which projects list what their tests need, best first.
const TEST_GROUPS: [&str; 4] = ["tests", "test", "testing", "dev"];

/// The manifests, and a sample of the tests. The sample shows which runner they were written for.
pub fn files_to_read<'a>(paths: &[&'a RelPath]) -> Vec<&'a RelPath> {
    let manifests = paths.iter().filter(|path| is_manifest(path));
    manifests.chain(paths.iter().filter(|path| is_test(path)).take(20)).copied().collect()
}

fn is_manifest(path: &RelPath) -> bool {
    let name = file_name(path);
    let is_requirements = path.to_string_lossy().contains("requirements") && name.ends_with(".txt");
    is_requirements || LOCKS.contains(&name) || SETTINGS.contains(&name)
}

fn is_test(path: &RelPath) -> bool {
    let name = file_name(path);
    extension(path) == "py" && (name.starts_with("test") || name.ends_with("_test.py"))
}

pub fn detect(folder: &Folder) -> Option<Project> {
    let declared = SETTINGS.iter().chain(&["requirements.txt"]).any(|name| folder.has(name));
    declared.then(|| project(folder))
}

pub fn guess(folder: &Folder) -> Option<Project> {
    folder.files().any(is_test).then(|| project(folder))
}

fn project(folder: &Folder) -> Project {
    let pyproject = parse(folder.text("pyproject.toml"));
    let files = requirement_files(folder);
    let listed = |name: &str| requirements(folder.text(name).unwrap_or_default());
    let mut required = strings(at(&pyproject, &["project", "dependencies"]));
    required.extend(keys(at(&pyproject, &["tool", "poetry", "dependencies"])));
    let mut wanted = [required.clone(), test_requirements(&pyproject)].concat();
    let in_files: Vec<String> = files.iter().flat_map(|name| listed(name)).collect();

    let pytest = uses_pytest(folder, &[&wanted[..], &in_files].concat());
    if pytest && !wanted.iter().chain(&in_files).any(|line| package(line) == "pytest") {
        wanted.push("pytest".into());
    }
    // A requirement on the project itself would install a release, which may hold the fix.
    let own = at(&pyproject, &["project", "name"]).and_then(Value::as_str).map(package);
    let (own_extras, wanted): (Vec<_>, Vec<_>) =
        wanted.into_iter().partition(|line| Some(package(line)) == own);
    let extras = own_extras.iter().find_map(|line| Some(&line[line.find('[')?..=line.find(']')?]));
    let installable = folder.has("setup.py")
        || pyproject.get("build-system").is_some()
        || (own.is_some() && folder.files().any(|path| path.starts_with(folder.path.join("src"))));

    let mut install = vec!["python3 -m venv .venv".to_owned()];
    let mut arguments: Vec<String> = wanted.iter().map(|line| quote(line)).collect();
    arguments.extend(files.iter().map(|name| format!("-r {}", quote(name))));
    let pins = pins(folder, &wanted);
    if !pins.is_empty() {
        install.push(format!("printf '%s\\n' {} > .venv/locked.txt", pins.join(" ")));
        arguments.insert(0, "-c .venv/locked.txt".into());
    }
    if !arguments.is_empty() {
        install.push(format!(".venv/bin/pip install -q {}", arguments.join(" ")));
    }
    let needs_venv = installable || !arguments.is_empty();
    // Only an editable install runs the code that the agent has changed.
    let editable = quote(&format!(".{}", extras.unwrap_or_default()));
    let is_requirements_file = |path: &&RelPath| extension(path) == "txt" && is_manifest(path);
    required.extend(listed("requirements.txt"));
    Project {
        tool: "python3",
        test: Some(folder.command(&test_command(folder, pytest, installable))),
        shared_setup: needs_venv.then(|| SharedSetup {
            command: folder.command(&install.join(" && ")),
            files: folder
                .files()
                .filter(is_requirements_file)
                .filter(|_| !files.is_empty())
                .cloned()
                .collect(),
        }),
        setup: installable
            .then(|| folder.command(&format!(".venv/bin/pip install -q -e {editable}"))),
        programs: Vec::from_iter(needs_venv.then(|| folder.sandbox_path(".venv/bin"))),
        dependencies: Dependencies {
            required: required.iter().map(|line| package(line)).collect(),
            declared: wanted.into_iter().chain(in_files).collect(),
        },
        ..Project::default()
    }
}

fn test_command(folder: &Folder, pytest: bool, installed: bool) -> String {
    let has_src = folder.files().any(|path| path.starts_with(folder.path.join("src")));
    let python = if has_src && !installed { "PYTHONPATH=src python3" } else { "python3" };
    if pytest {
        return format!("{python} -m pytest -q");
    }
    // unittest's discovery does not enter a folder that has no `__init__.py`.
    let unreachable = ["tests", "test"].into_iter().find(|name| {
        let holds_tests =
            |path: &RelPath| is_test(path) && path.starts_with(folder.path.join(name));
        !folder.has(&format!("{name}/__init__.py")) && folder.files().any(holds_tests)
    });
    let start = unreachable.map(|name| format!(" -s {name}")).unwrap_or_default();
    format!("{python} -m unittest discover{start}")
}

fn uses_pytest(folder: &Folder, requirements: &[String]) -> bool {
    let tests = folder.commit.texts.iter();
    let mut tests = tests.filter(|(path, _)| path.starts_with(folder.path) && is_test(path));
    requirements.iter().any(|line| package(line).starts_with("pytest"))
        || SETTINGS.iter().filter_map(|name| folder.text(name)).any(|text| text.contains("pytest"))
        || !folder.named(&["conftest.py"]).is_empty()
        || tests.any(|(_, text)| {
            text.contains("import pytest")
                || text.contains("\ndef test")
                || text.starts_with("def test")
        })
}

/// Skips a file that installs the project itself, because the shared setup does not have its
/// source.
fn requirement_files(folder: &Folder) -> Vec<String> {
    let usable = |name: &String| {
        let local = |line: &str| line.trim_start_matches("-e").trim_start().starts_with('.');
        folder.text(name).is_some_and(|text| !text.lines().any(local))
    };
    let for_tests = TEST_GROUPS.iter().flat_map(|group| {
        [
            "requirements/@.txt",
            "requirements-@.txt",
            "requirements_@.txt",
            "@-requirements.txt",
            "@/requirements.txt",
        ]
        .map(|form| form.replace('@', group))
    });
    let main = Some("requirements.txt".to_owned()).filter(usable);
    main.into_iter().chain(for_tests.filter(usable).take(1)).collect()
}

fn requirements(text: &str) -> Vec<String> {
    let lines = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
    lines.filter(|line| line.starts_with(char::is_alphanumeric)).map(str::to_owned).collect()
}

fn test_requirements(pyproject: &Value) -> Vec<String> {
    let lists = TEST_GROUPS.iter().flat_map(|name| {
        [
            group(pyproject, name, 0),
            strings(at(pyproject, &["project", "optional-dependencies", name])),
            keys(at(pyproject, &["tool", "poetry", "group", name, "dependencies"])),
        ]
    });
    let older = [
        strings(at(pyproject, &["tool", "uv", "dev-dependencies"])),
        keys(at(pyproject, &["tool", "poetry", "dev-dependencies"])),
    ];
    lists.chain(older).find(|list| !list.is_empty()).unwrap_or_default()
}

/// The requirements of a dependency group, and of the groups that it includes.
fn group(pyproject: &Value, name: &str, depth: usize) -> Vec<String> {
    let entries = at(pyproject, &["dependency-groups", name]).filter(|_| depth < 8);
    let included = list(entries).filter_map(|entry| entry.get("include-group")?.as_str());
    let included = included.flat_map(|name| group(pyproject, name, depth + 1));
    strings(entries).into_iter().chain(included).collect()
}

/// `name==version` for each wanted package and its dependencies.
///
/// A package may be locked at a different version for each Python. pip then chooses the version.
fn pins(folder: &Folder, wanted: &[String]) -> Vec<String> {
    let root = folder.root(|folder| LOCKS.iter().any(|name| folder.has(name)));
    let lock = parse(LOCKS.iter().find_map(|name| root.text(name)));
    let mut locked: BTreeMap<String, Vec<&Value>> = BTreeMap::new();
    for entry in list(lock.get("package")) {
        let name = entry.get("name").and_then(Value::as_str).unwrap_or_default();
        locked.entry(package(name)).or_default().push(entry);
    }
    let mut pending: Vec<String> = wanted.iter().map(|line| package(line)).collect();
    let mut pins = BTreeSet::new();
    while let Some(name) = pending.pop() {
        let entries = locked.remove(&name).unwrap_or_default();
        for needs in entries.iter().map(|entry| entry.get("dependencies")) {
            let named = list(needs).filter_map(|need| need.get("name").unwrap_or(need).as_str());
            pending.extend(named.map(package).chain(keys(needs).iter().map(|key| package(key))));
        }
        if let [entry] = entries[..] {
            let version = entry.get("version").and_then(Value::as_str);
            pins.extend(version.map(|version| quote(&format!("{name}=={version}"))));
        }
    }
    pins.into_iter().collect()
}

/// The normalised name that a requirement starts with.
fn package(requirement: &str) -> String {
    let name = requirement.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).next();
    name.unwrap_or_default().to_lowercase().replace(['_', '.'], "-")
}

fn parse(text: Option<&str>) -> Value {
    Value::Table(text.and_then(|text| text.parse().ok()).unwrap_or_default())
}

fn at<'a>(value: &'a Value, path: &[&str]) -> Option<&'a Value> {
    path.iter().try_fold(value, |value, key| value.get(key))
}

fn list(value: Option<&Value>) -> impl Iterator<Item = &Value> {
    value.and_then(Value::as_array).into_iter().flatten()
}

fn strings(value: Option<&Value>) -> Vec<String> {
    list(value).filter_map(Value::as_str).map(str::to_owned).collect()
}

/// Poetry lists packages as keys. One of the keys is Python itself.
fn keys(value: Option<&Value>) -> Vec<String> {
    let keys = value.and_then(Value::as_table).into_iter().flat_map(|table| table.keys());
    keys.filter(|key| *key != "python").cloned().collect()
}

#[cfg(test)]
mod tests {
    use crate::task::languages::project::tests::project;

    #[test]
    fn test_dependencies_are_installed_at_their_locked_versions() {
        let pyproject = "[project]\nname = 'app'\ndependencies = ['attrs>=20']\n[build-system]\n\
            [dependency-groups]\ndev = ['ruff']\nbase = ['pytest', 'App[fast]']\n\
            tests = [{include-group = 'base'}]";
        let lock = "[[package]]\nname = 'pytest'\nversion = '8.1'\n\
            dependencies = [{name = 'pluggy'}]\n[[package]]\nname = 'pluggy'\nversion = '1.5'\n\
            [[package]]\nname = 'ruff'\nversion = '1'";
        let project = project(&[("pyproject.toml", pyproject), ("uv.lock", lock)]);
        assert_eq!(
            project.shared_setup.unwrap().command,
            "python3 -m venv .venv && printf '%s\\n' pluggy==1.5 pytest==8.1 > .venv/locked.txt \
             && .venv/bin/pip install -q -c .venv/locked.txt 'attrs>=20' pytest"
        );
        assert_eq!(project.setup.unwrap(), ".venv/bin/pip install -q -e '.[fast]'");
    }

    #[test]
    fn plain_unittest_files_need_no_setup() {
        let project = project(&[("src/a.py", ""), ("tests/test_a.py", "import unittest")]);
        assert_eq!(project.test.unwrap(), "PYTHONPATH=src python3 -m unittest discover -s tests");
        assert_eq!((project.shared_setup, project.setup), (None, None));
    }
}
