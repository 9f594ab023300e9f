//! `wfbench gate`, on rows such as another harness would write.

use serde_json::{Value, json};

use crate::support::World;

/// Ten tasks. An arm is its name, the runs of each task that it solves, and its cost.
fn results(runs: u32, arms: &[(&str, u32, f64)]) -> String {
    let mut lines = String::new();
    for (task, run) in (0..10).flat_map(|task| (0..runs).map(move |run| (task, run))) {
        for (arm, solved, cost) in arms {
            let row = json!({"task": format!("t{task}"), "arm": arm, "run": run, "model": "m",
                "resolved": run < *solved, "error_kind": null, "cost_usd": cost, "num_turns": 10.0 / cost});
            lines += &format!("{row}\n");
        }
    }
    lines
}

fn world(runs: u32, arms: &[(&str, u32, f64)]) -> World {
    let world = World::new();
    world.write("r.jsonl", results(runs, arms));
    world
}

fn gist(json: Value) -> Value {
    assert!(json["reasons"][0].is_string(), "{json:#}");
    json!([json["decision"], json["settled"]])
}

#[test]
fn each_decision_has_its_exit_code() {
    let world = world(5, &[("old", 2, 1.0), ("new arm", 5, 1.0), ("same", 2, 1.0)]);
    for (arms, code, decision) in [
        ("--incumbent old --candidate 'new arm'", 0, "promote"),
        ("--incumbent 'new arm' --candidate old", 3, "keep_incumbent"),
        ("--incumbent old --candidate same", 4, "insufficient_evidence"),
        ("--incumbent old --candidate same --policy no-regression", 0, "promote"),
        ("--incumbent old", 0, "promote"),
        ("--incumbent same --policy thresholds --promotion-min-runs 6", 4, "insufficient_evidence"),
    ] {
        let json = world.wfbench(&format!("gate r.jsonl {arms} --json")).exits(code).json();
        assert_eq!(gist(json), json!([decision, true]), "{arms}");
    }
}

#[test]
fn the_verdict_reads_as_plain_text() {
    let world = world(5, &[("old", 5, 1.0), ("new", 5, 0.5)]);
    let outcome = world.wfbench("gate r.jsonl --incumbent old").exits(0);
    insta::assert_snapshot!(outcome.stdout, @"
    Promote new over old (exploratory): it cuts cost by 50%, and is shown to lose less than 10 points of solve rate.

    Solve rate          100% → 100%        0.0 points  (-9.6 to +9.6 points)
    Cost               $1.00 → $0.50           -50.0%  (-50.0 to -50.0%)
    Cost per solve     $1.00 → $0.50           -50.0%  (-50.0 to -50.0%)
    In brackets: 95% intervals for these tasks.

    - The candidate cuts cost by 50%, a saving that noise does not explain.
    - The solve rate goes from 100.0% to 100.0%, which shows neither a gain nor a loss.
    - The candidate may lose up to 7.4 points of solve rate (a one-sided bound), which is within the margin of 10.
    - This verdict is exploratory: no sweep fixed its rule beforehand.

    Decision: promote
    ");
}

#[test]
fn a_change_that_is_not_shown_to_be_real_is_put_down_to_noise() {
    let world = world(1, &[("old", 5, 1.0), ("new", 5, 2.0)]);
    world.sh("head -n 2 r.jsonl > pair.jsonl");
    let outcome = world.wfbench("gate pair.jsonl --incumbent old").exits(4);
    outcome.says("raises cost by 100%, but noise could explain that.");
}

#[test]
fn another_metric_takes_the_place_of_cost() {
    let world = world(5, &[("old", 5, 1.0), ("new", 5, 2.0)]);
    world.wfbench("gate r.jsonl --incumbent old").exits(3);
    world.wfbench("gate r.jsonl --incumbent old --metric num_turns").exits(0).says("cuts turns");
    world
        .wfbench("gate r.jsonl --incumbent old --metric duration_s")
        .exits(4)
        .says("no duration_s");
}

#[test]
fn planned_runs_make_it_an_interim_look() {
    let look = |solved, code| {
        let world = world(2, &[("old", 0, 1.0), ("new", solved, 1.0)]);
        gist(
            world
                .wfbench("gate r.jsonl --incumbent old --planned-runs 10 --json")
                .exits(code)
                .json(),
        )
    };
    assert_eq!(look(2, 0), json!(["promote", true]));
    assert_eq!(look(1, 4), json!(["insufficient_evidence", false]));
}

#[test]
fn input_that_cannot_be_judged_exits_2_with_its_cause() {
    let rows = results(2, &[("old", 1, 1.0), ("new", 1, 1.0)]);
    let world = World::new();
    for (content, flags, cause) in [
        ("\n", "--candidate new", "holds no rows"),
        (&*rows.repeat(2), "--candidate new", "duplicate cell: task \"t0\", arm \"old\", run 0"),
        (&rows, "--candidate nwe", "the arms are \"new\", \"old\""),
        (&rows, "--candidate old", "both the incumbent and a candidate"),
        (&rows, "--planned-runs 1", "hold 2 runs"),
        (&rows, "--stop-early", "--planned-runs"),
        (&rows, "--quality-margin -1", "points from 0"),
        (&rows, "--metric joy", "check:NAME"),
        (&rows, "--metric check:joy", "no row has that check"),
        (&rows, "--policy tested --promotion-min-runs 2", "--policy thresholds"),
    ] {
        world.write("r.jsonl", content);
        world.wfbench(&format!("gate r.jsonl --incumbent old {flags}")).exits(2).says(cause);
    }
}
