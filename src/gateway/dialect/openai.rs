//! What OpenAI's two APIs share with each other, and with the servers that imitate them.

use std::time::Duration;

use serde_json::{Value, json};

use super::api_error::RawError;
use super::json::{each, forbid};
use super::meter::{count, service_tier};
use super::{Auth, ErrorCause, Usage, Vendor};

pub static VENDOR: Vendor = Vendor {
    name: "OpenAI",
    id: "openai",
    model_families: &["gpt", "o1", "o3", "o4"],
    origin: "https://api.openai.com",
    address_variables: &["OPENAI_BASE_URL", "OPENAI_API_BASE"],
    cloud_variables: &["AZURE_OPENAI_ENDPOINT"],
    key_variables: &["OPENAI_API_KEY"],
    // Azure's. OpenAI itself takes only a Bearer token.
    key_header: "api-key",
    usual_auth: Auth::Bearer,
};

/// The options with which OpenAI, OpenRouter, xAI and Alibaba search the web without a tool.
pub const SEARCH_OPTIONS: [&str; 5] =
    ["web_search_options", "plugins", "preset", "search_parameters", "enable_search"];

/// Refuses an image or a file that is given by URL or by file id.
pub fn refuse_hosted_in_part(part: &Value) -> Result<(), String> {
    forbid(part, &["file_id", "file_url"])?;
    for name in ["image_url", "video_url", "audio_url", "url", "file_data"] {
        for value in each(part, name) {
            match value.as_str() {
                // Bare base64 has no colon.
                Some(text) if text.starts_with("data:") || !text.contains(':') => {}
                Some(_) => return Err(format!("the address in `{name}`")),
                None => refuse_hosted_in_part(value)?,
            }
        }
    }
    ["content", "output", "file"]
        .iter()
        .flat_map(|name| each(part, name))
        .try_for_each(refuse_hosted_in_part)
}

/// Reads the usage in `answer`. `prompt` and `generated` are the API's names for the two counts.
pub fn usage(answer: &Value, prompt: &str, generated: &str) -> Option<Usage> {
    let counts = &answer["usage"];
    let whole_prompt = count(counts.get(prompt).filter(|count| count.is_number())?);
    let details = &counts[format!("{prompt}_details")];
    // The later spellings are DeepSeek's and LiteLLM's.
    let read = count(&details["cached_tokens"])
        .max(count(&counts["prompt_cache_hit_tokens"]))
        .max(count(&counts["cache_read_input_tokens"]));
    let written =
        count(&details["cache_write_tokens"]).max(count(&counts["cache_creation_input_tokens"]));
    // Some servers count reasoning only in the total.
    let beyond_prompt = count(&counts["total_tokens"]).saturating_sub(whole_prompt);
    let output = count(&counts[generated]).max(beyond_prompt);
    Some(Usage {
        tier: service_tier(&answer["service_tier"]),
        writes_for_12h: count(&details["cache_write_tokens_details"]["ttl_12h_tokens"]) > 0,
        billed_usd: billed_usd(counts),
        ..Usage::from_whole_prompt(whole_prompt, read, written, output)
    })
}

/// What OpenRouter says that the request cost. If the account brings its own key, `cost` is only
/// OpenRouter's fee, and the vendor bills the rest.
pub fn billed_usd(counts: &Value) -> Option<f64> {
    let positive = |usd: &Value| usd.as_f64().filter(|usd| *usd > 0.0);
    let own = positive(&counts["cost"]);
    if counts["is_byok"] == true {
        return Some(
            positive(&counts["cost_details"]["upstream_inference_cost"])? + own.unwrap_or(0.0),
        );
    }
    own
}

pub fn error_body(status: u16, message: &str) -> Value {
    let kind = if status >= 500 { "server_error" } else { "invalid_request_error" };
    json!({"error": {"message": message, "type": kind, "param": null, "code": null}})
}

const NO_CREDIT: [&str; 9] = [
    "api_key_spend_limit_exceeded",
    "billing_hard_limit_reached",
    "billing_not_active",
    "budget_exceeded",
    "credit_balance_exhausted",
    "insufficient_quota",
    "organization_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
    "project_spend_limit_exceeded",
];

/// The codes which show that a request was too long, held a bad image or was blocked for its
/// content.
const BAD_CONTENT: [&str; 14] = [
    "bio_policy",
    "content_filter",
    "content_policy_violation",
    "context_length_exceeded",
    "cyber_policy",
    "image_content_policy_violation",
    "image_parse_error",
    "image_too_large",
    "invalid_base64_image",
    "invalid_image",
    "invalid_image_format",
    "invalid_prompt",
    "misalignment_policy_violation",
    "string_above_max_length",
];

pub fn cause(error: &RawError) -> Option<ErrorCause> {
    // OpenRouter's moderation answers 403.
    let is_flagged = error.status == 403 && error.says("input was flagged");
    // OpenRouter holds money back for each request in flight, and frees it when the request ends.
    let is_held_back = error.error["metadata"]["reason"] == "in_flight_budget_exhausted"
        || error.status == 402 && error.says("in-flight requests");
    // LiteLLM's and OpenRouter's words.
    let is_unknown_model = error.has_code(&["model_not_found"])
        || ["Invalid model name", "not a valid model ID"].iter().any(|it| error.says(it));
    let overloaded = ["policy_capacity_unavailable", "server_is_overloaded", "slow_down"];
    if is_held_back || error.has_code(&overloaded) {
        Some(ErrorCause::Busy)
    } else if error.has_code(&NO_CREDIT) {
        Some(ErrorCause::Credit)
    } else if error.has_code(&["invalid_api_key", "account_deactivated"]) {
        Some(ErrorCause::Key)
    } else if error.has_code(&BAD_CONTENT) || is_flagged {
        Some(ErrorCause::Request)
    } else if error.says("request too large for") {
        // The request alone exceeds the account's tokens per minute, so waiting does not help.
        Some(ErrorCause::Unexplained)
    } else {
        (error.status == 400 && is_unknown_model).then_some(ErrorCause::NotFound)
    }
}

/// Reads a wait from the text, as in "Please try again in 10.6s." An error in a stream has no
/// headers to carry it.
pub fn retry_delay(error: &Value) -> Option<Duration> {
    let message = error["message"].as_str()?.to_lowercase();
    let wait = message.split_once("try again in ")?.1.split(". ").next()?;
    wait.trim_end_matches('.').parse::<jiff::SignedDuration>().ok()?.try_into().ok()
}
