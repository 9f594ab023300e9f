//! Preflight with the real CLIs. Each arm has one dead part, beside parts that are alive.

use serde_json::json;

use super::cast::{BUILTIN, CLAUDE, CODEX, GEMINI, LIGHT_OPENCODE};
use super::*;

/// A repository with instructions, a skill and a server that `player` can use.
fn equipped(player: &Player) -> World {
    let world = world();
    world.write(format!("repo/{}", player.instruction_file), RULE);
    world.write(format!("repo/web/{}", player.instruction_file), "Read only on demand.");
    for folder in [".claude", ".agents"] {
        world.write(format!("repo/{folder}/skills/shared/SKILL.md"), skill("shared", SKILL_BODY));
    }
    world.write("repo/tags.py", world.read("server/tags.py"));
    world.write("other.md", "Words that are meant for another agent.\n");
    world.commit("repo", "Configure");
    world
}

/// Two hooks for `event`, of which the first works.
fn hooks(event: &str, second: &str) -> Value {
    let hooks = ["cat >/dev/null", second].map(|it| json!({"type": "command", "command": it}));
    json!({"hooks": {event: [{"matcher": "Edit|replace|apply_patch", "hooks": hooks}]}})
}

fn servers() -> Value {
    json!({"live": {"command": "python3", "args": ["tags.py"]}, "graph": {"command": "no-graph"}})
}

/// An arm that has one more file.
fn with_file(world: &World, path: &str, content: impl ToString) -> Value {
    let taken = std::fs::read_dir(world.path("given")).map_or(0, Iterator::count);
    let source = format!("given/{taken}");
    world.write(&source, content.to_string());
    json!({"files": {path: source}})
}

/// With no key, and with a provider that must get no request.
fn preflight(world: &World, player: &Player, arms: &str, flags: &str) -> Outcome {
    let mock = Mock::script([]);
    let line = format!("preflight --tasks suite.yaml --base-url {} {flags}", mock.url());
    let outcome = Outcome::of(&mut with_suite(world, player, arms, &line));
    assert!(mock.requests().is_empty());
    outcome
}

/// Each case is an arm, the only part that is dead in it, and words of the reason.
#[track_caller]
fn assert_named(world: &World, player: &Player, cases: &[(Value, &str, &str)]) -> Value {
    let arms = cases.iter().enumerate().map(|(at, (arm, ..))| (format!("arm{at}"), arm.clone()));
    let arms = Value::from_iter(arms).to_string();
    let found = preflight(world, player, &arms, "--json").exits(2).json();
    for (arm, (_, part, words)) in found["arms"].as_array().unwrap().iter().zip(cases) {
        let dead = arm["dead"].as_array().unwrap();
        let parts = Vec::from_iter(dead.iter().map(|it| it["part"].as_str().unwrap())).join(" ");
        assert!(parts == *part && arm["dead"].to_string().contains(words), "{part}: {arm:#}");
    }
    found
}

