//! Reading the real CLIs' recorded output, and refusing what an agent cannot do.

use std::path::Path;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::model::transcript::Event;
use crate::model::usage::Tokens;
use crate::suite::{self, Document, Overrides};

fn agent(name: &str) -> Agent {
    let name = match name {
        "builtin" => return Agent::Builtin,
        "command" => return Agent::Command("true".into()),
        "claude" => Cli::ClaudeCode,
        other => serde_json::from_value(json!(other)).unwrap(),
    };
    Agent::Cli { name, install: Install::default() }
}

fn recording(name: &str) -> Vec<u8> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recordings");
    std::fs::read(folder.join(name).with_extension("jsonl")).unwrap()
}

impl Agent {
    /// The output, with all of its events.
    fn read_all(&self, stdout: &[u8]) -> AgentOutput {
        let mut events = Vec::new();
        let mut keep = |event| {
            events.push(event);
            Ok(())
        };
        let output = self.read(stdout, &mut keep).unwrap();
        AgentOutput { events, ..output }
    }
}

/// A recording's name starts with its agent's.
fn read(name: &str) -> AgentOutput {
    agent(name.split('-').next().unwrap()).read_all(&recording(name))
}

fn calls(output: &AgentOutput) -> Vec<&str> {
    let names = output.events.iter().filter_map(|event| match event {
        Event::ToolCall { name, .. } => Some(name.as_str()),
        _ => None,
    });
    names.collect()
}

fn tokens([input, read, written, output]: [u64; 4]) -> Tokens {
    Tokens {
        input_tokens: input,
        cache_read_input_tokens: read,
        cache_creation_input_tokens: written,
        output_tokens: output,
    }
}

/// An arm with these settings, as flow-style YAML.
fn arm(settings: &str) -> Arm {
    let source = format!("{{agent: builtin, model: m-1, arms: {{a: {{{settings}}}}}}}");
    let document = Document::parse(&source, "s.yaml".as_ref(), "/s.yaml".into()).unwrap();
    suite::read_preset(&document, &Overrides::default()).unwrap().remove(0)
}

#[test]
fn every_agents_events_become_the_same_kind_of_transcript() {
    let cases: [(_, _, &[&str], _); 4] = [
        ("claude-full", "ws-claude", &["Skill", "Read", "Edit", "Bash"], [8140, 16000, 2400, 814]),
        (
            "codex-full",
            "ws-agents",
            &["shell", "apply_patch", "shell", "mcp__toy__echo"],
            [5000, 10000, 0, 500],
        ),
        ("gemini-full", "ws-agents", &["activate_skill", "replace"], [5000, 10000, 0, 500]),
        (
            "opencode-full",
            "ws-claude",
            &["skill", "read", "edit", "bash"],
            [7000, 14000, 2100, 700],
        ),
    ];
    for (name, skill, first_calls, claimed) in cases {
        let output = read(name);
        let count =
            |kind: &str| output.events.iter().filter(|it| json!(it)["type"] == kind).count();
        assert!(calls(&output).starts_with(first_calls), "{name}: {:?}", calls(&output));
        assert_eq!(count("tool_call"), count("tool_result"), "{name}");
        assert_eq!(count("other") + count("error"), 0, "{name}: {:#?}", output.events);
        assert_eq!(output.skills_used, [skill.to_owned()].into(), "{name}");
        assert_eq!(output.claim.unwrap().tokens, Some(tokens(claimed)), "{name}");
        assert!(output.final_reply.unwrap().ends_with("All done."), "{name}");
        assert!(output.conversation.is_some() && output.failure.is_none(), "{name}");
    }
}

#[test]
fn a_bad_ending_is_reported_in_the_agents_words() {
    for (name, words) in [
        ("claude-err-401", "Failed to authenticate"),
        ("claude-max-turns", "Reached maximum number of turns"),
        ("codex-err-500", "high demand"),
        ("gemini-err-500", "mock 500"),
        ("opencode-err-500", "mock 500"),
    ] {
        let failure = read(name).failure;
        assert!(failure.as_ref().is_some_and(|it| it.contains(words)), "{name}: {failure:?}");
    }
}

#[test]
fn an_error_that_the_agent_got_past_is_an_event_and_no_failure() {
    for name in ["codex-err-429-recovers", "claude-mcp-broken"] {
        let output = read(name);
        assert!(output.events.iter().any(|event| matches!(event, Event::Error { .. })), "{name}");
        assert_eq!(output.failure, None, "{name}");
    }
    assert_eq!(read("claude-mcp-broken").servers_started.get("toy"), Some(&false));
}

#[test]
fn a_skill_that_failed_to_load_was_not_used() {
    for name in ["claude-skill-missing", "opencode-no-rg"] {
        let output = read(name);
        assert!(calls(&output)[0].eq_ignore_ascii_case("skill"));
        assert!(output.skills_used.is_empty(), "{name}");
    }
}

#[test]
fn listing_a_skill_is_not_using_it() {
    let path = ".agents/skills/plan/SKILL.md";
    let item = json!({"id": "1", "type": "command_execution", "command": format!("ls {path}"), "aggregated_output": path});
    let line = json!({"type": "item.completed", "item": item}).to_string();
    let output = agent("codex").read_all(line.as_bytes());
    assert_eq!((calls(&output), output.skills_used.len()), (vec!["shell"], 0));
}

