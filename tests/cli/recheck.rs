//! `recheck`: a stored sweep's arms, run again after the repository and the agent have moved on.

use serde_json::{Value, json};

use crate::support::World;

/// Solves a task if any of its files tells it how, or once the mounted `model` has learned how.
const AGENT: &str = "if grep -rqs --exclude-dir=.git 'Write fixed' . MODEL; then echo fixed; \
                     else echo wrong; fi > state.txt";

/// A repository with an instruction file, and a `model` that needs to be told.
fn world() -> (World, String) {
    let world = World::with_task();
    world.write("repo/AGENTS.md", "Do your best.\n");
    world.write("tools/model", "Untrained.\n");
    let first = world.commit("repo", "Instruct");
    (world, first)
}

/// `tasks` are ids, each with its `ref`.
fn write_suite(world: &World, top: &str, tasks: &[(&str, &str)]) {
    let tools = world.path("tools").display().to_string();
    let agent = Value::from(AGENT.replace("MODEL", &format!("{tools}/model")));
    let tasks = tasks.iter().map(|(id, rev)| {
        format!(
            "  - {{id: {id}, repo: repo, ref: '{rev}', prompt: 'Fix {id}.', oracle: {{command: \
             'sh \"$WFBENCH_ORACLE_ROOT/check.sh\" {id}', files: [check.sh]}}}}\n"
        )
    });
    let head = format!("agent: {{command: {agent}}}\nsandbox: {{mounts: [{tools}]}}\n{top}\n");
    world.write("suite.yaml", format!("{head}tasks:\n{}", String::from_iter(tasks)));
}

fn then_and_now(world: &World, sweep: &str) -> Value {
    world.wfbench(&format!("report {sweep} --format json")).exits(0).json()["recheck"].take()
}

/// By arm, for a sweep of one task and one run.
fn solved(world: &World, sweep: &str) -> Value {
    let cell = |row: &Value| (row["arm"].as_str().unwrap().to_owned(), row["resolved"].clone());
    world.rows(sweep).iter().map(cell).collect()
}

#[test]
fn an_applied_overlay_is_rechecked_on_new_tasks_until_the_agent_no_longer_needs_it() {
    let (world, _) = world();
    let top = "runs: 4\ngate: {policy: tested, quality_margin: 70, metric: diff_size}";
    let mirrored = format!("{top}\noverlay: {{mirrors: {{docs: [guide]}}}}");
    write_suite(&world, &mirrored, &[("old", "main")]);
    for file in ["AGENTS.md", "docs/how.md"] {
        world.write(format!("repo/overlay/{file}"), "Write fixed.\n");
    }
    world.wfbench("pin --tasks suite.yaml --out lock").exits(0);
    let run = "run --tasks suite.yaml --pins lock --candidate-overlay repo/overlay --out first";
    world.wfbench(run).exits(0).says("Promote candidate");

    // The new task's commit holds the change and the overlay's folder, and `main` has moved.
    world.wfbench("apply first").exits(0);
    let applied = world.commit("repo", "Apply");
    write_suite(&world, top, &[("old", "main"), ("new", &applied)]);
    let line = "recheck first --tasks suite.yaml --out second";
    world.wfbench(&format!("{line} --dry-run")).exits(0).says("the same as then: 1 of today's 2");
    world.wfbench(&format!("{line} --runs 3")).exits(0).says("The gain still holds");
    let rows = world.rows("second");
    assert!(rows.len() == 12 && rows.iter().all(|row| row["reused"] == false));
    assert!(rows.iter().all(|row| row["resolved"] == (row["arm"] == "candidate")), "{rows:#?}");
    world.wfbench("apply second").exits(0).says("already installed");

    // The suite has dropped its mirror. A commit from before the first sweep has no AGENTS.md.
    let (oldest, later) = (world.sh("git -C repo rev-parse main~2"), world.commit("repo", "Later"));
    write_suite(&world, top, &[("oldest", &oldest), ("later", &later)]);
    let line = "recheck second --tasks suite.yaml --runs 1";
    world.wfbench(&format!("{line} --dry-run")).exits(0).says("added   AGENTS.md (in 1 of 2");
    world.wfbench(&format!("{line} --only later --out later")).exits(0);
    assert_eq!(solved(&world, "later"), json!({"baseline": false, "candidate": true}));

    // A recheck needs neither the suite nor the sweeps before it, and nor does its report.
    world.write("tools/model", "Write fixed.\n");
    world.sh("rm -r first suite.yaml lock oracles; mv repo clone");
    world.wfbench("recheck second --out third").exits(2).says("--repo");
    let headline = "The gain is gone (on these tasks only): baseline now solves the tasks without";
    world.wfbench("recheck second --repo clone --out third").exits(0).says(headline);
    world.sh("rm -r second");
    for format in ["text", "md", "html"] {
        let report = world.wfbench(&format!("report third --format {format}")).exits(0);
        report.says(headline).says("no longer needs the change").says("Arms, then and now");
    }
    let both = then_and_now(&world, "third");
    let baseline = &both["figures"][0]["arms"][0];
    assert_eq!([&baseline["then"]["solve_rate"], &baseline["now"]["solve_rate"]], [0.0, 1.0]);
    assert_eq!(both["pairs"][0]["then"].as_array().unwrap().len(), 2);
    world.wfbench("audit third").exits(0);
    world.wfbench("gate third").exits(3);
}

