//! The conveniences of daily work: a default suite, `--only`, `tasks_from` and globs of skills.

use crate::support::{FIX, Outcome, TASK, World, arms};

fn tasks_of(outcome: Outcome) -> Vec<String> {
    let rows = outcome.exits(0).json();
    rows.as_array().unwrap().iter().map(|row| row["task"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_suite_in_the_repository_needs_no_flag_and_its_results_stay_out_of_git() {
    let world = World::with_task();
    let inside = |line: &str| Outcome::of(world.command(line).current_dir(world.path("repo/src")));
    world.write("repo/src/a", "");
    world.write("wfbench/suite.yaml", "outside: the repository");
    inside("check").exits(2).says("there is no wfbench/suite.yaml").says("--tasks");

    let task = |id: &str, more: &str| {
        format!(
            "  - {{id: {id}, prompt: Fix., oracle: {{command: sh {id}.sh, into: workspace, files: [{id}.sh]}}{more}}}\n"
        )
    };
    let tasks = task("fix-a", "")
        + &task("fix-b", "")
        + &task("add-c", "")
        + &task("big", ", expensive: true");
    for id in ["fix-a", "fix-b", "add-c", "big"] {
        world.write(format!("repo/wfbench/oracles/{id}.sh"), "grep -qx fixed state.txt\n");
    }
    let agent = format!("[ ! -e wfbench ] && {FIX}");
    world.write(
        "repo/wfbench/suite.yaml",
        format!("repo: ..\n{}tasks:\n{tasks}", arms(&[("a", &agent)])),
    );
    world.commit("repo", "Add a suite");

    assert_eq!(tasks_of(inside("check --json --repeats 1 --only add-c,fix-b")), ["fix-b", "add-c"]);
    inside("check --only fix-z").exits(2).says("no task's id matches").says("did you mean `fix-");
    inside("check --only 'b*'").exits(2).says("--include-expensive");
    inside("run --only 'fix-*' --out out").exits(0);
    let solved = world.rows("repo/src/out").into_iter().filter(|row| row["resolved"] == true);
    assert_eq!(Vec::from_iter(solved.map(|row| row["task"].clone())), ["fix-a", "fix-b"]);
    inside("report out").exits(0).says("--only picked 2 of the suite's 4 tasks");
    inside("audit out").exits(0);
    assert_eq!(world.sh("cd repo; git status --short"), "");
}

#[test]
fn imported_tasks_keep_their_own_paths_and_defaults_and_their_answers_stay_hidden() {
    let world = World::with_task();
    world.sh("mkdir repo/mined; mv oracles repo/mined");
    let defaults = "agent: builtin\nsetup: touch made\nsandbox: {env: {WORD: fixed}}\nlimits: {oracle_file: 1MiB}";
    world.write(
        "repo/mined/suite.yaml",
        format!("{defaults}{}", TASK.replace("repo: repo", "repo: ..")),
    );
    world.write(
        "repo/mined/oracles/check.sh",
        format!("grep -qx fixed state.txt #{}\n", "x".repeat(600_000)),
    );
    world.commit("repo", "Add a suite");
    for skill in ["one", "two"] {
        world.write(
            format!("skills/{skill}/SKILL.md"),
            format!("---\nname: {skill}\ndescription: Use it.\n---\n"),
        );
    }
    world.write("skills/README.md", "Not a skill.\n");
    let agent = "[ -e made -a ! -e mined ] && [ $(find . -name SKILL.md | wc -l) = 2 ] && echo $WORD >state.txt";
    let suite = format!(
        "tasks_from: [repo/mined/suite.yaml]\nskills: ['skills/*']\nchecks: [{{name: kept, command: 'true'}}]\n{}",
        arms(&[("a", agent)])
    );
    world.run(&suite, "").exits(0);
    let row = world.row("a");
    assert!(row["resolved"] == true && row["checks"]["kept"] == true, "{row:#}");
    world.wfbench("regrade out --tasks suite.yaml --out again").exits(0);
    assert_eq!(world.rows("again")[0]["resolved"], true);

    let refused = |suite: &str| world.run(suite, "--dry-run").exits(2);
    refused(&format!("{suite}{}", &TASK[1..])).says("has a task `fix`, and so has this file");
    refused(&suite.replace("repo/mined/", "")).says("leads back to a file that is being read");
    refused(&suite.replace("skills/*", "skills/x*"))
        .says("matches no folder that holds a SKILL.md");
    world.sh("sed -i s/prompt:/promt:/ repo/mined/suite.yaml");
    refused(&suite).says("repo/mined/suite.yaml:8").says("did you mean `prompt`?");
}
