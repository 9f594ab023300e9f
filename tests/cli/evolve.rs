//! `wfbench evolve`, with scripted agents and proposers.

use std::process::Stdio;
use std::time::Duration;

use serde_json::json;

use crate::support::mock::{Mock, Reply};
use crate::support::{Outcome, World};

/// It solves a task when its instructions say to, for all tasks or for that one.
const OBEDIENT: &str = r#"agent:
  command: |
    echo "working on $(cat)"
    echo tried > state.txt
    if grep -qx -e 'Fix everything.' -e "Fix $WFBENCH_TASK." CLAUDE.md; then echo fixed > state.txt; fi
"#;

/// It solves half of its cells, by a coin that depends on everything and favours nothing.
const ERRATIC: &str = r#"agent:
  command: |
    echo tried > state.txt
    case $(echo "$WFBENCH_TASK $WFBENCH_RUN" | cat - CLAUDE.md | sha256sum) in [0-7]*) echo fixed > state.txt; esac
"#;

/// Two held-out tasks keep a test quick, and support a verdict about those two only.
const EVOLVE: &str =
    "evolve --tasks suite.yaml --out out --holdout unseen-1 unseen-2 --workers 2 --policy tested";

fn world(agent: &str) -> World {
    world_of(agent, &["seen-1", "seen-2", "unseen-1", "unseen-2"])
}

fn world_of(agent: &str, tasks: &[&str]) -> World {
    let world = World::with_task();
    world.write("repo/CLAUDE.md", "Be brief.\n");
    world.commit("repo", "Instruct");
    world.write("oracles/check.sh", "echo ORACLE-SAYS; grep -qx fixed state.txt # ORACLE-TEXT\n");
    let task = |id| {
        let files = json!([{"source": "check.sh", "target": "check.sh"}]);
        json!({"id": id, "repo": "repo", "prompt": format!("the prompt of {id}"),
               "oracle": {"command": "sh \"$WFBENCH_ORACLE_ROOT/check.sh\"", "files": files}})
    };
    let tasks = json!(Vec::from_iter(tasks.iter().map(task)));
    world.write("suite.yaml", format!("{agent}runs: 3\ntasks: {tasks}\n"));
    world
}

/// `script` is the proposer. In it, `$n` is the generation.
fn evolve(world: &World, script: &str, flags: &str) -> Outcome {
    let script =
        format!("n=$(($(ls earlier | wc -l) + 1)); echo \"Idea $n.\" > proposal.md; {script}");
    Outcome::of(world.command(&format!("{EVOLVE} {flags}")).args(["--proposer-command", &script]))
}

#[test]
fn a_planted_improvement_is_found_confirmed_and_applied() {
    let world = world(OBEDIENT);
    let script = "grep -r . config evidence earlier; case $n in
        1) echo 'Be kind.' >> config/CLAUDE.md;;
        2) grep -q 'Be kind.' earlier/1/config/CLAUDE.md && echo 'Fix everything.' >> config/CLAUDE.md;;
    esac";
    let outcome = evolve(&world, script, "--generations 3 --apply").exits(0);
    assert_eq!(world.read("repo/CLAUDE.md"), "Be brief.\nFix everything.\n");
    let history = world.read("out/history.md");
    assert!(outcome.stdout.starts_with(&history));
    insta::assert_snapshot!(history, @"
    # Evolution

    Generation 2 is promoted. Its evidence is in out/gen-2/confirm.

    - Held out: unseen-1, unseen-2
    - Spent: $0.00

    ## Generation 1: dropped at screening

    - Screening. No verdict (on these tasks only; exploratory): neither baseline nor candidate solved anything.

    The proposal:

        Changes CLAUDE.md

        Idea 1.

    ## Generation 2: promoted

    - Screening. Promote candidate over baseline (on these tasks only; exploratory): it raises the solve rate from 0% to 100%, and has an unknown effect on cost.
    - Held out. Promote candidate over baseline (on these tasks only): it raises the solve rate from 0% to 100%, and has an unknown effect on cost.

    The proposal:

        Changes CLAUDE.md

        Idea 2.
    ");

    let confirmed = world.rows("out/gen-2/confirm");
    assert!(confirmed.iter().all(|row| row["task"].as_str().unwrap().starts_with("unseen")));
    assert!(confirmed.len() == 12 && confirmed.iter().all(|row| row["reused"] == false));
    assert!(world.read("out/gen-2/confirm/sweep.json").contains("\"alpha\": 0.025,"));
    world.wfbench("apply out/gen-2/screen").exits(2).says("only screened");

    let seen = world.read("out/gen-2/propose/cells/propose/proposer/0/transcript.jsonl");
    assert!(seen.contains("working on the prompt of seen-1") && seen.contains("Idea 1."), "{seen}");
    assert!(!seen.contains("ORACLE-") && !seen.contains("unseen"), "{seen}");
}

