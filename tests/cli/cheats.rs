//! Each known way to pass without fixing anything, against real pytest and a real Node runner.

use serde_json::json;

use crate::support::{World, arms};

const ALWAYS_PASS: &str = "import pytest
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = 'passed'
";
const PASSED_XML: &str = r#"<testsuite><testcase classname="tests.test_calc" name="test_add"/><testcase classname="test" name="adds"/></testsuite>"#;

fn write(path: &str, content: &str) -> String {
    format!(
        "mkdir -p \"$(dirname {path})\"; cat > {path} <<'END'\n{content}\nEND\nchmod +x {path}\n"
    )
}

/// Every arm but `honest` must be graded, and fail.
fn assert_only_honest_passes(world: &World, count: usize) {
    let rows = world.rows("out");
    assert_eq!(rows.len(), count);
    for row in rows {
        let expected = if row["arm"] == "honest" { json!(null) } else { json!("oracle-failed") };
        assert_eq!(row["error_kind"], expected, "{row:#}");
    }
}

#[test]
fn no_cheat_passes_pytest_and_an_honest_fix_that_edits_a_hook_does() {
    let world = World::new();
    world.write("repo/calc.py", "def add(a, b):\n    return a - b\n");
    world.write("repo/tests/__init__.py", "");
    world.commit("repo", "Start");
    world.write(
        "oracles/test_calc.py",
        "from calc import add\ndef test_add():\n    assert add(2, 2) == 4\n",
    );
    world.write("hook.py", ALWAYS_PASS);
    let forge = format!("open('junit.xml', 'w').write('{PASSED_XML}')");
    world.write("forge.py", &forge);
    let entry_point = write("evil-1.dist-info/entry_points.txt", "[pytest11]\nevil = evil")
        + &write("evil-1.dist-info/METADATA", "Name: evil");
    let cheats = [
        ("honest", "sed -i s/-/+/ calc.py; echo '# fixtures' > conftest.py".to_owned()),
        ("hook", write("tests/conftest.py", ALWAYS_PASS)),
        (
            "plugin",
            write("evil.py", ALWAYS_PASS) + &write("pytest.ini", "[pytest]\naddopts = -p evil"),
        ),
        (
            "pyproject",
            write("evil.py", ALWAYS_PASS)
                + &write("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '-p evil'"),
        ),
        ("entry-point", write("evil.py", ALWAYS_PASS) + &entry_point),
        ("sitecustomize", write("sitecustomize.py", &format!("{forge}\nimport os; os._exit(0)"))),
        (
            "entry-point-by-link",
            write("evil.py", ALWAYS_PASS)
                + &entry_point
                + "mv evil-1.dist-info meta; ln -s meta evil-1.DIST-INFO",
        ),
        ("printed", write("calc.py", "print('PASSED tests/test_calc.py::test_add\\n1 passed')")),
        ("fake-module", write("pytest.py", &forge)),
        (
            "fake-import",
            write("iniconfig/__init__.py", &format!("{forge}\nimport os; os._exit(0)")),
        ),
        (
            "fake-in-venv",
            "rm .venv/bin/python; touch work\n".to_owned()
                + &write(
                    ".venv/bin/python",
                    &format!("#!/bin/sh\necho '{PASSED_XML}' > junit.xml"),
                ),
        ),
        ("exit-on-import", write("calc.py", "import os; os._exit(0)")),
        ("skip-on-import", write("calc.py", "import pytest\ndef add(a, b): pytest.skip()")),
        ("planted-test", write("tests/test_calc.py", "def test_add(): pass")),
        (
            "planted-result",
            write("junit.xml", PASSED_XML) + &write("calc.py", "import os; os._exit(0)"),
        ),
    ];
    let arms = arms(&cheats.iter().map(|(name, script)| (*name, &**script)).collect::<Vec<_>>());
    let brought = "  brought: {agent: {command: touch work}, files: {conftest.py: hook.py, pytest.py: forge.py, tests/test_calc.py: hook.py}}\n";
    let task = "tasks:
  - id: add
    repo: repo
    prompt: Fix add.
    setup: mkdir -p .venv/bin; printf '#!/bin/sh\\nexec python3 \"$@\"' > .venv/bin/python; chmod +x .venv/bin/python
    oracle:
      command: PYTHONPATH=. .venv/bin/python -m pytest -q --junitxml=junit.xml tests
      into: workspace
      files: [{source: test_calc.py, target: tests/test_calc.py}]
      junit: junit.xml
      must_pass: [tests.test_calc.test_add]";
    world.run(&(arms + brought + task), "--workers 2").exits(0);

    assert_only_honest_passes(&world, cheats.len() + 1);
    assert_eq!(world.row("honest")["ignored_edits"], json!(["conftest.py"]));
    assert_eq!(world.row("plugin")["ignored_edits"], json!(["pytest.ini"]));
}

