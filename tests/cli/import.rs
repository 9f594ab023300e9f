//! `wfbench import skill-evals`.

use serde_json::{Value, json};

use crate::support::World;

fn skill(world: &World, folder: &str, name: &str) {
    let text = format!("---\nname: {name}\ndescription: Use for {name}.\n---\nWork in cents.\n");
    world.write(format!("{folder}/SKILL.md"), text);
}

/// As an editor on Windows saves it.
fn write_json(world: &World, path: &str, value: Value) {
    world.write(path, format!("\u{feff}{value:#}\n").replace('\n', "\r\n"));
}

/// Lets scripts play the agent's model and the judge.
fn without_a_key(world: &World, suite: &str) {
    let text = world
        .read(suite)
        .replace("agent: claude-code", "agent: builtin\nscript: ~/agent.json")
        .replace("{model: claude-haiku-4-5}", "{script: ~/judge.json}");
    world.write(suite, text);
}

#[test]
fn a_skills_evals_run_with_and_without_it_and_the_agent_never_finds_them() {
    let world = World::new();
    // The skill is a whole repository, under another name, and comes to hold the suites too.
    skill(&world, "ledger-skill", "ledger");
    world.write("ledger-skill/evals/files/march.csv", "rent,1200\n");
    let evals = json!({"skill_name": "ledger", "evals": [{
        "id": 1,
        "prompt": "Add up march.csv.",
        "expected_output": "A sum. ANSWER-KEY",
        "files": ["evals/files/march.csv"],
        "expectations": ["It gives the total. ANSWER-KEY", "It does not round."],
    }]});
    write_json(&world, "ledger-skill/evals/evals.json", evals);
    let queries = json!([
        {"query": "Balance my books", "should_trigger": true, "note": "ANSWER-KEY"},
        {"query": "Recommend some books", "should_trigger": false},
    ]);
    write_json(&world, "ledger-skill/queries.json", queries);
    let load = json!({"calls": [{"tool": "skill", "input": {"name": "ledger-skill"}}]});
    let search = "cat march.csv; grep -rl 'ANSWER.KEY' . | sed 's/^/LEAK:/'; find .claude -type f";
    let search = json!({"calls": [{"tool": "shell", "input": {"command": search}}]});
    let agent = json!({"conversations": [
        {"when": {"task": ["eval-1"], "arm": ["with-skill"]}, "turns": [search, {"say": "120000 cents"}]},
        {"when": {"contains": ["Balance my books"]}, "turns": [load]},
    ]});
    world.write("home/agent.json", agent.to_string());
    let judge = json!({"conversations": [
        {"when": {"contains": ["120000"]}, "turns": [{"say": "Yes.\nVERDICT {{code}}: pass"}]},
        {"when": {"contains": ["does not round"]}, "turns": [{"say": "Yes.\nVERDICT {{code}}: pass"}]},
        {"turns": [{"say": "No.\nVERDICT {{code}}: fail"}]},
    ]});
    world.write("home/judge.json", judge.to_string());

    let import = "import skill-evals ledger-skill --out ledger-skill/bench";
    world.wfbench(import).exits(0).says("keys that were not read: `note` (1)");
    let [evals, triggers] = ["suite", "triggers"].map(|it| format!("ledger-skill/bench/{it}.yaml"));
    without_a_key(&world, &evals);
    without_a_key(&world, &triggers);
    let edited = world.read(&evals);
    world.wfbench(import).exits(2).says("suite.yaml already exists");
    assert_eq!(world.read(&evals), edited);

    let earlier = "ledger-skill/results/first";
    world.wfbench(&format!("run --tasks {triggers} --runs 1 --out {earlier}")).exits(0);
    let results =
        Vec::from_iter(world.rows(earlier).iter().map(|it| json!([it["task"], it["checks"]])));
    assert_eq!(
        json!(results),
        json!([
            ["fire-balance-my-books", {"skill-ledger": true}],
            ["quiet-recommend-some-books", {"no-skill-ledger": true}],
        ])
    );

    world.wfbench(&format!("run --tasks {evals} --runs 1 --out out")).exits(0);
    assert_eq!(world.row("without-skill")["error_kind"], "expectation-failed");
    assert_eq!(world.row("with-skill")["resolved"], true);
    let seen = world.artifact(&world.row("with-skill"), "transcript");
    assert!(seen.contains("rent,1200") && seen.contains("/SKILL.md"), "{seen}");
    assert!(!["LEAK:.", "results/first", "bench/"].iter().any(|it| seen.contains(it)), "{seen}");
}

