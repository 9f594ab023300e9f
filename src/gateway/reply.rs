//! Builds the replies that an agent gets, and chooses which headers may cross the gateway.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Response, StatusCode, header};
use http_body_util::{Either, Full};
use hyper::body::{Body, Frame};
use tokio::sync::mpsc;

use super::Halt;
use super::dialect::Dialect;
use super::scrub::{MIN_IN_ERRORS, Scrubber};

const JSON: HeaderValue = HeaderValue::from_static("application/json");

pub type Reply = Response<Either<Full<Bytes>, Relayed>>;

/// A body that arrives as the provider sends it. An error cuts the agent's connection.
pub struct Relayed(pub mpsc::Receiver<io::Result<Bytes>>);

impl Body for Relayed {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        self.0.poll_recv(cx).map_ok(Frame::data)
    }
}

/// An error of the gateway's own.
pub fn error(dialect: Dialect, status: StatusCode, message: &str) -> Reply {
    let body = dialect.error_body(status.as_u16(), &format!("wfbench gateway: {message}"));
    let mut reply = Response::new(Either::Left(body.to_string().into()));
    *reply.status_mut() = status;
    reply.headers_mut().insert(header::CONTENT_TYPE, JSON);
    reply
}

pub fn halted(dialect: Dialect, halt: &Halt) -> Reply {
    let (status, message) = match halt {
        Halt::CellTurns => (StatusCode::PAYMENT_REQUIRED, "the cell's turns are used up"),
        Halt::Settled => (StatusCode::PAYMENT_REQUIRED, "the cell has shown enough"),
        Halt::CellMoney => (StatusCode::PAYMENT_REQUIRED, "the cell's budget is spent"),
        Halt::SweepBudget(_) => (StatusCode::PAYMENT_REQUIRED, "the sweep's budget is spent"),
        // The details concern the user's account, so the agent gets only the code's meaning.
        Halt::Fatal(error) => (StatusCode::SERVICE_UNAVAILABLE, error.code.meaning),
        Halt::Outage(_) | Halt::Unusable(_) => {
            (StatusCode::SERVICE_UNAVAILABLE, "the provider is down")
        }
    };
    let mut reply = error(dialect, status, message);
    reply.headers_mut().insert("x-should-retry", HeaderValue::from_static("false"));
    reply
}

/// A reply with `body`, the provider's status and the provider's harmless headers.
pub fn relayed(
    head: &http::response::Parts,
    secrets: &[String],
    body: Either<Full<Bytes>, Relayed>,
) -> Reply {
    let withheld = [
        "connection",
        "content-length",
        "keep-alive",
        "location",
        "proxy-authenticate",
        "set-cookie",
        "trailer",
        "transfer-encoding",
        "upgrade",
    ];
    let mut scrubber = Scrubber::new(secrets, MIN_IN_ERRORS);
    let mut reply = Response::new(body);
    *reply.status_mut() = head.status;
    for (name, value) in head.headers.iter().filter(|(name, _)| !withheld.contains(&name.as_str()))
    {
        if scrubber.finish(value.as_bytes()) == value.as_bytes() {
            reply.headers_mut().append(name, value.clone());
        }
    }
    reply
}

/// The agent's headers that are forwarded. Any other header could choose an account or a method. At
/// some proxies it could even choose the host that receives the key.
pub fn forwarded(headers: &HeaderMap) -> HeaderMap {
    let names = [
        "accept",
        "openai-beta",
        "originator",
        "session-id",
        "session_id",
        "user-agent",
        "x-app",
        "x-client-request-id",
        "x-goog-api-client",
    ];
    let families = ["anthropic-", "x-claude-code-", "x-codex-", "x-openai-", "x-stainless-"];
    let is_known =
        |name: &str| names.contains(&name) || families.iter().any(|it| name.starts_with(it));
    let accounts = ["anthropic-organization-id", "anthropic-workspace-id"];
    let known = (headers.iter())
        .filter(|(name, _)| is_known(name.as_str()) && !accounts.contains(&name.as_str()));
    let mut forwarded: HeaderMap =
        known.map(|(name, value)| (name.clone(), value.clone())).collect();
    forwarded.insert(header::CONTENT_TYPE, JSON);
    // A compressed answer could not be metered.
    forwarded.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    forwarded
}
