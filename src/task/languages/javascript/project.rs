//! Finds the commands that install and test a JavaScript or TypeScript project.

use serde_json::Value;

use crate::suite::SharedSetup;
use crate::task::languages::project::{Dependencies, Folder, Project};
use crate::task::languages::{extension, file_name};
use crate::task::runners::TestCommand;

/// A lock file, and the command that installs from it. The project's own scripts must not run,
/// because they need its source, which the shared setup does not have.
const INSTALLERS: &[(&str, &str)] = &[
    ("pnpm-lock.yaml", "pnpm install --frozen-lockfile --ignore-scripts"),
    (".yarnrc.yml", "yarn install --immutable --mode=skip-build"),
    ("yarn.lock", "yarn install --frozen-lockfile --ignore-scripts"),
    ("package-lock.json", "npm ci --ignore-scripts --no-audit --no-fund"),
    ("npm-shrinkwrap.json", "npm ci --ignore-scripts --no-audit --no-fund"),
];
const INSTALL_WITHOUT_LOCK: &str =
    "npm install --ignore-scripts --no-audit --no-fund --no-package-lock";

pub fn detect(folder: &Folder) -> Option<Project> {
    let package = parse(folder.text("package.json")?);
    let installer = |folder: &Folder| INSTALLERS.iter().find(|(lock, _)| folder.has(lock));
    let root = folder.root(|folder| installer(folder).is_some());
    let install = installer(&root).map_or(INSTALL_WITHOUT_LOCK, |(_, command)| command);
    // Unlike npm and yarn, pnpm does not hoist programs to the root of a workspace.
    let owner = if install.starts_with("pnpm") { folder } else { &root };

    let mut dependencies = Dependencies::default();
    for package in root.manifests("package.json").map(parse) {
        for kind in ["dependencies", "devDependencies"] {
            for (name, version) in package[kind].as_object().into_iter().flatten() {
                dependencies.declared.insert(format!("{name} {version}"));
                dependencies.required.extend((kind == "dependencies").then(|| name.clone()));
            }
        }
    }
    let mut names = vec!["package.json", ".npmrc", "pnpm-workspace.yaml"];
    names.extend(INSTALLERS.iter().map(|(lock, _)| *lock));
    let mut files = root.named(&names);
    files.extend(root.files().filter(|path| is_needed_to_install(path)).cloned());
    // Dependencies' own install scripts fetch or compile their native parts.
    let rebuild = if install.starts_with("npm") { " && npm rebuild" } else { "" };
    let shared_setup = SharedSetup { command: root.command(&format!("{install}{rebuild}")), files };
    let installs = !dependencies.declared.is_empty();
    Some(Project {
        tool: "node",
        test: test_command(&package).map(|command| folder.command(&command)),
        shared_setup: installs.then_some(shared_setup),
        programs: Vec::from_iter(installs.then(|| owner.sandbox_path("node_modules/.bin"))),
        dependencies,
        ..Project::default()
    })
}

pub fn guess(folder: &Folder) -> Option<Project> {
    let is_test = |path| file_name(path).contains("test") && extension(path).ends_with("js");
    folder.files().any(|path| is_test(path)).then(|| Project {
        tool: "node",
        test: Some(folder.command("node --test")),
        ..Project::default()
    })
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_default()
}

/// Patches to dependencies, and the copy of yarn that a project pins.
fn is_needed_to_install(path: &std::path::Path) -> bool {
    let folder = path.parent().map_or("", file_name);
    (folder == "patches" && extension(path) == "patch") || path.starts_with(".yarn")
}

/// The runner's own command, since `npm test` often lints, audits and needs the network too.
fn test_command(package: &Value) -> Option<String> {
    let script = |name: &str| package["scripts"][name].as_str();
    let uses = |name: &&str| !package["devDependencies"][*name].is_null();
    let mut pending: Vec<&str> = script("test").into_iter().collect();
    // Scripts may call one another in a cycle.
    for _ in 0..32 {
        let Some(line) = pending.pop() else { break };
        for part in line.split("&&").map(str::trim) {
            let part = ["nyc ", "c8 ", "cross-env "]
                .iter()
                .fold(part, |part, wrapper| part.trim_start_matches(wrapper));
            if TestCommand::new(part).junit.is_some() {
                return Some(part.replace(" --coverage", "").replace(" --watch", ""));
            }
            if ["npm ", "pnpm ", "yarn "].iter().any(|manager| part.starts_with(manager)) {
                pending.extend(part.split(' ').skip(1).filter_map(script));
            }
        }
    }
    match ["vitest", "jest"].into_iter().find(uses) {
        Some(runner) => Some(runner.to_owned()),
        None if script("test").is_none_or(|line| line.contains("no test specified")) => {
            Some("node --test".into())
        }
        None => Some("npm test --ignore-scripts".into()),
    }
}

#[cfg(test)]
mod tests {
    use crate::task::languages::project::tests::project;

    #[test]
    fn the_runner_is_found_behind_scripts_and_coverage_tools() {
        let package = r#"{"devDependencies": {"tape": "5"}, "scripts": {
            "test": "npm run lint && npm run --silent only", "lint": "npm test",
            "only": "nyc tape 'test/**/*.js'"}}"#;
        let project = project(&[("package.json", package), ("package-lock.json", "")]);
        assert_eq!(project.test.unwrap(), "tape 'test/**/*.js'");
        assert_eq!(project.programs, ["/workspace/node_modules/.bin"]);
        assert!(project.shared_setup.unwrap().command.starts_with("npm ci "));
    }

    #[test]
    fn an_unknown_runner_is_left_to_npm() {
        let project = project(&[("package.json", r#"{"scripts": {"test": "mocha"}}"#)]);
        assert_eq!(project.test.unwrap(), "npm test --ignore-scripts");
        assert_eq!(project.shared_setup, None);
    }
}
