//! Finds the commands that install and test a Python project.
//!
//! The dependencies go into `.venv`, once for all tasks that have the same ones. Each task then
//! adds the repository's own packages, as editable installs.

use std::collections::BTreeSet;
use std::path::Path;

use super::dependencies::{Gathered, is_workspace};
use super::manifest::Manifest;
use super::needs::{package, with_extras};
use super::recipe::Recipe;
use super::runners::is_test_script;
use super::test_command::Tests;
use super::versions::{self, LOCKS};
use crate::model::RelPath;
use crate::suite::SharedSetup;
use crate::task::languages::project::{Dependencies, Folder, Project, quote};
use crate::task::languages::{extension, file_name};

/// Each of these makes its folder a project.
const MARKERS: [&str; 11] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "tox.ini",
    "tox.toml",
    "pytest.ini",
    "pytest.toml",
    "noxfile.py",
    "Pipfile",
    "requirements.txt",
    "requirements/base.txt",
];
const SAMPLED_TESTS: usize = 20;

/// The manifests, and a sample of the tests. The sample shows which runner they were written for.
pub fn files_to_read<'a>(paths: &[&'a RelPath]) -> Vec<&'a RelPath> {
    let manifests = paths.iter().filter(|path| is_manifest(path));
    let sample = |wanted: fn(&RelPath) -> bool| {
        paths.iter().filter(move |it| wanted(it)).take(SAMPLED_TESTS)
    };
    manifests.chain(sample(is_test)).chain(sample(is_conftest)).copied().collect()
}

fn is_manifest(path: &RelPath) -> bool {
    let name = file_name(path);
    let is_list =
        || ["require", "constraint", "reqs"].iter().any(|it| path.to_string_lossy().contains(it));
    matches!(extension(path), "txt" | "in" | "pip") && is_list()
        || [&LOCKS[..], &MARKERS, &["hatch.toml", "manage.py"]].iter().any(|it| it.contains(&name))
        || is_test_script(name)
}

pub(super) fn is_manifest_of_package(path: &RelPath) -> bool {
    matches!(file_name(path), "pyproject.toml" | "setup.py")
}

pub(super) fn is_test(path: &RelPath) -> bool {
    let name = file_name(path);
    extension(path) == "py" && (name.starts_with("test") || name.ends_with("_test.py"))
}

fn is_conftest(path: &RelPath) -> bool {
    file_name(path) == "conftest.py"
}

pub(super) fn test_sample<'a>(folder: &Folder<'a>) -> impl Iterator<Item = &'a str> {
    let (top, texts) = (folder.path, folder.commit.texts.iter());
    let tests =
        texts.filter(move |(it, _)| it.starts_with(top) && (is_test(it) || is_conftest(it)));
    tests.map(|(_, text)| text.as_str())
}

pub fn detect(folder: &Folder) -> Option<Project> {
    // A module of a larger project may be called `setup.py`, or list its own requirements.
    let is_module = folder.has("__init__.py") && !folder.has("pyproject.toml") && folder.path != "";
    let is_marked = MARKERS.iter().any(|name| folder.has(name));
    (is_marked && !is_module && !only_configures_tools(folder)).then(|| project(folder))
}

pub fn guess(folder: &Folder) -> Option<Project> {
    folder.files().any(is_test).then(|| project(folder))
}

/// Whether the folder declares no package, and every test belongs to a package further down.
fn only_configures_tools(folder: &Folder) -> bool {
    let manifests = folder.files().filter(|path| is_manifest_of_package(path));
    let inner: Vec<&Path> =
        manifests.filter_map(|it| it.parent()).filter(|it| *it != folder.path).collect();
    let mut tests = folder.files().filter(|path| is_test(path)).peekable();
    tests.peek().is_some()
        && tests.all(|test| inner.iter().any(|project| test.starts_with(project)))
        && !is_workspace(folder)
        && !folder.has("requirements.txt")
        && Manifest::read(*folder).name.is_none()
}

