//! What each finding needs, and what the verdict then says.

use proptest::prelude::*;

use super::Finding::{Better, Cheaper, Dearer, NoGain, TooDear, Unknown, WithinMargin, Worse};
use super::*;

/// One run of each task. The incumbent alone solves `lost` tasks, and the candidate alone `won`.
fn one_run([both, won, lost, neither]: [usize; 4], cost: f64) -> Vec<Row> {
    let tasks = |outcomes: [&'static str; 4]| {
        let kinds = outcomes.into_iter().zip([both, won, lost, neither]);
        Vec::from_iter(kinds.flat_map(|(outcome, count)| vec![outcome; count]))
    };
    sweep(&tasks(["S", "f", "S", "f"]), &tasks(["S", "S", "f", "f"]), cost)
}

fn of_candidate(rows: &mut [Row]) -> impl Iterator<Item = &mut Row> {
    rows.iter_mut().filter(|row| row.arm == ARMS[1])
}

#[test]
fn each_finding_is_said_with_its_price() {
    for (tasks, cost, finding, said) in [
        ([50, 20, 0, 30], 2.35, Better, "from 50% to 70%, and raises cost by 135%"),
        ([50, 2, 2, 46], 0.7, Cheaper, "cuts cost by 30%"),
        ([50, 0, 20, 30], 1.0, Worse, "lowers the solve rate"),
        ([50, 2, 2, 46], 1.25, Dearer, "by 25%, and is shown to gain less than 10 points"),
        ([50, 2, 2, 46], 1.0, NoGain, "and to save less than 10% in cost"),
        ([45, 10, 5, 40], 1.2, Unknown, "a gain is neither shown nor ruled out"),
        ([0, 0, 0, 100], 2.0, Unknown, "solved anything"),
    ] {
        for verdict in [general, tested].map(|judge| judge(&one_run(tasks, cost))) {
            assert_eq!(verdict.finding, finding, "{}", verdict.summary);
            assert!(verdict.summary.contains(said), "{}", verdict.summary);
        }
    }
}

#[test]
fn no_policy_passes_a_sweep_in_which_nothing_was_solved() {
    let rows = sweep(&["fffff"; 40], &["fffff"; 40], 0.1);
    for policy in [Policy::General, Policy::Tested, Policy::NoRegression, Policy::Thresholds] {
        assert_eq!(under(&by(policy), &rows).finding, Unknown, "{policy}");
    }
}

#[test]
fn a_gain_above_the_limit_on_cost_is_too_dear_and_one_of_unknown_cost_is_not_promoted() {
    let rule = Rule { max_cost_increase: Some(50.0), ..by(Policy::General) };
    let gain = |cost| one_run([50, 20, 0, 30], cost);
    assert_eq!([1.5, 1.51].map(|cost| under(&rule, &gain(cost)).finding), [Better, TooDear]);
    let mut rows = gain(1.0);
    of_candidate(&mut rows).for_each(|row| row.cost_usd = None);
    assert_eq!(under(&rule, &rows).finding, Unknown);
    assert!(general(&rows).summary.ends_with("70%, and has an unknown effect on cost."));
}

#[test]
fn no_gain_is_not_found_where_a_gain_or_a_saving_could_hide() {
    let mut rows = one_run([50, 0, 0, 50], 1.0);
    assert_eq!(general(&rows).finding, NoGain);
    of_candidate(&mut rows).skip(90).for_each(|row| row.error_kind = Some(ErrorKind::SessionError));
    assert_eq!(general(&rows).finding, Unknown);
    let mut rows = one_run([50, 0, 0, 50], 1.0);
    rows.iter_mut().for_each(|row| row.cost_usd = None);
    assert_eq!(general(&rows).finding, Unknown);
}

#[test]
fn a_saving_that_costs_more_for_each_solve_is_not_promoted() {
    for verdict in [general, tested].map(|judge| judge(&one_run([26, 1, 5, 268], 0.89))) {
        assert_eq!(verdict.finding, Unknown);
        assert!(verdict.summary.contains("more for each solve"), "{}", verdict.summary);
    }
}

#[test]
fn tested_finds_no_saving_that_the_noise_of_the_dear_tasks_could_explain() {
    let mut rows = sweep(&["SSS"; 20], &["SSS"; 20], 0.75);
    assert_eq!(tested(&rows).finding, Cheaper);
    for row in rows.iter_mut().filter(|row| row.task == "t0") {
        row.cost_usd = Some(
            [[10.0, 20.0, 30.0], [30.0, 10.0, 20.0]][usize::from(row.arm == ARMS[1])]
                [row.run as usize],
        );
    }
    assert_eq!(tested(&rows).finding, Unknown);
}

