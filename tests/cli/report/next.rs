//! The command that a report offers. Each test pastes that command into a shell.

use serde_json::{Value, json};

use super::report;
use crate::support::mock::{Mock, Reply, with_keys};
use crate::support::{FIX, Outcome, TASK, World, arms};

/// Solves a task only if `CLAUDE.md` asks for care.
const AGENT: &str = "runs: 1\nagent: {command: 'echo x > x; ! grep -q careful CLAUDE.md || echo fixed > state.txt'}\n";

/// Enough tasks for a promotion. The last one has this `setup`.
fn tasks(setup: &str) -> String {
    let more = (1..6).map(|n| format!("  - {{<<: *task, id: t{n}}}\n"));
    let first = TASK.replace("  - id:", "  - &task\n    id:");
    format!("{first}{}  - {{<<: *task, id: last, setup: {setup}}}\n", String::from_iter(more))
}

fn world() -> World {
    let world = World::with_task();
    world.write("repo/CLAUDE.md", "Be brief.\n");
    world.commit("repo", "Instruct");
    world.write("my overlay/CLAUDE.md", "Be brief.\nBe careful.\n");
    world
}

fn steps(world: &World, sweep: &str) -> Vec<Value> {
    report(world, sweep, "json").json()["answer"]["next"].as_array().unwrap().clone()
}

/// Runs a command in `dir`, as a shell that has `wfbench` on its path would.
fn paste(world: &World, dir: &str, command: &str) -> Outcome {
    let script = format!("wfbench() {{ \"$0\" \"$@\"; }}\n{command}");
    let mut shell = world.program("sh");
    shell.current_dir(world.path(dir)).args(["-c", &script, env!("CARGO_BIN_EXE_wfbench")]);
    Outcome::of(with_keys(&mut shell))
}

/// The line of the text report that starts with `program`.
#[track_caller]
fn offered<'a>(ran: &'a Outcome, program: &str) -> &'a str {
    let mut lines = ran.stdout.lines().map(str::trim);
    lines.find(|line| line.starts_with(program)).unwrap_or_else(|| panic!("{}", ran.stdout))
}

#[test]
fn an_arms_own_files_are_adopted_from_any_folder_and_nothing_is_lost() {
    let world = world();
    world.write("repo/AGENTS.md", "Old.\n");
    world.commit("repo", "Instruct more");
    world.write("my skill/run.sh", "true\n");
    world.sh("chmod +x 'my skill/run.sh'; ln -s run.sh 'my skill/link'");
    let arms = "arms:\n  baseline: {}\n  careful:\n    \
                files: {CLAUDE.md: my overlay/CLAUDE.md, docs/more/guide.md: my overlay/CLAUDE.md, \
                AGENTS.md: null, NOTES.md: null, tools/kit: my skill}";
    world.run(&format!("{AGENT}{arms}{}", tasks("'true'")), "").exits(0);
    let own = ["CLAUDE.md", "CLAUDE.md~", "AGENTS.md", "NOTES.md", "tools/kit/old.sh"];
    for file in own {
        world.write(format!("repo/{file}"), file);
    }
    world.write("my overlay/CLAUDE.md", "Not tested.\n");

    let step = &steps(&world, "out")[0];
    assert!(step["why"].as_str().unwrap().contains("Remove AGENTS.md, NOTES.md from"), "{step}");
    let command = step["command"].as_str().unwrap();
    assert!(world.read("out/report.md").contains(&format!("```sh\n{command}\n```")));
    paste(&world, "home", command).exits(0);
    for file in ["repo/CLAUDE.md", "repo/docs/more/guide.md"] {
        assert_eq!(world.read(file), "Be brief.\nBe careful.\n");
    }
    assert_eq!(world.sh("cd repo/tools/kit && ./link && ls"), "link\nrun.sh");
    assert!(!world.path("repo/AGENTS.md").exists() && !world.path("repo/NOTES.md").exists());
    let kept = ["CLAUDE.md~", "CLAUDE.md~.~1~", "AGENTS.md~", "NOTES.md~", "kit~/old.sh"];
    assert_eq!(kept.map(|file| world.read(format!("repo/{file}"))), own);
}

#[test]
fn a_winner_with_no_files_is_adopted_by_its_settings_and_has_no_estimate_without_a_model() {
    let world = world();
    let suite = arms(&[("old", "true"), ("new", FIX)]) + &tasks("'true'");
    world.run(&suite, "--runs 1 --max-budget-usd 1").exits(0);
    let why = "Give your agent the settings of new, which this report lists.";
    assert_eq!(steps(&world, "out"), [json!({"why": why, "command": null})]);

    let dry = "run --tasks suite.yaml --runs 2 --dry-run --max-budget-usd 1 --reuse-results out";
    let dry = world.wfbench(dry).exits(0).says("Estimate: none").says("Reused: 14 cells");
    dry.says("At most: $14.00").says("A larger sweep needs all fresh cells");
}

