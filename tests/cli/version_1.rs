//! Files that release 1.0 wrote. Every later release must pass these tests with the files in
//! `tests/fixtures/v1` unchanged.

use serde_json::{Value, json};

use crate::support::{Outcome, World};

/// The fixtures, beside the repository that they were made from.
fn world() -> World {
    let world = World::new();
    world.sh(&format!("cp -r '{}/tests/fixtures/v1/.' .", env!("CARGO_MANIFEST_DIR")));
    world.sh("mkdir repo; cd repo; echo broken > state.txt; git init -qb main; git add .
        GIT_AUTHOR_DATE=2000-01-01T00:00Z GIT_COMMITTER_DATE=2000-01-01T00:00Z git commit -qm Start
        echo data > data");
    world
}

/// Runs the binary with the world at the path that the fixtures recorded, where no other test sees it.
fn in_place(world: &World, line: &str) -> Outcome {
    const PLACE: &str = "/tmp/fixture";
    let mut bwrap = world.program("bwrap");
    bwrap.args(["--dev-bind", "/", "/", "--tmpfs", "/tmp", "--bind", ".", PLACE, "--chdir", PLACE]);
    bwrap.args(["--ro-bind", env!("CARGO_BIN_EXE_wfbench"), "/tmp/wfbench", "/tmp/wfbench"]);
    bwrap.env("HOME", format!("{PLACE}/home")).env("WFBENCH_CACHE_DIR", format!("{PLACE}/cache"));
    Outcome::of(bwrap.args(line.split(' ')))
}

/// Asserts that the sweep is whole, has kept the rows of `before`, and promotes by `tested`.
#[track_caller]
fn assert_finished(world: &World, sweep: &str, before: &[Value]) {
    let rows = world.rows(sweep);
    // A row may gain fields.
    let is_kept = |old: &Value| {
        let fields = old.as_object().unwrap();
        rows.iter().any(|row| fields.iter().all(|(name, value)| row[name] == *value))
    };
    assert!(rows.len() == 8 && before.iter().all(is_kept), "{rows:#?}");
    world.wfbench(&format!("audit {sweep}")).exits(0);
    let conclusion = world.wfbench(&format!("gate {sweep} --json")).exits(0).json();
    assert_eq!(conclusion["verdicts"][0]["policy"], "tested");
}

#[test]
fn a_half_finished_sweep_goes_on_under_the_rule_that_it_recorded() {
    let world = world();
    let before = world.rows("half-sweep");
    assert_eq!(before.len(), 3);
    in_place(&world, "resume half-sweep --max-total-usd 1").exits(0);
    assert_finished(&world, "half-sweep", &before);
}

#[test]
fn a_half_finished_evolution_goes_on_under_the_rule_that_it_recorded() {
    let world = world();
    let before = world.rows("half-evolution/gen-1/screen");
    assert_eq!(before.len(), 3);
    let line = "evolve --tasks two-tasks.yaml --holdout unseen --initial-overlay overlay \
                --out half-evolution --max-total-usd 1";
    in_place(&world, &format!("{line} --alpha 0.2")).exits(2).says("the gate's rule");
    in_place(&world, line).exits(0).says("Generation 1 is promoted");
    assert_finished(&world, "half-evolution/gen-1/screen", &before);
    assert_finished(&world, "half-evolution/gen-1/confirm", &[]);
}

#[test]
fn what_had_no_cap_may_spend_the_default_beyond_the_96_dollars_that_it_has_spent() {
    let (world, sweep) = (world(), "uncapped-evolution/gen-1/screen");
    in_place(&world, &format!("resume {sweep}")).exits(0);
    assert_eq!(world.rows(sweep).len(), 8);
    let line = "evolve --tasks dear.yaml --holdout unseen --initial-overlay overlay \
                --out uncapped-evolution";
    in_place(&world, line).exits(1).says("spent its --max-total-usd of 196");
    in_place(&world, &format!("{line} --max-total-usd none")).exits(0).says("is promoted");
}

/// Each row's grade, and the digests that do not depend on the machine's toolchains.
fn essence(world: &World, sweep: &str) -> Vec<Value> {
    let fields = ["resolved", "binding_digest", "arm_digest", "candidate_overlay_digest"];
    world.rows(sweep).iter().map(|row| json!(fields.map(|name| &row[name]))).collect()
}

#[test]
fn the_suite_runs_under_its_lock_and_keeps_its_digests() {
    let world = world();
    world
        .wfbench("run --tasks suite.yaml --pins tasks.lock --candidate-overlay overlay --out out")
        .exits(0);
    assert_eq!(essence(&world, "out"), essence(&world, "sweep"));
}

#[test]
fn an_arm_with_a_configuration_files_and_skills_keeps_its_digests() {
    let world = world();
    world.write("repo/.claude/CLAUDE.md", "Be brief.\n");
    world.wfbench("run --tasks configured.yaml --candidate-overlay overlay --out out").exits(0);
    assert_eq!(essence(&world, "out"), essence(&world, "configured"));
}

#[test]
fn the_sweep_folder_opens_for_every_command() {
    let world = world();
    world.wfbench("audit sweep").exits(0);
    for format in ["text", "md", "html", "json", "junit"] {
        world.wfbench(&format!("report sweep --format {format}")).exits(0).says("candidate");
    }
    world.wfbench("gate sweep --incumbent baseline --candidate candidate").exits(4);
    world.wfbench("regrade sweep --tasks suite.yaml --out again").exits(0);
    let grades = |sweep| -> Vec<_> {
        world
            .rows(sweep)
            .iter()
            .map(|row| json!([row["error_kind"], row["checks"], row["cost_usd"]]))
            .collect()
    };
    assert_eq!(grades("again"), grades("sweep"));
    world.wfbench("resume sweep").exits(0);
    world.wfbench("audit sweep").exits(0);
}

#[test]
fn a_sweep_of_version_1_can_be_rechecked() {
    let world = world();
    let recheck = world.wfbench("recheck configured --repo repo --out out").exits(0);
    recheck.says("The grading rules have changed").says("Arms, then and now");
    assert_eq!(essence(&world, "out"), essence(&world, "configured"));
}

#[test]
fn no_cell_that_the_old_rules_graded_is_taken_over() {
    let world = world();
    let line = "run --tasks suite.yaml --pins tasks.lock --candidate-overlay overlay --out out \
                --reuse-results sweep";
    world.wfbench(line).exits(0).says("Took over 0 of").says("older grading rules");
}

#[test]
fn a_file_from_a_newer_version_is_refused() {
    for (file, command) in [
        ("suite.yaml", "run --tasks suite.yaml --dry-run"),
        ("tasks.lock", "run --tasks suite.yaml --pins tasks.lock --dry-run"),
        ("sweep/sweep.json", "resume sweep"),
        ("sweep/results.jsonl", "report sweep"),
        (
            "sweep/results.jsonl",
            "gate sweep/results.jsonl --incumbent baseline --candidate candidate",
        ),
    ] {
        let world = world();
        world.sh(&format!(
            r#"sed -i -E 's/^version: 1/version: 2/; s/("schema_version": ?)1/\12/' {file}"#
        ));
        let refusal = world.wfbench(command).exits(2).stderr;
        assert!(refusal.to_lowercase().contains("upgrade"), "{file}: {refusal}");
    }
}
