//! A cost that is not known is null, and still counts against the caps.

use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use serde_json::json;

use super::{USUAL_USD, arm_for_each_dialect, assert_usd, run, run_command, world};
use crate::support::mock::{Mock, Reply, Usage, with_keys};
use crate::support::{Outcome, World};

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

#[test]
fn output_that_comes_whole_or_only_in_a_total_is_never_free() {
    let item = json!({"type": "function_call", "arguments": "ls"});
    let block = json!({"type": "tool_use", "input": {"command": "ls"}});
    let usage = json!({"input_tokens": 1000, "output_tokens": 0});
    let completed = |output| json!({"type": "response.completed", "response": {"output": output, "usage": usage}});
    let anthropic = vec![
        json!({"type": "message_start", "message": {"usage": usage}}),
        json!({"type": "content_block_start", "content_block": block}),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": usage}),
    ];
    let gemini = json!({
        "candidates": [{"finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 2, "totalTokenCount": 512},
    });
    let done = json!({"type": "response.output_item.done", "item": item});
    let answers =
        [anthropic, vec![done, completed(json!([]))], vec![completed(json!([item]))], vec![gemini]];
    let script = format!(
        "tell $(echo /v1/messages /v1/responses /v1/responses '{}' | cut -d' ' -f$((WFBENCH_RUN + 1))) $WFBENCH_RUN; fix",
        super::PATHS[3].1
    );
    let mock = Mock::start(move |request| {
        let events = &answers[request.body["n"].as_u64().unwrap() as usize];
        Reply::raw(200, String::from_iter(events.iter().map(|it| format!("data: {it}\n\n"))))
    });
    let world = world(&script, "");
    run(&world, &mock, "--runs 4").exits(0);
    for row in world.rows("out") {
        let output = (row["run"] == 3).then_some(502);
        assert_eq!(row["output_tokens"].as_u64(), output, "{row:#}");
        assert_eq!(row["cost_usd"].is_null(), output.is_none(), "{row:#}");
    }
}

#[test]
fn a_null_cost_keeps_its_known_part_and_its_cautious_charge() {
    let world = world("ask; [ $WFBENCH_RUN = 0 ] || ask unheard-of; fix", "");
    run(&world, &Mock::script([]), "--runs 2").exits(0);
    let rows = world.rows("out");
    assert_eq!(rows[0]["steps"][0]["usage"].get("partial_cost"), None);
    let partial = &rows[1]["steps"][0]["usage"]["partial_cost"];
    assert_usd(&partial["known_usd"], USUAL_USD);
    let estimate = (1000.0 * 10.0 + 2000.0 * 1.0 + 300.0 * 12.5 + 100.0 * 50.0) / 1e6;
    assert_usd(&partial["cautious_usd"], USUAL_USD + estimate);
    world.wfbench("audit out").exits(0);
}

#[test]
fn a_verdict_counts_what_is_known_of_a_null_cost() {
    let world = World::new();
    // The arm `old` costs 1 and `new` costs 0.5, but for one cell in twenty of the arm `partly`.
    let gate = |partly: &str, [known, cautious]: [f64; 2], flags: &str| {
        let row = |cell: u32, arm: &str, usd: f64| {
            let mut row = json!({"task": format!("t{}", cell % 2), "arm": arm, "run": cell / 2, "resolved": true});
            if arm == partly && cell.is_multiple_of(20) {
                let partial = json!({"known_usd": known, "cautious_usd": cautious});
                row["steps"] = json!([{"usage": {"requests": 2, "partial_cost": partial}}]);
            } else {
                row["cost_usd"] = json!(usd);
            }
            format!("{row}\n")
        };
        let rows = (0..100).flat_map(|cell| [row(cell, "old", 1.0), row(cell, "new", 0.5)]);
        world.write("rows.jsonl", String::from_iter(rows));
        world.wfbench(&format!("gate rows.jsonl --incumbent old --candidate new {flags}"))
    };
    let (tested, limited) = ("--policy tested", "--policy no-regression --max-cost-increase 0");
    // A cut stream in an ordinary cell.
    gate("new", [0.5, 1.5], tested).exits(0).says("cuts cost by 50%");
    gate("old", [0.0, 1.5], tested).exits(0).says("cuts cost by 50%");
    gate("new", [0.5, 1.5], limited).exits(0);
    gate("new", [20.5, 21.0], tested).exits(3).says("raises cost by 50%");
    gate("new", [20.5, 21.0], limited).exits(3);
    gate("new", [0.5, 21.0], tested).exits(4);
    gate("new", [0.5, 21.0], limited).exits(4);
}
