//! What became of a candidate's gain. To show no gain is not to show that the gain is gone.

use std::collections::BTreeSet;

use serde::Serialize;

use super::figures::{self, Figures, Tasks};
use super::summed_up;
use crate::analysis::verdict::Finding::{
    Better, Cheaper, Dearer, NoGain, TooDear, WithinMargin, Worse,
};
use crate::analysis::verdict::{self, Decision, Finding, METRIC_MARGIN, SweepInfo, Verdict};
use crate::model::plan::Plan;
use crate::model::recheck::{Earlier, Effect, Measure, PastVerdict};
use crate::model::row::Row;
use crate::model::rule::{Policy, Rule};

/// From the most pressing to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// A gain of the earlier size is ruled out.
    Gone,
    /// A pass was asked of the candidate, then or now, and it is now shown to do harm.
    NoLongerPasses,
    /// The gain is still shown, at a cost above the rule's limit.
    TooDear,
    /// The gain is still shown on the earlier tasks, and is ruled out on all the tasks together.
    OldTasksOnly,
    CannotTell,
    /// The candidate was not promoted before, and is not now.
    NeverShown,
    Holds,
    /// A large loss is ruled out, which is all that was asked.
    Passes,
    /// A gain is shown, and none was before.
    New,
}

#[derive(Clone, Serialize)]
pub struct PairStanding {
    pub incumbent: String,
    pub candidate: String,
    pub standing: Standing,
    /// The earlier verdicts on this pair, oldest first.
    pub then: Vec<PastVerdict>,
    pub now: PastVerdict,
    /// An exploratory verdict on the tasks that ran both times. `None` unless others ran too, and
    /// the sweep has its verdict.
    pub now_on_same_tasks: Option<PastVerdict>,
    /// The intervals of the gain, then and now, do not overlap, and the gain fell.
    pub is_smaller: bool,
    /// The verdict is open only as to a saving. Its interval rules out the earlier gain in quality.
    pub may_only_save: bool,
    /// Set if the incumbent now does what took the change before.
    pub catch_up: Option<CatchUp>,
}

/// The solve rates that show it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct CatchUp {
    /// The incumbent now solved every cell, on new tasks too.
    pub solves_all: bool,
    /// `None` if no task ran both times.
    pub on_same_tasks: Option<SolveRates>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct SolveRates {
    pub incumbent_then: f64,
    pub candidate_then: f64,
    pub incumbent_now: f64,
}

impl PairStanding {
    pub(super) fn of(
        verdict: &Verdict,
        earlier: &Earlier,
        tasks: &Tasks,
        plan: &Plan,
        rows: &[Row],
    ) -> Self {
        let arms @ [incumbent, candidate] = [&*verdict.incumbent.arm, &verdict.candidate.arm];
        let is_of_pair = |it: &&PastVerdict| it.incumbent == incumbent && it.candidate == candidate;
        let shared = figures::shared(&earlier.tasks, tasks, &arms);
        let ids = BTreeSet::from_iter(shared.iter().map(|id| &***id));
        let has_others = verdict.settled && !ids.is_empty() && ids.len() < verdict.tasks;
        let mut pair = Self {
            incumbent: incumbent.to_owned(),
            candidate: candidate.to_owned(),
            standing: Standing::CannotTell,
            then: earlier.verdicts.iter().filter(is_of_pair).cloned().collect(),
            now: summed_up(verdict, plan),
            now_on_same_tasks: has_others.then(|| judge_on(&ids, verdict, plan, rows)).flatten(),
            is_smaller: false,
            may_only_save: false,
            catch_up: None,
        };
        pair.standing = pair.judge(verdict);
        pair.may_only_save = verdict.finding == Finding::Unknown
            && pair.claim().is_some_and(|claim| claim.finding == Better)
            && pair.quality_range(verdict).is_some_and(|[_, most]| most < verdict.quality_margin)
            && pair.rules_out_the_claim(verdict);
        pair.is_smaller = is_whole(verdict)
            && pair.effects().is_some_and(|[then, now]| {
                let ends = then.benefit_range().zip(now.benefit_range());
                ends.is_some_and(|([least, _], [_, most])| most < least)
            });

        let rate = |tasks, arm| Figures::of(tasks, &shared, arm).map(|it| it.solve_rate);
        let rates = || {
            Some(SolveRates {
                incumbent_then: rate(&earlier.tasks, incumbent)?,
                candidate_then: rate(&earlier.tasks, candidate)?,
                incumbent_now: rate(tasks, incumbent)?,
            })
        };
        let totals = &verdict.incumbent;
        let solves_all = totals.solved > 0 && totals.solved == totals.observed + totals.missing;
        let has_caught_up = rates().is_some_and(|it| {
            it.incumbent_then < it.candidate_then && it.candidate_then <= it.incumbent_now
        });
        let took_the_change = pair.claim().is_some_and(|it| it.finding == Better);
        let may_be_gone = matches!(pair.standing, Standing::Gone | Standing::CannotTell);
        if took_the_change && may_be_gone && verdict.settled && (solves_all || has_caught_up) {
            pair.catch_up = Some(CatchUp { solves_all, on_same_tasks: rates() });
        }
        pair
    }

    /// The verdict that is put to the test: the latest that showed a gain, or else that passed.
    pub fn claim(&self) -> Option<&PastVerdict> {
        let promotions = self.then.iter().filter(|it| it.finding.decision() == Decision::Promote);
        promotions.max_by_key(|it| it.finding != WithinMargin)
    }

    /// What the candidate was promoted for, or else its quality.
    pub fn measure(&self) -> Option<&Measure> {
        let verdict = self.claim().unwrap_or(&self.now);
        verdict.merit().map(|effect| &effect.measure)
    }

