//! What can be done with a finished sweep: audit it, grade it again, take its cells over.

use serde_json::{Value, json};

use crate::support::mock::{KEY, Mock, Reply, with_keys};
use crate::support::{FIX, Outcome, TASK, World, arms, suite_of};

fn finished() -> World {
    let world = World::with_task();
    world
        .run(
            &(arms(&[("a", FIX), ("b", "echo FIXED > state.txt; echo said"), ("c", "exit 1")])
                + TASK),
            "",
        )
        .exits(0);
    world
}

#[test]
fn audit_names_what_was_edited_removed_or_added() {
    let world = finished();
    for (damage, finding) in [
        (
            r#"sed -i '/"arm":"b"/s/"resolved":false/"resolved":true/' results.jsonl"#,
            "row fix/b/0 was edited",
        ),
        (r#"sed -i '/"arm":"b"/d' results.jsonl"#, "row fix/b/0 was removed"),
        (
            r#"grep '"arm":"a"' results.jsonl | sed 's/"run":0/"run":1/' > x; cat x >> results.jsonl"#,
            "row fix/a/1 was added",
        ),
        ("echo >> cells/fix/a/0/change.patch", "cells/fix/a/0/change.patch was edited"),
        ("rm cells/fix/a/0/transcript.jsonl", "cells/fix/a/0/transcript.jsonl was removed"),
        ("touch cells/fix/a/0/extra", "cells/fix/a/0/extra was added"),
        (r#"sed -i 's/"runs": 1/"runs": 2/' sweep.json"#, "sweep.json was edited"),
        ("for blob in inputs/blobs/*; do echo >> $blob; done", "inputs/blobs/"),
        (
            r#"sed -i 's/"resolved":false/"resolved":true/' journal.jsonl results.jsonl"#,
            "journal.jsonl:",
        ),
        ("rm journal.jsonl", "journal.jsonl"),
    ] {
        world.sh(&format!("rm -rf copy; cp -r out copy; cd copy; {damage}"));
        world.wfbench("audit copy").exits(1).says(finding);
    }
    world.sh("rm -r repo oracles cache out/report.*; sed -i 's/$/\\r/' out/results.jsonl");
    world.wfbench("audit out").exits(0);
}

#[test]
fn regrade_applies_a_corrected_oracle_to_the_saved_patches() {
    let world = finished();
    let before = world.read("out/results.jsonl");
    world.write("repo/state.txt", "moved on\n");
    world.commit("repo", "Later");
    world.write("oracles/check.sh", "grep -qx FIXED state.txt");
    let corrected =
        suite_of("exit 9", &["checks: [{name: spoke, command: grep -q said $WFBENCH_REPLY}]"]);
    world.write("new.yaml", &corrected);
    world.wfbench("regrade out --tasks new.yaml --out new").exits(0).says("graded again");

    let seen: Vec<Value> = world
        .rows("new")
        .iter()
        .map(|row| json!([row["error_kind"], row["checks"]["spoke"]]))
        .collect();
    assert_eq!(
        json!(seen),
        json!([["oracle-failed", false], [null, true], ["agent-error", false]])
    );
    assert_ne!(world.rows("new")[0]["binding_digest"], world.rows("out")[0]["binding_digest"]);
    assert_eq!(world.read("out/results.jsonl"), before);
    world.wfbench("audit new").exits(0);

    world.write("new.yaml", corrected.replace("check.sh\"", "check.sh\" | tail"));
    world
        .wfbench("regrade out --tasks new.yaml --out other")
        .exits(2)
        .says("passes on the untouched tree");
    world.write("new.yaml", corrected.replace("Make the", "Get the"));
    world
        .wfbench("regrade out --tasks new.yaml --out other")
        .exits(2)
        .says("drifted for fix: prompt");
}

#[test]
fn reuse_takes_an_unchanged_arms_cells_with_its_failures_and_nothing_else() {
    let world = finished();
    let suite = arms(&[
        ("a", "echo fixed >state.txt"),
        ("b", "echo FIXED > state.txt; echo said"),
        ("twin", "exit 1"),
        ("c", "exit 1"),
    ]) + TASK;
    let reused = |suite: &str, flags: &str| -> Vec<String> {
        world.write("new.yaml", suite);
        world.sh("rm -rf new");
        world
            .wfbench(&format!("run --tasks new.yaml --out new --reuse-results out {flags}"))
            .exits(0);
        world.wfbench("audit new").exits(0);
        let rows = world.rows("new").into_iter().filter(|row| row["reused"] == true);
        rows.map(|row| {
            format!("{}/{} {}", row["arm"], row["run"], row["error_kind"]).replace('"', "")
        })
        .collect()
    };
    assert_eq!(reused(&suite, "--runs 2"), ["b/0 oracle-failed", "c/0 agent-error"]);
    assert_eq!(reused(&suite, "--timeout 99"), [""; 0]);
    assert_eq!(reused(&(suite + "    verify: 'true'"), ""), [""; 0]);

    world.sh("sed -i 's/\"resolved\":false/\"resolved\":true/' out/results.jsonl");
    world
        .wfbench("run --tasks suite.yaml --out other --reuse-results out")
        .exits(2)
        .says("fails its audit");
}

#[test]
fn no_key_or_token_is_saved_and_resume_still_has_them() {
    let world = World::with_task();
    let leak = r#"echo "token=$WFBENCH_GATEWAY_TOKEN. $DEPLOY_TOKEN sk-ant-api03-made-up" | tee leak; echo fixed > state.txt"#;
    let mock =
        Mock::start(move |request| match (request.turn(), request.mentions("sk-ant-api03")) {
            (0, _) => Reply::call("shell", json!({"command": leak})),
            _ => Reply::text(format!("Your key is {KEY}")),
        });
    let secrets = "provider: {headers: {x-team: header-secret-1}}\nsandbox: {env: {DEPLOY_TOKEN: deploy-secret-1}}";
    let more = "    verify: cat leak\n    sandbox_copy: [late]";
    world.write(
        "suite.yaml",
        format!("agent: builtin\nmodel: claude-sonnet-4-6\n{secrets}{TASK}{more}"),
    );
    Outcome::of(mock.serve(&mut world.command("run --tasks suite.yaml --out out"))).exits(1);
    world.write("repo/late", "");
    Outcome::of(with_keys(&mut world.command("resume out"))).exits(0);

    assert!(mock.requests().last().unwrap().mentions("deploy-secret-1"));
    assert_eq!(
        world
            .sh(&format!("grep -rlE '{KEY}|header-secret|deploy-secret|sk-ant-api03' out || true")),
        ""
    );
    let row = world.row("baseline");
    for kind in ["patch", "transcript", "verify_output"] {
        assert!(
            world.artifact(&row, kind).contains("token=[REDACTED]. [REDACTED] [REDACTED]"),
            "{kind}"
        );
    }
    assert!(
        world
            .artifact(&row, "transcript")
            .lines()
            .all(|line| serde_json::from_str::<Value>(line).is_ok())
    );
}

#[test]
fn a_mounted_script_is_part_of_the_arm_that_runs_it() {
    let world = World::with_task();
    let script = world.write("tools/agent.sh", FIX);
    let suite = suite_of(&format!("sh {}", script.display()), &[]);
    let unready =
        "  - {id: late, repo: repo, prompt: p, sandbox_copy: [absent], oracle: {command: 'false'}}";
    world.run(&format!("sandbox: {{mounts: [tools]}}\n{suite}{unready}"), "").exits(1);
    world.write("tools/agent.sh", "true");
    world.wfbench("resume out").exits(2).says("arm baseline drifted");
    world
        .wfbench("run --tasks suite.yaml --out new --reuse-results out")
        .exits(1)
        .says("Took over 0");
}
