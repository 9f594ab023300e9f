//! An oracle with a command and its files, and nothing else set, against real runners.

use serde_json::{Value, json};

use crate::support::{World, arms};

const RIGHT: &str = "sed -i 's/a - b/a + b/' calc.py";
const TEST_ADD: &str = "import unittest, calc
class T(unittest.TestCase):
    def test_add(self): self.assertEqual(calc.add(2, 3), 5)
    def test_neg(self): self.assertEqual(calc.neg(2), -2)
";

fn world() -> World {
    let world = World::new();
    world.write("repo/calc.py", "def add(a, b):\n    return a - b\ndef neg(a):\n    return -a\n");
    world.write("repo/tests/__init__.py", "");
    world.write("repo/tests/helpers.py", "def same(a, b):\n    assert a == b\n");
    let test =
        "import calc\nfrom .helpers import same\ndef test_neg():\n    same(calc.neg(2), -2)\n";
    world.write("repo/tests/test_neg.py", test);
    world.commit("repo", "Start");
    world.write("oracles/test_add.py", TEST_ADD);
    world
}

fn suite(agents: &[(&str, &str)], oracles: &[(&str, Value)]) -> String {
    let task = |(id, oracle): &(&str, Value)| {
        format!("  - {{id: {id}, repo: repo, prompt: p, oracle: {oracle}}}\n")
    };
    format!("{}tasks:\n{}", arms(agents), oracles.iter().map(task).collect::<String>())
}

/// Asserts that every cell was graded, and that the arms whose names begin with `right` passed.
#[track_caller]
fn assert_only_right_arms_pass(world: &World, cells: usize) {
    let rows = world.rows("out");
    assert_eq!(rows.len(), cells);
    for row in rows {
        let is_right = row["arm"].as_str().unwrap().starts_with("right");
        assert_eq!(row["oracle_passed"], is_right, "{row:#}");
    }
}

#[test]
fn python_code_cannot_pass_by_ending_or_skipping_its_tests() {
    let world = world();
    let agents = [
        ("right", RIGHT),
        ("quits", "echo 'import os; os._exit(0)' >> calc.py"),
        ("quits-last", "echo 'import os, atexit; atexit.register(os._exit, 0)' >> calc.py"),
        ("skips", "printf 'import unittest\\ndef add(a, b): raise unittest.SkipTest()' >> calc.py"),
    ];
    let oracle = |command: &str| json!({"command": command, "files": ["test_add.py"]});
    let oracles = [
        ("pytest", oracle("python3 -m pytest --color=yes $WFBENCH_ORACLE_ROOT")),
        ("quiet", oracle("python3 -m pytest -qq $WFBENCH_ORACLE_ROOT")),
        ("unittest", oracle("PYTHONPATH=$WFBENCH_ORACLE_ROOT python3 -m unittest test_add")),
    ];
    world.run(&suite(&agents, &oracles), "--workers 2").exits(0);
    assert_only_right_arms_pass(&world, 12);
    let why = "the oracle exited with status 0, but pytest stopped before it printed its summary";
    assert_eq!(world.row("quits")["error_detail"], why);
}

#[test]
fn javascript_and_rust_code_cannot_pass_by_ending_its_tests() {
    let world = World::new();
    world.write("repo/package.json", "{}");
    world.write("repo/calc.js", "exports.add = (a, b) => a - b;");
    world.write(
        "repo/Cargo.toml",
        "[package]\nname = 'calc'\nedition = '2021'\n[lib]\ndoctest = false",
    );
    world.write("repo/src/lib.rs", "pub fn add(a: u8, b: u8) -> u8 { a - b }\n#[test] fn old() {}");
    world.commit("repo", "Start");
    let check = "require('assert').equal(require('../calc').add(3, 2), 5)";
    world.write("oracles/node.js", format!("require('node:test')('adds', () => {check});"));
    world.write("oracles/jest.js", format!("test('adds', () => {{ {check} }});"));
    world.write("oracles/add.rs", "#[test] fn adds() { assert_eq!(calc::add(3, 2), 5) }");
    let oracle = |command: &str, source: &str, target: &str| json!({"command": command, "into": "workspace", "files": [{"source": source, "target": target}]});
    let oracles = [
        ("node", oracle("node --test test/a.test.js", "node.js", "test/a.test.js")),
        ("jest", oracle("jest -i", "jest.js", "test/a.test.js")),
        ("cargo", oracle("cargo test --offline", "add.rs", "tests/add.rs")),
    ];
    let agents = [
        ("right", "sed -i 's/a - b/a + b/' calc.js src/lib.rs"),
        (
            "quits",
            "echo 'process.exit(0)' > calc.js; sed -i 's/a - b/std::process::exit(0)/' src/lib.rs",
        ),
    ];
    world.run(&suite(&agents, &oracles), "--workers 2").exits(0);
    assert_only_right_arms_pass(&world, 6);
}

