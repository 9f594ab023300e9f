//! Passes a session's requests to a listener, once they are off the path of the first byte.

use std::sync::mpsc::Sender;

use bytes::Bytes;
use tokio::sync::OwnedSemaphorePermit;

use super::dialect::Dialect;
use super::exchange::{Exchange, Outgoing};
use super::lock;
use super::sources::RequestCost;

/// All of a session's traffic has been sent here by the time that `Session::close` returns.
pub type Tap = Sender<Traffic>;

pub enum Traffic {
    /// A request for the model, whether or not the provider served it. A count of tokens is none.
    Sent(SentRequest),
    /// Follows each `Sent`, with its `id`. `cost` is `None` if it is not known, or was not charged.
    Ended { id: u64, cost: Option<RequestCost> },
}

pub struct SentRequest {
    /// No other request of this gateway has this number.
    pub id: u64,
    pub step: u32,
    pub dialect: Dialect,
    pub model: String,
    /// A JSON object, as the provider got it. It is not redacted.
    pub body: Bytes,
    /// A listener that falls far behind holds the agent back, and so memory stays bounded.
    _memory: Option<OwnedSemaphorePermit>,
}

impl Exchange {
    /// Call this before the request's permit ends. Only the first call does anything.
    pub fn tap_request(&self, outgoing: &mut Option<Outgoing>) {
        let Some(Outgoing { body, _memory, .. }) = outgoing.take() else { return };
        let (step, dialect) = (self.account.spec.step, self.endpoint.dialect);
        let model = self.model.clone();
        self.tap(Traffic::Sent(SentRequest { id: self.id, step, dialect, model, body, _memory }));
    }

    pub fn tap_end(&self, cost: Option<RequestCost>) {
        self.tap(Traffic::Ended { id: self.id, cost });
    }

    fn tap(&self, traffic: Traffic) {
        if let (Some(tap), Some(_)) = (&*lock(&self.account.tap), &self.permit) {
            // A listener that has failed tells its own owner why.
            tap.send(traffic).ok();
        }
    }
}