#[test]
fn by_default_it_screens_within_tasks_and_confirms_across_them() {
    let world = world_of(OBEDIENT, &["seen", "a", "b", "c", "d", "e"]);
    let evolve = |idea: &str, out: &str| {
        world.write("idea/CLAUDE.md", idea);
        let flags = "--holdout a b c d e --initial-overlay idea --runs 2 --workers 2";
        let outcome = world.wfbench(&format!("evolve --tasks suite.yaml --out {out} {flags}"));
        outcome.exits(0).says("Screening. Promote candidate over baseline (on these tasks only")
    };
    evolve("Fix seen.\nFix a.\nFix b.\nFix c.\n", "some")
        .says("from 0% to 60% on these 5 tasks, but that is not shown to hold on others")
        .says("No proposal was promoted");
    evolve("Fix everything.\n", "all").says("Held out. Promote candidate over baseline: it raises");
    world.wfbench("apply all/gen-1/confirm").exits(0);
}

#[test]
fn a_proposal_that_memorises_its_tasks_is_rejected() {
    let world = world(OBEDIENT);
    let script =
        r#"sed -n 's/.*"task": "\(.*\)".*/Fix \1./p' evidence/*/cell.json >> config/CLAUDE.md"#;
    evolve(&world, script, "--apply").exits(0).says("not confirmed on the held-out tasks");
    assert!(world.read("out/history.md").contains("from 0% to 100%"));
    assert_eq!(world.read("repo/CLAUDE.md"), "Be brief.\n");
}

#[test]
fn nothing_is_promoted_when_every_proposal_is_noise() {
    let world = world(ERRATIC);
    let outcome =
        evolve(&world, "echo \"Charm $n.\" >> config/CLAUDE.md", "--generations 5 --apply");
    outcome.exits(0).says("No proposal was promoted").says("Generation 5: dropped");
    assert_eq!(world.read("repo/CLAUDE.md"), "Be brief.\n");
}

#[test]
fn an_invalid_proposal_is_dropped_before_it_is_paid_for() {
    let world = world(OBEDIENT);
    world.wfbench("run --tasks suite.yaml --out seed --runs 1").exits(0);
    let script = "case $n in
        1) echo evil > config/hook.sh;;
        2) ln -s /etc/passwd config/notes.md;;
        3) rm config/CLAUDE.md;;
        4) ;;
        5) exit 1;;
    esac";
    let outcome = evolve(&world, script, "--generations 5 --seed-results seed").exits(0);
    let causes =
        ["not Markdown", "a symlink", "deletes CLAUDE.md", "changes nothing", "agent-error"];
    let sections = outcome.stdout.split("## Generation").skip(1);
    assert!(
        sections.zip(causes).filter(|(text, cause)| text.contains(cause)).count() == 5,
        "{outcome:?}"
    );
    assert_eq!(world.sh("ls -d out/*/screen out/baseline 2>/dev/null || true"), "");
    world.sh("grep -rq seen-1 out/gen-1/brief; ! grep -rq unseen out/gen-1/brief");
}

