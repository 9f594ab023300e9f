//! The marks in these samples are those that the pinned CLIs send.

use serde_json::json;

use super::*;

fn landmarks() -> Landmarks {
    let mut landmarks = Landmarks::default();
    landmarks.add_instructions("AGENTS.md", "\u{feff}Keep every function short.\r\n");
    landmarks.add_skill("fixer");
    landmarks.add_server("code-graph");
    landmarks.add_prompt("Fix the rounding.");
    landmarks
}

fn split(dialect: Dialect, body: Value) -> Split {
    Splitter::new(landmarks()).split(dialect, &body)
}

fn order(dialect: Dialect, body: Value) -> String {
    Vec::from_iter(split(dialect, body).parts.iter().map(|part| part.source.to_string())).join(" ")
}

/// Each line of `sample` is `SOURCE|text`, with nothing before the bar for the text's owner.
#[track_caller]
fn assert_divided(setting: Setting, sample: &str) {
    let lines = sample.lines().map(|line| line.split_once('|').unwrap());
    let text = String::from_iter(lines.map(|(_, text)| format!("{text}\n")));
    let stretches = frames::divide(&text, &Source::Other, setting, &landmarks());
    let lines = stretches.iter().flat_map(|(source, text)| {
        let name = if *source == Source::Other { String::new() } else { source.to_string() };
        text.lines().map(move |line| format!("{name}|{line}"))
    });
    let expected = sample.lines().map(str::trim_start);
    assert_eq!(Vec::from_iter(lines), Vec::from_iter(expected));
}

#[test]
fn claude_codes_notes_are_divided_with_or_without_their_wrappers() {
    assert_divided(
        Setting::Message,
        "hooks|SessionStart:startup hook success: Hello
        hooks|# Environment
        |# Environment
        |You have been invoked in the following environment:
        mcp:code-graph|mcp__code-graph__query
        |# MCP Server Instructions
        mcp:code-graph|## plugin:tools:code-graph
        mcp:code-graph|## How to ask
        mcp:docs|## docs
        |The following skills are available for use with the Skill tool:
        skill:fixer|- tools:fixer: Mends things.
        skill:fixer|Use it often.
        |- init: Comes with the CLI
        agent|<system-reminder>
        instructions:CLAUDE.md|Contents of /workspace/CLAUDE.md (project instructions):
        instructions:CLAUDE.md|Today's date is of no interest.
        instructions:a/b.md|Contents of /workspace/a/b.md:
        agent|</system-reminder>
        skill:fixer|Base directory for this skill: /workspace/.claude/skills/fixer
        skill:fixer|# MCP Server Instructions",
    );
}

#[test]
fn the_other_agents_marks_are_read_and_an_unmarked_file_is_found_by_its_lines() {
    assert_divided(
        Setting::Message,
        "instructions:AGENTS.md|Keep every function short.
        |- fixer: in no list of skills
        |### Available skills
        skill:fixer|- mender: (file: r1/fixer/SKILL.md)
        |### How to use skills
        instructions:AGENTS.md|# AGENTS.md instructions for /workspace
        instructions:AGENTS.md|</INSTRUCTIONS>
        mcp:code-graph|## mcp__code_graph
        mcp:code-graph|### `mcp__code_graph__query`
        |## clock
        instructions:CLAUDE.md|Instructions from: /workspace/CLAUDE.md
        |<mcp_instructions>
        mcp:code-graph|  <server name=\"code-graph\">
        mcp:code-graph|  </server>
        skill:fixer|  <skill>
        skill:fixer|    <name>fixer</name>
        skill:fixer|  </skill>
        |  <skill>
        |    <name>built-in</name>
        |  </skill>
        instructions:GEMINI.md|--- Context from: /workspace/GEMINI.md ---
        |--- End of Context from: /workspace/GEMINI.md ---
        hooks|<hook_context>Hello</hook_context>
        instructions:AGENTS.md|# Instructions from AGENTS.md
        instructions:AGENTS.md|# Skills
        |# Skills
        |
        |Load one with the `skill` tool when it fits the task.
        skill:fixer|- fixer: Mends things.",
    );
}

#[test]
fn a_tools_result_keeps_what_only_looks_like_a_mark() {
    assert_divided(
        Setting::ToolResult,
        "|Contents of /workspace/src:
        |Keep every function short.
        |Stop hook feedback: from a log
        agent|<system-reminder>
        hooks|PostToolUse:Bash hook additional context: Hello
        agent|</system-reminder>",
    );
}

