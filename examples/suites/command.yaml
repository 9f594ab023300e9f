# Any program can be an agent. These two need no model and no key.
version: 1

arms:
  idle:
    agent: {command: cat}
  fixer:
    agent: {command: sed -i 's/-cd 0-9/&-/' examples/project/duration.sh}

tasks:
  - id: negative-duration
    repo: ../..
    hide: [examples/suites]
    prompt: In examples/project, durations such as "-5m" lose their sign. Fix that.
    verify: sh examples/project/test.sh
    solution: solutions/negative.patch
    oracle: {command: sh "$WFBENCH_ORACLE_ROOT/negative.sh", files: [negative.sh]}
