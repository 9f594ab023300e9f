# Which model, and which agent, is cheaper for the same work?
version: 1
runs: 3

arms:
  sonnet: {agent: claude-code, model: claude-sonnet-4-6}
  haiku: {agent: claude-code, model: claude-haiku-4-5}
  codex: {agent: codex, model: gpt-5.5, effort: low}

tasks:
  - id: negative-duration
    repo: ../..
    hide: [examples/suites]
    prompt: In examples/project, durations such as "-5m" lose their sign. Fix that.
    verify: sh examples/project/test.sh
    solution: solutions/negative.patch
    oracle: {command: sh "$WFBENCH_ORACLE_ROOT/negative.sh", files: [negative.sh]}
