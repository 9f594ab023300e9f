use proptest::prelude::*;
use serde_json::json;

use super::*;

/// The saved text, and the requests as they are read back.
fn round_trip(bodies: &[Value], secrets: &[&str]) -> (String, Vec<Value>) {
    let redactor = redactor(secrets.iter().map(|it| it.to_string()).collect());
    let mut writer = format::Writer::new(Vec::new());
    for body in bodies {
        let head = RequestHead { step: 0, model: "claude-sonnet-4-6".into() };
        writer.add(head, body, &redactor).unwrap();
    }
    let text = String::from_utf8(writer.finish().unwrap()).unwrap();
    let content = Content::Held(text.clone().into());
    let (mut saved, mut read) = (SavedRequests::new(&content).unwrap(), Vec::new());
    while saved.advance().unwrap().is_some() {
        read.push(saved.body().unwrap().unwrap());
    }
    (text, read)
}

/// As Claude Code sends it: the last note is a marked block, and a plain string once it is older.
fn conversation(agent: &str, turns: usize) -> Value {
    let mut messages = vec![json!({"role": "user", "content": format!("Help, {agent}.")})];
    for turn in 0..turns {
        let (id, note) = (format!("toolu_{agent}_{turn:020}"), format!("Note {turn}. ").repeat(8));
        let call = json!({"type": "tool_use", "id": id, "name": "Bash", "input": {"n": turn}});
        let output = format!("line {turn} of \"{agent}\"\n").repeat(turn % 9);
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": output});
        let marked =
            json!([{"type": "text", "text": note, "cache_control": {"type": "ephemeral"}}]);
        messages.extend([
            json!({"role": "assistant", "content": [call]}),
            json!({"role": "user", "content": [result]}),
            json!({"role": "system", "content": if turn + 1 == turns { marked } else { note.into() }}),
        ]);
    }
    json!({"messages": messages, "system": "Be brief.\n".repeat(100), "metadata": {"turn": turns}})
}

#[test]
fn two_hundred_short_turns_take_under_twice_the_last_request() {
    let bodies = Vec::from_iter((0..200).map(|turns| conversation("main", turns)));
    let (text, read) = round_trip(&bodies, &[]);
    assert!(read == bodies);
    let last = bodies[199].to_string().len();
    assert!(text.len() < 2 * last, "{} bytes for a last request of {last}", text.len());
}

#[test]
fn interleaved_subagents_and_a_growing_string_are_stored_once() {
    let story =
        |turns: usize| String::from_iter((0..40 * turns).map(|it| format!("Line {it:70}\n")));
    let round = |turns| {
        [conversation("a", turns), conversation("b", turns), json!({"input": story(turns)})]
    };
    let bodies = Vec::from_iter((0..30).flat_map(round));
    let (text, read) = round_trip(&bodies, &[]);
    assert!(read == bodies);
    let last: usize = round(29).iter().map(|body| body.to_string().len()).sum();
    assert!(text.len() < 2 * last, "{} bytes for last requests of {last}", text.len());
}

#[test]
fn a_secret_is_masked_across_lines_in_keys_and_in_a_calls_arguments() {
    let (long, quoted) = (format!("Zq8v\n{}\nZq8v", "k9\n".repeat(900)), "Zq8v\"pass\\word9");
    let body = json!({
        "input": format!("before\n{long}\nsk-ant-api03-Zq8vLmNoPq after"),
        "arguments": json!({"cmd": quoted}).to_string(),
        quoted: 1,
    });
    let (text, read) = round_trip(&[body.clone(), body], &[&long, quoted]);
    assert!(!text.contains("Zq8v") && !text.contains("k9"), "{text}");
    let masked = json!({
        "input": "before\n[REDACTED]\n[REDACTED] after",
        "arguments": r#"{"cmd":"[REDACTED]"}"#,
        "[REDACTED]": 1,
    });
    assert_eq!(read, [masked.clone(), masked]);
}

#[test]
fn a_line_that_refers_to_nothing_is_an_error() {
    for body in ["[[0,5]]", "[7]", r#"["{"]"#] {
        let line = Content::Held(format!(r#"{{"step":0,"model":"m","body":{body}}}"#).into());
        let mut saved = SavedRequests::new(&line).unwrap();
        assert!(saved.advance().and_then(|_| saved.body()).is_err(), "{body}");
    }
}

proptest! {
    #![proptest_config(crate::model::seeded(40))]

    #[test]
    fn any_requests_come_back_as_they_were(
        requests in prop::collection::vec(prop::collection::vec(0..9_usize, 0..25), 1..40),
    ) {
        let item = |it: &usize| json!({"n": it, "text": "é\"\n".repeat(it * it * 5), "list": [[], {}]});
        let body = |items: &Vec<usize>| json!({"items": Vec::from_iter(items.iter().map(item))});
        let bodies = Vec::from_iter(requests.iter().map(body));
        prop_assert_eq!(round_trip(&bodies, &[]).1, bodies);
    }
}
