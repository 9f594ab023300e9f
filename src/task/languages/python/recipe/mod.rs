//! How the project's authors run its tests, as tox, nox, hatch or the CI has it.

mod hatch;
mod nox;
mod tox;

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::manifest::Manifest;
use super::needs::{self, Needs, package};
use super::runners::is_test_script;
use crate::model::pattern;
use crate::suite::Env;
use crate::task::languages::project::Folder;
use crate::task::languages::{ci, file_name};

/// The names under which projects list what their tests need, best first.
pub const TEST_NAMES: [&str; 6] = ["tests", "test", "testing", "unit", "pytest", "unittest"];
/// Stands for every extra, in `Needs::extras`.
pub const ALL_EXTRAS: &str = "*";

/// The CI's other variables mostly describe the CI's own machine and services.
const CI_VARIABLES: [&str; 3] = ["DJANGO_SETTINGS_MODULE", "DJANGO_CONFIGURATION", "PYTHONPATH"];
/// Prefixes of the variables that are for other tools, or that a sandbox sets itself.
const FOREIGN_VARIABLES: [&str; 9] =
    ["COV", "PIP_", "UV_", "PATH", "HOME", "TMP", "PYTHONWARNINGS", "PYTEST_ADDOPTS", "WFBENCH"];
const MANAGERS: [&str; 5] = ["uv", "poetry", "pdm", "pipenv", "hatch"];

static CI_EXPRESSION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\{\{.*?\}\}"));

#[derive(Debug, Default)]
pub struct Recipe {
    pub needs: Needs,
    /// Whether a package manager is left to install its default groups.
    pub has_default_groups: bool,
    pub env: Env,
    pub run: Option<Run>,
    /// The folder in which the tests are started, if that is not the project's.
    pub start_in: Option<String>,
}

/// The command that starts the tests, with the arguments that follow the runner's name.
#[derive(Clone, Debug)]
pub enum Run {
    Pytest(Vec<String>),
    Unittest(Vec<String>),
    Django(Vec<String>),
    /// `manage.py` or `runtests.py`.
    Script(String, Vec<String>),
}

impl Recipe {
    /// The first recipe that starts a known runner. Failing that, the first that installs anything.
    pub fn find(manifest: &Manifest) -> Self {
        let mut best = Self::default();
        for read in [tox::read, nox::read, hatch::read, from_ci] {
            for recipe in read(manifest) {
                if recipe.run.is_some() {
                    return recipe;
                }
                if best.needs == Needs::default() {
                    best = recipe;
                }
            }
        }
        best
    }

    fn set(&mut self, name: &str, value: &str) {
        let is_name = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
        let is_foreign = FOREIGN_VARIABLES.iter().any(|start| name.starts_with(start));
        if is_name && !is_foreign && !value.is_empty() && !is_unknown(value) {
            self.env.insert(name.to_owned(), value.to_owned());
        }
    }

    fn add_line(&mut self, folder: &Folder, line: &str) {
        for command in line.split("&&") {
            let words = shlex::split(command).unwrap_or_default();
            let end = words.iter().position(|word| word.contains('|') || word.starts_with('>'));
            self.add_command(folder, &words[..end.unwrap_or(words.len())]);
        }
    }

    fn add_command(&mut self, folder: &Folder, words: &[String]) {
        let (assignments, words) =
            words.split_at(words.iter().take_while(|word| word.contains('=')).count());
        let names: Vec<&str> = words.iter().map(|word| file_name(Path::new(word))).collect();
        let install =
            names.windows(2).position(|it| it[0].starts_with("pip") && it[1] == "install");
        if let Some(at) = install.filter(|at| !["pipx", "pipenv"].contains(&names[*at])) {
            return self.add_options(folder, "pip", &words[at + 2..]);
        }
        let started = started(words, &names);
        if let [manager, "sync" | "install" | "run", ..] = names[..]
            && MANAGERS.contains(&manager)
        {
            let end = started.as_ref().map_or(words.len(), |(at, _)| *at);
            self.add_options(folder, manager, words.get(2..end).unwrap_or_default());
            self.has_default_groups = true;
        }
        if let Some((_, run)) = started.filter(|_| self.run.is_none()) {
            self.run = Some(run);
            let assignments = assignments.iter().filter_map(|word| word.split_once('='));
            assignments.for_each(|(name, value)| self.set(name, value));
        }
    }

