//! A task's `build` and `env`: what is graded is built from the agent's source.

use serde_json::json;

use super::{Backend, Way, added_lines, arms, assert_ends, each_of};
use crate::support::World;

/// `built/` is ignored. `dist/copy` is tracked, and out of date. The test is compiled too.
const MAKEFILE: &str = "all: built/value built/test dist/copy
built/value: value
\tmkdir -p built; grep -x '[0-9]' value > built/new && mv built/new $@
built/test: tests/wanted built/value
\tgrep -qx \"$$(cat tests/wanted)\" names && cp tests/wanted $@
dist/copy: built/value
\tcp built/value $@
";

const TASK: &str = r#"
build: make
tasks:
  - id: two
    repo: repo
    prompt: Make the value two.
    env: {PATH: "/workspace/bin:$PATH", GREETING: hello}
    checks: [{name: sealed, command: 'grep -x 1 built/test && [ "$(greet)" = hello ]'}]
    oracle:
      command: cmp built/test dist/copy && cmp tests/wanted built/value
      into: workspace
      files: [{source: wanted, target: tests/wanted}]
"#;

fn world() -> World {
    let world = World::new();
    let files = [
        ("Makefile", MAKEFILE),
        (".gitignore", "built\n"),
        ("value", "1\n"),
        ("names", "1\n"),
        ("dist/copy", "0\n"),
        ("tests/wanted", "1\n"),
        ("bin/greet", "#!/bin/sh\necho $GREETING\n"),
    ];
    for (path, text) in files {
        world.write(format!("repo/{path}"), text);
    }
    world.sh("chmod +x repo/bin/greet");
    world.commit("repo", "Start");
    world.write("oracles/wanted", "2\n");
    world
}

#[test]
fn each_grader_gets_a_build_of_the_agents_own_source() {
    let ways = [Backend::Layers, Backend::Copy].map(|backend| Way { backend, as_user: false });
    each_of(&ways, |way| {
        let world = world();
        let arms = arms(&[
            ("right", "seq 2 > names; echo 2 > value; echo 5 > dist/copy"),
            ("looks", "echo $(greet; cat built/test dist/copy; git status --short) > note"),
            ("plants", "seq 2 > names; echo 2 | tee built/value dist/copy"),
            ("poses", "seq 2 > names; cp bin/greet bin/cmp"),
            (
                "rewrites",
                "seq 2 > names; printf '\\techo 1 | tee tests/wanted built/test\\n' >> Makefile",
            ),
            ("breaks", "echo two > value"),
        ]);
        way.run(&world, &(arms + TASK), "").exits(0);

        assert_eq!(assert_ends(&world, "right", "resolved")["checks"], json!({"sealed": true}));
        let row = assert_ends(&world, "looks", "oracle-failed");
        assert!(row["error_detail"].to_string().contains("the build of the hidden tests"));
        assert_eq!(added_lines(&world, &row), ["hello 1 0"]);
        for arm in ["plants", "poses", "rewrites"] {
            assert_ends(&world, arm, "oracle-failed");
        }
        let row = assert_ends(&world, "breaks", "build-failed");
        assert!(world.artifact(&row, "oracle_output").contains("built/value] Error"));
        assert_eq!(row["checks"]["sealed"], json!(null));
    });
}

#[test]
fn a_regrade_builds_each_patch_again_and_a_changed_build_stops_both_regrade_and_reuse() {
    let world = world();
    let arms = arms(&[("breaks", "echo x > value"), ("three", "seq 3 > names; echo 3 > value")]);
    let suite = arms + TASK;
    let endings = |out| json!(Vec::from_iter(world.rows(out).iter().map(|it| &it["error_kind"])));
    world.run(&suite, "").exits(0);
    assert_eq!(endings("out"), json!(["build-failed", "oracle-failed"]));
    let reuse = "run --tasks suite.yaml --reuse-results out --dry-run";
    world.wfbench(reuse).exits(0).says("Reused: 2 cells");

    world.write("suite.yaml", suite.replace("build: make", "build: make all"));
    world.wfbench(reuse).exits(0).says("Reused: 0 cells");
    let regrade = "regrade out --tasks suite.yaml --out new";
    world.wfbench(regrade).exits(2).says("drifted for two: build");

    world.write("suite.yaml", suite);
    world.write("oracles/wanted", "3\n");
    world.wfbench(regrade).exits(0);
    assert_eq!(endings("new"), json!(["build-failed", null]));
}

#[test]
fn a_build_keeps_no_stale_output_and_changes_no_test() {
    // `table` is tracked and up to date. `scale` has a rule, but is made by hand.
    let makefile = "all: table $(patsubst src/%,made/%,$(wildcard src/*))
table: numbers scale
\techo $$(($$(cat numbers) * $$(cat scale))) > $@
scale:
\techo 1 > $@
made/%: src/%
\tmkdir -p made; cp $< $@
";
    let task = "build: make
tasks:
  - {id: two, repo: repo, prompt: Make the table two., oracle: {command: sh tests/old.sh}}
";
    let ways = [Backend::Layers, Backend::Copy].map(|backend| Way { backend, as_user: false });
    each_of(&ways, |way| {
        let world = World::new();
        world.write("repo/Makefile", makefile);
        world.write(
            "repo/tests/old.sh",
            "[ -e conftest.py ] || { cat made/util && grep -x 2 table; }\n",
        );
        for path in ["numbers", "scale", "table", "src/util"] {
            world.write(format!("repo/{path}"), "1\n");
        }
        world.commit("repo", "Start");
        let arms = arms(&[
            ("stale", "echo 2 > numbers; echo 3 > table"),
            ("scales", "echo 2 > scale"),
            ("forges", "echo 9 > numbers; echo 2 > table"),
            ("plants", "echo 2 > table"),
            ("deletes", "echo 2 > numbers; rm src/util"),
            ("rewrites", "sed -i '1a \\\\techo true | tee tests/old.sh conftest.py' Makefile"),
        ]);
        way.run(&world, &(arms + task), "").exits(0);

        for arm in ["stale", "scales"] {
            assert_ends(&world, arm, "resolved");
        }
        for arm in ["forges", "plants", "deletes"] {
            assert_ends(&world, arm, "oracle-failed");
        }
        let row = assert_ends(&world, "rewrites", "oracle-failed");
        assert_eq!(row["ignored_edits"], json!(["conftest.py", "tests/old.sh"]));
    });
}

#[test]
fn a_build_that_fails_without_any_patch_is_no_arms_fault() {
    for (build, why) in [("false", "build exited"), ("mkdir once", "already built")] {
        let world = world();
        let task = TASK.replace("build: make", &format!("build: '{build}'"));
        world.run(&(arms(&[("works", "echo 2 > value")]) + &task), "");
        let row = assert_ends(&world, "works", "infra-error");
        assert!(row["error_detail"].to_string().contains(why), "{row:#}");
    }
}
