# Does a skill help? A plugin folder can bring skills too, and hooks and subagents.
version: 1
agent: claude-code
model: claude-sonnet-4-6
runs: 3

arms:
  baseline: {}
  skilled:
    skills: [skills/reproduce-first]
  with-plugin:
    plugins: [plugin]

tasks:
  - id: negative-duration
    repo: ../..
    hide: [examples/suites]
    prompt: In examples/project, durations such as "-5m" lose their sign. Fix that.
    verify: sh examples/project/test.sh
    solution: solutions/negative.patch
    oracle: {command: sh "$WFBENCH_ORACLE_ROOT/negative.sh", files: [negative.sh]}
