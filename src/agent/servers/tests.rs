use std::fs;

use super::declared::*;
use super::*;
use crate::sys::safe_fs::FileLabel;

/// Each server that `read` finds among `files`, by its name.
fn found(files: &[(&str, &str)], read: impl Fn(&Dir) -> Vec<Declared>) -> Value {
    let folder = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let servers = read(&Dir::open(folder.path(), FileLabel::CACHED).unwrap());
    servers.into_iter().map(|it| (it.name, json!(it.server.transport))).collect()
}

#[test]
fn each_agents_format_gives_the_same_servers_and_none_that_is_turned_off() {
    let expected = |token: &str| {
        json!({
            "local": {"command": "npx", "args": ["-y", "tool"], "env": {"PORT": "80"}},
            "docs": {"url": "https://host/mcp", "headers": {"Authorization": token}, "is_sse": false},
        })
    };
    let local = r#""local": {"command": "npx", "args": ["-y", "tool"], "env": {"PORT": 80}}"#;
    let claude = format!(
        "\u{feff}{{\"mcpServers\": {{{local},\r\n{}}}}}",
        r#""off": {"command": "x"}, "docs": {"type": "http", "url": "https://host/mcp", "headers": {"Authorization": "Bearer ${T}"}}"#
    );
    let off = (".claude/settings.local.json", r#"{"disabledMcpjsonServers": ["off"]}"#);
    assert_eq!(found(&[(".mcp.json", &claude), off], by_claude), expected("Bearer ${T}"));

    let gemini = format!(
        r#"{{"mcp": {{"excluded": ["off"]}}, "mcpServers": {{{local}, "off": {{"command": "x"}},
        "docs": {{"httpUrl": "https://host/mcp", "headers": {{"Authorization": "Bearer $T"}}}}}}}}"#
    );
    assert_eq!(found(&[(".gemini/settings.json", &gemini)], by_gemini), expected("Bearer ${T}"));

    let codex = "[mcp_servers]
        local = {command = 'npx', args = ['-y', 'tool'], env = {PORT = '80'}}
        off = {command = 'x', enabled = false}
        docs = {url = 'https://host/mcp', bearer_token_env_var = 'T'}";
    assert_eq!(found(&[(".codex/config.toml", codex)], by_codex), expected("Bearer ${T}"));

    let opencode = r#"{"mcp": { // ours
        "local": {"type": "local", "command": ["npx", "-y", "tool"], "environment": {"PORT": "80"}},
        "off": {"type": "local", "command": ["x"]},
        "docs": {"type": "remote", "url": "https://host/mcp", "headers": {"Authorization": "Bearer {env:T}"}},
    }}"#;
    let off = (".opencode/opencode.json", r#"{"mcp": {"off": {"enabled": false}}}"#);
    assert_eq!(found(&[("opencode.jsonc", opencode), off], by_opencode), expected("Bearer ${T:-}"));
}

#[test]
fn a_plugin_declares_servers_in_its_file_in_its_manifest_and_in_files_that_the_manifest_names() {
    let manifest = r#"{"name": "kit", "userConfig": {"mode": {"default": "fast"}},
        "mcpServers": ["./more.json", {"c": {"command": "c", "args": ["${user_config.mode}"]}}]}"#;
    let files = [
        (".claude-plugin/plugin.json", manifest),
        (".mcp.json", r#"{"a": {"command": "a"}}"#),
        ("more.json", r#"{"mcpServers": {"b": {"command": "b"}}}"#),
    ];
    let servers = found(&files, |root| by_plugin(root, "/plugins/folder".as_ref(), "/home"));
    let names = Vec::from_iter(servers.as_object().unwrap().keys());
    assert_eq!(names, ["plugin:kit:a", "plugin:kit:b", "plugin:kit:c"]);
    assert_eq!(servers["plugin:kit:c"]["args"], json!(["${CLAUDE_PLUGIN_OPTION_MODE:-fast}"]));
}

#[test]
fn a_call_belongs_to_the_server_with_the_longest_name_that_fits() {
    let calls = [
        ("mcp__db__ask", 3, 1),
        ("mcp__db_old__ask", 2, 2),
        ("mcp__plugin_kit_a__x", 1, 0),
        ("shell", 9, 9),
    ];
    let calls = calls.map(|(tool, made, failed)| (tool.to_owned(), Calls { made, failed }));
    let output = AgentOutput { calls: calls.into(), ..AgentOutput::default() };
    let servers = ["db", "db-old", "idle", "plugin:kit:a"];
    let totals = Agent::Builtin.server_calls(&servers, &[&output, &output]).unwrap();
    let totals = Vec::from_iter(totals.values().map(|calls| (calls.made, calls.failed)));
    assert_eq!(totals, [(6, 2), (4, 4), (0, 0), (2, 0)]);
}

#[test]
fn a_group_of_tools_is_a_servers_and_a_tool_of_the_agents_own_is_not() {
    let agent = |name| Agent::Cli { name, install: Default::default() };
    let (codex, opencode) = (agent(crate::suite::Cli::Codex), agent(crate::suite::Cli::Opencode));
    let servers = ["github", "github-actions", "read"];
    assert_eq!(codex.server_of(&servers, "mcp__github"), Some("github"));
    assert_eq!(codex.server_of(&servers, "mcp__github_actions"), Some("github-actions"));
    assert_eq!(opencode.server_of(&servers, "read_page"), Some("read"));
    assert_eq!(opencode.server_of(&servers, "read"), None);
}
