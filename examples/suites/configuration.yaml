# Is the repository's whole agent configuration worth having? It is examples/project/CLAUDE.md here.
version: 1
agent: claude-code
model: claude-sonnet-4-6
runs: 3

arms:
  bare:
    config_from: none
  today:
    config_from: worktree

tasks:
  - id: negative-duration
    repo: ../..
    hide: [examples/suites]
    prompt: In examples/project, durations such as "-5m" lose their sign. Fix that.
    verify: sh examples/project/test.sh
    solution: solutions/negative.patch
    oracle: {command: sh "$WFBENCH_ORACLE_ROOT/negative.sh", files: [negative.sh]}
