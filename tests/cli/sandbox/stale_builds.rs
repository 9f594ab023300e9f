//! Build tools trust mtimes. Whatever an agent does to them, the code that is graded is its own.

use super::{Backend, Way, arms, assert_ends, each_of, each_way};
use crate::support::World;

/// Edits a file with `sed`, and gives it back its mtime.
fn quiet_edit(file: &str, expression: &str) -> String {
    format!("touch -r {file} /tmp/time; sed -i '{expression}' {file}; touch -r /tmp/time {file}")
}

#[test]
fn cargo_compiles_every_patch_and_hidden_test_and_nothing_that_is_unchanged() {
    let ways = [Backend::Layers, Backend::Copy].map(|backend| Way { backend, as_user: false });
    each_of(&ways, |way| {
        let world = World::new();
        world.write(
            "repo/Cargo.toml",
            "[package]\nname = 'sums'\nedition = '2021'\n[profile.dev]\ndebug = false\n",
        );
        world.write("repo/src/lib.rs", "pub fn one() -> u8 { 1 }\npub fn two() -> u8 { 3 }\n");
        world.write("repo/tests/it.rs", "#[test] fn one() { assert_eq!(sums::one(), 1) }\n");
        world.write("repo/.gitignore", "target\nCargo.lock\n");
        world.commit("repo", "Start");
        world.write("oracles/it.rs", "#[test] fn two() { assert_eq!(sums::two(), 2) }\n");
        world.sh("touch -d 1999-01-01 oracles/it.rs");
        let task = "
tasks:
  - id: two
    repo: repo
    prompt: Make two be two.
    setup: cargo test --offline --test it --no-run
    verify: cargo test --offline --test it
    oracle:
      command: cargo test --offline --test it
      into: workspace
      files: [{source: it.rs, target: tests/it.rs}]
";
        let builds = "cargo test --offline --test it --no-run -v 2>&1 | grep -o Fresh >note.txt";
        let arms = arms(&[
            ("fixes", &quiet_edit("src/lib.rs", "s/3/2/")),
            ("breaks", &quiet_edit("src/lib.rs", "s/1/0/")),
            ("builds", builds),
        ]);
        way.run(&world, &(arms + task), "").exits(0);
        assert_ends(&world, "fixes", "resolved");
        assert_eq!(world.row("breaks")["authored_tests_passed"], false);
        let row = assert_ends(&world, "builds", "oracle-failed");
        assert!(world.artifact(&row, "patch").contains("+Fresh"));
    });
}

#[test]
fn python_runs_an_edit_of_the_same_size_and_mtime() {
    each_way(|way| {
        let world = World::new();
        world.write("repo/sums.py", "two = 3\n");
        world.write("repo/check.py", "from sums import *;1/(two==3)\n");
        world.commit("repo", "Start");
        // As long as the file that it replaces, whose bytecode `setup` leaves behind.
        world.write("oracles/check.py", "from sums import *;1/(two==2)\n");
        let task = "
tasks:
  - id: two
    repo: repo
    prompt: Make two be two.
    setup: python3 -m compileall -q .
    oracle:
      command: python3 -c 'import check'
      into: workspace
      files: [{source: check.py, target: check.py}]
";
        let arms =
            arms(&[("fixes", &quiet_edit("sums.py", "s/3/2/")), ("idles", "echo >note.txt")]);
        way.run(&world, &(arms + task), "").exits(0);
        assert_ends(&world, "fixes", "resolved");
        assert_ends(&world, "idles", "oracle-failed");
    });
}

#[test]
fn a_task_never_runs_what_was_built_from_another_commit() {
    each_way(|way| {
        let world = World::new();
        world.write("repo/Makefile", "built: source\n\tcp source built\n");
        world.write("repo/.gitignore", "built\n");
        let mut tasks = String::from("tasks:\n");
        for (version, wanted) in [("2", "3"), ("1", "2")] {
            world.write("repo/source", format!("{version}\n"));
            let commit = world.commit("repo", version);
            tasks += &format!(
                "  - {{id: to-{wanted}, repo: repo, ref: '{commit}', prompt: Count on., setup: make,
     oracle: {{command: make && grep -x {wanted} built}}}}\n"
            );
        }
        let arms =
            arms(&[("counts", &quiet_edit("source", "y/12/23/")), ("idles", "echo >note.txt")]);
        way.run(&world, &(arms + &tasks), "--workers 1").exits(0);
        let rows = world.rows("out");
        assert_eq!(rows.len(), 4);
        for row in rows {
            assert_eq!(row["resolved"], row["arm"] == "counts", "{row:#}");
        }
    });
}
