//! What a folder's `pyproject.toml`, `setup.cfg`, `setup.py` and `Pipfile` declare, as one record.

use std::collections::BTreeMap;
use std::path::Path;

use super::needs::package;
use super::poetry;
use super::read::ini::Ini;
use super::read::source::Source;
use super::read::toml::{self, Value, at, entries, list, strings};
use crate::model::RelPath;
use crate::task::grade::test_paths::is_usual;
use crate::task::languages::extension;
use crate::task::languages::project::{CommitFiles, Folder};

const SETUPTOOLS: &str = "setuptools.build_meta:__legacy__";
/// Backends of the past, each with the one that took its place and that one's package.
const SUCCESSORS: [(&str, &str, &str); 2] = [
    ("poetry.masonry.api", "poetry.core.masonry.api", "poetry-core"),
    ("flit.buildapi", "flit_core.buildapi", "flit_core<4"),
];
const COMPILED_SOURCES: [&str; 8] = ["c", "cc", "cpp", "cxx", "pyx", "rs", "f", "f90"];
const SIGNS_OF_COMPILING: [&str; 7] =
    ["ext_modules", "ext-modules", "cffi", "ython.Build", "maturin", "mesonpy", "_rust"];
const COMPILING_TOOLS: [&str; 4] = ["cython", "scikit-build", "pybind11", "setuptools-rust"];

/// Lists of requirements, by their normalised names.
type Lists = BTreeMap<String, Vec<String>>;

pub struct Manifest<'a> {
    pub folder: Folder<'a>,
    pub pyproject: Value,
    pub name: Option<String>,
    pub required: Vec<String>,
    pub extras: Lists,
    pub groups: Lists,
    /// What building the project needs.
    pub build: Vec<String>,
}

/// The PEP 517 backend that builds a project.
pub fn backend(pyproject: &Value) -> &str {
    let named = toml::text(pyproject, "build-system.build-backend").unwrap_or(SETUPTOOLS);
    SUCCESSORS.iter().find(|(old, ..)| *old == named).map_or(named, |(_, new, _)| new)
}

pub fn declared_name(pyproject: &Value) -> Option<String> {
    ["project.name", "tool.poetry.name"]
        .iter()
        .find_map(|it| toml::text(pyproject, it))
        .map(package)
}

/// The name that one of these files, read alone, gives its project.
pub fn project_name(file_name: &str, text: &str) -> Option<String> {
    let texts = BTreeMap::from([(RelPath::new(file_name).ok()?, text.replace('\u{feff}', ""))]);
    let commit = CommitFiles { texts, ..CommitFiles::default() };
    Manifest::read(Folder { commit: &commit, path: Path::new("") }).name
}

impl<'a> Manifest<'a> {
    pub fn read(folder: Folder<'a>) -> Self {
        let pyproject = toml::parse(folder.text("pyproject.toml"));
        let mut manifest = Self {
            folder,
            name: declared_name(&pyproject),
            required: strings(at(&pyproject, "project.dependencies")),
            extras: Lists::new(),
            groups: Lists::new(),
            build: build_requirements(&pyproject),
            pyproject: pyproject.clone(),
        };
        manifest.add_pyproject(&pyproject);
        manifest.add_poetry(&pyproject);
        manifest.add_setup_cfg(&Ini::parse(folder.text("setup.cfg").unwrap_or_default()));
        manifest.add_setup_py(Source(folder.text("setup.py").unwrap_or_default()));
        let pipfile = toml::parse(folder.text("Pipfile"));
        manifest.required.extend(poetry::requirements(pipfile.get("packages")));
        add(&mut manifest.groups, "dev", poetry::requirements(pipfile.get("dev-packages")));
        manifest
    }

    /// Whether the project is installed, and not just run from its folder.
    pub fn is_package(&self) -> bool {
        let Self { folder, pyproject, name, .. } = self;
        let switches = ["tool.uv.package", "tool.poetry.package-mode"];
        let has_src = || folder.files().any(|path| path.starts_with(folder.path.join("src")));
        switches.iter().find_map(|switch| at(pyproject, switch)?.as_bool()).unwrap_or_else(|| {
            folder.has("setup.py")
                || pyproject.get("build-system").is_some()
                || name.is_some() && has_src()
        })
    }

    /// Whether installing the project compiles code, which a patch would leave stale.
    pub fn is_compiled(&self) -> bool {
        let texts = ["setup.py", "setup.cfg", "pyproject.toml"].map(|name| self.folder.text(name));
        let says_so = |text: &&str| SIGNS_OF_COMPILING.iter().any(|sign| text.contains(sign));
        let is_compiler = |it: &String| COMPILING_TOOLS.iter().any(|to| package(it).contains(to));
        let mut sources = self.folder.files();
        (texts.iter().flatten().any(says_so)
            || self.build.iter().any(is_compiler)
            || at(&self.pyproject, "tool.poetry.build").is_some())
            && sources.any(|path| COMPILED_SOURCES.contains(&extension(path)) && !is_usual(path))
    }

    /// Whether the version comes from git's tags, which a task's repository lacks.
    pub fn has_version_from_tags(&self) -> bool {
        let tools = ["setuptools-scm", "hatch-vcs", "flit-scm", "pdm-backend"];
        self.build
            .iter()
            .map(|it| package(it))
            .any(|name| tools.contains(&name.as_str()) || name.ends_with("-dynamic-versioning"))
    }

