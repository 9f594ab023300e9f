mod findings;
mod looks;
mod pairs;

use proptest::prelude::*;

use super::Decision::{InsufficientEvidence, KeepIncumbent, Promote};
use super::calibration::even_world::{ARMS, EvenWorld};
use super::calibration::fast_gate;
use super::calibration::worlds::{MissingData, World};
use super::*;
use crate::model::review::ReviewScore;
use crate::model::row::ErrorKind;
use crate::model::rule::{Metric, Quality};

/// For each task, one letter a run: solved (`S`), failed (`f`), missing (`?`) or absent (` `).
fn arm(arm: usize, tasks: &[&str], cost: f64) -> Vec<Row> {
    let cells = tasks.iter().enumerate().flat_map(|(task, runs)| {
        runs.chars().zip(0..).map(move |(outcome, run)| (task, outcome, run))
    });
    let row = |(task, outcome, run)| Row {
        task: format!("t{task}"),
        arm: ARMS[arm].into(),
        run,
        model: Some("m".into()),
        resolved: outcome == 'S',
        error_kind: (outcome == '?').then_some(ErrorKind::InfraError),
        cost_usd: Some(cost),
        ..Row::default()
    };
    cells.filter(|cell| cell.1 != ' ').map(row).collect()
}

/// The incumbent costs 1.
fn sweep(incumbent: &[&str], candidate: &[&str], cost: f64) -> Vec<Row> {
    [arm(0, incumbent, 1.0), arm(1, candidate, cost)].concat()
}

fn by(policy: Policy) -> Rule {
    calibration::rule_for(policy).unwrap()
}

fn under(rule: &Rule, rows: &[Row]) -> Verdict {
    judge(rule, rows, SweepInfo::default()).unwrap().remove(0)
}

fn tested(rows: &[Row]) -> Verdict {
    under(&by(Policy::Tested), rows)
}

/// By the default rule.
fn general(rows: &[Row]) -> Verdict {
    under(&Rule::new(ARMS[0], [ARMS[1]], false), rows)
}

fn look(rows: &[Row], planned: u32, stop_early: bool) -> Verdict {
    let sweep_info = SweepInfo { sweep: None, planned_runs: Some(planned) };
    judge(&Rule { stop_early, ..by(Policy::Tested) }, rows, sweep_info).unwrap().remove(0)
}

fn detectable(rule: &Rule, tasks: usize, runs: u32) -> String {
    Outlook::new(rule, tasks, runs).detectable()
}

const ALWAYS: [&str; 10] = ["SSSSS"; 10];

#[test]
fn a_saving_promotes_only_when_the_sweep_can_rule_out_a_loss() {
    assert_eq!(tested(&sweep(&ALWAYS, &ALWAYS, 0.7)).decision, Promote);
    let small = tested(&sweep(&["SSS"; 4], &["SSS"; 4], 0.7));
    assert_eq!(small.decision, InsufficientEvidence);
    assert!(small.summary.contains("may lose more than 10 points"), "{}", small.summary);

    let needs = small.needs.unwrap();
    let runs = "S".repeat(needs.runs.unwrap() as usize);
    assert_eq!(tested(&sweep(&[&*runs; 4], &[&*runs; 4], 0.7)).decision, Promote);
    assert!((needs.cost_usd.unwrap() - 0.85 * needs.cells as f64).abs() < 1e-9);
}

#[test]
fn a_saving_must_be_at_least_five_percent() {
    let decide = |cost| tested(&sweep(&ALWAYS, &ALWAYS, cost)).finding;
    assert_eq!([0.95, 0.96, 1.5].map(decide), [Finding::Cheaper, Finding::NoGain, Finding::Dearer]);
}

#[test]
fn an_arm_that_solves_nothing_is_never_promoted() {
    let never = ["fffff"; 20];
    assert_eq!(tested(&sweep(&never, &never, 0.1)).decision, InsufficientEvidence);
}

#[test]
fn a_missing_cell_helps_neither_verdict_and_no_estimate() {
    for gap in ["SS???", "SS   "] {
        let verdict = tested(&sweep(&["SSfff"; 10], &[gap; 10], 1.0));
        assert_eq!((verdict.decision, verdict.candidate.missing), (InsufficientEvidence, 30));
        assert_eq!(verdict.differences[0].candidate, 1.0);
        assert_eq!(tested(&sweep(&[gap; 10], &["SSfff"; 10], 1.0)).decision, InsufficientEvidence);
    }
    assert_eq!(tested(&sweep(&["fffff"; 10], &["SSSS?"; 10], 1.0)).decision, Promote);
}

