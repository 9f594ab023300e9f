//! What the agents would do otherwise in a trial than at their users' desks.

use serde_json::json;

use super::cast::{CLAUDE, CODEX};
use super::*;
use crate::support::mock::Reply;

#[test]
fn claude_code_works_despite_a_repositorys_prompts_a_slow_server_and_many_skills() {
    let world = world();
    let inject = json!({"type": "command", "command": "cat .claude/skills/fixer/SKILL.md"});
    let settings = json!({
        "permissions": {"ask": ["Bash(echo *)"], "disableBypassPermissionsMode": "disable"},
        "sandbox": {"enabled": true, "failIfUnavailable": true},
        "hooks": {"SessionStart": [{"hooks": [inject]}]},
    });
    world.write("repo/.claude/settings.json", settings.to_string());
    world.write("repo/server.py", include_str!("servers/server.py"));
    let slow = json!({"command": "python3", "args": ["server.py"], "env": {"DELAY": "5"}});
    world.write("repo/.mcp.json", json!({"mcpServers": {"slow": slow}}).to_string());
    world.commit("repo", "Configure the agent");
    let description = |number| format!("Helps with part {number}. {}", "It is long. ".repeat(60));
    for number in 0..17 {
        let text = skill(&format!("s{number}"), "").replace("Helps", &description(number));
        world.write(format!("kit/skills/s{number}/SKILL.md"), text);
    }
    let mock = Mock::script([(CLAUDE.shell)(FIX)]);
    run(
        &world,
        &CLAUDE,
        &mock,
        "{baseline: {plugins: [kit], skills: [skills/fixer]}}",
        "--no-delivery-check",
    )
    .exits(0);

    let (row, first) = (resolved(&world, "baseline"), &mock.requests()[0]);
    assert!(first.mentions("mcp__slow__say") && first.raw.contains("\"ToolSearch\""));
    assert!((0..17).all(|number| first.mentions(&description(number))));
    // The hook gave the model the skill. The model did not choose it.
    assert!(first.mentions(SKILL_BODY));
    assert_eq!((&row["skill_invoked"], &row["skills_used"]), (&json!(false), &json!([])));
}

#[test]
fn codex_has_the_provider_compact_a_long_conversation_and_the_cell_pays_for_that() {
    let world = world();
    world.write("repo/.codex/config.toml", "model_auto_compact_token_limit = 50000");
    world.commit("repo", "Compact early");
    let mock = Mock::start(|request| {
        if request.mentions("the-summary") {
            return Reply::text("Done.");
        }
        if !request.mentions("compaction_trigger") {
            return (CODEX.shell)(FIX).usage(Usage { input: 60_000, ..Usage::USUAL });
        }
        let item = json!({"type": "compaction", "encrypted_content": "the-summary"});
        let usage = json!({"input_tokens": 7000, "output_tokens": 300, "total_tokens": 7300});
        let response = json!({"id": "r", "model": CODEX.model, "output": [item], "usage": usage});
        let events = [
            json!({"type": "response.output_item.done", "item": item}),
            json!({"type": "response.completed", "response": response}),
        ];
        Reply::raw(200, events.map(|event| format!("data: {event}\n\n")).concat())
    });
    run(&world, &CODEX, &mock, "{baseline: {}}", "--no-delivery-check").exits(0);

    let (row, compaction) = (
        resolved(&world, "baseline"),
        Usage { input: 7000, cache_read: 0, cache_write: 0, output: 300 },
    );
    assert_eq!(row["num_turns"], 3);
    assert_eq!(Usage::of_row(&row), [mock.served(), compaction].into_iter().sum());
}
