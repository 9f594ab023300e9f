//! Every request is counted, and priced by its own model.

use std::time::Duration;

use serde_json::{Value, json};

use super::{USUAL_USD, assert_usd, cases, notes, run, run_command, world};
use crate::support::mock::{KEY, Mock, Reply, Usage};
use crate::support::{Outcome, TASK, World};

#[test]
fn all_four_dialects_are_metered_alike_streaming_or_not() {
    let world = world(
        r#"for stream in true false; do for path in messages responses chat/completions; do
            post /v1/$path "{ \"model\":\"main\",  \"stream\": $stream }"
        done; done >notes
        post /v1beta/models/main:generateContent '{}' >>notes
        post '/v1beta/models/main:streamGenerateContent?alt=sse' '{}' >>notes
        post /v1/messages/count_tokens '{"model": "main"}' >>notes; fix"#,
        "",
    );
    let mock = Mock::start(|_| Reply::text("Hello."));
    run(&world, &mock, "").exits(0);

    let row = world.row("baseline");
    assert_eq!(notes(&world, "baseline"), ["200"; 9]);
    assert_eq!(Usage::of_row(&row), mock.served());
    assert_eq!((&row["num_turns"], &row["resolved"]), (&json!(8), &json!(true)));
    // Only Anthropic's two answers have cache writes.
    assert_usd(&row["cost_usd"], 8.0 * USUAL_USD - 6.0 * 300.0 * 20.0 / 1e6);

    let requests = mock.requests();
    assert!(requests.iter().all(|request| request.key() == Some(KEY)));
    assert_eq!(requests[0].raw, r#"{ "model":"main",  "stream": true }"#);
    assert_eq!(requests[2].body["stream_options"]["include_usage"], true);
    assert_eq!(requests[5].raw, r#"{ "model":"main",  "stream": false }"#);
    assert_eq!(requests[7].path, "/v1beta/models/main:streamGenerateContent?alt=sse");
}

#[test]
fn each_request_is_priced_by_its_own_model_and_tier() {
    let world = world("ask; ask claude-haiku-4-5-20251001; ask gemini-3.1-pro-preview; fix", "");
    let long = Usage { input: 250_000, cache_read: 0, cache_write: 0, output: 1000 };
    let hour = json!({"usage": {"input_tokens": 0, "output_tokens": 0,
        "cache_creation_input_tokens": 1000, "cache_creation": {"ephemeral_1h_input_tokens": 400}}});
    let mock = Mock::start(move |request| match request.index {
        0 => Reply::text("Usual."),
        1 => Reply::raw(200, &hour),
        _ => Reply::text("Long.").usage(long),
    });
    run(&world, &mock, "").exits(0);
    let (haiku, gemini) = (600.0 * 1.25 + 400.0 * 2.0, 250_000.0 * 4.0 + 1000.0 * 18.0);
    assert_usd(&world.row("baseline")["cost_usd"], USUAL_USD + (haiku + gemini) / 1e6);
}

#[test]
fn an_unknown_price_makes_the_cost_null_and_keeps_the_tokens() {
    let world = world("ask; ask unheard-of; ask unheard-of; fix", "");
    let mock = Mock::script([]);
    let outcome = run(&world, &mock, "").exits(0);
    assert_eq!(outcome.stderr.matches("\"unheard-of\" has no price").count(), 1);
    assert_eq!(world.row("baseline")["cost_usd"], Value::Null);
    assert_eq!(Usage::of_row(&world.row("baseline")), mock.served());
}

#[test]
fn an_answer_without_usage_is_unknown_and_never_free() {
    let world = world(r#"ask; post /v1/chat/completions '{"model": "main"}'; fix"#, "");
    let mock = Mock::start(|request| match request.index {
        0 => Reply::text("Counted."),
        _ => Reply::raw(200, json!({"choices": [{"finish_reason": "stop"}]})),
    });
    run(&world, &mock, "").exits(0).says("reported no usage");
    let row = world.row("baseline");
    assert!(row["cost_usd"].is_null() && row["input_tokens"].is_null() && row["resolved"] == true);
}

#[test]
fn a_stream_arrives_as_it_is_sent_and_is_billed_in_full_after_a_hang_up() {
    let world = world(
        r#"rm -f /tmp/answer; stream & until [ -s /tmp/answer ]; do sleep 0.02; done
        kill $!; grep '^event' /tmp/answer >notes; fix"#,
        "",
    );
    let mock = Mock::start(|_| Reply::text("Slowly.").pause(Duration::from_secs(4)));
    run(&world, &mock, "").exits(0);
    assert_eq!(notes(&world, "baseline"), ["event: message_start"]);
    assert_eq!(Usage::of_row(&world.row("baseline")), Usage::USUAL);
}

#[test]
fn a_cut_stream_has_an_unknown_cost_and_is_no_turn() {
    let world = world("stream || stream; fix", "");
    let mock = Mock::start(|request| match request.index {
        0 => Reply::text("Lost.").cut(),
        _ => Reply::text("Again."),
    });
    run(&world, &mock, "").exits(0);
    let row = world.row("baseline");
    assert!(row["cost_usd"].is_null() && row["output_tokens"].is_null(), "{row:#}");
    assert_eq!((&row["num_turns"], &row["resolved"]), (&json!(1), &json!(true)));
}

#[test]
fn the_scripted_model_drives_the_builtin_agent_without_a_key() {
    let world = World::with_task();
    let fix = json!({"tool": "shell", "input": {"command": "echo fixed > state.txt"}});
    let conversation =
        json!({"when": {"contains": ["Really fix it."]}, "turns": [{"calls": [fix]}]});
    world.write("script.json", json!({"conversations": [conversation]}).to_string());
    world.write("guide.md", "Really fix it.\n");
    let arms = "arms: {plain: {}, guided: {files: {CLAUDE.md: guide.md}}}";
    let suite = format!("agent: builtin\nscript: script.json\nruns: 1\n{arms}{}", TASK);
    world.write("suite.yaml", suite);
    Outcome::of(&mut run_command(&world, "")).exits(0);
    assert_eq!(world.row("plain")["error_kind"], "no-work-produced");
    assert_eq!(world.row("guided")["resolved"], true);
    assert_eq!(world.row("guided")["reached_model"]["CLAUDE.md"], true);
}

#[test]
fn a_rate_that_the_suite_leaves_out_is_inherited_or_unknown() {
    let prices = "{claude-sonnet-4-6: {input: 1, output: 2}, own: {input: 1, output: 2}}";
    let world = world("ask; fix", "arms: {bundled: {model: claude-sonnet-4-6}, own: {model: own}}");
    world.sh(&format!("sed -i 's/^prices: .*/prices: {prices}/' suite.yaml"));
    run(&world, &Mock::script([]), "").exits(0).says("\"own\" has no `cache_read` price");
    let inherited = 1000.0 + 2000.0 * 0.3 + 300.0 * 3.75 + 100.0 * 2.0;
    assert_usd(&world.row("bundled")["cost_usd"], inherited / 1e6);
    assert_eq!(world.row("own")["cost_usd"], Value::Null);
}

#[test]
fn what_an_answer_says_of_its_own_price_is_followed() {
    let million = |more: Value| {
        let mut usage = json!({"input_tokens": 1_000_000, "prompt_tokens": 1_000_000});
        usage.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        json!({"usage": usage})
    };
    let refusal = |category: &str| {
        let mut answer = million(json!({}));
        answer["stop_reason"] = json!("refusal");
        answer["stop_details"] = json!({"category": category});
        answer
    };
    let own_key =
        json!({"cost": 0.5, "is_byok": true, "cost_details": {"upstream_inference_cost": 2}});
    let table = [
        ("us", million(json!({"inference_geo": "us"})), 4.4),
        ("fast", million(json!({"speed": "fast"})), 8.0),
        ("cyber", refusal("cyber"), 0.0),
        ("bio", refusal("bio"), 4.0),
        ("chat-billed", million(json!({"cost": 1.25})), 1.25),
        ("chat-own-key", million(own_key), 2.5),
        ("chat-cached", million(json!({"cache_read_input_tokens": 1_000_000})), 0.2),
    ];
    let script =
        "case $CASE in chat*) tell /v1/chat/completions;; *) tell /v1/messages;; esac; fix";
    let (world, answers) = (world(script, &cases(&table.each_ref().map(|it| it.0))), table.clone());
    let mock = Mock::start(move |request| {
        Reply::raw(200, &answers.iter().find(|it| request.body["case"] == it.0).unwrap().1)
    });
    run(&world, &mock, "--model claude-opus-5-6").exits(0);
    for (arm, _, usd) in table {
        assert_usd(&world.row(arm)["cost_usd"], usd);
    }
}
