//! `--compare`: the arms differ only in what was edited, and in all of that.

use serde_json::json;

use crate::support::mock::Mock;
use crate::support::{FIX, Outcome, TASK, World, suite_of};

fn world(files: &[(&str, &str)]) -> World {
    let world = World::with_task();
    for (path, text) in files {
        world.write(format!("repo/{path}"), text);
    }
    world.commit("repo", "Configure");
    world
}

/// Each arm's patch, once both are known to have solved the task.
fn patches(world: &World, agent: &str, more: &[&str], flags: &str) -> [String; 2] {
    world.sh("rm -rf out");
    world.run(&suite_of(agent, more), &format!("--compare HEAD {flags}")).exits(0);
    ["baseline", "worktree"].map(|arm| {
        let row = world.row(arm);
        assert_eq!(row["resolved"], true, "{row:#}");
        world.artifact(&row, "patch")
    })
}

#[test]
fn the_users_own_autocrlf_does_not_break_an_untouched_hook() {
    let world = world(&[("CLAUDE.md", "Be brief.\n"), (".claude/fix.sh", &format!("{FIX}\n"))]);
    world.sh(r"git config --global core.autocrlf true; cd repo; rm -r .claude; git checkout -q .
        grep -q $(printf '\r') .claude/fix.sh; printf 'Be very brief.\r\n' > CLAUDE.md");
    patches(
        &world,
        "sh .claude/fix.sh; test $(tr -d '\\r' < CLAUDE.md | wc -c) = $(wc -c < CLAUDE.md)",
        &[],
        "",
    );
}

#[test]
fn renaming_a_folder_gives_one_patch_whatever_an_arm_edited_added_or_removed_in_it() {
    let world = world(&[
        ("web/app.py", "app\n"),
        ("web/CLAUDE.md", "Be brief.\n"),
        ("web/ui/GEMINI.md", "Be kind.\n"),
    ]);
    world.sh("cd repo/web; echo Be very brief. > CLAUDE.md; rm -r ui; mkdir .claude
        echo New. | tee .claude/CLAUDE.md > AGENTS.md");
    for backend in ["layers", "copy"] {
        let verify = ["verify: test ! -e web -a -f site/ui/GEMINI.md"];
        let flags = format!("--workspace {backend}");
        let [baseline, worktree] = patches(&world, &format!("{FIX}; mv web site"), &verify, &flags);
        assert_eq!(baseline, worktree);
    }
}

#[test]
fn an_edit_to_a_file_that_an_arm_changed_is_graded_without_the_arms_change() {
    let page = |first| format!("{first}\n\n\n\n\n\nlimit: 1\n");
    let world = world(&[
        ("CLAUDE.md", "@docs/style.md\n"),
        ("docs/style.md", &page("Old.")),
        (".claude/settings.json", "{}\n"),
    ]);
    world.write("repo/docs/style.md", page("New."));
    world.write("repo/.claude/settings.json", "{ }\n");
    let agent = format!("sed -i s/1/2/ docs/style.md && touch .claude/settings.json && {FIX}");
    let [baseline, worktree] = patches(&world, &agent, &["verify: grep -q 2 docs/style.md"], "");
    assert_eq!(baseline, worktree);
}

#[test]
fn an_old_task_gets_none_of_todays_source_and_what_its_agent_writes_there_is_graded() {
    let world = world(&[("CLAUDE.md", "Be brief.\n")]);
    world.sh("cd repo; mkdir docs; echo today | tee calc.py > docs/calc.md");
    world.commit("repo", "Add calc");
    world.write("repo/CLAUDE.md", "Write as in @calc.py and @docs/calc.md\n");
    let agent = format!(
        "test ! -e calc.py && mkdir -p docs && echo mine | tee calc.py > docs/calc.md && {FIX}"
    );
    let more = ["ref: HEAD~1", "verify: grep -q mine calc.py && grep -q mine docs/calc.md"];
    let [baseline, worktree] = patches(&world, &agent, &more, "");
    assert_eq!(baseline, worktree);
}

fn hook(command: &str) -> String {
    json!({"hooks": {"Stop": [{"hooks": [{"command": command}]}]}}).to_string()
}

#[test]
fn a_hooks_script_is_lent_to_an_old_task_unless_the_task_is_to_write_it() {
    let world = world(&[("CLAUDE.md", "Be brief.\n")]);
    world.write("repo/.claude/settings.json", hook("sh tools/lint.sh"));
    world.write("repo/tools/lint.sh", "true\n");
    world.commit("repo", "Lint");
    world.write("repo/CLAUDE.md", "Be very brief.\n");
    patches(&world, &format!("test -e tools/lint.sh && {FIX}"), &["ref: HEAD~1"], "");

    let suite = suite_of(&format!("test ! -e tools/lint.sh && {FIX}"), &["ref: HEAD~1"]);
    world.sh("rm -r out");
    world.run(&suite.replace("Make the", "Add lint.sh. Make the"), "--compare HEAD").exits(0);
    assert!(world.rows("out").iter().all(|row| row["resolved"] == true));
}

#[test]
fn a_part_of_the_change_that_no_agent_would_get_is_refused_by_name() {
    let world = world(&[
        ("CLAUDE.md", "@package.json @rules.yaml @../always.md\n"),
        ("package.json", "{}\n"),
        ("rules.yaml", "old\n"),
        ("tools/lint.sh", "old\n"),
        (".claude/settings.json", &hook("tools/lint.sh")),
    ]);
    world.sh("touch always.md shared.md");
    world.write("suite.yaml", suite_of(FIX, &[]));
    let after = |edit: &str| {
        world.sh(&format!(
            "cd repo; git checkout -q .; git clean -qfd; echo More. >> CLAUDE.md; {edit}"
        ));
        world.wfbench("run --tasks suite.yaml --compare HEAD --dry-run")
    };
    for (edit, words) in [
        ("echo new > rules.yaml", "CLAUDE.md names rules.yaml, which is edited"),
        ("echo new > tools/lint.sh", "names tools/lint.sh, which is edited"),
        ("echo @more.yaml >> CLAUDE.md; touch more.yaml", "names more.yaml, which is new"),
        ("echo @../shared.md >> CLAUDE.md", "shared.md, which is new"),
    ] {
        after(edit).exits(2).says("change-incomplete").says(words);
    }
    after("echo '{ }' > package.json").exits(0);
    world.write("suite.yaml", format!("config_paths: [rules.yaml]\n{}", suite_of(FIX, &[])));
    after("echo new > rules.yaml").exits(0).says("changed rules.yaml");
}

/// Compares the working tree with HEAD under the `builtin` agent, and counts the requests.
fn compare(world: &World) -> (Outcome, usize) {
    let mock = Mock::script([]);
    world.sh("rm -rf out");
    world.write("suite.yaml", format!("agent: builtin\nmodel: claude-sonnet-4-6\nruns: 2{TASK}"));
    let mut command = world.command("run --tasks suite.yaml --out out --compare HEAD");
    (Outcome::of(mock.serve(&mut command)), mock.requests().len())
}

#[test]
fn a_change_to_another_agents_files_alone_is_refused_and_beside_a_real_change_is_not() {
    let world = world(&[("CLAUDE.md", "Be brief.\n")]);
    world.write("repo/.codex/config.toml", "");
    world.write("repo/web/GEMINI.md", "Be kind.\n");
    world.write("repo/.codex/skills/review/SKILL.md", "Look at the change twice.\n");
    let (refusal, requests) = compare(&world);
    refusal.exits(2).says("change-not-delivered").says(".codex/config.toml").says("web/GEMINI.md");
    assert_eq!(requests, 0);

    world.write("repo/CLAUDE.md", "Be brief, and review your work.\n");
    compare(&world).0.exits(0);
    world.write("repo/CLAUDE.md", "Be brief, and use the review skill.\n");
    compare(&world).0.exits(2).says("skill:review in .codex/skills/review");
}

#[test]
fn lines_that_another_file_delivers_do_not_vouch_for_a_file_that_is_not_read() {
    let text = "Always run the tests first.\nNever touch the lock file.\n";
    let world = world(&[("CLAUDE.md", text), ("GEMINI.md", text)]);
    world.write("repo/GEMINI.md", "Always run the tests first.\n");
    let (stop, requests) = compare(&world);
    stop.exits(2).says("arm worktree: GEMINI.md would never reach the model");
    assert_eq!(requests, 0);
}

#[test]
fn a_new_server_that_does_not_start_stops_the_sweep() {
    let world = world(&[]);
    world.write("repo/.mcp.json", r#"{"mcpServers": {"docs": {"command": "false"}}}"#);
    compare(&world).0.exits(2).says("arm worktree: the MCP server docs did not start");
}

#[test]
fn a_skill_that_the_suite_removes_from_both_arms_is_no_difference() {
    let world = world(&[("CLAUDE.md", "Be brief.\n")]);
    world.write("repo/.claude/skills/mine/SKILL.md", "Only mine.\n");
    let suite = format!("files: {{.claude/skills/mine: null}}\n{}", suite_of(FIX, &[]));
    world.run(&suite, "--compare HEAD --dry-run").exits(0).says("the same files as baseline");
    world.run(&suite, "--compare HEAD").exits(2).says("the arms are equal");
}

#[test]
fn a_sweep_whose_change_never_arrived_gets_no_verdict_though_every_cell_ran() {
    let world = world(&[("CLAUDE.md", "Read GEMINI.md.\n"), ("GEMINI.md", "Be brief, always.\n")]);
    world.write("repo/GEMINI.md", "Always run the tests first.\n");
    world.write("suite.yaml", format!("agent: builtin\nmodel: claude-sonnet-4-6{TASK}"));
    let mock = Mock::script([]);
    let mut command = world.command("run --tasks suite.yaml --out out --compare HEAD");
    let ran = Outcome::of(mock.serve(&mut command)).exits(1).says("No verdict");
    assert!(!format!("{ran:?}{}", world.read("out/report.md")).contains("wfbench resume"));
    ran.says("start a new sweep");
    assert_eq!(world.rows("out").len(), 2);
    for policy in ["general", "tested", "no-regression", "thresholds"] {
        let gate = world.wfbench(&format!("gate out --policy {policy}"));
        gate.exits(4).says("a change never reached the model");
    }
}

#[test]
fn hiding_a_part_of_the_change_is_refused() {
    let world = world(&[("CLAUDE.md", "Follow @docs/style.md\n"), ("docs/style.md", "Old.\n")]);
    let suite = suite_of(FIX, &["hide: [docs]"]);
    world.write("repo/CLAUDE.md", "Always follow @docs/style.md\n");
    world.run(&suite, "--compare HEAD --dry-run").exits(0);
    world.write("repo/docs/style.md", "New.\n");
    world.run(&suite, "--compare HEAD").exits(2).says("docs/style.md is part of the change");
}
