# A rehearsal with the built-in scripted model, which needs no key and proves nothing about a real one.
version: 1
agent: builtin
model: claude-sonnet-4-6
script: script.json

arms:
  baseline: {}
  guided:
    files: {AGENTS.md: guide.md}

tasks:
  - id: negative-duration
    repo: ../..
    hide: [examples/suites]
    prompt: In examples/project, durations such as "-5m" lose their sign. Fix that.
    verify: sh examples/project/test.sh
    solution: solutions/negative.patch
    oracle: {command: sh "$WFBENCH_ORACLE_ROOT/negative.sh", files: [negative.sh]}