#[test]
fn an_unknown_cost_takes_the_least_helpful_value_in_its_task() {
    let mut rows = sweep(&ALWAYS, &ALWAYS, 0.9);
    assert_eq!(tested(&rows).decision, Promote);
    rows.iter_mut().filter(|row| row.arm == ARMS[1] && row.run > 1).for_each(|r| r.cost_usd = None);
    assert_eq!(tested(&rows).decision, InsufficientEvidence);
}

#[test]
fn several_candidates_share_the_error_rate() {
    let mut rows = sweep(&["Sff"; 6], &["SSS", "SSS", "SSS", "SSf", "SSf", "Sff"], 1.0);
    assert_eq!(tested(&rows).decision, Promote);
    for rival in ["b", "c"] {
        rows.extend(
            arm(1, &["fff"; 6], 1.0).into_iter().map(|row| Row { arm: rival.into(), ..row }),
        );
    }
    let candidates = [ARMS[1], "b", "c"].map(String::from).into();
    let shared = under(&Rule { candidates, ..by(Policy::Tested) }, &rows);
    assert_eq!(shared.decision, InsufficientEvidence);
}

#[test]
fn an_early_look_needs_more_evidence_and_a_rule_that_allows_it() {
    let clear = sweep(&["fff"; 8], &["SSS"; 8], 1.0);
    let early = look(&clear, 10, true);
    assert_eq!((early.decision, early.settled), (Promote, true));
    assert!(early.summary.contains("after 3 of 10 rounds"), "{}", early.summary);
    let peek = look(&clear, 10, false);
    assert_eq!((peek.decision, peek.settled), (InsufficientEvidence, false));

    let fair = sweep(&["Sff"; 6], &["SSS", "SSS", "SSS", "SSf", "SSf", "Sff"], 1.0);
    assert_eq!((tested(&fair).decision, look(&fair, 10, true).settled), (Promote, false));
}

#[test]
fn a_sweep_of_equals_is_given_up_early() {
    let verdict = look(&sweep(&["SSfff"; 10], &["SSfff"; 10], 1.0), 10, true);
    assert_eq!((verdict.decision, verdict.settled), (InsufficientEvidence, true));
}

#[test]
fn a_round_under_way_is_left_out_of_an_early_look() {
    let verdict = look(&sweep(&["fff", "ff"], &["SS", "SSS"], 1.0), 5, true);
    assert_eq!((verdict.interim.unwrap().rounds, verdict.candidate.missing), (2, 0));
}

#[test]
fn no_regression_fails_what_is_shown_to_be_worse() {
    let decide = |candidate, cost| {
        under(&by(Policy::NoRegression), &sweep(&ALWAYS, &[candidate; 10], cost)).decision
    };
    assert_eq!(decide("SSSSS", 1.02), Promote);
    assert_eq!(decide("SSfff", 0.5), KeepIncumbent);
    assert_eq!(decide("SSSSS", 2.0), KeepIncumbent);
    assert_eq!(decide("SS???", 1.0), InsufficientEvidence);
}

#[test]
fn no_regression_passes_only_when_a_large_loss_is_ruled_out() {
    let rule = by(Policy::NoRegression);
    assert_eq!(rule.quality_margin, 20.0);
    for (old, new) in [(["S"; 4], ["f"; 4]), (["S"; 4], ["S"; 4]), (["fffff"; 4], ["fffff"; 4])] {
        assert_eq!(under(&rule, &sweep(&old, &new, 1.0)).decision, InsufficientEvidence, "{new:?}");
    }
    let needs = under(&rule, &sweep(&["SS"; 4], &["SS"; 4], 1.0)).needs.unwrap();
    let runs = "S".repeat(needs.runs.unwrap() as usize);
    assert_eq!(under(&rule, &sweep(&[&*runs; 4], &[&*runs; 4], 1.0)).decision_label(), "pass");
}

#[test]
fn a_gain_or_a_loss_needs_five_tasks_that_differ_however_often_they_run() {
    let decide = |old: &[&str], new: &[&str]| general(&sweep(old, new, 1.0)).decision;
    let (never, always) = (&*"f".repeat(20), &*"S".repeat(20));
    assert_eq!(decide(&[never; 4], &[always; 4]), InsufficientEvidence);
    assert_eq!(decide(&[always; 4], &[never; 4]), InsufficientEvidence);
    assert_eq!(decide(&["f"; 5], &["S"; 5]), Promote);
    assert_eq!(decide(&["S"; 5], &["f"; 5]), KeepIncumbent);
    let four_of_many = [["S"; 4].as_slice(), &["f"; 40]].concat();
    assert_eq!(decide(&["f"; 44], &four_of_many), InsufficientEvidence);
}

