# The suite that `wfbench demo triggers` runs. A script plays the model, so it needs no key and proves nothing.
agent: builtin
model: scripted-demo
script: script.json
prices:
  scripted-demo: {input: 3, output: 15, cache_read: 0.3, cache_write: 3.75}

# Both arms have this skill too, which competes for some of the prompts.
skills: [commit-message]

# The two copies of the skill differ only in their description.
arms:
  vague: {skills: [vague/release-notes]}
  precise: {skills: [precise/release-notes]}

x-fires: &fires {expect: [skill: release-notes]}
x-stays-quiet: &quiet {expect: [no_skill: release-notes]}

tasks:
  - {<<: *fires, id: notes, prompt: Write the release notes for 2.4.}
  - {<<: *fires, id: announce, prompt: Draft the announcement of tomorrow's release.}
  - {<<: *fires, id: hotfix, prompt: The hotfix release needs two lines for our customers.}
  - {<<: *fires, id: changelog, prompt: Bring the changelog up to date.}
  - {<<: *fires, id: since-march, prompt: Describe for our users what has changed since March.}
  - {<<: *fires, id: merged, prompt: Sum up this week's merged changes for the newsletter.}
  - {<<: *fires, id: upgrade, prompt: People on 1.x need to know what will break.}
  - {<<: *fires, id: app-store, prompt: The app store wants a "what's new" text.}
  - {<<: *fires, id: support, prompt: Tell the support team about the latest fixes.}
  - {<<: *fires, id: slack, prompt: anything worth posting in the customer channel?}
  - {<<: *quiet, id: tag, prompt: Tag the release and push it.}
  - {<<: *quiet, id: pipeline, prompt: Why does the release pipeline time out?}
  - {<<: *quiet, id: optimise, prompt: Make the release build smaller.}
  - {<<: *quiet, id: lock, prompt: This function forgets to release the lock.}
  - {<<: *quiet, id: commit, prompt: Write a commit message for the staged changes.}
  - {<<: *quiet, id: meeting, prompt: Tidy up my notes from the planning meeting.}
