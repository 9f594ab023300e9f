//! Trigger tasks under the built-in agent. `agents::triggers` has the real CLIs.

use serde_json::{Value, json};

use crate::support::World;

const SUITE: &str = "
agent: builtin
model: claude-haiku-4-5
script: script.json
checks: [{name: tidy, command: 'false'}]
trigger_turns: 2
tasks:
  - {id: form, prompt: Fill in the form., expect: [skill: pdf]}
  - {id: sum, prompt: Add the numbers., expect: [no_skill: pdf]}
";

fn skill(world: &World, name: &str, description: &str) {
    let shared = "Every skill of this kit has this long paragraph about its licence in common.";
    let text = format!("---\ndescription: {description}\n---\n{shared}\nThe body of {name}.\n");
    world.write(format!("kit/.claude/skills/{name}/SKILL.md"), text);
}

#[test]
fn a_new_description_is_compared_on_prompts_that_end_once_they_are_settled() {
    let world = World::new();
    skill(&world, "pdf", "Handles some files");
    skill(&world, "docx", "Handles letters and forms");
    world.write("kit/suite.yaml", SUITE);
    let call = |tool, input: Value| json!({"calls": [{"tool": tool, "input": input}]});
    let load = |name| call("skill", json!({"name": name}));
    let work = || call("shell", json!({"command": "ls"}));
    let script = json!({"conversations": [
        {"when": {"task": ["form"], "contains": ["fills in PDF"]}, "turns": [load("pdf"), work()]},
        {"when": {"task": ["form"]}, "turns": [load("docx"), work(), load("pdf")]},
        {"turns": [work(), work(), work(), work()]},
    ]});
    world.write("kit/script.json", script.to_string());
    world.commit("kit", "Start");
    skill(&world, "pdf", "Reads and fills in PDF forms");
    let run = "run --tasks kit/suite.yaml --compare HEAD";
    let ran = world.wfbench(&format!("{run} --out out")).exits(0);
    ran.says("What fired in its place").says("Every task is a trigger");

    let rows = world.rows("out");
    let column = |key: &str| Value::from_iter(rows.iter().map(|row| row[key].clone()));
    assert_eq!(column("error_kind"), json!(["expectation-failed", null, null, null]));
    assert_eq!(column("num_turns"), json!([2, 1, 2, 2]));
    assert_eq!(column("skills_used"), json!([["docx"], ["pdf"], [], []]));
    assert_eq!(rows[1]["checks"], json!({"skill-pdf": true}));
    assert!(rows.iter().all(|it| it["cost_usd"].is_f64() && it["cut_short_for"] == json!(["pdf"])));

    let report = world.wfbench("report out --format json").exits(0).json();
    let [old, new] = [0, 1].map(|arm| &report["arms"][arm]["triggers"]["pdf"]);
    assert_eq!(old["in_its_place"], json!({"docx": 1}));
    assert_eq!([&new["when_it_should"]["fired"], &new["when_it_should_not"]["fired"]], [1, 0]);
    assert_eq!(report["verdicts"][0]["fires_when_it_should"][0]["change"], 100.0);
    let reused = world.wfbench(&format!("{run} --out reused --reuse-results out"));
    reused.exits(0).says("Took over 4 of the 4");

    // The agents never got as far as a reply.
    let stored = SUITE.replace("[no_skill: pdf]", "[no_skill: pdf, reply: sum]");
    world.write("kit/suite.yaml", stored);
    world.wfbench("regrade out --tasks kit/suite.yaml --out again");
    assert_eq!(world.rows("again")[2]["error_kind"], "expectation-unknown");

    for (out, more) in [("verified", "verify: 'false'"), ("whole", "checks: [reply: sum]")] {
        let stored = SUITE.replace("[no_skill: pdf]", &format!("[no_skill: pdf], {more}"));
        world.write("kit/suite.yaml", stored);
        world.wfbench(&format!("regrade out --tasks kit/suite.yaml --out {out}"));
        assert_eq!(world.rows(out)[3]["error_kind"], "expectation-unknown", "{more}");
    }

    world.write("kit/suite.yaml", SUITE.replace("no_skill: pdf", "no_skill: pfd"));
    world.wfbench(&format!("{run} --out typo")).exits(2).says("did you mean `pdf`?");
}
