# Does a skill fire when it should, and only then? Each cell ends as soon as that is settled.
version: 1
agent: claude-code
model: claude-sonnet-4-6
runs: 3
skills: [skills/reproduce-first]

tasks:
  - id: bug-report
    prompt: duration.sh turns "-5m" into 300. It should be -300.
    files: &project {duration.sh: ../project/duration.sh}
    expect: [skill: reproduce-first]
  - id: vague-complaint
    prompt: Negative durations come out wrong. Can you take a look?
    files: *project
    expect: [skill: reproduce-first]
  - id: new-feature
    prompt: Teach duration.sh about weeks, as in "2w".
    files: *project
    expect: [no_skill: reproduce-first]
  - id: question
    prompt: Which units does duration.sh know?
    files: *project
    expect: [no_skill: reproduce-first]
