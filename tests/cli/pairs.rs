//! `--compare` on several arms: one gate for every agent.

use serde_json::json;

use crate::support::mock::{Mock, with_keys};
use crate::support::{FIX, Outcome, TASK, World, arms};

#[test]
fn a_change_that_harms_one_agent_fails_the_gate_for_all_and_ends_the_sweep() {
    let world = World::with_task();
    world.write("repo/AGENTS.md", "Be careful.\n");
    world.commit("repo", "Configure");
    world.write("repo/AGENTS.md", "Be quick.\n");
    let touchy = format!("! grep -q careful AGENTS.md || {FIX}");
    let suite = arms(&[("steady", FIX), ("touchy", &touchy)]) + TASK;
    let flags = "--compare HEAD --policy no-regression --runs 5 --stop-early --alpha 0.25";
    world.run(&suite, &format!("{flags} --dry-run")).exits(0).says("All 2 pairs must pass");
    world.run(&suite, "--compare HEAD --candidate-overlay x").exits(2).says("name one arm");
    world.write("idea/AGENTS.md", "Be brief.\n");
    let overlaid = world.run(&suite, "--candidate-overlay idea --dry-run");
    overlaid.exits(0).says("The overlay is not tested on touchy,");
    let each = "--arms steady,touchy,candidate_steady,candidate_touchy";
    let overlaid = world.run(&suite, &format!("--candidate-overlay idea --dry-run {each}"));
    assert!(!overlaid.exits(0).says("1 × 4 ×").stdout.contains("not tested on"));

    let ran = world.run(&suite, flags).exits(0).says("stopped early").says("Each agent");
    let opening = ran.stdout.lines().next().unwrap();
    assert!(opening.starts_with("Reject the change (on these tasks only; after"), "{opening}");
    assert!(opening.ends_with("; touchy does worse (solve rate 100% to 0%)."), "{opening}");
    for format in ["md", "html", "json", "junit"] {
        world.wfbench(&format!("report out --format {format}")).exits(0).says(opening);
    }
    let page = world.read("out/report.html");
    for said in ["steady.worktree changes the", "touchy.worktree changes the", "whether steady"] {
        assert!(page.contains(said), "{said}");
    }
    world.wfbench("gate out").exits(3).says("Decision on the change: keep_incumbent");
    world.wfbench("gate out --candidate steady.worktree").exits(4).says("With every pair: Reject");
    let across = "gate out --incumbent steady.baseline --candidate touchy.worktree";
    world.wfbench(across).exits(3).says("Keep steady.baseline").says("exploratory");

    // A recheck of the sweep that stopped early plans every run, and says whom it leaves out.
    let recheck = world.wfbench("recheck out --arms steady --dry-run").exits(0);
    recheck.says("10 cells").says("steady.worktree against steady.baseline");
    world.wfbench("recheck out --arms steady --runs 1 --out some").exits(0);
    let report = world.wfbench("report some --format md").exits(0);
    let report = report.says("leaves out touchy.worktree, whose last finding was");
    assert!(!report.stdout.contains("did not reach its end"));
    world.wfbench("gate some").exits(4).says("leaving out touchy.worktree)");

    world.wfbench("regrade out --tasks suite.yaml --out again").exits(0).says("Reject the change");
    world.wfbench("audit again").exits(0);
    world.sh("cp out/results.jsonl bare.jsonl");
    let gate = world.wfbench("gate bare.jsonl --policy no-regression --alpha 0.25 --json").exits(3);
    let pair = &gate.json()["verdicts"][1];
    assert_eq!([&pair["pair"], &pair["incumbent"]["arm"]], ["touchy", "touchy.baseline"]);
}

