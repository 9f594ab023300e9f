//! Tasks that are graded by `expect`: questions and documents.

use serde_json::{Value, json};

use crate::support::{World, arms};

const TASKS: &str = r#"
repo: repo
verify: test -e state.txt
checks: [{name: logs, command: 'test -e app.log || exit 77'}]
tasks:
  - id: ask
    repo: null
    prompt: When does the client retry?
    files: {docs: fixtures}
    expect:
      - reply: '(?i)status 429'
      - {name: styled, section: Style, command: exit 77}
  - id: write
    prompt: Write the report.
    files: {state.txt: fixtures/retry.txt}
    expect:
      - {name: written, command: 'grep -q 429 out/report.md'}
      - {name: linted, command: 'test -e out/report.md && ruff check'}
"#;

fn outcomes(world: &World, sweep: &str) -> Vec<String> {
    let outcome = |row: &Value| row["error_kind"].as_str().unwrap_or("solved").to_owned();
    world.rows(sweep).iter().map(outcome).collect()
}

#[test]
fn a_question_needs_no_patch_and_an_unknown_entry_leaves_saved_work_to_regrade() {
    let world = World::with_task();
    world.write("repo/.gitignore", "out/\n");
    world.commit("repo", "Ignore the output");
    world.write("fixtures/retry.txt", "It retries on Status 429.\n");
    let reads = "cat docs/retry.txt || { mkdir out; cp state.txt out/report.md; touch out/junk; }";
    let arms = arms(&[("guesses", "echo Never."), ("reads", reads)]);
    let suite = arms + &TASKS.replace("ruff", "no-such-linter");
    let ran = world.run(&suite, "").says("wfbench regrade out --tasks");
    assert!(ran.stdout.contains("2 not applicable"), "{ran:#?}");
    let failed = "expectation-failed";
    assert_eq!(outcomes(&world, "out"), [failed, "solved", failed, "expectation-unknown"]);

    let rows = world.rows("out");
    let waived = json!({"logs": "not_applicable", "styled": "not_applicable"});
    assert_eq!((&rows[1]["undecided_checks"], &rows[1]["diff_files"]), (&waived, &json!(0)));
    assert_eq!(rows[1]["task_base_sha"], Value::Null);
    assert_eq!(
        (&rows[3]["checks"], &rows[3]["diff_files"]),
        (&json!({"written": true}), &json!(1))
    );
    assert_eq!(rows[3]["error_detail"], "linted cannot find `no-such-linter`");
    world.wfbench("resume out");
    assert_eq!(world.rows("out"), rows, "saved work is not paid for again");
    world.wfbench("audit out").exits(0);
    world.wfbench("show out write/reads").exits(0).says("linted (unknown)");
    world.wfbench("export csv out").exits(0).says(",not_applicable,");
    world.wfbench("export swe-bench out --arm reads").says("graded by `expect`");
    world.wfbench("report out --format junit").exits(0).says("Checks passed");

    // The missing cell's known result counts, and so does the unknown one, apart.
    let report = world.wfbench("report out --format json").exits(0).json();
    let linted = json!({"passed": 0, "of": 0, "not_applicable": 0, "unknown": 1});
    assert_eq!(report["arms"][1]["checks"]["linted"], linted);
    let written = report["verdicts"][0]["checks"].as_array().unwrap().last().unwrap();
    assert_eq!((&written["name"], &written["change"]), (&json!("written"), &json!(100.0)));
    assert!(written["interval"]["low"].as_f64().unwrap() < 0.0);
    let [full, public] = ["", "--public"].map(|flag| world.wfbench(&format!("report out {flag}")));
    assert!(full.stdout.contains("status-429") && !public.exits(0).stdout.contains("status-429"));

    world.write("suite.yaml", suite.replace("no-such-linter check", "true"));
    world.wfbench("regrade out --tasks suite.yaml --out again").exits(0);
    assert_eq!(outcomes(&world, "again"), [failed, "solved", failed, "solved"]);

    // The sweep holds the task's files, and a lock binds them.
    world.wfbench("pin --tasks suite.yaml --out lock").exits(0).says("ask (no repository)");
    world.write("fixtures/retry.txt", "Edited.\n");
    world.wfbench("shell out ask/reads -- cat docs/retry.txt").exits(0).says("Status 429");
    world.wfbench("run --tasks suite.yaml --pins lock --out new").exits(2).says("files changed");
}

#[test]
fn check_tries_an_expect_on_an_idle_cell_and_on_the_solution() {
    let world = World::new();
    world.write("fix.patch", "--- /dev/null\n+++ b/a.md\n@@ -0,0 +1 @@\n+hello\n");
    let tasks = [
        ("vacuous", "expect: [reply: '.*', no_tool: Bash]"),
        ("restraint", "expect: [no_skill: pdf]"),
        ("unmet", "solution: fix.patch, expect: [command: grep -q bye a.md]"),
        ("met", "solution: fix.patch, expect: [command: grep -q hello a.md, reply: done]"),
        ("evaded", "solution: fix.patch, expect: [command: exit 77]"),
        ("broken", "expect: [command: no-such-linter a.md]"),
    ];
    let tasks = tasks.map(|(id, keys)| format!("  - {{id: {id}, prompt: Work., {keys}}}\n"));
    world.write("suite.yaml", format!("agent: {{command: 'true'}}\ntasks:\n{}", tasks.concat()));
    let checked = world.wfbench("check --tasks suite.yaml --repeats 1");
    let statuses =
        checked.stdout.lines().filter_map(|line| line.split_once(':')?.0.split_once(' '));
    let statuses = statuses.map(|(status, task)| format!("{} {status}", task.trim()));
    let statuses = Vec::from_iter(statuses);
    for expected in [
        "vacuous already-passing",
        "restraint ok",
        "unmet solution-fails",
        "met ok",
        "evaded solution-fails",
        "broken grader-broken",
    ] {
        assert!(statuses.iter().any(|it| it == expected), "{expected}: {checked:#?}");
    }

    let tools = "agent: {command: 'true'}\ntasks: [{id: t, prompt: p, expect: [no_tool: Bash]}]";
    world.run(tools, "").exits(2).says("reports no calls");
    let leaky = tools.replace("expect", "files: {all: .}, expect");
    world.run(&leaky, "").exits(2).says("which holds answers");
}