#[test]
fn a_plugins_evals_are_read_in_each_shape_and_the_rest_is_listed() {
    let world = World::new();
    world.write("kit/.claude-plugin/plugin.json", r#"{"name": "kit"}"#);
    world.write("kit/hooks/hooks.json", "{}");
    skill(&world, "kit/skills/charts", "charts");
    skill(&world, "kit/skills/tables", "tables");
    skill(&world, "kit/skills/charts/evals/files/sample", "sample");
    world.sh("cd kit/skills/charts/evals; mkdir -p files/app/lib; touch files/app/main.py \
              files/app/lib/data.py files/a.csv scores.json");
    world.write("private.txt", "");
    let charts = json!({"skillName": "charts", "evals": [
        {
            "id": 0,
            "name": "Bar chart",
            "prompt": "Draw this:\r\n\r\n    a: 1\r\n# b: 2",
            "files": ["files\\app\\main.py", "app/lib/data.py", "SKILL.md"],
            "assertions": [
                {"id": "1.1", "text": "The bars start at zero", "trap": "It crops the axis"},
                {"name": "has-title", "description": "The agent runs title.py"},
                {"type": "content_contains", "value": "plt.bar("},
                {"type": "not_contains_pattern", "pattern": "pie|donut", "text": "No pie"},
                {"type": "regex", "pattern": "(?<!no )legend"},
                {"type": "file_exists", "path": "chart.png"},
            ],
        },
        {"id": 0, "prompt": "Plot evals/files/a.csv.", "expected_output": "A line chart.", "files": []},
        {"id": 0, "prompt": "/charts 把它画成图", "expectations": "It never asks back", "should_trigger": true},
        {"id": 3, "prompt": "Plot it.", "files": ["gone.csv"], "expectations": ["A plot"]},
        {"id": 4, "prompt": "Plot it.", "files": ["evals"], "expectations": ["A plot"]},
        {"id": 5, "prompt": "Plot it.", "files": ["../../../private.txt"], "expectations": ["A plot"]},
        {"id": 6, "prompt": "Plot it."},
    ]});
    write_json(&world, "kit/skills/charts/evals/evals.json", charts);
    let tables = json!([
        {"id": "sum-rows", "question": "Sum the rows.", "expected_behavior": ["It sums"], "expected_skill": "tables"},
        {"id": "weather", "question": "Will it rain?", "expected_skill": null},
    ]);
    write_json(&world, "kit/testing/tables/evals/evals.json", tables);
    let between = json!({"test_cases": [
        {"prompt": "Pivot this", "should_trigger": "kit:tables", "should_not_trigger": ["charts", "maps"]},
        {"prompt": "Map this", "should_trigger": "maps"},
        {"prompt": "Do this", "should_trigger": true},
    ]});
    write_json(&world, "kit/testing/between.json", between);
    let sides = json!({"should_trigger": ["Sum the rows.", "Will it rain?"]});
    write_json(&world, "kit/skills/tables-workspace/eval_set.json", sides);
    world.write(
        "more.jsonl",
        r#"{"query": "Graph it", "should_trigger": "yes", "skill": "charts"}"#,
    );

    let said = world.wfbench("import skill-evals kit --triggers more.jsonl").exits(0).stdout;
    let files = ["suite.yaml", "triggers.yaml", "import-notes.txt"];
    let written = files.map(|name| world.read(format!("wfbench/{name}"))).join("\n-----\n");
    let root = world.path("").canonicalize().unwrap().display().to_string();
    insta::assert_snapshot!(written.replace(&root, "ROOT"));
    assert!(said.contains("Wrote wfbench/suite.yaml, with 4 tasks"), "{said}");
    for suite in ["suite", "triggers"] {
        world.wfbench(&format!("pin --tasks wfbench/{suite}.yaml --out {suite}.lock")).exits(0);
    }
}

#[test]
fn bad_input_is_named_and_nothing_is_written() {
    let world = World::new();
    let refuses = |flags: &str, cause: &str| {
        world.wfbench(&format!("import skill-evals {flags}")).exits(2).says(cause);
        assert!(!world.path("wfbench").exists());
    };
    refuses("home", "holds no skill");
    skill(&world, "ledger", "ledger");
    refuses("ledgr", "did you mean `ledger`?");
    refuses("ledger", "no evals.json and no trigger queries");
    world.write("ledger/evals/evals.json", "{\"evals\": [\n{\"prompt\": \"Add.\"},\n]}");
    refuses("ledger", "not valid JSON: trailing comma at line 3");
    world.write("ledger/evals/evals.json", r#"{"evals": [{"id": 7, "prompt": "Add."}]}"#);
    refuses("ledger/evals/evals.json", "id 7: it has no `expectations`");
    refuses("ledger --out ledger", "the skill's own folder");
}
