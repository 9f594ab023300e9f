# Which sections of rules.md earn their tokens?
#   wfbench ablate examples/suites/rules.md --tasks examples/suites/rules.yaml
version: 1
agent: claude-code
model: claude-sonnet-4-6
runs: 2

files: {CLAUDE.md: rules.md}

# `section` ties a check to its heading. Exit code 77 says that the rule did not apply.
checks:
  - name: posix
    section: Portability
    command: |
      grep -q '^+++ .*\.sh' "$WFBENCH_PATCH" || exit 77
      ! grep -qE '\[\[ |\blocal ' duration.sh test.sh
  - name: adds-a-test
    section: Tests
    command: |
      grep -q '^+++ .*/duration.sh' "$WFBENCH_PATCH" || exit 77
      grep -q '^+++ .*/test.sh' "$WFBENCH_PATCH"
  - {name: logs-the-change, section: Changelog, command: test -s CHANGELOG.md}
  - {name: brief, section: Replies, command: test "$(wc -w < "$WFBENCH_REPLY")" -lt 60}

x-project: &project
  files: {duration.sh: ../project/duration.sh, test.sh: ../project/test.sh}

tasks:
  - <<: *project
    id: negative
    prompt: to_seconds -5m should keep the sign.
    expect: [{name: works, command: '. ./duration.sh; test "$(to_seconds -5m)" = -300'}]
  - <<: *project
    id: days
    prompt: Teach to_seconds about days, as in 2d.
    expect: [{name: works, command: '. ./duration.sh; test "$(to_seconds 2d)" = 172800'}]
  - <<: *project
    id: weeks
    prompt: Teach to_seconds about weeks, as in 1w.
    expect: [{name: works, command: '. ./duration.sh; test "$(to_seconds 1w)" = 604800'}]
  - <<: *project
    id: bare-number
    prompt: to_seconds should read a bare number as seconds.
    expect: [{name: works, command: '. ./duration.sh; test "$(to_seconds 45)" = 45'}]
  - <<: *project
    id: capitals
    prompt: to_seconds should accept 2H as well as 2h.
    expect: [{name: works, command: '. ./duration.sh; test "$(to_seconds 2H)" = 7200'}]
  - <<: *project
    id: leading-zero
    prompt: to_seconds 08m fails. Fix that.
    expect: [{name: works, command: '. ./duration.sh; test "$(to_seconds 08m)" = 480'}]
  - <<: *project
    id: combined
    prompt: to_seconds should add up 1h30m.
    expect: [{name: works, command: '. ./duration.sh; test "$(to_seconds 1h30m)" = 5400'}]
  - <<: *project
    id: fraction
    prompt: to_seconds should read 1.5h as an hour and a half.
    expect: [{name: works, command: '. ./duration.sh; test "$(to_seconds 1.5h)" = 5400'}]
  - <<: *project
    id: min
    prompt: to_seconds should accept 5min.
    expect: [{name: works, command: '. ./duration.sh; test "$(to_seconds 5min)" = 300'}]
  - <<: *project
    id: hours
    prompt: to_seconds should accept 2hours.
    expect: [{name: works, command: '. ./duration.sh; test "$(to_seconds 2hours)" = 7200'}]
  - <<: *project
    id: clock
    prompt: to_seconds should read 1:30 as a minute and a half.
    expect: [{name: works, command: '. ./duration.sh; test "$(to_seconds 1:30)" = 90'}]
  - <<: *project
    id: milliseconds
    prompt: to_seconds should turn 3000ms into whole seconds.
    expect: [{name: works, command: '. ./duration.sh; test "$(to_seconds 3000ms)" = 3'}]
