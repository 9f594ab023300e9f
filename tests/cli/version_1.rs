//! Files that release 1.0 wrote. Every later release must pass these tests with the files in
//! `tests/fixtures/v1` unchanged.

use serde_json::json;

use crate::support::World;

/// The fixtures, beside the repository that they were made from.
fn world() -> World {
    let world = World::new();
    world.sh(&format!("cp -r '{}/tests/fixtures/v1/.' .", env!("CARGO_MANIFEST_DIR")));
    world.sh("mkdir repo; cd repo; echo broken > state.txt; git init -qb main; git add .
        GIT_AUTHOR_DATE=2000-01-01T00:00Z GIT_COMMITTER_DATE=2000-01-01T00:00Z git commit -qm Start
        echo data > data");
    world
}

#[test]
fn the_suite_runs_under_its_lock_and_keeps_its_digests() {
    let world = world();
    world
        .wfbench("run --tasks suite.yaml --pins tasks.lock --candidate-overlay overlay --out out")
        .exits(0);
    let essence = |sweep| -> Vec<_> {
        let rows = world.rows(sweep).into_iter();
        rows.map(|row| {
            json!([row["resolved"], row["binding_digest"], row["candidate_overlay_digest"]])
        })
        .collect()
    };
    assert_eq!(essence("out"), essence("sweep"));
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
