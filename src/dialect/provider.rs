//! Where an arm's model requests go, and with what key.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Dialect;

/// What is not set is the dialect's own default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Provider {
    pub base_url: Option<String>,
    pub key: KeySource,
    pub auth: Option<Auth>,
    /// Values may name variables of wfbench's environment as `${NAME}`.
    pub headers: BTreeMap<String, String>,
    /// The API that `builtin` and `opencode` speak. Default: by the model's name.
    pub api: Option<Dialect>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeySource {
    /// The provider's usual variable.
    #[default]
    Usual,
    Env(String),
    /// A shell command that prints a short-lived key.
    Command(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Auth {
    /// The dialect's key header.
    Key,
    Bearer,
    /// For a local server that takes no key.
    None,
}
