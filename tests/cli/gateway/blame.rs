//! A provider that refuses or stalls at any point, in any dialect, fails no arm.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::json;

use super::{arm_for_each_dialect, cases, notes, run, world};
use crate::support::mock::{Mock, Reply};

#[test]
fn a_refusal_without_evidence_is_the_providers_even_after_an_answer() {
    // The first run is refused at once. The others are served, and then refused in their own way.
    let script = r#"[ $WFBENCH_RUN = 0 ] || tell "$API" 200
        [ $(tell "$API" $(echo 400 400 404 | cut -d' ' -f$((WFBENCH_RUN + 1)))) = 200 ] && fix"#;
    let world = world(script, &arm_for_each_dialect());
    let mock = Mock::start(|request| match request.body["n"].as_u64().unwrap() as u16 {
        200 => Reply::text("Fine."),
        status => Reply::error(status, "a reason that nobody has met"),
    });
    run(&world, &mock, "--runs 3 --retries 0 --outage-streak 0").exits(1);
    let rows = world.rows("out");
    assert_eq!(rows.len(), 12);
    for row in rows {
        let detail = row["error_detail"].as_str().unwrap();
        assert_eq!(row["error_kind"], "session-error", "{row:#}");
        assert!(detail.contains("nobody has met") && detail.contains("check the account"));
    }
}

#[test]
fn a_side_call_does_not_get_an_agent_past_the_failure_of_its_own_model() {
    let world = world("ask; ask small; exit 1", "");
    let mock = Mock::start(|request| match request.model().as_str() {
        "main" => Reply::error(500, "down"),
        _ => Reply::text("A title."),
    });
    run(&world, &mock, "--retries 0").exits(1);
    assert_eq!(world.row("baseline")["error_kind"], "session-error");
}

#[test]
fn a_request_that_the_provider_fails_does_not_use_up_the_last_turn() {
    // The agent gives up on its first request as soon as the answer has begun, and asks again.
    let script = "stream & until [ -s /tmp/answer ]; do sleep 0.02; done; ask";
    let mock = Mock::start(|_| Reply::text("Lost.").pause(Duration::from_secs(3)).cut());
    let world = world(script, "");
    run(&world, &mock, "--max-turns 1 --retries 0").exits(1);
    assert_eq!(world.row("baseline")["error_kind"], "session-error");
}

#[test]
fn a_timeout_is_the_arms_only_if_the_provider_kept_answering() {
    const STALL: Duration = Duration::from_secs(9);
    let arms = cases(&["before-the-head", "in-the-stream", "sleeps"]);
    let world = world("tell /v1/messages; sleep 600", &arms);
    let mock = Mock::start(|request| match request.body["case"].as_str().unwrap() {
        "before-the-head" => Reply::text("Late.").delay(STALL),
        "in-the-stream" => Reply::text("Late.").pause(STALL),
        _ => Reply::text("At once."),
    });
    run(&world, &mock, "--timeout 8 --retries 0 --workers 3").exits(1).says("was silent for");
    let kinds = Vec::from_iter(world.rows("out").into_iter().map(|row| row["error_kind"].clone()));
    assert_eq!(kinds, ["session-error", "session-error", "timeout"]);
}

#[test]
fn a_refusal_that_will_pass_is_waited_out_unseen() {
    let limit = json!({"code": "rate_limit_exceeded", "message": "Please try again in 300ms."});
    let failed = json!({"type": "response.failed", "response": {"error": limit}});
    let created = json!({"type": "response.created", "response": {"usage": null}});
    let no_capacity = json!({"error": {"code": "policy_capacity_unavailable"}});
    let refusals = [
        Reply::raw(200, format!("data: {created}\n\ndata: {failed}\n\n")),
        Reply::raw(402, json!({"error": {"code": 402}})).header("retry-after", 0),
        Reply::raw(503, no_capacity).header("retry-after-ms", 1),
    ];
    let world = world("tell /v1/responses >notes; grep -c failed /tmp/answer >>notes; fix", "");
    let mock = Mock::start(move |request| {
        refusals.get(request.index).cloned().unwrap_or_else(|| Reply::text("Now."))
    });
    run(&world, &mock, "").exits(0);
    assert_eq!(notes(&world, "baseline"), ["200", "0"]);
    let row = world.row("baseline");
    assert!(row["attempts"] == 1 && row["cost_usd"].is_number(), "{row:#}");
}

