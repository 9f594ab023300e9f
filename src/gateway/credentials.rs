//! The real key and the extra headers, which are added once a request has left the sandbox.

use std::env;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use http::{HeaderMap, HeaderName, HeaderValue, header};

use super::dialect::{Auth, Dialect, GivenKeys, KeySource, Provider};
use super::{key_command, lock};
use crate::model::{Error, Result, cancel, codes, interpolate, variables};

/// How long a key from `key_command` is reused. A key that the provider refuses is replaced sooner.
const KEY_LIFETIME: Duration = Duration::from_secs(300);

/// Starts a subscription login, and also a token from Anthropic's workload identity federation.
const OAUTH_PREFIX: &str = "sk-ant-oat";
const OAUTH_BETA: &str = "oauth-2025-04-20";
const CUSTOM_HEADERS: &str = "ANTHROPIC_CUSTOM_HEADERS";
const WORKSPACE: &str = "anthropic-workspace-id";

pub struct Credentials {
    source: KeySource,
    given_keys: GivenKeys,
    auth: Option<Auth>,
    /// The dialects whose server may need no key. If no key is set, the request is sent without
    /// one.
    key_optional: Vec<Dialect>,
    headers: HeaderMap,
    /// The values that the headers took from the environment.
    header_secrets: Vec<String>,
    cached_key: Mutex<Option<(String, Instant)>>,
}

/// The headers for one request.
pub struct AuthHeaders {
    headers: HeaderMap,
    pub key: Option<String>,
    pub secrets: Vec<String>,
    pub warning: Option<String>,
}

impl AuthHeaders {
    pub fn add_to(&self, headers: &mut HeaderMap) {
        headers.extend(self.headers.clone());
        if self.key.as_ref().is_some_and(|key| key.starts_with(OAUTH_PREFIX)) {
            headers.append("anthropic-beta", HeaderValue::from_static(OAUTH_BETA));
        }
    }
}

impl Credentials {
    pub fn new(provider: &Provider, key_optional: Vec<Dialect>) -> Result<Self> {
        let mut headers = HeaderMap::new();
        let mut header_secrets = Vec::new();
        for (name, template) in &provider.headers {
            let (name, value) =
                extra_header(name, template, &mut header_secrets).map_err(|why| {
                    Error::new(
                        &codes::PROVIDER_INVALID,
                        format!("provider.headers: {name:?} {why}"),
                    )
                })?;
            headers.insert(name, value);
        }
        let (source, auth) = (provider.key.clone(), provider.auth);
        Ok(Self {
            source,
            given_keys: provider.given_keys.clone(),
            auth,
            key_optional,
            headers,
            header_secrets,
            cached_key: Mutex::default(),
        })
    }

    /// Whether keys come from `key_command`. If so, `headers_for` may block, and can replace a
    /// refused key.
    pub fn uses_key_command(&self) -> bool {
        matches!(self.source, KeySource::Command(_)) && self.auth != Some(Auth::None)
    }

    /// Where the key comes from, for messages.
    pub fn origin(&self, dialect: Dialect) -> String {
        match &self.source {
            _ if self.auth == Some(Auth::None) => "none, as `provider.auth` says".into(),
            KeySource::Usual => dialect.key_variables().join(" or "),
            KeySource::Env(name) => name.clone(),
            KeySource::Command(_) => "provider.key_command".into(),
        }
    }

    /// Every secret that is known without running `key_command`.
    pub fn static_secrets(&self, dialect: Dialect) -> Vec<String> {
        let names = match &self.source {
            KeySource::Usual => dialect.key_variables(),
            KeySource::Env(name) => &[name.as_str()],
            KeySource::Command(_) => &[],
        };
        let keys = names.iter().filter_map(|name| self.key_named(name));
        keys.chain(self.header_secrets.clone()).collect()
    }

    fn key_named(&self, name: &str) -> Option<String> {
        self.given_keys.0.get(name).cloned().or_else(|| key_in_environment(name))
    }

