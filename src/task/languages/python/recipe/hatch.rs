//! Hatch's environments, in `hatch.toml` or `pyproject.toml`.

use super::{Recipe, TEST_NAMES};
use crate::task::languages::python::manifest::Manifest;
use crate::task::languages::python::needs::package;
use crate::task::languages::python::read::toml::{self, at, entries, strings};

pub fn read(manifest: &Manifest) -> Vec<Recipe> {
    let folder = &manifest.folder;
    let file = toml::parse(folder.text("hatch.toml"));
    let Some(envs) = file.get("envs").or(at(&manifest.pyproject, "tool.hatch.envs")) else {
        return Vec::new();
    };
    let read = |name: &str| {
        let own = envs.get(name)?;
        // Hatch's own environment for tests inherits nothing.
        let parent = toml::text(own, "template").unwrap_or("default");
        let parent = envs.get(parent).filter(|_| name != "hatch-test");
        let get = |key: &str| own.get(key).or_else(|| parent?.get(key));
        let mut recipe = Recipe::default();
        for line in [strings(get("dependencies")), strings(get("extra-dependencies"))].concat() {
            recipe.add_requirement(folder, &line);
        }
        recipe.needs.extras.extend(strings(get("features")).iter().map(|it| package(it)));
        recipe.needs.groups.extend(strings(get("dependency-groups")).iter().map(|it| package(it)));
        for (name, value) in entries(get("env-vars")) {
            recipe.set(name, value.as_str().unwrap_or_default());
        }
        let script = |name: &str| {
            let script = get("scripts")?.get(name)?;
            Some(script.as_str().map_or(strings(Some(script)), |line| vec![line.into()]))
        };
        // A line may be the name of another script.
        let expanded = |line: String| script(&line).unwrap_or(vec![line]);
        let lines = ["test", "run"].into_iter().filter_map(script).flatten().flat_map(expanded);
        let default = (name == "hatch-test").then(|| "pytest".to_owned());
        lines.chain(default).for_each(|line| recipe.add_line(folder, &line));
        Some(recipe)
    };
    ["hatch-test"].into_iter().chain(TEST_NAMES).chain(["default"]).filter_map(read).collect()
}
