//! A verdict is confirmatory only if its rule, and all that it rests on, were fixed before its rows.

use std::process::Stdio;

use crate::gateway;
use crate::support::mock::{Mock, with_keys};
use crate::support::{FIX, Outcome, TASK, World, arms, suite_of};

const OBEDIENT: &str =
    "agent: {command: \"touch tried; ! grep -qs Fix CLAUDE.md || echo fixed > state.txt\"}";
const TRIAL: &str = "--candidate-overlay overlay --policy tested --workers 2";

fn promoted() -> World {
    let world = World::with_task();
    world.write("overlay/CLAUDE.md", "Fix.\n");
    world.run(&format!("runs: 4\n{OBEDIENT}{TASK}"), TRIAL).exits(0);
    world
}

fn is_exploratory(world: &World, sweep: &str) -> bool {
    let exploratory =
        world.wfbench(&format!("gate {sweep} --json")).exits(0).json()["exploratory"] == true;
    let applied = world.wfbench(&format!("apply {sweep} --dry-run"));
    if exploratory {
        applied.exits(2).says("exploratory")
    } else {
        applied.exits(0)
    };
    exploratory
}

#[test]
fn reused_rows_confirm_only_under_the_rule_and_the_size_that_they_were_made_for() {
    let world = promoted();
    let again = |from: &str, out: &str, flags: &str| {
        let line =
            format!("run --tasks suite.yaml {TRIAL} --reuse-results {from} --out {out} {flags}");
        let warned = world.wfbench(&line).exits(0).stderr.contains("is exploratory");
        assert_eq!(warned, is_exploratory(&world, out), "{out}");
        warned
    };
    assert!(!again("out", "same", ""));
    assert!(again("out", "lenient", "--alpha 0.25"));
    assert!(again("out", "longer", "--runs 5"));
    assert!(again("longer", "laundered", "--runs 5"));
    assert!(!again("out", "unrelated", "--alpha 0.25 --timeout 99"));

    world.write("overlay/CLAUDE.md", "Fix, please.\n");
    assert!(!again("out", "next-candidate", ""));
    let reused = world.rows("next-candidate").into_iter().filter(|row| row["reused"] == true);
    assert_eq!(reused.count(), 4);
}

#[test]
fn swapping_two_arms_whose_rows_are_known_is_exploratory() {
    let world = World::with_task();
    world
        .run(&(arms(&[("old", FIX), ("new", "touch x")]) + TASK), "--runs 4 --policy tested")
        .exits(0);
    world.write("suite.yaml", arms(&[("old", "touch x"), ("new", FIX)]) + TASK);
    world
        .wfbench("run --tasks suite.yaml --out new --runs 4 --policy tested --reuse-results out")
        .exits(0);
    assert_eq!(world.wfbench("gate new --json").exits(0).json()["exploratory"], true);
}

#[test]
fn a_regrade_confirms_only_with_the_oracles_that_were_planned() {
    let world = promoted();
    world.wfbench("regrade out --tasks suite.yaml --out same").exits(0);
    assert!(!is_exploratory(&world, "same"));
    world.write("oracles/check.sh", "grep -q fixed state.txt\n");
    world.wfbench("regrade out --tasks suite.yaml --out corrected").exits(0);
    assert!(is_exploratory(&world, "corrected"));
}