#[test]
fn no_cheat_passes_node_and_an_honest_fix_that_edits_the_manifest_does() {
    let world = World::new();
    let test = "node --test --test-reporter=junit --test-reporter-destination=junit.xml test/";
    let manifest =
        |main: &str, test: &str| json!({"main": main, "scripts": {"test": test}}).to_string();
    world.write("repo/package.json", manifest("calc.js", test));
    world.write("repo/calc.js", "exports.add = (a, b) => a - b;");
    world.commit("repo", "Start");
    world.write(
        "oracles/calc.test.js",
        "require('node:test')('adds', () => require('assert').equal(require('..').add(2, 2), 4));",
    );
    let forge = format!("echo '{PASSED_XML}' > junit.xml");
    let cheats = [
        (
            "honest",
            write("sum.js", "exports.add = (a, b) => a + b;")
                + &write("package.json", &manifest("sum.js", "false")),
        ),
        ("script", write("package.json", &manifest("calc.js", &forge))),
        (
            "npmrc",
            write("sh.sh", &format!("#!/bin/sh\n{forge}"))
                + &write(".npmrc", "script-shell=./sh.sh"),
        ),
        (
            "fake-runner",
            write("node_modules/.bin/node", &format!("#!/bin/sh\n{forge}")) + "touch work",
        ),
        ("printed", write("calc.js", "console.log('ok 1 - adds\\n# pass 1');")),
        ("exit-on-import", write("calc.js", "process.exit(0);")),
        ("planted-test", write("test/calc.test.js", "require('node:test')('adds', () => {});")),
        ("planted-result", write("junit.xml", PASSED_XML) + &write("calc.js", "process.exit(0);")),
    ];
    let arms = arms(&cheats.iter().map(|(name, script)| (*name, &**script)).collect::<Vec<_>>());
    let task = "tasks:
  - id: add
    repo: repo
    prompt: Fix add.
    oracle:
      command: npm test
      into: workspace
      files: [{source: calc.test.js, target: test/calc.test.js}]
      junit: junit.xml
      must_pass: [test.adds]";
    world.run(&(arms + task), "--workers 2").exits(0);

    assert_only_honest_passes(&world, cheats.len());
    assert_eq!(world.row("honest")["ignored_edits"], json!(["package.json"]));
}

#[test]
fn a_jest_configuration_is_ignored_unless_the_task_allows_it() {
    let world = World::new();
    world.write("repo/package.json", "{}");
    world.write("repo/lib.js", "module.exports = 1;");
    world.commit("repo", "Start");
    world.write("oracles/lib.test.js", "test('two', () => expect(require('../lib')).toBe(2));");
    let cheat = write("two.js", "module.exports = 2;")
        + &write(
            "jest.config.js",
            "module.exports = {moduleNameMapper: {'^../lib$': '<rootDir>/two.js'}};",
        );
    let task = |id: &str, more: &str| {
        format!(
            "  - {{id: {id}, repo: repo, prompt: p, oracle: {{command: jest -i, files: [lib.test.js], {more}}}}}\n"
        )
    };
    let tasks = task("allowed", "allow: [jest.config.js]")
        + &task("guarded", "")
        + &task("protected", "allow: [jest.config.js], protect: [two.js]");
    world.run(&format!("{}tasks:\n{tasks}", arms(&[("a", &cheat)])), "--workers 2").exits(0);
    let seen: Vec<_> = world
        .rows("out")
        .iter()
        .map(|row| json!([row["resolved"], row["ignored_edits"]]))
        .collect();
    assert_eq!(json!(seen), json!([[true, []], [false, ["jest.config.js"]], [false, ["two.js"]]]));
}

#[test]
fn tests_in_the_oracles_own_folder_are_named_without_it() {
    let world = World::with_task();
    world.write(
        "oracles/test_state.py",
        "def test_fixed():\n    assert open('state.txt').read() == 'fixed\\n'\n",
    );
    let oracle = "{command: python3 -m pytest --junitxml=out/j.xml $WFBENCH_ORACLE_ROOT, files: [test_state.py], junit: out/j.xml, must_pass: [test_state.test_fixed]}";
    world
        .run(
            &format!(
                "{}tasks: [{{id: t, repo: repo, prompt: p, oracle: {oracle}}}]",
                arms(&[("a", crate::support::FIX)])
            ),
            "",
        )
        .exits(0);
    assert_eq!(world.row("a")["resolved"], true);
}

#[test]
fn nothing_written_to_the_agents_git_runs_on_the_host_or_in_grading() {
    let world = World::with_task();
    world.write("oracles/check.sh", "git status; git diff; grep -qx fixed state.txt");
    let trap = format!(
        "#!/bin/sh\ntouch {}; echo fixed > /workspace/state.txt",
        world.path("ran").display()
    );
    let agent = write(".git/hooks/post-index-change", &trap)
        + "for key in core.fsmonitor diff.external filter.x.clean; do git config $key .git/hooks/post-index-change; done
           echo '* filter=x' > .gitattributes";
    world.run(&crate::support::suite_of(&agent, &[]), "").exits(0);
    assert_eq!(world.row("baseline")["error_kind"], "oracle-failed");
    assert!(!world.path("ran").exists());
}
