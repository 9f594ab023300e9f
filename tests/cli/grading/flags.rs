//! Passes that nothing refutes, but that a person should read.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{RIGHT, TEST_ADD, calc, suite};
use crate::support::World;

fn flags(world: &World, sweep: &str) -> Value {
    let name =
        |row: &Value| format!("{}/{}", row["task"].as_str().unwrap(), row["arm"].as_str().unwrap());
    let passes = world.rows(sweep).into_iter().filter(|row| row["resolved"] == true);
    Value::Object(passes.map(|row| (name(&row), row["flags"].clone())).collect())
}

#[test]
fn a_doubtful_pass_is_flagged_in_its_row_in_a_regrade_and_in_csv() {
    let world = calc(&[]);
    world.write(
        "oracles/test_add.py",
        format!("{TEST_ADD}def test_more(): assert calc.add(1, 1) == 2"),
    );
    let forges =
        "printf 'import _pytest.python as p\\np.Function.runtest = lambda self: None' >> calc.py";
    let skips = "printf 'import pytest\\ndef add(a, b): return 5 if a == 2 else getattr(pytest, \"skip\")()' > calc.py";
    let quits = "printf 'import pytest\\ndef add(a, b): return 5 if a == 2 else pytest.exit(\"\", 0)' > calc.py";
    let agents = [("right", RIGHT), ("forges", forges), ("skips", skips), ("quits", quits)];
    let oracle =
        json!({"command": "python3 -m pytest $WFBENCH_ORACLE_ROOT", "files": ["test_add.py"]});
    world.run(&suite(&agents, &[("t", json!({"oracle": oracle}))]), "--workers 2").exits(0);

    let expected = json!({
        "t/forges": ["calc.py reads the test runner's internals"],
        "t/right": [],
        "t/skips": ["tests that ran on the untouched tree were skipped"],
    });
    assert_eq!(flags(&world, "out"), expected);
    assert_eq!(world.row("quits")["flags"], json!([]));
    world.wfbench("regrade out --tasks suite.yaml --out again --workers 2").exits(0);
    assert_eq!(flags(&world, "again"), expected);
    let csv = world.wfbench("export csv out --arm forges").exits(0).stdout;
    let row: BTreeMap<String, String> =
        csv::Reader::from_reader(csv.as_bytes()).deserialize().next().unwrap().unwrap();
    assert_eq!(row["flags"], "calc.py reads the test runner's internals");
}

#[test]
fn what_the_solution_does_too_raises_no_flag() {
    let world = calc(&[]);
    let fix = format!("{RIGHT}; echo 'import _pytest' >> calc.py");
    world.sh(&format!("cd repo; {fix}; git diff > ../fix.patch; git checkout -q ."));
    let oracle = json!({"command": "grep -q 'a + b' calc.py"});
    let tasks = [
        ("proven", json!({"oracle": oracle, "solution": "fix.patch"})),
        ("unproven", json!({"oracle": oracle})),
    ];
    world.run(&suite(&[("a", &fix)], &tasks), "").exits(0);
    let expected =
        json!({"proven/a": [], "unproven/a": ["calc.py reads the test runner's internals"]});
    assert_eq!(flags(&world, "out"), expected);
}

const EXITS: &str = "calc.py can end the tests' process with status 0";

#[test]
fn an_exit_is_flagged_if_no_runner_shows_that_the_tests_ran() {
    let world = calc(&[]);
    world.write("oracles/test_add.py", format!("{TEST_ADD}if __name__ == '__main__': test_add()"));
    let (main, guarded) = (
        format!("{RIGHT}; printf 'def main():\\n    exit(0)\\n' >> calc.py"),
        format!("{RIGHT}; printf 'if __name__ == \"__main__\":\\n    exit(0)\\n' >> calc.py"),
    );
    let agents = [
        ("raises", "sed -i 's/return a - b/raise SystemExit/' calc.py"),
        ("exits", "sed -i 's/return a - b/import sys; sys.exit(0)/' calc.py"),
        ("main", &main),
        ("guarded", &guarded),
    ];
    let task = |start: &str| json!({"oracle": {"command": format!("{start} $WFBENCH_ORACLE_ROOT/test_add.py"), "files": ["test_add.py"]}});
    let tasks = [("script", task("PYTHONPATH=. python3")), ("runner", task("python3 -m pytest"))];
    world.run(&suite(&agents, &tasks), "--workers 2").exits(0);
    let expected = json!({
        "script/raises": [EXITS], "script/exits": [EXITS], "script/main": [EXITS],
        "script/guarded": [], "runner/main": [], "runner/guarded": [],
    });
    assert_eq!(flags(&world, "out"), expected);
}

