//! Each real test runner, detected from the repository alone.

use super::History;
use crate::support::{World, tools};

/// Mines a history in which `sum` is first refactored with a test that already passes, and then
/// fixed. `code` and `tests` each hold the three versions of their file.
fn mine_sum(
    start: &[(&str, &str)],
    code: (&str, [&str; 3]),
    tests: (&str, [String; 3]),
    settings: &str,
) -> History {
    let version = |at: usize| [(code.0, code.1[at]), (tests.0, tests.1[at].as_str())];
    let history = History::new(&[start, &version(0)].concat());
    history.commit("Tidy sum", &version(1));
    history.commit("Fix negative sums", &version(2));
    if !settings.is_empty() {
        history.0.write("bench/suite.yaml", format!("agent: builtin\nmodel: m\n{settings}"));
    }
    history.mine("").exits(0).says("Mined 1 task from 3 commits");
    assert_eq!(history.tasks(), ["fix-negative-sums"]);
    assert_eq!(history.dropped(), ["already-passing Tidy sum", "no-parent Start"]);
    history
}

/// Three versions of a test file, each with one more case. `case` holds `NAME`, `ARGS` and `SUM`.
/// One case fails in every version.
fn versions(head: &str, case: &str) -> [String; 3] {
    let cases = [
        ("wrong", "1, 1", "3"),
        ("small", "1, 2", "3"),
        ("zero", "0, 0", "0"),
        ("negative", "-1, -2", "-3"),
    ];
    let cases = cases.map(|(name, args, sum)| {
        case.replace("NAME", name).replace("ARGS", args).replace("SUM", sum)
    });
    [2, 3, 4].map(|count| format!("{head}{}", cases[..count].concat()))
}

fn named(pattern: &str) -> Vec<Vec<String>> {
    vec![["negative", "small", "zero"].map(|name| pattern.replace("NAME", name)).into()]
}

const PYTHON: [&str; 3] = [
    "def add(a, b):\n    return abs(a + b)\n",
    "def add(a, b):\n    return abs(b + a)\n",
    "def add(a, b):\n    return a + b\n",
];

const JS: [&str; 3] = [
    "exports.add = (a, b) => Math.abs(a + b);\n",
    "exports.add = (a, b) => Math.abs(b + a);\n",
    "exports.add = (a, b) => a + b;\n",
];

#[test]
fn pytest_runs_in_a_shared_venv_with_the_project_installed_editable() {
    let pyproject = "[project]\nname = 'calc'\nversion = '1'\n[dependency-groups]\ntest = ['pytest']\n\
                     [build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'\n";
    let wheels = tools::wheels().display().to_string();
    let offline = format!(
        "sandbox: {{mounts: [{wheels}], env: {{PIP_NO_INDEX: '1', PIP_FIND_LINKS: {wheels}}}}}\n"
    );
    let tests =
        versions("from calc import add\n", "def test_NAME():\n    assert add(ARGS) == SUM\n");
    let history = mine_sum(
        &[("pyproject.toml", pyproject)],
        ("src/calc/__init__.py", PYTHON),
        ("tests/test_sum.py", tests),
        &offline,
    );
    assert_eq!(history.must_pass(), named("tests.test_sum.test_NAME"));
    assert_eq!(history.0.sh("find cache -name pyvenv.cfg -path '*dependencies*' | wc -l"), "1");
}

#[test]
fn unittest_needs_no_manifest() {
    let head = "import unittest\nfrom calc import add\nclass Sum(unittest.TestCase):\n";
    let case = "    def test_NAME(self):\n        with self.subTest():\n            self.assertEqual(add(ARGS), SUM)\n";
    let history =
        mine_sum(&[], ("calc.py", PYTHON), ("tests/test_sum.py", versions(head, case)), "");
    assert_eq!(history.must_pass(), named("test_sum.Sum.test_NAME"));
}

