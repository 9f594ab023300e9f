//! One MCP session with a remote server, over streamable HTTP or the older SSE transport.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, Uri, header};
use http_body_util::Full;
use hyper::body::Incoming;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::answer::{Answer, Failure, MAX_MESSAGE_BYTES};
use super::{AllowedTools, RemoteServer};
use crate::gateway::lock;
use crate::gateway::provider_client::{ProviderClient, root_cause};
use crate::gateway::scrub::{MIN_IN_ERRORS, Scrubber};

/// How long the end of a session may take.
pub const FAREWELL: Duration = Duration::from_secs(2);
const MAX_IN_FLIGHT: usize = 16;
const SESSION: &str = "mcp-session-id";
const VERSION: &str = "mcp-protocol-version";
/// Since the protocol of 2026, each request states its version here, and no session is set up.
const VERSION_FIELD: &str = "io.modelcontextprotocol/protocolVersion";

/// Is told why, if the server is down when the agent asks for its tools.
pub type WhenDown = Box<dyn Fn(String) + Send + Sync>;

struct Link {
    server: Arc<RemoteServer>,
    tools: AllowedTools,
    client: ProviderClient,
    to_agent: mpsc::Sender<Vec<u8>>,
    when_down: WhenDown,
    state: Mutex<State>,
}

struct State {
    /// Where messages are posted.
    url: Uri,
    /// Whether answers come on the long stream, and not in reply to each message.
    has_one_stream: bool,
    /// The session's id and its version of the protocol.
    headers: HeaderMap,
}

/// Carries messages until the agent hangs up, or the server ends a stream that is the session.
pub async fn serve(
    server: Arc<RemoteServer>,
    tools: AllowedTools,
    agent: impl AsyncRead + AsyncWrite,
    when_down: WhenDown,
) {
    let Ok(client) = ProviderClient::new(&server.origin) else { return };
    let ((from_agent, mut writer), (to_agent, mut lines)) =
        (tokio::io::split(agent), mpsc::channel(1));
    let state = State { url: server.url.clone(), has_one_stream: false, headers: HeaderMap::new() };
    let link =
        Arc::new(Link { server, tools, client, to_agent, when_down, state: Mutex::new(state) });
    let writing = async {
        // An empty line asks to hang up.
        while let Some(line) = lines.recv().await.filter(|line: &Vec<u8>| !line.is_empty()) {
            writer.write_all(&line).await.ok()?;
        }
        Some(())
    };
    tokio::select! {
        _ = link.read_from(from_agent) => {}
        _ = writing => {}
    }
    if lock(&link.state).headers.contains_key(SESSION) {
        timeout(FAREWELL, link.send(Method::DELETE, None)).await.ok();
    }
}

impl Link {
    async fn read_from(self: &Arc<Self>, agent: impl AsyncRead + Unpin) -> Option<()> {
        let mut agent = BufReader::new(agent);
        let (mut requests, mut listener) = (JoinSet::new(), JoinSet::new());
        loop {
            let mut line = String::new();
            (&mut agent).take(MAX_MESSAGE_BYTES as u64).read_line(&mut line).await.ok()?;
            line.ends_with('\n').then_some(())?;
            let message = match self.tools.check_request(line) {
                Ok(line) => serde_json::from_str(&line).unwrap_or_default(),
                Err(refusal) => {
                    self.tell(refusal).await;
                    continue;
                }
            };
            let (link, is_request) = (Arc::clone(self), is_request(&message));
            // What sets the session up must stay in order. Calls may overlap.
            let stream = match message["method"].as_str() {
                _ if !message.is_object() => None,
                Some("initialize") => self.initialize(&message).await,
                Some("notifications/initialized") => {
                    self.exchange(&message).await.ok();
                    self.open_side_stream(&mut listener);
                    None
                }
                _ if is_request => {
                    while requests.try_join_next().is_some() {}
                    if requests.len() >= MAX_IN_FLIGHT {
                        requests.join_next().await;
                    }
                    requests.spawn(async move { link.call(&message).await });
                    None
                }
                _ => self.exchange(&message).await.ok().and(None),
            };
            if let Some(stream) = stream {
                let link = Arc::clone(self);
                listener.spawn(async move {
                    link.relay(stream, None).await.ok();
                    link.to_agent.send(Vec::new()).await.ok();
                });
            }
        }
    }

    /// Returns the stream on which all answers will come, if the server speaks the older transport.
    async fn initialize(&self, message: &Value) -> Option<Answer> {
        let failure = match self.server.is_sse {
            true => None,
            false => Some(self.exchange(message).await.err()?),
        };
        // An entry need not say which transport it means. The older one refuses the first POST.
        let may_be_older =
            |it: &Failure| matches!(it.status.map(|it| it.as_u16()), Some(400 | 404 | 405));
        let failure = match failure {
            Some(failure) if !may_be_older(&failure) => failure,
            first => match self.open_one_stream(message).await {
                Ok(stream) => return Some(stream),
                Err(second) => first.unwrap_or(second),
            },
        };
        self.report(message, failure).await;
        None
    }

    async fn open_one_stream(&self, first: &Value) -> Result<Answer, Failure> {
        let mut stream = Answer::of(self.send(Method::GET, None).await?).await?;
        let target = stream.next().await?.unwrap_or_default();
        let url = self.server.own_address(&String::from_utf8_lossy(&target));
        let url = url.filter(|_| stream.is_stream() && !target.is_empty());
        let url = url.ok_or("it named no address of its own for messages")?;
        *lock(&self.state) = State { url, has_one_stream: true, headers: HeaderMap::new() };
        self.exchange(first).await.map(|()| stream)
    }