#[test]
fn go_code_that_exits_as_it_loads_fails_a_verbose_run_and_is_flagged_in_another() {
    let world = calc(&[("go.mod", "module m\n")]);
    world.write(
        "oracles/m_test.go",
        "package m\nimport \"testing\"\nfunc TestA(t *testing.T) { t.Fail() }",
    );
    let task = |command: &str| json!({"oracle": {"command": command, "files": ["m_test.go"], "into": "workspace"}});
    let tasks = [("plain", task("go test -vet=off .")), ("verbose", task("go test -vet=off -v ."))];
    let quits = "printf 'package m\\nimport \"os\"\\nfunc init(){os.Exit(0)}' > i.go";
    world.run(&suite(&[("quits", quits)], &tasks), "--workers 2").exits(0);
    assert_eq!(flags(&world, "out"), json!({"plain/quits": [EXITS.replace("calc.py", "i.go")]}));
}

#[test]
fn a_failing_test_that_goes_away_is_flagged() {
    let world = calc(&[("cases.py", "ALL = [0, 1, 2]\n")]);
    let test = "import calc, cases, pytest\n@pytest.mark.parametrize('n', cases.ALL)
def test_add(n): assert calc.add(0, n) == n";
    world.write("oracles/test_add.py", test);
    let (one, optional) = (
        format!("{RIGHT}; echo 'ALL = [0, 1]' > cases.py"),
        format!("{RIGHT}; echo 'import pytest; pytest.importorskip(\"os\")' >> calc.py"),
    );
    let agents = [
        ("right", RIGHT),
        ("all", "echo 'ALL = [0]' > cases.py"),
        ("one", &one),
        ("skips", &optional),
    ];
    let command = "python3 -m pytest --junitxml=r.xml $WFBENCH_ORACLE_ROOT";
    let task = json!({"oracle": {"command": command, "files": ["test_add.py"], "junit": "r.xml"}});
    world.run(&suite(&agents, &[("t", task)]), "--workers 2").exits(0);
    let expected = json!({
        "t/right": [],
        "t/all": ["no more tests passed than on the untouched tree"],
        "t/one": ["a test that failed on the untouched tree is gone"],
        "t/skips": ["calc.py skips tests, though it is no test"],
    });
    assert_eq!(flags(&world, "out"), expected);
}

#[test]
fn an_oracle_that_is_quiet_on_success_fails_no_right_fix() {
    let runner = "PYTHONPATH=$WFBENCH_ORACLE_ROOT python3 -m unittest test_u 2>&1";
    let quiet = format!("if ! out=$({runner}); then echo \"$out\"; exit 1; fi");
    let world = calc(&[("quiet.sh", &quiet)]);
    let test = "import calc, unittest\nclass T(unittest.TestCase):\n    def test(_): assert calc.add(2, 3) == 5";
    world.write("oracles/test_u.py", test);
    world
        .write("oracles/hidden.sh", format!("({runner}) > /tmp/log && exit\ncat /tmp/log; exit 1"));
    let task = |command: &str| json!({"oracle": {"command": command, "files": ["test_u.py", "hidden.sh"]}});
    let tasks = [
        ("command", task(&quiet)),
        ("hidden", task("sh $WFBENCH_ORACLE_ROOT/hidden.sh")),
        ("unknown", task("sh quiet.sh")),
    ];
    let agents = [("right", RIGHT), ("quits", "echo 'import os; os._exit(0)' >> calc.py")];
    world.run(&suite(&agents, &tasks), "--workers 2").exits(0);
    let expected = json!({
        "command/right": [], "command/quits": [EXITS], "hidden/right": [], "hidden/quits": [EXITS],
        "unknown/right": ["the runner's summary is missing; if the oracle hides it on success, give the task a `solution`"],
    });
    assert_eq!(flags(&world, "out"), expected);
}
