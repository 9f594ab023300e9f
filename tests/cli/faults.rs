//! Whose fault it was: decided by what the provider answered, never by what the agent printed.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::gateway::{USUAL_USD, assert_usd, notes, run, run_command, world};
use crate::support::mock::{KEY, Mock, Reply, with_keys};
use crate::support::{Outcome, World};

const HONEST: &str = r#"status=$(stream) && [ $status = 200 ] && fix"#;
/// Like a CLI that would retry for minutes.
const STUBBORN: &str = r#"until [ $(stream) = 200 ]; do sleep 0.05; done; fix"#;

fn resume(world: &World) -> Outcome {
    Outcome::of(with_keys(&mut world.command("resume out")))
}

/// A provider that gives `fault` until the returned function is called.
fn mendable(fault: Reply) -> (Mock, impl Fn()) {
    let mended = Arc::new(AtomicBool::new(false));
    let seen = mended.clone();
    let mock = Mock::start(move |_| match seen.load(Ordering::SeqCst) {
        true => Reply::text("Back."),
        false => fault.clone(),
    });
    (mock, move || mended.store(true, Ordering::SeqCst))
}

fn detail(row: &Value) -> &str {
    row["error_detail"].as_str().unwrap()
}

#[test]
fn a_refused_key_or_an_empty_account_stops_the_sweep_at_the_first_answer() {
    let no_quota = json!({"error": {"code": "insufficient_quota", "message": "Check your plan."}});
    for (fault, code) in [
        (Reply::error(401, &format!("invalid key {KEY}")), "key-refused"),
        (Reply::error(403, "not for this key"), "key-refused"),
        (Reply::error(402, "pay first"), "credit-exhausted"),
        (
            Reply::error(400, "Your credit balance is too low to access the API."),
            "credit-exhausted",
        ),
        (Reply::raw(429, no_quota), "credit-exhausted"),
        (Reply::error(404, "model: main"), "model-not-found"),
        (Reply::error(400, "main is not a valid model ID"), "model-not-found"),
    ] {
        let (world, (mock, mend)) = (world(STUBBORN, ""), mendable(fault));
        let outcome = run(&world, &mock, "--runs 2").exits(1).says(code);
        assert!(!outcome.stderr.contains(KEY));
        for said in [&outcome.stdout, &outcome.stderr] {
            assert_eq!(said.contains("wfbench resume"), code != "model-not-found", "{said}");
        }
        assert_eq!(mock.requests().len(), 1, "{code}");

        mend();
        resume(&world).exits(0);
        let rows = world.rows("out");
        assert!(rows.len() == 2 && rows.iter().all(|row| row["resolved"] == true), "{code}");
    }
}

#[test]
fn a_refused_key_also_stops_the_workers_that_are_not_asking() {
    let world = world("[ $WFBENCH_RUN = 0 ] && sleep 600; ask", "");
    let mock = Mock::start(|_| Reply::error(401, "no"));
    run(&world, &mock, "--runs 2 --workers 2").exits(1).says("key-refused");
}

#[test]
fn an_overlong_request_is_the_arms_fault() {
    for fault in [Reply::error(400, "prompt is too long"), Reply::error(413, "too large")] {
        let (world, mock) = (world(HONEST, ""), Mock::script([fault]));
        run(&world, &mock, "").exits(0);
        let row = world.row("baseline");
        assert_eq!((&row["error_kind"], &row["attempts"]), (&json!("agent-error"), &json!(1)));
    }
}

#[test]
fn an_agent_cannot_talk_its_failure_into_the_providers() {
    let world = world(
        r#"ask; ask not-for-us; ask no-such; ask 'Your credit balance is too low'
        echo 'API Error: 529 overloaded_error'; echo '401 invalid x-api-key' >&2; exit 1"#,
        "",
    );
    let mock = Mock::start(|request| match request.model().as_str() {
        "main" => Reply::text("Fine."),
        "not-for-us" => Reply::error(403, "not with this key"),
        "no-such" => Reply::error(404, "model: no-such"),
        model => Reply::error(400, &format!("bad model: {model}")),
    });
    run(&world, &mock, "").exits(0);
    assert_eq!(mock.requests().len(), 4);
    assert_eq!(world.row("baseline")["error_kind"], "agent-error");
}

#[test]
fn a_failure_that_the_agent_got_past_excuses_nothing() {
    let world = world("ask; ask; echo wrong > state.txt", "");
    let mock = Mock::start(|request| match request.index {
        0 => Reply::error(500, "hiccup"),
        _ => Reply::text("Fine."),
    });
    run(&world, &mock, "").exits(0);
    assert_eq!(world.row("baseline")["error_kind"], "oracle-failed");
}

#[test]
fn a_provider_failure_is_retried_and_its_spend_is_kept_apart() {
    let world = world(&format!("ask; {HONEST}"), "");
    let mock = Mock::start(|request| match request.index {
        1 => Reply::error(500, "broken"),
        _ => Reply::text("Fine."),
    });
    run(&world, &mock, "").exits(0);
    let row = world.row("baseline");
    assert_eq!((&row["resolved"], &row["attempts"]), (&json!(true), &json!(2)));
    assert_usd(&row["cost_usd"], 2.0 * USUAL_USD);
    assert_usd(&row["lost_cost_usd"], USUAL_USD);
}

