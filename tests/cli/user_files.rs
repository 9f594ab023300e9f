//! `apply`, `evolve` and `mine` never lose what the user wrote.

use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{FIX, Outcome, TASK, World};

const OBEDIENT: &str = "touch tried; ! grep -qs Fix CLAUDE.md || echo fixed > state.txt";
const PROPOSER: &str = "echo Fix. >> config/CLAUDE.md; echo Why. > proposal.md";
const EVOLVE: &str = "evolve --tasks suite.yaml --out out --policy tested --runs 4 --workers 2";

fn task(id: &str, repo: &str, rev: &str) -> Value {
    json!({"id": id, "repo": repo, "ref": rev, "prompt": "Fix.", "oracle": {"command": "grep -q fixed state.txt"}})
}

/// `settings` are added to a suite that has one task to learn from and one to hold out.
fn instructed(mut settings: Value) -> World {
    let world = World::with_task();
    world.write("repo/CLAUDE.md", "Be brief.\n");
    world.commit("repo", "Instruct");
    let defaults = json!({
        "agent": {"command": OBEDIENT}, "config_from": "worktree",
        "tasks": [task("seen", "repo", "HEAD"), task("unseen", "repo", "HEAD")],
    });
    for (key, value) in defaults.as_object().unwrap() {
        settings.as_object_mut().unwrap().entry(key).or_insert(value.clone());
    }
    world.write("suite.yaml", settings.to_string());
    world
}

fn evolve(world: &World, flags: &str) -> Outcome {
    world.wfbench(&format!("{EVOLVE} --holdout unseen --proposer-command '{PROPOSER}' {flags}"))
}

#[test]
fn an_edit_made_while_the_proposer_works_is_never_overwritten() {
    let world = instructed(json!({"sandbox": {"mounts": ["signals"]}}));
    let wait = world.write("signals/wait", "");
    let proposer = format!("while [ -e {} ]; do sleep .05; done; {PROPOSER}", wait.display());
    let line = format!("{EVOLVE} --holdout unseen --proposer-command '{proposer}'");
    let mut command = world.command(&format!("{line} --apply"));
    let mut evolution = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    while !world.path("out/gen-1/propose/sweep.json").exists() {
        assert!(evolution.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(10));
    }
    world.write("repo/CLAUDE.md", "Be brief.\nMy own rule.\n");
    std::fs::remove_file(wait).unwrap();
    Outcome::from(evolution.wait_with_output().unwrap())
        .exits(2)
        .says("another version of CLAUDE.md");
    assert!(!world.path("out/gen-1/screen").exists());

    world.wfbench(&line).exits(0).says("Generation 1 is promoted");
    world.wfbench("apply out/gen-1/confirm").exits(2).says("another version of CLAUDE.md");
    assert_eq!(world.read("repo/CLAUDE.md"), "Be brief.\nMy own rule.\n");
}

#[test]
fn an_evolution_that_could_not_install_its_result_spends_nothing() {
    let two_repositories = json!([task("seen", "other", "HEAD"), task("unseen", "repo", "HEAD")]);
    for (settings, cause) in [
        (json!({"files": {"CLAUDE.md": "other/CLAUDE.md"}}), "no longer holds the bytes"),
        (json!({"config_from": "task"}), "no longer holds the bytes"),
        (json!({"tasks": two_repositories}), "another version of CLAUDE.md"),
        (json!({"script": "script.json"}), "scripted model"),
    ] {
        let world = instructed(settings);
        world.write("other/state.txt", "broken\n");
        world.write("other/CLAUDE.md", "Other rules.\n");
        world.commit("other", "Start");
        world.write("script.json", r#"{"conversations": [{"turns": [{"say": "Done."}]}]}"#);
        world.write("repo/CLAUDE.md", "Not committed yet.\n");
        evolve(&world, "--apply").exits(2).says(cause).says("leave --apply out");
        assert!(!world.path("out").exists());
    }
}

#[test]
fn a_finished_evolution_can_be_repeated_after_its_install() {
    let world = instructed(json!({"config_from": "task"}));
    evolve(&world, "--apply").exits(0).says("Installed in");
    evolve(&world, "--apply").exits(0).says("already installed");
    assert_eq!(world.read("repo/CLAUDE.md"), "Be brief.\nFix.\n");
}

#[test]
fn the_newest_tasks_are_held_out_and_a_begun_evolution_keeps_its_split() {
    let world = World::with_task();
    let tasks = ["c", "a", "d", "b"].map(|id| task(id, "repo", &world.commit("repo", id)));
    let [first, second, third, fourth] = tasks;
    let suite = json!({"agent": {"command": OBEDIENT}, "tasks": [third, first, fourth, second]});
    world.write("suite.yaml", suite.to_string());
    let line = format!("{EVOLVE} --proposer-command false");
    world.wfbench(&line).exits(0).says("Held out: b, d");
    world.sh("rm -r out");
    world.wfbench(&format!("{line} --holdout a c")).exits(0);
    world.wfbench(&line).exits(0).says("Held out: a, c");
}

#[test]
fn a_script_is_installed_with_the_mode_that_it_was_tested_with_and_markdown_keeps_its_own() {
    let world = World::with_task();
    for file in ["hook.sh", "same.sh", "retired.sh", "CLAUDE.md"] {
        world.write(format!("repo/{file}"), "exit 1\n");
        world.write(format!("overlay/{file}"), if file == "same.sh" { "exit 1\n" } else { FIX });
    }
    world.sh("cd repo; chmod 640 hook.sh same.sh; chmod 750 retired.sh CLAUDE.md");
    world.sh("chmod +x overlay/hook.sh overlay/same.sh");
    world.commit("repo", "Hooks");
    let suite = "overlay: {allow: ['*.sh']}\nagent: {command: ./hook.sh || touch tried}";
    world
        .run(&format!("{suite}{TASK}"), "--candidate-overlay overlay --policy tested --runs 4")
        .exits(0);
    world.wfbench("apply out --dry-run").exits(0).says("old mode 100644\nnew mode 100755");
    world.wfbench("apply out").exits(0);
    let modes = world.sh("cd repo; stat -c %a hook.sh same.sh retired.sh CLAUDE.md");
    assert_eq!(modes, "750\n750\n640\n750");
}

#[test]
fn a_file_in_the_place_of_an_overlays_folder_is_refused_with_no_litter() {
    let world = instructed(json!({}));
    world.write("overlay/CLAUDE.md", "Fix.\n");
    world.write("overlay/.clinerules/style.md", "Be brief.\n");
    let run = "run --tasks suite.yaml --candidate-overlay overlay --policy tested --runs 3";
    world.wfbench(&format!("{run} --out out")).exits(0);
    world.write("repo/.clinerules", "Be brief.\n");
    world.commit("repo", "Rules");
    world.wfbench("apply out").exits(2).says("needs a folder where the file .clinerules is");
    assert_eq!(world.sh("git -C repo status --porcelain"), "");
    world.wfbench(&format!("{run} --out new")).exits(2).says(".clinerules is a file");
}
