//! One change on two agents, `a` and `b`.

use super::Finding::{Better, NoGain, Unknown, WithinMargin, Worse};
use super::*;

fn of_pair(pair: &str, rows: Vec<Row>) -> Vec<Row> {
    let [old, new] = crate::model::rule::pairs::arms_of(pair);
    let rename =
        |row: Row| Row { arm: if row.arm == ARMS[0] { &old } else { &new }.clone(), ..row };
    rows.into_iter().map(rename).collect()
}

fn rule(policy: Policy) -> Rule {
    let arms = ["a.baseline", "a.worktree", "b.baseline", "b.worktree"];
    Rule::for_arms(&arms, false).unwrap().under(policy)
}

fn both(rule: &Rule, [a, b]: [Vec<Row>; 2], planned_runs: Option<u32>) -> Vec<Verdict> {
    let rows = [of_pair("a", a), of_pair("b", b)].concat();
    judge(rule, &rows, SweepInfo { sweep: None, planned_runs }).unwrap()
}

/// One run of each task. The incumbent solves the first `old` tasks, and the candidate the first `new`.
fn solving(tasks: usize, [old, new]: [usize; 2], cost: f64) -> Vec<Row> {
    let cells = |solved| Vec::from_iter((0..tasks).map(|at| if at < solved { "S" } else { "f" }));
    sweep(&cells(old), &cells(new), cost)
}

#[test]
fn a_gain_for_one_agent_is_promoted_only_if_the_other_is_shown_unharmed() {
    let flagged = |mut rows: Vec<Row>| {
        rows[100..130].iter_mut().for_each(|row| row.flags.push("It skips a test.".into()));
        rows
    };
    let (gain, same) = (|| solving(100, [50, 80], 1.0), || solving(100, [50, 50], 1.0));
    for (pairs, findings, decision) in [
        ([gain(), same()], [Better, WithinMargin], Promote),
        ([gain(), solving(100, [80, 50], 1.0)], [Better, Worse], KeepIncumbent),
        ([gain(), solving(10, [5, 5], 1.0)], [Better, Unknown], InsufficientEvidence),
        ([gain(), solving(100, [0, 0], 1.0)], [Better, Unknown], InsufficientEvidence),
        ([gain(), flagged(same())], [Better, Unknown], InsufficientEvidence),
        ([gain(), solving(100, [50, 50], 2.0)], [Better, Finding::Dearer], KeepIncumbent),
        ([gain(), solving(100, [50, 54], 2.0)], [Better, Unknown], InsufficientEvidence),
        ([same(), same()], [NoGain, NoGain], KeepIncumbent),
        ([same(), solving(10, [5, 6], 1.0)], [NoGain, Unknown], InsufficientEvidence),
        ([same(), solving(100, [80, 50], 1.0)], [NoGain, Worse], KeepIncumbent),
    ] {
        let verdicts = both(&rule(Policy::General), pairs, None);
        let (overall, deciding) = (OverallVerdict::of(&verdicts), in_order(&verdicts)[0]);
        assert_eq!([verdicts[0].finding, verdicts[1].finding], findings);
        assert_eq!((overall.decision, deciding.decision), (decision, decision), "{findings:?}");
        assert_eq!(deciding.finding.is_harm(), findings[1].is_harm());
        assert_eq!(verdicts[0].alpha, 0.025);
    }
}

#[test]
fn under_no_regression_each_pair_is_judged_as_it_would_be_alone() {
    for tasks in 8..16 {
        let rows = || solving(tasks, [tasks; 2], 1.0);
        let verdicts = both(&rule(Policy::NoRegression), [rows(), rows()], None);
        let alone = under(&by(Policy::NoRegression), &rows());
        assert_eq!(OverallVerdict::of(&verdicts).decision, alone.decision, "{tasks}");
        assert_eq!(verdicts[1].differences, alone.differences);
    }
}

#[test]
fn an_early_look_ends_the_sweep_at_one_harm_but_not_at_one_gain() {
    let is_settled = |policy, pairs| {
        let rule = Rule { stop_early: true, ..rule(policy) };
        OverallVerdict::of(&both(&rule, pairs, Some(2))).settled
    };
    let (open, gain) = (|| solving(10, [5, 5], 1.0), || solving(200, [50, 150], 1.0));
    assert!(is_settled(Policy::NoRegression, [open(), solving(40, [40, 0], 1.0)]));
    assert!(!is_settled(Policy::NoRegression, [gain(), gain()]));
    assert!(!is_settled(Policy::Tested, [gain(), open()]));
    assert!(is_settled(Policy::Tested, [gain(), solving(200, [150, 150], 1.0)]));
}

#[test]
fn an_older_rule_is_stored_as_it_was() {
    let json = serde_json::to_string(&by(Policy::General)).unwrap();
    assert!(!json.contains("one_change") && !json.contains("unaffected"), "{json}");
    assert!(!Rule::for_arms(&["a.baseline", "b.worktree"], false).unwrap().one_change);
}
