//! A sandbox's only way to an MCP server on the network.
//!
//! The gateway is the server's client. The agent gets a stream with one JSON-RPC message on each
//! line, as if the server ran beside it. So the agent chooses no address, method or header, and
//! sees none.

mod allowed;
mod answer;
mod link;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode, Uri, header};
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;

use super::account::{Account, SessionPhase};
use super::address::BaseUrl;
use super::dialect::Dialect;
use super::provider_client::ProviderClient;
use super::reply::{self, Reply};
use super::{Halt, lock};
use crate::model::{Error, Result, codes};
pub use allowed::AllowedTools;

/// A request for this path, followed by a server's place in the session's list, opens the stream.
pub const PATH: &str = "/mcp/";

/// This type has no `Debug` and no `Serialize`, so that its secrets stay in the sweep's process.
pub struct RemoteServer {
    name: String,
    origin: BaseUrl,
    url: Uri,
    headers: HeaderMap,
    is_sse: bool,
    tools: AllowedTools,
    /// Masked in whatever the server answers.
    pub secrets: Vec<String>,
}

impl RemoteServer {
    pub fn is_reached_like(&self, other: &Self) -> bool {
        (&self.url, &self.headers, self.is_sse) == (&other.url, &other.headers, other.is_sse)
    }

    /// No error quotes the address or a header's value, since either may hold a secret.
    pub fn new(
        name: &str,
        (url, is_sse): (&str, bool),
        headers: &BTreeMap<String, String>,
        tools: AllowedTools,
        secrets: Vec<String>,
    ) -> Result<Self> {
        let invalid = |what: &str| Error::new(&codes::MCP_SERVER_FAILED, what);
        let parsed = url.trim().parse().ok().and_then(|url: Uri| {
            let origin = format!("{}://{}", url.scheme()?, url.authority()?);
            Some((BaseUrl::parse(&origin).ok()?, url))
        });
        let (origin, url) = parsed.ok_or_else(|| {
            invalid("its `url` is not an http:// or https:// address")
                .hint("correct the address; a user name and a password belong in `headers`")
        })?;
        // A variable that is optional and unset leaves its header empty.
        let headers = headers.iter().filter(|(_, value)| !value.trim().is_empty());
        let headers = headers.map(|(name, value)| {
            (HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.trim()).ok()))
                .ok_or_else(|| invalid(&format!("its header {name:?} is not valid")))
        });
        let mut headers: HeaderMap = headers.collect::<Result<_>>()?;
        // With these, an entry could reach another site that shares the allowed address.
        for name in [header::HOST, header::CONTENT_LENGTH, header::TRANSFER_ENCODING] {
            headers.remove(name);
        }
        ProviderClient::new(&origin)?;
        Ok(Self { name: name.to_owned(), origin, url, headers, is_sse, tools, secrets })
    }

    /// The stream that an agent would get, but with all of the server's tools.
    pub fn connect(self: &Arc<Self>) -> io::Result<UnixStream> {
        let (ours, theirs) = UnixStream::pair()?;
        theirs.set_nonblocking(true)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let server = Arc::clone(self);
        std::thread::spawn(move || {
            runtime.block_on(async {
                let stream = tokio::net::UnixStream::from_std(theirs).ok()?;
                link::serve(server, AllowedTools(None), stream, Box::new(|_| {})).await;
                Some(())
            })
        });
        Ok(ours)
    }

    /// The address that `target` names, if that is at this server's own origin.
    fn own_address(&self, target: &str) -> Option<Uri> {
        let (scheme, authority) = (self.url.scheme()?, self.url.authority()?);
        let origin = format!("{scheme}://{authority}");
        let folder = &self.url.path()[..=self.url.path().rfind('/')?];
        let whole = match target.split(['/', '?']).next() {
            Some(first) if first.ends_with(':') => target.to_owned(),
            _ if target.starts_with("//") => format!("{scheme}:{target}"),
            _ if target.starts_with('/') => format!("{origin}{target}"),
            _ if target.starts_with('?') => format!("{origin}{}{target}", self.url.path()),
            _ => format!("{origin}{folder}{target}"),
        };
        let is_own = |it: &Uri| it.scheme() == Some(scheme) && it.authority() == Some(authority);
        whole.parse().ok().filter(is_own)
    }
}

/// Answers a request under `PATH` that carries the session's token.
pub(super) fn accept(mut request: http::Request<Incoming>, account: &Arc<Account>) -> Reply {
    let place = request.uri().path().strip_prefix(PATH).and_then(|it| it.parse::<usize>().ok());
    let Some(server) = place.and_then(|place| lock(&account.servers).get(place).cloned()) else {
        return reply::error(Dialect::Anthropic, StatusCode::NOT_FOUND, "no such MCP server");
    };
    let Ok(slot) = Arc::clone(&account.server_links).try_acquire_owned() else {
        let why = "too many connections to MCP servers";
        return reply::error(Dialect::Anthropic, StatusCode::TOO_MANY_REQUESTS, why);
    };
    let (upgrade, account) = (hyper::upgrade::on(&mut request), Arc::clone(account));
    tokio::spawn(async move {
        let (_slot, session) = (slot, Arc::clone(&account));
        // An arm whose server is down is not the arm that was meant, so the cell is tried again.
        let when_down = Box::new(move |why| drop(session.stop(Halt::Outage(why))));
        let Ok(stream) = upgrade.await else { return };
        let given_up = async {
            account.reaches(SessionPhase::Draining).await;
            tokio::time::sleep(link::FAREWELL).await;
        };
        tokio::select! {
            () = link::serve(Arc::clone(&server), server.tools.clone(), TokioIo::new(stream), when_down) => {}
            () = given_up => {}
        }
    });
    let mut reply = Response::new(Either::Left(Full::default()));
    *reply.status_mut() = StatusCode::SWITCHING_PROTOCOLS;
    reply.headers_mut().insert(header::UPGRADE, HeaderValue::from_static("mcp"));
    reply
}
