//! A verdict claims no more than its rows show, and `gate` and the report agree on the winner.

use serde_json::{Value, json};

use super::{report, with_rows};
use crate::support::{Outcome, World};

/// One run of each task. `fields` gives a task's other fields.
fn arm(name: &str, [solves, tasks]: [u32; 2], fields: impl Fn(u32) -> Value) -> Vec<Value> {
    let row = |task| {
        let error_kind = (task >= solves).then_some("oracle-failed");
        let mut row = json!({"task": format!("t{task}"), "arm": name, "error_kind": error_kind});
        row.as_object_mut().unwrap().extend(fields(task).as_object().unwrap().clone());
        row
    };
    (0..tasks).map(row).collect()
}

fn costing(usd: f64) -> impl Fn(u32) -> Value {
    move |_| json!({"cost_usd": usd})
}

fn gate(world: &World, flags: &str) -> Outcome {
    world.wfbench(&format!("gate rows.jsonl --incumbent baseline {flags}"))
}

#[test]
fn an_arm_that_used_no_model_has_no_cost_and_a_free_model_costs_nothing() {
    let used = |usd: f64, turns: u32| move |_| json!({"cost_usd": usd, "num_turns": turns});
    let arms = [
        arm("paid", [30, 60], used(1.0, 3)),
        arm("free", [30, 60], used(0.0, 3)),
        arm("none", [30, 60], used(0.0, 0)),
        arm("same", [30, 60], used(0.0, 0)),
        arm("gains", [55, 60], used(0.0, 0)),
    ];
    let world = with_rows(arms.concat());
    for (old, new, flags, finding) in [
        ("paid", "free", "", "cheaper"),
        ("paid", "none", "", "unknown"),
        ("paid", "none", "--metric num_turns", "unknown"),
        ("paid", "none", "--policy thresholds --promotion-min-runs 1", "unknown"),
        ("none", "paid", "", "unknown"),
        ("none", "same", "", "unknown"),
        ("paid", "gains", "", "better"),
        ("paid", "gains", "--max-cost-increase 10", "unknown"),
        ("none", "gains", "--max-cost-increase 10", "better"),
        ("none", "same", "--policy no-regression --max-cost-increase 10", "within_margin"),
    ] {
        let line = format!("gate rows.jsonl --incumbent {old} --candidate {new} {flags} --json");
        let verdict = world.wfbench(&line).json()["verdicts"][0].clone();
        assert_eq!(verdict["finding"], finding, "{line}");
        assert_eq!(verdict.to_string().contains("cuts cost"), new == "free", "{verdict}");
    }
}

#[test]
fn gate_and_the_report_prefer_the_cheaper_of_two_like_gains() {
    let arms = [("baseline", 100, 1.0), ("gold", 131, 10.0), ("lean", 130, 0.5), ("low", 112, 0.1)];
    let rows = arms.iter().flat_map(|&(name, solves, usd)| arm(name, [solves, 200], costing(usd)));
    let world = with_rows(rows);
    let json = report(&world, "rows.jsonl", "json").json();
    assert_eq!(json["answer"]["ranking"], json!(["lean", "gold", "low", "baseline"]));
    report(&world, "rows.jsonl", "md").says("gold gained no more than the interval of lean allows");

    assert_eq!(gate(&world, "--json").json()["winner"], "lean");
    let text = gate(&world, "").exits(0).stdout;
    assert!(text.starts_with("Winner (exploratory): lean. Of the 3 arms that beat"), "{text}");
    assert!(text.find("Promote lean") < text.find("Promote gold"), "{text}");
    assert_eq!(gate(&world, "--policy no-regression --json").json()["winner"], Value::Null);
}

#[test]
fn a_limit_inside_the_interval_of_cost_is_not_said_to_be_sure() {
    let noisy = |task| json!({"cost_usd": if task % 2 == 0 { 0.5 } else { 2.5 }});
    let world =
        with_rows([arm("baseline", [20, 60], costing(1.0)), arm("new", [40, 60], noisy)].concat());
    for (limit, code, is_unsure) in [(10, 3, false), (45, 3, true), (55, 0, true), (200, 0, false)]
    {
        let said = gate(&world, &format!("--max-cost-increase {limit}")).exits(code).stdout;
        let doubt = format!("Whether the cost passes the limit of {limit}% is not sure");
        assert_eq!(said.contains(&doubt), is_unsure, "{said}");
        assert_eq!(said.lines().next().unwrap().contains("the true rise"), is_unsure, "{said}");
    }
}

#[test]
fn the_size_that_is_needed_counts_every_arm_and_a_gain_that_fits() {
    let arms = [("baseline", 1.0), ("a", 1.0), ("b", 4.0)];
    let world = with_rows(arms.iter().flat_map(|&(name, usd)| arm(name, [17, 20], costing(usd))));
    let needs = gate(&world, "--json").json()["verdicts"][0]["needs"].clone();
    assert_eq!(needs["to_show"], "a gain of 10 points of solve rate");
    let tasks = needs["tasks"].as_u64().unwrap();
    assert_eq!(
        [&needs["cells"], &needs["cost_usd"]],
        [&json!(3 * tasks), &json!(6.0 * tasks as f64)]
    );
}

#[test]
fn the_first_screen_gives_its_reason_and_doubts_a_price_that_noise_could_explain() {
    let arms = [arm("baseline", [20, 60], costing(1.0)), arm("new", [40, 60], costing(1.9))];
    report(&with_rows(arms.concat()), "rows.jsonl", "md")
        .says("new has a higher solve rate than baseline. Each is an arm")
        .says("changes the solve rate by between +")
        .says("Neither solve is shown to be cheaper");
}

#[test]
fn a_long_line_of_a_diff_is_cut_around_its_difference() {
    let model = |end: &str| {
        let model = format!("{}{end}", "é ".repeat(400));
        move |_| json!({"model": model})
    };
    let arms = [arm("baseline", [1, 1], model("before")), arm("new", [1, 1], model("after"))];
    let text = report(&with_rows(arms.concat()), "rows.jsonl", "text").stdout;
    for (start, end) in [("-… ", "é before"), ("+… ", "é after")] {
        assert!(text.lines().any(|it| it.trim().starts_with(start) && it.ends_with(end)), "{text}");
    }
}