fn mine_js(script: &str, head: &str, case: &str, settings: &str) -> Vec<Vec<String>> {
    let package = format!(r#"{{"name": "calc", "scripts": {{"test": "{script}"}}}}"#);
    let tests = versions(&format!("{head}const {{ add }} = require('./sum.js');\n"), case);
    mine_sum(&[("package.json", &package)], ("sum.js", JS), ("sum.test.js", tests), settings)
        .must_pass()
}

const EXPECT: &str = "describe('sum', () => { it('NAME', () => expect(add(ARGS)).toBe(SUM)); });\n";

#[test]
fn jest_tests_are_named_by_file_and_titles() {
    // As in a test of a command-line parser.
    let head = "if (process.argv.length > 2) throw Error('unknown option');\n";
    assert_eq!(mine_js("jest --coverage", head, EXPECT, ""), named("sum.test.js.sum > NAME"));
}

#[test]
fn vitest_runs_once_rather_than_watching() {
    assert_eq!(mine_js("vitest --globals", "", EXPECT, ""), named("sum.test.js.sum > NAME"));
}

#[test]
fn node_test_reports_each_test() {
    let head = "const test = require('node:test'), assert = require('node:assert');\n";
    let case = "test('NAME', () => assert.equal(add(ARGS), SUM));\n";
    assert_eq!(mine_js("node --test", head, case, ""), named("node.NAME"));
}

#[test]
fn tape_tests_are_named_by_their_headings() {
    let modules = tools::node_modules().display().to_string();
    let settings = format!("sandbox: {{mounts: [{modules}], env: {{NODE_PATH: {modules}}}}}\n");
    let case = "require('tape')('NAME', t => { t.equal(add(ARGS), SUM); t.end(); });\n";
    assert_eq!(mine_js("tape *.test.js", "", case, &settings), named("tape.NAME"));
}

#[test]
fn go_grades_an_agent_whose_own_test_shares_a_name_with_a_hidden_one() {
    let code = ["a + b", "b + a"]
        .map(|sum| format!("package calc\nfunc Add(a, b int) int {{ return ({sum}) & 255 }}\n"));
    let fixed = "package calc\nfunc Add(a, b int) int { return a + b }\n";
    let case = "func Test_NAME(t *testing.T) { if Add(ARGS) != SUM { t.Fail() } }\n";
    let tests = versions("package calc\nimport \"testing\"\n", case);
    let start = [("go.mod", "module example.test/calc\ngo 1.19\n")];
    let history =
        mine_sum(&start, ("sum.go", [&code[0], &code[1], fixed]), ("sum_test.go", tests), "");
    assert_eq!(history.must_pass(), named("example.test/calc.Test_NAME"));

    let agent = r#"sed -i 's/ & 255//' sum.go
        printf 'package calc\nimport "testing"\nfunc Test_negative(t *testing.T) {}\n' > own_test.go"#;
    assert_eq!(history.solved_by(&[("honest", agent)]), ["honest"]);
}

#[test]
fn cargo_splices_inline_tests_into_the_agents_own_code() {
    let manifest =
        "[package]\nname = 'calc'\nedition = '2021'\n[[bench]]\nname = 'speed'\nharness = false\n";
    let library = |code: &str, tests: &str| {
        format!(
            "pub fn one() -> i8 {{ 1 }}\n{code}\n#[cfg(test)]\nmod tests {{\n#[test] fn one() {{ assert_eq!(super::one(), 1) }}\n{tests}}}\n"
        )
    };
    let history = History::new(&[
        (".gitignore", "target\nCargo.lock\n"),
        ("Cargo.toml", manifest),
        ("benches/speed.rs", "fn main() {}\n"),
        ("src/lib.rs", &library("", "")),
    ]);
    let again = "#[test] fn again() { assert_eq!(super::one(), 1) }\n";
    history.commit("Test more", &[("src/lib.rs", &library("", again))]);
    let negates = format!("{again}#[test] fn negates() {{ assert_eq!(super::negate(2), -2) }}\n");
    let negate = "/// Flips the sign.\npub fn negate(x: i8) -> i8 { -x }";
    history.commit("Add negation", &[("src/lib.rs", &library(negate, &negates))]);

    history.mine("").exits(0);
    assert_eq!(history.tasks(), ["add-negation"]);
    assert_eq!(history.dropped(), ["no-code Test more", "no-parent Start"]);
    assert_eq!(
        history.must_pass(),
        [["calc.tests::again", "calc.tests::negates", "calc.tests::one"]]
    );
    assert!(history.suite().contains("- `pub fn negate(x: i8) -> i8`\n        Flips the sign."));

    let own_test = "sed -i 's/^mod tests {/& #[test] fn negates() {}/' src/lib.rs";
    let agent = |body: &str| {
        format!("{own_test}; echo 'pub fn negate(x: i8) -> i8 {{ {body} }}' >> src/lib.rs")
    };
    assert_eq!(history.solved_by(&[("right", &agent("0 - x")), ("wrong", &agent("x"))]), ["right"]);
}

#[test]
fn tests_may_use_a_real_postgresql_that_the_suite_starts() {
    let test = |name: &str, sum: i8| {
        format!(
            "[ \"$(psql -h localhost -d postgres -Atq -f sum.sql -v n={sum})\" = {sum} ] # {name}\n"
        )
    };
    let history =
        History::new(&[("sum.sql", "select abs(:n);\n"), ("tests/sum.sh", &test("small", 3))]);
    let tests = test("small", 3) + &test("negative", -3);
    history.commit("Fix negative sums", &[("sum.sql", "select :n;\n"), ("tests/sum.sh", &tests)]);
    history.0.write(
        "bench/suite.yaml",
        "agent: builtin\nmodel: m\nservices:\n  - ready: pg_isready -h localhost\n    \
         start: cp -r ~/db /tmp/db && chmod 700 /tmp/db && exec postgres -D /tmp/db -k /tmp -F\n",
    );
    history.mine("--test 'sh -e tests/sum.sh' --setup 'initdb -N -A trust ~/db'").exits(0);
    assert_eq!(history.tasks(), ["fix-negative-sums"]);

    let agent = "psql -h localhost -d postgres -Atc \"select 'select :n;'\" > sum.sql";
    assert_eq!(history.solved_by(&[("asks", agent)]), ["asks"]);
}

const ROOT: &str = r#"{"workspaces": ["p/*"], "scripts": {"postinstall": "node setup.js",
    "test": "eslint . && npm test --workspaces"}, "devDependencies": {"tool": "file:tool.tgz"}}"#;
