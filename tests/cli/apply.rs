//! `wfbench apply`, on real sweeps. The kills and the races are in `src/apply/transaction`.

use crate::support::mock::Mock;
use crate::support::{Outcome, TASK, World};

/// The agent solves the task only when its instructions say how.
const SUITE: &str = r#"
agent: {command: "grep -q 'Write fixed' CLAUDE.md && echo fixed > state.txt"}
runs: 4
overlay: {mirrors: {.claude/skills: [plugin/skills, linked]}}
"#;

const SKILL: &str = ".claude/skills/fix/SKILL.md";

fn swept(instructions: &str, suite: &str, flags: &str) -> World {
    let world = World::with_task();
    world.write("repo/AGENTS.md", "Be brief.\n");
    world.write(format!("repo/{SKILL}"), "old\n");
    world.write("repo/plugin/skills/fix/SKILL.md", "old\n");
    world.write("repo/.agents/skills/fix/SKILL.md", "old\n");
    world.write("repo/.gemini/skills/fix/SKILL.md", "old\n");
    world.sh("cd repo; ln -s AGENTS.md CLAUDE.md; ln -s .claude/skills linked");
    world.commit("repo", "Configure");
    world.write("overlay/CLAUDE.md", instructions);
    world.write(format!("overlay/{SKILL}"), "new\n");
    world.write("overlay/docs/new/tips.md", "Tips.\n");
    let policy = if flags.contains("--policy") { "" } else { "--policy tested" };
    let flags = format!("--candidate-overlay overlay {policy} {flags}");
    world.run(&format!("{suite}{TASK}"), &flags).exits(0);
    world
}

fn changes(world: &World) -> String {
    world.sh("git -C repo status --porcelain --untracked-files=all | cut -c4-")
}

#[test]
fn a_promoted_overlay_is_installed_with_its_twins_mirrors_modes_and_links() {
    let world = swept("Write fixed.\n", SUITE, "");
    world.write("overlay/CLAUDE.md", "Edited after the sweep.\n");
    world.sh("chmod 640 repo/AGENTS.md; mv repo moved");
    world.wfbench("apply out").exits(2).says("--repo");
    world.sh("mv moved repo");

    world.wfbench("apply out --dry-run").exits(0).says("-Be brief.\n+Write fixed.\n");
    assert_eq!(changes(&world), "");

    let head = world.sh("git -C repo rev-parse HEAD");
    world.write("repo/.gemini/skills/fix/SKILL.md", "mine\n");
    let applied = world.wfbench("apply out").exits(0).says("Promote candidate over baseline");
    let applied = applied.says(".gemini/skills/fix is not kept in step");
    let expected = [
        ".agents/skills/fix/SKILL.md",
        SKILL,
        ".gemini/skills/fix/SKILL.md",
        "AGENTS.md",
        "plugin/skills/fix/SKILL.md",
        "docs/new/tips.md",
    ];
    assert_eq!(changes(&world), expected.join("\n"));
    assert_eq!(world.sh("cd repo; cat .agents/skills/fix/* .gemini/skills/fix/*"), "new\nmine");

    world.write("message", applied.stdout.split_once("Commit message:\n\n").unwrap().1);
    let trailers = world.sh("git interpret-trailers --parse message");
    let digest = trailers.strip_prefix("Wfbench-Verdict: promote (better)\nWfbench-Evidence: ");
    world.wfbench("resume out").exits(0);
    world.wfbench("audit out").exits(0).says(&format!("Evidence: {}\n", digest.unwrap()));
    assert_eq!(world.read("repo/CLAUDE.md"), "Write fixed.\n");
    assert_eq!(world.read("repo/plugin/skills/fix/SKILL.md"), "new\n");
    assert_eq!(world.sh("stat -c %a repo/AGENTS.md; readlink repo/CLAUDE.md"), "640\nAGENTS.md");
    assert_eq!(world.sh("git -C repo rev-parse HEAD"), head);
    world.wfbench("apply out").exits(0).says("already installed");
    world.wfbench("apply out --recover").exits(0).says("No apply was interrupted");
}

#[test]
fn nothing_is_written_if_one_destination_or_the_evidence_has_changed() {
    let world = swept("Write fixed.\n", SUITE, "");
    for (change, cause) in [
        ("echo mine >> plugin/skills/fix/SKILL.md", "no longer holds the bytes"),
        ("rm .claude/skills/fix/SKILL.md", "is gone"),
        ("mkdir -p docs/new; echo mine > docs/new/tips.md", "did not in the benchmark"),
        ("mkdir ../outside; ln -s ../outside docs", "leads out of the working tree"),
    ] {
        world.sh(&format!("cd repo; {change}"));
        let before = changes(&world);
        world.wfbench("apply out").exits(2).says(cause);
        assert_eq!(changes(&world), before);
        world.sh("cd repo; git checkout -q .; git clean -qfd");
    }
    world.sh("sed -i 1d out/results.jsonl");
    world.wfbench("apply out").exits(1).says("fails its audit");
    assert_eq!(changes(&world), "");
}

