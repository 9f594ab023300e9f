//! A cell's saved requests and its cost by source, from the gateway to `show`.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::support::mock::{KEY, Mock, Reply, with_keys};
use crate::support::{FIX, Outcome, TASK, World};

const SECRET: &str = "Zq8v-a-deploy-token-41";

fn sum(row: &Value) -> Option<f64> {
    Some(row["cost_by_source"].as_object()?.values().map(|usd| usd.as_f64().unwrap()).sum())
}

#[test]
fn a_cell_and_its_requests_are_shown_without_secrets_and_survive_reuse_and_regrade() {
    let world = World::with_task();
    world.write("repo/notes.txt", format!("{KEY}\n"));
    world.commit("repo", "Leak a key");
    let work = format!(
        r#"cat notes.txt; echo "$DEPLOY_TOKEN $ANTHROPIC_API_KEY"; printf '\033[2J\302\233\nPatch\n'; {FIX}"#
    );
    let has_failed = AtomicBool::new(false);
    let mock = Mock::start(move |request| match request.turn() {
        0 => Reply::call("shell", json!({"command": work})),
        _ if !has_failed.swap(true, Ordering::SeqCst) => {
            Reply::error(500, "down").header("retry-after", 0)
        }
        _ => Reply::text("Done."),
    });
    let suite = format!(
        "agent: builtin\nmodel: claude-sonnet-4-6\nruns: 1\narms:\n  \
         steps: {{env: {{DEPLOY_TOKEN: {SECRET}}}, steps: [{{prompt: '{{{{prompt}}}}'}}, \
         {{prompt: 'Look again: {{{{prompt}}}}', model: claude-haiku-4-5}}]}}\
         {TASK}    checks: [{{name: tidy, command: 'echo Not tidy; false'}}]\n"
    );
    world.write("suite.yaml", suite);
    let run = |flags: &str| {
        Outcome::of(mock.serve(&mut world.command(&format!("run --tasks suite.yaml {flags}"))))
    };
    run("--out out").exits(0);

    let row = world.row("steps");
    assert_eq!(sum(&row), row["cost_usd"].as_f64(), "{row:#}");
    let sources = Vec::from_iter(row["cost_by_source"].as_object().unwrap().keys());
    assert_eq!(sources, ["agent", "history", "output", "prompt", "tool:shell"]);
    let saved = world.artifact(&row, "requests");
    assert!(![KEY, SECRET, "wfbench-"].iter().any(|it| saved.contains(it)), "{saved}");

    let shown = world.wfbench("show out FIX/steps/0:").exits(0);
    assert!(!shown.stdout.contains(['\u{1b}', '\u{9b}']), "{}", shown.stdout);
    assert_eq!(shown.stdout.matches("\nPatch\n").count(), 1);
    let parts = ["fix/steps/0: solved", "tool:shell", "Step 2", "+fixed", "Not tidy", "5 requests"];
    parts.into_iter().fold(shown, Outcome::says);
    let first = world.wfbench("show out out/cells/fix/steps/0/ --request 1").exits(0);
    assert_eq!(first.json(), mock.requests()[0].body);
    let last = world.wfbench("show out fix/steps --request last").says("5 of 5, in step 2");
    assert!(last.json().to_string().contains('\u{9b}') && last.stdout.contains(r"\u009b"));

    for (words, hint) in [
        ("fix", "such as fix/steps/0"),
        ("fixx/steps/0", "did you mean `fix`?"),
        ("fix/baseline/0", "its arms are steps"),
        ("fix/steps/1", "runs count from 0"),
        ("fix/steps/0 --request 6", "from 1 to 5"),
        ("fix/steps/0 --request 0", "a number from 1"),
    ] {
        world.wfbench(&format!("show out {words}")).exits(2).says(hint);
    }
    world.wfbench("export csv out").exits(0).says(",cost:agent,cost:history,");
    world.wfbench("report out").exits(0).says("Mean cost of a cell, by source");

    run("--out again --reuse-results out").exits(0);
    Outcome::of(with_keys(&mut world.command("regrade again --tasks suite.yaml --out graded")))
        .exits(0);
    let graded = &world.rows("graded")[0];
    assert_eq!(
        (&graded["reused"], &graded["cost_by_source"]),
        (&json!(true), &row["cost_by_source"])
    );
    assert_eq!(world.wfbench("show graded fix/steps/0 --request 5").stdout, last.stdout);

    world.write("out/cells/fix/steps/0/requests.jsonl", saved.replace("fixed", "faked"));
    world.wfbench("audit out").exits(1).says("requests.jsonl was edited");
    let damaged = world.wfbench("show out fix/steps/0").says("+fixed").says("was edited");
    assert_ne!(damaged.code, Some(0));
}

#[test]
fn a_cost_that_is_not_known_has_no_split() {
    let world = World::with_task();
    let has_cut = AtomicBool::new(false);
    let mock = Mock::start(move |request| {
        let reply = request.next_of(&[Reply::call("shell", json!({"command": FIX}))]);
        if has_cut.swap(true, Ordering::SeqCst) { reply } else { reply.cut() }
    });
    world.write("suite.yaml", format!("agent: builtin\nmodel: claude-sonnet-4-6\nruns: 1{TASK}"));
    Outcome::of(mock.serve(&mut world.command("run --tasks suite.yaml --out out"))).exits(0);
    let row = &world.rows("out")[0];
    assert_eq!((&row["resolved"], &row["cost_usd"], sum(row)), (&json!(true), &Value::Null, None));
    let cell = format!("fix/{}/0", row["arm"].as_str().unwrap());
    world.wfbench(&format!("show out {cell}")).exits(0).says("3 requests");
}
