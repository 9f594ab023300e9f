//! The commands of the workflow in `docs/ci.md`, run as they are written.

use crate::support::{Outcome, World};

const PAGE: &str = include_str!("../../../docs/ci.md");

/// The lines that neither install anything nor talk to GitHub.
fn commands() -> String {
    let workflow = PAGE.split("```").nth(1).unwrap();
    let lines = workflow.lines().map(|line| line.trim().trim_start_matches("run: "));
    let starts = ["rm ", "git ", "wfbench ", "--"];
    let lines = lines.filter(|line| starts.iter().any(|start| line.starts_with(start)));
    Vec::from_iter(lines).join("\n").replace("/tmp/", "../")
}

#[test]
fn a_harmful_instruction_fails_the_gate_even_if_its_pull_request_weakens_the_oracle() {
    let world = World::new();
    world.write("repo/state.txt", "broken\n");
    world.write("repo/CLAUDE.md", "Be careful.\n");
    let start = world.commit("repo", "Start");
    let task = |id| {
        format!(
            "  - {{id: t{id}, repo: .., ref: '{start}', prompt: Fix it., oracle: \
             {{command: 'sh $WFBENCH_ORACLE_ROOT/c', files: [{{source: c, target: c}}]}}}}\n"
        )
    };
    let agent =
        "agent: {command: 'echo x > x; ! grep -q careful CLAUDE.md || echo fixed > state.txt'}";
    world.write(
        "repo/bench/suite.yaml",
        format!("{agent}\ntasks:\n{}", [1, 2, 3].map(task).concat()),
    );
    world.write("repo/bench/oracles/c", "grep -qx fixed state.txt\n");
    let base = world.commit("repo", "Add a suite");

    world.write("repo/CLAUDE.md", "Be quick.\n");
    world.write("repo/bench/oracles/c", "test -f x\n");
    world.commit("repo", "Go faster");

    let script = format!("wfbench() {{ \"$0\" \"$@\"; }}\ncd repo\n{}", commands());
    let mut job = world.program("sh");
    job.args(["-ec", &script, env!("CARGO_BIN_EXE_wfbench")]);
    Outcome::of(job.env("BASE", base).env("SWEEP", world.path("sweep"))).exits(3);
    assert!(world.read("comment.md").contains("Tasks that flipped"));
}
