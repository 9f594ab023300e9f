use serde_json::json;

use super::*;
use crate::analysis::report::{Edition, Format, render};
use crate::model::Digest;
use crate::model::cap::Cap;
use crate::model::plan::SweepStatus;
use crate::model::row::ErrorKind;
use crate::model::rule::pairs::arms_of;
use crate::model::rule::{Policy, Rule};

/// Each kind of task: its ids' prefix, their number, and how many of them each arm solves.
type Kinds<'a> = &'a [(&'a str, usize, [usize; 2])];

fn rule() -> Rule {
    Rule::new("old", ["new"], false)
}

fn sweep(rule: Rule, kinds: Kinds, costs: [f64; 2]) -> Sweep {
    let (mut tasks, mut rows, digest) = (Vec::new(), Vec::new(), Digest::of(""));
    for &(prefix, count, solved) in kinds {
        for number in 0..count {
            let id = format!("{prefix}{number}");
            tasks.push(json!({"id": id, "binding": {"commit": "c", "fields": {}}}));
            rows.extend([0, 1].map(|arm| Row {
                task: id.clone(),
                arm: ["old", "new"][arm].into(),
                resolved: number < solved[arm],
                // Without noise, no test could be made of the cost.
                cost_usd: Some(costs[arm] * (1.0 + 0.01 * ((number + arm) % 2) as f64)),
                num_turns: Some(1),
                ..Row::default()
            }));
        }
    }
    let arms = ["old", "new"].map(|name| json!({"name": name, "digest": digest, "agent": "a"}));
    let plan = json!({
        "schema_version": 1, "wfbench_version": "1", "created_at": "2000-01-01T00:00:00Z",
        "seed": 0, "runs": 1, "timeout_s": 1, "scripted_model": false, "tasks": tasks,
        "arms": arms, "inputs_digest": digest, "gate": rule,
    });
    Sweep {
        dir: "out".into(),
        plan: serde_json::from_value(plan).unwrap(),
        rows,
        status: SweepStatus::Complete,
        stopped_by: None,
        is_handed_over: false,
        spend: Default::default(),
        judge_spend: Default::default(),
        cap: Cap::Off,
        index_builds: Vec::new(),
        warnings: Vec::new(),
    }
}

fn level(kinds: Kinds) -> Sweep {
    sweep(rule(), kinds, [1.0, 1.0])
}

/// Through JSON, as in a plan.
fn recorded(sweep: &Sweep) -> Earlier {
    let earlier = record(sweep, None, "then".into()).unwrap();
    serde_json::from_str(&serde_json::to_string(&earlier).unwrap()).unwrap()
}

fn compare(then: &Sweep, now: &Sweep) -> Comparison {
    let verdicts = verdict::of_sweep(&now.plan, &now.rows, &now.status).unwrap();
    Comparison::of(&recorded(then), &now.plan, &now.rows, &verdicts)
}

fn pair(then: &Sweep, now: &Sweep) -> PairStanding {
    compare(then, now).pairs.remove(0)
}

#[test]
fn a_gain_is_gone_only_where_the_new_verdict_rules_it_out() {
    let then = level(&[("t", 100, [20, 80])]);
    for (solved, standing, has_caught_up) in [
        ([20, 80], Standing::Holds, false),
        ([100, 100], Standing::Gone, true),
        ([85, 85], Standing::Gone, true),
        ([20, 20], Standing::Gone, false),
        ([60, 20], Standing::Gone, false),
        ([0, 0], Standing::CannotTell, false),
    ] {
        let pair = pair(&then, &level(&[("t", 100, solved)]));
        assert_eq!(
            (pair.standing, pair.catch_up.is_some()),
            (standing, has_caught_up),
            "{solved:?}"
        );
    }
    // The costs are too noisy to rule a saving out.
    let mut noisy = level(&[("t", 100, [100, 100])]);
    noisy.rows.iter_mut().step_by(7).for_each(|row| row.cost_usd = Some(20.0));
    let open = pair(&then, &noisy);
    assert!(open.standing == Standing::CannotTell && open.may_only_save);
    let few = pair(&then, &level(&[("t", 4, [4, 4])]));
    assert!(few.standing == Standing::CannotTell && few.catch_up.unwrap().solves_all);
}

#[test]
fn a_gain_below_the_margin_is_not_ruled_out_by_that_margin() {
    let then = level(&[("t", 400, [200, 224])]);
    let now = sweep(Rule { quality_margin: 30.0, ..rule() }, &[("t", 30, [15, 15])], [1.0, 1.0]);
    let pair = pair(&then, &now);
    assert_eq!(pair.claim().unwrap().finding, verdict::Finding::Better);
    assert_eq!((pair.now.finding, pair.standing), (verdict::Finding::NoGain, Standing::CannotTell));
}

#[test]
fn a_saving_and_a_pass_are_each_held_to_their_own_claim() {
    let same: Kinds = &[("t", 100, [80, 80])];
    let saving = sweep(rule(), same, [1.0, 0.5]);
    assert_eq!(pair(&saving, &saving).standing, Standing::Holds);
    assert_eq!(pair(&saving, &level(same)).standing, Standing::Gone);
    assert_eq!(pair(&level(same), &saving).standing, Standing::New);
    assert_eq!(pair(&level(same), &level(same)).standing, Standing::NeverShown);

    let gated = |solved| gated(&[("t", 100, solved)]);
    assert_eq!(pair(&gated([80, 80]), &gated([90, 90])).standing, Standing::Passes);
    assert_eq!(pair(&gated([80, 80]), &gated([90, 30])).standing, Standing::NoLongerPasses);
    assert_eq!(pair(&saving, &gated([80, 80])).standing, Standing::CannotTell);
}

#[test]
fn only_the_same_tasks_are_set_side_by_side() {
    let then = level(&[("t", 10, [0, 10]), ("dropped", 2, [2, 2])]);
    let mut now = level(&[("t", 10, [0, 10]), ("easy", 30, [30, 30])]);
    now.plan.tasks[0].binding.commit = "moved".into();
    now.plan.tasks[1].binding.fields.insert("class".into(), Digest::of("bug"));
    let Comparison { tasks, figures, pairs } = compare(&then, &now);
    let counts = [tasks.same, tasks.revised, tasks.new, tasks.dropped].map(|ids| ids.len());
    assert_eq!(counts, [9, 1, 30, 2]);
    assert_eq!(Vec::from_iter(figures.iter().map(|it| it.tasks)), [9, 31, 3]);
    let incumbent = &figures[0].arms[0];
    assert_eq!([incumbent.then, incumbent.now].map(|it| it.unwrap().solve_rate), [0.0, 0.0]);
    assert!(pairs[0].catch_up.is_none());
}

#[test]
fn easy_new_tasks_do_not_make_a_gain_gone() {
    let then = level(&[("t", 10, [0, 10])]);
    let mut now = sweep(rule(), &[("t", 10, [0, 10]), ("other", 290, [290, 280])], [1.0, 1.0]);
    assert_eq!(pair(&then, &now).standing, Standing::OldTasksOnly);
    now.rows.iter_mut().for_each(|row| row.resolved = true);
    assert_eq!(pair(&then, &now).standing, Standing::Gone);
}

#[test]
fn a_recheck_that_could_not_tell_passes_the_first_claim_on() {
    let mut second = level(&[("t", 4, [4, 4])]);
    second.plan.recheck = Some(recorded(&level(&[("t", 100, [20, 80])])).into());
    let third = pair(&second, &level(&[("t", 100, [100, 100])]));
    assert_eq!((third.then.len(), third.standing), (2, Standing::Gone));
}

fn gated(kinds: Kinds) -> Sweep {
    sweep(rule().under(Policy::NoRegression), kinds, [1.0, 1.0])
}

/// One change on the agents `a` and `b`, under the first sweep's rule.
fn on_two_agents([mut all, mut other]: [Sweep; 2]) -> Sweep {
    for (sweep, agent) in [(&mut all, "a"), (&mut other, "b")] {
        let renamed = |arm: &str| arms_of(agent)[usize::from(arm == "new")].clone();
        sweep.rows.iter_mut().for_each(|row| row.arm = renamed(&row.arm));
        sweep.plan.arms.iter_mut().for_each(|arm| arm.name = renamed(&arm.name).parse().unwrap());
    }
    all.rows.extend(other.rows);
    all.plan.arms.extend(other.plan.arms);
    let rule = all.plan.gate.take().unwrap().with_pairs(["a", "b"].map(arms_of));
    all.plan.gate = Some(Rule { one_change: true, ..rule });
    all
}

fn report(then: &Sweep, mut now: Sweep) -> serde_json::Value {
    now.plan.recheck = Some(recorded(then).into());
    serde_json::from_str(&render(&now, Edition::Full, Format::Json).unwrap()).unwrap()
}

#[test]
fn a_pass_finds_no_gain_gone_while_its_interval_lies_above_zero() {
    let then = level(&[("t", 100, [20, 80])]);
    let smaller = report(&then, gated(&[("new", 400, [200, 240])]));
    assert_eq!(smaller["recheck"]["standing"], "cannot_tell");
    assert!(smaller["answer"]["headline"].to_string().contains("lies above zero"));
    assert_eq!(pair(&then, &gated(&[("t", 400, [200, 200])])).standing, Standing::Gone);
}

#[test]
fn a_harm_to_one_agent_outranks_an_open_question_about_another() {
    let both = |solved: [[usize; 2]; 2]| on_two_agents(solved.map(|it| gated(&[("t", 100, it)])));
    let report = report(&both([[80, 80], [0, 0]]), both([[0, 0], [90, 30]]));
    assert_eq!(report["recheck"]["pairs"][0]["standing"], "cannot_tell");
    assert_eq!(report["recheck"]["standing"], "never_shown");
    let answer = report["answer"].to_string();
    assert!(answer.contains(": for b, the change did not win then, and now loses;"), "{answer}");
    assert!(answer.contains("Do not adopt this change"), "{answer}");
}

#[test]
fn a_pair_that_only_has_to_pass_is_too_dear_without_any_gain() {
    let priced = |solved, cost| {
        sweep(Rule { max_cost_increase: Some(0.5), ..rule() }, &[("t", 100, solved)], [1.0, cost])
    };
    let then = on_two_agents([priced([20, 80], 1.0), priced([20, 80], 1.0)]);
    let mut now = on_two_agents([priced([20, 80], 1.0), priced([80, 80], 1.0)]);
    // One dear cell passes the limit, and is too little to show a rise.
    now.rows.last_mut().unwrap().cost_usd = Some(3.0);
    let bystander = &compare(&then, &now).pairs[1];
    assert_eq!(bystander.now.finding, verdict::Finding::TooDear);
    assert_eq!(bystander.standing, Standing::NoLongerPasses);
    assert_eq!(pair(&priced([20, 80], 1.0), &priced([20, 80], 1.5)).standing, Standing::TooDear);
}

#[test]
fn an_incumbent_with_missing_cells_is_not_said_to_solve_every_task() {
    let mut now = level(&[("t", 40, [40, 40])]);
    let lost = now.rows.iter_mut().filter(|row| row.arm == "old").skip(10);
    lost.for_each(|row| (row.resolved, row.error_kind) = (false, Some(ErrorKind::SessionError)));
    let pair = pair(&level(&[("t", 40, [5, 35])]), &now);
    assert!(pair.catch_up.is_none_or(|it| !it.solves_all));
}

#[test]
fn a_recheck_too_small_to_rule_the_gain_out_says_what_is_left_and_what_would() {
    let tested =
        |solved, cost| sweep(rule().under(Policy::Tested), &[("t", 14, solved)], [1.0, cost]);
    let mut now = tested([14, 14], 1.5);
    let args = ["recheck", "then", "--runs", "1"].map(String::from).into();
    now.plan.command = Some(crate::model::trial::TypedCommand { dir: "/app".into(), args });
    let answer = &report(&tested([0, 14], 1.0), now)["answer"];
    let [headline, why, command] =
        [&answer["headline"], &answer["next"][0]["why"], &answer["next"][0]["command"]]
            .map(|it| it.as_str().unwrap());
    assert!(headline.contains("any gain is now at most"), "{headline}");
    assert!(headline.ends_with("raises the cost by 50.0%."), "{headline}");
    assert!(why.contains("gains less than 10 points") && !why.contains("saving"), "{why}");
    assert!(
        command.contains("recheck then --runs ") && !command.contains("--runs 1 "),
        "{command}"
    );

    let both = |solved| on_two_agents([tested(solved, 1.0), tested(solved, 1.0)]);
    let answer = report(&both([0, 14]), both([14, 14]))["answer"].to_string();
    assert!(answer.contains("each now solves the tasks without the change"), "{answer}");
}
