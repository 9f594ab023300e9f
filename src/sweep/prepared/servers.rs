//! Checks the arms' MCP servers before any spend, and that a resumed sweep has the same ones.

use std::collections::{BTreeMap, BTreeSet};
use std::io::BufReader;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use super::PreparedSweep;
use crate::agent::servers::START_TIMEOUT;
use crate::gateway::mcp::RemoteServer;
use crate::model::fault::LocalErrors;
use crate::model::text::counted;
use crate::model::{Error, Name, Reporter, Result, codes};
use crate::results::sweep_dir::Sweep;
use crate::sandbox::inside::mcp::tool_names;
use crate::sandbox::workspace::Workspace;
use crate::sweep::cell::servers;
use crate::sweep::validation::PlanTask;
use crate::task::prepare::servers::{Route, ServerSet, Unallowed};
use crate::task::prepare::{PreparedArm, Preparer, Stage};

/// For each task, each arm's servers. An arm that could not be staged has none.
pub(super) fn of_each(
    preparer: &Preparer,
    arms: &[PreparedArm],
    staged: &[(PlanTask, Vec<Result<Stage>>)],
    unallowed: Unallowed,
) -> Result<Vec<Vec<ServerSet>>> {
    let on_task = |(task, stages): &(PlanTask, Vec<Result<Stage>>)| {
        let sets = arms.iter().zip(stages).map(|(arm, stage)| match (&task.fair, stage) {
            (Ok(fair), Ok(stage)) => {
                ServerSet::new(preparer, &fair.prepared, arm, stage, unallowed)
            }
            _ => Ok(ServerSet::default()),
        });
        sets.collect::<Result<Vec<_>>>()
    };
    let sets = staged.iter().map(on_task).collect::<Result<Vec<_>>>()?;
    let mut warnings =
        BTreeSet::from_iter(sets.iter().flatten().flat_map(|set| set.warnings.clone()));
    let is_known =
        |name: &&String| sets.iter().flatten().any(|set| set.by_name.contains_key(*name));
    let allowed = arms.iter().flat_map(|arm| arm.inputs.definition.allow_mcp.keys());
    let unknown = allowed.filter(|name| !is_known(name));
    warnings.extend(
        unknown.map(|name| format!("`allow_mcp` names {name:?}, and no arm has that server")),
    );
    warnings.into_iter().for_each(|warning| preparer.reporter.warn(warning));
    Ok(sets)
}

/// On one task, the tools of those of an arm's servers that run outside the agent's sandbox. The
/// agent starts the others, so only the agent can show that they work.
#[derive(Default)]
pub(super) struct KnownTools(BTreeMap<String, Result<Vec<String>>>);

/// An HTTP server does not depend on a task's tree, so each is asked once.
#[derive(Default)]
pub(super) struct RemoteAnswers(Mutex<Vec<RemoteAnswer>>);

struct RemoteAnswer {
    server: Arc<RemoteServer>,
    allowed: Option<Vec<String>>,
    offered: Result<Vec<String>>,
}

/// A server that gave wfbench its tools on no task.
pub struct DeadServer {
    pub arm: Name,
    pub name: String,
    pub error: Error,
}

impl PreparedSweep<'_> {
    /// For a sweep that runs without preflight.
    pub fn require_servers(&self) -> Result<()> {
        let errors = self.dead_servers.iter();
        Error::all(errors.map(|it| it.error.clone().within(format!("arm {}", it.arm))).collect())
    }
}

impl KnownTools {
    pub fn learn<'a>(
        set: &ServerSet,
        remotes: &RemoteAnswers,
        workspace: impl Fn() -> Result<Workspace<'a>>,
    ) -> Result<Self> {
        let mut known = BTreeMap::new();
        for (name, server) in &set.by_name {
            let offered = match &server.route {
                Route::AsDeclared(_) | Route::Beside(..) => continue,
                Route::Apart(own) => servers::tools(&workspace()?, own, &set.secrets),
                Route::Gateway(place) => remotes.ask(&set.remotes[*place], &server.tools),
            };
            let tools = offered.and_then(|offered| allowed_among(offered, server.tools.as_deref()));
            let tools = tools.keep_local_error()?;
            known.insert(name.clone(), tools.map_err(|it| it.within(format!("MCP server {name}"))));
        }
        Ok(Self(known))
    }

    pub fn of(&self, server: &str) -> &[String] {
        self.0.get(server).and_then(|tools| tools.as_deref().ok()).unwrap_or_default()
    }

    pub fn dead(&self) -> Vec<String> {
        self.0.iter().filter(|(_, tools)| tools.is_err()).map(|(name, _)| name.clone()).collect()
    }
}