#[test]
fn each_dead_part_of_claude_code_is_named() {
    let world = equipped(&CLAUDE);
    world.write("torn/.claude-plugin/plugin.json", r#"{"name": "#);
    world.write("kit/.claude-plugin/plugin.json", r#"{"name": "kit"}"#);
    world.write("kit/.mcp.json", json!({"mcpServers": servers()}).to_string());
    world.write("old/claude", "#!/bin/sh\n[ $1 = --version ] && exec echo 1.0.3\necho \"error: unknown option '$1'\" >&2; exit 1");
    world.sh("chmod +x old/claude");
    let settings = |content: Value| with_file(&world, ".claude/settings.json", content);
    let mut crowded = settings(json!({"skillListingBudgetFraction": 0.0001}));
    crowded["skills"] = json!(["skills/fixer"]);
    let mut denied = settings(json!({"permissions": {"deny": ["mcp__own"]}}));
    denied["mcp"] = json!({"own": servers()["live"]});
    let scripts =
        ["-V", "gone.py"].map(|it| json!({"type": "command", "command": "python3", "args": [it]}));
    let scripts = json!({"hooks": {"PostToolUse": [{"matcher": "Edit", "hooks": scripts}]}});
    let steps = json!([{}, {"model": "claude-haiku-4-5"}]);
    let cases = [
        (json!({"steps": steps}), "", ""),
        (json!({"skills": ["skills/fixer"]}), "", ""),
        (with_file(&world, ".mcp.json", json!({"mcpServers": servers()})), "mcp:graph", "no-graph"),
        (json!({"plugins": ["kit"]}), "mcp:graph", "plugin:kit:graph"),
        (json!({"mcp": {"own": {"command": "no-own"}}}), "mcp:own", "no-own"),
        (json!({"plugins": ["torn"]}), "plugin:torn", "syntax error"),
        (settings(json!({"enabledPlugins": {"lint@team": true}})), "plugin:lint@team", "installed"),
        (settings(scripts), "hook:python3 gone.py", "can't open"),
        (settings(json!({"permissions": {"deny": ["Bash"]}})), "permissions", "run a command"),
        (crowded, "skill:fixer skill:shared", "without its description"),
        (denied, "mcp:own", "denies every tool"),
        (json!({"files": {"GEMINI.md": "other.md"}}), "change", "GEMINI.md would never reach"),
        (
            json!({"agent": {"name": "claude-code", "path": "old/claude"}}),
            "agent",
            "1.0.3 is too old",
        ),
    ];
    let found = assert_named(&world, &CLAUDE, &cases);

    let skilled = &found["arms"][1];
    let (sources, difference) =
        (&skilled["first_request"]["tokens_by_source"], &skilled["difference"]);
    for source in ["agent", "instructions:CLAUDE.md", "prompt", "skill:fixer", "skill:shared"] {
        assert!(sources[source].as_i64() > Some(0), "{source} in {sources:#}");
    }
    assert_eq!(difference["tokens_by_source"]["skill:fixer"], sources["skill:fixer"]);
    assert_eq!(difference["lines_added"], json!(["- fixer: Helps with the state"]));
    assert_eq!((&skilled["warnings"], &difference["settings"]), (&json!([]), &json!({})));
}

#[test]
fn each_dead_part_of_codex_is_named() {
    let world = equipped(&CODEX);
    world.write("skills/headless/SKILL.md", "It has no front matter.\n");
    let servers = "[mcp_servers]\nlive = {command = 'python3', args = ['tags.py']}\n\
                   graph = {command = 'no-graph'}\noff = {command = 'no-off', enabled = false}";
    let cases = [
        (json!({"model": "gpt-6.3-astra"}), "", ""),
        (with_file(&world, ".codex/config.toml", servers), "mcp:graph", "no-graph"),
        (with_file(&world, ".codex/hooks.json", hooks("Stop", "./gone")), "hook:./gone", "127"),
        (json!({"skills": ["skills/headless"]}), "change", "skill:headless"),
        (json!({"files": {"CLAUDE.md": "other.md"}}), "change", "CLAUDE.md"),
        (json!({"args": ["--no-such-flag"]}), "agent", "refuses --no-such-flag"),
    ];
    assert_eq!(assert_named(&world, &CODEX, &cases)["arms"][0]["warnings"], json!([]));
}

#[test]
fn each_dead_part_of_gemini_cli_is_named() {
    let world = equipped(&GEMINI);
    let settings = |content: Value| with_file(&world, ".gemini/settings.json", content);
    let cases = [
        (settings(json!({"mcpServers": servers()})), "mcp:graph", "no-graph"),
        (settings(hooks("AfterTool", "./gone")), "hook:./gone", "127"),
        (settings(json!({"tools": {"exclude": ["write_file"]}})), "permissions", "write a file"),
        (
            json!({"model": "gemini-3.5-flash"}),
            "model",
            "in the place of the model gemini-3.5-flash",
        ),
    ];
    assert_named(&world, &GEMINI, &cases);
}

#[test]
fn each_dead_part_of_opencode_is_named() {
    let world = equipped(&LIGHT_OPENCODE);
    let local = |command: &[&str]| json!({"type": "local", "command": command});
    let servers = json!({"live": local(&["python3", "tags.py"]), "graph": local(&["no-graph"])});
    let rules = json!({"permission": {"bash": {"*": "deny", "git *": "allow"}}});
    let cases = [
        (with_file(&world, "opencode.json", json!({"mcp": servers})), "mcp:graph", "no-graph"),
        (with_file(&world, ".opencode/plugin/a.js", "import 'gone'"), "plugin:a.js", "gone"),
        (with_file(&world, "opencode.json", rules), "permissions", "run a command"),
    ];
    assert_named(&world, &LIGHT_OPENCODE, &cases);
}

#[test]
fn run_refuses_what_is_dead_in_every_arm_and_gives_the_line_that_leaves_it_out() {
    let (world, mock) = (equipped(&CLAUDE), Mock::script([(CLAUDE.shell)(FIX)]));
    let mut settings = hooks("PostToolUse", "\"$CLAUDE_PROJECT_DIR\"/gone.sh");
    // None of these is dead: a guard that blocks, a chime that no cell rings, and a narrow rule.
    let hook =
        |command| json!([{"matcher": "Write", "hooks": [{"type": "command", "command": command}]}]);
    settings["hooks"]["PreToolUse"] = hook("echo Write a test first. >&2; exit 2");
    settings["hooks"]["Notification"] = hook("no-chime");
    settings["permissions"] = json!({"deny": ["Bash(curl:*)"]});
    world.write("repo/.claude/settings.json", settings.to_string());
    let mut servers = servers();
    servers["live"] = json!({"command": "sh", "args": ["-c", "sleep 2.5; exec python3 tags.py"]});
    world.write("repo/.mcp.json", json!({"mcpServers": servers}).to_string());
    world.commit("repo", "Add hooks and servers");

    let arms = "{baseline: {}, twin: {}}";
    let refused =
        run(&world, &CLAUDE, &mock, arms, "").exits(2).says("every arm: the MCP server graph");
    assert!(mock.requests().is_empty() && !world.path("out").exists());
    let line =
        refused.stderr.lines().map(str::trim).find(|it| it.starts_with("leave_out:")).unwrap();

    let arms = format!("{{baseline: {{}}}}\n{line}");
    run(&world, &CLAUDE, &mock, &arms, "")
        .exits(0)
        .says("instructions:CLAUDE.md")
        .says("Write a test");
    assert_eq!(resolved(&world, "baseline")["diff_files"], 1);
    let first = &mock.requests()[0];
    assert!(first.mentions("mcp__live__find_symbol") && !first.mentions("no-graph"));
}

/// The server `live` lacks its script on the task `old`. `more` are lines of the suite.
fn with_an_old_task(order: [&str; 2], more: &str) -> World {
    let world = world();
    world.write("repo/.mcp.json", json!({"mcpServers": {"live": servers()["live"]}}).to_string());
    world.commit("repo", "Name a server");
    world.sh("git -C repo tag old");
    world.write("repo/tags.py", world.read("server/tags.py"));
    world.commit("repo", "Write the server");
    world.sh("git -C repo tag new");
    let task = TASK.replace("\ntasks:\n", "");
    let tasks =
        order.map(|id| task.replace("id: fix", &format!("id: {id}\n    ref: {id}"))).concat();
    let suite = format!("agent: builtin\nmodel: {}\n{more}\ntasks:\n{tasks}", BUILTIN.model);
    world.write("suite.yaml", suite);
    world
}

#[test]
fn a_part_that_is_dead_only_at_one_commit_gets_a_warning() {
    for order in [["old", "new"], ["new", "old"]] {
        let world = with_an_old_task(order, "arms: {a: {}, own: {agent: {command: 'true'}}}");
        let found = world.wfbench("preflight --tasks suite.yaml").exits(0);
        found
            .says("on task old, the MCP server live did not start")
            .says("command agent was not started");
    }
}

#[test]
fn a_granted_server_that_is_dead_only_at_one_commit_is_marked_in_that_tasks_rows() {
    for order in [["old", "new"], ["new", "old"]] {
        let world = with_an_old_task(order, "allow_mcp: {live: {network: true}}");
        let mock = Mock::script([(BUILTIN.shell)(FIX)]);
        Outcome::of(mock.serve(&mut world.command("run --tasks suite.yaml --out out")))
            .exits(0)
            .says("1 of 2 tasks will run without the MCP server live. On task old");
        let rows = world.rows("out");
        let started = rows.iter().map(|row| row["mcp_servers"]["live"]["started"].clone());
        assert_eq!(Value::from_iter(started), json!([null, false]), "{rows:#?}");
        world.wfbench("report out").exits(0).says("did not start in 1 of 2 cells");
    }
}

#[test]
fn a_live_server_does_not_vouch_for_a_dead_one_whose_name_begins_its_own() {
    let world = equipped(&BUILTIN);
    let servers = json!({"hub": servers()["graph"], "hub-actions": servers()["live"]});
    let arm = with_file(&world, ".mcp.json", json!({"mcpServers": servers}));
    assert_named(&world, &BUILTIN, &[(arm, "mcp:hub", "no-graph")]);
}
