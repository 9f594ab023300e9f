//! The cause that is found for each provider's errors.

use std::time::Duration;

use serde_json::{Value, json};

use crate::gateway::dialect::{ApiError, Endpoint, ErrorCause, Request};

fn failure(status: u16, error: &Value, request: &str) -> ApiError {
    let endpoint = Endpoint::find("/v1/messages", None).unwrap();
    let request = Request::read(&endpoint, request.as_bytes(), true).unwrap();
    ApiError::of_answer(
        status,
        None,
        json!({"error": error}).to_string().as_bytes(),
        Some(&request),
    )
}

#[test]
fn each_vendors_errors_are_sorted_by_cause() {
    let invalid = |message| json!({"type": "invalid_request_error", "message": message});
    let quota = |id| json!({"status": "RESOURCE_EXHAUSTED", "details": [{"violations": [{"quotaId": id}]}]});
    for (status, error, cause) in [
        (400, invalid("prompt is too long: 250000 tokens > 200000 maximum"), ErrorCause::Request),
        (413, json!({"type": "request_too_large"}), ErrorCause::Request),
        (400, invalid("Your credit balance is too low to access the API."), ErrorCause::Credit),
        (400, invalid("You have reached your specified API usage limits."), ErrorCause::Credit),
        (401, json!({"type": "authentication_error"}), ErrorCause::Key),
        (402, json!({"type": "billing_error"}), ErrorCause::Credit),
        (403, json!({"type": "permission_error"}), ErrorCause::Forbidden),
        (404, json!({"type": "not_found_error"}), ErrorCause::NotFound),
        (429, json!({"type": "rate_limit_error"}), ErrorCause::Busy),
        (500, json!({"type": "api_error"}), ErrorCause::Provider),
        (529, json!({"type": "overloaded_error"}), ErrorCause::Busy),
        (400, json!({"code": "context_length_exceeded"}), ErrorCause::Request),
        (429, json!({"code": "insufficient_quota"}), ErrorCause::Credit),
        (
            429,
            json!({"code": "rate_limit_exceeded", "message": "Request too large for m"}),
            ErrorCause::Unexplained,
        ),
        (503, json!({"message": "The engine is currently overloaded"}), ErrorCause::Busy),
        (503, json!("no healthy upstream"), ErrorCause::Provider),
        (
            500,
            json!({"message": "the request exceeds the available context size"}),
            ErrorCause::Request,
        ),
        (403, json!({"code": 403, "message": "Your input was flagged"}), ErrorCause::Request),
        (408, json!({"code": 408}), ErrorCause::Provider),
        (
            400,
            json!({"status": "INVALID_ARGUMENT", "details": [{"reason": "API_KEY_INVALID"}]}),
            ErrorCause::Key,
        ),
        (400, json!({"status": "INVALID_ARGUMENT"}), ErrorCause::Unexplained),
        (400, invalid("something that nobody has met"), ErrorCause::Unexplained),
        (422, json!({"code": "image_service_down"}), ErrorCause::Unexplained),
        (400, invalid("anthropic-workspace-id is required when authenticating"), ErrorCause::Key),
        (400, invalid("This organization has been disabled."), ErrorCause::Key),
        (400, invalid("Invalid model name passed in model=m"), ErrorCause::NotFound),
        (400, json!({"code": 400, "message": "m is not a valid model ID"}), ErrorCause::NotFound),
        (400, invalid("Output blocked by content filtering policy"), ErrorCause::Request),
        (400, json!({"code": "cyber_policy"}), ErrorCause::Request),
        (503, json!({"code": "policy_capacity_unavailable"}), ErrorCause::Busy),
        (429, json!({"code": "credit_balance_exhausted"}), ErrorCause::Credit),
        (429, json!({"code": "organization_usage_limit_exceeded"}), ErrorCause::Credit),
        (429, json!({"code": "project_spend_limit_exceeded"}), ErrorCause::Credit),
        (402, json!({"metadata": {"reason": "in_flight_budget_exhausted"}}), ErrorCause::Busy),
        (429, quota("GenerateRequestsPerDayPerProjectPerModel"), ErrorCause::Credit),
        (429, quota("GenerateRequestsPerMinutePerProjectPerModel"), ErrorCause::Busy),
        (503, json!({"status": "UNAVAILABLE"}), ErrorCause::Busy),
    ] {
        assert_eq!(failure(status, &error, "{}").cause, cause, "{status} {error}");
    }
}

#[test]
fn an_error_that_quotes_the_agent_cannot_stop_the_sweep() {
    let error =
        json!({"message": "Your credit balance is too low: Extra inputs are not permitted"});
    let request = r#"{"Your credit \u0062alance is too low": 1}"#;
    assert_eq!(failure(400, &error, request).cause, ErrorCause::Unexplained);
}

#[test]
fn a_wait_may_come_in_the_body_and_a_body_may_be_anything() {
    let listed = json!([{"error": {"message": "slow", "details": [{"retryDelay": "1.5s"}]}}]);
    let failure = ApiError::of_answer(429, None, listed.to_string().as_bytes(), None);
    assert_eq!(failure.retry_after, Some(Duration::from_millis(1500)));
    let failure = ApiError::of_answer(502, None, b"<h1>Bad \xff</h1>", None);
    assert_eq!(
        (failure.cause, failure.message.as_str()),
        (ErrorCause::Provider, "<h1>Bad \u{fffd}</h1>")
    );
}

#[test]
fn a_wait_may_come_in_the_text() {
    for (text, millis) in [
        ("Please try again in 10.6s. Visit the docs.", Some(10_600)),
        ("Please try again in 250ms.", Some(250)),
        ("Try again in 1m30s", Some(90_000)),
        ("Try again in 35 seconds.", Some(35_000)),
        ("Try again in a while.", None),
    ] {
        let wait = failure(429, &json!({"message": text}), "{}").retry_after;
        assert_eq!(wait, millis.map(Duration::from_millis), "{text}");
    }
}