    /// Reads the arguments of an installer.
    fn add_options(&mut self, folder: &Folder, installer: &str, words: &[String]) {
        let mut words = words.iter().map(String::as_str);
        while let Some(word) = words.next() {
            let (flag, attached) = match word.split_once('=').filter(|_| word.starts_with("--")) {
                Some((flag, value)) => (flag, Some(value)),
                None => (word, None),
            };
            let mut value = || attached.or_else(|| words.next()).unwrap_or_default();
            let names = |list: &str| list.split([',', ' ']).map(package).collect::<Vec<_>>();
            match (installer, flag) {
                (_, "--extra" | "--extras" | "-E") => self.needs.extras.extend(names(value())),
                (_, "--all-extras") => self.needs.extras.push(ALL_EXTRAS.into()),
                (_, "--group" | "--only-group") | ("poetry", "--with" | "--only") => {
                    self.needs.groups.extend(names(value()));
                }
                ("pdm", "-G" | "-dG") => {
                    let names = names(value());
                    self.needs.extras.extend(names.clone());
                    self.needs.groups.extend(names);
                }
                ("uv", "--with") => self.add_requirement(folder, value()),
                ("pip", "-r" | "--requirement") | ("uv", "--with-requirements") => {
                    self.needs.add(folder, &format!("-r {}", value()));
                }
                ("pip", "-c" | "--constraint") => {
                    self.needs.add(folder, &format!("-c {}", value()))
                }
                ("pip", _) if takes_value(flag) => drop(value()),
                ("pip", _) => self.add_requirement(folder, word),
                _ => {}
            }
        }
    }

    /// A version that is filled in at run time becomes any version. Code from outside the index is
    /// left out, since recipes use it to try the unreleased versions of dependencies.
    fn add_requirement(&mut self, folder: &Folder, line: &str) {
        let is_name_known =
            line.split(['=', '<', '>', '~']).next().is_some_and(|it| !is_unknown(it));
        if is_name_known && !line.contains("://") {
            let line = if is_unknown(line) { needs::any_version(line) } else { line.to_owned() };
            self.needs.add(folder, &line);
        }
    }
}

/// Whether a word holds a variable or a substitution.
pub fn is_unknown(word: &str) -> bool {
    word.contains(['$', '{', '`'])
}

/// Whether the word after one of pip's options is that option's value, and not a package.
fn takes_value(flag: &str) -> bool {
    const ALONE: &str = "--upgrade --quiet --verbose --user --pre --system --editable --no-deps \
        --force-reinstall --no-cache-dir --no-build-isolation --prefer-binary --require-hashes \
        --disable-pip-version-check --break-system-packages --no-index --use-pep517";
    ["-f", "-i", "-p", "-t", "-C"].contains(&flag)
        || flag.starts_with("--") && !ALONE.split(' ').any(|it| it == flag)
}

/// The runner that a command starts, and the place of the runner's name among the words.
fn started(words: &[String], names: &[&str]) -> Option<(usize, Run)> {
    let first = *names.first()?;
    let launches = first.starts_with("python")
        || ["coverage", "xvfb-run"].contains(&first)
        || MANAGERS.contains(&first) && names.get(1) == Some(&"run");
    let candidates = names.iter().enumerate().take(if launches { names.len() } else { 1 });
    let is_value = |at: usize| at > 0 && ["--with", "--source", "--group"].contains(&names[at - 1]);
    candidates.filter(|(at, _)| !is_value(*at)).find_map(|(at, name)| {
        let rest = words[at + 1..].to_vec();
        let tests = rest.first().is_some_and(|word| word == "test");
        let run = match *name {
            "pytest" | "py.test" => Run::Pytest(rest),
            // There is no such program, so any other `unittest` is a script's or a folder's name.
            "unittest" if words[..at].last().is_some_and(|it| it == "-m") => Run::Unittest(rest),
            "django" | "django-admin" | "django-admin.py" if tests => Run::Django(rest),
            "manage.py" if tests => Run::Script(words[at].clone(), rest),
            name if is_test_script(name) => Run::Script(words[at].clone(), rest),
            _ => return None,
        };
        Some((at, run))
    })
}

/// A recipe for each job that starts a runner in the project's folder.
fn from_ci(manifest: &Manifest) -> Vec<Recipe> {
    let folder = &manifest.folder;
    let read = |job: ci::Job| {
        let mut recipe = Recipe::default();
        for step in &job.steps {
            let mut place = Some(Path::new(&step.folder).to_owned());
            for command in step.lines.iter().flat_map(|line| line.split("&&")).map(str::trim) {
                if let Some(path) = command.strip_prefix("cd ") {
                    place = place.and_then(|place| needs::resolve(&place, path));
                } else if place.as_deref() == Some(folder.path) {
                    recipe.add_line(folder, &CI_EXPRESSION.replace_all(command, "$$X"));
                }
            }
            if recipe.run.is_some() {
                step.env.iter().for_each(|(name, value)| recipe.set(name, value));
                recipe.env.retain(|name, _| CI_VARIABLES.contains(&name.as_str()));
                return Some(recipe);
            }
        }
        None
    };
    ci::jobs(folder.commit).into_iter().filter_map(read).collect()
}
