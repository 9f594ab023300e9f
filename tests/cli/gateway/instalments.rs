//! Sweeps that stop early: the suite's `gate`, the shuffled order of tasks, caps and `resume`.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::USUAL_USD;
use crate::support::mock::{Mock, Reply, with_keys};
use crate::support::{FIX, Outcome, TASK, World, arms, suite_of};

/// Each cell makes one request. The arm `new` then fixes every task, and `old` none.
fn world(tasks: usize) -> World {
    let more = "gate: {stop_early: true}\narms: {old: {}, new: {env: {DO: fix}}}\n";
    let world = super::world("[ $(ask) = 200 ] && $DO", more);
    let task = |id| {
        let oracle = "{command: grep -q fixed state.txt}";
        format!("  - {{id: t{id}, repo: repo, prompt: Fix., oracle: {oracle}}}\n")
    };
    world.write("suite.yaml", world.read("suite.yaml") + &String::from_iter((1..tasks).map(task)));
    world
}

fn plan(world: &World) -> Value {
    serde_json::from_str(&world.read("out/sweep.json")).unwrap()
}

fn verdict(world: &World, code: i32) -> Value {
    world.wfbench("gate out --json").exits(code).json()["verdicts"][0].take()
}

#[test]
fn a_sweep_is_paid_in_instalments_and_ends_at_its_first_finding() {
    let (world, mock) = (world(20), Mock::script([]));
    let cap = format!("--workers 3 --max-total-usd {}", 12.5 * USUAL_USD);
    super::run(&world, &mock, &cap).exits(1);
    let so_far = verdict(&world, 4);
    assert_eq!(json!([so_far["finding"], so_far["settled"]]), json!(["unknown", false]));
    assert_eq!(so_far["interim"]["planned_tasks"], 20);

    let resume = || Outcome::of(with_keys(&mut world.command("resume out --max-total-usd 9")));
    let said = resume().exits(0).says("after 10 of 20 tasks").stdout;
    assert!(!said.contains("not run"), "{said}");
    let order = plan(&world)["task_order"].take();
    let first = BTreeSet::from_iter(order.as_array().unwrap()[..10].iter().map(Value::to_string));
    let rows = world.rows("out");
    assert_eq!(BTreeSet::from_iter(rows.iter().map(|row| row["task"].to_string())), first);
    let found = verdict(&world, 0);
    assert_eq!(json!([found["finding"], found["exploratory"]]), json!(["better", false]));

    resume().exits(0);
    assert_eq!((rows.len(), world.rows("out")), (20, rows));
    world.wfbench("audit out").exits(0);
}

#[test]
fn a_paused_sweep_offers_only_resume_while_a_rival_is_not_settled() {
    let (world, mock) = (world(20), Mock::script([]));
    world.write("suite.yaml", world.read("suite.yaml").replace("old: {}, ", "old: {}, twin: {}, "));
    super::run(&world, &mock, &format!("--workers 2 --max-total-usd {}", 39.5 * USUAL_USD))
        .exits(1)
        .says("new, for now.");
    world.wfbench("gate out").exits(0).says("Winner: new. The winner may still change");
    let next = world.wfbench("report out --format json").json()["answer"]["next"].take();
    let [step] = &next.as_array().unwrap()[..] else { panic!("{next}") };
    assert!(step["why"].as_str().unwrap().starts_with("The winner may still change"), "{step}");
    assert!(step["command"].as_str().unwrap().starts_with("wfbench resume"), "{step}");
}

#[test]
fn a_missing_cell_is_tried_again_before_the_look_that_it_would_spoil() {
    let requests = AtomicUsize::new(0);
    let mock = Mock::start(move |_| match requests.fetch_add(1, Ordering::SeqCst) {
        0 | 1 => Reply::error(500, "Down."),
        _ => Reply::text("Done."),
    });
    let world = world(5);
    super::run(&world, &mock, "--retries 1").exits(0);
    let attempts =
        Vec::from_iter(world.rows("out").into_iter().map(|row| row["attempts"].as_u64()));
    assert!(attempts.contains(&Some(3)), "{attempts:?}");
    assert_eq!(verdict(&world, 0)["finding"], "better");
    world.wfbench("audit out").exits(0);
}

