//! Chooses the runner of a Python project, and the arguments and packages that the runner needs.

use std::path::Path;

use super::dependencies::Gathered;
use super::manifest::Manifest;
use super::needs::{self, package};
use super::project::{is_test, test_sample};
use super::read::ini::{Ini, Section};
use super::read::source::Source;
use super::read::toml::{self, at, entries, strings};
use super::recipe::{Recipe, Run, is_unknown};
use super::runners::is_test_script;
use crate::model::RelPath;
use crate::suite::Env;
use crate::task::languages::file_name;
use crate::task::languages::project::{Folder, quote};

const SETTINGS_VARIABLE: &str = "DJANGO_SETTINGS_MODULE";

/// pytest's plugins, each with the starts of the options and settings that only it knows.
const PLUGINS: [(&str, &[&str]); 15] = [
    ("pytest-asyncio", &["--asyncio-mode", "asyncio_mode"]),
    ("pytest-benchmark", &["--benchmark-"]),
    ("pytest-black", &["--black"]),
    ("pytest-cov", &["--cov", "--no-cov"]),
    ("pytest-django", &["--ds", "--reuse-db", "--nomigrations", "django_settings_module"]),
    ("pytest-doctestplus", &["--doctest-plus", "--doctest-rst"]),
    ("pytest-flake8", &["--flake8"]),
    ("pytest-html", &["--html"]),
    ("pytest-instafail", &["--instafail"]),
    ("pytest-mypy", &["--mypy"]),
    ("pytest-pycodestyle", &["--pycodestyle"]),
    ("pytest-rerunfailures", &["--reruns"]),
    ("pytest-socket", &["--disable-socket", "--allow-hosts"]),
    ("pytest-timeout", &["--timeout", "timeout"]),
    ("pytest-xdist", &["-n", "--numprocesses", "--dist"]),
];

#[derive(Default)]
pub struct Tests {
    /// To be run in the project's folder.
    pub command: String,
    pub env: Env,
    /// The runner and its plugins.
    pub packages: Vec<String>,
    /// Lets today's runner read the project's settings. It runs in the project's folder.
    pub setup: Option<&'static str>,
}

impl Tests {
    pub fn new(manifest: &Manifest, recipe: &Recipe, gathered: &Gathered) -> Self {
        let folder = &manifest.folder;
        let settings = pytest_settings(manifest);
        let mut tests = Self { env: recipe.env.clone(), ..Self::default() };
        let start_in = recipe.start_in.as_deref().and_then(|path| inside(folder, path));
        let guessed = || guess(manifest, gathered, settings.is_some());
        let (start_in, run) = match &recipe.run {
            Some(Run::Script(path, _)) if !is_own_runner(folder, start_in.as_deref(), path) => {
                guessed()
            }
            Some(run) => (start_in, run.clone()),
            None => guessed(),
        };
        let (start_in, arguments) = match run {
            Run::Pytest(given) => {
                tests.setup = has_outdated_settings(folder).then_some("cp setup.cfg pytest.ini");
                (None, tests.pytest(folder, gathered, &settings.unwrap_or_default(), &given))
            }
            Run::Unittest(given) => (start_in, format!("-m unittest{}", kept(&given))),
            Run::Django(given) => {
                if !given.iter().any(|word| word.starts_with("--settings") && !is_unknown(word)) {
                    tests.name_settings(folder);
                }
                (start_in, format!("-m django{}", kept(&given)))
            }
            Run::Script(path, given) => (start_in, quote(&path) + &kept(&given)),
        };
        let enter = start_in.map(|path| format!("cd {} && ", quote(&path))).unwrap_or_default();
        tests.command = format!("{enter}python3 {arguments}");
        tests
    }