    /// On this stream a server sends what answers no request. A server need not offer it.
    fn open_side_stream(self: &Arc<Self>, listener: &mut JoinSet<()>) {
        let link = Arc::clone(self);
        if listener.is_empty() {
            listener.spawn(async move {
                let open = async { Answer::of(link.send(Method::GET, None).await?).await };
                if let Some(stream) = open.await.ok().filter(Answer::is_stream) {
                    link.relay(stream, None).await.ok();
                }
            });
        }
    }

    async fn call(&self, request: &Value) {
        let outcome = match self.server.is_sse && !lock(&self.state).has_one_stream {
            true => Err("it takes nothing before `initialize`".into()),
            false => self.exchange(request).await,
        };
        if let Err(failure) = outcome {
            self.report(request, failure).await;
        }
    }

    /// Posts a message, and relays what the server says in reply.
    async fn exchange(&self, message: &Value) -> Result<(), Failure> {
        let response = self.send(Method::POST, Some(message)).await?;
        if let Some(id) = response
            .headers()
            .get(SESSION)
            .filter(|_| message["method"] == "initialize" && response.status().is_success())
        {
            lock(&self.state).headers.insert(SESSION, id.clone());
        }
        let answer = Answer::of(response).await?;
        if !is_request(message) || lock(&self.state).has_one_stream {
            return Ok(());
        }
        self.relay(answer, Some(message)).await
    }

    /// Passes messages on until the one that answers `request`.
    async fn relay(&self, mut answer: Answer, request: Option<&Value>) -> Result<(), Failure> {
        while let Some(bytes) = answer.next().await? {
            let Ok(message @ Value::Object(_)) = serde_json::from_slice(&bytes) else { continue };
            let answered =
                request.filter(|it| it["id"] == message["id"] && message.get("method").is_none());
            let version =
                message["result"]["protocolVersion"].as_str().and_then(|it| it.try_into().ok());
            if let Some(version) =
                version.filter(|_| answered.is_some_and(|it| it["method"] == "initialize"))
            {
                lock(&self.state).headers.insert(VERSION, version);
            }
            self.tell(message).await;
            if answered.is_some() {
                return Ok(());
            }
        }
        Err("it ended its reply without an answer".into())
    }

    /// Follows one kind of redirect only: to the same address, with or without a closing slash.
    async fn send(
        &self,
        method: Method,
        message: Option<&Value>,
    ) -> Result<Response<Incoming>, Failure> {
        let url = lock(&self.state).url.clone();
        let response = self.send_to(url.clone(), &method, message).await?;
        let is_moved = matches!(
            response.status(),
            StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT
        );
        let location = response.headers().get(header::LOCATION).filter(|_| is_moved);
        let moved = location.and_then(|it| self.server.own_address(it.to_str().ok()?));
        let bare = |url: &Uri| {
            (url.path().trim_end_matches('/').to_owned(), url.query().map(String::from))
        };
        let Some(moved) = moved.filter(|moved| bare(moved) == bare(&url)) else {
            return Ok(response);
        };
        lock(&self.state).url = moved.clone();
        self.send_to(moved, &method, message).await
    }

    async fn send_to(
        &self,
        url: Uri,
        method: &Method,
        message: Option<&Value>,
    ) -> Result<Response<Incoming>, Failure> {
        let mut request =
            Request::new(Full::new(message.map_or_else(Bytes::new, |it| it.to_string().into())));
        (*request.method_mut(), *request.uri_mut()) = (method.clone(), url);
        let headers = request.headers_mut();
        headers.insert(
            header::USER_AGENT,
            HeaderValue::from_static(concat!("wfbench/", env!("CARGO_PKG_VERSION"))),
        );
        headers.extend(self.server.headers.clone());
        headers.extend(lock(&self.state).headers.clone());
        headers.insert(
            header::ACCEPT,
            HeaderValue::from_static("application/json, text/event-stream"),
        );
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        if let Some(message) = message {
            headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
            let params = &message["params"];
            let subject = params.get("name").unwrap_or(&params["uri"]);
            let repeated = [
                (VERSION, &params["_meta"][VERSION_FIELD]),
                ("mcp-method", &message["method"]),
                ("mcp-name", subject),
            ];
            for (name, value) in repeated {
                if let Some(value) = value.as_str().and_then(|it| it.try_into().ok()) {
                    headers.insert(name, value);
                }
            }
        }
        self.client.send(request).await.map_err(|error| Failure::unreached(root_cause(&error)))
    }

    /// Answers a request in the server's place.
    async fn report(&self, request: &Value, failure: Failure) {
        let why = format!("the MCP server {} failed: {}", self.server.name, failure.why);
        let why = String::from_utf8_lossy(&self.scrubbed(&why)).into_owned();
        if failure.is_outage
            && (request["method"] == "initialize" || request["method"] == "tools/list")
        {
            (self.when_down)(why.clone());
        }
        let own = || json!({"code": -32603, "message": format!("wfbench gateway: {why}")});
        let error = failure.error.unwrap_or_else(own);
        self.tell(json!({"jsonrpc": "2.0", "id": request["id"], "error": error})).await;
    }

    async fn tell(&self, message: Value) {
        let line = self.tools.filter_listing(message.to_string()) + "\n";
        // The agent may have hung up.
        self.to_agent.send(self.scrubbed(&line).into()).await.ok();
    }

    fn scrubbed(&self, text: &str) -> Bytes {
        Scrubber::new(&self.server.secrets, MIN_IN_ERRORS).finish(text.as_bytes())
    }
}

fn is_request(message: &Value) -> bool {
    message.get("id").is_some() && message.get("method").is_some()
}
