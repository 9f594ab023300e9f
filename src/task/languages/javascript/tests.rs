//! What is detected for projects as they are usually laid out.

use crate::model::RelPath;
use crate::task::languages::project::tests::{commit, project};
use crate::task::languages::project::{self, Project};

const INSTALL: &str = "wfbench guest test install-node-modules";

#[test]
fn the_manager_is_the_named_one_or_the_one_that_wrote_the_lock() {
    for (named, lock, manager) in [
        ("", ("package-lock.json", ""), "npm"),
        ("", ("pnpm-lock.yaml", "lockfileVersion: '6.0'"), "pnpm@8"),
        ("", ("yarn.lock", "# yarn lockfile v1"), "yarn@1"),
        ("", ("yarn.lock", "#\n__metadata:"), "yarn@4"),
        ("yarn@3.6.1+sha224.0a", ("yarn.lock", ""), "yarn@3.6.1"),
        ("pnpm@1; rm x", ("pnpm-lock.yaml", ""), "pnpm@10"),
    ] {
        let package = format!(r#"{{"packageManager": "{named}", "dependencies": {{"a": "1"}}}}"#);
        let files = [("package.json", &*package), lock, ("site/package.json", "{}")];
        let shared = project(&files).shared_setup.unwrap();
        assert_eq!(shared.command, format!("{INSTALL} {manager}"));
        assert_eq!(shared.files.len(), 2, "{:?}", shared.files);
    }
}

#[test]
fn a_build_is_run_only_if_the_script_or_the_tests_call_for_it() {
    let build = |test: &str, import: &str| {
        let package = format!(
            r#"{{"name": "x", "main": "dist/x.js", "scripts": {{"build": "tsc", "test": "{test}"}}}}"#
        );
        let test = format!("import x from '{import}'");
        project(&[("package.json", &package), ("src/x.ts", ""), ("test/a.js", &test)]).build
    };
    assert_eq!(build("mocha && npm run build", "../src/x.js"), None);
    assert_eq!(build("xo && tsc -p test && mocha", "../src/x.js").unwrap(), "tsc -p test");
    for import in ["x", "..", "../dist/x.js"] {
        assert_eq!(build("mocha", import).unwrap(), "npm run build", "{import}");
    }
}

#[test]
fn an_output_that_is_committed_is_built_too() {
    let build = |output: &'static str, source: &'static str, import: &str| {
        let package =
            format!(r#"{{"main": "{output}", "scripts": {{"build": "tsc", "test": "mocha"}}}}"#);
        let test = format!("require('{import}')");
        let files =
            [("package.json", &*package), (output, ""), (source, ""), ("test/a.js", &*test)];
        project(&files).build.is_some()
    };
    assert!(build("dist/x.js", "src/x.js", "../dist/x.js"));
    assert!(build("dist/x.js", "x.js", ".."));
    assert!(build("lib/x.js", "src/x.coffee", "../lib/x"));
    assert!(!build("lib/x.js", "src/other.js", "../lib/x"));
    assert!(!build("dist/x.js", "src/x.js", "../src/x.js"));
}

#[test]
fn an_unknown_runner_is_judged_without_the_lint_steps() {
    let test = |script: &str| {
        let package = format!(r#"{{"scripts": {{"test": "{script}"}}}}"#);
        project(&[("package.json", &package)]).test.unwrap()
    };
    assert_eq!(test("uvu"), "npm test --ignore-scripts");
    assert_eq!(test("standard && uvu test"), "uvu test");
}

fn workspace(root_test: &str, changed: &[&'static str]) -> Project {
    let root = format!(r#"{{"scripts": {{"test": "{root_test}"}}}}"#);
    let files = [
        ("package.json", &*root),
        ("pnpm-workspace.yaml", "packages: ['p/*', '!p/old']"),
        (
            "p/core/package.json",
            r#"{"name": "core", "exports": {".": {"default": "./dist/a.js"}},
            "scripts": {"build": "tsc", "test": "ava"}}"#,
        ),
        ("p/ui/package.json", r#"{"dependencies": {"core": "*"}, "scripts": {"test": "jest"}}"#),
        ("p/bare/package.json", "{}"),
        ("p/old/package.json", r#"{"scripts": {"test": "tape"}}"#),
    ];
    let changed = Vec::from_iter(changed.iter().map(|path| RelPath::literal(path)));
    project::detect(&commit(&files), None, &changed).unwrap()
}

#[test]
fn a_workspace_tests_the_changed_member_after_building_the_members_that_it_needs() {
    let ui = workspace("pnpm -r test", &["p/ui/a.js", "p/ui/a.test.js"]);
    let jest = "cd p/ui && PATH=$PWD/node_modules/.bin:$PATH jest";
    assert_eq!(ui.test.as_deref(), Some(jest));
    assert_eq!(ui.build.as_deref(), Some("(cd p/core && pnpm run build)"));
    assert!(ui.dependencies.required.is_empty());

    let both = workspace("pnpm -r test", &["p/core/a.js", "p/core/a.test.js", "p/ui/a.test.js"]);
    assert_eq!(both.test.as_ref().unwrap(), &format!("(cd p/core && ava) && ({jest})"));
    assert_eq!((both.task_env(), &both.shared_setup), (ui.task_env(), &ui.shared_setup));

    let spanning = workspace("turbo test", &["p/bare/a.js", "p/ui/a.test.js"]);
    assert_eq!(spanning.test.unwrap(), format!("({jest})"));

    let bare = workspace("vitest run", &["p/bare/a.js", "p/bare/a.test.js"]);
    assert_eq!(bare.test.unwrap(), "vitest run p/bare/");
}
