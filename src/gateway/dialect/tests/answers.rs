//! Usage and outcome, from answers in the shapes that the providers document.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use crate::gateway::dialect::Dialect::{self, *};
use crate::gateway::dialect::{AnswerSummary, ErrorCause, Meter, Tier};
use crate::model::usage::Tokens;

fn tokens(input: u64, read: u64, written: u64, output: u64) -> Tokens {
    Tokens {
        input_tokens: input,
        cache_read_input_tokens: read,
        cache_creation_input_tokens: written,
        output_tokens: output,
    }
}

/// A stream's events and the same answer in one piece. Gemini has no cache writes.
fn answer(dialect: Dialect, used: Tokens, text: &str) -> (Vec<Value>, Value) {
    let (read, written) = (used.cache_read_input_tokens, used.cache_creation_input_tokens);
    let (prompt, output) = (used.input_tokens + read + written, used.output_tokens);
    let details = json!({"cached_tokens": read, "cache_write_tokens": written});
    match dialect {
        Anthropic => {
            let opening = Tokens { output_tokens: 1, ..used };
            let events = vec![
                json!({"type": "message_start", "message": {"model": "m", "usage": opening}}),
                json!({"type": "content_block_delta", "delta": {"text": text}}),
                json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"},
                    "usage": {"input_tokens": null, "output_tokens": output}}),
                json!({"type": "message_stop"}),
            ];
            (events, json!({"type": "message", "model": "m", "usage": used}))
        }
        OpenaiResponses => {
            let whole = json!({"model": "m", "error": null, "usage": {"input_tokens": prompt,
                "input_tokens_details": details, "output_tokens": output,
                "output_tokens_details": {"reasoning_tokens": 1}}});
            let events = vec![
                json!({"type": "response.created", "response": {"model": "m", "usage": null}}),
                json!({"type": "response.output_text.delta", "delta": text}),
                json!({"type": "response.completed", "response": whole}),
            ];
            (events, whole)
        }
        OpenaiChat => {
            let whole = json!({"model": "m", "choices": [], "usage": {"prompt_tokens": prompt,
                "prompt_tokens_details": details, "completion_tokens": output}});
            let events = vec![
                json!({"choices": [{"delta": {"content": text}}], "usage": null}),
                json!({"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": null}),
                whole.clone(),
                json!("[DONE]"),
            ];
            (events, whole)
        }
        Gemini => {
            let whole = json!({"modelVersion": "m", "candidates": [{"finishReason": "STOP"}],
                "usageMetadata": {"promptTokenCount": prompt, "cachedContentTokenCount": read,
                    "candidatesTokenCount": output - 1, "thoughtsTokenCount": 1}});
            let first = json!({"candidates": [{"content": {"parts": [{"text": text}]}}],
                "usageMetadata": {"promptTokenCount": prompt}});
            (vec![first, whole.clone()], whole)
        }
    }
}

fn stream(events: &[Value], newline: &str) -> String {
    let data = |event: &Value| event.as_str().map_or_else(|| event.to_string(), str::to_owned);
    let frames = events.iter().map(|event| format!("data: {}\n: ping\nevent: x\n\n", data(event)));
    frames.collect::<String>().replace('\n', newline)
}

fn read(dialect: Dialect, text: &str) -> AnswerSummary {
    let mut meter = Meter::new(dialect);
    meter.push(text.as_bytes());
    meter.finish()
}

fn used(dialect: Dialect, events: &[Value]) -> Tokens {
    read(dialect, &stream(events, "\n")).usage.unwrap().tokens
}

