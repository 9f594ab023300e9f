//! One question and its answer, in each API that the judge speaks.

use serde_json::{Value, json};

use crate::agent::builtin::list;
use crate::gateway::dialect::Dialect;

/// The Messages API requires a limit.
const MAX_TOKENS: u32 = 8_000;

/// The path and the body. It sets no temperature, since current models refuse one.
pub fn request(dialect: Dialect, model: &str, system: &str, text: &str) -> (&'static str, Value) {
    let user = json!({"role": "user", "content": text});
    match dialect {
        Dialect::Anthropic => (
            "/v1/messages",
            json!({"model": model, "max_tokens": MAX_TOKENS, "system": system, "messages": [user]}),
        ),
        Dialect::OpenaiResponses => (
            "/v1/responses",
            json!({"model": model, "instructions": system, "input": [user], "store": false}),
        ),
        Dialect::OpenaiChat | Dialect::Gemini => (
            "/v1/chat/completions",
            json!({"model": model, "messages": [{"role": "system", "content": system}, user]}),
        ),
    }
}

pub struct Answer {
    /// Without any reasoning that the API keeps apart.
    pub text: String,
    /// Whether the model ended the answer itself, and no limit or filter did.
    pub is_whole: bool,
}

pub fn answer(dialect: Dialect, body: &Value) -> Answer {
    let texts = |blocks: &Value| -> String {
        let own = blocks.as_str().into_iter();
        own.chain(list(blocks).iter().filter_map(|block| block["text"].as_str())).collect()
    };
    let (text, ending) = match dialect {
        Dialect::Anthropic => (texts(&body["content"]), &body["stop_reason"]),
        Dialect::OpenaiResponses => {
            let messages = list(&body["output"]).iter().filter(|item| item["type"] == "message");
            (messages.map(|item| texts(&item["content"])).collect(), &body["status"])
        }
        Dialect::OpenaiChat | Dialect::Gemini => {
            let choice = &body["choices"][0];
            (texts(&choice["message"]["content"]), &choice["finish_reason"])
        }
    };
    let cuts = [
        "max_tokens",
        "model_context_window_exceeded",
        "refusal",
        "incomplete",
        "length",
        "content_filter",
    ];
    Answer { text, is_whole: !cuts.iter().any(|cut| ending == cut) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_leaves_out_reasoning_and_says_whether_it_was_cut() {
        let blocks =
            json!([{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Yes."}]);
        let items = json!([
            {"type": "reasoning", "content": [{"text": "Hm."}]},
            {"type": "message", "content": [{"type": "output_text", "text": "Yes."}]},
        ]);
        let message = json!({"content": "Yes.", "reasoning_content": "Hm."});
        for (dialect, endings) in [
            (Dialect::Anthropic, ["end_turn", "max_tokens"]),
            (Dialect::OpenaiResponses, ["completed", "incomplete"]),
            (Dialect::OpenaiChat, ["stop", "length"]),
        ] {
            for (ending, is_whole) in endings.into_iter().zip([true, false]) {
                let body = json!({
                    "content": blocks, "stop_reason": ending, "output": items, "status": ending,
                    "choices": [{"message": message, "finish_reason": ending}],
                });
                let answer = answer(dialect, &body);
                assert_eq!((&*answer.text, answer.is_whole), ("Yes.", is_whole), "{ending}");
            }
        }
    }
}
