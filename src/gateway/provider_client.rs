//! The HTTP client for one provider address, with pooling, TLS and proxies. It follows no redirect.

use std::collections::BTreeSet;
use std::error::Error as StdError;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, LazyLock, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, Request, Response, Uri, header};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tower_service::Service;

use super::address::BaseUrl;
use super::throttle::Throttle;
use crate::model::{Error, Result, codes};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

pub type BoxError = Box<dyn StdError + Send + Sync>;

pub struct ProviderClient {
    client: Client<HttpsConnector<Connector>, Full<Bytes>>,
    /// Sent with each plain HTTP request through a proxy. A TLS tunnel authenticates by itself.
    proxy_authorization: Option<HeaderValue>,
    pub throttle: Mutex<Throttle>,
    /// The models for which this provider has served a request.
    pub served: Mutex<BTreeSet<String>>,
}

impl ProviderClient {
    pub fn new(base: &BaseUrl) -> Result<Self> {
        let proxy = Matcher::from_env().intercept(&base.origin).filter(|_| !base.is_loopback());
        if let Some(scheme) = proxy.as_ref().and_then(|proxy| proxy.uri().scheme_str())
            && !matches!(scheme, "http" | "https")
        {
            let message =
                format!("the proxy for {base} is a {scheme} proxy, which is not supported");
            return Err(Error::new(&codes::PROVIDER_INVALID, message)
                .hint("point HTTPS_PROXY at an HTTP proxy, or list the host in NO_PROXY"));
        }
        let tls =
            tls(is_https(&base.origin) || proxy.as_ref().is_some_and(|it| is_https(it.uri())))?;
        let proxy_authorization = proxy
            .as_ref()
            .and_then(Intercept::basic_auth)
            .filter(|_| !is_https(&base.origin))
            .cloned();

        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        // A long answer may be silent for minutes, and routers forget idle connections.
        tcp.set_keepalive(Some(Duration::from_secs(30)));
        let connector = Connector { to_proxy: secured(tls.clone(), tcp.clone()), tcp, proxy };
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(Duration::from_secs(30))
            .build(secured(tls, connector));
        Ok(Self {
            client,
            proxy_authorization,
            throttle: Mutex::default(),
            served: Mutex::default(),
        })
    }

    pub async fn send(
        &self,
        mut request: Request<Full<Bytes>>,
    ) -> Result<Response<Incoming>, BoxError> {
        if let Some(value) = &self.proxy_authorization {
            request.headers_mut().insert(header::PROXY_AUTHORIZATION, value.clone());
        }
        Ok(self.client.request(request).await?)
    }
}

/// The innermost cause, which is the one that a person can act on.
pub fn root_cause(error: &BoxError) -> String {
    let first: &dyn StdError = error.as_ref();
    std::iter::successors(Some(first), |&error| error.source()).last().unwrap_or(first).to_string()
}

/// Whether a request that failed with `error` may have reached the provider.
pub fn was_sent(error: &BoxError) -> bool {
    error.downcast_ref::<hyper_util::client::legacy::Error>().is_none_or(|it| !it.is_connect())
}

fn is_https(uri: &Uri) -> bool {
    uri.scheme_str() == Some("https")
}

fn secured<C>(tls: ClientConfig, inner: C) -> HttpsConnector<C> {
    HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_or_http()
        .enable_http1()
        .wrap_connector(inner)
}

/// Loading the system's certificates is slow, so it happens only if TLS is `used`.
fn tls(used: bool) -> Result<ClientConfig> {
    static ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        Arc::new(roots)
    });
    let roots = if used { Arc::clone(&ROOTS) } else { Arc::new(RootCertStore::empty()) };
    if used && roots.is_empty() {
        return Err(Error::new(
            &codes::PROVIDER_INVALID,
            "this machine has no TLS root certificates",
        )
        .hint("install the ca-certificates package, or point SSL_CERT_FILE at a PEM file"));
    }
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is light to build")]
    let crypto = rustls::crypto::ring::default_provider();
    let versions = ClientConfig::builder_with_provider(crypto.into())
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions");
    Ok(versions.with_root_certificates(roots).with_no_client_auth())
}

/// Opens a connection to the provider, or to the proxy in front of the provider.
#[derive(Clone)]
struct Connector {
    tcp: HttpConnector,
    to_proxy: HttpsConnector<HttpConnector>,
    proxy: Option<Intercept>,
}

impl Connector {
    /// The connectors are always ready, so they are called without being polled.
    async fn connect(mut self, target: Uri) -> Result<ProviderStream, BoxError> {
        let Some(proxy) = self.proxy else {
            let stream = MaybeHttpsStream::Http(self.tcp.call(target).await?);
            return Ok(ProviderStream { stream, proxy_reads: false });
        };
        if !is_https(&target) {
            let stream = self.to_proxy.call(proxy.uri().clone()).await?;
            return Ok(ProviderStream { stream, proxy_reads: true });
        }
        let mut tunnel = Tunnel::new(proxy.uri().clone(), self.to_proxy);
        if let Some(authorization) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(authorization.clone());
        }
        let stream = tokio::time::timeout(CONNECT_TIMEOUT, tunnel.call(target)).await??;
        Ok(ProviderStream { stream, proxy_reads: false })
    }
}

impl Service<Uri> for Connector {
    type Response = ProviderStream;
    type Error = BoxError;
    type Future = Pin<Box<dyn Future<Output = Result<ProviderStream, BoxError>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, target: Uri) -> Self::Future {
        Box::pin(self.clone().connect(target))
    }
}

/// A connection. It tells hyper whether it leads to a proxy, which needs the whole URL in a
/// request.
struct ProviderStream {
    stream: MaybeHttpsStream<TokioIo<TcpStream>>,
    proxy_reads: bool,
}

impl Connection for ProviderStream {
    fn connected(&self) -> Connected {
        self.stream.connected().proxy(self.proxy_reads)
    }
}

type Polled<T> = Poll<io::Result<T>>;

impl Read for ProviderStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        into: ReadBufCursor<'_>,
    ) -> Polled<()> {
        Pin::new(&mut self.stream).poll_read(cx, into)
    }
}

impl Write for ProviderStream {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Polled<usize> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Polled<()> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Polled<()> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
