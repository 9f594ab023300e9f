//! Finds the commands that install, build and test a JavaScript or TypeScript project.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::build;
use super::manager::{Kind, Manager};
use super::scripts::{self, Step};
use super::workspace::{Package, Workspace};
use crate::model::RelPath;
use crate::suite::SharedSetup;
use crate::task::grade::test_paths::is_usual;
use crate::task::languages::project::{Dependencies, Folder, Project, quote};
use crate::task::languages::{extension, file_name};

/// What an install reads, besides the manifests and the lock file.
const SETTINGS: [&str; 5] =
    [".npmrc", ".yarnrc", ".yarnrc.yml", "pnpm-workspace.yaml", ".pnpmfile.cjs"];
/// The scripts that may run the tests, best first.
const TEST_SCRIPTS: [&str; 7] =
    ["test", "test:unit", "test-unit", "unit", "tests-only", "test:node", "test:ci"];
const SAMPLED_TESTS: usize = 100;

/// The manifests, and a few tests of each folder. Those show whether the tests need a build.
pub fn files_to_read<'a>(paths: &[&'a RelPath]) -> Vec<&'a RelPath> {
    let names = ["package.json", "pnpm-workspace.yaml", "pnpm-lock.yaml", "yarn.lock"];
    let is_manifest =
        |it: &&RelPath| names.contains(&file_name(it)) || build::is_runner_settings(it);
    let mut counts = BTreeMap::<Option<&Path>, usize>::new();
    let is_sampled = |path: &&'a RelPath| {
        super::LANGUAGE.extensions.contains(&extension(path))
            && is_usual(path)
            && *counts.entry(path.parent()).and_modify(|count| *count += 1).or_default() < 4
    };
    let tests = paths.iter().copied().filter(is_sampled).take(SAMPLED_TESTS);
    paths.iter().copied().filter(is_manifest).chain(tests).collect()
}