const CORE: &str = r#"{"name": "core", "version": "1.0.0", "main": "dist/index.js",
    "scripts": {"build": "mkdir -p dist && cp index.js dist", "test": "node --test"}}"#;
const APP: &str = r#"{"name": "app", "dependencies": {"core": "1.0.0"},
    "scripts": {"test": "mocha --bail --reporter dot"}}"#;

#[test]
fn mocha_grades_each_test_of_a_member_on_a_fresh_build_of_its_sibling() {
    let test = |cases: &str| {
        format!(
            "const {{ equal }} = require('assert'), {{ double }} = require('core');\n\
             describe('double', () => {{ it('is red', () => equal(1, 2));\n{cases} }});\n"
        )
    };
    let small = "it('small', () => equal(double(2), 4));";
    let history = History(World::new());
    // This dependency's install script fails.
    history.0.write(
        "package/package.json",
        r#"{"name": "tool", "version": "1.0.0", "scripts": {"install": "false"}}"#,
    );
    history.0.sh("mkdir repo; tar czf repo/tool.tgz package");
    history.commit(
        "Start",
        &[
            (".gitignore", "dist\nnode_modules\n"),
            ("package.json", ROOT),
            ("p/core/package.json", CORE),
            ("p/core/index.js", "exports.double = (n) => Math.abs(n) * 2;\n"),
            ("p/core/a.test.js", "require('node:test')('loads', () => { require('.') });\n"),
            ("p/app/package.json", APP),
            ("p/app/test/a.js", &test(small)),
        ],
    );
    history.commit(
        "Fix double() for negative numbers, which came back with the wrong sign in every app",
        &[
            ("p/core/index.js", "exports.double = (n) => n * 2;\n"),
            (
                "p/app/test/a.js",
                &test(&format!("{small} it('negative', () => equal(double(-2), -4));")),
            ),
        ],
    );
    history.mine("").exits(0);
    let names = [
        "p/app/test/a.js.double > negative",
        "p/app/test/a.js.double > small",
        "p/core/node.loads",
    ];
    assert_eq!(history.must_pass(), [names]);

    let fix = "sed -i 's/Math.abs//' p/core";
    let solved = history.solved_by(&[
        ("right", &format!("{fix}/index.js")),
        ("edits-output", &format!("{fix}/dist/index.js; echo > note")),
        ("exits", "echo 'process.exit(0)' >> p/core/index.js"),
    ]);
    assert_eq!(solved, ["right"]);
}
