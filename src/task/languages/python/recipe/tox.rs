//! tox's environments, in `tox.ini`, `setup.cfg`, `tox.toml` or `pyproject.toml`.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Recipe, TEST_NAMES};
use crate::model::pattern;
use crate::task::languages::project::{Folder, quote};
use crate::task::languages::python::manifest::Manifest;
use crate::task::languages::python::needs::package;
use crate::task::languages::python::read::ini::{Ini, Section};
use crate::task::languages::python::read::toml::{self, Value, at, entries, list};

/// Parts of the factors that try unreleased or outdated dependencies, or another interpreter.
const UNUSUAL: [&str; 12] = [
    "main", "master", "dev", "nightly", "trunk", "features", "pypy", "min", "old", "low", "cov",
    "win",
];
/// The oldest Python that machines still have. What installs on it also installs on newer ones.
const COMMON_PYTHON: u32 = 10;
/// Sections may refer to one another in a cycle.
const MAX_DEPTH: usize = 4;

static CONDITION: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([\w{}!.,\- ]+):(?:\s+(.*)|$)"));
static INNERMOST_BRACES: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{([^{}]*)\}"));

pub fn read(manifest: &Manifest) -> Vec<Recipe> {
    let Manifest { folder, pyproject, .. } = manifest;
    let texts = [
        folder.text("tox.ini"),
        folder.text("setup.cfg").filter(|text| text.contains("[tox:tox]")),
        toml::text(pyproject, "tool.tox.legacy_tox_ini"),
    ];
    let ini = match texts.into_iter().flatten().find(|text| text.contains("[testenv")) {
        Some(text) => Ini::parse(text),
        None => as_ini(at(pyproject, "tool.tox").unwrap_or(&toml::parse(folder.text("tox.toml")))),
    };
    let lists = ["tox", "tox:tox"].map(|it| [ini.lines(it, "envlist"), ini.lines(it, "env_list")]);
    let listed = expand(&lists.concat().concat().join(","));
    let usual = listed.iter().filter(|name| !UNUSUAL.iter().any(|part| name.contains(part)));
    // The last of equals has the newest dependencies.
    let best = usual.filter_map(|name| Some((python_rank(name)?, name))).max_by_key(|it| it.0);
    let names = best.map(|(_, name)| name.as_str()).into_iter().chain(["py"]).chain(TEST_NAMES);
    names.map(|name| Environment { ini: &ini, folder, name }.recipe()).collect()
}

/// Higher is better. `None` if the environment names no Python.
fn python_rank(name: &str) -> Option<(bool, i64)> {
    name.split('-').find_map(|factor| {
        let version = factor.trim_start_matches("python").trim_start_matches("py").replace('.', "");
        let minor = if version.is_empty() { "" } else { version.strip_prefix('3')? };
        let minor = if minor.is_empty() { COMMON_PYTHON } else { minor.parse().ok()? };
        Some((minor >= COMMON_PYTHON, -i64::from(minor.abs_diff(COMMON_PYTHON))))
    })
}

/// The names in a list such as `lint, py{39,310}-dj{42,52}`.
fn expand(list: &str) -> Vec<String> {
    let (mut names, mut current) = (Vec::new(), vec![String::new()]);
    let mut rest = list;
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        match (c, rest.split_once('}')) {
            (',', _) => names.append(&mut std::mem::replace(&mut current, vec![String::new()])),
            ('{', Some((choices, after))) => {
                let each = |name| choices.split(',').map(move |it| format!("{name}{}", it.trim()));
                (current, rest) = (current.iter().flat_map(each).take(1000).collect(), after);
            }
            (' ', _) => {}
            _ => current.iter_mut().for_each(|name| name.push(c)),
        }
    }
    names.into_iter().chain(current).filter(|name| !name.is_empty()).collect()
}

struct Environment<'a> {
    ini: &'a Ini,
    folder: &'a Folder<'a>,
    name: &'a str,
}