pub fn detect(folder: &Folder) -> Option<Project> {
    let package = Package::at(*folder)?;
    let workspace = Workspace::of(&package);
    let tested = Tests::of(&workspace, &package)?;
    let commands = tested.iter().map(|tests| {
        tests.package.folder.command(&with_programs(&workspace, tests.package, &tests.command))
    });
    let test = match Vec::from_iter(commands).as_slice() {
        [only] => only.clone(),
        several => format!("({})", several.join(") && (")),
    };

    let dependencies = dependencies(&workspace);
    // An install also links the members of a workspace to one another.
    let installs = workspace.packages().any(|package| !package.dependencies().is_empty());
    let (root, manager) = (workspace.root.folder, Manager::of(&workspace.root));
    let manager = if installs { manager } else { Manager::NPM };
    let before_tests = Vec::from_iter(tested.iter().map(|it| (it.package, &it.before[..])));
    Some(Project {
        tool: "node",
        test: Some(test),
        shared_setup: installs.then(|| SharedSetup {
            command: root.command(&format!("wfbench guest test install-node-modules {manager}")),
            files: install_files(&workspace, manager.kind),
        }),
        build: build::command(&workspace, manager.kind.program(), &before_tests),
        programs: Vec::from_iter(installs.then(|| root.sandbox_path("node_modules/.bin"))),
        env: manager.kind.env(),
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

/// The task's PATH has only the root's programs, so that all members share one install.
pub fn with_programs(workspace: &Workspace, package: &Package, command: &str) -> String {
    if package.folder.path == workspace.root.folder.path || package.dependencies().is_empty() {
        command.to_owned()
    } else {
        format!("PATH=$PWD/node_modules/.bin:$PATH {command}")
    }
}

/// How one package runs its tests.
struct Tests<'a> {
    package: &'a Package<'a>,
    /// The runner's own command, since `npm test` often lints, audits and needs the network too.
    command: String,
    /// What the package's script does first.
    before: Vec<Step>,
}

impl<'a> Tests<'a> {
    /// The tests of `package`, or those of each member if it is a root that only starts theirs. `None`
    /// if the package's tests are left to the package around it.
    fn of(workspace: &'a Workspace, package: &'a Package) -> Option<Vec<Self>> {
        let steps = scripts::steps(&package.manifest, "test");
        let is_root = package.folder.path == workspace.root.folder.path;
        if is_root && (steps.is_empty() || steps.contains(&Step::FansOut)) {
            let members = Vec::from_iter(workspace.members.iter().filter_map(Self::in_script));
            if !members.is_empty() {
                return Some(members);
            }
        }
        let tests = match Self::in_script(package) {
            Some(tests) => tests,
            None if steps.is_empty() && !is_root => Self::at_root(workspace, package)?,
            None if steps.is_empty() && package.enclosing().next().is_some() => {
                Self::by_dependency(package)?
            }
            None => Self::by_dependency(package).unwrap_or_else(|| Self::plain(package, steps)),
        };
        Some(vec![tests])
    }

    fn in_script(package: &'a Package) -> Option<Self> {
        TEST_SCRIPTS.iter().find_map(|name| {
            let mut before = Vec::new();
            for step in scripts::steps(&package.manifest, name) {
                match step {
                    Step::Test(command) => return Some(Self { package, command, before }),
                    step => before.push(step),
                }
            }
            None
        })
    }

    /// jest and vitest take a member's folder as a filter.
    fn at_root(workspace: &'a Workspace, member: &Package) -> Option<Self> {
        let tests = Self::in_script(&workspace.root)?;
        let inner = member.folder.path.strip_prefix(workspace.root.folder.path).ok()?;
        let command = format!("{} {}", tests.command, quote(&format!("{}/", inner.display())));
        let takes_filter = ["jest", "vitest", "vitest run"].contains(&&*tests.command);
        takes_filter.then_some(Self { command, ..tests })
    }

    fn by_dependency(package: &'a Package) -> Option<Self> {
        let listed = package.listed(&["devDependencies"]);
        let mut runners = ["vitest", "jest", "mocha", "ava"].into_iter();
        let runner = runners.find(|runner| listed.iter().any(|(name, _)| name == runner))?;
        let before = scripts::steps(&package.manifest, "test");
        Some(Self { package, command: runner.into(), before })
    }

    /// A script with no known runner is judged by its exit code.
    fn plain(package: &'a Package, before: Vec<Step>) -> Self {
        let others = Vec::from_iter(before.iter().filter_map(|step| match step {
            Step::Other(command) => Some(&**command),
            _ => None,
        }));
        let command = match package.script("test") {
            Some(line) if line.contains("no test specified") => "node --test".into(),
            Some(_) if !others.is_empty() && others.len() < before.len() => others.join(" && "),
            Some(_) => "npm test --ignore-scripts".into(),
            None => "node --test".into(),
        };
        Self { package, command, before }
    }
}

fn dependencies(workspace: &Workspace) -> Dependencies {
    let listed = |kinds| {
        let all = workspace.packages().flat_map(move |package| package.listed(kinds));
        all.filter(|(name, _)| workspace.member(name).is_none())
    };
    let declared = listed(&["dependencies", "devDependencies"]);
    Dependencies {
        required: listed(&["dependencies"]).map(|(name, _)| name.to_owned()).collect(),
        declared: declared.map(|(name, version)| format!("{name} {version}")).collect(),
    }
}

fn install_files(workspace: &Workspace, manager: Kind) -> Vec<RelPath> {
    let root = workspace.root.folder;
    let names = SETTINGS.iter().chain(manager.lock_files()).filter_map(|name| root.join(name));
    let mut files: BTreeSet<RelPath> = names.collect();
    for package in workspace.packages() {
        files.extend(package.folder.join("package.json"));
        // A dependency may be an archive or a folder of the repository.
        let local = package.dependencies().into_iter().filter_map(|it| it.1.strip_prefix("file:"));
        for path in local.map(|path| build::resolved(package.folder.path, path)) {
            files.extend([path.join("package.json"), path].into_iter().flat_map(RelPath::new));
        }
    }
    // Patches to dependencies, and the copy of yarn that a project pins.
    let folders = ["patches", ".yarn/patches", ".yarn/plugins", ".yarn/releases"];
    let folders = folders.map(|folder| root.path.join(folder));
    files.extend(root.files().filter(|it| folders.iter().any(|at| it.starts_with(at))).cloned());
    files.into_iter().filter(|path| root.commit.paths.contains(path)).collect()
}