#[test]
fn a_sweep_that_crashed_leaves_the_estimate_alone() {
    static IS_BROKEN: AtomicBool = AtomicBool::new(false);
    let world = world("[ $(ask) = 200 ] && fix", "");
    let mock = Mock::start(|_| match IS_BROKEN.load(Ordering::SeqCst) {
        true => Reply::error(400, "prompt is too long"),
        false => Reply::text("Fine."),
    });
    for is_broken in [false, true] {
        IS_BROKEN.store(is_broken, Ordering::SeqCst);
        run(&world, &mock, "").exits(0);
        world.sh("rm -r out");
        run(&world, &mock, "--dry-run --runs 40").exits(0).says("Estimate: $1.00");
    }
}

/// Runs each script as an arm, and checks how its one attempt ends. The provider fails `down`, does
/// not know `absent`, and is late with `slow`.
fn assert_ends(model: Option<&str>, flags: &str, table: &[(&str, Option<&str>)]) {
    let names = Vec::from_iter((0..table.len()).map(|at| format!("case{at}")));
    let branches =
        names.iter().zip(table).map(|(name, (script, _))| format!("{name}) {script};; "));
    let script = format!(
        r#"long() {{ post /v1/messages "{{\"model\": \"$1\", \"system\": \"$(seq -s, 99)\"}}"; }}
        hasty() {{ post /v1/messages "{{\"model\": \"slow\", \"stream\": $1}}" -m 4; }}
        wrong() {{ echo wrong > state.txt; }}
        case $CASE in {} esac"#,
        String::from_iter(branches)
    );
    let world = world(&script, &cases(&Vec::from_iter(names.iter().map(String::as_str))));
    let named = model.map(|model| format!("model: {model}\n")).unwrap_or_default();
    world.write("suite.yaml", world.read("suite.yaml").replace("model: main\n", &named));
    let mock = Mock::start(|request| match request.model().as_str() {
        "down" => Reply::error(500, "down"),
        "absent" => Reply::error(404, "no such model"),
        "slow" if request.streams() => Reply::text("Late.").pause(Duration::from_secs(9)),
        "slow" => Reply::text("Late.").delay(Duration::from_secs(9)),
        _ if request.body["n"] == 500 => Reply::error(500, "down"),
        _ => Reply::text("Fine."),
    });
    run(&world, &mock, &format!("--retries 0 --outage-streak 0 --workers 4 {flags}"));
    for (name, (script, kind)) in names.iter().zip(table) {
        let row = world.row(name);
        assert_eq!(row["error_kind"].as_str(), *kind, "{script}: {}", row["error_detail"]);
    }
}

const LOST: Option<&str> = Some("session-error");
const WRONG: Option<&str> = Some("oracle-failed");

#[test]
fn whether_an_attempt_is_kept_does_not_depend_on_its_grade() {
    let table = [
        ("ask; fix; ask down", None),
        ("ask; wrong; ask down", WRONG),
        ("ask; wrong; for try in 1 2 3 4 5 6; do ask down; done", WRONG),
        ("ask; fix; tell /v1/messages 500", LOST),
        ("ask; wrong; tell /v1/messages 500", LOST),
        ("ask; ask down; exit 1", LOST),
        ("ask down; ask; exit 1", Some("agent-error")),
    ];
    assert_ends(Some("main"), "", &table);
}

#[test]
fn with_no_model_named_the_requests_show_which_is_the_agents_own() {
    let table = [
        ("ask down; ask small; exit 1", LOST),
        ("ask small; long down; ask small", LOST),
        ("ask small; long absent; exit 1", LOST),
        ("ask main; wrong; ask down", WRONG),
        ("ask down; long main; wrong", WRONG),
        ("ask main; ask absent; exit 1", Some("agent-error")),
    ];
    assert_ends(None, "", &table);
}

#[test]
fn a_stall_that_the_agent_gives_up_on_is_the_providers() {
    let table = [("hasty false && fix", LOST), ("hasty true; exit 0", LOST)];
    assert_ends(Some("slow"), "", &table);
}