    /// Python's arguments.
    fn pytest(
        &mut self,
        folder: &Folder,
        gathered: &Gathered,
        settings: &Section,
        given: &[String],
    ) -> String {
        let setting =
            |key: &str| settings.get(key).map(|lines| lines.join(" ")).unwrap_or_default();
        let selection = selection(folder, given);
        let mut arguments = selection.clone();
        let (options, required) = (setting("addopts"), setting("required_plugins"));
        let words = options.split_whitespace().chain(settings.keys().map(String::as_str));
        let words: Vec<&str> = words.chain(selection.iter().map(String::as_str)).collect();
        let is_asked = |starts: &[&str]| {
            words.iter().any(|it| starts.iter().any(|start| it.starts_with(start)))
        };
        let plugins = PLUGINS.iter().filter(|(_, starts)| is_asked(starts)).map(|(name, _)| *name);
        let packages = ["pytest"].into_iter().chain(plugins).chain(required.split_whitespace());
        self.packages.extend(packages.map(package));

        let is_configured = is_asked(&["--ds", "django_settings_module"])
            || test_sample(folder).any(|text| text.contains("settings.configure("));
        if gathered.has("pytest-django") && !is_configured {
            self.name_settings(folder);
        }
        // Coverage slows the tests down, and has no say in a grade.
        if is_asked(&["--cov"]) {
            arguments.push("--no-cov".into());
        }
        // The pytest that is installed may be newer than the commit.
        if setting("filterwarnings").split(' ').any(|it| it == "error") || is_asked(&["-Werror"]) {
            arguments.push("-Wdefault::pytest.PytestDeprecationWarning".into());
        }
        format!("-m pytest -q{}", kept(&arguments))
    }

    /// Tells Django where the tests' settings are, unless the recipe has.
    fn name_settings(&mut self, folder: &Folder) {
        let is_for_tests = |path: &&Path| {
            matches!(file_name(path), "settings.py" | "test_settings.py" | "settings_test.py")
                && path.to_string_lossy().contains("test")
                || path.ends_with("settings/test.py")
        };
        let files = folder.files().filter_map(|path| path.strip_prefix(folder.path).ok());
        let file = files.filter(is_for_tests).min_by_key(|path| path.iter().count());
        let module = file.map(|path| path.with_extension("").to_string_lossy().replace('/', "."));
        let script = Source(folder.text("manage.py").unwrap_or_default());
        let mut defaults =
            script.calls("setdefault").filter(|it| it.concat().contains(SETTINGS_VARIABLE));
        let default = defaults.find_map(|arguments| script.strings(arguments.last()?).pop()?);
        if let Some(module) = module.or(default) {
            self.env.entry(SETTINGS_VARIABLE.into()).or_insert(module);
        }
    }
}

/// The runner of a project that has no recipe, and the folder to start it in.
fn guess(manifest: &Manifest, gathered: &Gathered, has_settings: bool) -> (Option<String>, Run) {
    let folder = &manifest.folder;
    let mut files: Vec<&Path> =
        folder.files().filter_map(|it| it.strip_prefix(folder.path).ok()).collect();
    files.sort_by_key(|path| path.iter().count());
    let near = || files.iter().take_while(|path| path.iter().count() <= 2);
    let uses_pytest = has_settings
        || gathered.requirements.iter().any(|line| package(line).starts_with("pytest"))
        || !folder.named(&["conftest.py"]).is_empty()
        || test_sample(folder).any(|text| {
            text.contains("import pytest")
                || text.contains("\ndef test")
                || text.starts_with("def test")
        });
    let is_ready_for_django =
        gathered.has("pytest-django") || !folder.named(&["conftest.py"]).is_empty();

    if gathered.has("django") && !is_ready_for_django {
        let mut scripts = near().map(|path| path.to_string_lossy());
        let is_runner = |path: &str| {
            is_test_script(file_name(Path::new(path))) && is_own_runner(folder, None, path)
        };
        if let Some(path) = scripts.find(|path| is_runner(path)) {
            return (None, Run::Script(path.into(), Vec::new()));
        }
        // A library may have a site that is only an example.
        let is_tested = |path: &&&Path| {
            let site = folder.path.join(path).with_file_name("");
            !manifest.is_package() && folder.files().any(|it| it.starts_with(&site) && is_test(it))
                || site == folder.path
                || path.to_string_lossy().starts_with("test")
        };
        if let Some(path) = near().filter(|path| path.ends_with("manage.py")).find(is_tested) {
            let site = path.parent().and_then(|site| inside(folder, &site.to_string_lossy()));
            return (site, Run::Script("manage.py".into(), vec!["test".into()]));
        }
        if near().any(|path| {
            path.to_string_lossy().starts_with("test") && file_name(path).contains("settings")
        }) {
            return (None, Run::Django(vec!["test".into()]));
        }
    }
    if uses_pytest {
        return (None, Run::Pytest(Vec::new()));
    }
    // unittest's discovery does not enter a folder that has no `__init__.py`.
    let unreachable = ["tests", "test"].into_iter().find(|name| {
        let holds_tests =
            |path: &RelPath| is_test(path) && path.starts_with(folder.path.join(name));
        !folder.has(&format!("{name}/__init__.py")) && folder.files().any(holds_tests)
    });
    let start = unreachable.into_iter().flat_map(|name| ["-s", name]);
    (None, Run::Unittest(["discover"].into_iter().chain(start).map(String::from).collect()))
}

