//! Trigger tasks under the real CLIs.

use serde_json::json;

use super::cast::{CLAUDE, CODEX, GEMINI, LIGHT_OPENCODE};
use super::*;
use crate::support::mock::Reply;

/// Runs one cell of a task that expects `entry`, in which the model plays `script`.
fn trigger(world: &World, player: &Player, entry: &str, script: Vec<Reply>) -> Value {
    let mock = Mock::script(script);
    let line = "run --tasks suite.yaml --out out --no-delivery-check";
    let mut command = with_suite(world, player, "{baseline: {skills: [skills/fixer]}}", line);
    let task = format!("\ntasks: [{{id: ask, prompt: {PROMPT}, trigger_turns: 2, {entry}}}]");
    world.write("suite.yaml", world.read("suite.yaml").replace(TASK, &task));
    Outcome::of(mock.serve(&mut command)).exits(0);

    let row = resolved(world, "baseline");
    assert_metered(&world.rows("out"), &mock);
    assert_eq!(row["cut_short_for"], json!(["fixer"]));
    let transcript = world.artifact(&row, "transcript");
    assert!(transcript.contains("tool_result") && !transcript.contains(r#""type":"error""#));
    row
}

fn ends_once_the_skill_fires(player: &Player) {
    let script = vec![(player.skill)("fixer"), (player.shell)(FIX), (player.shell)("ls")];
    let row = trigger(&world(), player, "expect: [skill: fixer]", script);
    assert_eq!((&row["skills_used"], &row["diff_files"]), (&json!(["fixer"]), &json!(0)));
}

#[test]
fn claude_code_ends_once_the_skill_fires() {
    ends_once_the_skill_fires(&CLAUDE);
}

#[test]
fn codex_ends_once_the_skill_fires() {
    ends_once_the_skill_fires(&CODEX);
}

#[test]
fn opencode_ends_once_the_skill_fires() {
    ends_once_the_skill_fires(&LIGHT_OPENCODE);
}

#[test]
fn gemini_ends_once_the_skill_fires() {
    ends_once_the_skill_fires(&GEMINI);
}

#[test]
fn a_skill_that_a_hook_injects_after_a_command_has_not_fired() {
    let world = world();
    let context =
        json!({"hookEventName": "PostToolUse", "additionalContext": skill("fixer", SKILL_BODY)});
    world.write("inject.json", json!({"hookSpecificOutput": context}).to_string());
    let hook = json!({"type": "command", "command": "cat inject.json"});
    let settings = json!({"hooks": {"PostToolUse": [{"matcher": "Bash", "hooks": [hook]}]}});
    world.write("settings.json", settings.to_string());
    let entry = "expect: [no_skill: fixer], \
                 files: {.claude/settings.json: settings.json, inject.json: inject.json}";
    let row = trigger(&world, &CLAUDE, entry, vec![(CLAUDE.shell)("echo fixer"); 9]);
    assert_eq!((&row["skills_used"], &row["num_turns"]), (&json!([]), &json!(2)));
    world.wfbench("show out ask/baseline --request 2").exits(0).says(SKILL_BODY);
}
