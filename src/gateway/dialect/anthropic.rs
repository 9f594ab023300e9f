//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::api_error::RawError;
use super::json::{each, forbid, only_types};
use super::meter::{count, service_tier};
use super::{AnswerSummary, Api, Auth, EndpointAction, ErrorCause, Usage, Vendor, openai};

static VENDOR: Vendor = Vendor {
    name: "Anthropic",
    id: "anthropic",
    model_families: &["claude"],
    origin: "https://api.anthropic.com",
    address_variables: &["ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL"],
    cloud_variables: &[
        "CLAUDE_CODE_USE_BEDROCK",
        "CLAUDE_CODE_USE_FOUNDRY",
        "CLAUDE_CODE_USE_MANTLE",
        "CLAUDE_CODE_USE_VERTEX",
    ],
    key_variables: &["ANTHROPIC_API_KEY"],
    key_header: "x-api-key",
    usual_auth: Auth::Key,
};

/// What `inference_geo: us` costs, as a multiple of the usual price.
const US_ONLY_FACTOR: f64 = 1.1;
/// A refusal before any output is free, unless it is in one of these categories.
const BILLED_REFUSALS: [&str; 3] = ["bio", "frontier_llm", "reasoning_extraction"];

pub struct Messages;

impl Api for Messages {
    fn name(&self) -> &'static str {
        "anthropic"
    }

    fn vendor(&self) -> &'static Vendor {
        &VENDOR
    }

    fn endpoint<'a>(&self, path: &'a str) -> Option<(EndpointAction, Option<&'a str>)> {
        match path {
            "messages" => Some((EndpointAction::Generate, None)),
            "messages/count_tokens" => Some((EndpointAction::Count, None)),
            _ => None,
        }
    }

    fn refuse_hosted(&self, body: &Value) -> Result<(), String> {
        forbid(body, &["mcp_servers", "container", "plugins", "web_search_options"])?;
        each(body, "tools").try_for_each(|tool| only_types(tool, "tool", runs_in_the_client))?;
        each(body, "messages").chain(each(body, "system")).try_for_each(refuse_hosted_in_block)
    }

    fn observe(&self, event: &Value, summary: &mut AnswerSummary) {
        let message = event.get("message").unwrap_or(event);
        summary.name_model(&message["model"]);
        summary.add_output(&message["content"]);
        summary.add_output(&event["content_block"]);
        if event["type"] == "content_block_delta" {
            summary.add_output(&event["delta"]);
        }
        if message["usage"].is_object() {
            update_usage(summary.usage.get_or_insert_default(), &message["usage"]);
            summary.has_uncounted_output &= count(&message["usage"]["output_tokens"]) == 0;
        }
        let ending = event.get("delta").unwrap_or(event);
        if ending["stop_reason"] == "refusal" {
            let category = &ending["stop_details"]["category"];
            summary.is_declined = true;
            summary.is_free = summary.output_bytes == 0
                && summary.usage.as_ref().is_none_or(|usage| usage.tokens.output_tokens == 0)
                && !BILLED_REFUSALS.iter().any(|billed| category == billed);
        }
        summary.began |= event["type"] == "message_start"
            || event["type"] == "message"
            || event["content"].is_array();
        summary.closed |= event["type"] == "message_stop";
        summary.finished |= summary.closed || event["delta"]["stop_reason"].is_string();
    }

    fn error_cause(&self, error: &RawError) -> Option<ErrorCause> {
        // All of these come as an invalid request.
        let no_credit = ["credit balance is too low", "API usage limits"];
        let no_account = ["anthropic-workspace-id", "organization has been disabled"];
        let bad_content = ["content filtering policy", "Could not process image", "image exceeds"];
        let says = |phrases: &[&str]| phrases.iter().any(|it| error.says_without_echo(it));
        if error.has_code(&["billing_error"]) || says(&no_credit) {
            Some(ErrorCause::Credit)
        } else if says(&no_account) {
            Some(ErrorCause::Key)
        } else if error.status == 400 && bad_content.iter().any(|phrase| error.says(phrase)) {
            Some(ErrorCause::Request)
        } else {
            error.has_code(&["overloaded_error"]).then_some(ErrorCause::Busy)
        }
    }

    fn error_body(&self, status: u16, message: &str) -> Value {
        let kind = match status {
            401 => "authentication_error",
            404 => "not_found_error",
            413 => "request_too_large",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        json!({"type": "error", "error": {"type": kind, "message": message}})
    }
}

/// Tool search runs at the provider, but is allowed: it searches only the request's own tools.
fn runs_in_the_client(kind: &str) -> bool {
    let families = ["bash_", "text_editor_", "computer_", "memory_", "tool_search_tool_"];
    kind == "custom" || families.iter().any(|family| kind.starts_with(family))
}

/// Refuses an image or a document that is given by URL or by file id. Also checks the tools that a
/// block adds in the middle of a conversation.
fn refuse_hosted_in_block(block: &Value) -> Result<(), String> {
    for source in each(block, "source") {
        only_types(source, "source", |kind| matches!(kind, "base64" | "text" | "content"))?;
        refuse_hosted_in_block(source)?;
    }
    for tool in each(block, "tool").flat_map(|added| each(added, "definition")) {
        only_types(tool, "tool", runs_in_the_client)?;
    }
    each(block, "content").chain(each(block, "tool_changes")).try_for_each(refuse_hosted_in_block)
}

/// A stream's counts are cumulative. The last event may omit a count or repeat it as 0, so the
/// largest value is kept.
fn update_usage(usage: &mut Usage, reported: &Value) {
    // The top-level counts leave out compaction, which the list of iterations includes.
    let raise = |held: &mut u64, pointer: &str| {
        let read = |counts: &Value| counts.pointer(pointer).map_or(0, count);
        let iterations = each(reported, "iterations").map(read).fold(0, u64::saturating_add);
        *held = (*held).max(read(reported)).max(iterations);
    };
    // A translating proxy first counts the whole prompt as fresh input. It lowers that count later,
    // when it knows what was cached.
    if count(&reported["input_tokens"]) > 0 {
        usage.tokens.input_tokens = 0;
    }
    raise(&mut usage.tokens.input_tokens, "/input_tokens");
    raise(&mut usage.tokens.cache_read_input_tokens, "/cache_read_input_tokens");
    raise(&mut usage.tokens.cache_creation_input_tokens, "/cache_creation_input_tokens");
    raise(&mut usage.tokens.output_tokens, "/output_tokens");
    raise(&mut usage.cache_write_1h, "/cache_creation/ephemeral_1h_input_tokens");
    if reported["speed"] == "fast" {
        usage.tier = service_tier(&reported["speed"]);
    } else if usage.tier.is_none() {
        usage.tier = service_tier(&reported["service_tier"]);
    }
    if reported["inference_geo"] == "us" {
        usage.price_factor = Some(US_ONLY_FACTOR);
    }
    usage.billed_usd = openai::billed_usd(reported).or(usage.billed_usd);
}
