//! What a row says of an MCP server.

use serde::{Deserialize, Serialize};

use super::Digest;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ServerUse {
    /// `None` if nothing shows whether the server started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started: Option<bool>,
    /// The calls to its tools. `None` if the agent may have made calls that it did not print.
    pub calls: Option<u64>,
    /// Those of the calls that ended in an error, the tool's own or any other.
    pub failed_calls: Option<u64>,
    /// `None` unless wfbench fetched the server.
    pub package: Option<Package>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Package {
    /// Such as `@scope/server@1.2.3` or `server==1.2.3`.
    pub release: String,
    /// Of the versions of the package and of all its dependencies.
    pub digest: Digest,
}
