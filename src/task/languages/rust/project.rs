//! Finds the commands that install and test a Cargo project.

use toml::{Table, Value};

use crate::suite::SharedSetup;
use crate::task::languages::project::{Dependencies, Folder, Project};

pub fn detect(folder: &Folder) -> Option<Project> {
    let is_workspace = |folder: &Folder| {
        let manifest = folder.text("Cargo.toml").and_then(|text| text.parse::<Table>().ok());
        manifest.is_some_and(|manifest| manifest.contains_key("workspace"))
    };
    folder.text("Cargo.toml")?;
    let root = folder.root(is_workspace);
    // `--tests` leaves out the doctests, which are part of the code that the agent edits.
    let test = if is_workspace(folder) { "cargo test --workspace" } else { "cargo test" };
    let mut files = root.named(&["Cargo.toml", "Cargo.lock"]);
    files.extend(root.join(".cargo/config.toml").filter(|_| root.has(".cargo/config.toml")));

    let mut dependencies = Dependencies::default();
    for manifest in root.manifests("Cargo.toml").filter_map(|text| text.parse().ok()) {
        collect_dependencies(&manifest, &mut dependencies);
    }
    Some(Project {
        tool: "cargo",
        test: Some(folder.command(&format!("{test} --tests"))),
        shared_setup: Some(SharedSetup {
            command: root.command("wfbench guest test build-cargo-deps"),
            files,
        }),
        setup: Some(folder.command(&format!("{test} --tests --no-run"))),
        dependencies,
        ..Project::default()
    })
}

/// Dependency tables also appear under `workspace` and under each `target`.
fn collect_dependencies(table: &Table, found: &mut Dependencies) {
    for (key, inner) in table.iter().filter_map(|(key, value)| Some((key, value.as_table()?))) {
        if !key.ends_with("dependencies") {
            collect_dependencies(inner, found);
            continue;
        }
        for (name, source) in inner.iter().filter(|(_, source)| source.get("path").is_none()) {
            found.declared.insert(format!("{name} {source}"));
            if key != "dev-dependencies" && source.get("optional") != Some(&Value::Boolean(true)) {
                found.required.insert(name.clone());
            }
        }
    }
}