#[test]
fn a_gain_on_a_few_tasks_that_others_pay_for_is_promoted_only_on_these_tasks() {
    let (never, always) = (&*"f".repeat(20), &*"S".repeat(20));
    let rows = sweep(
        &[never, never, never, never, always, always],
        &[always, always, always, always, never, never],
        1.0,
    );
    assert!(
        tested(&rows).summary.starts_with("Promote candidate over incumbent (on these tasks only")
    );
    let verdict = general(&rows);
    assert_eq!(verdict.decision, InsufficientEvidence);
    assert!(verdict.summary.contains("from 33% to 67% on these 6 tasks"), "{}", verdict.summary);
    assert!(verdict.differences[0].clustered_interval.unwrap().low < 0.0);
}

#[test]
fn the_size_that_would_show_more_does_not_follow_the_observed_effect() {
    let needs = |old, new, cost| general(&sweep(&[old; 3], &[new; 3], cost)).needs.unwrap();
    let gain = needs("fff", "SSS", 1.0);
    assert_eq!(gain, needs("Sff", "SSf", 1.0));
    assert_eq!((&*gain.to_show, gain.runs), ("a gain of 20 points of solve rate", None));
    assert_eq!((gain.cells, gain.cost_usd), (2 * gain.tasks, Some(2.0 * gain.tasks as f64)));
    let saving = needs("SSS", "SSS", 0.3);
    assert_eq!(saving.to_show, "a saving of 20% in cost");
    assert_eq!(saving.tasks, needs("SSS", "SSS", 0.9).tasks);

    let world = World::MIXED.gaining(0.2);
    let promotes = |&seed: &u64| {
        let rows = world.rows((gain.tasks as usize, 1), seed);
        fast_gate::run(&by(Policy::General), &rows, 1).unwrap().promotes()
    };
    let found = (0..200).filter(promotes).count();
    assert!((140..=185).contains(&found), "{found} of 200: {gain}");
}

#[test]
fn a_saving_needs_thirty_tasks() {
    let decide = |tasks| general(&sweep(&vec!["S"; tasks], &vec!["S"; tasks], 0.7)).decision;
    assert_eq!([29, 30].map(decide), [InsufficientEvidence, Promote]);
}

#[test]
fn a_saving_on_cheap_tasks_that_expensive_tasks_pay_for_is_no_saving() {
    let mut rows = sweep(&["SSS"; 40], &["SSS"; 40], 0.75);
    for row in rows.iter_mut().filter(|row| ["t0", "t1"].contains(&&*row.task)) {
        row.cost_usd = Some(if row.arm == ARMS[1] { 11.0 } else { 10.0 });
    }
    assert_eq!(general(&rows).decision, InsufficientEvidence);
}

#[test]
fn at_one_run_an_unknown_cost_is_no_tie() {
    let mut rows = sweep(&["S"; 40], &["S"; 40], 0.8);
    rows.iter_mut().filter(|row| row.task == "t0").for_each(|row| row.cost_usd = Some(3.0));
    assert_eq!(general(&rows).decision, Promote);
    rows.iter_mut().rev().take(4).for_each(|row| row.cost_usd = None);
    assert_eq!(general(&rows).decision, InsufficientEvidence);
}

#[test]
fn missing_cells_and_rivals_raise_the_number_of_tasks_that_a_gain_needs() {
    let gap = sweep(&["f"; 5], &["S", "S", "S", "S", "?"], 1.0);
    assert_eq!(general(&gap).decision, InsufficientEvidence);
    let rivals = Rule::new(ARMS[0], [ARMS[1], "b", "c"], false);
    assert_eq!([fewest_tasks(&by(Policy::General), 1), fewest_tasks(&rivals, 1)], [5, 6]);
}

#[test]
fn a_sweep_of_too_few_tasks_is_given_up_early_and_a_clear_one_is_promoted_early() {
    let rule = Rule { stop_early: true, ..by(Policy::General) };
    let look = |tasks| {
        let rows = sweep(&vec!["fff"; tasks], &vec!["SSS"; tasks], 1.0);
        let sweep_info = SweepInfo { sweep: None, planned_runs: Some(10) };
        let verdict = judge(&rule, &rows, sweep_info).unwrap().remove(0);
        (verdict.decision, verdict.settled)
    };
    let open = (InsufficientEvidence, false);
    assert_eq!([3, 6, 12].map(look), [(InsufficientEvidence, true), open, (Promote, true)]);
}

