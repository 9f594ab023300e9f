//! Sweeps that run their tasks in a shuffled order, and are judged on a prefix of it.

use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::model::Digest;

/// A plan of one run that takes the tasks in this order.
fn plan(order: impl IntoIterator<Item = String>) -> Plan {
    let (order, digest) = (Vec::from_iter(order), Digest::of(""));
    let task = |id| json!({"id": id, "binding": {"commit": "", "fields": {}}});
    let arm = |name| json!({"name": name, "digest": digest, "agent": "command"});
    let plan = json!({
        "schema_version": 1, "wfbench_version": "", "created_at": "2000-01-01T00:00:00Z",
        "seed": 0, "runs": 1, "timeout_s": 1, "scripted_model": false, "inputs_digest": digest,
        "tasks": Vec::from_iter(order.iter().map(task)), "task_order": order, "arms": ARMS.map(arm),
        "gate": Rule { stop_early: true, ..by(Policy::General) },
    });
    serde_json::from_value(plan).unwrap()
}

fn so_far(plan: &Plan, rows: &[Row]) -> Verdict {
    of_sweep(plan, rows, &SweepStatus::Unfinished).unwrap().remove(0)
}

#[test]
fn only_a_whole_tenth_at_the_start_of_the_order_is_judged() {
    let plan = plan((0..200).map(|task| format!("t{task}")));
    assert_eq!(looks(&plan), [20, 40, 60, 80, 100, 120, 140, 160, 180, 200]);
    let mut rows = sweep(&["f"; 59], &["S"; 59], 1.0);
    let verdict = so_far(&plan, &rows);
    assert_eq!(
        (verdict.finding, verdict.tasks, verdict.candidate.observed),
        (Finding::Better, 40, 40)
    );
    assert!(verdict.summary.contains("after 40 of 200 tasks"), "{}", verdict.summary);

    rows.retain(|row| row.task != "t7");
    let verdict = so_far(&plan, &rows);
    assert_eq!(
        (verdict.finding, verdict.settled, verdict.candidate.missing),
        (Finding::Unknown, false, 0)
    );
}

#[test]
fn a_sweep_of_equals_goes_on_until_it_can_say_no() {
    let plan = plan((0..200).map(|task| format!("t{task}")));
    let at = |tasks| {
        let verdict = so_far(&plan, &sweep(&vec!["S"; tasks], &vec!["S"; tasks], 1.0));
        (verdict.finding, verdict.settled)
    };
    assert_eq!([60, 80].map(at), [(Finding::Unknown, false), (Finding::NoGain, true)]);
}

proptest! {
    #![proptest_config(crate::model::seeded(20))]

    #[test]
    fn the_calibration_stops_where_a_sweep_does(gain in -0.3..0.4, price in 0.6..1.4, seed: u64) {
        let rows = World::MIXED.gaining(gain).costing(price).rows((60, 1), seed);
        let mut order = Vec::from_iter((0..60).map(|task| task.to_string()));
        order.sort();
        let plan = plan(order);
        let mut verdicts = looks(&plan).into_iter().map(|tasks| {
            let has_run = |row: &&Row| plan.task_order[..tasks as usize].iter().any(|id| **id == row.task);
            so_far(&plan, &Vec::from_iter(rows.iter().filter(has_run).cloned()))
        });
        let verdict = verdicts.find(|verdict| verdict.settled).unwrap();
        let fast = fast_gate::stopping_early(&by(Policy::General), &rows, 1).unwrap();
        prop_assert_eq!((fast.findings[0], fast.used), (verdict.finding, verdict.tasks as f64 / 60.0));
    }
}