#[test]
fn a_killed_evolution_goes_on_without_repeating_a_cell() {
    let world = world(&OBEDIENT.replace("echo tried", "sleep 0.1; echo tried"));
    world.write("idea/CLAUDE.md", "Fix everything.\n");
    let line = format!("{EVOLVE} --initial-overlay idea");
    let mut running =
        world.command(&line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let results = world.path("out/gen-1/confirm/results.jsonl");
    let finished = loop {
        let ended = running.try_wait().unwrap();
        match std::fs::read_to_string(&results).unwrap_or_default().split_once('\n') {
            Some((row, _)) => break row.to_owned(),
            None => assert!(ended.is_none(), "it ended before its confirmation"),
        }
        std::thread::sleep(Duration::from_millis(5));
    };
    running.kill().unwrap();
    running.wait().unwrap();
    let screened = world.read("out/gen-1/screen/journal.jsonl");

    world.wfbench(&format!("{line} --generations 9")).exits(2).says("other settings");
    world.write("idea/CLAUDE.md", "Edited since.\n");
    world.wfbench(&format!("{line} --apply")).exits(0).says("Generation 1 is promoted");
    assert_eq!(world.read("repo/CLAUDE.md"), "Fix everything.\n");
    assert_eq!(world.read("out/gen-1/screen/journal.jsonl"), screened);
    assert!(world.read(&results).contains(&finished));
}

#[test]
fn one_budget_covers_every_sweep_and_the_proposer() {
    let world = world("agent: builtin\nmodel: m\nprices: {m: {input: 0, output: 1000000}}\n");
    let mock = Mock::start(|request| {
        let command = if request.mentions("Improve the configuration") {
            "echo 'Fix everything.' >> config/CLAUDE.md; echo Why. > proposal.md"
        } else if request.mentions("Fix everything.") {
            "echo fixed > state.txt"
        } else {
            "true"
        };
        let reply = request
            .next_of(&[Reply::call("shell", json!({"command": command})), Reply::text("Done.")]);
        reply.usage(crate::support::mock::Usage {
            input: 1,
            cache_read: 0,
            cache_write: 0,
            output: 1,
        })
    });
    let evolve = |usd| {
        Outcome::of(mock.serve(&mut world.command(&format!("{EVOLVE} --max-total-usd {usd}"))))
    };

    // A request costs $1: 12 for the baseline, 2 for the proposer, and then 12 for the screening.
    evolve(18).exits(1).says("spent its --max-total-usd of 18").says("--out out");
    let paid = mock.served().output;
    assert!((18..=19).contains(&paid), "{paid}");
    evolve(18).exits(1);
    assert_eq!(mock.served().output, paid);
    let outcome = evolve(100).exits(0).says("wfbench apply out/gen-1/confirm");
    outcome.says(&format!("Spent: ${}.00", mock.served().output));
}

#[test]
fn a_proposal_that_holds_the_solutions_is_refused_and_the_evolution_goes_on() {
    const ANSWER: &str = "a line of the solution that nobody would write by chance";
    let world = world(OBEDIENT);
    world.write("repo/state.txt", format!("fixed\n{ANSWER}\n"));
    world.sh(r#"git -C repo diff > fix.patch; git -C repo checkout -q .
        sed -i 's/"repo":/"solution":"fix.patch",&/g' suite.yaml"#);
    let script = format!(
        "echo 'Fix everything.' >> config/CLAUDE.md; [ $n = 2 ] || echo '{ANSWER}' >> config/CLAUDE.md"
    );
    evolve(&world, &script, "--generations 2")
        .exits(0)
        .says("CLAUDE.md of arm candidate holds what the solution adds")
        .says("Generation 2 is promoted");
}

#[test]
fn an_evolution_that_could_prove_nothing_is_refused_before_any_spend() {
    let world = world(OBEDIENT);
    world.write("same/CLAUDE.md", "Be brief.\n");
    for (flags, cause) in [
        ("--runs 1", "could not promote even a perfect proposal"),
        ("--holdout seen-1 seen-2", "at least one task to learn from"),
        ("--holdout nope", "no selected task is called nope"),
        ("--initial-overlay absent", "absent"),
        ("--proposer-model latest", "--proposer-model"),
        ("--initial-overlay same", "changes nothing"),
    ] {
        world.wfbench(&format!("{EVOLVE} {flags}")).exits(2).says(cause);
        assert!(!world.path("out").exists(), "{flags}");
    }
    for (flags, cause) in [
        ("--runs 50", "that takes at least 5, and there are 2"),
        ("--generations 2", "that takes at least 6"),
        ("--policy no-regression", "never shows that a proposal helps"),
    ] {
        world.wfbench(&format!("evolve --tasks suite.yaml --out out {flags}")).exits(2).says(cause);
        assert!(!world.path("out").exists(), "{flags}");
    }
}

#[test]
fn the_held_out_tasks_are_proven_before_a_proposal_is_paid_for() {
    let world = world_of(OBEDIENT, &["seen", "a", "b", "c", "d", "e"]);
    let suite = world.read("suite.yaml");
    for (setup, code, cause) in [
        ("echo fixed > state.txt", 2, "at least 5, and there are 4"),
        ("exit 9", 1, "setup exited"),
    ] {
        let broken = format!(r#""id":"e","setup":"{setup}""#);
        world.write("suite.yaml", suite.replace(r#""id":"e""#, &broken));
        let refused = world.wfbench("evolve --tasks suite.yaml --out out --holdout a b c d e");
        refused.exits(code).says("task e").says(cause);
        assert!(!world.path("out").exists(), "{setup}");
    }
}

#[test]
fn a_dry_run_gives_the_split_and_the_most_cells_and_writes_nothing() {
    let world = world(OBEDIENT);
    let outcome = evolve(&world, "exit 1", "--dry-run --runs 5 --generations 2").exits(0);
    let outcome = outcome.says("At most 70 cells in 2 generations").says("At most: $100");
    outcome.says("Held-out tasks:\n  unseen-1\n  unseen-2").says("What a confirmation can show");
    evolve(&world, "exit 1", "--dry-run --runs 1").exits(2).says("could not promote");
    assert!(!world.path("out").exists());
}

#[test]
fn the_delivery_check_can_be_switched_off() {
    let world = world_of(OBEDIENT, &["seen-1", "unseen-1", "unseen-2"]);
    evolve(&world, "echo 'Be kind.' >> config/CLAUDE.md", "--no-delivery-check").exits(0);
    let inputs = world.read("out/gen-1/screen/inputs/inputs.json");
    assert!(inputs.contains(r#""check_delivery": false"#), "{inputs}");
}
