//! What a plan and a row record so that a reader can tell what was run. No digest covers it.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What a report says of a fact that an older sweep did not store.
pub const NOT_RECORDED: &str = "not recorded";

/// Where model requests went.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ProviderAddress {
    pub kind: ProviderKind,
    /// With its secrets masked. For an agent that may speak any API, this is a description.
    pub address: String,
}

/// In order of how little the address says about the model that answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProviderKind {
    /// The vendor's own API.
    Vendor,
    /// Another host, such as a company's proxy.
    Other,
    /// The machine that ran the sweep.
    Local,
    /// The built-in scripted model.
    Scripted,
}

impl fmt::Display for ProviderAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let remark = match self.kind {
            ProviderKind::Vendor | ProviderKind::Scripted => "",
            ProviderKind::Other => " (not the vendor's own API)",
            ProviderKind::Local => " (a local server)",
        };
        write!(f, "{}{remark}", self.address)
    }
}

/// Where an arm's agent configuration was read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConfigOrigin {
    pub from: ConfigKind,
    /// The revision as the user named it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rev: Option<String>,
    /// One for each repository. A working tree's commit is its `HEAD`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commits: Vec<String>,
    /// The configuration in a working tree differed from that of its commit.
    #[serde(default)]
    pub uncommitted_edits: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConfigKind {
    Task,
    None,
    Rev,
    Worktree,
}

impl fmt::Display for ConfigOrigin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let commits = Vec::from_iter(self.commits.iter().map(|id| format!("{id:.12}"))).join(", ");
        let is_a_name = |rev: &&String| !self.commits.iter().any(|id| id.starts_with(*rev));
        let edits = if self.uncommitted_edits { ", with uncommitted edits" } else { "" };
        match (self.from, self.rev.as_ref().filter(is_a_name)) {
            (ConfigKind::Task, _) => f.write_str("each task's own commit"),
            (ConfigKind::None, _) => f.write_str("none"),
            (ConfigKind::Rev, Some(rev)) => write!(f, "{rev} at {commits}"),
            (ConfigKind::Rev, None) => write!(f, "commit {commits}"),
            (ConfigKind::Worktree, _) if commits.is_empty() => write!(f, "the working tree{edits}"),
            (ConfigKind::Worktree, _) => write!(f, "the working tree at {commits}{edits}"),
        }
    }
}