#[test]
fn only_the_recorded_rule_and_a_real_model_can_earn_an_install() {
    let world = swept("Be kind.\n", SUITE, "--runs 1");
    world.write("out/promotion.json", r#"{"decision": "promote"}"#);
    world.wfbench("apply out").exits(4).says("is not promoted");

    let world = swept("Write fixed.\n", SUITE, "--policy no-regression");
    world.wfbench("gate out").exits(0);
    world.wfbench("apply out").exits(2).says("no-regression");

    let world = World::with_task();
    world.write("overlay/CLAUDE.md", "Write fixed.\n");
    world.write("script.json", r#"{"conversations": [{"turns": [{"say": "Done."}]}]}"#);
    world
        .run(
            &format!("{SUITE}script: script.json{TASK}"),
            "--candidate-overlay overlay --policy tested",
        )
        .exits(0);
    world.wfbench("gate out").exits(0);
    world.wfbench("apply out").exits(2).says("scripted model");
    assert_eq!(changes(&world), "");
}

#[test]
fn a_verdict_under_another_rule_than_the_sweeps_is_exploratory() {
    let world = swept("Write fixed.\n", SUITE, "");
    for (flags, exploratory) in [
        ("", false),
        ("--incumbent baseline --candidate candidate --policy tested", false),
        ("--quality-margin 20", true),
    ] {
        let verdict = world.wfbench(&format!("gate out --json {flags}")).exits(0).json();
        assert_eq!(verdict["exploratory"], exploratory, "{flags}");
    }
    world.wfbench("gate out --incumbent candidate").exits(3).says("exploratory");
}

#[test]
fn evidence_of_another_version_is_refused_and_an_unknown_version_is_told() {
    let world = World::with_task();
    let install = |version: &str| {
        let agent = r#"grep -q fixed AGENTS.md && echo fixed > state.txt; echo '{"type":"turn.completed"}'"#;
        world.write(
            "bin/agent",
            format!("#!/bin/sh\n[ $1 != --version ] || exec {version}\n{agent}"),
        );
        world.sh("chmod +x bin/agent");
    };
    install("echo 1.2.3");
    world.write("overlay/AGENTS.md", "Write fixed.\n");
    let agent = "agent: {name: codex, path: bin/agent}\nmodel: gpt-5.5\nruns: 4";
    world.write("suite.yaml", format!("{agent}{TASK}"));
    let flags = "--candidate-overlay overlay --policy tested --no-delivery-check";
    let mut run = world.command(&format!("run --tasks suite.yaml --out out {flags}"));
    Outcome::of(Mock::script([]).serve(&mut run)).exits(0);
    assert!(!world.wfbench("apply out --dry-run").exits(0).stderr.contains("1.2.3"));

    install("false");
    world.wfbench("apply out --dry-run").exits(0).says("whether codex is still at version 1.2.3");
    install("echo 1.3.0");
    let refusal = world.wfbench("apply out").exits(2).says("codex 1.2.3, but 1.3.0 is installed");
    refusal.says("wfbench recheck out");
    assert_eq!(changes(&world), "");
    let message = world.wfbench("apply out --allow-other-version").exits(0).stdout;
    assert!(message.contains("Update AGENTS.md\n") && message.contains("1.3.0"), "{message}");
}

#[test]
fn a_pass_installs_an_overlay_that_only_removes_lines_unless_a_check_needs_them() {
    let world = World::with_task();
    world.write("repo/CLAUDE.md", "Be tidy.\n\nBe kind.\n");
    world.commit("repo", "Configure");
    let agent = "agent: {command: 'echo fixed > state.txt; grep -q tidy CLAUDE.md || touch mess'}";
    let suite = format!("{agent}{TASK}    checks: [{{name: tidy, command: test ! -e mess}}]\n");
    let apply = |pruned: &str| {
        world.sh("rm -rf out");
        world.write("overlay/CLAUDE.md", pruned);
        let rule = "--policy no-regression --quality-margin 70 --runs 3 --alpha 0.2";
        let ran = world.run(&suite, &format!("--candidate-overlay overlay {rule}")).exits(0);
        let applied = world.wfbench("apply out");
        assert_eq!(ran.stdout.contains("wfbench apply out"), applied.code == Some(0));
        applied
    };
    apply("Be kind.\n").exits(2).says("the check on tidy is shown to do worse");
    apply("Be tidy.\n").exits(0).says("Wfbench-Verdict: pass (within_margin)");
    assert_eq!(world.read("repo/CLAUDE.md"), "Be tidy.\n");
}
