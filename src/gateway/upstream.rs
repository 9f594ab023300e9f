//! What answers an arm's requests: a provider, or the scripted model.

use std::sync::Arc;

use super::address::BaseUrl;
use super::credentials::Credentials;
use super::link::Link;
use super::script::Script;
use crate::dialect::{Dialect, Provider};
use crate::domain::Result;

/// One for each arm.
#[derive(Clone)]
pub struct Upstream(pub(super) Answerer);

#[derive(Clone)]
pub(super) enum Answerer {
    Remote(Arc<Remote>),
    Scripted(Arc<Script>),
}

pub(super) struct Remote {
    base: Option<BaseUrl>,
    needs: Option<Dialect>,
    pub credentials: Credentials,
}

impl Upstream {
    /// Fails before any spend if the agent could not reach a model in the dialect that it `needs`.
    /// A `{command}` agent may speak any dialect or none, so its keys are looked up on first use.
    pub fn provider(provider: &Provider, needs: Option<Dialect>) -> Result<Self> {
        let base = provider.base_url.as_deref().map(BaseUrl::parse).transpose()?;
        let key_optional = base.as_ref().is_some_and(|base| match needs {
            Some(dialect) => dialect == Dialect::OpenaiChat && base.is_loopback(),
            None => true,
        });
        let remote = Remote { base, needs, credentials: Credentials::new(provider, key_optional)? };
        if let Some(dialect) = needs {
            remote.credentials.grant(dialect, None)?;
            Link::new(&remote.base(dialect)?)?;
        }
        Ok(Self(Answerer::Remote(Arc::new(remote))))
    }

    /// The built-in scripted model.
    pub fn scripted(script: &[u8]) -> Result<Self> {
        Ok(Self(Answerer::Scripted(Arc::new(Script::parse(script)?))))
    }

    /// Where requests in `dialect` go, if that is known. It never holds a credential.
    pub fn address(provider: &Provider, dialect: Option<Dialect>) -> Result<Option<String>> {
        let base = provider.base_url.as_deref().or(dialect.map(|it| it.vendor().origin));
        base.map(|base| Ok(BaseUrl::parse(base)?.to_string())).transpose()
    }

    /// The keys and secret header values that are known before any request.
    pub(super) fn secrets(&self) -> Vec<String> {
        let Answerer::Remote(remote) = &self.0 else { return Vec::new() };
        let spoken = Dialect::ALL.into_iter().filter(|dialect| self.speaks(*dialect));
        spoken.flat_map(|dialect| remote.credentials.static_secrets(dialect)).collect()
    }

    /// An agent gets no use of the user's keys for other vendors.
    pub(super) fn speaks(&self, dialect: Dialect) -> bool {
        match &self.0 {
            Answerer::Remote(remote) => {
                remote.needs.is_none_or(|it| it.vendor() == dialect.vendor())
            }
            Answerer::Scripted(_) => dialect == Dialect::Anthropic,
        }
    }
}

impl Remote {
    pub fn base(&self, dialect: Dialect) -> Result<BaseUrl> {
        self.base.clone().map_or_else(|| BaseUrl::parse(dialect.vendor().origin), Ok)
    }
}
