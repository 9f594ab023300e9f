//! Sessions on a real socket, with the scripted model behind them.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::dialect::{Dialect, Meter};
use super::*;
use crate::model::codes;
use crate::model::context::Sighting;
use crate::model::row::CellId;
use crate::model::usage::Charge;

const MODEL: &str = "claude-sonnet-4-6";
const SCRIPT: &str = r#"{"version": 1, "conversations": [
    {"when": {"task": ["other"]}, "turns": [{"say": "another task"}]},
    {"when": {"run": [1], "lacks": ["Be \"brief\""]}, "turns": [{"say": "second run"}]},
    {"when": {"contains": ["Be \"brief\""]}, "turns": [
        {"say": "Looking.", "calls": [{"tool": "shell", "input": {"command": "ls"}}]},
        {"say": "Fixed.", "thinking_tokens": 1000}]}]}"#;

struct Fixture {
    gateway: Gateway,
    folder: TempDir,
}

impl Fixture {
    fn new(total_usd: Option<f64>) -> Self {
        let gateway =
            Gateway::start(Prices::new(&BTreeMap::new()), total_usd, 0.0, &Reporter::silent())
                .unwrap();
        Self { gateway, folder: TempDir::new().unwrap() }
    }

    fn socket(&self) -> PathBuf {
        self.folder.path().join("socket")
    }

    fn spec(&self, run: u32) -> SessionSpec {
        SessionSpec {
            socket: self.socket(),
            upstream: Upstream::scripted(SCRIPT.as_bytes()).unwrap(),
            cell: CellId { task: "fix".parse().unwrap(), arm: "a".parse().unwrap(), run },
            step: 0,
            model: Some(MODEL.into()),
            max_usd: None,
            max_turns: None,
            allow_provider_tools: false,
            watch: Vec::new(),
            ledger: Arc::new(|_| Ok(())),
        }
    }

    /// The status and the body.
    fn post(&self, session: &Session, body: &Value) -> (u16, String) {
        self.post_to("/v1/messages", session, body)
    }