#[test]
fn a_task_that_nothing_solved_is_to_get_a_solution() {
    let world = world();
    world.run(&(arms(&[("old", "true"), ("new", ":")]) + TASK), "--runs 1").exits(0);
    let why = steps(&world, "out")[0]["why"].to_string();
    assert!(why.contains("add a `solution` to the 1 task without one"), "{why}");
}

#[test]
fn the_command_for_a_larger_sweep_has_a_cap_that_covers_its_quoted_cost() {
    let (world, mock) = (world(), Mock::script([Reply::call("shell", json!({"command": FIX}))]));
    let top = "agent: builtin\nmodel: claude-sonnet-4-6\nruns: 1\narms: {old: {}, new: {}}";
    world.write("suite.yaml", format!("{top}{TASK}"));
    let line = "run --tasks suite.yaml --max-total-usd 0.25 --out out";
    Outcome::of(mock.serve(&mut world.command(line))).exits(0);
    let json = report(&world, "out", "json").json();
    let quoted = json["verdicts"][0]["needs"]["cost_usd"].as_f64().unwrap();
    let command = json["answer"]["next"][0]["command"].as_str().unwrap();
    let (_, cap) = command.split_once(" --max-total-usd ").unwrap();
    assert!(quoted > 0.25 && cap.parse::<f64>().unwrap() >= quoted, "{quoted}: {command}");
}

#[test]
fn a_change_in_the_working_tree_is_adopted_by_committing_only_that_change() {
    let world = world();
    world.write("repo/AGENTS.md", "Old.\n");
    world.commit("repo", "Instruct more");
    world.sh("cp 'my overlay/CLAUDE.md' repo; git -C repo mv AGENTS.md GEMINI.md");
    world.write("repo/.claude/settings.json", "{}\n");
    world.write("repo/state.txt", "other work\n");
    let ran = world.run(&format!("{AGENT}{}", tasks("'true'")), "--compare HEAD").exits(0);

    paste(&world, "", offered(&ran, "git ")).exits(0);
    assert_eq!(world.sh("git -C repo status --short"), "M state.txt");
}

#[test]
fn a_mended_setup_is_run_anew_and_only_a_confirmed_overlay_is_offered_for_apply() {
    let world = world();
    let flags = "--candidate-overlay 'my overlay'";
    let broken = world.run(&format!("{AGENT}{}", tasks("exit 7")), flags).exits(1);
    assert!(!format!("{broken:?}{}", world.read("out/report.md")).contains("wfbench resume"));
    let broken =
        broken.says("Task last could not be prepared (").says("status 7). Mend that in suite.yaml");
    assert!(world.read("out/report.md").contains("you pay for their cells again"));
    let broken = broken.says("The verdict leaves out 1 task that no arm could run: last.");

    world.write("suite.yaml", format!("{AGENT}{}", tasks("'true'")));
    let mended = paste(&world, "", offered(&broken, "wfbench run")).exits(0);
    let mended =
        mended.says("Took over 12 of the 14 cells").says("Promote candidate over baseline:");
    let apply = offered(&mended, "wfbench apply");

    // Other runs on top of results that were already seen.
    let line = format!("run --tasks suite.yaml --out more {flags} --alpha 0.1 --reuse-results out");
    let explored = world.wfbench(&line).exits(0).says("once a new sweep confirms this");
    let saved = world.read("more/report.md") + &world.read("more/report.html");
    assert!(!format!("{}{saved}", explored.stdout).contains("wfbench apply"));
    let confirm = offered(&explored, "wfbench run");
    assert_eq!(confirm, format!("wfbench run --tasks suite.yaml {flags} --alpha 0.1"));

    paste(&world, "", apply).exits(0);
    assert_eq!(world.read("repo/CLAUDE.md"), "Be brief.\nBe careful.\n");
}

#[test]
fn a_sweep_at_its_cap_is_finished_by_the_higher_cap_that_its_report_gives() {
    let (world, mock) = (world(), Mock::script([Reply::call("shell", json!({"command": FIX}))]));
    let top = "agent: builtin\nmodel: claude-sonnet-4-6\nruns: 1\n";
    world.write("suite.yaml", format!("{top}{TASK}"));
    Outcome::of(mock.serve(&mut world.command("run --tasks suite.yaml --out one"))).exits(0);
    let cap = 2.5 * world.rows("one")[0]["cost_usd"].as_f64().unwrap();

    let line = format!("run --tasks suite.yaml --out 'my sweep' --runs 6 --max-total-usd {cap}");
    let stopped = Outcome::of(mock.serve(&mut world.command(&line))).exits(1);
    let stopped = stopped.says("The sweep stopped at its cap of $");
    assert!(!stopped.stdout.contains("budget"), "{}", stopped.stdout);

    paste(&world, "", offered(&stopped, "wfbench resume")).exits(0);
    assert_eq!(world.rows("my sweep").len(), 6);
    assert_eq!(steps(&world, "'my sweep'"), [Value::Null; 0]);
}