#[test]
fn an_agent_is_spared_only_if_nothing_could_lead_it_to_a_changed_file() {
    let world = World::with_task();
    let arms =
        "arms: {claude: {agent: claude-code}, codex: {agent: codex}, open: {agent: opencode}}";
    world.write("suite.yaml", format!("model: claude-sonnet-4-6\n{arms}{TASK}"));
    world.sh("cd repo; mkdir -p .claude/skills/x .agents .codex docs web
        echo Mine. | tee CLAUDE.md AGENTS.md .claude/skills/x/SKILL.md > docs/guide.md");
    let start = world.commit("repo", "Configure");
    for (before, changed, spared) in [
        ("", "CLAUDE.md", "codex open"),
        ("", "AGENTS.md", "claude"),
        ("", "web/AGENTS.md", ""),
        ("", ".claude/skills/x/SKILL.md", "codex"),
        ("", "GEMINI.md", ""),
        ("rm CLAUDE.md", "AGENTS.md", ""),
        ("ln -sf AGENTS.md CLAUDE.md", "AGENTS.md", ""),
        ("echo @docs/guide.md > CLAUDE.md", "docs/guide.md", ""),
        (
            "echo See docs/guide.md. > AGENTS.md; echo Obey claude.md > docs/guide.md",
            "CLAUDE.md",
            "",
        ),
        ("echo 'names = [\"CLAUDE.md\"]' > .codex/config.toml", "CLAUDE.md", "open"),
        (
            "mkdir .claude/rules; echo x > .claude/rules/style.md; echo Obey style.md > AGENTS.md",
            ".claude/rules/style.md",
            "",
        ),
        ("ln -s .claude/skills all; ln -s ../all .agents/skills", ".claude/skills/x/SKILL.md", ""),
    ] {
        world.sh(&format!(
            "cd repo; git reset -q --hard {start}; git clean -qf; touch n; {before}
            git add -A; git -c user.name=a -c user.email=a@b commit -qm Before; echo More. >> {changed}"
        ));
        let plan = world.wfbench("run --tasks suite.yaml --compare HEAD --dry-run").exits(0).stdout;
        let found = plan.lines().filter_map(|line| Some(line.trim().split_once(": not run")?.0));
        assert_eq!(Vec::from_iter(found).join(" "), spared, "{before}; {changed}");
    }
}

#[test]
fn a_spared_agent_needs_no_install_and_each_part_of_a_change_needs_only_one_reader() {
    let world = World::with_task();
    world.write("repo/CLAUDE.md", "Be brief in all that you say.\n");
    let arms =
        "arms:\n  own: {agent: builtin}\n  absent: {agent: {name: gemini, path: /bin/false}}";
    let run = |arms: &str, flags: &str| {
        world.write("suite.yaml", format!("model: claude-sonnet-4-6\n{arms}{TASK}"));
        let mut command = world.command(&format!("run --tasks suite.yaml --compare HEAD {flags}"));
        Outcome::of(Mock::script([]).serve(&mut command))
    };
    run(arms, "--out out").exits(0).says("absent was not run, since it reads none of the changed");
    assert_eq!(world.rows("out").len(), 2);
    assert_eq!(world.wfbench("gate out --json").json()["unaffected"], json!(["absent"]));
    world.wfbench("resume out").exits(0).says("absent was not run");
    run(arms, "--out all --no-delivery-check").exits(2).says("gemini --version");

    // The built-in agent reads no GEMINI.md, which alone would end its sweep.
    world.sh("cd repo; mv CLAUDE.md GEMINI.md; mkdir .claude; echo {} > .claude/settings.json");
    let arms = "arms: {own: {agent: builtin}, other: {agent: {command: cat GEMINI.md}}}";
    run(arms, "--out alone --arms own").exits(2).says("GEMINI.md would never reach the model");
    run(arms, "--out forced --arms own --no-delivery-check").exits(0);
    let recheck = Outcome::of(with_keys(&mut world.command("recheck forced --out again")));
    recheck.exits(2).says("GEMINI.md would never reach the model");
    run(arms, "--out both").exits(0).says("arm own.worktree: GEMINI.md never reached the model");
}
