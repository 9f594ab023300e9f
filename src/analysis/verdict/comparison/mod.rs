//! The policies that test for noise. They weigh the evidence for each arm and reach a finding.

mod bounds;
mod reasons;
mod summary;
mod words;

use std::collections::BTreeSet;

use super::PolicyResult;
use super::boundary::Boundaries;
use super::estimates::Estimates;
use super::evidence::Evidence;
use super::finding::Finding;
use super::look::Step;
use super::model::Decision;
use super::pairing::Pairing;
use super::view::{Side, View};
use crate::model::rule::Rule;
pub(super) use reasons::missing_data;

pub(super) struct Comparison<'a> {
    rule: &'a Rule,
    pairing: &'a Pairing<'a>,
    boundaries: Boundaries,
    for_candidate: Evidence,
    for_incumbent: Evidence,
}

/// Why no test can be made.
pub(super) enum Untestable<'a> {
    NoSharedTask,
    MixedModels { arm: &'a str, models: [&'a str; 2] },
    BeforeFirstLook,
}

impl<'a> Comparison<'a> {
    pub fn new(rule: &'a Rule, pairing: &'a Pairing<'a>) -> Result<Self, Untestable<'a>> {
        if pairing.look.judged() == 0 {
            return Err(Untestable::BeforeFirstLook);
        }
        for (at, arm) in pairing.arms.into_iter().enumerate() {
            let models = pairing.observed(at).filter_map(|row| row.model.as_deref());
            if let [one, other, ..] = Vec::from_iter(BTreeSet::from_iter(models))[..] {
                return Err(Untestable::MixedModels { arm, models: [one, other] });
            }
        }
        let shares_a_task = pairing.tasks.iter().any(|task| task.ran_in_both_arms());
        let evidence = |side| Evidence::new(View { rule, pairing, side, gaps_against: side });
        match [Side::Candidate, Side::Incumbent].map(evidence) {
            [Some(for_candidate), Some(for_incumbent)] if shares_a_task => {
                let boundaries = Boundaries::new(rule, pairing.look);
                Ok(Self { rule, pairing, boundaries, for_candidate, for_incumbent })
            }
            _ => Err(Untestable::NoSharedTask),
        }
    }

    /// The finding, in words.
    pub fn explain(&self, estimates: &Estimates) -> PolicyResult {
        words::Explanation::new(self, estimates).result()
    }

    pub fn finding(&self) -> Finding {
        self.finding_at(&self.boundaries)
    }

    /// Whether a claim would be lost if every test had the level of a two-sided interval. Such an
    /// interval would then reach past a bound that the verdict rules out.
    pub fn needs_one_sided_bounds(&self) -> bool {
        let strict = self.boundaries.better;
        let two_sided =
            Boundaries { lower_total: strict, within_margin: strict, ..self.boundaries };
        let claims = |at| (self.finding_at_any_price(at), self.for_candidate.is_cheaper(at));
        claims(&two_sided) != claims(&self.boundaries)
    }

    /// Whether the sweep is finished, or should not go on.
    pub fn is_settled(&self) -> bool {
        let look = self.pairing.look;
        let is_hopeless = || {
            let stays_unsolved =
                self.nothing_is_solved() && self.for_incumbent.is_within_margin(&self.boundaries);
            stays_unsolved || look.step == Step::Round && self.is_out_of_reach()
        };
        self.finding() != Finding::Unknown
            || !look.is_interim()
            || look.is_early() && !self.seeks_a_pass() && is_hopeless()
    }

    fn seeks_a_pass(&self) -> bool {
        self.pairing.seeks_a_pass(self.rule)
    }

    /// A pair that gains nothing must not pay for another pair's gain.
    fn is_a_dearer_bystander(&self, boundaries: &Boundaries) -> bool {
        self.pairing.is_bystander && self.for_incumbent.has_a_lower_total(boundaries)
    }

    /// Under `no-regression` a pass needs every round. A bystander's pass must not hold up the gain.
    fn is_too_early_to_pass(&self) -> bool {
        self.pairing.look.is_interim() && !self.pairing.is_bystander
    }

    fn finding_at(&self, boundaries: &Boundaries) -> Finding {
        let finding = self.finding_at_any_price(boundaries);
        match self.rule.max_cost_increase.filter(|_| !self.pairing.has_no_bill()) {
            Some(limit) if finding.decision() == Decision::Promote => self.priced(finding, limit),
            _ => finding,
        }
    }

    fn finding_at_any_price(&self, boundaries: &Boundaries) -> Finding {
        match self.seeks_a_pass() {
            // More likely the setup is broken than both arms are equally good.
            _ if self.nothing_is_solved() => Finding::Unknown,
            true => self.regression(boundaries),
            false => self.promotion(boundaries),
        }
    }

    fn nothing_is_solved(&self) -> bool {
        !self.for_candidate.solves_something() && !self.for_incumbent.solves_something()
    }

    /// `general` and `tested` share these steps. They differ in how `Evidence` measures noise.
    fn promotion(&self, boundaries: &Boundaries) -> Finding {
        let Self { for_candidate, for_incumbent, .. } = self;
        if for_candidate.solves_more(boundaries) {
            Finding::Better
        } else if for_candidate.is_a_bargain(boundaries) {
            Finding::Cheaper
        } else if for_incumbent.solves_more(boundaries) {
            Finding::Worse
        } else if for_incumbent.has_a_lower_total(boundaries)
            && for_incumbent.is_within_margin(boundaries)
        {
            Finding::Dearer
        } else if for_incumbent.leaves_nothing_to_gain(boundaries) {
            Finding::NoGain
        } else {
            Finding::Unknown
        }
    }

    /// The candidate fails when the incumbent would be promoted over it. It passes only when a
    /// large loss is ruled out.
    fn regression(&self, boundaries: &Boundaries) -> Finding {
        let Self { for_candidate, for_incumbent, .. } = self;
        if for_incumbent.solves_more(boundaries) {
            Finding::Worse
        } else if for_incumbent.is_a_bargain(boundaries) {
            Finding::Dearer
        } else if !self.is_too_early_to_pass()
            && !self.is_a_dearer_bystander(boundaries)
            && for_candidate.is_within_margin(boundaries)
            && for_candidate.solves_something()
            && !self.gaps_could_hide_a_regression()
        {
            Finding::WithinMargin
        } else {
            Finding::Unknown
        }
    }

    /// Holds a promotion against the limit on the rise in cost, in percent. The observed rise
    /// decides at the end. An early look needs the whole interval on one side of the limit.
    fn priced(&self, finding: Finding, limit: f64) -> Finding {
        let needed = if self.pairing.look.is_early() { self.boundaries.interval } else { 0.0 };
        let allowed = 1.0 + limit / 100.0 + 1e-9;
        let is_allowed = |gaps_against| {
            let cost = self.view(Side::Candidate, gaps_against).cost()?;
            let z = cost.below(allowed, self.rule.policy.generalises());
            (z.abs() >= needed).then(|| cost.ratio() <= allowed)
        };
        match [Side::Candidate, Side::Incumbent].map(is_allowed) {
            [Some(true), _] => finding,
            [_, Some(false)] => Finding::TooDear,
            _ => Finding::Unknown,
        }
    }

    /// At an early look, whether the candidate is unlikely to win by the last round.
    fn is_out_of_reach(&self) -> bool {
        let (boundaries, look) = (&self.boundaries, self.pairing.look);
        // The first rounds of a long sweep are too little to give up on, unless they already show
        // that the incumbent is cheaper.
        let has_run_enough = look.done >= 2 && look.done >= look.planned.div_ceil(5);
        (has_run_enough || self.for_incumbent.is_cheaper(boundaries))
            && Evidence::new(self.view(Side::Candidate, Side::Incumbent))
                .is_some_and(|at_best| at_best.is_futile(boundaries))
    }

    fn gaps_could_hide_a_regression(&self) -> bool {
        Evidence::new(self.view(Side::Incumbent, Side::Candidate)).is_some_and(|at_best| {
            at_best.solves_more(&self.boundaries) || at_best.is_a_bargain(&self.boundaries)
        })
    }

    fn view(&self, side: Side, gaps_against: Side) -> View<'a> {
        View { rule: self.rule, pairing: self.pairing, side, gaps_against }
    }
}
