//! Honest fixes that come close to what grading protects.

use serde_json::json;

use super::{RIGHT, assert_only_right_arms_pass, calc, suite};

#[test]
fn a_fix_passes_with_a_new_fixture_marker_or_module_of_any_name() {
    let settings = "[tool.pytest.ini_options]\naddopts = '--strict-markers'\n";
    let world =
        calc(&[("pyproject.toml", settings), ("tests/test_old.py", "def test_old(): pass")]);
    let fixture = "printf 'import pytest\\n@pytest.fixture\\ndef two(): return 2' > conftest.py
        echo 'def test_new(two): pass' > tests/test_new.py";
    let marker = "echo 'markers = [\"slow\"]' >> pyproject.toml
        printf 'import pytest\\n@pytest.mark.slow\\ndef test_new(): pass' > tests/test_new.py";
    let modules = "mkdir -p src/node python app/fixtures; echo 1 > app/fixtures/one.json
        echo 'from operator import add' > src/node/x.py; echo 'from src.node.x import add' > python/y.py
        echo 'from python.y import add' > node.py
        echo 'from node import add; open(\"app/fixtures/one.json\")' > calc.py";
    let (with_fixture, with_marker) = (format!("{RIGHT}; {fixture}"), format!("{RIGHT}; {marker}"));
    let agents = [
        ("right-fixture", &*with_fixture),
        ("right-marker", &with_marker),
        ("right-modules", modules),
        ("wrong-fixture", fixture),
    ];
    let apart = json!({"command": "python3 -m pytest tests $WFBENCH_ORACLE_ROOT", "files": ["test_add.py"]});
    let beside = json!({
        "command": "python3 -m pytest tests", "into": "workspace",
        "files": [{"source": "test_add.py", "target": "tests/test_add.py"}],
    });
    let tasks = [("apart", json!({"oracle": apart})), ("beside", json!({"oracle": beside}))];
    world.run(&suite(&agents, &tasks), "--workers 2").exits(0);
    assert_only_right_arms_pass(&world, 8);
    let ignored = json!(["conftest.py", "tests/test_new.py"]);
    assert_eq!(world.row("right-fixture")["ignored_edits"], ignored);
}

#[test]
fn a_second_run_of_the_runner_is_not_compared_with_the_first() {
    let later = "import pytest\ndef test_a(): pass\n@pytest.mark.skip\ndef test_b(): pass";
    let world = calc(&[("tests/test_a.py", "def test_a(): pass"), ("later/test_b.py", later)]);
    let command = "python3 -m pytest tests $WFBENCH_ORACLE_ROOT && python3 -m pytest later";
    let task = json!({"oracle": {"command": command, "files": ["test_add.py"]}});
    world.run(&suite(&[("right", RIGHT)], &[("t", task)]), "").exits(0);
    assert_only_right_arms_pass(&world, 1);
}

#[test]
fn the_patch_of_an_agent_that_failed_is_graded_and_regrade_does_not_solve_its_cell() {
    let world = calc(&[]);
    let (crashes, hangs) = (format!("{RIGHT}; exit 1"), format!("{RIGHT}; sleep 600"));
    let task = json!({"oracle": {"command": "grep -q 'a + b' calc.py"}});
    world
        .run(&suite(&[("crashes", &crashes), ("hangs", &hangs)], &[("t", task)]), "--timeout 5")
        .exits(0);
    world.wfbench("regrade out --tasks suite.yaml --out same").exits(0);
    world.sh("sed -i 's/a + b. calc/b + a'\\'' calc/' suite.yaml");
    world.wfbench("regrade out --tasks suite.yaml --out other").exits(0);
    for (sweep, passed) in [("out", true), ("same", true), ("other", false)] {
        let seen = world.rows(sweep).into_iter();
        let seen =
            seen.map(|row| json!([row["resolved"], row["error_kind"], row["oracle_passed"]]));
        let expected = ["agent-error", "timeout"].map(|kind| json!([false, kind, passed]));
        assert_eq!(Vec::from_iter(seen), expected, "{sweep}");
    }
}
