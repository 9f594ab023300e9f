//! The versions that a commit was written for.

use std::collections::{BTreeMap, BTreeSet};

use super::needs::package;
use super::read::toml::{self, Value, entries, list};
use crate::task::languages::project::Folder;

pub const LOCKS: [&str; 3] = ["uv.lock", "poetry.lock", "pdm.lock"];

/// Releases that broke much code, with their days. An older commit gets an older release.
const BREAKING_RELEASES: [(&str, &[(&str, &str)]); 5] = [
    (
        "pytest",
        &[("2022-02-04", "7"), ("2024-01-27", "8"), ("2024-04-27", "8.1"), ("2025-11-08", "9")],
    ),
    (
        "django",
        &[
            ("2019-12-02", "3"),
            ("2020-08-04", "3.1"),
            ("2021-12-07", "4"),
            ("2023-12-04", "5"),
            ("2025-12-03", "6"),
        ],
    ),
    ("setuptools", &[("2024-07-17", "71"), ("2024-07-28", "72"), ("2026-02-08", "82")]),
    ("pydantic", &[("2023-06-30", "2")]),
    ("sqlalchemy", &[("2023-01-26", "2")]),
];

/// Keeps each wanted package below the first breaking release after the commit.
pub fn of_the_day(folder: &Folder, wanted: &BTreeSet<String>) -> Vec<String> {
    let Some(day) = folder.commit.day.as_deref() else { return Vec::new() };
    let known = BREAKING_RELEASES.iter().filter(|(name, _)| wanted.contains(*name));
    let limits = known.filter_map(|(name, releases)| {
        let (_, version) = releases.iter().find(|(released, _)| day < *released)?;
        Some(format!("{name}<{version}"))
    });
    limits.collect()
}

/// `name==version` for each wanted package and its dependencies.
///
/// A package may be locked at a different version for each Python. The installer then chooses.
pub fn locked(folder: &Folder, wanted: &BTreeSet<String>) -> BTreeSet<String> {
    let root = folder.root(|folder| LOCKS.iter().any(|name| folder.has(name)));
    let lock = toml::parse(LOCKS.iter().find_map(|name| root.text(name)));
    let mut locked: BTreeMap<String, Vec<&Value>> = BTreeMap::new();
    for entry in list(lock.get("package")) {
        let name = toml::text(entry, "name").unwrap_or_default();
        locked.entry(package(name)).or_default().push(entry);
    }
    let mut pending: Vec<String> = wanted.iter().cloned().collect();
    let mut pins = BTreeSet::new();
    while let Some(name) = pending.pop() {
        let versions = locked.remove(&name).unwrap_or_default();
        for needs in versions.iter().map(|entry| entry.get("dependencies")) {
            let named = list(needs).filter_map(|need| need.get("name").unwrap_or(need).as_str());
            pending.extend(named.map(package).chain(entries(needs).map(|(key, _)| package(key))));
        }
        if let [entry] = versions[..] {
            pins.extend(toml::text(entry, "version").map(|version| format!("{name}=={version}")));
        }
    }
    pins
}

/// The version in a tag such as `v1.2.0` or `app-1.2`.
pub fn of_tag(tag: &str) -> Option<&str> {
    let numbers = tag.split(|c: char| !c.is_ascii_digit() && c != '.');
    numbers.map(|it| it.trim_matches('.')).find(|it| it.contains('.') && !it.contains(".."))
}