    /// The claimed effect, and today's effect on the same measure.
    pub fn effects(&self) -> Option<[&Effect; 2]> {
        let then = self.claim()?.merit()?;
        Some([then, self.now.effect_on(&then.measure)?])
    }

    /// Today's interval lies wholly above zero. A pair that only has to pass gets no finding for that.
    pub fn seems_to_gain(&self, verdict: &Verdict) -> bool {
        let quality = self.now.effect_on(&Measure::Quality(verdict.quality));
        quality.and_then(Effect::benefit_range).is_some_and(|[least, _]| least > 0.0)
    }

    fn judge(&self, verdict: &Verdict) -> Standing {
        match (self.claim().map(|claim| claim.finding), verdict.finding) {
            (None | Some(WithinMargin), Better | Cheaper) => Standing::New,
            (None | Some(WithinMargin), WithinMargin) => Standing::Passes,
            (None, _) => Standing::NeverShown,
            (Some(_), Better | Cheaper) => Standing::Holds,
            _ if verdict.policy == Policy::Thresholds => Standing::CannotTell,
            (Some(WithinMargin), _) => self.of_a_pass(verdict),
            (Some(claim), _) => self.of_a_gain(claim, verdict),
        }
    }

    /// What became of a pass that today's verdict does not repeat.
    fn of_a_pass(&self, verdict: &Verdict) -> Standing {
        let has_no_large_loss =
            self.quality_range(verdict).is_some_and(|[least, _]| least > -verdict.quality_margin);
        match verdict.finding {
            Worse | Dearer | TooDear => Standing::NoLongerPasses,
            NoGain if has_no_large_loss => Standing::Passes,
            _ => Standing::CannotTell,
        }
    }

    /// What became of a gain or a saving that today's verdict does not show.
    fn of_a_gain(&self, claim: Finding, verdict: &Verdict) -> Standing {
        let is_ruled_out = self.rules_out_the_claim(verdict) && !self.seems_to_gain(verdict);
        // A pass says nothing of a gain, but its interval may.
        let has_no_large_gain =
            self.quality_range(verdict).is_some_and(|[_, most]| most < verdict.quality_margin);
        let same_tasks = self.now_on_same_tasks.as_ref();
        let gone = match same_tasks.is_some_and(|it| matches!(it.finding, Better | Cheaper)) {
            true => Standing::OldTasksOnly,
            false => Standing::Gone,
        };
        match verdict.finding {
            Worse => gone,
            NoGain | Dearer if is_ruled_out => gone,
            WithinMargin if is_ruled_out && claim == Better && has_no_large_gain => gone,
            Dearer | TooDear if verdict.seeks_a_pass => Standing::NoLongerPasses,
            TooDear => Standing::TooDear,
            _ => Standing::CannotTell,
        }
    }

    /// The least and the most that the candidate gains now. `None` if the intervals bear no claim.
    pub fn quality_range(&self, verdict: &Verdict) -> Option<[f64; 2]> {
        let quality = self.now.effect_on(&Measure::Quality(verdict.quality));
        quality.filter(|_| is_whole(verdict))?.benefit_range()
    }

    /// `no_gain` and `dearer` rule out only a gain above a margin, and the earlier gain may have
    /// been below that margin.
    fn rules_out_the_claim(&self, verdict: &Verdict) -> bool {
        let Some([then, now]) = self.effects() else { return false };
        let margin = match &then.measure {
            Measure::Quality(_) => verdict.quality_margin,
            Measure::Metric(metric) if metric.is_an_amount() => 100.0 * METRIC_MARGIN,
            Measure::Metric(_) => f64::INFINITY,
        };
        then.benefit() >= margin
            || is_whole(verdict)
                && now.benefit_range().is_some_and(|[_, most]| most < then.benefit())
    }
}

/// Whether a verdict's intervals can bear a claim. They leave missing cells out, where its finding
/// assumes the worst of them. If nothing was solved, the setup is more likely broken.
fn is_whole(verdict: &Verdict) -> bool {
    let Verdict { incumbent, candidate, .. } = verdict;
    verdict.settled
        && verdict.policy != Policy::Thresholds
        && incumbent.missing + candidate.missing == 0
        && incumbent.solved + candidate.solved > 0
}

/// Judges the pair on some of its tasks, at the level of the sweep's own verdict.
fn judge_on(
    tasks: &BTreeSet<&str>,
    verdict: &Verdict,
    plan: &Plan,
    rows: &[Row],
) -> Option<PastVerdict> {
    let rule = Rule { alpha: verdict.alpha, stop_early: false, ..plan.gate.clone()? };
    let rule = rule.with_pairs([[&verdict.incumbent.arm, &verdict.candidate.arm]]);
    let rows = Vec::from_iter(rows.iter().filter(|row| tasks.contains(&*row.task)).cloned());
    let verdicts = verdict::judge(&rule, &rows, SweepInfo::default()).ok()?;
    Some(summed_up(verdicts.first()?, plan))
}

impl PastVerdict {
    /// The effect that the finding rests on.
    pub fn merit(&self) -> Option<&Effect> {
        let is_a_saving = self.finding == Cheaper;
        self.effects.iter().find(|it| matches!(it.measure, Measure::Metric(_)) == is_a_saving)
    }
}

impl Effect {
    /// The change, signed so that more is better.
    pub fn benefit(&self) -> f64 {
        if self.measure.is_a_rate() { self.change } else { -self.change }
    }

    pub fn benefit_range(&self) -> Option<[f64; 2]> {
        let [low, high] = self.interval?;
        Some(if self.measure.is_a_rate() { [low, high] } else { [-high, -low] })
    }
}
