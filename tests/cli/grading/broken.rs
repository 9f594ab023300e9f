//! A grader that cannot do its job is never an arm's failure.

use serde_json::{Value, json};

use super::{RIGHT, calc, suite};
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
