//! Reads the messages in a server's HTTP response, which is one JSON value or a stream of events.

use std::collections::VecDeque;

use http::{Response, StatusCode, header};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use serde_json::Value;

use crate::gateway::dialect::Events;

pub const MAX_MESSAGE_BYTES: usize = 16 << 20;

pub struct Answer {
    /// `None` once it has ended.
    body: Option<Incoming>,
    /// `None` for plain JSON.
    events: Option<Events>,
    plain: Vec<u8>,
    ready: VecDeque<Vec<u8>>,
}

/// Why a message got no answer.
#[derive(Default)]
pub struct Failure {
    pub why: String,
    pub status: Option<StatusCode>,
    /// The JSON-RPC error that came with the status.
    pub error: Option<Value>,
    /// Whether the server would have failed any message.
    pub is_outage: bool,
}

impl Failure {
    pub fn unreached(cause: String) -> Self {
        Self { why: format!("it cannot be reached: {cause}"), is_outage: true, ..Self::default() }
    }
}

impl From<&str> for Failure {
    fn from(why: &str) -> Self {
        Self { why: why.to_owned(), ..Self::default() }
    }
}

impl Answer {
    pub async fn of(response: Response<Incoming>) -> Result<Self, Failure> {
        let (head, body) = response.into_parts();
        let kind = head.headers.get(header::CONTENT_TYPE).and_then(|it| it.to_str().ok());
        let events =
            kind.is_some_and(|it| it.starts_with("text/event-stream")).then(Events::default);
        let mut answer =
            Self { body: Some(body), events, plain: Vec::new(), ready: VecDeque::new() };
        let status = head.status;
        if status.is_success() {
            return Ok(answer);
        }
        let said = answer.next().await.ok().flatten().unwrap_or_default();
        let said: Value = serde_json::from_slice(&said).unwrap_or_default();
        let advice = match status.as_u16() {
            300..=399 => ", and the gateway follows no redirect to another address",
            401 | 403 => ". It needs a valid key in its `headers`, since nobody can log in",
            _ => "",
        };
        let is_rpc_error = |error: &&Value| error["code"].is_i64() && error["message"].is_string();
        Err(Failure {
            why: format!("it answered {status}{advice}"),
            status: Some(status),
            error: said.get("error").filter(is_rpc_error).filter(|_| advice.is_empty()).cloned(),
            is_outage: status.is_server_error() || matches!(status.as_u16(), 401 | 403 | 429),
        })
    }

    pub fn is_stream(&self) -> bool {
        self.events.is_some()
    }

    pub async fn next(&mut self) -> Result<Option<Vec<u8>>, Failure> {
        while let Some(body) = self.body.as_mut().filter(|_| self.ready.is_empty()) {
            let frame = body.frame().await.transpose().map_err(|_| "its reply was cut short")?;
            let chunk = frame.map(|frame| frame.into_data().unwrap_or_default());
            let mut emit = |data: &[u8]| self.ready.push_back(data.to_vec());
            match (&mut self.events, &chunk) {
                (Some(events), Some(chunk)) => events.push(chunk, &mut emit),
                (Some(events), None) => events.finish(&mut emit),
                (None, Some(chunk)) => self.plain.extend_from_slice(chunk),
                (None, None) => emit(&self.plain),
            }
            if self.events.as_ref().map_or(self.plain.len(), Events::held) > MAX_MESSAGE_BYTES {
                return Err("its answer is over 16 MiB".into());
            }
            if chunk.is_none() {
                self.body = None;
            }
        }
        Ok(self.ready.pop_front())
    }
}
