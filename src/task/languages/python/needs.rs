//! What a project asks to have installed, in the words of a requirements file.

use std::path::{Component, Path, PathBuf};

use crate::model::RelPath;
use crate::task::languages::project::Folder;

/// Requirements files may include one another in a cycle.
const MAX_DEPTH: usize = 8;

/// Packages that check, document or release a project. No test needs them, unless it imports them.
const TOOLS: &str = "\
    autoflake autopep8 bandit basedpyright black build bump-my-version bump2version bumpversion \
    check-manifest codecov codespell commitizen coveralls darglint deptry doc8 flake8 flit furo \
    hatch interrogate ipdb ipython isort jupyter jupyterlab mkdocs mkdocstrings mypy myst-parser \
    notebook nox numpydoc pdm pdoc pep8 pep8-naming pip pip-tools pipenv poetry pre-commit prek \
    pycodestyle pydata-sphinx-theme pydocstyle pyflakes pylint pyrefly pyright \
    pytest-azurepipelines pytest-black pytest-codestyle pytest-flake8 pytest-mypy pytest-pep8 \
    pytest-pycodestyle pytest-pylint pytest-ruff pytest-runner python-coveralls pyupgrade ruff \
    safety towncrier tox twine ty uv virtualenv yapf";
/// The tools that have many plugins, each with the tool's name in its own.
const TOOLS_WITH_PLUGINS: [&str; 5] = ["flake8", "mkdocs", "pylint", "sphinx", "tox-"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Needs {
    pub requirements: Vec<String>,
    pub constraints: Vec<String>,
    /// pip's options that name an index.
    pub options: Vec<String>,
    /// Folders and archives of the repository, each with the extras that are wanted of it.
    pub paths: Vec<(PathBuf, Vec<String>)>,
    /// The project's own extras, and its dependency groups.
    pub extras: Vec<String>,
    pub groups: Vec<String>,
}

impl Needs {
    pub fn of_lines(folder: &Folder, lines: &[String]) -> Self {
        let mut needs = Self::default();
        lines.iter().for_each(|line| needs.add(folder, line));
        needs
    }

    /// Adds a line of a requirements file, for a pip that runs in `folder`.
    pub fn add(&mut self, folder: &Folder, line: &str) {
        self.add_at(folder, folder.path, line, 0);
    }

    pub fn append(&mut self, other: Self) {
        self.requirements.extend(other.requirements);
        self.constraints.extend(other.constraints);
        self.options.extend(other.options);
        self.paths.extend(other.paths);
        self.extras.extend(other.extras);
        self.groups.extend(other.groups);
    }

    /// `beside` is the folder of the file that holds the line.
    fn add_at(&mut self, folder: &Folder, beside: &Path, line: &str, depth: usize) {
        let line = line.split(" #").next().unwrap_or(line);
        let line = line.split(" --hash").next().unwrap_or(line).trim();
        let option = |short: &str, long: &str| {
            let rest = line.strip_prefix(long).or_else(|| line.strip_prefix(short))?;
            Some(rest.trim_start_matches([' ', '=']))
        };
        if let Some(file) = option("-r", "--requirement") {
            self.append(Self::of_file(folder, beside, file, depth));
        } else if let Some(file) = option("-c", "--constraint") {
            self.constraints.extend(Self::of_file(folder, beside, file, depth).requirements);
        } else if let Some(target) = option("-e", "--editable") {
            self.add_at(folder, beside, target, depth);
        } else if line.starts_with('-') {
            let names_index = line.contains("://") && !line.contains('{');
            self.options.extend(names_index.then(|| line.to_owned()));
        } else if let Some(path) = local_path(line) {
            self.paths.extend(resolve(folder.path, path).map(|path| (path, extras(line))));
        } else if line.starts_with(char::is_alphanumeric) {
            self.requirements.push(repaired(line));
        }
    }

    fn of_file(folder: &Folder, beside: &Path, name: &str, depth: usize) -> Self {
        let mut needs = Self::default();
        let path = resolve(beside, name).and_then(|path| RelPath::new(path).ok());
        let Some(path) = path.filter(|_| depth < MAX_DEPTH) else { return needs };
        let text = folder.commit.texts.get(&path).map_or("", String::as_str);
        for line in text.replace("\r\n", "\n").replace("\\\n", " ").lines() {
            needs.add_at(folder, path.parent().unwrap_or(beside), line, depth + 1);
        }
        needs
    }
}

fn local_path(line: &str) -> Option<&str> {
    let target = line.split(['[', ';', '#']).next()?.trim();
    let is_path = target.starts_with(['.', '/']) || target.contains('/') && !line.contains("://");
    target.strip_prefix("file:").or(is_path.then_some(target))
}

/// The path from the top of the repository, if `path` stays inside it.
pub fn resolve(from: &Path, path: &str) -> Option<PathBuf> {
    let joined = Path::new(path).strip_prefix("/workspace").map_or(from.join(path), Path::to_owned);
    joined.components().try_fold(PathBuf::new(), |mut path, part| match part {
        Component::Normal(name) => Some(path.join(name)),
        Component::CurDir => Some(path),
        Component::ParentDir => path.pop().then_some(path),
        Component::RootDir | Component::Prefix(_) => None,
    })
}

/// Old versions of pip took `Django>=2.2<3.0`, with no comma.
fn repaired(line: &str) -> String {
    let (versions, marker) = line.split_at(line.find([';', '@', ':']).unwrap_or(line.len()));
    let lacks_comma = |at: &usize| {
        let before = &versions[..*at];
        before.contains('>') && before.ends_with(|c: char| c.is_ascii_digit())
    };
    match versions.find('<').filter(lacks_comma) {
        Some(at) => format!("{},{}{marker}", &versions[..at], &versions[at..]),
        None => line.to_owned(),
    }
}

/// The normalised name that a requirement starts with.
pub fn package(requirement: &str) -> String {
    let name = requirement.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).next();
    name.unwrap_or_default().to_lowercase().replace(['_', '.'], "-")
}

/// The names in a requirement's square brackets.
pub fn extras(requirement: &str) -> Vec<String> {
    let inside = requirement.split_once('[').and_then(|(_, rest)| rest.split(']').next());
    inside.into_iter().flat_map(|it| it.split(',')).map(|name| package(name.trim())).collect()
}

pub fn with_extras(name: &str, extras: &[String]) -> String {
    if extras.is_empty() { name.to_owned() } else { format!("{name}[{}]", extras.join(",")) }
}

/// The same requirement, for any version.
pub fn any_version(requirement: &str) -> String {
    let (wanted, marker) = requirement.split_at(requirement.find(';').unwrap_or(requirement.len()));
    if wanted.contains("://") || wanted.starts_with('/') {
        return requirement.to_owned();
    }
    with_extras(&package(wanted), &extras(wanted)) + marker
}

pub fn is_tool(name: &str) -> bool {
    TOOLS.split(' ').any(|tool| tool == name)
        || TOOLS_WITH_PLUGINS.iter().any(|tool| name.contains(tool))
        || name.starts_with("types-")
        || name.ends_with("-stubs")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_requirement_keeps_its_extras_and_marker_without_its_version() {
        assert_eq!(any_version("Py_Yaml[c] ==5.1; os_name<'x'"), "py-yaml[c]; os_name<'x'");
        assert_eq!(any_version("a @ https://a.test/a.zip"), "a @ https://a.test/a.zip");
    }
}