impl Environment<'_> {
    fn recipe(&self) -> Recipe {
        let mut recipe = Recipe::default();
        let names = |key| {
            let list = self.get(&[key]).join(",");
            list.split(',').map(|it| package(it.trim())).filter(|it| !it.is_empty()).collect()
        };
        (recipe.needs.extras, recipe.needs.groups) = (names("extras"), names("dependency_groups"));
        self.get(&["deps"]).iter().for_each(|line| recipe.add_requirement(self.folder, line));
        for line in self.get(&["setenv", "set_env"]) {
            let (name, value) = line.split_once('=').unwrap_or_default();
            recipe.set(name.trim(), value.trim());
        }
        for line in [self.get(&["commands_pre"]), self.get(&["commands"])].concat() {
            recipe.add_line(self.folder, line.trim_start_matches(['-', '!', ' ']));
        }
        recipe.start_in = self.get(&["changedir", "change_dir"]).pop();
        recipe
    }

    /// The lines of a setting that apply to this environment. A setting may have several names.
    fn get(&self, keys: &[&str]) -> Vec<String> {
        let is_own = |section: &&String| {
            section
                .strip_prefix("testenv:")
                .is_some_and(|it| expand(it).contains(&self.name.into()))
        };
        let own = self.ini.sections.keys().filter(is_own).map(String::as_str);
        let mut sections = own.chain(["testenv"]);
        let lines = sections.find_map(|it| keys.iter().find_map(|key| self.ini.get(it, key)));
        self.resolve(lines.unwrap_or_default(), 0)
    }

    fn resolve(&self, lines: &[String], depth: usize) -> Vec<String> {
        let applying = lines.iter().filter_map(|line| match CONDITION.captures(line) {
            Some(found) => found.get(2).filter(|_| self.meets(&found[1])).map(|it| it.as_str()),
            None => Some(line.as_str()),
        });
        let substitute = |line: String| {
            let value = |found: &Captures| self.value(&found[1], depth).unwrap_or(found[0].into());
            INNERMOST_BRACES.replace_all(&line, value).into_owned()
        };
        let texts = applying.map(|line| substitute(substitute(line.to_owned())));
        texts.flat_map(|text| text.lines().map(str::to_owned).collect::<Vec<_>>()).collect()
    }

    fn meets(&self, condition: &str) -> bool {
        let has = |factor: &str| self.name.split('-').any(|own| own == factor);
        let holds = |factor: &str| factor.strip_prefix('!').map_or(has(factor), |it| !has(it));
        expand(condition).iter().any(|choice| choice.split('-').all(holds))
    }

    /// What tox would put in place of `{name}`, with no arguments and no variables.
    fn value(&self, name: &str, depth: usize) -> Option<String> {
        if let Some((section, key)) = name.strip_prefix('[').and_then(|it| it.split_once(']')) {
            let lines = self.ini.get(section, key).filter(|_| depth < MAX_DEPTH)?;
            return Some(self.resolve(lines, depth + 1).join("\n"));
        }
        let (kind, rest) = name.split_once(':').unwrap_or((name, ""));
        Some(match kind {
            "posargs" => rest.into(),
            "env" => rest.split_once(':')?.1.into(),
            "toxinidir" | "tox_root" => self.folder.sandbox_path("").trim_end_matches('/').into(),
            "envpython" | "env_python" => "python".into(),
            "envbindir" | "env_bin_dir" => "bin".into(),
            "/" => "/".into(),
            "" => ":".into(),
            _ => return None,
        })
    }
}

/// The same settings, from tox's TOML form.
fn as_ini(tox: &Value) -> Ini {
    let line = |item: &Value| match item {
        Value::Array(words) => {
            Some(words.iter().filter_map(Value::as_str).map(quote).collect::<Vec<_>>().join(" "))
        }
        _ => item.as_str().map(str::to_owned),
    };
    let lines = |value: &Value| {
        let pairs = entries(Some(value)).filter_map(|(k, v)| Some(format!("{k}={}", v.as_str()?)));
        let alone = value.as_str().map(str::to_owned);
        list(Some(value)).filter_map(line).chain(pairs).chain(alone).collect()
    };
    let section = |table: Option<&Value>| -> Section {
        entries(table).map(|(key, value)| (key.clone(), lines(value))).collect()
    };
    let named = entries(tox.get("env")).map(|(name, it)| (format!("testenv:{name}"), Some(it)));
    let common = [("tox".into(), Some(tox)), ("testenv".into(), tox.get("env_run_base"))];
    Ini { sections: named.chain(common).map(|(name, table)| (name, section(table))).collect() }
}
