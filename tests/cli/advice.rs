//! What a run says of a trial that would mislead, and of what to do next.

use crate::support::mock::{KEY, Mock, Reply, with_keys};
use crate::support::{Outcome, TASK, World, suite_of};

const BUILTIN: &str = "agent: builtin\nmodel: claude-sonnet-4-6\nruns: 1\n";

fn run(world: &World, mock: &Mock, more: &str, flags: &str) -> Outcome {
    world.write("suite.yaml", format!("{BUILTIN}{more}{TASK}"));
    let mut command = world.command(&format!("run --tasks suite.yaml --out out {flags}"));
    Outcome::of(mock.serve(&mut command))
}

#[test]
fn an_arm_that_was_never_served_is_reported_in_the_providers_words() {
    const REFUSAL: &str = "prompt is too long";
    let world = World::with_task();
    let mock = Mock::start(|request| match request.model().as_str() {
        "claude-haiku-4-5" => Reply::error(400, REFUSAL),
        _ => Reply::text("Done."),
    });
    let ran = run(&world, &mock, "arms: {old: {model: claude-haiku-4-5}, new: {}}", "").exits(0);
    let quotes = |text: &str, start: &str| {
        text.lines().any(|line| line.contains(start) && line.contains(REFUSAL))
    };
    assert!(quotes(&ran.stderr, "fix/old/0: agent-error: "), "{}", ran.stderr);
    let report = world.read("out/report.md");
    assert!(quotes(&report, "arm old: the provider served none"), "{report}");
    assert!(!report.contains("arm new: the provider"));
}

#[test]
fn a_comparison_of_equal_configurations_is_refused_before_any_spend() {
    let (world, mock) = (World::with_task(), Mock::script([]));
    run(&world, &mock, "", "--compare HEAD").exits(2).says("HEAD~1");
    assert!(mock.requests().is_empty() && !world.path("out").exists());
    run(&world, &mock, "", "--compare HEAD --dry-run").exits(0).says("the same files as baseline");
    run(&world, &mock, "arms: {a: {}, b: {}}", "").exits(0);
}

#[test]
fn configuration_that_no_probe_covers_gets_one_short_warning() {
    let world = World::with_task();
    for name in ["a", "b", "c", "d", "e"] {
        world.write(format!("repo/.claude/hooks/{name}.sh"), "true\n");
    }
    run(&world, &Mock::script([]), "", "--compare HEAD").exits(0).says(
        "arm worktree: nothing shows that the model saw \
         .claude/hooks/a.sh, .claude/hooks/b.sh, .claude/hooks/c.sh and 2 more\n",
    );
}

#[test]
fn renaming_instructions_so_that_the_agent_reads_them_is_a_valid_trial() {
    let (world, mock) = (World::with_task(), Mock::script([]));
    world.write("repo/GEMINI.md", "Always write fixed.\n");
    world.commit("repo", "Instruct");
    world.sh("git -C repo mv GEMINI.md AGENTS.md");
    run(&world, &mock, "", "--compare HEAD")
        .exits(0)
        .says("warning: arm baseline: GEMINI.md never reached the model");

    world.sh("rm -r out repo/AGENTS.md");
    run(&world, &mock, "", "--compare HEAD").exits(2).says("change-not-delivered");
}

#[test]
fn a_dry_run_says_what_a_sweep_can_cost() {
    let world = World::with_task();
    world.write("suite.yaml", format!("{BUILTIN}{TASK}"));
    let dry = |flags| world.wfbench(&format!("run --tasks suite.yaml --dry-run {flags}")).exits(0);
    dry("--max-total-usd 5").says("At most: $5.00, plus the requests in flight");
    dry("--max-budget-usd 2 --max-total-usd none")
        .says("At most: $2.00, plus any attempts that a fault ends");
    dry("--max-budget-usd 2 --max-total-usd 5").says("At most: $2.00, or $5.00 with attempts");
}

#[test]
fn a_key_in_the_repository_is_masked_though_no_request_used_it() {
    const PLAIN: &str = "plain0words0that0open0doors";
    let world = World::with_task();
    world.write("repo/notes.txt", format!("{PLAIN} {KEY}\n"));
    world.commit("repo", "Leak");
    world.write("suite.yaml", suite_of("cat notes.txt | tee copy.txt", &[]));
    let mut command = world.command("run --tasks suite.yaml --out out");
    Outcome::of(with_keys(&mut command).env("GOOGLE_API_KEY", PLAIN)).exits(0);
    for kind in ["patch", "transcript"] {
        let saved = world.artifact(&world.row("baseline"), kind);
        assert!(!saved.is_empty() && !saved.contains(PLAIN) && !saved.contains(KEY), "{saved}");
    }
}