fn project(folder: &Folder) -> Project {
    let manifest = Manifest::read(*folder);
    let recipe = Recipe::find(&manifest);
    let mut gathered = Gathered::new(&manifest, &recipe);
    let Tests { command, mut env, packages, setup: for_runner } =
        Tests::new(&manifest, &recipe, &gathered);
    let lacking: Vec<String> = packages.into_iter().filter(|name| !gathered.has(name)).collect();
    gathered.requirements.extend(lacking);

    let projects = gathered.projects.keys().map(|path| Manifest::read(Folder { path, ..*folder }));
    // What another project depends on is installed even if it names no backend.
    let packages: Vec<Manifest> =
        projects.filter(|it| it.is_package() || it.folder.path != folder.path).collect();
    let has_src = folder.files().any(|path| path.starts_with(folder.path.join("src")));
    if has_src && !manifest.is_package() {
        env.entry("PYTHONPATH".into()).or_insert_with(|| folder.sandbox_path("src"));
    }
    let shared_setup = shared_setup(folder, &gathered, &packages);
    let install = install_packages(folder, &gathered, &packages);
    let steps = Vec::from_iter(for_runner.into_iter().chain(install.as_deref()));
    let is_compiled = packages.iter().any(Manifest::is_compiled);
    Project {
        tool: "python3",
        test: Some(folder.command(&command)),
        programs: Vec::from_iter(shared_setup.is_some().then(|| folder.sandbox_path(".venv/bin"))),
        build: (install.as_ref().filter(|_| is_compiled))
            .map(|install| folder.command(&format!("{install} --rebuild"))),
        shared_setup,
        setup: (!steps.is_empty()).then(|| folder.command(&steps.join(" && "))),
        env,
        dependencies: Dependencies { required: gathered.required, declared: gathered.requirements },
    }
}

fn shared_setup(
    folder: &Folder,
    gathered: &Gathered,
    packages: &[Manifest],
) -> Option<SharedSetup> {
    let build = packages.iter().flat_map(|package| &package.build);
    let is_foreign = |line: &&String| !gathered.is_local(&package(line));
    let mut wanted: BTreeSet<String> =
        gathered.requirements.iter().chain(build).filter(is_foreign).cloned().collect();
    let names = wanted.iter().map(|line| package(line)).collect();
    wanted.extend(gathered.archives.iter().map(|path| format!("/workspace/{path}")));
    if wanted.is_empty() && packages.is_empty() {
        return None;
    }
    let locked = versions::locked(folder, &names);
    let locked = locked.iter().chain(&gathered.constraints).filter(is_foreign);
    let mut command = format!("wfbench guest test install-python-deps{}", words("", &wanted));
    command += &words(" --locked", locked);
    command += &words(" --dated", versions::of_the_day(folder, &names));
    for option in gathered.options.iter().collect::<BTreeSet<_>>() {
        command += &format!(" --option={}", quote(option));
    }
    // The shared setup starts with no source, and so without the project's folder.
    let make_folder = match folder.path.to_string_lossy().as_ref() {
        "" => String::new(),
        path => format!("mkdir -p {} && ", quote(path)),
    };
    let files = gathered.archives.iter().cloned().collect();
    Some(SharedSetup { command: make_folder + &folder.command(&command), files })
}

fn install_packages(folder: &Folder, gathered: &Gathered, packages: &[Manifest]) -> Option<String> {
    let target = |package: &Manifest| {
        let path = match package.folder.path.strip_prefix(folder.path) {
            Ok(path) if path == "" => ".".into(),
            Ok(path) => format!("./{}", path.display()),
            Err(_) => package.folder.sandbox_path(""),
        };
        // The shared setup has installed the extras that could be read.
        let extras = gathered.projects.get(package.folder.path).into_iter().flatten();
        let unread = extras.filter(|it| package.is_computed() && !package.extras.contains_key(*it));
        with_extras(&path, &unread.cloned().collect::<Vec<_>>())
    };
    let targets: Vec<String> = packages.iter().map(target).collect();
    let tag = folder
        .commit
        .release
        .as_deref()
        .filter(|_| packages.iter().any(Manifest::has_version_from_tags));
    let version = words(" --version", tag.and_then(versions::of_tag));
    let command =
        format!("wfbench guest test install-python-project{}{version}", words("", &targets));
    (!targets.is_empty()).then_some(command)
}

/// `flag` and the quoted values, each after a space. This is empty if there is no value.
fn words(flag: &str, values: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let words: String = values.into_iter().map(|it| format!(" {}", quote(it.as_ref()))).collect();
    if words.is_empty() { words } else { format!("{flag}{words}") }
}