    /// `refused` is a key that the provider has just turned down.
    pub fn headers_for(&self, dialect: Dialect, refused: Option<&str>) -> Result<AuthHeaders> {
        let vendor = dialect.vendor();
        let auth = self.auth.unwrap_or(vendor.usual_auth);
        let key = if auth == Auth::None { None } else { self.key(dialect, refused)? };
        let mut headers = HeaderMap::new();
        if let Some(key) = &key {
            let (name, value) = match auth {
                Auth::Bearer => (header::AUTHORIZATION, format!("Bearer {key}")),
                _ if key.starts_with(OAUTH_PREFIX) => {
                    (header::AUTHORIZATION, format!("Bearer {key}"))
                }
                _ => (HeaderName::from_static(vendor.key_header), key.clone()),
            };
            let value = HeaderValue::try_from(value).map_err(|_| {
                let message =
                    format!("the key in {} is not one line of text", self.origin(dialect));
                Error::new(&codes::KEY_MISSING, message)
            })?;
            headers.insert(name, value);
        }
        let custom = variable(CUSTOM_HEADERS).filter(|_| dialect == Dialect::Anthropic);
        let warning = custom.and_then(|lines| self.take_workspace(&lines, &mut headers));
        headers.extend(self.headers.clone());
        let secrets = key.iter().chain(&self.header_secrets).cloned().collect();
        Ok(AuthHeaders { headers, key, secrets, warning })
    }

    /// Takes the workspace from Claude Code's variable for headers. Like the key, it only chooses
    /// an account. Other headers could change an answer, so they must stand in the suite, which is
    /// bound. Returns a warning if some do not.
    fn take_workspace(&self, lines: &str, headers: &mut HeaderMap) -> Option<String> {
        let mut left_out = Vec::new();
        for (name, value) in lines.lines().filter_map(|line| line.split_once(':')) {
            let name = name.trim().to_lowercase();
            match HeaderValue::try_from(value.trim()) {
                Ok(value) if name == WORKSPACE => _ = headers.insert(WORKSPACE, value),
                _ if self.headers.contains_key(&name) => {}
                _ => left_out.push(name),
            }
        }
        (!left_out.is_empty()).then(|| {
            let names = left_out.join(", ");
            format!("{CUSTOM_HEADERS} has {names}, which is not sent; use `provider.headers`")
        })
    }

    fn key(&self, dialect: Dialect, refused: Option<&str>) -> Result<Option<String>> {
        let key = match &self.source {
            KeySource::Usual => {
                dialect.key_variables().iter().find_map(|name| self.key_named(name))
            }
            KeySource::Env(name) => self.key_named(name),
            // A workload's token lasts minutes, so it comes from a command.
            KeySource::Command(command) => {
                return self.key_from_command(command, refused).map(Some);
            }
        };
        let problem = match &key {
            Some(key) if key.starts_with(OAUTH_PREFIX) => "holds a subscription login",
            None if !(self.key_optional.contains(&dialect) && self.source == KeySource::Usual) => {
                "is not set"
            }
            _ => return Ok(key),
        };
        Err(Error::new(&codes::KEY_MISSING, format!("no API key: {} {problem}", self.origin(dialect)))
            .hint("export an API key there (a subscription login cannot be used, and a workload identity token must come from `provider.key_command`), or set `provider: {auth: none}` for a server that takes no key"))
    }

    /// Runs `key_command`, or reuses its last key. The lock makes all workers share one new key.
    fn key_from_command(&self, command: &str, refused: Option<&str>) -> Result<String> {
        let mut cached_key = lock(&self.cached_key);
        if let Some((key, at)) = &*cached_key
            && at.elapsed() < KEY_LIFETIME
            && refused != Some(key)
        {
            return Ok(key.clone());
        }
        let key = key_command::key(command);
        cancel::check()?;
        let key = key.map_err(|why| {
            Error::new(&codes::KEY_COMMAND_FAILED, format!("provider.key_command {why}"))
                .hint("run the command in your shell; it must print the key and nothing else")
        })?;
        *cached_key = Some((key.clone(), Instant::now()));
        Ok(key)
    }
}

pub fn key_in_environment(name: &str) -> Option<String> {
    variables::key_variables(name).iter().find_map(|name| variable(name))
}

pub fn variable(name: &str) -> Option<String> {
    Some(env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Expands each `${NAME}`, and notes its value as a secret.
fn extra_header(
    name: &str,
    template: &str,
    secrets: &mut Vec<String>,
) -> Result<(HeaderName, HeaderValue), String> {
    let name = HeaderName::try_from(name).map_err(|_| "is not a header's name")?;
    let framing = ["content-length", "transfer-encoding", "content-encoding", "accept-encoding"];
    if framing.contains(&name.as_str()) {
        return Err("is set by the gateway, and cannot be overridden".into());
    }
    if interpolate::replace(template, &mut |_| Some(String::new())).contains("${") {
        return Err("has a `${` without a variable's name and a `}`".into());
    }
    let mut lookup = |name: &str| variable(name).inspect(|secret| secrets.push(secret.clone()));
    let value = interpolate::expand(template, &mut lookup)
        .map_err(|unset| format!("needs {unset}, which is not set"))?;
    Ok((name, value.try_into().map_err(|_| "has a value that is not one line of text")?))
}
