//! `wfbench ablate`.

use serde_json::{Value, json};

use crate::support::mock::{Mock, Reply, Usage, with_keys};
use crate::support::{Outcome, World, tools};

const OPENING: &str = "# Shop\r\n\r\nA small shop.\r\n\r\n";
const SECTIONS: [(&str, &str); 6] = [
    ("Signing", "End each answer with a signature.\r\n```sh\r\n# no heading\r\n```\r\n"),
    ("Manners", "Begin each answer with a greeting.\r\n"),
    ("Verse", "Answer in rhyming <b>couplets</b>.\r\n"),
    ("Migrations", "Never edit an old migration.\r\n"),
    ("Research", "Think about every file at length.\r\n"),
    ("History", "The shop opened in the spring.\r\n"),
];
const CHECKS: &str = "checks:
  - {reply: Regards, section: signing}
  - {name: greets, reply: Hello, section: Manners}
  - {name: rhymes, reply: Roses, section: '## Verse'}
";

fn file_with(names: &[&str]) -> String {
    let kept = SECTIONS.iter().filter(|(name, _)| names.contains(name));
    OPENING.to_owned() + &String::from_iter(kept.map(|(name, text)| format!("## {name}\r\n{text}")))
}

fn whole_file() -> String {
    file_with(&SECTIONS.map(|(name, _)| name))
}

/// The agent reads the file through a link, and the commit has an older version.
fn world(tasks: usize, settings: &str) -> World {
    let world = World::new();
    world.write("repo/AGENTS.md", "Be good.\n");
    world.sh("ln -s AGENTS.md repo/CLAUDE.md");
    world.commit("repo", "Start");
    world.write("repo/AGENTS.md", whole_file());
    let task = |at| format!("  - {{id: t{at}, prompt: Question {at}?, expect: [reply: Answer]}}\n");
    let suite = format!(
        "model: claude-sonnet-4-6\nruns: 1\nrepo: repo\n{settings}tasks:\n{}",
        String::from_iter((0..tasks).map(task))
    );
    world.write("suite.yaml", suite);
    world
}

/// Signs only if it is told to, always greets, never rhymes, and says more if it is told to think.
fn model() -> Mock {
    Mock::start(|request| {
        let signature = if request.mentions("with a signature") { "Regards" } else { "" };
        let output = if request.mentions("at length") { 900 } else { 500 };
        let usage = Usage { input: request.raw.len() as u64 / 4, output, ..Usage::default() };
        Reply::text(format!("Hello. Answer. {signature}")).usage(usage)
    })
}

fn ablate(world: &World, mock: &Mock, words: &str) -> Outcome {
    let mut command = world.command(&format!("ablate {words} --tasks suite.yaml"));
    let mut path = tools::path("agents/node_modules/.bin").into_os_string();
    path.push(":");
    path.push(command.get_envs().find(|(name, _)| *name == "PATH").unwrap().1.unwrap());
    Outcome::of(mock.serve(command.env("PATH", path)))
}

