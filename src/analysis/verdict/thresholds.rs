//! The `thresholds` policy: the predecessor's gate, rule for rule. It makes no test for noise.

use super::PolicyResult;
use super::finding::Finding;
use super::pairing::{PairedTask, Pairing, PerArm};
use crate::analysis::averages::median;
use crate::model::review::ReviewScore;
use crate::model::row::{ErrorKind, Row};
use crate::model::rule::{Quality, Rule};
use crate::model::text::counted;

/// How much more a candidate may cost, in percent, on a task that neither arm ever solves.
const MAX_UNSOLVED_REGRESSION: f64 = 100.0;

/// The reasons against a promotion. Each is a clause of a sentence.
#[derive(Default)]
struct Objections {
    insufficient: Vec<String>,
    vetoes: Vec<(Finding, String)>,
}

/// One arm's rows of one task.
struct TaskRuns<'a> {
    valid: Vec<&'a Row>,
    excluded: usize,
}

pub(super) fn decide(rule: &Rule, pairing: &Pairing) -> PolicyResult {
    let mut objections = Objections::default();
    let finished = !pairing.look.is_interim();
    if !finished || pairing.look.interrupted {
        objections.insufficient.push("the sweep is not complete".into());
    }
    if (0..2).any(|arm| pairing.observed(arm).all(|row| row.model.is_none())) {
        objections.insufficient.push("the rows name no model".into());
    }
    let mut tasks = Vec::new();
    for task in &pairing.tasks {
        match (0..2).find(|&arm| task.rows(arm).next().is_none()) {
            Some(arm) => {
                objections
                    .insufficient
                    .push(format!("{} has no run of {}", pairing.arms[arm], task.name));
            }
            None => tasks.push((task.name, [0, 1].map(|arm| TaskRuns::new(task, arm)))),
        }
    }
    let merit = match rule.quality {
        Quality::Solved => judge_fixes(rule, pairing, &tasks, &mut objections),
        Quality::WeightedF1 => judge_reviews(rule, &tasks, &mut objections),
    };

    let Objections { insufficient, vetoes } = objections;
    let doubts = insufficient.into_iter().map(|doubt| (Finding::Unknown, doubt));
    let mut clauses = Vec::from_iter(doubts.chain(vetoes));
    if clauses.is_empty() {
        clauses.push(merit);
    }
    let finding = clauses[0].0;
    let main_reason = format!("by fixed thresholds, {}", clauses[0].1);
    let caveat = "The `thresholds` policy makes no test for noise.".to_owned();
    let reasons = clauses.iter().map(|(_, clause)| format!("By the thresholds, {clause}."));
    PolicyResult {
        finding,
        settled: finished,
        main_reason,
        reasons: reasons.chain([caveat]).collect(),
    }
}

impl<'a> TaskRuns<'a> {
    fn new(task: &PairedTask<'a>, arm: usize) -> Self {
        let is_valid = |row: &&Row| row.error_kind != Some(ErrorKind::ReviewEvidenceInvalid);
        let valid: Vec<_> = task.observed(arm).filter(is_valid).collect();
        Self { excluded: task.rows(arm).count() - valid.len(), valid }
    }

    fn solved(&self) -> usize {
        self.valid.iter().filter(|row| row.resolved).count()
    }

    /// `None` if any run's value is unknown.
    fn values(&self, value: impl Fn(&Row) -> Option<f64>) -> Option<Vec<f64>> {
        self.valid.iter().map(|row| value(row)).collect()
    }

    fn scores(&self, value: impl Fn(&ReviewScore) -> Option<f64>) -> Option<Vec<f64>> {
        self.values(|row| value(row.review_score.as_ref()?))
    }
}

/// Whether both arms have the same number of valid runs, at least the minimum, and no excluded run.
fn is_complete(rule: &Rule, [incumbent, candidate]: &PerArm<TaskRuns>) -> bool {
    incumbent.valid.len() == candidate.valid.len()
        && incumbent.valid.len() >= rule.thresholds.min_runs as usize
        && incumbent.excluded + candidate.excluded == 0
}

fn incomplete(rule: &Rule, task: &str) -> String {
    let least = counted(rule.thresholds.min_runs, "valid run");
    format!("{task} needs at least {least}, the same number in each arm, and no excluded run")
}

