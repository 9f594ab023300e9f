//! Suite files as people write and save them, and the configurations that they choose.

use crate::support::{TASK, World};

const FIXER: &str = "agent: {command: echo fixed > state.txt}\n";

/// Solves the task only if its instructions, links and imports included, say how.
const OBEDIENT: &str =
    "agent: {command: 'cat CLAUDE.md docs/* | grep -x fixed > state.txt || true'}\n";

fn solved(world: &World) -> Vec<(String, bool)> {
    let outcome =
        |row: serde_json::Value| (row["arm"].as_str().unwrap().to_owned(), row["resolved"] == true);
    world.rows("out").into_iter().map(outcome).collect()
}

#[test]
fn every_fault_is_reported_at_once_with_its_line_and_nothing_is_run() {
    let world = World::with_task();
    let suite = "\
agent: claude
model: sonnet
arms:
  guided:
    files: {CLAUDE.md: guide.md}
tasks:
  - id: fix
    repo: reop
    promt: Fix it.
    oracle: {files: [check.sh]}
";
    let outcome = world.run(suite, "--arms guidde").exits(2).says("--arms: unknown arm \"guidde\"");
    assert!(outcome.stderr.contains("did you mean `guided`?"));

    let outcome = world.run(suite, "").exits(2);
    let stderr = outcome.stderr.replace(world.path("").to_str().unwrap(), "");
    insta::assert_snapshot!(stderr, @"
    error[suite-invalid]: suite.yaml:1: agent: unknown value `claude`
      hint: did you mean `claude-code`?
    error[model-not-pinned]: suite.yaml:2: model: `sonnet` is a moving alias, which may mean another model tomorrow
      hint: give one model's full name, such as `claude-sonnet-4-6`
    error[suite-invalid]: suite.yaml:5: arms.guided.files.CLAUDE.md: guide.md does not exist
      hint: correct the path. A relative path starts at the suite file's folder
    error[suite-invalid]: suite.yaml:8: tasks[fix].repo: reop does not exist
      hint: did you mean `repo`?
    error[suite-invalid]: suite.yaml:9: tasks[fix].promt: unknown key `promt`
      hint: did you mean `prompt`?
    error[suite-invalid]: suite.yaml:10: tasks[fix].oracle: `command` is missing
      hint: give the command that runs the hidden tests
    For more, run `wfbench explain suite-invalid`.
    ");
    assert!(!world.path("out").exists());
}

#[test]
fn a_blank_moving_or_missing_model_is_refused_by_its_flag() {
    let (world, suite) = (World::with_task(), format!("agent: builtin\n{TASK}"));
    world.run(&suite, "--model gpt-5-latest").exits(2).says("--model: `gpt-5-latest` is a moving");
    world.run(&suite, "--model ' '").exits(2).says("--model: the model's name is blank");
    world.run(&suite, "").exits(2).says("no model is named").says("pass --model");
}

#[test]
fn a_suite_saved_on_windows_pins_the_same_tasks() {
    let world = World::with_task();
    let clean = format!("{FIXER}{TASK}    verify: |\n      test -f state.txt\n      true\n");
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    world.write("clean.yaml", &clean);
    world.write("windows.yaml", Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes)));
    world.wfbench("pin --tasks clean.yaml --out lock").exits(0);
    world.wfbench("run --tasks windows.yaml --pins lock --out out").exits(0);
    assert_eq!(world.row("baseline")["resolved"], true);
}

#[test]
fn paths_start_at_the_suite_file_or_at_home_wherever_the_command_runs() {
    let world = World::with_task();
    world.write("home/guide.md", "fixed\n");
    let task = TASK.replace("repo: repo", "repo: ../repo");
    world.write(
        "bench/suite.yaml",
        format!("{OBEDIENT}oracle_root: ../oracles\nfiles: {{CLAUDE.md: ~/guide.md}}{task}"),
    );
    world.wfbench("run --tasks bench/suite.yaml --out out").exits(0);
    assert_eq!(world.row("baseline")["resolved"], true);
}

#[test]
fn a_huge_file_is_refused_at_its_limit() {
    let world = World::new();
    world.sh("truncate -s 2G huge");
    world.wfbench("run --tasks huge").exits(2).says("huge is larger than the limit of 32 MiB");
    world.wfbench("gate huge --incumbent a --candidate b").exits(2).says("the limit of 1 GiB");
}

#[test]
fn a_name_that_is_spelt_two_ways_in_results_gets_a_warning() {
    let world = World::new();
    let row =
        |arm| format!("{{\"task\": \"t\", \"arm\": \"{arm}\", \"run\": 0, \"resolved\": true}}\n");
    world.write("results.jsonl", ["old", "Old"].map(row).concat());
    world
        .wfbench("report results.jsonl")
        .exits(0)
        .says("\"Old\" and \"old\" count as two different arms");
}

#[test]
fn expensive_tasks_run_only_when_asked_for() {
    let (world, suite) = (World::with_task(), format!("{FIXER}{TASK}    expensive: true\n"));
    world.run(&suite, "").exits(2).says("pass --include-expensive");
    world.run(&suite, "--include-expensive --runs 2").exits(0);
    assert_eq!(world.rows("out").len(), 2);
}

#[test]
fn each_arm_starts_from_the_configuration_that_it_chooses() {
    let world = World::with_task();
    world.write("repo/CLAUDE.md", "fixed\n");
    world.commit("repo", "Say how");
    world.sh("cd repo; git tag start; git rm -q CLAUDE.md");
    world.commit("repo", "Say nothing");
    world.write("repo/AGENTS.md", "@docs/how.md\n");
    world.write("repo/docs/how.md", "fixed\n");
    world.sh("ln -s AGENTS.md repo/CLAUDE.md");
    let arms = "ref: start
arms:
  none: {config_from: none}
  rev: {config_from: {rev: main}}
  task: {}
  worktree: {config_from: worktree}";
    world.run(&format!("{OBEDIENT}{arms}{TASK}"), "").exits(0);
    let expected = [("none", false), ("rev", false), ("task", true), ("worktree", true)];
    assert_eq!(solved(&world), expected.map(|(arm, solved)| (arm.to_owned(), solved)));
    let patch = world.artifact(&world.row("worktree"), "patch");
    assert_eq!(patch.matches("diff --git").count(), 1, "the configuration is no work: {patch}");
}

#[test]
fn compare_puts_the_working_tree_on_trial_against_a_revision() {
    let (world, suite) = (World::with_task(), format!("{OBEDIENT}{TASK}"));
    world.write("repo/CLAUDE.md", "fixed\n");
    world.run(&suite, "--compare mian").exits(2).says("\"mian\" is not a commit");
    world.run(&suite, "--compare main").exits(0);
    assert_eq!(solved(&world), [("baseline".into(), false), ("worktree".into(), true)]);
    let plan: serde_json::Value = serde_json::from_str(&world.read("out/sweep.json")).unwrap();
    assert_eq!(plan["gate"]["incumbent"], "baseline");
}

#[test]
fn the_schema_command_prints_a_json_schema() {
    let schema = World::new().wfbench("schema").exits(0).json();
    assert_eq!(schema["anyOf"][0]["required"][0], "tasks");
}