#[test]
fn the_gain_that_a_dry_run_names_is_found_about_four_times_in_five() {
    let rule = by(Policy::General);
    let said = detectable(&rule, 20, 3);
    let points = said.split("a gain of ").nth(1).unwrap().split(' ').next().unwrap();
    let world = World::MIXED.gaining(points.parse::<f64>().unwrap() / 100.0);
    let promotes =
        |&seed: &u64| fast_gate::run(&rule, &world.rows((20, 3), seed), 3).unwrap().promotes();
    let found = (0..400).filter(promotes).count();
    assert!((280..=370).contains(&found), "{found} of 400: {said}");
}

#[test]
fn a_named_check_takes_the_place_of_cost() {
    let mut rows = sweep(&ALWAYS, &ALWAYS, 3.0);
    for row in rows.iter_mut().filter(|row| row.task != "t0") {
        row.checks.insert("tidy".into(), row.arm == ARMS[1] || row.run == 0);
    }
    let metric = Metric::Check("tidy".parse().unwrap());
    let verdict = under(&Rule { metric, ..by(Policy::Tested) }, &rows);
    assert_eq!((verdict.decision, &*verdict.differences[1].name), (Promote, "check:tidy"));
}

#[test]
fn a_task_that_was_cut_short_is_no_saving() {
    let mut rows = sweep(&["SS"; 80], &["SS"; 80], 0.5);
    assert_eq!(general(&rows).finding, Finding::Cheaper);
    rows.iter_mut().for_each(|row| row.cut_short_for = vec!["pdf".into()]);
    assert_eq!(general(&rows).finding, Finding::Unknown);

    for row in rows.iter_mut().filter(|row| row.task.ends_with(['0', '1', '2', '3'])) {
        (row.cut_short_for, row.cost_usd) = (Vec::new(), Some(1.0));
    }
    let verdict = general(&rows);
    let cost = verdict.differences.iter().find(|it| it.name == "cost_usd").unwrap();
    assert_eq!((verdict.finding, cost.change), (Finding::NoGain, 0.0));
}

fn reviews(f1: [f64; 2], change: impl Fn(&mut ReviewScore)) -> Vec<Row> {
    let mut rows = sweep(&["fff"; 4], &["fff"; 4], 1.0);
    for row in &mut rows {
        let is_candidate = row.arm == ARMS[1];
        let score = row.review_score.insert(ReviewScore {
            weighted_f1: Some(f1[usize::from(is_candidate)]),
            blocker_recall: Some(1.0),
            verdict_correct: true,
            ..ReviewScore::default()
        });
        if is_candidate && row.run == 0 {
            change(score);
        }
    }
    rows
}

#[test]
fn reviews_are_judged_by_weighted_f1() {
    let rule = Rule { quality: Quality::WeightedF1, ..by(Policy::Tested) };
    let decide = |f1| under(&rule, &reviews(f1, |_| ())).decision;
    let decisions = [[0.5, 0.7], [0.5, 0.5], [0.7, 0.5]].map(decide);
    assert_eq!(decisions, [Promote, InsufficientEvidence, KeepIncumbent]);
}

#[test]
fn thresholds_follow_the_predecessors_rule() {
    let cases: [(&[&str], &[&str], f64, Decision); 11] = [
        (&["SSS"], &["SSS"], 0.95, Promote),
        (&["SSS"], &["SSS"], 0.9504, Promote),
        (&["SSS"], &["SSS"], 0.96, KeepIncumbent),
        (&["SS"], &["SS"], 0.5, InsufficientEvidence),
        (&["SSSS"], &["SSS?"], 0.5, InsufficientEvidence),
        (&["Sff"], &["SSf"], 0.5, KeepIncumbent),
        (&["fff"], &["SSf"], 1.2, Promote),
        (&["fff"], &["SSf"], 1.21, KeepIncumbent),
        (&["SSS", "fff"], &["SSS", "fff"], 0.5, Promote),
        (&["SSS", "fff", "fff"], &["SSS", "fff", "fff"], 0.5, InsufficientEvidence),
        (&["SSS", "SSS"], &["SSS"], 0.5, InsufficientEvidence),
    ];
    for (incumbent, candidate, cost, decision) in cases {
        let verdict = under(&by(Policy::Thresholds), &sweep(incumbent, candidate, cost));
        assert_eq!(verdict.decision, decision, "{incumbent:?} {candidate:?} {cost}");
    }
}

