//! A grader that cannot do its job is never an arm's failure.

use serde_json::{Value, json};

use super::{RIGHT, assert_only_right_arms_pass, calc, suite};
use crate::support::World;

fn statuses(world: &World) -> Vec<Value> {
    let checked = world.wfbench("check --tasks suite.yaml --json --repeats 1").exits(1).json();
    checked.as_array().unwrap().iter().map(|task| task["status"].clone()).collect()
}

#[test]
fn a_runner_that_was_never_installed_fails_no_arm() {
    let world = calc(&[]);
    let fixed = "grep -q 'a + b' calc.py";
    let tasks = [
        ("hidden-code", json!({"oracle": {"command": "no-such-runner -q || exit 1"}})),
        ("second", json!({"oracle": {"command": format!("{fixed} && phpunit")}})),
        ("verify", json!({"oracle": {"command": fixed}, "verify": "phpunit"})),
    ];
    let ran = world.run(&suite(&[("right", RIGHT)], &tasks), "").exits(1);
    ran.says("task hidden-code was left out").says("task verify was left out");
    assert_eq!(statuses(&world), ["grader-broken", "ok", "grader-broken"]);
    let row = world.row("right");
    assert_eq!(row["error_kind"], "infra-error");
    assert!(row["error_detail"].as_str().unwrap().contains("the oracle cannot find `phpunit`"));
}

#[test]
fn a_runner_that_goes_away_loses_cells_and_a_patch_that_removes_it_fails() {
    let world = calc(&[("start", "exec sh $1")]);
    world.write("tools/runner", "grep -q 'a + b' calc.py");
    let task = json!({"oracle": {"command": format!("sh start {}", world.path("tools/runner").display())}});
    let agents = [("right", RIGHT), ("removes", "rm start")];
    let suite = format!("sandbox: {{mounts: [tools]}}\n{}", suite(&agents, &[("t", task)]));
    world.run(&suite, "").exits(0);
    assert_eq!(world.row("removes")["error_kind"], "oracle-failed");

    world.sh("mv tools/runner kept; rm -r out");
    world.run(&suite, "").exits(1);
    assert_eq!(world.row("right")["error_kind"], "infra-error");
    world.sh("mv kept tools/runner");
    world.wfbench("resume out").exits(0);
    assert_eq!(world.row("right")["resolved"], true);
}

#[test]
fn a_label_that_no_finding_could_match_breaks_its_task() {
    let world = calc(&[("gone.py", "a\n")]);
    world.sh(&format!("cd repo; {RIGHT}; rm gone.py; git diff > ../r.patch; git checkout -q ."));
    let places =
        [("a", "calc.py", 2), ("b", "gone.py", 1), ("c", "b/calc.py", 2), ("d", "calc.py", 3)];
    let tasks = places.map(|(id, path, line)| {
        let label = json!({"id": "x", "severity": "high", "path": path, "line_start": line, "line_end": line, "category": "c"});
        world.write(format!("oracles/{id}.json"), json!({"schema_version": 1, "findings": [label]}).to_string());
        (id, json!({"review": {"patch": "r.patch", "labels": format!("{id}.json")}}))
    });
    world.write("suite.yaml", suite(&[("a", "true")], &tasks));
    assert_eq!(statuses(&world), ["ok", "ok", "grader-broken", "grader-broken"]);
}

#[test]
fn any_tool_that_a_command_starts_and_that_is_missing_fails_no_arm() {
    let world = calc(&[]);
    let fixed = "grep -q 'a + b' calc.py";
    let verify = |command: &str| json!({"oracle": {"command": fixed}, "verify": command});
    let checks =
        [("absent", "no-lint ."), ("negated", "! no-lint"), ("no", "false"), ("yes", fixed)];
    let checks = checks.map(|(name, command)| json!({"name": name, "command": command}));
    let tasks = [
        ("program", verify("timeout 60 no-lint .")),
        ("module", verify("python3 -m nolint.cli")),
        ("script", verify("./scripts/lint")),
        (
            "named",
            json!({"oracle": {"command": fixed}, "verify": "no-lint", "prompt": "Run no-lint."}),
        ),
        ("oracle", json!({"oracle": {"command": "PYTHONPATH=. python3 -m norunner"}})),
        ("late", verify(&format!("{fixed} && no-lint"))),
        ("checks", json!({"oracle": {"command": fixed}, "checks": checks})),
    ];
    let mut ran = world.run(&suite(&[("right", RIGHT)], &tasks), "").exits(1);
    for (id, _) in &tasks[..5] {
        ran = ran.says(&format!("task {id} was left out"));
    }
    let seen = world.rows("out").into_iter().map(|row| {
        (row["task"].as_str().unwrap().to_owned(), json!([row["error_kind"], row["checks"]]))
    });
    let expected =
        json!({"late": ["infra-error", {}], "checks": [null, {"no": false, "yes": true}]});
    assert_eq!(Value::Object(seen.collect()), expected);
}

#[test]
fn an_arm_fails_if_it_does_not_write_the_program_that_the_task_is_to_write() {
    let world = calc(&[]);
    let work = "echo pass > tool.py";
    world.sh(&format!(
        "cd repo; {work}; git add .; git diff HEAD > ../fix.patch; git reset -q --hard"
    ));
    let task = |key: &str, value: &str| json!({"oracle": {"command": "python3 -m tool"}, "verify": "python3 tool.py", key: value});
    let tasks =
        [("named", task("prompt", "Write tool.py.")), ("solved", task("solution", "fix.patch"))];
    world.run(&suite(&[("right", work), ("other", RIGHT)], &tasks), "--workers 2").exits(0);
    assert_only_right_arms_pass(&world, 4);
}
