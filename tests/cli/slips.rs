//! Small slips of a user or a shell, which must not change or cut a sweep in silence.

use std::process::Stdio;

use crate::support::{FIX, Outcome, TASK, World, arms, suite_of};

#[test]
fn a_hash_in_the_middle_of_a_prompt_or_a_quotation_is_never_taken_for_a_comment() {
    let world = World::with_task();
    for (line, is_cut) in [
        ("prompt: Fix issue #12: add subtracts", true),
        ("prompt: Skip the lines that start with # in the parser", true),
        ("prompt: Fix it. #12 has more.", true),
        ("prompt: Fix.\n    verify: grep \"a #b\" state.txt", true),
        ("prompt: Fix it. # An easy one", false),
        ("prompt: Fix it  # an easy one", false),
        ("prompt: 'Fix issue #12' #easy", false),
        ("prompt: Port it to C#\n    verify: make test #don't skip", false),
    ] {
        let suite = suite_of(FIX, &[]).replace("prompt: Make the state fixed.", line);
        let outcome = world.run(&suite, "--dry-run");
        if is_cut {
            outcome.exits(2).says("put quotes around the whole text")
        } else {
            outcome.exits(0)
        };
    }
}

#[test]
fn a_comment_in_a_json_file_is_refused_at_its_line() {
    let world = World::with_task();
    let suite = format!("agent: builtin\nmodel: claude-sonnet-4-6\nmcp: .mcp.json{TASK}");
    for comment in ["// \"--verbose\",", "/* old */", "//"] {
        let args = format!("[\"http://x/*\",\n{comment}\n\"--read-only\"]");
        world.write(
            ".mcp.json",
            format!(r#"{{"mcpServers": {{"db": {{"command": "db", "args": {args}}}}}}}"#),
        );
        world.run(&suite, "--dry-run").exits(2).says(".mcp.json:2: JSON has no comments");
    }
}

#[test]
fn a_metric_that_names_no_check_is_refused_before_any_spend() {
    let world = World::with_task();
    let suite = arms(&[("a", FIX), ("b", "true")])
        + TASK
        + "    checks: [{name: no-print, command: 'true'}]";
    world.run(&suite, "--metric check:noprint").exits(2).says("checks are: no-print");
    assert!(!world.path("out").exists());
}

#[test]
fn a_sweep_under_nohup_outlives_its_terminal() {
    let world = World::with_task();
    let wait = world.write("signals/wait", "");
    let agent = format!("while [ -e {} ]; do sleep .05; done; {FIX}", wait.display());
    world.write("suite.yaml", format!("sandbox: {{mounts: [signals]}}\n{}", suite_of(&agent, &[])));
    let script = r#"nohup "$0" run --tasks suite.yaml --out out --runs 2 &
        until grep -qs started out/journal.jsonl; do kill -0 $!; sleep .05; done
        kill -HUP $!; rm signals/wait; wait $!"#;
    Outcome::of(world.program("sh").args(["-ec", script, env!("CARGO_BIN_EXE_wfbench")])).exits(0);
    assert_eq!(world.rows("out").len(), 2);
}

#[test]
fn runs_that_start_together_each_get_a_folder() {
    let world = World::with_task();
    world.write("suite.yaml", suite_of(FIX, &[]));
    let start = |_| {
        let mut run = world.command("run --tasks suite.yaml");
        run.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    for run in [(); 3].map(start) {
        Outcome::from(run.wait_with_output().unwrap()).exits(0);
    }
    assert_eq!(world.sh("ls results/wfbench-*/report.md | wc -l"), "3");
}

#[test]
fn a_limit_in_percent_may_carry_its_sign() {
    let world = World::with_task();
    let suite = arms(&[("a", FIX), ("b", "true")]) + "gate: {max_cost_increase: 50 %}" + TASK;
    world.run(&suite, "").exits(0);
    assert!(world.read("out/sweep.json").contains("\"max_cost_increase\": 50.0"));
}