#[test]
fn the_review_thresholds_veto_one_wrong_verdict_or_one_lost_blocker() {
    let rule = Rule { quality: Quality::WeightedF1, ..by(Policy::Thresholds) };
    let decide =
        |f1, change: fn(&mut ReviewScore)| under(&rule, &reviews([0.5, f1], change)).decision;
    assert_eq!(decide(0.52, |_| ()), Promote);
    assert_eq!(decide(0.505, |_| ()), KeepIncumbent);
    assert_eq!(decide(0.9, |score| score.verdict_correct = false), KeepIncumbent);
    assert_eq!(decide(0.9, |score| score.blocker_recall = Some(0.5)), KeepIncumbent);
    assert_eq!(decide(0.9, |score| score.blocker_recall = None), InsufficientEvidence);
}

#[test]
fn a_dry_run_says_what_a_size_can_detect() {
    let says = |tasks, runs| detectable(&by(Policy::Tested), tasks, runs);
    assert!(says(20, 5).contains("a gain of 13 points"), "{}", says(20, 5));
    assert!(says(3, 3).contains("cannot show a saving"), "{}", says(3, 3));
    assert!(says(1, 1).contains("may miss even a large change"), "{}", says(1, 1));

    let says = |tasks, runs| detectable(&by(Policy::General), tasks, runs);
    assert!(
        says(4, 50).contains("at least 5 tasks. A saving needs at least 30"),
        "{}",
        says(4, 50)
    );
    assert!(says(5, 1).contains("cannot show a saving"), "{}", says(5, 1));
    assert!(says(30, 1).contains("to detect a saving of"), "{}", says(30, 1));
    let says = detectable(&by(Policy::NoRegression), 4, 1);
    assert!(says.contains("cannot pass"), "{says}");
}

#[test]
fn a_size_that_cannot_meet_the_margin_names_the_fewest_runs_that_can() {
    let said = detectable(&by(Policy::Tested), 3, 3);
    let runs = said.split("needs at least ").nth(1).unwrap().split(' ').next().unwrap();
    let runs: usize = runs.parse().unwrap();
    let decide = |runs| {
        let solved = "S".repeat(runs);
        tested(&sweep(&[&*solved; 3], &[&*solved; 3], 0.5)).decision
    };
    assert_eq!([runs - 1, runs].map(decide), [InsufficientEvidence, Promote], "{said}");
}

proptest! {
    #![proptest_config(crate::model::seeded(150))]

    #[test]
    fn the_calibration_decides_as_the_gate_does(
        size in (1..40_usize, 1..4_u32), gain in -0.3..0.45, price in 0.5..1.5, seed: u64,
        policy in prop::sample::select(&[Policy::General, Policy::Tested, Policy::NoRegression]),
    ) {
        let rows = World::MIXED.gaining(gain).costing(price).losing(MissingData::HighCosts).rows(size, seed);
        let promotes = fast_gate::run(&by(policy), &rows, size.1).unwrap().promotes();
        prop_assert_eq!(promotes, under(&by(policy), &rows).decision == Promote);
    }

    #[test]
    fn swapping_the_arms_mirrors_every_figure(
        size in (1..12_usize, 1..6_u32), gain in -0.4..0.4, price in 0.5..2.0, gaps: bool, seed: u64,
        policy in prop::sample::select(&[Policy::General, Policy::Tested]),
    ) {
        let world = EvenWorld::even(0.4, 0.6).gaining(gain).costing(price);
        let mut rows = EvenWorld { vanishing: gaps.then_some((1, false)), ..world }.sweep(size, seed).rows;
        let forward = under(&by(policy), &rows);
        rows.reverse();
        prop_assert_eq!(&under(&by(policy), &rows), &forward, "the order of the rows matters");
        let back = under(&Rule { policy, ..Rule::new(ARMS[1], [ARMS[0]], false) }, &rows);

        prop_assert!(forward.decision != Promote || back.decision != Promote);
        prop_assert_eq!(forward.finding == Finding::Better, back.finding == Finding::Worse);
        prop_assert_eq!(forward.differences.len(), back.differences.len());
        prop_assume!(forward.confidence == back.confidence);
        for (there, back) in forward.differences.iter().zip(&back.differences) {
            let mirrors = |there_change: f64, back_change: f64| match there.higher_is_better {
                true => (there_change + back_change).abs() < 1e-6,
                false => ((100.0 + there_change) * (100.0 + back_change) - 1e4).abs() < 1e-4,
            };
            prop_assert!(mirrors(there.change, back.change));
            let intervals =
                [(there.interval, back.interval), (there.clustered_interval, back.clustered_interval)];
            for pair in intervals {
                match pair {
                    (Some(there), Some(back)) => prop_assert!(mirrors(there.low, back.high), "{there:?} {back:?}"),
                    (there, back) => prop_assert_eq!(there, back),
                }
            }
        }
    }
}