/// Whether the script is there, and does not just hand over to pytest.
fn is_own_runner(folder: &Folder, start_in: Option<&str>, script: &str) -> bool {
    let path = needs::resolve(&folder.path.join(start_in.unwrap_or_default()), script);
    let text = path.and_then(|path| folder.commit.texts.get(&RelPath::new(path).ok()?));
    text.is_some_and(|text| !text.contains("pytest"))
}

/// `path` from the project's folder, if it is a file or folder below that folder.
fn inside(folder: &Folder, path: &str) -> Option<String> {
    let path = needs::resolve(folder.path, path).filter(|path| path != folder.path)?;
    let relative = path.strip_prefix(folder.path).ok()?.to_string_lossy().into_owned();
    folder.files().any(|file| file.starts_with(&path)).then_some(relative)
}

/// The arguments of the authors' pytest command that say which tests to run, and with what settings.
fn selection(folder: &Folder, given: &[String]) -> Vec<String> {
    let mut selection = Vec::new();
    for (at, word) in given.iter().enumerate().filter(|(_, word)| !is_unknown(word)) {
        let flag = given[..at].last().map_or("", String::as_str);
        let is_value = flag.starts_with("--") && !flag.contains('=') && flag != "--verbose";
        if flag == "--ds" || flag == "--ignore" || flag == "-m" && word.starts_with("not ") {
            selection.extend([flag.to_owned(), word.clone()]);
        } else if word.starts_with("--ds=") || word.starts_with("--ignore=") {
            selection.push(word.clone());
        } else if !is_value {
            // A deeper path may be one of several that the CI runs side by side.
            let is_whole = |path: &String| path.starts_with("test") && !path.contains('/');
            selection.extend(inside(folder, word).filter(is_whole));
        }
    }
    selection
}

/// The arguments, each after a space. Those that are unknown, or that would keep a test from
/// being run or reported, are left out.
fn kept(given: &[String]) -> String {
    let is_unwanted = |word: &String| {
        is_unknown(word)
            || word.starts_with("--parallel")
            || ["--failfast", "-f"].contains(&word.as_str())
    };
    let mut kept = String::new();
    for (at, word) in given.iter().enumerate() {
        let lacks_value = word.starts_with('-')
            && !word.contains('=')
            && given.get(at + 1).is_some_and(|it| is_unknown(it));
        let is_count = given[..at].ends_with(&["--parallel".into()])
            && (word == "auto" || word.parse::<u32>().is_ok());
        if !is_unwanted(word) && !lacks_value && !is_count {
            kept += &format!(" {}", quote(word));
        }
    }
    kept
}

/// pytest's settings, from the first file that has any.
fn pytest_settings(manifest: &Manifest) -> Option<Section> {
    let Manifest { folder, pyproject, .. } = manifest;
    let ini = |file, section| Ini::parse(folder.text(file)?).sections.remove(section);
    let own = toml::parse(folder.text("pytest.toml"));
    let table = own
        .get("pytest")
        .or(at(pyproject, "tool.pytest.ini_options"))
        .or(at(pyproject, "tool.pytest"));
    let from_toml = table.map(|table| {
        let lines =
            |it: &toml::Value| it.as_str().map_or(strings(Some(it)), |line| vec![line.into()]);
        entries(Some(table)).map(|(key, value)| (key.to_lowercase(), lines(value))).collect()
    });
    let own_ini = folder.has("pytest.ini").then(|| ini("pytest.ini", "pytest").unwrap_or_default());
    own_ini
        .or(from_toml)
        .or_else(|| ini("tox.ini", "pytest"))
        .or_else(|| ini("setup.cfg", "tool:pytest"))
        .or_else(|| ini("setup.cfg", "pytest"))
}

/// Since version 4, pytest refuses a `setup.cfg` with a `[pytest]` section, unless it finds its
/// settings in another file first.
fn has_outdated_settings(folder: &Folder) -> bool {
    let has_section =
        |file| folder.text(file).is_some_and(|it| Ini::parse(it).sections.contains_key("pytest"));
    has_section("setup.cfg") && !has_section("tox.ini") && !folder.has("pytest.ini")
}
