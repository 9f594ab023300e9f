# Does an instruction file help, and is its rule kept?
version: 1
agent: claude-code
model: claude-sonnet-4-6
runs: 3

arms:
  baseline: {}
  guided:
    files: {CLAUDE.md: guide.md}

checks:
  - name: adds-a-test
    command: grep -q '^+++ .*/test.sh' "$WFBENCH_PATCH"

tasks:
  - id: negative-duration
    repo: ../..
    hide: [examples/suites]
    prompt: In examples/project, durations such as "-5m" lose their sign. Fix that.
    verify: sh examples/project/test.sh
    solution: solutions/negative.patch
    oracle: {command: sh "$WFBENCH_ORACLE_ROOT/negative.sh", files: [negative.sh]}
