//! What every agent must do alike. A CLI takes seconds to start, so one run shows many things.

use std::sync::{Mutex, mpsc};
use std::time::Duration;

use serde_json::json;

use super::*;
use crate::support::mock::{KEY, Reply};

const SUBTASK: &str = "Look around, and report.";
const QUESTION: &str = "May I edit the file?";
const ANSWER: &str = "Yes, go ahead.";

/// The fix comes only after a skill, an MCP call, a subagent and a reply, all in one conversation.
fn solve(player: &Player) {
    let world = world();
    let script = [
        (player.skill)("fixer"),
        Reply::call(player.find_symbol, json!({"name": "add"})),
        (player.subagent)(SUBTASK),
        (player.shell)(FIX),
    ];
    let (delegated, wait) = mpsc::channel();
    let wait = Mutex::new(Some(wait));
    let mock = Mock::start(move |request| {
        let usage = Usage { input: 700 + request.index as u64, ..Usage::USUAL };
        if !request.mentions(PROMPT) {
            _ = delegated.send(());
            return Reply::text("Nothing to report.").usage(Usage { output: 7, ..usage });
        }
        if request.turn() == 3 && !request.mentions(ANSWER) {
            // Codex would end without waiting for its subagent.
            if let Some(wait) = wait.lock().unwrap().take() {
                _ = wait.recv_timeout(Duration::from_secs(60));
            }
            return Reply::text(QUESTION).usage(usage);
        }
        request.next_of(&script).usage(usage)
    });
    let arm = format!(
        "{{rich: {{files: {{{}: guide.md}}, skills: [skills/fixer], effort: low, {}, \
         steps: [{{prompt: '{{{{prompt}}}}', skill: fixer, replies: ['{ANSWER}']}}]}}}}",
        player.instruction_file,
        tags_settings(&world),
    );
    run(&world, player, &mock, &arm, "").exits(0);

    let row = resolved(&world, "rich");
    assert_metered(&world.rows("out"), &mock);
    assert_eq!(
        (&row["agent"], &row["agent_version"]),
        (&json!(player.name), &json!(player.version))
    );
    assert_eq!((&row["skills_used"], &row["diff_files"]), (&json!(["fixer"]), &json!(1)));
    let reached = row["reached_model"].as_object().unwrap();
    assert!(reached.len() >= 3 && reached.values().all(|seen| seen == true), "{reached:?}");
    let file = format!("instructions:{}", player.instruction_file);
    let tool = format!("tool:{}", player.find_symbol.replace('.', "__"));
    for source in ["agent", &file, "skill:fixer", "mcp:tags", "prompt", &tool, "history", "output"]
    {
        assert!(row["cost_by_source"][source].is_f64(), "no {source} in {}", row["cost_by_source"]);
    }
    let claimed = Usage::of_row(&row["agent_reported"]["tokens"]).input;
    assert!((6 * 700..=mock.served().input).contains(&claimed), "it claimed {claimed}");

    let requests: Vec<_> = mock.requests().into_iter().filter(|it| it.dialect.is_some()).collect();
    assert!(requests.iter().all(|request| request.key() == Some(KEY)));
    assert!(requests.iter().any(|request| request.mentions(SUBTASK) && !request.mentions(PROMPT)));
    let effort = requests[0].body.pointer(player.effort).and_then(Value::as_str);
    assert_eq!(effort.map(str::to_lowercase).as_deref(), Some("low"));
    for words in [RULE, PROMPT, SKILL_BODY, "Defined at calc.py:4", QUESTION, ANSWER] {
        assert!(requests.last().unwrap().mentions(words), "the last request lacks {words:?}");
    }
    let transcript = world.artifact(&row, "transcript");
    for words in [PROMPT, "find_symbol", QUESTION, ANSWER, FIX] {
        assert!(transcript.contains(words), "no {words:?} in {transcript}");
    }
}

fn fail(player: &Player) {
    let (world, mock) = (world(), Mock::script([(player.shell)("echo worse > state.txt")]));
    run(&world, player, &mock, "{baseline: {}}", "--no-delivery-check").exits(0);
    let row = world.row("baseline");
    assert_eq!(row["error_kind"], "oracle-failed", "{row:#}");
    assert!(world.artifact(&row, "patch").contains("+worse"));
    assert_metered(&[row], &mock);
}

fn provider_error(player: &Player) {
    let world = world();
    let down = Reply::error(500, "down").header("retry-after", 0).header("retry-after-ms", 10);
    let mock = Mock::script([(player.shell)(FIX), down]);
    run(&world, player, &mock, "{baseline: {}}", "--retries 0 --no-delivery-check").exits(1);
    let row = world.row("baseline");
    assert_eq!(row["error_kind"], "session-error", "{row:#}");
    assert_eq!(mock.bill().len(), 1);
    assert!((row["lost_cost_usd"].as_f64().unwrap() - bill(&mock)).abs() < 1e-9, "{row:#}");
}

fn budget(player: &Player) {
    let (world, shell) = (world(), player.shell);
    let mock = Mock::start(move |request| shell(&format!("echo {} > state.txt", request.index)));
    // Each request costs between 0.004 and 0.005.
    run(&world, player, &mock, "{baseline: {}}", "--max-budget-usd 0.011 --no-delivery-check")
        .exits(0);
    let row = world.row("baseline");
    assert_eq!((&row["error_kind"], &row["num_turns"]), (&json!("budget-exceeded"), &json!(3)));
    assert_metered(&[row], &mock);
}

/// Each agent has a player that solves, and a player for the other endings.
macro_rules! conform {
    ($($module:ident: $solver:ident, $player:ident;)*) => {$(
        mod $module {
            use crate::agents::cast;

            #[test]
            fn solves_with_a_skill_an_mcp_tool_a_subagent_and_a_reply() {
                super::solve(&cast::$solver);
            }

            #[test]
            fn a_wrong_fix_fails_the_oracle_and_is_billed() {
                super::fail(&cast::$player);
            }

            #[test]
            fn a_provider_error_leaves_the_cell_missing_and_its_spend_on_the_bill() {
                super::provider_error(&cast::$player);
            }

            #[test]
            fn an_endless_run_ends_at_its_budget() {
                super::budget(&cast::$player);
            }
        }
    )*};
}

conform!(
    claude_code: CLAUDE, CLAUDE;
    codex: CODEX, CODEX;
    opencode: OPENCODE, LIGHT_OPENCODE;
    gemini: GEMINI, GEMINI;
    builtin: BUILTIN, BUILTIN;
    builtin_on_chat: BUILTIN_ON_CHAT, BUILTIN_ON_CHAT;
);