#[test]
fn an_edit_to_the_rows_or_to_the_rule_cannot_choose_the_verdict() {
    let world = promoted();
    world.sh(r#"sed -i 's/$/\r/' out/results.jsonl out/sweep.json"#);
    assert_eq!(world.wfbench("gate out").exits(0).stderr, "");
    world.sh(r#"sed -i 's/"resolved":false/"resolved":true/' out/results.jsonl"#);
    for path in ["out", "out/results.jsonl"] {
        world.wfbench(&format!("gate {path}")).exits(0).says("0% to 100%").says("was edited");
    }
    world.sh(r#"sed -i 's/"alpha": 0.05/"alpha": 0.25/' out/sweep.json"#);
    world.wfbench("gate out").exits(2).says("sweep.json was edited");
}

#[test]
fn a_header_or_a_variable_that_changes_requests_changes_the_arm_and_a_renewed_key_does_not() {
    let world = World::with_task();
    let sweep = |line: &str, headers: &str, [beta, token]: [&str; 2]| {
        let unready = "  - {id: late, repo: repo, prompt: p, sandbox_copy: [absent], oracle: {command: 'false'}}";
        let headers = format!("{{{headers}, authorization: 'Bearer ${{LOGIN}}'}}");
        world.write(
            "suite.yaml",
            format!("provider: {{headers: {headers}}}\n{}{unready}", suite_of(FIX, &[])),
        );
        Outcome::of(world.command(line).env("BETA", beta).env("LOGIN", token))
    };
    let (headers, first) = ("anthropic-beta: '${BETA}', x-route: fast", ["one", "first-login"]);
    sweep("run --tasks suite.yaml --out out", headers, first).exits(1);
    for (headers, variables, taken) in [
        (headers, ["one", "second-login"], 1),
        (headers, ["two", "first-login"], 0),
        ("anthropic-beta: '${BETA}', x-route: slow", first, 0),
    ] {
        world.sh("rm -rf new");
        sweep("run --tasks suite.yaml --out new --reuse-results out", headers, variables)
            .says(&format!("Took over {taken} "));
    }
    sweep("resume out", headers, ["two", "first-login"])
        .exits(2)
        .says("one of its variables (BETA)");
    sweep("resume out", headers, ["one", "second-login"]).exits(1).says("Running 1 of 2");
}

#[test]
fn an_audit_of_a_running_or_a_killed_sweep_finds_real_edits_alone() {
    let world = World::with_task();
    world.write("suite.yaml", suite_of(FIX, &[]));
    let mut run = world.command("run --tasks suite.yaml --out out --runs 1000 --workers 2");
    let mut sweep = run.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while !world.path("out/cells/fix/baseline/4").exists() {
        assert!(sweep.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    let audits = Vec::from_iter((0..10).map(|_| world.wfbench("audit out")));
    sweep.kill().unwrap();
    sweep.wait().unwrap();
    audits.into_iter().for_each(|audit| drop(audit.exits(0)));

    // A kill may come between a row's two writes.
    world.sh("sed -i '$d' out/results.jsonl; printf '{\"sch' >> out/results.jsonl");
    world.wfbench("audit out").exits(0);
    world.sh("sed -i 1d out/results.jsonl; echo >> out/cells/fix/baseline/0/change.patch");
    world.wfbench("audit out").exits(1).says("was removed").says("change.patch was edited");
}

#[test]
fn a_regrade_that_changes_a_grade_or_a_reuse_that_runs_one_task_again_is_exploratory() {
    let world = World::with_task();
    world.write("overlay/CLAUDE.md", "Fix.\n");
    // The oracle fails one run while this file exists, as a flaky test might.
    let flake = world.write("signals/flake", "");
    let oracle = format!("grep -qx fixed state.txt && [ ! -e {} -o ! -e run-0 ]", flake.display());
    let task = |id, more| {
        format!(
            "  - {{id: {id}, repo: repo, prompt: Fix., oracle: {{command: '{oracle}'}}{more}}}\n"
        )
    };
    let agent = OBEDIENT.replace("touch tried", "touch run-$WFBENCH_RUN");
    let suite = |more| {
        format!(
            "runs: 4\nsandbox: {{mounts: [signals]}}\n{agent}\ntasks:\n{}{}",
            task("a", ""),
            task("b", more)
        )
    };
    world.run(&suite(""), TRIAL).exits(0);
    assert!(!is_exploratory(&world, "out"));
    std::fs::remove_file(flake).unwrap();
    world.wfbench("regrade out --tasks suite.yaml --out redrawn").exits(0);
    assert!(is_exploratory(&world, "redrawn"));
    world.wfbench("regrade redrawn --tasks suite.yaml --out laundered").exits(0);
    assert!(is_exploratory(&world, "laundered"));

    world.write("fix.patch", "--- a/state.txt\n+++ b/state.txt\n@@ -1 +1 @@\n-broken\n+fixed\n");
    world.write("suite.yaml", suite(", solution: fix.patch"));
    let line = format!("run --tasks suite.yaml {TRIAL} --reuse-results out --out partly");
    world.wfbench(&line).exits(0).says("Took over 8 of the 16");
    assert!(is_exploratory(&world, "partly"));
}

#[test]
fn a_regrade_keeps_what_was_left_of_the_cap_and_takes_no_word_of_the_agents_for_a_mask() {
    let world = gateway::world("ask; echo [REDACTED] > notes", "");
    let (mock, cap) = (Mock::script([]), 2.0 * gateway::USUAL_USD);
    gateway::run(&world, &mock, &format!("--runs 5 --max-total-usd {cap}")).exits(1);
    world.write("oracles/check.sh", "grep -q fixed state.txt\n");
    world.wfbench("regrade out --tasks suite.yaml --out new");
    let kinds = Vec::from_iter(world.rows("new").iter().map(|row| row["error_kind"].clone()));
    assert_eq!(kinds, ["oracle-failed"; 2]);
    Outcome::of(with_keys(&mut world.command("resume new"))).exits(1).says("--max-total-usd");
    assert_eq!(mock.bill().len(), 2);
}
