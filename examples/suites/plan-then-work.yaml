# Is it worth planning first, with a cheaper model doing the work?
version: 1
agent: claude-code
model: claude-sonnet-4-6
runs: 3

arms:
  direct: {}
  planned:
    skills: [skills/plan, skills/work]
    steps:
      - prompt: "Use the plan skill to write a plan in docs/plans for: {{prompt}}"
        skill: plan
        produces: plan
      - prompt: Use the work skill to carry out {{plan}}
        skill: work
        model: claude-haiku-4-5

tasks:
  - id: negative-duration
    repo: ../..
    hide: [examples/suites]
    prompt: In examples/project, durations such as "-5m" lose their sign. Fix that.
    verify: sh examples/project/test.sh
    solution: solutions/negative.patch
    oracle: {command: sh "$WFBENCH_ORACLE_ROOT/negative.sh", files: [negative.sh]}
