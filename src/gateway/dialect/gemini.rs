//! Google's Gemini API.

use std::time::Duration;

use serde_json::{Value, json};

use super::api_error::RawError;
use super::json::{each, forbid, same_name};
use super::meter::{count, service_tier};
use super::{AnswerSummary, Api, Auth, EndpointAction, ErrorCause, Usage, Vendor};

static VENDOR: Vendor = Vendor {
    name: "Google",
    id: "gemini",
    model_families: &["gemini"],
    origin: "https://generativelanguage.googleapis.com",
    address_variables: &["GOOGLE_GEMINI_BASE_URL", "GEMINI_API_BASE"],
    cloud_variables: &["GOOGLE_GENAI_USE_VERTEXAI"],
    key_variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    key_header: "x-goog-api-key",
    usual_auth: Auth::Key,
};

pub struct Gemini;

impl Api for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn vendor(&self) -> &'static Vendor {
        &VENDOR
    }

    fn versions(&self) -> &'static [&'static str] {
        &["v1", "v1beta", "v1alpha"]
    }

    fn endpoint<'a>(&self, path: &'a str) -> Option<(EndpointAction, Option<&'a str>)> {
        let (model, method) = path.strip_prefix("models/")?.split_once(':')?;
        let action = match method {
            "generateContent" | "streamGenerateContent" => EndpointAction::Generate,
            "countTokens" => EndpointAction::Count,
            _ => return None,
        };
        let plain = model.starts_with(|c: char| c.is_ascii_alphanumeric())
            && model.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        plain.then_some((action, Some(model)))
    }

    fn refuse_hosted(&self, body: &Value) -> Result<(), String> {
        // Cached content may bring tools that the request does not show.
        forbid(body, &["cachedContent"])?;
        let mut tools = each(body, "tools").filter_map(Value::as_object).flatten();
        let hosted =
            tools.find(|(key, value)| !same_name(key, "functionDeclarations") && !value.is_null());
        if let Some((name, _)) = hosted {
            return Err(format!("the tool {name:?}"));
        }
        each(body, "contents")
            .chain(each(body, "systemInstruction"))
            .try_for_each(refuse_hosted_in_parts)?;
        each(body, "generateContentRequest").try_for_each(|counted| self.refuse_hosted(counted))
    }

    fn observe(&self, event: &Value, summary: &mut AnswerSummary) {
        summary.name_model(&event["modelVersion"]);
        summary.finished |= event["promptFeedback"]["blockReason"].is_string();
        for candidate in each(event, "candidates") {
            summary.began = true;
            summary.finished |= candidate["finishReason"].is_string();
            summary.add_output(&candidate["content"]);
        }
        let counts = &event["usageMetadata"];
        if counts["promptTokenCount"].is_number() {
            let sum = |one, other| count(&counts[one]).saturating_add(count(&counts[other]));
            let prompt = sum("promptTokenCount", "toolUsePromptTokenCount");
            // Some servers count reasoning only in the total.
            let beyond_prompt = count(&counts["totalTokenCount"]).saturating_sub(prompt);
            let output = sum("candidatesTokenCount", "thoughtsTokenCount").max(beyond_prompt);
            let read = count(&counts["cachedContentTokenCount"]);
            let tier = service_tier(&counts["serviceTier"]);
            summary.report(Usage { tier, ..Usage::from_whole_prompt(prompt, read, 0, output) });
        }
    }

    fn error_cause(&self, error: &RawError) -> Option<ErrorCause> {
        let details = || each(error.error, "details");
        let mut quotas = details().flat_map(|detail| each(detail, "violations"));
        // Gemini reports a bad key as an invalid argument. It reports a spent daily quota or
        // balance as a rate limit.
        if details().any(|detail| detail["reason"] == "API_KEY_INVALID")
            || error.says_without_echo("API key not valid")
        {
            Some(ErrorCause::Key)
        } else if quotas
            .any(|quota| quota["quotaId"].as_str().is_some_and(|id| id.contains("PerDay")))
            || ["credits are depleted", "spending cap"].iter().any(|it| error.says_without_echo(it))
        {
            Some(ErrorCause::Credit)
        } else if error.has_code(&["FAILED_PRECONDITION"]) {
            // The account lacks billing, or its region is not served.
            Some(ErrorCause::Forbidden)
        } else {
            error.has_code(&["UNAVAILABLE"]).then_some(ErrorCause::Busy)
        }
    }

    fn retry_delay(&self, error: &Value) -> Option<Duration> {
        let delay = each(error, "details").find_map(|detail| detail["retryDelay"].as_str())?;
        Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()
    }

    fn error_body(&self, status: u16, message: &str) -> Value {
        let name = match status {
            401 => "UNAUTHENTICATED",
            404 => "NOT_FOUND",
            500.. => "INTERNAL",
            _ => "INVALID_ARGUMENT",
        };
        json!({"error": {"code": status, "message": message, "status": name}})
    }
}

/// Refuses `fileData`, which names a URL or a file in the user's account.
fn refuse_hosted_in_parts(content: &Value) -> Result<(), String> {
    each(content, "parts").try_for_each(|part| {
        forbid(part, &["fileData"])?;
        each(part, "functionResponse").try_for_each(refuse_hosted_in_parts)
    })
}