#[test]
fn tested_needs_35_cells_at_one_run_too_and_takes_an_unknown_cost_at_its_worst() {
    let always = |tasks| one_run([tasks, 0, 0, 0], 0.8);
    assert_eq!([30, 35].map(|tasks| tested(&always(tasks)).finding), [Unknown, Cheaper]);
    for unpriced in [&ARMS[1..], &ARMS[..]] {
        let mut rows = always(40);
        rows.iter_mut().filter(|row| row.task == "t0").for_each(|row| row.cost_usd = Some(3.0));
        assert_eq!(tested(&rows).finding, Cheaper);
        let is_unpriced = |row: &&mut Row| unpriced.contains(&&*row.arm) && *row.task > *"t5";
        rows.iter_mut().filter(is_unpriced).for_each(|row| row.cost_usd = None);
        assert_eq!(tested(&rows).finding, Unknown);
    }
}

#[test]
fn only_a_task_that_the_machine_broke_for_every_arm_is_left_out() {
    let gain = |old, new| {
        sweep(&["ff", "ff", "ff", "ff", "ff", old], &["SS", "SS", "SS", "SS", "SS", new], 1.0)
    };
    let verdict = general(&gain("??", "??"));
    assert_eq!((verdict.finding, verdict.tasks, verdict.candidate.missing), (Better, 5, 0));
    assert!(verdict.reasons.iter().any(|reason| reason.ends_with("for any arm: t5.")));

    let mut outage = gain("??", "??");
    outage
        .iter_mut()
        .for_each(|row| row.error_kind = row.error_kind.and(Some(ErrorKind::SessionError)));
    for rows in [outage, gain("S?", "??"), gain("??", "  ")] {
        let verdict = general(&rows);
        assert_eq!((verdict.finding, verdict.left_out.len()), (Unknown, 0));
    }
}

#[test]
fn no_promotion_or_pass_rests_on_flagged_cells() {
    for (policy, old, promoted) in [
        (Policy::General, "fffff", Better),
        (Policy::Tested, "fffff", Better),
        (Policy::Thresholds, "fffff", Better),
        (Policy::NoRegression, "SSSSS", WithinMargin),
    ] {
        let flagging = |arm: &str, cells| {
            let mut rows = sweep(&[old; 10], &ALWAYS, 1.0);
            let flagged = rows.iter_mut().filter(|row| row.arm == arm).take(cells);
            flagged.for_each(|row| row.flags = vec!["it reads the runner".into()]);
            under(&by(policy), &rows)
        };
        assert_eq!(
            [flagging(ARMS[0], 50), flagging(ARMS[1], 1)].map(|it| it.finding),
            [promoted; 2]
        );
        let verdict = flagging(ARMS[1], 50);
        assert_eq!((verdict.finding, verdict.needs), (Unknown, None), "{policy}");
        assert!(verdict.reasons[0].contains("t0/candidate/0: it reads the runner"));
    }
}

#[test]
fn a_cost_interval_has_width_when_every_task_has_the_same_ratio() {
    let width = |tasks| {
        let cost =
            general(&sweep(&vec!["SS"; tasks], &vec!["SS"; tasks], 0.5)).differences.remove(1);
        [cost.interval, cost.clustered_interval].map(|it| it.map(|it| it.high - it.low).unwrap())
    };
    let (few, many) = (width(3), width(30));
    assert!(many[0] > 0.5 && many[1] > many[0] && few[1] > 20.0, "{few:?} {many:?}");
}

proptest! {
    #![proptest_config(crate::model::seeded(400))]

    #[test]
    fn no_sentence_disagrees_with_its_interval(
        size in (5..80_usize, 1..3_u32), gain in -0.2..0.25, price in 0.7..1.3, seed: u64,
        policy in prop::sample::select(&[Policy::General, Policy::Tested, Policy::NoRegression]),
        lost in prop::collection::vec(any::<prop::sample::Index>(), 0..6),
    ) {
        let mut rows = World::STEADY.gaining(gain).costing(price).rows(size, seed);
        for cell in &lost {
            cell.get_mut(&mut rows).error_kind = Some(ErrorKind::SessionError);
        }
        let verdict = under(&by(policy), &rows);
        let [Some(quality), Some(cost)] = [0, 1].map(|at| verdict.interval_of(&verdict.differences[at])) else {
            return Ok(());
        };
        let said = format!("{} {}", verdict.summary, verdict.reasons.join(" "));
        let margin = verdict.quality_margin;
        // A sentence may differ from its interval if it says why, and claims no bound.
        let explains = |sentence: &str, words: &str| {
            !words.contains(" less") && sentence.contains("with the missing cells at their worst")
        };
        for (words, holds) in [
            ("not explain that gain", quality.low >= 0.0),
            ("not explain that loss", quality.high <= 0.0),
            ("not explain that saving", cost.high <= 0.0),
            ("not explain that rise", cost.low >= 0.0),
            ("shown to lose less", quality.low >= -margin - 0.05),
            ("shown to gain less", quality.high <= margin + 0.05),
            ("to save less than 10%", cost.low >= -10.05),
            ("may lose more", quality.low <= -margin),
            ("is not ruled out", quality.low <= -margin),
            ("neither shown nor ruled out", quality.low <= 0.0 && quality.high >= margin),
            ("is not shown to be better", quality.low <= 0.0),
        ] {
            let agrees = |it: &str| holds || !it.contains(words) || explains(it, words);
            prop_assert!(said.split(". ").all(agrees), "{words}: {said} {quality:?} {cost:?}");
        }
    }
}
