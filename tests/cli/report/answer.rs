//! The first screen of a report: which arm to use, at what price, and how the arms differ.

use serde_json::json;

use super::{assert_line, real_sweep, report, with_rows};
use crate::support::mock::{KEY, with_keys};
use crate::support::{Outcome, TASK, World};

const FOR_PEOPLE: [&str; 3] = ["text", "md", "html"];

#[test]
fn several_arms_get_one_ranking_and_one_winner() {
    // Each arm, with the number of the 40 tasks that it solves and the cost of its cells.
    let arms = [("baseline", 16, 1.0), ("good", 30, 1.0), ("bad", 2, 1.0), ("best", 40, 2.0)];
    let rows = arms.into_iter().flat_map(|(arm, solves, cost)| {
        (0..40).map(move |task| {
            let error_kind = (task >= solves).then_some("oracle-failed");
            json!({"task": format!("t{task}"), "arm": arm, "cost_usd": cost, "error_kind": error_kind})
        })
    });
    let world = with_rows(rows);

    let json = report(&world, "rows.jsonl", "json").json();
    assert_eq!(json["answer"]["ranking"], json!(["best", "good", "baseline", "bad"]));
    let promoted =
        json["verdicts"].as_array().unwrap().iter().filter(|it| it["decision"] == "promote");
    assert_eq!(promoted.count(), 2);
    for format in FOR_PEOPLE {
        let shown = report(&world, "rows.jsonl", format).says("Promote best over baseline");
        let shown = shown.says("$2.00 for best, $2.50 for baseline").says("Ranking").stdout;
        assert!(!shown.contains("Promote good"), "{shown}");
    }
    let text = report(&world, "rows.jsonl", "text").stdout;
    assert_line(&text, "1 best 100% $2.00 +60.0 points");
    assert_line(&text, "3 baseline 40% $2.50 the incumbent");
}

#[test]
fn a_cost_that_was_not_measured_never_reads_as_zero() {
    let world = real_sweep();
    for format in FOR_PEOPLE {
        let shown = report(&world, "out", format).says("Not measured").says("No cost was measured");
        assert!(!shown.stdout.contains("$0"), "{}", shown.stdout);
    }

    let row = |arm, cost| json!({"arm": arm, "cost_usd": cost, "num_turns": cost});
    let world = with_rows([row("baseline", 2), row("offline", 0)]);
    let shown = report(&world, "rows.jsonl", "text").says("not measured for offline").stdout;
    assert!(!shown.contains("$0"), "{shown}");
}

#[test]
fn the_arms_files_and_settings_are_diffed_without_their_secrets() {
    const SECRETS: [&str; 5] =
        [KEY, "in-a-variable-71", "in-a-header-72", "in-a-flag-73", "in-a-file-74"];
    let world = World::with_task();
    world.write("repo/AGENTS.md", format!("Be brief.\n```\nThe key is {KEY}.\n"));
    world.write("repo/.mcp.json", r#"{"env": {"API_TOKEN": "in-a-file-74"}}"#);
    world.sh("ln -s AGENTS.md repo/CLAUDE.md");
    world.commit("repo", "Instruct");
    world.write("guide.md", "Be <b id=evil>careful</b>.\n```\n");
    let suite = r#"
runs: 1
agent: {command: 'echo x > x'}
arms:
  baseline: {env: {LEVEL: low}}
  guided:
    agent: {command: 'echo x > x; true --api-key in-a-flag-73'}
    env: {LEVEL: high, DB_PASSWORD: in-a-variable-71}
    provider: {headers: {X-Team: in-a-header-72}}
    files: {CLAUDE.md: guide.md, .mcp.json: null}
"#;
    world.write("suite.yaml", format!("{suite}{TASK}"));
    Outcome::of(with_keys(&mut world.command("run --tasks suite.yaml --out out"))).exits(0);
    // The report needs neither the repository nor the arm's own files.
    world.sh("rm -rf repo guide.md suite.yaml");

    for format in ["text", "md", "html", "json"] {
        let shown = report(&world, "out", format).stdout;
        let files = ["CLAUDE.md: changed", "-Be brief.", "+Be ", ".mcp.json: removed"];
        let settings = ["-env.LEVEL: low", "+env.LEVEL: high", "+env.DB_PASSWORD: [REDACTED]"];
        for text in files.iter().chain(&settings) {
            assert!(shown.contains(text), "no {text} in {shown}");
        }
        for secret in SECRETS {
            assert!(!shown.contains(secret), "{secret} in {shown}");
        }
    }
    assert!(SECRETS.iter().all(|secret| !world.read("out/sweep.json").contains(secret)));
    assert!(world.read("out/report.md").contains("\n````diff\n"));
    assert!(!world.read("out/report.html").contains("<b id=evil>"));
}
