//! HTTP servers, which the gateway reaches for the agent.

use super::*;
use crate::agents::cast::{BUILTIN, CODEX, GEMINI, OPENCODE};
use crate::support::mock::with_keys;

#[test]
fn a_repositorys_server_is_reached_once_the_suite_has_the_line_and_its_key_stays_outside() {
    let world = World::with_task();
    let remote = Remote::start(&world);
    declare(&world, json!({"docs": remote.entry("http", "/mcp")}));
    let look = format!(
        "{FIX}; env; cat /proc/*/cmdline /proc/*/environ /run/wfbench/mcp/*/* > /tmp/all; grep -ac '[m]{}' /tmp/all",
        &KEY[1..]
    );
    let tools =
        ["docs__say", "docs__fail", "old__say", "old__purge"].map(|it| call(&format!("mcp__{it}")));
    let mock = Mock::script([&tools[..], &[(BUILTIN.shell)(&look)]].concat());
    let mut old = remote.entry("sse", "/sse");
    (old["network"], old["tools"]) = (json!(true), json!(["say"]));
    let own = format!("mcp: {}", json!({"old": old}));

    let refused = remote.run(&world, &BUILTIN, &mock, &own, "").exits(2).says("mcp-not-allowed");
    assert!(mock.requests().is_empty() && !world.path("remote.log").exists());
    let line = refused.stderr.lines().find(|line| line.contains("allow_mcp:")).unwrap().trim();
    let suite = format!("{own}\n{line}");
    remote.run(&world, &BUILTIN, &mock, &suite, "").exits(0);

    let row = resolved(&world, "baseline");
    assert_eq!(counts(&row), json!({"docs": [2, 1], "old": [2, 1]}));
    let results = mock.requests().pop().unwrap().tool_results();
    assert!(results[0].contains("heard /mcp/ with Bearer *****"), "{results:?}");
    assert!(results[2].contains("heard /messages?") && !results[4].contains("DOCS_KEY"));
    assert!(results[4].contains("\\n0\\n"), "{}", results[4]);
    assert!(
        !mock.requests()[0].mentions("old__purge") && mock.requests()[0].mentions("docs__purge")
    );
    assert_eq!(world.sh(&format!("grep -rl {KEY} out cache || true")), "");
    assert!(world.read("remote.log").contains(&format!("DELETE /mcp/ Bearer {KEY}")));
    world.wfbench("report out --format text").exits(0).says("MCP calls that failed").says("1/2");

    // The line allows one address, and not whatever the repository calls `docs` later.
    declare(&world, json!({"docs": remote.entry("http", "/other")}));
    remote.run(&world, &BUILTIN, &mock, &suite, "").exits(2).says("mcp-not-allowed");
}

#[test]
fn a_server_that_points_elsewhere_or_refuses_its_key_is_found_before_any_spend() {
    let (world, mock) = (World::with_task(), Mock::script([]));
    let remote = Remote::start(&world);
    for (kind, path, key, why) in [
        ("http", "/moved", "Bearer ${DOCS_KEY}", "follows no redirect"),
        ("sse", "/sse-astray", "Bearer ${DOCS_KEY}", "no address of its own"),
        ("http", "/mcp/", "wrong", "401 Unauthorized"),
        ("http", "/mcp/", "${UNSET_KEY}", "UNSET_KEY, which is not set"),
    ] {
        let mut entry = remote.entry(kind, path);
        (entry["network"], entry["headers"]["Authorization"]) = (json!(true), json!(key));
        remote
            .run(&world, &BUILTIN, &mock, &format!("mcp: {}", json!({"docs": entry})), "")
            .exits(2)
            .says(why);
    }
    let log = world.read("remote.log");
    assert!(!log.contains("/messages") && !log.contains(&format!("/mcp/ Bearer {KEY}")), "{log}");
    assert!(mock.requests().is_empty());
}

