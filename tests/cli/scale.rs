//! Large jobs take other paths than small ones, and must give the same results. `benches/scaling`
//! measures their time and memory.

use serde_json::Value;

use crate::support::{FIX, TASK, World, arms, suite_of};

#[test]
fn long_output_is_saved_in_pieces_that_lose_nothing_and_split_no_secret() {
    let world = World::with_task();
    // The secret's two lines fall into different pieces. Then comes a long line of wide characters.
    let print = r#"yes | head -c 1048570; echo "$API_TOKEN"; yes € | tr -d '\n' | head -c 1200000"#;
    let check = r#"checks: [{name: whole, command: 'test $(wc -c <"$WFBENCH_REPLY") = 2248581'}]"#;
    let suite = suite_of(&format!("{FIX}; {print}; echo aside >&2"), &[check]);
    world
        .run(&format!("runs: 1\nenv: {{API_TOKEN: \"Zq8vLm3Xk2\\nWd7Rt5Yp9s\"}}\n{suite}"), "")
        .exits(0);

    let expected = format!("{}[REDACTED]\n{}", "y\n".repeat(524_285), "€".repeat(400_000));
    let row = world.row("baseline");
    let transcript = world.artifact(&row, "transcript");
    let events = transcript.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let pieces: Vec<Value> = events.filter(|event| event["type"] == "output").collect();
    let printed: String = pieces.iter().map(|piece| piece["text"].as_str().unwrap()).collect();
    assert!(pieces.len() > 2 && printed == format!("{expected}aside\n"));
    assert_eq!(row["checks"]["whole"], true);

    world.wfbench("audit out").exits(0);
    world.wfbench("export atif out --out atif").exits(0);
    let trajectory: Value = serde_json::from_str(&world.read("atif/fix/baseline/0.json")).unwrap();
    assert!(trajectory["steps"][1]["message"] == format!("{expected}\n\naside\n"));
    assert_eq!(trajectory["final_metrics"]["total_steps"], 2);
}

#[test]
fn a_large_file_whose_mode_alone_changed_is_graded_whole() {
    for backend in ["layers", "copy"] {
        let world = World::with_task();
        world.write("repo/run.sh", format!("#!/bin/sh\n{}echo ran\n", "# filler\n".repeat(1000)));
        world.commit("repo", "Add a script");
        world.write("oracles/check.sh", "test \"$(./run.sh)\" = ran\n");
        world.write("own.sh", world.read("repo/run.sh").replace("echo ran", "echo own"));
        let arms = arms(&[("plain", "chmod +x run.sh"), ("idle", "touch run.sh")])
            + "  own: {agent: {command: chmod +x run.sh}, files: {run.sh: own.sh}}\n";
        world.run(&format!("runs: 1\n{arms}{TASK}"), &format!("--workspace {backend}")).exits(0);

        assert_eq!(world.row("idle")["error_kind"], "no-work-produced");
        for row in ["plain", "own"].map(|arm| world.row(arm)) {
            let patch = "diff --git a/run.sh b/run.sh\nold mode 100644\nnew mode 100755\n";
            assert_eq!((&*world.artifact(&row, "patch"), &row["resolved"]), (patch, &true.into()));
        }
    }
}

#[test]
fn a_suite_in_its_repository_stores_each_hidden_path_once_and_resume_still_hides_it() {
    let world = World::with_task();
    let task = |number| {
        let patch = "--- a/state.txt\n+++ b/state.txt\n@@ -1 +1 @@\n-broken\n+fixed\n";
        world.write(format!("repo/bench/solutions/{number}.patch"), patch);
        format!(
            "- {{id: t{number}, prompt: p, solution: solutions/{number}.patch, \
             oracle: {{command: grep -q fixed state.txt}}}}\n"
        )
    };
    let agent = format!("agent: {{command: '! ls bench/solutions/*.patch && {FIX}'}}");
    let tasks: String = (0..3).map(task).collect();
    world.write("repo/bench/suite.yaml", format!("runs: 1\nrepo: ..\n{agent}\ntasks:\n{tasks}"));
    world.commit("repo", "Add the suite");
    world.wfbench("run --tasks repo/bench/suite.yaml --out out").exits(0);
    assert_eq!(
        world.read("out/inputs/inputs.json").matches("\"bench/solutions/1.patch").count(),
        1
    );

    world.sh("sed -i '2,$d' out/journal.jsonl; rm -r out/cells");
    world.wfbench("resume out").exits(0);
    let rows = world.rows("out");
    assert!(rows.len() == 3 && rows.iter().all(|row| row["resolved"] == true), "{rows:#?}");
}