proptest! {
    #![proptest_config(crate::model::seeded(1000))]

    #[test]
    fn usage_is_the_same_wherever_an_answer_is_split(
        dialect in select(Dialect::ALL.to_vec()),
        counts in prop::array::uniform4(1..2_000_000u64),
        text in "(\\PC|\n|data: \\{\"usage\": \\{\"output_tokens\": 0\\}\\}){0,12}",
        newline in select(vec!["\n", "\r\n", "\r"]),
        format in 0..4,
        cuts in prop::collection::vec(any::<Index>(), 0..200),
    ) {
        let written = if dialect == Gemini { 0 } else { counts[2] };
        let expected = tokens(counts[0], counts[1], written, counts[3]);
        let (events, whole) = answer(dialect, expected, &text);
        let bytes = match format {
            0 => format!("\n {whole:#}"),
            1 => format!("\u{feff}{}", stream(&events, newline)),
            2 if dialect == Gemini => format!("{:#}", json!(events)),
            _ => stream(&events, newline),
        }.into_bytes();
        let mut cuts: Vec<_> = cuts.iter().map(|cut| cut.index(bytes.len())).collect();
        cuts.extend([0, bytes.len()]);
        cuts.sort_unstable();

        let mut meter = Meter::new(dialect);
        cuts.windows(2).for_each(|cut| _ = meter.push(&bytes[cut[0]..cut[1]]));
        let summary = meter.finish();
        prop_assert_eq!(summary.whole_usage().map(|usage| usage.tokens), Some(expected));
        prop_assert!(summary.finished && summary.began && summary.failure.is_none());
        prop_assert_eq!(summary.model.as_deref(), Some("m"));
    }
}

#[test]
fn a_stream_that_stops_early_is_unfinished_and_keeps_what_it_announced() {
    for (dialect, sent, announced) in [
        (Anthropic, 2, Some(tokens(10, 20, 0, 1))),
        (OpenaiResponses, 2, None),
        (OpenaiChat, 1, None),
        (Gemini, 1, Some(tokens(30, 0, 0, 0))),
    ] {
        let (events, _) = answer(dialect, tokens(10, 20, 0, 40), "hi");
        let summary = read(dialect, &stream(&events[..sent], "\n"));
        assert!(summary.began && summary.whole_usage().is_none(), "{dialect:?}");
        assert_eq!(summary.usage.map(|usage| usage.tokens), announced);
    }
}

#[test]
fn usage_that_leaves_out_the_prompt_or_the_output_is_not_whole() {
    for (dialect, used) in [
        (Anthropic, tokens(0, 0, 0, 40)),
        (Anthropic, tokens(10, 0, 0, 0)),
        (OpenaiResponses, tokens(0, 0, 0, 40)),
        (OpenaiResponses, tokens(10, 0, 0, 0)),
        (OpenaiChat, tokens(0, 0, 0, 40)),
        (OpenaiChat, tokens(10, 0, 0, 0)),
        (Gemini, tokens(0, 0, 0, 40)),
    ] {
        let summary = read(dialect, &stream(&answer(dialect, used, "hi").0, "\n"));
        assert!(summary.finished && summary.whole_usage().is_none(), "{dialect:?} {used:?}");
    }
    let (mut events, _) = answer(Gemini, tokens(10, 0, 0, 40), "hi");
    events[1]["usageMetadata"].take();
    assert_eq!(read(Gemini, &stream(&events, "\n")).whole_usage(), None);
}

#[test]
fn a_ping_or_a_comment_is_no_progress() {
    let mut meter = Meter::new(Anthropic);
    assert!(!meter.push(b": working\n\ndata: {\"type\": \"ping\"}\n\n"));
    assert!(meter.push(b"data: {\"type\": \"message_start\"}\n\n"));
}

#[test]
fn a_page_that_is_no_answer_is_neither_paid_nor_finished() {
    for dialect in Dialect::ALL {
        assert_eq!(read(dialect, "<html>Sign in</html>\n\n"), AnswerSummary::default());
    }
}

#[test]
fn an_event_may_span_lines_and_lack_its_blank_line() {
    let text = "data:{\"usage\":\ndata: {\"prompt_tokens\": 5, \"completion_tokens\": 2.0}}";
    assert_eq!(read(OpenaiChat, text).usage.unwrap().tokens, tokens(5, 0, 0, 2));
}

