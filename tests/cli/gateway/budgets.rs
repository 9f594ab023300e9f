//! Caps on a cell and on a sweep, held against an agent that ignores them.

use serde_json::json;

use super::{USUAL_USD, assert_usd, cases, run, world};
use crate::support::Outcome;
use crate::support::mock::{Mock, Reply, with_keys};

const GREEDY: &str = "fix; for turn in $(seq 200); do ask; done";

#[test]
fn a_cell_that_passes_its_money_cap_ends_one_request_later_at_most() {
    let (world, mock) = (world(GREEDY, ""), Mock::script([]));
    run(&world, &mock, &format!("--max-budget-usd {} --runs 2", 2.5 * USUAL_USD)).exits(0);
    assert_eq!(mock.requests().len(), 6);
    for row in world.rows("out") {
        assert_eq!(
            (&row["error_kind"], &row["resolved"]),
            (&json!("budget-exceeded"), &json!(false))
        );
        assert_usd(&row["cost_usd"], 3.0 * USUAL_USD);
    }
}

#[test]
fn a_burst_of_requests_overshoots_by_eight_at_most() {
    let world = world("for turn in $(seq 24); do ask & done; wait", "");
    let mock = Mock::start(|_| Reply::text("Slow.").delay(std::time::Duration::from_millis(500)));
    run(&world, &mock, "--max-budget-usd 0.001").exits(0);
    let served = mock.requests().len();
    assert!((1..=8).contains(&served), "{served}");
    assert_usd(&world.row("baseline")["cost_usd"], served as f64 * USUAL_USD);
}

#[test]
fn a_cell_may_take_exactly_its_turns() {
    let world = world(
        "for turn in $(seq $TURNS); do ask; done; fix",
        "arms: {within: {env: {TURNS: '3'}}, beyond: {env: {TURNS: '50'}}}",
    );
    let mock = Mock::script([]);
    run(&world, &mock, "--max-turns 3").exits(0);
    assert_eq!(mock.requests().len(), 6);
    assert_eq!(world.row("within")["resolved"], true);
    assert_eq!(world.row("beyond")["error_kind"], "budget-exceeded");
    assert_eq!(world.row("beyond")["num_turns"], 3);
}

#[test]
fn the_caps_cover_all_of_a_cells_steps() {
    let world = world("ask; ask; fix", "arms: {twice: {steps: [{}, {prompt: two}]}}");
    let mock = Mock::script([]);
    run(&world, &mock, "--max-turns 3").exits(0);
    assert_eq!(mock.requests().len(), 3);
    assert_eq!(world.row("twice")["error_kind"], "budget-exceeded");
}

#[test]
fn a_money_cap_is_refused_for_a_model_without_a_price() {
    for cap in ["--max-budget-usd", "--max-total-usd"] {
        let (world, mock) = (world(GREEDY, ""), Mock::script([]));
        run(&world, &mock, &format!("--model unheard-of {cap} 1")).exits(2).says("price-unknown");
        assert!(mock.requests().is_empty());
    }
}

#[test]
fn an_estimate_uses_up_a_cells_cap_but_does_not_fail_its_arm() {
    let world =
        world("fix; for turn in $(seq 200); do ask $CASE; done", &cases(&["main", "unpriced"]));
    let mock = Mock::start(|request| match request.model().as_str() {
        "main" => Reply::raw(200, json!({"type": "message"})),
        _ => Reply::text("Counted."),
    });
    run(&world, &mock, "--max-budget-usd 0.1").exits(1).says("has no price");
    // $0.07 for each answer without usage, and $0.021 for each without a price.
    assert_eq!(mock.requests().len(), 2 + 5);
    for row in world.rows("out") {
        assert_eq!((&row["error_kind"], &row["attempts"]), (&json!("session-error"), &json!(1)));
    }
}

#[test]
fn a_cap_buys_as_many_results_with_eight_workers_as_with_one() {
    let (world, mock) = (world("for turn in $(seq 6); do ask; done; fix", ""), Mock::script([]));
    let flags = format!("--runs 30 --workers 8 --max-total-usd {}", 38.5 * USUAL_USD);
    run(&world, &mock, &flags).exits(1).says("Some workers wait");
    assert_eq!((world.rows("out").len(), mock.requests().len()), (6, 39));
}

#[test]
fn an_unknown_cost_in_one_step_does_not_refill_the_cap_for_the_next() {
    let world = world("ask; ask; fix", "arms: {twice: {steps: [{}, {prompt: two}]}}");
    let mock = Mock::start(|request| match request.index {
        0 => Reply::raw(200, json!({"type": "message"})),
        _ => Reply::text("Counted."),
    });
    // The first answer counts as $0.07.
    run(&world, &mock, &format!("--max-budget-usd {}", 0.07 + 1.5 * USUAL_USD)).exits(1);
    assert_eq!(mock.requests().len(), 3);
}

#[test]
fn the_sweeps_money_cap_stops_it_and_holds_until_a_resume_raises_it() {
    let (world, mock) = (world("ask; ask; fix", ""), Mock::script([]));
    let resume =
        |flags: &str| Outcome::of(with_keys(&mut world.command(&format!("resume out {flags}"))));
    run(&world, &mock, &format!("--runs 3 --max-total-usd {}", 2.5 * USUAL_USD))
        .exits(1)
        .says("resume out --max-total-usd")
        .says("Go on with a higher cap");
    assert_eq!(mock.requests().len(), 3);
    assert_eq!(world.rows("out").len(), 1);

    resume("").exits(1);
    assert_eq!(mock.requests().len(), 3);

    resume("--max-total-usd 1").exits(0);
    let rows = world.rows("out");
    assert!(rows.len() == 3 && rows.iter().all(|row| row["resolved"] == true));
    assert_usd(&rows[1]["cost_usd"], 2.0 * USUAL_USD);
    assert_usd(&rows[1]["lost_cost_usd"], USUAL_USD);
}

#[test]
fn the_sweeps_time_cap_stops_it_resumably() {
    let world = world(r#"ask; grep -q Work /tmp/answer || sleep 600; fix"#, "");
    let may_work = std::sync::Arc::new(std::sync::OnceLock::new());
    let signal = may_work.clone();
    let mock = Mock::start(move |_| Reply::text(signal.get().unwrap_or(&"Wait.")));
    run(&world, &mock, "--runs 2 --max-runtime-seconds 2").exits(1).says("resume");

    may_work.set("Work.").unwrap();
    Outcome::of(with_keys(&mut world.command("resume out --max-runtime-seconds 600"))).exits(0);
    let rows = world.rows("out");
    assert!(rows.len() == 2 && rows.iter().all(|row| row["resolved"] == true));
}
