//! Errors about agents.

codes! {
    AGENT_NOT_FOUND = "agent-not-found", BadInput {
        meaning: "An agent's program, or something that it needs, is not installed.",
        when: "The program is not on PATH, or the suite's `path` names no executable file. Or the agent's launcher needs Node and finds none. Or the agent is opencode and `rg` is missing.",
        fix: "Install the program with the command in the hint. Or give its path, as in `agent: {name: codex, path: /opt/bin/codex}`.",
    }
    AGENT_AMBIGUOUS = "agent-ambiguous", BadInput {
        meaning: "A version manager has several installs of an agent, and wfbench cannot tell which to use.",
        when: "The agent on PATH is a shim of asdf, mise, nodenv or Volta, and that manager has installed the agent more than once. A shim cannot run in the sandbox, and wfbench does not guess the version.",
        fix: "Choose one of the installs that the message lists: `agent: {name: codex, path: PATH}`.",
    }
    AGENT_UNSUPPORTED = "agent-unsupported", BadInput {
        meaning: "An arm asks its agent for something that the agent cannot do.",
        when: "The arm sets `plugins`, `effort`, `mcp`, `replies`, `args` or `provider.api`, and this agent would ignore or reject that setting.",
        fix: "Remove the setting, or choose another agent. docs/agents.md has a table of what each agent supports.",
    }
    PREFLIGHT_FAILED = "preflight-failed", BadInput {
        meaning: "Part of an arm is dead, so the sweep would not test what the suite describes.",
        when: "Preflight started the arm's agent against the scripted model. An MCP server, a hook or a plugin did not start, or an instruction file or a skill did not reach the model whole. Or the agent asked for another model, could not use its own tools, or did not start.",
        fix: "Mend the part that the message names, and try again with `wfbench preflight`, which is free. If the part is dead in every arm, the message gives the `leave_out` line that removes it. `run --no-delivery-check` skips preflight.",
    }
}