#[test]
fn anthropics_cache_lifetime_speed_and_compaction_are_counted() {
    let start = json!({"type": "message_start", "message": {"usage": {"input_tokens": 9,
        "cache_creation_input_tokens": 30, "speed": "fast",
        "cache_creation": {"ephemeral_5m_input_tokens": 10, "ephemeral_1h_input_tokens": 20}}}});
    let end = json!({"type": "message_delta", "usage": {"input_tokens": 9, "output_tokens": 5,
        "iterations": [{"input_tokens": 1000, "output_tokens": 70}, {"input_tokens": 9, "output_tokens": 5}]}});
    let usage = read(Anthropic, &stream(&[start, end], "\n")).usage.unwrap();
    assert_eq!(usage.tokens, tokens(1009, 0, 30, 75));
    assert_eq!((usage.cache_write_1h, usage.tier), (20, Some(Tier::Named("fast".into()))));
}

#[test]
fn a_tier_with_prices_of_its_own_is_noted() {
    let tier = |dialect, answer: Value| read(dialect, &answer.to_string()).usage.unwrap().tier;
    let served = |name| json!({"service_tier": name, "usage": {"input_tokens": 1}});
    assert_eq!(tier(OpenaiResponses, served("default")), Some(Tier::Standard));
    assert_eq!(tier(OpenaiResponses, served("priority")), Some(Tier::Named("priority".into())));
    let details = json!({"cache_write_tokens_details": {"ttl_12h_tokens": 1}});
    let cached = json!({"usage": {"input_tokens": 1, "input_tokens_details": details}});
    assert!(read(OpenaiResponses, &cached.to_string()).usage.unwrap().writes_for_12h);
    let flex = json!({"usageMetadata": {"promptTokenCount": 1, "serviceTier": "flex"}});
    assert_eq!(tier(Gemini, flex), Some(Tier::Named("flex".into())));
}

#[test]
fn other_servers_ways_of_counting_come_to_the_same_split() {
    let start = json!({"type": "message_start", "message": {"usage": {"input_tokens": 100}}});
    let end = |usage| [start.clone(), json!({"type": "message_delta", "usage": usage})];
    let corrected = end(json!({"input_tokens": 40, "cache_read_input_tokens": 60}));
    assert_eq!(used(Anthropic, &corrected), tokens(40, 60, 0, 0));
    assert_eq!(
        used(Anthropic, &end(json!({"input_tokens": 0, "output_tokens": 3}))),
        tokens(100, 0, 0, 3)
    );
    let chat = json!({"usage": {"prompt_tokens": 100, "prompt_cache_hit_tokens": 60,
        "cache_creation_input_tokens": 10, "completion_tokens": 5, "total_tokens": 125}});
    assert_eq!(used(OpenaiChat, &[chat]), tokens(30, 60, 10, 25));
}

#[test]
fn an_error_inside_a_stream_is_sorted_like_any_other() {
    let failed = |code| json!({"type": "response.failed", "response": {"error": {"code": code}}});
    for (dialect, event, cause) in [
        (
            Anthropic,
            json!({"type": "error", "error": {"type": "overloaded_error"}}),
            ErrorCause::Busy,
        ),
        (Anthropic, json!({"type": "error", "error": {"type": "api_error"}}), ErrorCause::Provider),
        (OpenaiResponses, failed("context_length_exceeded"), ErrorCause::Request),
        (OpenaiResponses, failed("image_too_large"), ErrorCause::Request),
        (OpenaiResponses, failed("insufficient_quota"), ErrorCause::Credit),
        (OpenaiResponses, failed("server_error"), ErrorCause::Provider),
        (
            OpenaiResponses,
            json!({"type": "error", "code": "rate_limit_exceeded"}),
            ErrorCause::Busy,
        ),
        (OpenaiChat, json!({"error": {"code": 402, "message": "pay"}}), ErrorCause::Credit),
        (
            Gemini,
            json!({"error": {"code": 400, "status": "INVALID_ARGUMENT"}}),
            ErrorCause::Unexplained,
        ),
    ] {
        let summary = read(dialect, &stream(std::slice::from_ref(&event), "\n"));
        assert_eq!((summary.failure.unwrap().cause, summary.began), (cause, false), "{event}");
    }
}
