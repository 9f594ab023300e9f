//! OpenAI's Responses API.

use std::time::Duration;

use serde_json::Value;

use super::api_error::RawError;
use super::json::{each, forbid, only_types};
use super::{AnswerSummary, Api, ApiError, EndpointAction, ErrorCause, Vendor, openai};

pub struct Responses;

impl Api for Responses {
    fn name(&self) -> &'static str {
        "openai-responses"
    }

    fn vendor(&self) -> &'static Vendor {
        &openai::VENDOR
    }

    fn endpoint<'a>(&self, path: &'a str) -> Option<(EndpointAction, Option<&'a str>)> {
        match path {
            "responses" | "responses/compact" => Some((EndpointAction::Generate, None)),
            "responses/input_tokens" => Some((EndpointAction::Count, None)),
            _ => None,
        }
    }

    fn refuse_hosted(&self, body: &Value) -> Result<(), String> {
        // A stored prompt or conversation may bring tools that the request does not show.
        forbid(body, &["prompt", "conversation"])?;
        forbid(body, &openai::SEARCH_OPTIONS)?;
        refuse_hosted_tools(body)?;
        each(body, "input")
            .try_for_each(|item| refuse_hosted_tools(item).and(openai::refuse_hosted_in_part(item)))
    }

    fn observe(&self, event: &Value, summary: &mut AnswerSummary) {
        let response = event.get("response").unwrap_or(event);
        summary.name_model(&response["model"]);
        summary.add_output(&event["delta"]);
        summary.restate_output(&response["output"]);
        summary.began |= event["output"].is_array() && event["error"].is_null();
        if let Some(usage) = openai::usage(response, "input_tokens", "output_tokens") {
            summary.report(usage);
        }
        match event["type"].as_str().unwrap_or_default() {
            "response.completed" | "response.incomplete" => {
                (summary.began, summary.finished, summary.closed) = (true, true, true);
            }
            "response.failed" => {
                summary.closed = true;
                summary.failure = Some(ApiError::in_stream(&response["error"]));
            }
            kind => {
                summary.began |= kind.starts_with("response.output");
                if kind.ends_with(".done") {
                    for whole in ["item", "part", "text", "arguments", "input"] {
                        summary.restate_output(&event[whole]);
                    }
                }
            }
        }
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

/// Tools can be declared in the request, in some input items and in namespaces.
fn refuse_hosted_tools(holder: &Value) -> Result<(), String> {
    for tool in each(holder, "tools") {
        only_types(tool, "tool", |kind| {
            let local = ["function", "custom", "local_shell", "shell", "apply_patch", "computer"];
            local.contains(&kind) || matches!(kind, "namespace" | "tool_search" | "clock")
        })?;
        for environment in each(tool, "environment") {
            only_types(environment, "shell environment", |kind| kind == "local")?;
        }
        refuse_hosted_tools(tool)?;
    }
    Ok(())
}