#[test]
fn each_dialect_is_read_in_the_order_of_its_cache() {
    let anthropic = json!({
        "messages": [
            {"role": "user", "content": "Fix the rounding."},
            {"role": "assistant", "content": [
                {"type": "thinking", "thinking": "Hm.", "signature": "c2VhbGVk"},
                {"type": "tool_use", "id": "1", "name": "ToolSearch", "input": {}},
                {"type": "tool_use", "id": "2", "name": "Skill", "input": {"skill": "fixer"}},
            ]},
            {"role": "user", "content": [
                {"type": "tool_result", "tool_use_id": "2", "content": "Launching"},
                {"type": "tool_result", "tool_use_id": "1", "content": [
                    {"type": "tool_reference", "tool_name": "mcp__late__find"},
                ]},
            ]},
        ],
        "system": [{"type": "text", "text": "Be brief."}],
        "tools": [
            {"name": "code-graph_query", "input_schema": {}},
            {"name": "mcp__late__find", "defer_loading": true},
        ],
    });
    assert_eq!(
        order(Dialect::Anthropic, anthropic),
        "mcp:code-graph agent prompt history skill:fixer tool:ToolSearch mcp:late"
    );

    let responses = json!({
        "instructions": "Be brief.",
        "tools": [{"type": "namespace", "name": "mcp__code_graph", "tools": [{"name": "query"}]}],
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": "Fix the rounding."}]},
            {"role": "developer", "content": "Hello"},
            {"type": "function_call", "call_id": "1", "namespace": "mcp__g", "name": "query"},
            {"type": "function_call", "call_id": "2", "name": "exec", "arguments": "cat fixer/SKILL.md .agents/skills/fixer/x"},
            {"type": "function_call_output", "call_id": "1", "output": "Found"},
            {"type": "function_call_output", "call_id": "2", "output": "Body"},
        ],
    });
    assert_eq!(
        order(Dialect::OpenaiResponses, responses),
        "mcp:code-graph agent prompt hooks history tool:mcp__g__query skill:fixer"
    );

    let chat = json!({
        "tools": [{"type": "function", "function": {"name": "mcp__g__query"}}],
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "A subagent's task."},
            {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "shell"}}]},
            {"role": "tool", "tool_call_id": "1", "content": "Done"},
        ],
    });
    assert_eq!(order(Dialect::OpenaiChat, chat), "mcp:g agent other history tool:shell");

    let gemini = json!({
        "contents": [
            {"role": "user", "parts": [{"text": "<hook_context>Hi</hook_context>\n\nFix the rounding."}]},
            {"role": "model", "parts": [{"functionCall": {"name": "glob", "args": {}}}]},
            {"role": "user", "parts": [{"functionResponse": {"name": "glob", "response": {"output": "a"}}}]},
        ],
        "tools": [{"functionDeclarations": [{"name": "mcp_code-graph_query"}]}],
        "systemInstruction": {"role": "user", "parts": [{"text": "Be brief."}]},
    });
    assert_eq!(
        order(Dialect::Gemini, gemini),
        "agent mcp:code-graph agent hooks prompt history tool:glob"
    );
}

#[test]
fn an_image_counts_by_its_pixels_and_not_by_its_bytes() {
    let tokens = |head: &str| {
        let url = format!("data:image/png;base64,{head}{}", "Ab3/".repeat(100_000));
        let body = json!({"input": [{"type": "input_image", "image_url": url}]});
        split(Dialect::OpenaiResponses, body).parts[0].tokens
    };
    // The heads of PNG files of 300 by 100 pixels and of 1200 by 1614, and of a JPEG file.
    assert_eq!(tokens("iVBORw0KGgoAAAANSUhEUgAAASwAAABk"), 40.0);
    assert_eq!([tokens("iVBORw0KGgoAAAANSUhEUgAABLAAAAZO"), tokens("/9j/")], [1500.0; 2]);
}

#[test]
fn each_part_pays_the_price_of_its_place_in_the_cache() {
    let costs = |continues| {
        let parts = [(Source::Agent, 50.0), (Source::Prompt, 40.0), (Source::Hooks, 10.0)];
        let parts = parts.map(|(source, tokens)| Part { source, tokens }).into();
        let cost = RequestCost { prompt: [(120, 12.0), (60, 75.0), (20, 20.0)], output_usd: 7.0 };
        let costs = Split { parts, continues }.costs(&cost).into_iter();
        Vec::from_iter(costs.map(|(source, usd)| format!("{source} {usd:.1}"))).join(", ")
    };
    assert_eq!(costs(false), "agent 10.0, prompt 77.0, hooks 20.0, output 7.0");
    assert_eq!(costs(true), "history 10.0, agent 39.5, prompt 47.5, hooks 10.0, output 7.0");
}

#[test]
fn a_request_with_nothing_to_read_is_all_other() {
    let cost = RequestCost { prompt: [(0, 0.0), (0, 0.0), (9, 2.0)], output_usd: 1.0 };
    let costs = split(Dialect::Gemini, json!({})).costs(&cost);
    assert_eq!(costs, [(Source::Other, 2.0), (Source::Output, 1.0)]);
}
