//! Reads the servers that a repository or a plugin declares, in each agent's own format.
//!
//! An entry that cannot be read is passed over. The agent then meets it as it is, and fails to
//! start it as it would for its users.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Map, Value};

use crate::agent::output::list;
use crate::agent::settings;
use crate::model::{RelPath, interpolate};
use crate::suite::{Address, Env, McpServer, Program, Transport};
use crate::sys::safe_fs::Dir;

const MAX_BYTES: u64 = 4 << 20;
const MCP_JSON: &str = ".mcp.json";

pub struct Declared {
    /// As the agent names the server. A plugin's is `plugin:PLUGIN:SERVER`.
    pub name: String,
    /// Says where the entry is, in a message.
    pub origin: String,
    /// Its variables are written as `${NAME}`, whatever the agent's own syntax.
    pub server: McpServer,
    /// The variables that the agent itself gives this server.
    pub own_variables: Env,
}

/// The settings in a file, or null.
fn read(root: &Dir, path: impl AsRef<Path>) -> Value {
    let parsed = || {
        let bytes = root.read(&root.resolve(&RelPath::new(&path).ok()?)?, MAX_BYTES).ok()?;
        settings::parse(path.as_ref(), &String::from_utf8_lossy(&bytes))
    };
    parsed().unwrap_or_default()
}

