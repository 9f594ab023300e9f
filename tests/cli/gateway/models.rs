//! A cell is a result for its arm only if the arm's model did the work.

use serde_json::json;

use super::{assert_usd, run, world};
use crate::support::mock::{Mock, Reply};

const OPUS: &str = "claude-opus-5-6";
const HAIKU: &str = "claude-haiku-4-5";

fn answer_from(model: &str) -> Reply {
    Reply::raw(200, json!({"model": model, "usage": {"input_tokens": 1_000_000}}))
}

#[test]
fn a_dated_name_and_a_subagents_model_are_listed_and_change_nothing() {
    let world = world(&format!("ask {HAIKU}; ask; ask; ask {HAIKU}; fix"), "");
    let mock = Mock::start(|request| match request.model().as_str() {
        OPUS => answer_from("claude-opus-5-6-20261220"),
        model => answer_from(model),
    });
    run(&world, &mock, &format!("--model {OPUS}")).exits(0);
    let models = json!({
        HAIKU: {"asked": 2, "answered": 2},
        OPUS: {"asked": 2, "answered": 0},
        "claude-opus-5-6-20261220": {"asked": 0, "answered": 2},
    });
    let row = world.row("baseline");
    assert_eq!((&row["resolved"], &row["models"]), (&json!(true), &models));
}

#[test]
fn a_providers_fallback_loses_the_attempt_and_is_billed_at_its_own_price() {
    let world = world("fix; ask", "");
    let mock = Mock::start(|request| answer_from(if request.index == 0 { HAIKU } else { OPUS }));
    run(&world, &mock, &format!("--model {OPUS}")).exits(0);
    let row = world.row("baseline");
    assert_eq!((&row["resolved"], &row["attempts"]), (&json!(true), &json!(2)));
    assert_usd(&row["lost_cost_usd"], 1.0);
    assert_usd(&row["cost_usd"], 4.0);
}

#[test]
fn an_agent_that_changes_the_model_gives_no_result() {
    let script = format!("[ $WFBENCH_RUN = 0 ] || ask; ask {HAIKU}; fix");
    let world = world(&script, "");
    let refusal =
        json!({"type": "message", "stop_reason": "refusal", "usage": {"input_tokens": 9}});
    let mock = Mock::start(move |request| match request.model().as_str() {
        OPUS => Reply::raw(200, &refusal),
        model => answer_from(model),
    });
    run(&world, &mock, &format!("--model {OPUS} --runs 2 --retries 1"))
        .exits(1)
        .says(&format!("asked for {HAIKU} in the place of {OPUS}"))
        .says(&format!("went on with {HAIKU}"));
    for (row, attempts) in world.rows("out").iter().zip([1, 2]) {
        assert!(row["error_kind"] == "session-error" && row["attempts"] == attempts, "{row:#}");
    }
}
