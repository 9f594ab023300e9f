//! The sweep as one attempt sees it from within this process.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::cell::{CellSpec, Harness, Meter, Terms};
use crate::domain::usage::PaidRequest;
use crate::domain::{Error, Result};
use crate::gateway::{Metered, Session, SessionSpec};
use crate::sweep::dispatch::Crew;

pub struct Local<'a> {
    pub crew: &'a Crew<'a>,
    pub spec: &'a CellSpec<'a>,
    /// Told of each request as soon as it is paid for.
    pub on_paid: Arc<dyn Fn(&PaidRequest) + Send + Sync>,
}

impl Harness for Local<'_> {
    fn open(&self, socket: &Path, terms: Terms) -> Result<Box<dyn Meter + '_>> {
        let Terms { step, model, max_usd, max_turns, watch } = terms;
        let Self { crew, spec, on_paid } = self;
        let session = crew.gateway.open(SessionSpec {
            socket: socket.to_owned(),
            upstream: crew.trial.upstreams[spec.arm].clone(),
            cell: spec.id.clone(),
            step,
            model,
            max_usd,
            max_turns,
            allow_provider_tools: spec.arm().allow_provider_tools,
            watch,
            on_paid: Arc::clone(on_paid),
        })?;
        Ok(Box::new(session))
    }

    fn stopped(&self) -> Option<Error> {
        self.crew.halt.get().cloned()
    }

    fn secrets(&self, _: &[&[u8]]) -> Vec<String> {
        self.crew.gateway.secrets()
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

    fn close(self: Box<Self>) -> Result<Metered> {
        Ok(Session::close(*self))
    }
}
