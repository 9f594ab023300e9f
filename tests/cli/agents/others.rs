//! What only some agents do, and arms that fit no agent.

use serde_json::json;

use super::cast::{BUILTIN, BUILTIN_ON_CHAT, CODEX, LIGHT_OPENCODE, OPENCODE};
use super::*;
use crate::support::mock::{Dialect, KEY, Reply};

#[test]
fn a_claude_md_that_codex_is_told_of_and_never_reads_stops_the_sweep_in_its_first_round() {
    let (world, mock) = (world(), Mock::script([(CODEX.shell)(FIX)]));
    world.write("repo/AGENTS.md", "Read CLAUDE.md before you start.\n");
    world.commit("repo", "Point to another file");
    let arms = "{baseline: {}, guided: {files: {CLAUDE.md: guide.md}}}\nruns: 3";
    run(&world, &CODEX, &mock, arms, "--workers 1").exits(1).says("CLAUDE.md never reached");
    assert!(world.rows("out").iter().all(|row| row["run"] == 0));
    assert_eq!(world.row("guided")["reached_model"]["CLAUDE.md"], false);
}

#[test]
fn codex_is_followed_when_its_model_calls_tools_from_a_script() {
    let command = format!("cat .agents/skills/fixer/SKILL.md; {FIX}");
    let script = format!("text(await tools.exec_command({}))", json!({"cmd": command}));
    let (world, mock) = (world(), Mock::script([Reply::call("exec", json!(script))]));
    let player = Player { model: "gpt-6.3-astra", ..CODEX };
    run(&world, &player, &mock, "{baseline: {skills: [skills/fixer]}}", "").exits(0);
    assert_eq!(resolved(&world, "baseline")["skills_used"], json!(["fixer"]));
    assert_metered(&world.rows("out"), &mock);
}

#[test]
fn opencode_loads_an_arms_plugin_offline_and_leaves_nothing_in_the_patch() {
    let (world, mock) = (world(), Mock::script([(OPENCODE.shell)("echo $WORD > state.txt")]));
    let hook = r#"{"shell.env": async (_, shell) => { shell.env.WORD = "fixed" }}"#;
    world.write("word.js", format!("export const Word = async () => ({hook})"));
    let arms = "{baseline: {files: {.opencode/plugin/word.js: word.js}}}";
    run(&world, &LIGHT_OPENCODE, &mock, arms, "--no-delivery-check").exits(0);
    assert_eq!(resolved(&world, "baseline")["diff_files"], 1);
}

#[test]
fn opencode_speaks_the_api_that_goes_with_the_model() {
    for (player, model, dialect) in [
        (OPENCODE, "gpt-5.5", Dialect::Responses),
        (LIGHT_OPENCODE, "gemini-2.5-pro", Dialect::Gemini),
        (LIGHT_OPENCODE, "maker/local-7b", Dialect::Chat),
    ] {
        let (world, mock) = (world(), Mock::script([(OPENCODE.shell)(FIX)]));
        run(&world, &Player { model, ..player }, &mock, "{baseline: {}}", "--no-delivery-check")
            .exits(0);
        assert_metered(&[resolved(&world, "baseline")], &mock);
        assert!(
            mock.requests().iter().all(|it| it.dialect == Some(dialect) && it.model() == model)
        );
    }
}

#[test]
fn builtin_tells_the_model_of_its_mistakes_and_gets_past_a_failed_request() {
    for player in [BUILTIN, BUILTIN_ON_CHAT] {
        let edit =
            |old| Reply::call("edit", json!({"path": "state.txt", "old": old, "new": "fixed"}));
        let script = [
            Reply::call("browse", json!({})),
            Reply::call("read", json!({"file": "state.txt"})),
            edit("brokn"),
            Reply::call("read", json!({"path": "state.txt"})),
            edit("broken"),
        ];
        let world = world();
        let mock = Mock::start(move |request| match request.index {
            2 => Reply::error(500, "a hiccup"),
            _ => request.next_of(&script),
        });
        run(&world, &player, &mock, "{baseline: {}}", "").exits(0);
        assert_metered(&[resolved(&world, "baseline")], &mock);
        let results = mock.requests().pop().unwrap().tool_results();
        for (result, words) in
            results.iter().zip(["no tool", "`path`", "0 times", "broken", "Wrote"])
        {
            assert!(result.contains(words), "no {words:?} in {result}");
        }
    }
}

#[test]
fn a_command_gets_the_prompt_its_arguments_and_the_gateway_under_a_throwaway_key() {
    let (world, mock) = (world(), Mock::script([]));
    let ask = r#"curl -fsS "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" -d '{"model": "m-1"}'
        curl -fsS "$OPENAI_BASE_URL/chat/completions" -H "Authorization: Bearer $OPENAI_API_KEY" -d '{"model": "m-1"}'
        echo "$(cat) $WFBENCH_TASK $WFBENCH_RUN $WFBENCH_MODEL $1 $MOOD" > state.txt
"#;
    let arms =
        json!({"own": {"agent": {"command": ask}, "args": ["--fast"], "env": {"MOOD": "calm"}}});
    run(&world, &Player { model: "m-1", ..BUILTIN }, &mock, &arms.to_string(), "").exits(0);

    let patch = world.artifact(&world.row("own"), "patch");
    assert!(patch.contains("+Make the state fixed. fix 0 m-1 --fast calm\n"), "{patch}");
    assert!(mock.requests().iter().all(|request| request.key() == Some(KEY)));
    assert_eq!(mock.bill().len(), 2);
    assert_metered(&world.rows("out"), &mock);
}

#[test]
fn an_agent_that_the_suite_names_need_not_be_on_path() {
    let (world, mock) = (world(), Mock::script([(CODEX.shell)(FIX)]));
    let launcher = tools::path("agents/node_modules/.bin").join("codex");
    let agent = json!({"name": "codex", "path": launcher});
    world.write("suite.yaml", format!("agent: {agent}\nmodel: gpt-5.5{TASK}"));
    Outcome::of(mock.serve(&mut world.command("run --tasks suite.yaml --out out"))).exits(0);
    assert_eq!(resolved(&world, "baseline")["agent_version"], CODEX.version);
}

#[test]
fn an_arm_that_cannot_run_is_refused_before_any_request() {
    let (world, mock) = (world(), Mock::script([]));
    world.write("kit/.claude-plugin/plugin.json", r#"{"name": "kit"}"#);
    world.write(
        "broken/codex",
        "#!/bin/sh\necho 'the native binary is not installed' >&2; exit 1\n",
    );
    world.sh("chmod +x broken/codex");
    for (arm, words) in [
        ("plugins: [kit]", "agent-unsupported"),
        ("agent: {name: codex, path: guide.md}", "guide.md is not an executable file"),
        ("agent: {name: codex, path: broken/codex}", "the native binary is not installed"),
    ] {
        run(&world, &CODEX, &mock, &format!("{{odd: {{{arm}}}}}"), "").exits(2).says(words);
    }
    assert!(mock.requests().is_empty());
}
