//! Runs each of an arm's MCP servers in a sandbox of its own.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use super::CellSpec;
use crate::model::redact::Redactor;
use crate::model::{Error, Name, Result, cancel, codes, interpolate};
use crate::sandbox::workspace::{Machine, Workspace};
use crate::sandbox::{self, Ending, Mount, Running, Spec};
use crate::suite::{Env, McpServer};

const SOCKETS: &str = "/run/wfbench/mcp";
const START_TIMEOUT: Duration = Duration::from_secs(60);

/// Dropping it ends the servers.
#[derive(Default)]
pub(super) struct Servers {
    /// For each server, the command by which the agent reaches it.
    pub bridges: BTreeMap<Name, Vec<String>>,
    /// What the agent's sandbox needs for that.
    pub mounts: Vec<Mount>,
    /// Values that the servers were given from wfbench's own environment.
    pub secrets: Vec<String>,
    running: Vec<Running>,
}

impl Servers {
    /// `gateway` mounts the socket, for the servers that may use the model.
    pub fn start(
        machine: &Machine,
        cell: &CellSpec,
        workspace: &Workspace,
        token: &str,
        gateway: &Mount,
    ) -> Result<Self> {
        let mut servers = Self::default();
        for (name, server) in &cell.arm.definition.mcp {
            let (host, inside) =
                (workspace.folder()?, Path::new(SOCKETS).join(servers.running.len().to_string()));
            let socket = format!("{}/socket", inside.display());
            let tools = serde_json::json!(server.tools).to_string();
            let mut spec = sandbox_for(
                workspace,
                server,
                &["serve", &socket, &tools],
                token,
                &cell.arm.variables,
                &mut servers.secrets,
            )?;
            spec.mounts.push(Mount::Writable { host: host.clone(), inside: inside.clone() });
            if server.model_access {
                spec.mounts.push(gateway.clone());
                spec.job.gateway = true;
            }

            let (mut running, began) = (machine.launcher.spawn(&spec)?, Instant::now());
            while !host.join("socket").exists() {
                cancel::check()?;
                if running.has_ended() || began.elapsed() > START_TIMEOUT {
                    let finished = running.wait(u64::MAX, &mut |_| Some(Ending::TimedOut))?;
                    return Err(Error::new(
                        &codes::MCP_SERVER_FAILED,
                        finished.describe(&format!("MCP server {name}")),
                    ));
                }
                std::thread::sleep(Duration::from_millis(2));
            }
            servers.running.push(running);
            servers.mounts.push(Mount::ReadOnly { host, inside });
            servers.bridges.insert(name.clone(), guest(&["bridge", &socket]));
        }
        Ok(servers)
    }
}

/// Starts a server as a cell would, and returns the tools that the agent will be offered.
pub fn tools(workspace: &Workspace, server: &McpServer) -> Result<Vec<String>> {
    let failed = |why: String| Error::new(&codes::MCP_SERVER_FAILED, why);
    let mut secrets = Vec::new();
    let variables = variables([server]);
    let spec = sandbox_for(workspace, server, &["list"], "no-token-yet", &variables, &mut secrets)?;
    let finished = workspace
        .run_until(&spec, &mut |elapsed| (elapsed > START_TIMEOUT).then_some(Ending::TimedOut))?;
    let offered: Vec<String> = serde_json::from_slice(&finished.stdout).map_err(|_| {
        let why = if finished.ending == Ending::TimedOut {
            "it did not answer within a minute".into()
        } else {
            finished.tail()
        };
        failed(format!("it failed to start: {}", Redactor::new(secrets).text(&why)))
            .hint("it runs offline and sees only the system, your toolchains and its own `mounts`")
    })?;
    let Some(allowed) = &server.tools else { return Ok(offered) };
    match allowed.iter().find(|tool| !offered.contains(tool)) {
        Some(tool) => Err(failed(format!("it has no tool {tool:?}"))
            .hint(format!("it has: {}", offered.join(", ")))),
        None => Ok(allowed.clone()),
    }
}

fn guest(role: &[&str]) -> Vec<String> {
    [sandbox::GUEST, "guest", "mcp"].iter().chain(role).map(|word| (*word).to_owned()).collect()
}

fn sandbox_for(
    workspace: &Workspace,
    server: &McpServer,
    role: &[&str],
    token: &str,
    variables: &Env,
    secrets: &mut Vec<String>,
) -> Result<Spec> {
    let mut argv = guest(role);
    for word in [&server.command].into_iter().chain(&server.args) {
        argv.push(expand(word, variables, secrets)?);
    }
    let mut spec = workspace.spec(&workspace.home()?, argv)?;
    spec.job.prefer_machine_programs();
    if let Some(tree) = workspace.tree.shared().filter(|_| !server.writable) {
        spec.mounts
            .push(Mount::ReadOnly { host: tree.to_owned(), inside: sandbox::WORKSPACE.into() });
    }
    spec.mounts.extend(server.mounts.iter().map(Mount::same));
    if server.network {
        spec.network = true;
        let files = sandbox::host::Network::discover().mounts.into_iter();
        // Resolvers and certificates, but not the registries' settings, which hold passwords.
        let public = files.filter(|(_, inside)| {
            ["resolv", "hosts", "ssl", "pki", "ca-cert"]
                .iter()
                .any(|part| inside.to_string_lossy().contains(part))
        });
        spec.mounts.extend(public.map(|(host, inside)| Mount::ReadOnly { host, inside }));
    }
    if server.model_access {
        let origin = format!("http://{}", sandbox::GATEWAY_ADDRESS);
        let access = [
            ("ANTHROPIC_BASE_URL", &*origin),
            ("OPENAI_BASE_URL", &format!("{origin}/v1")),
            ("ANTHROPIC_API_KEY", token),
            ("OPENAI_API_KEY", token),
        ];
        spec.job.env.extend(access.map(|(name, value)| (name.to_owned(), value.to_owned())));
    }
    for (name, value) in &server.env {
        spec.job.env.insert(name.clone(), expand(value, variables, secrets)?);
    }
    Ok(spec)
}

/// The variables of wfbench's own environment that these servers name.
pub fn variables<'a>(servers: impl IntoIterator<Item = &'a McpServer>) -> Env {
    let texts = servers.into_iter().flat_map(|server| {
        [&server.command].into_iter().chain(&server.args).chain(server.env.values())
    });
    let named = texts.flat_map(|text| interpolate::references(text)).filter(|it| it.has_braces);
    named.filter_map(|it| Some((it.name.to_owned(), std::env::var(it.name).ok()?))).collect()
}

/// Fills in `${NAME}` and `${NAME:-default}`, as `.mcp.json` does.
fn expand(text: &str, variables: &Env, secrets: &mut Vec<String>) -> Result<String> {
    let mut lookup = |name: &str| {
        let value = variables.get(name)?.clone();
        secrets.extend((!value.starts_with('/')).then(|| value.clone()));
        Some(value)
    };
    interpolate::expand(text, &mut lookup).map_err(|name| {
        let message = format!("the server needs the variable {name}, which is not set");
        Error::new(&codes::MCP_SERVER_FAILED, message)
    })
}
