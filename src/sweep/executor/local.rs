//! A cell's link to its sweep, within the sweep's own process.

use std::path::Path;
use std::time::Duration;

use crate::gateway::{RequestLog, Session, SessionSpec, SessionUsage, Upstream};
use crate::model::{Error, Result};
use crate::sweep::cell::{CellSpec, Harness, Meter, SessionLimits};
use crate::sweep::workers::Workers;

pub(super) struct LocalHarness<'a> {
    pub workers: &'a Workers<'a>,
    pub upstream: &'a Upstream,
    pub spec: &'a CellSpec,
    pub requests: &'a RequestLog,
}

impl Harness for LocalHarness<'_> {
    fn open(&self, socket: &Path, limits: SessionLimits) -> Result<Box<dyn Meter + '_>> {
        let SessionLimits { step, model, max_usd, max_turns, watch, until } = limits;
        let session = self.workers.gateway.open(SessionSpec {
            socket: socket.to_owned(),
            upstream: self.upstream.clone(),
            cell: self.spec.id.clone(),
            step,
            model,
            max_usd,
            max_turns,
            allow_provider_tools: self.spec.arm.definition.allow_provider_tools,
            watch,
            ledger: self.workers.ledger(&self.spec.id),
        })?;
        session.end_once(until);
        session.reach(&self.spec.servers.remotes);
        self.requests.follow(&session);
        Ok(Box::new(session))
    }

    fn stopped(&self) -> Option<Error> {
        self.workers.halt.get().cloned()
    }

    fn secrets(&self, _: &[&[u8]]) -> Vec<String> {
        [self.workers.gateway.secrets(), self.workers.suite_secrets.clone()].concat()
    }
}

impl Meter for Session {
    fn token(&self) -> &str {
        Session::token(self)
    }

    fn waited(&self) -> Duration {
        Session::waited(self)
    }

    fn is_halted(&self) -> bool {
        self.halt().is_some()
    }

    fn close(self: Box<Self>) -> Result<SessionUsage> {
        Ok(Session::close(*self))
    }
}
