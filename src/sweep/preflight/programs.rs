//! Finds the settings files, MCP servers and plugins that did not start.

use std::collections::BTreeSet;

use super::bench::{Bench, OFFLINE};
use super::finding::{Finding, quoted};
use super::inventory::{Inventory, origin, server_part};
use super::rehearsal::Rehearsal;
use crate::agent::builtin::list;
use crate::agent::drill::{CANNOT_IMPORT, SelfReport, ServerState};
use crate::agent::servers::START_TIMEOUT;
use crate::model::Result;
use crate::model::context::ContextLabel;
use crate::sandbox::{self, Ending, WORKSPACE};
use crate::suite::{Env, Part};
use crate::sweep::prepared::DeadServer;
use crate::task::prepare::servers::Route;

/// Most agents pass over what they cannot read, without a word.
pub fn unreadable_settings(inventory: &Inventory) -> Vec<Finding> {
    let mut findings = Vec::new();
    for file in &inventory.settings {
        if file.content.is_none() {
            let problem =
                format!("{} has a syntax error, so nothing in it takes effect", file.path);
            let part = file.plugin.clone().map_or(Part::Settings(file.path.clone()), Part::Plugin);
            findings.push(Finding::dead(part, problem));
        }
        for (name, entry) in file.servers() {
            if ["command", "url", "httpUrl"].iter().all(|key| entry[key].is_null()) {
                let problem =
                    format!("the MCP server {name} of {} has no `command` or `url`", origin(file));
                // Another file may have the rest of the entry.
                let is_merged = inventory.spec.servers.by_name.contains_key(name);
                findings.extend((!is_merged).then(|| Finding::dead(server_part(name), problem)));
            }
        }
    }
    findings
}

pub fn dead_server(DeadServer { name, error, .. }: &DeadServer) -> Finding {
    Finding { fix: error.hint.clone(), ..Finding::dead(server_part(name), error.message.clone()) }
}

/// `offered` are the tools in the first request. A server that the agent has is not started again.
pub fn servers(
    inventory: &Inventory,
    bench: &Bench,
    (rehearsal, report): (&Rehearsal, &SelfReport),
    offered: &BTreeSet<&str>,
) -> Result<Vec<Finding>> {
    let (spec, mut findings) = (&inventory.spec, Vec::new());
    let names = Vec::from_iter(spec.servers.by_name.keys().map(String::as_str));
    let serving =
        BTreeSet::from_iter(offered.iter().filter_map(|it| spec.arm.agent.server_of(&names, it)));
    for (name, server) in inventory.servers() {
        let state = match &report.servers {
            // A flag or a setting has switched it off.
            Some(listed) if !listed.contains_key(name) => continue,
            Some(listed) => listed.get(name).copied(),
            None => None,
        };
        let has_started = match state {
            Some(ServerState::Connected) => true,
            Some(ServerState::Failed) => false,
            Some(ServerState::Connecting) | None => serving.contains(name.as_str()),
        };
        if has_started {
            findings.extend(denied_server(inventory, name));
            continue;
        }
        let dead = |why: &str| {
            let problem = format!("the MCP server {name} did not start: {}", quoted(why));
            Finding::dead(server_part(name), problem).fix(OFFLINE)
        };
        let alone = match &server.route {
            Route::AsDeclared(command) => Some((command, None)),
            Route::Beside(command, package) => Some((command, Some(package))),
            // These have answered wfbench already.
            Route::Apart(_) | Route::Gateway(_) => None,
        };
        let mut has_tools = true;
        if let Some((command, package)) = alone {
            let lister = [sandbox::GUEST, "guest", "mcp", "list"].map(String::from);
            let mut sandbox = bench.spec([&lister[..], &command.argv].concat(), &command.env)?;
            sandbox.mounts.extend(package.cloned());
            sandbox.job.services.clone_from(&spec.task.definition.services);
            let finished = bench.run(&sandbox, START_TIMEOUT)?;
            match serde_json::from_slice::<Vec<String>>(&finished.stdout) {
                Ok(tools) => has_tools = !tools.is_empty(),
                Err(_) if finished.ending == Ending::TimedOut => {
                    findings.push(dead("it did not answer within a minute"));
                    continue;
                }
                Err(_) => {
                    findings.push(dead(&finished.tail()));
                    continue;
                }
            }
        }
        let was_seen = rehearsal.reached.iter().any(|(label, reached)| match label {
            ContextLabel::Tool(tool) => *reached && tool.starts_with(&format!("{name}/")),
            _ => false,
        });
        if state == Some(ServerState::Failed) {
            findings
                .push(dead("the server works by itself, but the agent could not connect to it"));
        } else if has_tools && !was_seen {
            let problem =
                format!("the MCP server {name} starts, but its tools missed the first request");
            findings.push(Finding::doubt(server_part(name), problem));
        }
    }
    Ok(findings)
}