#[test]
fn a_killed_agent_keeps_its_events_and_claims_nothing() {
    let output = read("claude-sigterm");
    assert_eq!((calls(&output).last(), output.claim), (Some(&"Bash"), None));
}

#[test]
fn unknown_events_and_stray_text_are_kept_and_void_nothing() {
    for name in ["claude", "codex", "gemini", "opencode"] {
        let full = format!("{name}-full");
        let noise = b"{\"type\":\"from_the_future\"}\nnot \xff JSON\n[1]\n{\"torn".as_slice();
        let mut output = agent(name).read_all(&[&recording(&full), noise].concat());
        let extra = output.events.split_off(output.events.len() - 2);
        let unknown = Event::Other { event: json!({"type": "from_the_future"}) };
        let stray =
            Event::Output { text: "not \u{fffd} JSON\n[1]\n{\"torn".into(), continued: false };
        assert_eq!((output, extra), (read(&full), vec![unknown, stray]));
    }
}

#[test]
fn a_commands_output_is_never_taken_for_events() {
    let output = agent("command").read_all(&recording("claude-full"));
    assert!(matches!(output.events[..], [Event::Output { .. }]) && output.claim.is_none());
}

#[test]
fn claims_add_up_without_counting_a_running_total_twice() {
    let claiming = |output| {
        let claim =
            Claim { tokens: Some(tokens([0, 0, 0, output])), cost_usd: None, num_turns: Some(1) };
        AgentOutput { claim: Some(claim), ..AgentOutput::default() }
    };
    let conversations = [vec![claiming(10), claiming(30)], vec![claiming(5)]];
    for (name, output) in [("claude", 35), ("codex", 35), ("gemini", 45), ("opencode", 45)] {
        let claim = agent(name).claim(&conversations).unwrap();
        assert_eq!((claim.tokens.unwrap().output_tokens, claim.num_turns), (output, Some(3)));
    }
}

#[test]
fn versions_are_found_in_each_agents_wording() {
    for stdout in ["2.1.3 (Claude Code)\n", "codex-cli 2.1.3\n", "Loaded 4 files\nv2.1.3\n"] {
        assert_eq!(agent("codex").parse_version(stdout).as_deref(), Some("2.1.3"));
    }
    assert_eq!(agent("codex").parse_version("Error: not installed"), None);
}

#[test]
fn a_setting_that_the_agent_would_ignore_is_refused() {
    for (name, settings, words) in [
        ("codex", "plugins: [/]", "does not support `plugins`"),
        ("command", "effort: high", "does not support `effort`"),
        ("command", "mcp: {x: {command: x}}", "does not support `mcp`"),
        ("command", "steps: [{prompt: '{{prompt}}', replies: [Go]}]", "does not support `replies`"),
        ("builtin", "args: [--fast]", "does not support `args`"),
        ("builtin", "provider: {api: gemini}", "does not speak"),
        ("claude", "effort: hihg", "no effort \"hihg\""),
        ("gemini", "effort: high, model: gemini-2.5-pro", "no levels of effort"),
    ] {
        let error = agent(name).check(&arm(settings)).unwrap_err();
        assert!(error.message.starts_with("arm a: ") && error.message.contains(words), "{error}");
        assert!(error.is(&codes::AGENT_UNSUPPORTED) && error.hint.is_some());
    }
}

#[test]
fn the_api_follows_the_models_name_unless_the_arm_names_one() {
    use Dialect::*;
    for (settings, opencode, builtin) in [
        ("model: claude-sonnet-4-6", Anthropic, Anthropic),
        ("model: gpt-5.5", OpenaiResponses, OpenaiResponses),
        ("model: gpt-oss-20b", OpenaiChat, OpenaiChat),
        ("model: gemini-2.5-pro", Gemini, OpenaiChat),
        ("model: anthropic/claude-sonnet-4.6", OpenaiChat, OpenaiChat),
        ("model: qwen3, provider: {api: anthropic}", Anthropic, Anthropic),
    ] {
        let dialects = ["opencode", "builtin"].map(|name| agent(name).dialect(&arm(settings)));
        assert_eq!(dialects, [Some(opencode), Some(builtin)], "{settings}");
    }
}

/// Replaces the value that `steps` lead to.
fn damage(value: &mut Value, steps: &[usize], with: &Value) {
    let mut children: Vec<&mut Value> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    match (steps.split_first(), children.len()) {
        (Some((step, rest)), count @ 1..) => damage(children[step % count], rest, with),
        _ => *value = with.clone(),
    }
}

proptest! {
    #![proptest_config(crate::model::seeded(100))]

    #[test]
    fn events_of_any_shape_are_read_and_what_follows_them_too(
        name in prop::sample::select(["claude", "codex", "gemini", "opencode"].as_slice()),
        steps in prop::collection::vec(0..64_usize, 1..5),
        with in prop::sample::select(vec![json!(null), json!(u64::MAX), json!(-1), json!([[]]), json!({}), json!("")]),
    ) {
        let whole = String::from_utf8(recording(&format!("{name}-full"))).unwrap();
        let damaged = whole.lines().map(|line| {
            let mut event = serde_json::from_str(line).unwrap();
            damage(&mut event, &steps, &with);
            format!("{event}\n")
        });
        let output = agent(name).read_all((damaged.collect::<String>() + &whole).as_bytes());
        prop_assert!(output.final_reply.unwrap().ends_with("All done."));
    }
}
