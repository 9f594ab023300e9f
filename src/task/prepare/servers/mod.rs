//! Decides how each of an arm's MCP servers is run on a task, whether the suite, the repository or
//! a plugin declares it.
//!
//! The suite is trusted, so its servers get what it writes. The others get no more than the agent
//! has, unless `allow_mcp` grants it.

mod download;
mod fetch;
mod installed;
mod package;
mod resolve;
mod variables;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{PreparedArm, PreparedTask, Preparer, Stage};
use crate::agent::servers::{Command, Declared, Shadowed, declared};
use crate::gateway::mcp::RemoteServer;
use crate::model::server::Package;
use crate::model::{Digest, RelPath, Result, codes};
use crate::sandbox::{self, Mount};
use crate::suite::Env;
use crate::sys::cache::Seal;
use crate::sys::safe_fs::{Dir, FileLabel};
use fetch::Fetched;
pub use package::may_fetch;
use resolve::Resolver;

/// Where a sandbox sees an arm's plugins.
pub const PLUGINS: &str = "/run/wfbench/plugins";

/// Where a server that has a `fixed_tree` sees the agent's tree.
pub const LIVE_TREE: &str = "/run/wfbench/live";

/// One arm's servers on one task.
#[derive(Default, Serialize, Deserialize)]
pub struct ServerSet {
    pub by_name: BTreeMap<String, StagedServer>,
    /// What the stdio servers were given from wfbench's own environment.
    pub secrets: Vec<String>,
    pub seals: Vec<Seal>,
    /// For the gateway. They hold secrets, so they never leave the sweep's process.
    #[serde(skip)]
    pub remotes: Vec<Arc<RemoteServer>>,
    #[serde(skip)]
    pub warnings: BTreeSet<String>,
    /// Held by the sweep's own process, so that the packages cannot be pruned.
    #[serde(skip)]
    entries: Vec<Fetched>,
}

#[derive(Serialize, Deserialize)]
pub struct StagedServer {
    pub route: Route,
    /// The entry that the workspace or a plugin has under this name.
    pub shadows: Option<Shadowed>,
    /// The tools that the agent may see and call. Default: all.
    pub tools: Option<Vec<String>>,
    /// Keys that only the agent reads.
    pub options: Map<String, Value>,
    pub package: Option<Package>,
}

#[derive(Serialize, Deserialize)]
pub enum Route {
    /// The agent starts its own entry, which comes to this command.
    AsDeclared(Command),
    /// The agent starts this command in its own sandbox, which needs the mount of the package.
    Beside(Command, Mount),
    Apart(OwnSandbox),
    /// The gateway is the client of the server at this place in `ServerSet::remotes`.
    Gateway(usize),
}

/// A stdio server, and what its own sandbox may do.
#[derive(Serialize, Deserialize)]
pub struct OwnSandbox {
    pub command: Command,
    pub mounts: Vec<Mount>,
    /// The stage's tree, as the workspace of a server that has the network or a secret. In the
    /// agent's tree, a script, a module or a `.env` file would hand both to the agent.
    pub fixed_tree: Option<PathBuf>,
    pub network: bool,
    pub writable: bool,
    pub model_access: bool,
}

/// What becomes of an HTTP server that the suite does not allow.
#[derive(Clone, Copy, PartialEq)]
pub enum Unallowed {
    Refuse,
    /// The suite of a sweep that has begun cannot be changed.
    Warn,
}

impl ServerSet {
    pub fn new(
        preparer: &Preparer,
        task: &PreparedTask,
        arm: &PreparedArm,
        stage: &Stage,
        unallowed: Unallowed,
    ) -> Result<Self> {
        let root = Dir::open(&stage.snapshot.root, FileLabel::CACHED)?;
        let mut found = arm.agent.declared_servers(&root);
        found.extend(of_plugins(stage)?);
        let shadowed =
            |it: &Declared| it.server.address().map_or(Shadowed::Stdio, |_| Shadowed::Http);
        let shadows = BTreeMap::from_iter(found.iter().map(|it| (it.name.clone(), shadowed(it))));
        let own = &arm.inputs.definition.mcp;
        found.retain(|it| own.keys().all(|name| **name != it.name));
        let own = own.iter().map(|(name, server)| {
            let (name, origin) = (name.to_string(), "the suite".to_owned());
            (Declared { name, origin, server: server.clone(), own_variables: Env::new() }, true)
        });

        let mut set = Self::default();
        for (declared, is_trusted) in own.chain(found.into_iter().map(|it| (it, false))) {
            let place =
                format!("arm {}: MCP server {} of {}", arm.name(), declared.name, declared.origin);
            let resolver = Resolver {
                preparer,
                task,
                arm,
                stage,
                root: &root,
                declared: &declared,
                is_trusted,
                place: &place,
            };
            let (route, package) = match resolver.route(&mut set) {
                Err(error) if error.is(&codes::MCP_NOT_ALLOWED) && unallowed == Unallowed::Warn => {
                    set.warnings.insert(format!(
                        "{place} is out of reach, since the suite does not allow it"
                    ));
                    continue;
                }
                resolved => resolved.map_err(|error| error.within(&place))?,
            };
            let Declared { name, server, .. } = declared;
            let (shadows, tools, options) =
                (shadows.get(&name).copied(), server.tools, server.options);
            set.by_name.insert(name, StagedServer { route, shadows, tools, options, package });
        }
        Ok(set)
    }

    pub fn packages(&self) -> BTreeMap<&String, &Package> {
        self.by_name
            .iter()
            .filter_map(|(name, server)| Some((name, server.package.as_ref()?)))
            .collect()
    }

    /// Covers the versions of the packages that were fetched, if any were.
    pub fn packages_digest(&self) -> Option<Digest> {
        Some(self.packages()).filter(|it| !it.is_empty()).map(|it| Digest::of_json(&it))
    }

    pub fn has_own_sandboxes(&self) -> bool {
        self.by_name.values().any(|server| matches!(server.route, Route::Apart(_)))
    }
}

fn of_plugins(stage: &Stage) -> Result<Vec<Declared>> {
    let Some(folder) = &stage.plugins else { return Ok(Vec::new()) };
    let (plugins, mut found) = (Dir::open(folder, FileLabel::CACHED)?, Vec::new());
    for name in plugins.names()? {
        let plugin = plugins.folder(&RelPath::within(None, &name))?;
        found.extend(declared::by_plugin(&plugin, &Path::new(PLUGINS).join(name), sandbox::HOME));
    }
    Ok(found)
}