/// The servers of `arm` that are dead on every task that has them. One that works on another task
/// is still on trial there, and gets a warning.
pub(super) fn dead_everywhere(
    arm: &Name,
    tasks: &[(&Name, &KnownTools)],
    reporter: &Reporter,
) -> Vec<DeadServer> {
    let mut dead = Vec::new();
    for name in BTreeSet::from_iter(tasks.iter().flat_map(|(_, known)| known.0.keys())) {
        let tries = Vec::from_iter(tasks.iter().filter_map(|it| Some((it.0, it.1.0.get(name)?))));
        let failures =
            Vec::from_iter(tries.iter().filter_map(|it| Some((it.0, it.1.as_ref().err()?))));
        let Some(&(task, error)) = failures.first() else { continue };
        if failures.len() == tries.len() {
            dead.push(DeadServer { arm: arm.clone(), name: name.clone(), error: error.clone() });
        } else {
            reporter.warn(format!(
                "arm {arm}: {} of {} will run without the MCP server {name}. On task {task}: {}",
                failures.len(),
                counted(tries.len(), "task"),
                error.message
            ));
        }
    }
    dead
}

impl RemoteAnswers {
    fn ask(
        &self,
        server: &Arc<RemoteServer>,
        allowed: &Option<Vec<String>>,
    ) -> Result<Vec<String>> {
        let mut answers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_it =
            |it: &&RemoteAnswer| it.server.is_reached_like(server) && it.allowed == *allowed;
        if let Some(answer) = answers.iter().find(is_it) {
            return answer.offered.clone();
        }
        let (server, allowed, offered) =
            (Arc::clone(server), allowed.clone(), remote_tools(server));
        answers.push(RemoteAnswer { server, allowed, offered: offered.clone() });
        offered
    }
}

/// The gateway has already removed the tools that the arm does not allow.
fn remote_tools(server: &Arc<RemoteServer>) -> Result<Vec<String>> {
    let ask = || {
        let stream = server.connect()?;
        stream.set_read_timeout(Some(START_TIMEOUT))?;
        tool_names(&stream, BufReader::new(&stream))
    };
    ask().map_err(|error| {
        Error::new(&codes::MCP_SERVER_FAILED, error.to_string())
            .hint("check its `url` and its `headers`")
    })
}

fn allowed_among(offered: Vec<String>, allowed: Option<&[String]>) -> Result<Vec<String>> {
    let Some(allowed) = allowed else { return Ok(offered) };
    match allowed.iter().find(|tool| !offered.contains(tool)) {
        Some(tool) => {
            Err(Error::new(&codes::MCP_SERVER_FAILED, format!("it has no tool {tool:?}"))
                .hint(format!("it has: {}", offered.join(", "))))
        }
        None => Ok(allowed.to_vec()),
    }
}

/// A package that left the cache is fetched again, and may then have another version than the one
/// that the rows in `dir` had.
pub(super) fn check_packages(dir: &Path, sweep: &PreparedSweep, reporter: &Reporter) -> Result<()> {
    let specs = sweep.groups().filter_map(|group| group.spec(0).ok());
    let specs = Vec::from_iter(specs.filter(|spec| spec.servers.packages_digest().is_some()));
    if specs.is_empty() {
        return Ok(());
    }
    let specs =
        BTreeMap::from_iter(specs.iter().map(|it| ((&*it.id.task, &*it.id.arm), &it.servers)));
    let mut unrecorded = BTreeSet::new();
    for row in Sweep::open(dir)?.rows.iter().filter(|row| !row.is_missing()) {
        let Some(servers) = specs.get(&(&*row.task, &*row.arm)) else { continue };
        for (name, now) in servers.packages() {
            let place = format!("arm {}: the MCP server {name}", row.arm);
            match row.mcp_servers.get(name).and_then(|server| server.package.as_ref()) {
                None => drop(unrecorded.insert(format!(
                    "{place} is now {}, and earlier cells did not record its version",
                    now.release
                ))),
                Some(was) if was == now => {}
                Some(was) => {
                    let now = if was.release == now.release {
                        "has other dependencies now".into()
                    } else {
                        format!("is now {}", now.release)
                    };
                    return Err(Error::new(
                        &codes::BINDING_DRIFT,
                        format!("{place} was {} and {now}", was.release),
                    )
                    .hint(
                        "resume with the cache that the sweep began with, or start a new sweep",
                    ));
                }
            }
        }
    }
    unrecorded.into_iter().for_each(|warning| reporter.warn(warning));
    Ok(())
}