#[test]
fn reused_cells_do_not_delay_the_stop_and_the_dry_run_counts_them() {
    let world = World::with_task();
    world.write("old.yaml", arms(&[("old", "true")]) + TASK);
    world.wfbench("run --tasks old.yaml --out old --runs 12 --workers 2").exits(0);
    let suite = arms(&[("old", "true"), ("new", FIX)]) + TASK;
    let flags = "--policy tested --stop-early --runs 12 --reuse-results old";
    world.run(&suite, &format!("{flags} --dry-run")).exits(0).says("Reused: 12 cells");
    world.run(&suite, flags).exits(0);
    let paid = world.rows("out").iter().filter(|row| row["arm"] == "new").count();
    let found = verdict(&world, 0);
    assert!(paid < 12 && found["incumbent"]["observed"] == paid, "{paid}: {found:#}");
}

#[test]
fn the_suite_gives_the_rule_and_flags_override_it() {
    let gate = "gate: {policy: tested, stop_early: true, alpha: 0.1, max_cost_increase: 50}\n";
    let suite = format!("{gate}{}{TASK}", arms(&[("old", "true"), ("new", FIX)]));
    for (flags, expected) in [
        ("", json!(["tested", true, 0.1, 50.0, null])),
        ("--no-stop-early --alpha 0.2", json!(["tested", false, 0.2, 50.0, null])),
        ("--policy general", json!(["general", true, 0.1, 50.0, ["fix"]])),
        ("--policy thresholds", json!(["thresholds", false, 0.1, null, null])),
    ] {
        let world = World::with_task();
        world.run(&suite, flags).exits(0);
        let plan = plan(&world);
        let [policy, stops, alpha, limit] =
            ["policy", "stop_early", "alpha", "max_cost_increase"].map(|key| &plan["gate"][key]);
        assert_eq!(json!([policy, stops, alpha, limit, plan["task_order"]]), expected, "{flags}");
    }
    let world = World::with_task();
    for (gate, why) in [
        ("alpha: 5", "a chance from"),
        ("max_cost_increase: half", "a percentage"),
        ("policy: thresholds, stop_early: true", "makes none"),
    ] {
        let suite = format!("gate: {{{gate}}}\n{}", suite_of(FIX, &[]));
        world.run(&suite, "--dry-run").exits(2).says(why);
    }
}

#[test]
fn evolve_follows_the_suites_rule() {
    let world = world(12);
    let gate = "policy: no-regression";
    world.write("suite.yaml", world.read("suite.yaml").replace("stop_early: true", gate));
    let refusal = world.wfbench("evolve --tasks suite.yaml --out out").exits(2);
    refusal.says("the `no-regression` policy never shows");
}

#[test]
fn a_dry_run_prices_a_larger_sweep_and_warns_of_an_incumbent_that_solves_everything() {
    let world = super::world("ask; fix", "arms: {old: {}, new: {env: {A: b}}}\n");
    let mock = Mock::script([]);
    let dry_run = || super::run(&world, &mock, "--dry-run").exits(0);
    dry_run()
        .says("Showing a gain of 10 points of solve rate takes about 154 tasks with 1 run each");
    super::run(&world, &mock, "").exits(0);
    world.sh("rm -r out");
    let said = dry_run().says("solve rate is already 100%").says(" cells, or about $").stdout;
    assert!(!said.contains("Showing a gain"), "{said}");
}

#[test]
fn a_task_whose_setup_fails_is_left_out_of_the_verdict_and_named() {
    let world = World::with_task();
    let broken =
        "  - {id: broken, repo: repo, prompt: Fix., setup: exit 3, oracle: {command: 'false'}}\n";
    let suite = arms(&[("old", "true"), ("new", FIX)]) + TASK + broken;
    world.run(&suite, "--policy tested --runs 5").exits(1);
    assert_eq!(verdict(&world, 0)["left_out"], json!(["broken"]));
    world.wfbench("gate out").says("could not be run for any arm: broken.");
}

#[test]
fn a_stored_decision_that_todays_tests_overturn_is_named() {
    let world = World::with_task();
    world.run(&(arms(&[("old", "true"), ("new", FIX)]) + TASK), "").exits(0);
    assert_eq!(verdict(&world, 4)["revised_from"], Value::Null);
    world.sh("sed -i 's/insufficient_evidence/promote/; /.finding.:/d' out/promotion.json");
    world.wfbench("resume out").exits(0);
    assert_eq!(verdict(&world, 4)["revised_from"], "promote");
    world.wfbench("report out").exits(0).says("An earlier version of wfbench decided otherwise");
}