    fn post_to(&self, path: &str, session: &Session, body: &Value) -> (u16, String) {
        let (token, body) = (session.token(), body.to_string());
        let mut stream = UnixStream::connect(self.socket()).unwrap();
        let head = format!("x-api-key: {token}\r\ncontent-length: {}", body.len());
        write!(stream, "POST {path} HTTP/1.0\r\n{head}\r\n\r\n{body}").unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    fn ask(&self, run: u32, body: &Value) -> Value {
        let session = self.gateway.open(self.spec(run)).unwrap();
        serde_json::from_str(&self.post(&session, body).1).unwrap()
    }
}

/// A conversation in which the model has spoken `turns` times.
fn conversation(system: &str, turns: usize) -> Value {
    let messages = ["user", "assistant"].into_iter().cycle().take(2 * turns + 1);
    let messages: Value = messages.map(|role| json!({"role": role, "content": "…"})).collect();
    json!({"model": MODEL, "system": system, "messages": messages})
}

#[test]
fn the_script_chooses_by_cell_and_by_what_the_request_says() {
    let fixture = Fixture::new(None);
    let said =
        |run, system, turns| fixture.ask(run, &conversation(system, turns))["content"].clone();
    assert_eq!(said(1, "", 0)[0]["text"], "second run");
    assert_eq!(said(0, "", 0)[0]["text"], "Done.");
    assert_eq!(said(1, "Be \"brief\".", 0)[1]["input"], json!({"command": "ls"}));
    assert_eq!(said(1, "Be \"brief\".", 1)[0]["text"], "Fixed.");
    assert_eq!(said(1, "Be \"brief\".", 2)[0]["text"], "Done.");
}

#[test]
fn scripted_usage_repeats_for_a_cell_and_varies_between_cells() {
    let fixture = Fixture::new(None);
    let usage =
        |run, turns| fixture.ask(run, &conversation("Be \"brief\"", turns))["usage"].clone();
    assert_eq!(usage(0, 1), usage(0, 1));
    assert!((1..5).any(|run| usage(run, 1) != usage(0, 1)));
    assert_eq!(usage(0, 1)["cache_read_input_tokens"], usage(0, 0)["cache_creation_input_tokens"]);
}

#[test]
fn a_scripted_stream_is_billed_like_the_plain_answer() {
    let fixture = Fixture::new(None);
    let mut body = conversation("Be \"brief\"", 0);
    let plain = serde_json::from_value(fixture.ask(0, &body)["usage"].clone()).unwrap();
    let paid = Arc::new(Mutex::new(Vec::new()));
    let journal = Arc::clone(&paid);
    let ledger = Arc::new(move |charge| {
        if let Charge::Opened { request, .. } | Charge::Paid { request, .. } = charge {
            lock(&journal).push(request.tokens);
        }
        Ok(())
    });
    let session = fixture.gateway.open(SessionSpec { ledger, ..fixture.spec(0) }).unwrap();
    body["stream"] = json!(true);
    let mut meter = Meter::new(Dialect::Anthropic);
    meter.push(fixture.post(&session, &body).1.as_bytes());
    assert!(meter.so_far().closed);
    assert_eq!(*lock(&paid), [None, Some(plain)]);
    assert_eq!(session.close().bill.tokens, Some(plain));
}

#[test]
fn the_script_keeps_its_place_and_is_billed_in_every_dialect() {
    let ask = json!({"role": "user", "content": "Be \"brief\""});
    let (said, result) = (json!({"role": "assistant"}), json!({"role": "tool"}));
    let (call, output) =
        (json!({"type": "function_call"}), json!({"type": "function_call_output"}));
    for (path, body) in [
        ("/v1/responses", json!({"stream": true, "input": [ask, said, call, output]})),
        ("/v1/chat/completions", json!({"stream": true, "messages": [ask, said, result]})),
        ("/v1beta/models/m:generateContent", json!({"contents": [ask, {"role": "model"}, ask]})),
    ] {
        let fixture = Fixture::new(None);
        let session = fixture.gateway.open(fixture.spec(0)).unwrap();
        assert!(fixture.post_to(path, &session, &body).1.contains("Fixed."), "{path}");
        let tokens = session.close().bill.tokens.unwrap();
        assert!(tokens.cache_read_input_tokens > 0 && tokens.output_tokens >= 800, "{path}");
    }
}

#[test]
fn a_request_that_cannot_be_put_on_the_bill_is_not_sent() {
    let fixture = Fixture::new(None);
    let ledger = Arc::new(|_| Err(Error::new(&codes::DISK_FULL, "full")));
    let session = fixture.gateway.open(SessionSpec { ledger, ..fixture.spec(0) }).unwrap();
    assert_eq!(fixture.post(&session, &conversation("", 0)).0, 503);
    let metered = session.close();
    assert!(matches!(metered.halt, Some(Halt::Fatal(error)) if error.is(&codes::DISK_FULL)));
    assert_eq!(metered.bill.requests, 0);
}

#[test]
fn a_bad_script_is_refused_with_its_cause() {
    for (script, cause) in [
        ("{\n\"conversations\": [{\"turn\": []}]}", "line 2"),
        (r#"{"version": 2, "acts": []}"#, "version 2"),
        ("", "EOF"),
    ] {
        let error = Upstream::scripted(script.as_bytes()).err().unwrap();
        assert!(error.is(&codes::SCRIPT_INVALID) && error.message.contains(cause), "{error}");
    }
    assert!(Upstream::scripted(format!("\u{feff}{SCRIPT}").as_bytes()).is_ok());
}

#[test]
fn probes_are_found_in_decoded_text_of_admitted_requests_alone() {
    let fixture = Fixture::new(None);
    let probe = |label: &str, needle: &str| Probe {
        label: Sighting::Offered(label.to_owned().into()),
        needle: needle.into(),
    };
    let watch =
        vec![probe("rule", "say \"é\"\nonly"), probe("late", "later"), probe("no", "absent")];
    let session =
        fixture.gateway.open(SessionSpec { watch, max_turns: Some(1), ..fixture.spec(0) }).unwrap();
    assert_eq!(fixture.post(&session, &conversation("Always say \"é\"\nonly.", 0)).0, 200);
    assert!(session.halt().is_none());
    assert_eq!(fixture.post(&session, &conversation("later", 1)).0, 402);
    let metered = session.close();
    assert_eq!((metered.turns, Vec::from_iter(metered.seen)), (1, vec![probe("rule", "").label]));
    assert!(matches!(metered.halt, Some(Halt::CellTurns)));
}

#[test]
fn the_request_that_spends_the_sweeps_money_is_served_and_the_next_is_not() {
    let fixture = Fixture::new(Some(1e-6));
    let session = fixture.gateway.open(fixture.spec(0)).unwrap();
    assert_eq!(fixture.post(&session, &conversation("", 0)).0, 200);
    assert!(fixture.gateway.out_of_money().is_some() && session.halt().is_none());
    assert_eq!(fixture.post(&session, &conversation("", 1)).0, 402);
    assert!(matches!(session.close().halt, Some(Halt::SweepBudget(_))));
}

#[test]
fn a_socket_may_have_a_long_path_and_goes_with_its_session() {
    let fixture = Fixture::new(None);
    let socket = fixture.folder.path().join("long".repeat(50)).join("socket");
    std::fs::create_dir(socket.parent().unwrap()).unwrap();
    let session =
        fixture.gateway.open(SessionSpec { socket: socket.clone(), ..fixture.spec(0) }).unwrap();
    assert!(socket.exists());
    assert_eq!(session.close().bill.cost_usd, Some(0.0));
    assert!(!socket.exists());
}
