//! Servers that `npx` and `uvx` would download.

use super::*;
use crate::agents::cast::{BUILTIN, CLAUDE};
use crate::support::mock::{Usage, with_keys};

#[test]
fn claude_code_has_a_plugins_and_a_repositorys_servers_of_every_kind() {
    const PASSWORD: &str = "registry-9d2c7b4a1f6e";
    let world = World::with_task();
    let remote = Remote::start(&world);
    let registry = remote.origin.trim_start_matches("http:");
    world.write("home/.npmrc", format!("{registry}/npm/:_authToken={PASSWORD}\n"));
    let args = ["-y", "echo-server@latest", "${CLAUDE_PLUGIN_ROOT}", "${LEVEL:-low}"];
    let servers =
        json!({"js": {"command": "npx", "args": args}, "docs": remote.entry("http", "/mcp")});
    world.write("kit/.mcp.json", servers.to_string());
    world.write("kit/.claude-plugin/plugin.json", r#"{"name": "kit"}"#);
    declare(
        &world,
        json!({"py": {"command": "uvx", "args": ["echo-server", "${CLAUDE_PROJECT_DIR}"]}}),
    );
    let tools = ["plugin_kit_js__say", "py__say", "plugin_kit_docs__fail"]
        .map(|it| call(&format!("mcp__{it}")));
    let mock = Mock::script([&tools[..], &[(CLAUDE.shell)(FIX)]].concat());
    let suite =
        format!("plugins: [kit]\nallow_mcp: {}", json!({"plugin:kit:docs": remote.grant("/mcp")}));
    remote.run(&world, &CLAUDE, &mock, &suite, "").exits(0);

    let row = resolved(&world, "baseline");
    assert_eq!(
        counts(&row),
        json!({"plugin:kit:docs": [1, 1], "plugin:kit:js": [1, 0], "py": [1, 0]})
    );
    let last = mock.requests().pop().unwrap();
    assert!(
        last.mentions("heard /run/wfbench/plugins/kit low") && last.mentions("heard /workspace")
    );
    let releases = ["plugin:kit:js", "py"].map(|it| &row["mcp_servers"][it]["package"]["release"]);
    assert_eq!(releases, ["echo-server@1.0.0", "echo-server==1.0.0"]);
    assert!(world.read("remote.log").contains(&format!("/npm/echo-server Bearer {PASSWORD}")));
    // The package's install script ran, and was not shown the file with the password.
    assert!(!world.read("remote.log").contains("/installing"), "the script had the network");
    assert_eq!(world.sh("wc -c < $(find cache -name seen.txt)"), "0");
    assert_eq!(world.sh(&format!("grep -rl {PASSWORD} out cache || true")), "");
}

#[test]
fn a_package_is_fetched_once_and_no_sweep_mixes_two_of_its_versions() {
    let world = World::with_task();
    let remote = Remote::start(&world);
    // The repository is the server's own, so a release of the server could hold the task's fix.
    world.write("repo/setup.cfg", "[metadata]\nname = echo_server\n");
    declare(&world, json!({"py": {"command": "uvx", "args": ["echo-server@latest"]}}));
    let look = format!("{FIX}; ls /run/wfbench/packages || echo none is in sight");
    let script = [call("mcp__py__say"), (BUILTIN.shell)(&look)];
    // A cell makes three requests, and each costs $0.001.
    let usage = Usage { input: 900, cache_read: 0, cache_write: 0, output: 100 };
    let mock = Mock::start(move |request| request.next_of(&script).usage(usage));
    let run = |flags| remote.run(&world, &BUILTIN, &mock, "", flags);
    run("--runs 2 --workers 1 --max-total-usd 0.0035").exits(1);
    world.write("release", "1.1.0");
    let resume = |out: &str| {
        let line = format!("resume {out} --max-total-usd 1");
        Outcome::of(with_keys(&mut remote.wfbench(&world, &line)))
    };
    world.sh("cp -a out half");
    resume("out").exits(0);
    for row in world.rows("out") {
        assert_eq!(counts(&row), json!({"py": [1, 0]}));
        assert_eq!(row["mcp_servers"]["py"]["package"]["release"], "echo-server==1.0.0");
        assert!(world.artifact(&row, "transcript").contains("\\nnone is in sight"));
    }

    world.sh("mv out whole; chmod -R u+w cache; rm -rf cache/layers/server-*");
    resume("half").exits(2).says("was echo-server==1.0.0 and is now echo-server==1.1.0");
    run("--runs 2 --reuse-results whole").exits(0).says("Took over 0 of the 2 cells");
}

#[test]
fn a_project_whose_name_is_computed_is_known_by_its_module() {
    let world = World::with_task();
    let remote = Remote::start(&world);
    world.write("repo/setup.py", "setup(name=about['title'])\n");
    world.write("repo/src/echo_server/__init__.py", "");
    let args = ["--from", "echo-server", "echo-server"];
    declare(&world, json!({"py": {"command": "uvx", "args": args}}));
    let look = format!("test ! -e /run/wfbench/packages && {FIX}");
    let mock = Mock::script([call("mcp__py__say"), (BUILTIN.shell)(&look)]);
    remote.run(&world, &BUILTIN, &mock, "", "--runs 1").exits(0);
    assert_eq!(counts(&resolved(&world, "baseline")), json!({"py": [1, 0]}));
}

#[test]
fn a_repository_chooses_no_source_unasked_and_a_key_in_an_address_is_not_kept() {
    let world = World::with_task();
    let remote = Remote::start(&world);
    let mock = Mock::script([call("mcp__js__say"), (BUILTIN.shell)(FIX)]);
    let run = |args: &[&str], suite: &str| {
        declare(&world, json!({"js": {"command": "npx", "args": args}}));
        remote.run(&world, &BUILTIN, &mock, suite, "--runs 1")
    };
    let address = format!("{}/npm/1.tgz?t=${{DOCS_KEY}}", remote.origin);
    run(&["--ignore-scripts=false", "echo-server"], "").exits(2).says("\"--ignore-scripts\"");
    run(&["--registry", &remote.origin, "echo-server"], "").exits(2).says("not your registry");
    let line = format!("allow_mcp: {{\"js\": {{url: \"{address}\", variables: [DOCS_KEY]}}}}");
    run(&[&address], "allow_mcp: {js: {variables: [DOCS_KEY]}}").exits(2).says(&line);
    assert!(!world.path("remote.log").exists());

    run(&["-y", &address], &line).exits(0).says("1.tgz?t=${DOCS_KEY}");
    assert_eq!(counts(&resolved(&world, "baseline")), json!({"js": [1, 0]}));
    let log = world.read("remote.log");
    assert!(log.contains(&format!("?t={KEY}")) && !log.contains("/installing"), "{log}");
    assert_eq!(world.sh(&format!("grep -rl {KEY} out cache || true")), "");
}

#[test]
fn the_fetch_of_someone_elses_suite_needs_consent() {
    let world = World::with_task();
    let remote = Remote::start(&world);
    let usage = Usage { input: 900, cache_read: 0, cache_write: 0, output: 100 };
    let mock = Mock::start(move |request| request.next_of(&[]).usage(usage));
    let suite = "mcp: {py: {command: uvx, args: [echo-server]}}";
    let flags = "--runs 3 --workers 1 --max-total-usd 0.0015";
    remote.run(&world, &BUILTIN, &mock, suite, flags).exits(1);
    let mut resume = remote.wfbench(&world, "resume out --max-total-usd 1");
    Outcome::of(with_keys(resume.env("XDG_STATE_HOME", world.path("other"))))
        .exits(2)
        .says(r#"fetch and install the MCP server "uvx" ["echo-server"]"#);
}