#[test]
fn a_compared_configuration_comes_from_the_sweep_and_not_from_the_repository() {
    let (world, first) = world();
    write_suite(&world, "env: {MY_TOKEN: sk-first-0123456789abcdef}", &[("old", &first)]);
    world.write("repo/AGENTS.md", "See @docs/how.md\n");
    world.write("repo/docs/how.md", "Write fixed.\n");
    world.wfbench("run --tasks suite.yaml --compare HEAD --out then").exits(0);

    // The change is committed and then edited, and the token is renewed.
    world.write("repo/.claude/skills/later/SKILL.md", "Write fixed.\n");
    let later = world.commit("repo", "Apply, and add a skill");
    world.write("repo/docs/how.md", "Give up.\n");
    write_suite(&world, "env: {MY_TOKEN: sk-again-0123456789abcdef}", &[("new", &later)]);
    world.wfbench("recheck then --tasks suite.yaml --out now").exits(0);
    assert_eq!(solved(&world, "now"), json!({"baseline": false, "worktree": true}));
    assert!(!world.read("now/inputs/inputs.json").contains("sk-again"));

    world.sh("git clone -q --depth 1 \"file://$PWD/repo\" shallow; sed -i 's/repo: repo/repo: shallow/' suite.yaml");
    for (flags, why) in [
        ("--tasks suite.yaml", "holds no commit that the sweep ran"),
        ("--model claude-x-1", "no arm of the sweep names a model"),
        ("--arms worktre", "did you mean `worktree`"),
        ("--only new", "no task's id matches"),
    ] {
        world.wfbench(&format!("recheck then --dry-run {flags}")).exits(2).says(why);
    }
}

#[test]
fn no_task_hands_the_applied_change_to_the_incumbent() {
    let (world, first) = world();
    let suite = |keys: &str| {
        write_suite(&world, "arms: {a: {}, b: {}}", &[("old", &first)]);
        let suite = world.read("suite.yaml").replace("prompt:", &format!("{keys}, prompt:"));
        world.write("suite.yaml", suite);
    };
    suite("files: {AGENTS.md: repo/AGENTS.md}, sandbox_copy: [.claude]");
    world.write("repo/.claude/notes.md", "Untracked.\n");
    for file in ["AGENTS.md", ".claude/how.md"] {
        world.write(format!("overlay/{file}"), "Write fixed.\n");
    }
    let run =
        "run --tasks suite.yaml --candidate-overlay overlay --arms a b candidate_b --out then";
    world.wfbench(run).exits(0);
    world.wfbench("recheck then --arms a --dry-run").exits(2).says("name one of: candidate_b");

    // The sweep stored the task's `files`, so they can be put back. It did not store the asset.
    let line = "recheck then --tasks suite.yaml --arms b";
    world.sh("cp overlay/AGENTS.md repo; echo Edited. > repo/.claude/notes.md");
    world.wfbench(&format!("{line} --out now")).exits(0);
    assert_eq!(solved(&world, "now"), json!({"b": false, "candidate_b": true}));
    world.write("repo/.claude/how.md", "Write fixed. This was edited since.\n");
    world.wfbench(line).exits(2).says("gives b today's .claude/how.md through an asset");
    let forced = world.wfbench(&format!("{line} --dry-run --no-delivery-check")).exits(0);
    forced.says("may have the change of candidate_b");
    suite("files: {.claude: repo/.claude}");
    world.sh("cp overlay/.claude/how.md repo/.claude");
    world.wfbench(line).exits(2).says("gives b today's .claude/how.md through its `files`");
}

#[test]
fn no_recheck_of_an_evolution_runs_a_task_that_the_proposer_saw() {
    let (world, oldest) = world();
    let [taught, held, newest] = ["taught", "held", "newest"].map(|it| world.commit("repo", it));
    let top = "runs: 4\ngate: {policy: tested}";
    write_suite(&world, top, &[("taught", &taught), ("held", &held)]);
    world.write("overlay/AGENTS.md", "Write fixed.\n");
    let evolve = "evolve --tasks suite.yaml --initial-overlay overlay --generations 1 --out grown";
    world.wfbench(evolve).exits(0).says("is promoted");
    world.wfbench("recheck grown/gen-1/screen --dry-run").exits(2).says("saw every one");

    let tasks = [("older", &*oldest), ("taught", &taught), ("held", &held), ("newest", &newest)];
    write_suite(&world, top, &tasks);
    world.wfbench("recheck grown --tasks suite.yaml --runs 1 --alpha 0.2 --out again").exits(0);
    let tasks = then_and_now(&world, "again")["tasks"].take();
    assert_eq!(tasks["seen_by_proposer"], json!(["older", "taught"]));
    assert_eq!([&tasks["same"], &tasks["new"]], [&json!(["held"]), &json!(["newest"])]);

    // A recheck that is kept in the evolution's folder still has its own rule.
    world.sh("mkdir grown/kept; cp -r again grown/kept; cp -r grown/gen-1/confirm copied");
    world.wfbench("recheck grown/kept/again --only held --out third").exits(0);
    let plan: Value = serde_json::from_str(&world.read("third/sweep.json")).unwrap();
    assert_eq!(plan["gate"]["alpha"], 0.2);

    // The record outlives the evolution's folder, and no other id hides a task.
    world.sh("rm -r grown; sed -i 's/id: held/id: x/; s/id: taught/id: held/' suite.yaml");
    for sweep in ["again", "copied"] {
        let dry_run = world.wfbench(&format!("recheck {sweep} --tasks suite.yaml --dry-run"));
        dry_run.exits(0).says("the proposer saw them: older, held");
    }
}