#[test]
fn a_cell_whose_server_is_down_is_missing_and_a_resume_runs_it() {
    let world = World::with_task();
    let remote = Remote::start(&world);
    // The entry does not say that it means the older transport.
    declare(&world, json!({"docs": remote.entry("http", "/sse")}));
    let (down, was_down) = (world.path("down"), world.path("was-down"));
    let mock = Mock::start(move |request| {
        if request.turn() == 2 && std::fs::File::create_new(&was_down).is_ok() {
            std::fs::write(&down, "").unwrap();
        }
        request.next_of(&[call("mcp__docs__say"), (BUILTIN.shell)(FIX)])
    });
    let suite = format!("allow_mcp: {}", json!({"docs": remote.grant("/sse")}));
    remote.run(
        &world,
        &BUILTIN,
        &mock,
        &suite,
        "--runs 2 --retries 0 --workers 1 --no-delivery-check",
    );
    let lost = &world.rows("out")[1];
    assert_eq!(lost["error_kind"], "session-error", "{lost:#}");
    assert!(lost["error_detail"].as_str().unwrap().contains("the MCP server docs failed"));

    world.sh("rm down");
    Outcome::of(with_keys(&mut remote.wfbench(&world, "resume out"))).exits(0);
    assert_eq!(counts(&world.rows("out")[1]), json!({"docs": [1, 0]}));
}

/// Runs `player` on a settings file in its own format, which has `docs` on the network and a slow
/// `own` in the workspace. `tools` are its names for `fail` of `docs`, and for `say` of `own`.
fn with_its_own_settings(
    player: &Player,
    file: &str,
    settings: &str,
    tools: [&str; 2],
    more: &str,
) -> Mock {
    let world = World::with_task();
    let remote = Remote::start(&world);
    world.write(format!("repo/{file}"), settings.replace("URL", &format!("{}/mcp", remote.origin)));
    world.write("repo/server.py", world.read("server.py"));
    world.commit("repo", "Declare the servers");
    let mock = Mock::script([call(tools[0]), call(tools[1]), (player.shell)(FIX)]);
    let suite = format!("{more}\nallow_mcp: {}", json!({"docs": remote.grant("/mcp")}));
    remote.run(&world, player, &mock, &suite, "--no-delivery-check").exits(0);

    let row = resolved(&world, "baseline");
    let transcript = world.artifact(&row, "transcript");
    assert_eq!(counts(&row), json!({"docs": [1, 1], "own": [1, 0]}), "{transcript}");
    assert!(
        mock.requests().pop().unwrap().mentions("heard /mcp/ with Bearer *****"),
        "{transcript}"
    );
    mock
}

#[test]
fn codex_has_the_servers_of_its_own_settings() {
    let settings = "[mcp_servers]
        docs = {url = 'URL', bearer_token_env_var = 'DOCS_KEY'}
        own = {command = 'python3', args = ['server.py'], env = {DELAY = '2'}}";
    with_its_own_settings(
        &CODEX,
        ".codex/config.toml",
        settings,
        ["mcp__docs_.fail", "mcp__own.say"],
        "",
    );
}

#[test]
fn gemini_has_the_servers_of_its_own_settings() {
    let settings = r#"{"mcpServers": {
        "docs": {"httpUrl": "URL", "headers": {"Authorization": "Bearer $DOCS_KEY"}},
        "own": {"command": "python3", "args": ["server.py"]}}}"#;
    with_its_own_settings(
        &GEMINI,
        ".gemini/settings.json",
        settings,
        ["mcp_docs-_fail", "mcp_own_say"],
        "",
    );
}

#[test]
fn opencode_has_the_servers_of_its_own_settings_and_the_effort_of_a_model_that_it_does_not_know() {
    let settings = r#"{"$schema": "x", "mcp": {
        "docs": {"type": "remote", "url": "URL", "headers": {"Authorization": "Bearer {env:DOCS_KEY}"}},
        "own": {"type": "local", "command": ["python3", "server.py"]}}}"#;
    let player = Player { model: "claude-opus-9-1", ..OPENCODE };
    let mock = with_its_own_settings(
        &player,
        "opencode.json",
        settings,
        ["docs_fail", "own_say"],
        "effort: low",
    );
    assert_eq!(mock.requests()[0].body.pointer(player.effort), Some(&json!("low")));
}