#[test]
fn each_kind_of_provider_failure_leaves_the_cell_missing_even_if_the_agent_exits_well() {
    let broken = r#"data: {"type": "error", "error": {"type": "api_error", "message": "Broken"}}"#;
    for (fault, says) in [
        (Reply::error(500, "on fire"), "500: on fire"),
        (Reply::raw(502, "<html>\n\x1b[31mBad gateway</html>"), "Bad gateway"),
        (Reply::text("Lost.").cut(), "cut off"),
        (Reply::raw(200, "data: {\"type\": \"message_start\"}\n\n"), "ended early"),
        (Reply::raw(200, "<html>Sign in</html>"), "not in this API's format"),
        (Reply::raw(200, json!({"status": "ok"})), "not in this API's format"),
        (Reply::raw(200, broken), "Broken"),
    ] {
        let (world, mock) = (world("stream; true", ""), Mock::script([fault]));
        run(&world, &mock, "--retries 0").exits(1);
        let row = world.row("baseline");
        assert_eq!(row["error_kind"], "session-error", "{row:#}");
        assert!(detail(&row).contains(says) && !detail(&row).contains('\x1b'), "{row:#}");
    }
}

#[test]
fn a_provider_that_hangs_up_at_once_is_a_session_error() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let flags = format!("--retries 0 --base-url http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let world = world(HONEST, "");
    Outcome::of(&mut run_command(&world, &flags)).exits(1);
    assert!(detail(&world.row("baseline")).contains("no answer from"));
}

#[test]
fn a_lasting_failure_ends_each_attempt_early_and_resume_tries_again() {
    let (world, (mock, mend)) = (world(STUBBORN, ""), mendable(Reply::error(500, "down")));
    run(&world, &mock, "").exits(1);
    let row = world.row("baseline");
    assert_eq!((&row["error_kind"], &row["attempts"]), (&json!("session-error"), &json!(3)));
    assert!(mock.requests().len() <= 3 * 5);

    mend();
    resume(&world).exits(0);
    assert!(matches!(&world.rows("out")[..], [row] if row["resolved"] == true));
}

#[test]
fn a_streak_of_missing_cells_aborts_the_sweep_unless_that_is_turned_off() {
    for (flags, cells) in [("", 5), ("--outage-streak 2", 2), ("--outage-streak 0", 7)] {
        let (world, (mock, mend)) = (world(HONEST, ""), mendable(Reply::error(500, "down")));
        run(&world, &mock, &format!("--runs 7 --retries 0 {flags}")).exits(1);
        assert_eq!(mock.requests().len(), cells, "{flags}");
        mend();
        resume(&world).exits(0);
        assert_eq!(world.rows("out").len(), 7);
    }
}

#[test]
fn a_cell_with_a_result_breaks_the_streak() {
    let world = world(HONEST, "");
    let mock = Mock::start(|request| match request.index % 2 {
        0 => Reply::error(500, "down"),
        _ => Reply::text("Up."),
    });
    run(&world, &mock, "--runs 5 --retries 0 --outage-streak 2").exits(1);
    assert_eq!(world.rows("out").len(), 5);
}

#[test]
fn a_rate_limit_is_waited_out_unseen_and_off_the_cells_clock() {
    let world = world("ask >notes; fix", "");
    let mock = Mock::start(|request| match request.index {
        0 => Reply::error(529, "overloaded"),
        1 => Reply::error(429, "slow down").header("retry-after", 6),
        _ => Reply::text("Now."),
    });
    let started = Instant::now();
    run(&world, &mock, "--timeout 5 --max-turns 1").exits(0);
    assert!(started.elapsed() >= Duration::from_millis(6500));
    let row = world.row("baseline");
    assert_eq!(notes(&world, "baseline"), ["200"]);
    assert_eq!((&row["resolved"], &row["attempts"]), (&json!(true), &json!(1)));
    assert!(row["duration_s"].as_f64().unwrap() < 5.0);
}

#[test]
fn one_workers_rate_limit_holds_back_the_others() {
    const PAUSE: Duration = Duration::from_secs(4);
    let world = world("ask; ask; fix", "");
    let arrivals = Arc::new(Mutex::new(Vec::new()));
    let (log, both_asked) = (arrivals.clone(), std::sync::Barrier::new(2));
    // One worker is refused. The other is served a little later, and asks again at once.
    let mock = Mock::start(move |request| {
        if request.index < 2 {
            both_asked.wait();
        }
        log.lock().unwrap().push(Instant::now());
        match request.index {
            0 => Reply::error(429, "slow down").header("retry-after", PAUSE.as_secs()),
            1 => Reply::text("Served.").delay(PAUSE / 2),
            _ => Reply::text("Served."),
        }
    });
    run(&world, &mock, "--runs 2 --workers 2").exits(0);
    let arrivals = arrivals.lock().unwrap();
    assert_eq!(arrivals.len(), 5);
    assert!(arrivals[2] - arrivals[0] >= PAUSE);
}

#[test]
fn a_wait_that_is_too_long_is_an_outage_and_is_still_honoured() {
    let world = world(STUBBORN, "");
    let mock = Mock::script([Reply::error(429, "come back tomorrow").header("retry-after", 7200)]);
    run(&world, &mock, "--runs 2 --retries 0").exits(1);
    assert_eq!(mock.requests().len(), 1);
    let rows = world.rows("out");
    assert!(rows.iter().all(|row| row["error_kind"] == "session-error"));
    assert!(detail(&rows[0]).contains("come back tomorrow"));
}