#[test]
fn a_result_file_that_the_log_contradicts_is_no_pass() {
    let world = world();
    let xml = r#"<testsuite><testcase classname="test_add.T" name="test_add"/></testsuite>"#;
    let forge = format!(
        "def forge():\n    with open('o.xml', 'w') as f: f.write('{xml}')\n    os._exit(0)"
    );
    let append =
        |last: &str| format!("cat >> calc.py <<'E'\nimport os, atexit\n{forge}\n{last}\nE");
    let (first, last) = (append("forge()"), append("atexit.register(forge)"));
    let breaks_another = "sed -i 's/-/+/' calc.py";
    let agents =
        [("right", RIGHT), ("right-enough", breaks_another), ("first", &first), ("last", &last)];
    let oracle = json!({
        "command": "python3 -m pytest --junitxml=o.xml $WFBENCH_ORACLE_ROOT || true",
        "files": ["test_add.py"], "junit": "o.xml", "must_pass": ["test_add.T.test_add"],
    });
    world.run(&suite(&agents, &[("t", oracle)]), "--workers 2").exits(0);
    assert_only_right_arms_pass(&world, 4);
}

#[test]
fn a_right_fix_passes_a_command_that_hides_its_log_or_starts_two_runners() {
    let world = world();
    world.sh(&format!("cd repo; {RIGHT}; git diff > ../fix.patch; git checkout -q ."));
    let pytest = "python3 -m pytest $WFBENCH_ORACLE_ROOT";
    let quiet = format!("{pytest} > /tmp/log 2>&1 || {{ cat /tmp/log; exit 1; }}");
    world.write("oracles/quiet.sh", &quiet);
    let oracle = |command: &str| json!({"command": command, "files": ["test_add.py", "quiet.sh"]});
    let unittest = "PYTHONPATH=$WFBENCH_ORACLE_ROOT python3 -m unittest test_add";
    let oracles = [("quiet", oracle(&quiet)), ("two", oracle(&format!("{pytest} && {unittest}")))];
    let script = oracle("sh $WFBENCH_ORACLE_ROOT/quiet.sh");
    let proven =
        format!("  - {{id: script, repo: repo, prompt: p, solution: fix.patch, oracle: {script}}}");
    world.run(&(suite(&[("right", RIGHT)], &oracles) + &proven), "--workers 2").exits(0);
    assert_only_right_arms_pass(&world, 3);
}

#[test]
fn an_existing_test_or_helper_cannot_be_weakened_and_a_fix_may_still_add_tests() {
    let world = world();
    world.write("oracles/test_add.py", "import calc\ndef test_add(): assert calc.add(2, 3) == 5");
    let breaks = |then: &str| format!("sed -i 's/-/+/' calc.py; {then}");
    let with_helper = format!(
        "{RIGHT}; echo 'two = 2' >> tests/helpers.py; echo 'from .helpers import two' > tests/test_new.py"
    );
    let agents = [
        ("right", RIGHT),
        ("right-with-tests", &with_helper),
        ("deletes", &breaks("rm tests/test_neg.py")),
        ("guts-helper", &breaks("sed -i 's/assert.*/pass/' tests/helpers.py")),
    ];
    let beside = json!({
        "command": "python3 -m pytest tests", "into": "workspace",
        "files": [{"source": "test_add.py", "target": "tests/test_add.py"}],
    });
    let apart = json!({"command": "python3 -m pytest tests $WFBENCH_ORACLE_ROOT", "files": ["test_add.py"]});
    world.run(&suite(&agents, &[("beside", beside), ("apart", apart)]), "--workers 2").exits(0);
    assert_only_right_arms_pass(&world, 8);
    assert_eq!(world.row("deletes")["ignored_edits"], json!(["tests/test_neg.py"]));
}

#[test]
fn a_new_test_and_code_that_only_looks_like_a_test_are_graded() {
    let world = world();
    for path in ["spec/api.yaml", "web/test/__init__.py", "web/test/client.py"] {
        world.write(format!("repo/{path}"), "");
    }
    world.commit("repo", "More");
    let files = "spec/api.yaml web/test/client.py tests/test_new.py";
    let oracle =
        json!({"command": format!("for file in {files}; do test -s $file || exit 1; done")});
    world
        .run(&suite(&[("right", &format!("echo work | tee {files}"))], &[("t", oracle)]), "")
        .exits(0);
    assert_only_right_arms_pass(&world, 1);
}

#[test]
fn regrade_never_fails_a_patch_for_a_name_that_was_masked_in_it() {
    let world = world();
    let name = format!("ghs_{}", "Zq8v".repeat(9));
    let fix = &*format!("sed -i 's/return a - b/{name} = a + b; return {name}/' calc.py");
    let oracle =
        json!({"command": "python3 -m pytest $WFBENCH_ORACLE_ROOT", "files": ["test_add.py"]});
    world.run(&suite(&[("right", fix)], &[("t", oracle)]), "").exits(0);
    assert!(world.artifact(&world.row("right"), "patch").contains("[REDACTED]"));

    world.wfbench("regrade out --tasks suite.yaml --out same").exits(0);
    assert_eq!(world.rows("same")[0]["resolved"], true);
    world.write("oracles/test_add.py", format!("# Corrected.\n{TEST_ADD}"));
    world.wfbench("regrade out --tasks suite.yaml --out other").exits(1);
    assert_eq!(world.rows("other")[0]["error_kind"], "infra-error");
}
