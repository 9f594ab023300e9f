//! A cost that is not known is null, and still counts against the caps.

use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use serde_json::json;

use super::{arm_for_each_dialect, run, run_command, world};
use crate::support::Outcome;
use crate::support::mock::{Mock, Reply, Usage, with_keys};

#[test]
fn zero_usage_and_a_cut_answer_are_unknown_in_every_dialect() {
    let world = world(r#"tell "$API" $WFBENCH_RUN; tell "$API" 9; fix"#, &arm_for_each_dialect());
    let mock = Mock::start(|request| match request.body["n"].as_u64().unwrap() {
        0 => Reply::text("Free?").usage(Usage::default()),
        1 => Reply::text("Lost.").cut(),
        _ => Reply::text("Counted."),
    });
    run(&world, &mock, "--runs 2").exits(0).says("Some costs are not known");
    let rows = world.rows("out");
    assert_eq!(rows.len(), 8);
    for row in rows {
        assert!(row["resolved"] == true && row["cost_usd"].is_null(), "{row:#}");
    }
}

#[test]
fn a_tier_that_only_the_request_names_is_charged_to_the_cap() {
    let script = r#"for turn in $(seq 20); do
        post /v1/responses '{"model": "main", "service_tier": "fast"}'; done; fix"#;
    let (world, mock) = (world(script, ""), Mock::script([]));
    // Each answer costs $0.019 at the standard price, and counts six times.
    run(&world, &mock, "--max-total-usd 0.2").exits(1).says("main@fast");
    assert_eq!(mock.requests().len(), 2);
}

#[test]
fn a_request_in_flight_at_a_kill_stays_on_the_bill_and_counts_against_the_cap() {
    let world = world("ask; fix", "");
    let (arrived, arrival) = mpsc::channel();
    let mock = Mock::start(move |request| {
        arrived.send(()).unwrap();
        Reply::text("Late.").delay(Duration::from_secs(if request.index == 0 { 600 } else { 0 }))
    });
    let mut command = run_command(&world, "--max-total-usd 0.05");
    let mut sweep = mock.serve(&mut command).stderr(Stdio::null()).spawn().unwrap();
    arrival.recv_timeout(Duration::from_secs(120)).unwrap();
    sweep.kill().unwrap();
    sweep.wait().unwrap();

    let resume =
        |flags: &str| Outcome::of(with_keys(&mut world.command(&format!("resume out {flags}"))));
    resume("").exits(1).says("--max-total-usd of $0.05");
    assert_eq!(mock.requests().len(), 1);
    resume("--max-total-usd 1").exits(0).says("Some costs are not known");
    let row = world.row("baseline");
    assert_eq!((&row["resolved"], &row["lost_cost_usd"]), (&json!(true), &json!(null)));
    world.wfbench("audit out").exits(0);
}