    /// Whether the project may require more than `read` could see.
    pub fn is_computed(&self) -> bool {
        self.folder.has("setup.py") && self.pyproject.get("project").is_none()
            || strings(at(&self.pyproject, "project.dynamic"))
                .iter()
                .any(|it| it.contains("depend"))
    }

    fn add_pyproject(&mut self, pyproject: &Value) {
        for (name, lines) in entries(at(pyproject, "project.optional-dependencies")) {
            add(&mut self.extras, name, strings(Some(lines)));
        }
        for (name, lines) in entries(at(pyproject, "tool.pdm.dev-dependencies")) {
            add(&mut self.groups, name, strings(Some(lines)));
        }
        let groups = pyproject.get("dependency-groups");
        for (name, _) in entries(groups) {
            add(&mut self.groups, name, group(groups, name, &mut Vec::new()));
        }
        add(&mut self.groups, "dev", strings(at(pyproject, "tool.uv.dev-dependencies")));

        let included = |table: &Value| {
            let files = strings(table.get("file")).into_iter();
            let files = files.chain(toml::text(table, "file").map(str::to_owned));
            files.map(|file| format!("-r {file}")).collect::<Vec<_>>()
        };
        let dynamic = |key| at(pyproject, "tool.setuptools.dynamic")?.get(key);
        self.required.extend(dynamic("dependencies").into_iter().flat_map(included));
        for (name, table) in entries(dynamic("optional-dependencies")) {
            add(&mut self.extras, name, included(table));
        }
    }

    fn add_poetry(&mut self, pyproject: &Value) {
        let Some(tool) = at(pyproject, "tool.poetry") else { return };
        self.required.extend(poetry::requirements(tool.get("dependencies")));
        add(&mut self.groups, "dev", poetry::requirements(tool.get("dev-dependencies")));
        for (name, group) in entries(tool.get("group")) {
            add(&mut self.groups, name, poetry::requirements(group.get("dependencies")));
        }
        for (name, packages) in entries(tool.get("extras")) {
            let line = |name: String| match tool.get("dependencies").and_then(|it| it.get(&name)) {
                Some(wanted) => poetry::requirement(&name, wanted),
                None => name,
            };
            add(&mut self.extras, name, strings(Some(packages)).into_iter().map(line).collect());
        }
    }

    fn add_setup_cfg(&mut self, cfg: &Ini) {
        let included = |lines: Vec<String>| -> Vec<String> {
            let line =
                |it: String| it.strip_prefix("file:").map(|at| format!("-r{at}")).unwrap_or(it);
            lines.into_iter().map(line).filter(|line| !line.contains("%(")).collect()
        };
        let name = cfg.lines("metadata", "name").first().map(|name| package(name));
        self.name = self.name.take().or(name);
        self.required.extend(included(cfg.lines("options", "install_requires")));
        self.build.extend(cfg.lines("options", "setup_requires"));
        add(&mut self.groups, "test", cfg.lines("options", "tests_require"));
        for (name, lines) in cfg.sections.get("options.extras_require").into_iter().flatten() {
            add(&mut self.extras, name, included(lines.clone()));
        }
    }

    fn add_setup_py(&mut self, source: Source) {
        let known = |value| source.strings(value).into_iter().flatten().collect::<Vec<_>>();
        let argument = |name| source.value(name).map(known).unwrap_or_default();
        let arguments = source.calls("setup").flatten();
        let mut names = arguments.filter_map(|it| Source(it).value("name")).flat_map(known);
        self.name = self.name.take().or_else(|| names.next().map(|name| package(&name)));
        self.required.extend(argument("install_requires"));
        self.build.extend(argument("setup_requires"));
        add(&mut self.groups, "test", argument("tests_require"));
        for (name, value) in source.entries(source.value("extras_require").unwrap_or_default()) {
            // What follows a colon is a condition.
            add(
                &mut self.extras,
                &name,
                if name.contains(':') { Vec::new() } else { known(value) },
            );
        }
        // Before `pyproject.toml`, a project had no way to ask for these in time.
        for (module, name) in [("from Cython", "Cython"), ("import numpy", "numpy")] {
            self.build.extend(source.0.contains(module).then(|| name.to_owned()));
        }
    }
}

fn add(lists: &mut Lists, name: &str, lines: Vec<String>) {
    if !lines.is_empty() {
        lists.entry(package(name)).or_default().extend(lines);
    }
}

/// The requirements of a dependency group, and of the groups that it includes.
fn group(groups: Option<&Value>, name: &str, seen: &mut Vec<String>) -> Vec<String> {
    let name = package(name);
    let items = entries(groups).find(|(key, _)| package(key) == name && !seen.contains(&name));
    let items = items.map(|(_, items)| items);
    seen.push(name);
    let included = list(items).filter_map(|item| toml::text(item, "include-group"));
    strings(items).into_iter().chain(included.flat_map(|name| group(groups, name, seen))).collect()
}

fn build_requirements(pyproject: &Value) -> Vec<String> {
    let named = toml::text(pyproject, "build-system.build-backend").unwrap_or(SETUPTOOLS);
    if let Some((.., successor)) = SUCCESSORS.iter().find(|(old, ..)| *old == named) {
        return vec![(*successor).to_owned()];
    }
    let mut lines = strings(at(pyproject, "build-system.requires"));
    // Each backend would ask for this package later, for every task.
    if named.starts_with("setuptools") {
        lines.push("setuptools".into());
    } else if named.starts_with("hatchling") || named.starts_with("pdm") {
        lines.push("editables".into());
    }
    lines
}
