//! Locks and drift.

use crate::support::{FIX, World, suite_of};

const RUN: &str = "run --tasks suite.yaml --pins tasks.lock --out out";

fn pinned() -> (World, String) {
    let world = World::with_task();
    world.write("repo/data", "one");
    world.write("repo/vendor/lib", "one");
    let suite = suite_of(
        FIX,
        &[
            "ref: main",
            "sandbox_copy: [data]",
            "sandbox_dependencies: [{source: vendor, target: vendor}]",
        ],
    );
    world.write("suite.yaml", &suite);
    world.wfbench("pin --tasks suite.yaml --out tasks.lock").exits(0);
    (world, suite)
}

#[test]
fn a_moved_branch_and_a_moved_checkout_are_not_drift() {
    let (world, _) = pinned();
    let commit = world.sh("git -C repo rev-parse HEAD");
    assert!(!world.read("tasks.lock").contains('/'));
    world.sh("echo fixed > repo/state.txt; git -C repo commit -qam Fix; mkdir moved; cp -r repo oracles suite.yaml moved; rm -r repo cache");

    world.wfbench("run --tasks moved/suite.yaml --pins tasks.lock --out out").exits(0);
    let row = world.row("baseline");
    assert!(
        row["resolved"] == true
            && row["task_base_sha"] == commit
            && row["binding_digest"].is_string()
    );
}

#[test]
fn drift_names_each_field_and_the_command_that_pins_again() {
    let (world, suite) = pinned();
    let edited = suite
        .replace("Make the", "Get the")
        .replace("ref: main", "ref: HEAD")
        .replace("command: sh", "command: bash");
    world.write("suite.yaml", edited + "    class: bug\n    setup: 'true'\n    verify: 'true'\n    hide: [x]\n    expensive: true\n");
    for path in ["repo/data", "repo/vendor/lib", "oracles/check.sh"] {
        world.write(path, "two");
    }
    world.wfbench(&format!("{RUN} --include-expensive")).exits(2).says(
        "task binding definition drifted for fix: class, expensive, hide, oracle.command, oracle.files, prompt, ref, \
         sandbox_copy (content), sandbox_dependencies (content), setup, verify changed",
    ).says("wfbench pin --tasks").says("--out tasks.lock");
    assert!(!world.path("out").exists());
}

#[test]
fn a_missing_task_an_extra_task_and_a_bad_commit_have_errors_of_their_own() {
    let (world, suite) = pinned();
    world.write("suite.yaml", suite.replace("id: fix", "id: renamed"));
    world
        .wfbench(RUN)
        .exits(2)
        .says("error[task-not-pinned]: task renamed")
        .says("error[pin-without-task]");

    world.write("suite.yaml", &suite);
    let (lock, commit) = (world.read("tasks.lock"), world.sh("git -C repo rev-parse HEAD"));
    for bad in ["main".to_owned(), "0".repeat(40), world.sh("git -C repo rev-parse HEAD^{tree}")] {
        world.write("tasks.lock", lock.replace(&commit, &bad));
        world.wfbench(RUN).exits(2).says("error[ref-not-a-commit]");
    }
    world.write("suite.yaml", suite.replace("ref: main", "ref: 'HEAD:state.txt'"));
    world.wfbench("pin --tasks suite.yaml --out other.lock").exits(2).says("is not a commit");
}

#[test]
fn an_unreadable_asset_is_a_failed_preparation_and_not_drift() {
    let (world, _) = pinned();
    world.sh("rm repo/data");
    world.wfbench(RUN).exits(1).says("task asset snapshot preparation failed");
    assert_eq!(world.row("baseline")["error_kind"], "infra-error");
}
