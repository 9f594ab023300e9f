//! OpenAI's Chat Completions API, which most local servers speak too.

use std::time::Duration;

use serde_json::{Value, json};

use super::api_error::RawError;
use super::json::{each, forbid, only_types, same_name};
use super::{AnswerSummary, Api, ApiError, EndpointAction, ErrorCause, Vendor, openai};

pub struct ChatCompletions;

impl Api for ChatCompletions {
    fn name(&self) -> &'static str {
        "openai-chat"
    }

    fn vendor(&self) -> &'static Vendor {
        &openai::VENDOR
    }

    fn endpoint<'a>(&self, path: &'a str) -> Option<(EndpointAction, Option<&'a str>)> {
        (path == "chat/completions").then_some((EndpointAction::Generate, None))
    }

    fn refuse_hosted(&self, body: &Value) -> Result<(), String> {
        forbid(body, &openai::SEARCH_OPTIONS)?;
        for tool in each(body, "tools") {
            only_types(tool, "tool", |kind| matches!(kind, "function" | "custom"))?;
            // LiteLLM forwards Gemini's hosted tools, which are named by a key and have no `type`.
            forbid(tool, &["google_search", "url_context", "code_execution"])?;
        }
        each(body, "messages").try_for_each(openai::refuse_hosted_in_part)
    }

    fn observe(&self, event: &Value, summary: &mut AnswerSummary) {
        summary.name_model(&event["model"]);
        for choice in each(event, "choices") {
            summary.began = true;
            summary.finished |= choice["finish_reason"].is_string();
            summary.add_output(&choice["delta"]);
            summary.restate_output(&choice["message"]);
            if choice["finish_reason"] == "error" {
                summary.failure = Some(ApiError::in_stream(&choice["error"]));
            }
        }
        if let Some(usage) = openai::usage(event, "prompt_tokens", "completion_tokens") {
            summary.report(usage);
        }
    }

    fn done_means_finished(&self) -> bool {
        true
    }

    fn ask_for_usage(&self, mut body: Value) -> Option<Vec<u8>> {
        let options = || each(&body, "stream_options");
        let asks = options().flat_map(|options| each(options, "include_usage")).eq([&json!(true)]);
        if asks && options().count() == 1 && body["stream_options"]["include_usage"] == true {
            return None;
        }
        let mut options = body["stream_options"].as_object().cloned().unwrap_or_default();
        options.retain(|key, _| !same_name(key, "include_usage"));
        options.insert("include_usage".into(), true.into());
        let members = body.as_object_mut()?;
        members.retain(|key, _| !same_name(key, "stream_options"));
        members.insert("stream_options".into(), options.into());
        Some(body.to_string().into_bytes())
    }

    fn error_cause(&self, error: &RawError) -> Option<ErrorCause> {
        openai::cause(error)
    }

    fn retry_delay(&self, error: &Value) -> Option<Duration> {
        openai::retry_delay(error)
    }

    fn error_body(&self, status: u16, message: &str) -> Value {
        openai::error_body(status, message)
    }
}