fn entries(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

fn texts(table: &Value) -> BTreeMap<String, String> {
    entries(table).filter_map(|(name, value)| Some((name.clone(), text(value)?))).collect()
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

/// Rewrites each string in `value`.
fn map_strings(value: &Value, change: &dyn Fn(&str) -> String) -> Value {
    match value {
        Value::String(text) => change(text).into(),
        Value::Array(items) => items.iter().map(|item| map_strings(item, change)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, it)| (key, map_strings(it, change))).collect()
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => value.clone(),
    }
}

/// The keys that most agents share.
fn transport(entry: &Value) -> Option<Transport> {
    if let Some(url) = text(&entry["url"]).or_else(|| text(&entry["httpUrl"])) {
        let (headers, is_sse) = (texts(&entry["headers"]), entry["type"] == "sse");
        return Some(Transport::Http(Address { url, headers, is_sse }));
    }
    Some(Transport::Stdio(Program {
        command: text(&entry["command"])?,
        args: list(&entry["args"]).iter().filter_map(text).collect(),
        env: texts(&entry["env"]),
        cwd: text(&entry["cwd"]),
    }))
}

/// `kept` are the keys of `entry` that still apply if wfbench starts the server its own way.
fn declared(
    name: &str,
    origin: &str,
    transport: Transport,
    entry: &Value,
    kept: &[&str],
) -> Declared {
    let options = entries(entry).filter(|(key, _)| kept.contains(&key.as_str()));
    let options = Map::from_iter(options.map(|(key, value)| (key.clone(), value.clone())));
    let server = McpServer { options, ..McpServer::new(transport) };
    Declared { name: name.into(), origin: origin.into(), server, own_variables: Env::new() }
}

fn in_mcp_json(name: &str, origin: &str, entry: &Value) -> Option<Declared> {
    Some(declared(name, origin, transport(entry)?, entry, &["alwaysLoad", "timeout"]))
}

pub fn by_claude(root: &Dir) -> Vec<Declared> {
    let settings =
        [".claude/settings.json", ".claude/settings.local.json"].map(|it| read(root, it));
    let disabled =
        Vec::from_iter(settings.iter().flat_map(|it| list(&it["disabledMcpjsonServers"])));
    let file = read(root, MCP_JSON);
    let enabled =
        entries(&file["mcpServers"]).filter(|(name, _)| disabled.iter().all(|it| *it != *name));
    enabled.filter_map(|(name, entry)| in_mcp_json(name, MCP_JSON, entry)).collect()
}

/// `inside` is the plugin's folder in a sandbox, and `home` is the agent's HOME.
pub fn by_plugin(plugin: &Dir, inside: &Path, home: &str) -> Vec<Declared> {
    let manifest = read(plugin, ".claude-plugin/plugin.json");
    let folder = inside.file_name().unwrap_or_default().to_string_lossy();
    let plugin_name = manifest["name"].as_str().unwrap_or(&folder);
    // The manifest has a table, the path of a file, or a list of either.
    let listed = &manifest["mcpServers"];
    let listed = listed.as_array().map_or(std::slice::from_ref(listed), Vec::as_slice);
    let tables = listed.iter().map(|it| it.as_str().map_or(it.clone(), |path| read(plugin, path)));
    let mut table = Map::new();
    for file in [read(plugin, MCP_JSON)].into_iter().chain(tables) {
        let servers = entries(file.get("mcpServers").unwrap_or(&file));
        table.extend(servers.map(|(name, entry)| (name.clone(), entry.clone())));
    }
    // Nobody is there to answer a plugin's questions, so each answer is a variable with a default.
    let with_answers = |written: &str| {
        entries(&manifest["userConfig"]).fold(written.to_owned(), |written, (key, question)| {
            let default =
                text(&question["default"]).map(|it| format!(":-{it}")).unwrap_or_default();
            let variable = format!("${{CLAUDE_PLUGIN_OPTION_{}{default}}}", key.to_uppercase());
            written.replace(&format!("${{user_config.{key}}}"), &variable)
        })
    };
    let own_variables = Env::from([
        ("CLAUDE_PLUGIN_ROOT".into(), inside.display().to_string()),
        ("CLAUDE_PLUGIN_DATA".into(), format!("{home}/.claude/plugins/data/{plugin_name}-inline")),
    ]);
    let servers = table.iter().filter_map(|(name, entry)| {
        let (name, origin) =
            (format!("plugin:{plugin_name}:{name}"), format!("the plugin {folder}"));
        let server = in_mcp_json(&name, &origin, &map_strings(entry, &with_answers))?;
        Some(Declared { own_variables: own_variables.clone(), ..server })
    });
    servers.collect()
}

pub fn by_codex(root: &Dir) -> Vec<Declared> {
    const FILE: &str = ".codex/config.toml";
    let file = read(root, FILE);
    let enabled = entries(&file["mcp_servers"]).filter(|(_, entry)| entry["enabled"] != false);
    let servers = enabled.filter_map(|(name, entry)| {
        let mut transport = transport(entry)?;
        match &mut transport {
            Transport::Stdio(Program { env, .. }) => {
                let passed = list(&entry["env_vars"]).iter().filter_map(text);
                env.extend(passed.map(|name| (name.clone(), format!("${{{name}:-}}"))));
            }
            Transport::Http(Address { headers, .. }) => {
                headers.extend(texts(&entry["http_headers"]));
                let filled = texts(&entry["env_http_headers"]).into_iter();
                headers.extend(filled.map(|(header, name)| (header, format!("${{{name}:-}}"))));
                let token = text(&entry["bearer_token_env_var"]);
                headers
                    .extend(token.map(|it| ("Authorization".into(), format!("Bearer ${{{it}}}"))));
            }
        }
        let kept = ["enabled_tools", "disabled_tools", "tool_timeout_sec", "required"];
        Some(declared(name, FILE, transport, entry, &kept))
    });
    servers.collect()
}

pub fn by_gemini(root: &Dir) -> Vec<Declared> {
    const FILE: &str = ".gemini/settings.json";
    let file = read(root, FILE);
    let lists = |key: &str, name: &String| {
        file["mcp"][key].as_array().map(|it| it.iter().any(|it| it == name))
    };
    let enabled = entries(&file["mcpServers"]).filter(|(name, _)| {
        lists("allowed", name) != Some(false) && lists("excluded", name) != Some(true)
    });
    let with_braces = |text: &str| {
        interpolate::replace(text, &mut |it| (!it.has_braces).then(|| format!("${{{}}}", it.name)))
    };
    let servers = enabled.filter_map(|(name, entry)| {
        let kept = ["includeTools", "excludeTools", "timeout", "trust", "description"];
        Some(declared(name, FILE, transport(&map_strings(entry, &with_braces))?, entry, &kept))
    });
    servers.collect()
}

pub fn by_opencode(root: &Dir) -> Vec<Declared> {
    // opencode fills in an unset variable with nothing.
    let with_braces = |text: &str| {
        let mut pieces = text.split("{env:");
        let start = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(start, |text, piece| format!("{text}${{{}", piece.replacen('}', ":-}", 1)))
    };
    // A later file overrides an earlier one, key by key.
    let mut merged = BTreeMap::<String, (&str, Map<String, Value>)>::new();
    for file in
        ["opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"]
    {
        for (name, entry) in entries(&map_strings(&read(root, file)["mcp"], &with_braces)) {
            let (_, keys) = merged.entry(name.clone()).or_insert((file, Map::new()));
            keys.extend(entries(entry).map(|(key, value)| (key.clone(), value.clone())));
        }
    }
    let servers = merged.into_iter().filter_map(|(name, (file, keys))| {
        let entry = Some(Value::Object(keys)).filter(|entry| entry["enabled"] != false)?;
        let transport = match entry["command"].as_array() {
            None => transport(&entry)?,
            Some(words) => Transport::Stdio(Program {
                command: text(words.first()?)?,
                args: words.iter().skip(1).filter_map(text).collect(),
                env: texts(&entry["environment"]),
                cwd: text(&entry["cwd"]),
            }),
        };
        Some(declared(&name, file, transport, &entry, &["timeout"]))
    });
    servers.collect()
}