/// Claude Code connects to a server whose tools are all denied, and hides those tools.
fn denied_server(inventory: &Inventory, name: &str) -> Option<Finding> {
    let rules = [format!("mcp__{name}"), format!("mcp__{name}__*"), "mcp__*".into()];
    let denies = |rule: &serde_json::Value| rules.iter().any(|it| rule == it);
    let mut files = inventory.settings.iter();
    let file = files.find(|file| list(file.get("/permissions/deny")).iter().any(denies))?;
    let problem = format!("a rule in {} denies every tool of the MCP server {name}", file.path);
    // A repository may switch its own server off in this way.
    let is_of_the_suite = inventory.spec.arm.definition.mcp.keys().any(|it| **it == *name);
    Some(Finding::dead(server_part(name), problem).fix("remove that rule").unless(!is_of_the_suite))
}

pub fn plugins(inventory: &Inventory, bench: &Bench, report: &SelfReport) -> Result<Vec<Finding>> {
    let dead = |name: &str, why: &str| {
        let problem = format!("the plugin {name} did not load: {}", quoted(why));
        Finding::dead(Part::Plugin(name.to_owned()), problem)
    };
    let mut findings =
        Vec::from_iter(report.failed_plugins.iter().map(|(name, why)| dead(name, why)));
    let is_absent = |name: &str| report.plugins.as_ref().map(|all| all.iter().all(|it| it != name));

    for name in inventory.plugins.iter().filter(|name| is_absent(name) == Some(true)) {
        let finding = dead(name, "the agent found no plugin in that folder");
        findings
            .push(finding.fix("name the folder that holds `.claude-plugin`, `skills` or `hooks`"));
    }
    let mut files = Vec::from_iter(inventory.plugin_files.iter().map(|(_, path)| {
        (path.file_name().unwrap_or_default().display().to_string(), path.display().to_string())
    }));
    for file in &inventory.settings {
        for name in file.plugins() {
            let is_missing = match is_absent(name) {
                Some(is_absent) => is_absent,
                None if name.starts_with('.') => {
                    files.push((name.into(), file.path.with_file_name(name).display().to_string()));
                    continue;
                }
                None if name.starts_with('/') || name.starts_with("file:") => continue,
                None => !is_cached(inventory, name),
            };
            let why = format!("{} switches it on, but it is not installed in the cell", file.path);
            let fix = "a cell is offline, so give the arm a copy of the plugin's own files";
            findings.extend(is_missing.then(|| dead(name, &why).fix(fix)));
        }
    }
    for (name, path) in files {
        let argv = inventory.spec.arm.agent.import_command(&format!("{WORKSPACE}/{path}"));
        let finished = bench.run(&bench.spec(argv, &Env::new())?, START_TIMEOUT)?;
        if finished.ending == Ending::Exited(CANNOT_IMPORT) {
            findings.push(dead(&name, &finished.tail()).fix(OFFLINE));
        }
    }
    Ok(findings)
}

/// Whether `setup` left this npm package where opencode keeps its plugins.
fn is_cached(inventory: &Inventory, package: &str) -> bool {
    let homes = inventory.spec.stage.snapshot.home.iter().map(|home| home.join(".cache/opencode"));
    let places = ["packages/{}", "packages/{}@latest", "node_modules/{}"];
    homes
        .flat_map(|cache| places.map(|it| cache.join(it.replace("{}", package))))
        .any(|it| it.exists())
}
