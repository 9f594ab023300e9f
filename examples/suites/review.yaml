# Does more reasoning find more defects in a patch?
version: 1
agent: claude-code
model: claude-sonnet-4-6
runs: 3

arms:
  quick: {effort: low}
  thorough: {effort: high}

tasks:
  - id: add-days
    repo: ../..
    hide: [examples/suites]
    prompt: This change lets a duration be given in days. Review it.
    review: {patch: reviews/days.patch, labels: days-labels.json}