fn findings(world: &World, sweep: &str) -> Vec<String> {
    let found: Value = serde_json::from_str(&world.read(format!("{sweep}/ablation.json"))).unwrap();
    let sections = found["sections"].as_array().unwrap().iter();
    sections.map(|it| it["finding"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_file_is_ablated_across_a_cap_and_its_pruning_is_confirmed_by_the_printed_command() {
    let (world, mock) = (world(16, &format!("agent: builtin\n{CHECKS}")), model());
    (ablate(&world, &mock, "repo/CLAUDE.md --dry-run").exits(0).says("32 cells"))
        .says("Signing (checked on 16 tasks)")
        .says("History (no check)")
        .says("or broken with it, on at least 16 of 16 tasks");
    assert!(mock.requests().is_empty());

    let flags = "repo/CLAUDE.md --out out --level 2 --seed 5 --workers 2";
    let capped = ablate(&world, &mock, &format!("{flags} --max-total-usd 0.2"));
    capped.exits(1).says("So far").says("wfbench resume out");
    assert_eq!(world.read("out/overlay/CLAUDE.md"), whole_file());
    let resumed = Outcome::of(with_keys(&mut world.command("resume out --max-total-usd 5")));
    resumed.exits(0).says("followed anyway - ## Manners").says("needed          │ ## Signing");
    world.wfbench("audit out").exits(0);
    let expected = ["needed", "followed_anyway", "ignored", "unknown", "costly", "unknown"];
    assert_eq!(findings(&world, "out"), expected);
    assert_eq!(
        world.read("out/overlay/CLAUDE.md"),
        file_with(&["Signing", "Migrations", "History"])
    );
    assert_eq!(world.read("repo/AGENTS.md"), whole_file());

    // Each cell was sent what the plan says, and the two cells of a task have each section once.
    let (rows, plan) = (world.rows("out"), world.read("out/sweep.json"));
    let plan: Value = serde_json::from_str(&plan).unwrap();
    for pair in rows.chunks(2) {
        let planned = &plan["ablation"]["tasks"][pair[0]["task"].as_str().unwrap()];
        let sent = [&pair[0], &pair[1]].map(|row| world.artifact(row, "requests"));
        assert_eq!(
            [&pair[0]["sections"], &pair[1]["sections"]],
            [&planned["half"], &planned["mirror"]]
        );
        for (name, _) in SECTIONS {
            let is_in_first = planned["half"].as_array().unwrap().contains(&json!(name));
            let was_sent = sent.each_ref().map(|it| it.contains(&format!("## {name}")));
            assert_eq!(was_sent, [is_in_first, !is_in_first]);
        }
    }
    let held =
        Vec::from_iter(rows[0]["sections"].as_array().unwrap().iter().flat_map(Value::as_str));
    assert_eq!(world.wfbench("shell out t0/half/0 -- cat AGENTS.md").stdout, file_with(&held));

    let report = |format| world.wfbench(&format!("report out --format {format}")).exits(0);
    report("md").says("| Verse | ignored, pruned |").says("ignored         - ## Verse");
    report("html").says(r#"class="piece ignored pruned""#).says("&#60;b&#62;couplets");
    let public = report("json --public").json()["ablation"]["sections"].take();
    assert_eq!([0, 1, 2, 3, 4, 5].map(|at| public[at]["finding"].as_str().unwrap()), expected);
    let report = report("json").json();
    let pieces = report["ablation"]["pieces"].as_array().unwrap().iter();
    assert_eq!(String::from_iter(pieces.map(|it| it["text"].as_str().unwrap())), whole_file());

    world.wfbench("gate out --incumbent half").exits(2).says("random halves");
    world.wfbench("apply out").exits(2).says("never tested the pruned file");
    world.write("rows.jsonl", world.read("out/results.jsonl"));
    world.wfbench("gate rows.jsonl --incumbent half").exits(2).says("random halves");

    // Two tasks can show nothing, so each finding stands beside `unknown`.
    let mut recheck = world.command("recheck out --only t0 t1 --model claude-opus-4-6 --out newer");
    Outcome::of(mock.serve(&mut recheck)).exits(0).says("Sections, then and now");
    let both = world.wfbench("report newer --format json").json()["recheck"].take();
    let mut sections = both["sections"].as_array().unwrap().iter();
    assert!(sections.any(|it| it["then"] == "needed" && it["now"] == "unknown"), "{both:#}");
    assert!(world.rows("newer").iter().all(|row| row["model"] == "claude-opus-4-6"));

    // A check that is added afterwards costs no new cell.
    let suite = world.read("suite.yaml");
    let added = "checks:\n  - {name: migrates, command: exit 77, section: Migrations}\n";
    world.write("later.yaml", suite.replace("checks:\n", added));
    world.wfbench("regrade out --tasks later.yaml --out later --workers 2").exits(0);
    assert_eq!(findings(&world, "later")[3], "not_applicable");
    assert!(world.read("later/overlay/CLAUDE.md").contains("## Migrations"));

    let again =
        ablate(&world, &mock, "repo/CLAUDE.md --out again --reuse-results out --only t0 t1");
    again.exits(0).says("Took over 4 of the 32 cells");

    let (asked, binary) = (mock.requests().len(), env!("CARGO_BIN_EXE_wfbench"));
    let confirm = report["answer"]["next"][0]["command"].as_str().unwrap();
    let confirm = confirm.replacen("&& wfbench ", &format!("&& '{binary}' "), 1);
    let script = format!("{confirm} --only t0 t1 --out confirm --reuse-results out");
    let confirmed = Outcome::of(with_keys(world.program("sh").args(["-c", &script])));
    confirmed.exits(0).says("Took over 0").says("-## Manners");
    let sent = Vec::from_iter(mock.requests()[asked..].iter().map(|it| {
        assert!(it.mentions("## Signing") && !it.mentions("Be good"));
        it.mentions("## Manners")
    }));
    assert_eq!((sent.len(), sent.iter().filter(|is_whole| **is_whole).count()), (4, 2));
    world.wfbench("gate confirm").exits(4);
}

#[test]
fn a_file_that_cannot_be_ablated_is_refused_before_any_spend() {
    let (world, mock) = (world(2, &format!("agent: builtin\n{CHECKS}")), model());
    world.write("repo/GEMINI.md", whole_file());
    world.write("repo/typo/CLAUDE.md", whole_file().replace("Manners", "Good manners"));
    world.write("repo/import/CLAUDE.md", "@../AGENTS.md\n");
    world.write("repo/empty.md", "\n");
    world.write("repo/latin.md", b"caf\xe9");
    world.write("repo/rules.txt", "Be good.");
    world.write("pdf/SKILL.md", whole_file());
    for (words, why) in [
        ("repo/NONE.md", "there is no file"),
        ("repo/typo/CLAUDE.md", r#"did you mean "Good manners"?"#),
        ("repo/import/CLAUDE.md", "only imports other files"),
        ("repo/empty.md", "has no text"),
        ("repo/latin.md", "is not UTF-8"),
        ("repo/rules.txt", "is not a Markdown file"),
        ("pdf", "under `skills`"),
        ("repo/CLAUDE.md --compare HEAD", "makes its own two arms"),
        ("repo/GEMINI.md", "GEMINI.md would never reach the model"),
    ] {
        ablate(&world, &mock, &format!("{words} --out out")).exits(2).says(why);
    }
    assert!(mock.requests().is_empty() && !world.path("out").exists());

    world.write("repo/notes.md", whole_file());
    ablate(&world, &mock, "repo/notes.md --out out").exits(0).says("does not load notes.md");
}

#[test]
fn drafted_checks_are_marked_and_can_be_pasted_into_the_suite() {
    let mock = Mock::start(|request| match request.mentions("old migration") {
        true => Reply::text("CHECK: If it changes a schema, it adds a \"new\" migration: always."),
        false if request.mentions("in the spring") => Reply::text("NONE"),
        false => Reply::text("I am not sure."),
    });
    let world = world(1, &format!("agent: builtin\n{CHECKS}"));
    let draft = |flags| ablate(&world, &mock, &format!("repo/AGENTS.md --draft-checks {flags}"));
    draft("").exits(2).says("names no judge");
    let suite = format!("judge: {{model: claude-haiku-4-5}}\n{}", world.read("suite.yaml"));
    world.write("suite.yaml", &suite);
    let drafts = (draft("").exits(0).says("3 requests cost $"))
        .says("# Model-written by claude-haiku-4-5")
        .says("name: model-written-migrations")
        .says(r#"# "Research": the model's answer was not in the form"#)
        .says(r#"# "History": the model found no rule"#);
    assert!(mock.requests().iter().all(|request| !request.mentions("## Signing")));
    draft("--max-total-usd 0.001").exits(1).says("model-written-migrations").says("Research");
    assert_eq!(mock.requests().len(), 4);

    world.write("suite.yaml", suite.replace("checks:\n", &drafts.stdout));
    (ablate(&world, &mock, "repo/AGENTS.md --dry-run").exits(0))
        .says("Migrations (checked on 1 task)")
        .says("History (no check)");
}

#[test]
fn claude_code_gets_each_half_of_a_skill_that_an_arm_names() {
    let world = world(1, "agent: claude-code\narms: {plain: {}, skilled: {skills: [pdf]}}\n");
    let head = "---\nname: pdf\ndescription: Helps with documents\n---\n";
    let skill =
        format!("{head}## Reading\nRead it page by page.\n## Writing\nWrite it with care.\n");
    world.write("pdf/SKILL.md", &skill);
    let mock =
        Mock::script([Reply::call("Skill", json!({"skill": "pdf"})), Reply::text("Answer.")]);
    ablate(&world, &mock, "pdf --out out").exits(0).says("in arm skilled");
    for row in world.rows("out") {
        let (sent, sections) = (world.artifact(&row, "requests"), row["sections"].to_string());
        assert_eq!(sent.contains("page by page"), sections.contains("Reading"));
        assert_eq!(sent.contains("with care."), sections.contains("Writing"));
        assert_eq!(row["skills_used"], json!(["pdf"]));
    }
    assert_eq!(world.read("out/overlay/.claude/skills/pdf/SKILL.md"), skill);
    assert!(!world.path("out/original").exists());
}