/// Judges tasks that are not reviews. Returns the finding that holds if there is no objection,
/// with its reason.
fn judge_fixes(
    rule: &Rule,
    pairing: &Pairing,
    tasks: &[(&str, PerArm<TaskRuns>)],
    Objections { insufficient, vetoes }: &mut Objections,
) -> (Finding, String) {
    let label = rule.metric.label();
    let is_measured = pairing.unmeasured_arm(&rule.metric).is_none();
    let (mut gated, mut savings, mut more_solved) = (0, Vec::new(), 0);
    for (task, both) in tasks {
        let [before, after] =
            both.each_ref().map(|runs| runs.values(|row| rule.metric.of(row)).and_then(median));
        let saving = (before.filter(|&before| is_measured && before != 0.0).zip(after))
            .map(|(before, after)| round(100.0 * (before - after) / before));
        let missed_skill = (both.iter().flat_map(|runs| &runs.valid))
            .any(|row| row.error_kind == Some(ErrorKind::SkillNotInvoked));
        let [(solved, of), (candidate_solved, candidate_of)] =
            both.each_ref().map(|runs| (runs.solved(), runs.valid.len()));
        more_solved += candidate_solved as i64 - solved as i64;

        let complete = is_complete(rule, both);
        let ungated =
            complete && solved + candidate_solved == 0 && !missed_skill && saving.is_some();
        let limit =
            if ungated { MAX_UNSOLVED_REGRESSION } else { rule.thresholds.max_task_regression_pct };
        if let Some(saving) = saving.filter(|&saving| saving < -limit) {
            let rise = format!("the candidate raises {label} on {task} by {:.1}%", -saving);
            vetoes.push((Finding::Dearer, rise));
        }
        if ungated {
            continue;
        }
        gated += 1;
        savings.extend(saving);
        if !complete {
            insufficient.push(incomplete(rule, task));
        } else if saving.is_none() {
            insufficient.push(format!("the change in {label} on {task} is not known"));
        }
        let solves_fewer = candidate_solved * of.max(1) < solved * candidate_of.max(1);
        if solves_fewer || ((solved > 0 || missed_skill) && candidate_solved < candidate_of) {
            let loss = format!(
                "the candidate solves {task} in only {candidate_solved} of {candidate_of} runs"
            );
            vetoes.push((Finding::Worse, loss));
        }
    }
    if gated == 0 || 2 * gated < tasks.len() {
        insufficient.push("more than half of the tasks are solved by neither arm".into());
    }

    if more_solved >= 2 {
        return (Finding::Better, format!("the candidate solves {more_solved} more cells"));
    }
    let (saving, least) = (median(savings).map_or(0.0, round), rule.thresholds.min_improvement_pct);
    let clause =
        format!("the median task saves {saving:.1}% in {label}, and the minimum is {least}%");
    (if saving >= least { Finding::Cheaper } else { Finding::NoGain }, clause)
}

/// Judges review tasks. The result reads as in `judge_fixes`.
fn judge_reviews(
    rule: &Rule,
    tasks: &[(&str, PerArm<TaskRuns>)],
    Objections { insufficient, vetoes }: &mut Objections,
) -> (Finding, String) {
    let mut merit = None;
    for (task, both) in tasks {
        let median_of = |value: fn(&ReviewScore) -> Option<f64>| {
            both.each_ref().map(|runs| runs.scores(value).and_then(median))
        };
        let least = |value: fn(&ReviewScore) -> Option<f64>| {
            both.each_ref().map(|runs| runs.scores(value)?.into_iter().reduce(f64::min))
        };
        let false_positives = median_of(|score| Some(score.false_positives.into()));
        let f1 = median_of(|score| score.weighted_f1);
        let blockers = least(|score| score.blocker_recall);
        let verdicts = least(|score| Some(score.verdict_correct.into()));
        let passes = least(|score| score.clean_pass.map(f64::from));
        let clean = passes.iter().any(Option::is_some);

        let known = |both: PerArm<Option<f64>>| both.iter().all(Option::is_some);
        let scored = known(false_positives) && known(if clean { passes } else { f1 });
        if !is_complete(rule, both) {
            insufficient.push(incomplete(rule, task));
            continue;
        }
        if !scored || blockers[0].is_some() != blockers[1].is_some() {
            insufficient.push(format!("the reviews of {task} lack a score"));
            continue;
        }
        let gain = f1[1].zip(f1[0]).map_or(0.0, |(after, before)| after - before);
        let faults = [
            (verdicts[1] == Some(0.0), "gives a wrong verdict"),
            (blockers[1] < blockers[0], "finds fewer blockers"),
            (clean && false_positives[1] > false_positives[0], "has more false positives"),
            (clean && passes[1] < passes[0], "loses the clean pass"),
            (!clean && gain < -1e-9, "has a lower weighted F1"),
        ];
        let found = faults.into_iter().filter(|(found, _)| *found);
        vetoes.extend(
            found.map(|(_, fault)| (Finding::Worse, format!("the candidate {fault} on {task}"))),
        );
        if !clean && gain >= 0.01 {
            merit.get_or_insert(format!("the candidate gains {gain:.2} in weighted F1 on {task}"));
        }
    }
    match merit {
        Some(gain) => (Finding::Better, gain),
        None => (Finding::NoGain, "no review with defects gains 0.01 in weighted F1".into()),
    }
}

/// Rounds the exact binary value to one decimal, as Python does. Multiplying by ten first would
/// give different results.
fn round(number: f64) -> f64 {
    format!("{number:.1}").parse().unwrap_or(number)
}
