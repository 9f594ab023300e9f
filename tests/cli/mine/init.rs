//! `init`, and the way from there to a sweep.

use super::History;
use crate::support::{Outcome, World};

fn in_repo(history: &History, line: &str) -> Outcome {
    Outcome::of(history.0.command(line).current_dir(history.0.path("repo")))
}

#[test]
fn init_describes_the_repository_and_its_next_command_fills_the_suite() {
    let test = |value| {
        format!(
            "import unittest, calc\nclass T(unittest.TestCase):\n    def test_n(self):\n        assert calc.N == {value}\n"
        )
    };
    let history = History::new(&[
        ("CLAUDE.md", "Be brief.\n"),
        ("calc.py", "N = 1\n"),
        ("test_calc.py", &test(1)),
    ]);
    let message = "Raise N to 2\n\nThe value of N should be 2, but it is 1.";
    history.commit(message, &[("calc.py", "N = 2\n"), ("test_calc.py", &test(2))]);
    history
        .0
        .write("repo/.claude/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies.\n---\n");

    let outcome = in_repo(&history, "init").exits(0).says("instructions  CLAUDE.md");
    let outcome =
        outcome.says("skills        .claude/skills/tidy").says("python3 -m unittest discover");
    in_repo(&history, "check --tasks wfbench/suite.yaml").exits(1).says("already-passing");
    in_repo(&history, "init").exits(2).says("error[suite-exists]");

    let path = "repo/wfbench/suite.yaml";
    history.0.write(path, history.0.read(path).replace("runs: 1", "runs: 5"));
    let with_codex = history.0.read(path).replacen("\nagent: ", "\nagent: codex\n# ", 1);
    history.0.write(path, with_codex.replacen("\nmodel: ", "\nmodel: gpt-5\n# ", 1));
    let next = outcome.stdout.lines().last().unwrap().trim().strip_prefix("wfbench ").unwrap();
    in_repo(&history, next)
        .exits(0)
        .says("Agent: codex with gpt-5.")
        .says("wfbench run --tasks wfbench/suite.yaml --compare HEAD");
    let suite = history.0.read(path);
    assert!(
        suite.contains("runs: 5")
            && suite.contains("config_from: worktree")
            && suite.contains(r#"repo: "..""#)
    );
    assert!(suite.contains("id: raise-n-to-2") && !suite.contains("id: example"), "{suite}");
    in_repo(&history, "check --tasks wfbench/suite.yaml").exits(0);
}

#[test]
fn init_outside_a_repository_says_where_to_run_it() {
    World::new().wfbench("init").exits(2).says("inside the repository");
}
