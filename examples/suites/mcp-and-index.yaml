# Does an MCP server that answers from a code index help?
version: 1
agent: claude-code
model: claude-sonnet-4-6
runs: 3

arms:
  baseline: {}
  indexed:
    index:
      command: grep -rnoE '^[a-z_]+\(\)' examples/project > .symbols
      keep: [.symbols]
    mcp:
      symbols: {command: sh, args: [./symbols-server.sh], tools: [list_functions]}

tasks:
  - id: negative-duration
    repo: ../..
    hide: [examples/suites]
    prompt: In examples/project, durations such as "-5m" lose their sign. Fix that.
    verify: sh examples/project/test.sh
    solution: solutions/negative.patch
    oracle: {command: sh "$WFBENCH_ORACLE_ROOT/negative.sh", files: [negative.sh]}
