//! The suites in `examples/`.

use std::fs;

use crate::support::mock::with_keys;
use crate::support::{Outcome, World, tools};

/// A checkout that holds the examples as they are now, committed or not.
fn checkout() -> World {
    let world = World::new();
    world.sh(&format!("mkdir repo; cp -R '{}/examples' repo", env!("CARGO_MANIFEST_DIR")));
    world.commit("repo", "Start");
    world
}

#[test]
fn every_example_loads_is_fair_and_is_listed() {
    let world = checkout();
    let files = fs::read_dir(world.path("repo/examples/suites")).unwrap();
    let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    let suites: Vec<_> = names.filter(|name| name.ends_with(".yaml")).collect();
    assert!(suites.len() >= 10);
    let agents = tools::path("agents/node_modules/.bin");
    let path = format!("{}:{}", agents.display(), world.sh("echo $PATH"));
    for name in suites {
        let suite = format!("--tasks repo/examples/suites/{name}");
        let mut dry_run = world.command(&format!("run {suite} --dry-run"));
        Outcome::of(with_keys(&mut dry_run).env("PATH", &path)).exits(0);
        assert_eq!(
            world.wfbench(&format!("check {suite} --json")).exits(0).json()[0]["status"],
            "ok"
        );
        assert!(world.read("repo/examples/README.md").contains(&format!("(suites/{name})")));
    }
}

#[test]
fn the_example_of_rules_has_a_check_for_each_section_and_the_evals_import_whole() {
    let world = checkout();
    let suites = "repo/examples/suites";
    let mut ablate =
        world.command(&format!("ablate {suites}/rules.md --tasks {suites}/rules.yaml --dry-run"));
    let agents = tools::path("agents/node_modules/.bin");
    ablate.env("PATH", format!("{}:{}", agents.display(), world.sh("echo $PATH")));
    let planned = Outcome::of(with_keys(&mut ablate)).exits(0).stdout;
    assert_eq!(planned.matches("(checked on 12 tasks)").count(), 4, "{planned}");

    let import = format!("import skill-evals {suites}/skills/reproduce-first");
    world.wfbench(&import).exits(0).says("with 2 tasks");
    assert_eq!(world.sh("ls wfbench"), "suite.yaml");
}

#[test]
fn the_examples_that_need_no_key_tell_their_arms_apart() {
    for (name, loser, winner) in [("command", "idle", "fixer"), ("scripted", "baseline", "guided")]
    {
        let world = checkout();
        world.wfbench(&format!("run --tasks repo/examples/suites/{name}.yaml --out out")).exits(0);
        assert_eq!(world.row(loser)["resolved"], false);
        assert_eq!(world.row(winner)["resolved"], true);
    }
}
