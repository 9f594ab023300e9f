//! An MCP server, and what a suite allows it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Arm, Env};
use crate::model::interpolate;
use crate::model::secret::names_a_secret;
use crate::model::variable_secret::secrets_in_variable;

/// A server as it is declared. Its texts may still hold `${NAME}`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct McpServer {
    #[serde(flatten)]
    pub transport: Transport,
    /// The tools that the agent may see and call. Default: all.
    pub tools: Option<Vec<String>>,
    /// More host paths, read-only, for this server alone.
    pub mounts: Vec<PathBuf>,
    /// Gives a stdio server the network, and lets the gateway reach an HTTP server.
    pub network: bool,
    /// Lets the server write to the workspace.
    pub writable: bool,
    /// Gives the server the gateway's address and a token. Its requests go on the cell's bill.
    pub model_access: bool,
    /// Keys that only the agent reads, such as `alwaysLoad`.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub options: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Transport {
    Stdio(Program),
    Http(Address),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Program {
    pub command: String,
    pub args: Vec<String>,
    pub env: Env,
    /// Default: the workspace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Address {
    pub url: String,
    pub headers: BTreeMap<String, String>,
    /// Whether the server speaks the older transport, which answers on one long stream of events.
    pub is_sse: bool,
}

/// One entry of `allow_mcp`. A repository or a plugin is not trusted as the suite is. So a grant
/// spells out the address and the variables, and a server that names others does not get them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    /// The addresses at which an HTTP server may be reached, as they are written, without a query.
    pub urls: Vec<String>,
    /// Gives a stdio server the network.
    pub network: bool,
    /// The variables of wfbench's own environment that the server may take.
    pub variables: Vec<String>,
}

/// A `${NAME}` in a server's settings.
pub struct Variable<'a> {
    pub name: &'a str,
    /// Whether its own name, or that of the setting that it fills, says that it is a secret.
    pub is_secret: bool,
}

impl McpServer {
    /// A server that may do nothing beyond starting.
    pub fn new(transport: Transport) -> Self {
        Self {
            transport,
            tools: None,
            mounts: Vec::new(),
            network: false,
            writable: false,
            model_access: false,
            options: Map::new(),
        }
    }

    pub fn program(&self) -> Option<&Program> {
        if let Transport::Stdio(program) = &self.transport { Some(program) } else { None }
    }

    pub fn address(&self) -> Option<&Address> {
        if let Transport::Http(address) = &self.transport { Some(address) } else { None }
    }

    pub fn variables(&self) -> impl Iterator<Item = Variable<'_>> {
        let (words, named): (Vec<&String>, _) = match &self.transport {
            Transport::Stdio(program) => {
                (program.words().chain(&program.cwd).collect(), &program.env)
            }
            Transport::Http(Address { url, headers, .. }) => (vec![url], headers),
        };
        let named = named.iter().map(|(name, text)| (text, names_a_secret(name)));
        words.into_iter().map(|text| (text, false)).chain(named).flat_map(|(text, is_secret)| {
            interpolate::references(text).filter(|it| it.has_braces).map(move |it| Variable {
                name: it.name,
                is_secret: is_secret || names_a_secret(it.name),
            })
        })
    }
}

impl Program {
    /// The command, and then its arguments.
    pub fn words(&self) -> impl Iterator<Item = &String> {
        [&self.command].into_iter().chain(&self.args)
    }
}

impl Address {
    /// The address as a grant names it. A query is left out, since it may hold a key.
    pub fn place(&self) -> &str {
        let is_in_a_default = |at: &usize| self.url[..*at].rfind("${") > self.url[..*at].rfind('}');
        let query = self.url.match_indices('?').map(|(at, _)| at).find(|at| !is_in_a_default(at));
        &self.url[..query.unwrap_or(self.url.len())]
    }

    /// The keys that the address and the headers spell out.
    pub fn secrets(&self) -> Vec<String> {
        // What follows a scheme such as `Bearer` is the key.
        let values = self
            .headers
            .iter()
            .map(|(name, value)| (name, value.rsplit(' ').next().unwrap_or(value)));
        let in_headers = values.flat_map(|(name, value)| secrets_in_variable(name, value));
        in_headers.chain(secrets_in_variable("URL", &self.url)).collect()
    }
}

impl Arm {
    /// The variables of wfbench's own environment that the arm's servers may take.
    pub fn server_variables(&self) -> impl Iterator<Item = Variable<'_>> {
        let granted = self.allow_mcp.values().flat_map(|grant| &grant.variables);
        let granted = granted.map(|name| Variable { name, is_secret: names_a_secret(name) });
        self.mcp.values().flat_map(McpServer::variables).chain(granted)
    }
}
