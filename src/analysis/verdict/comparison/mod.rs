//! The policies that test for noise. They weigh the evidence for each arm and reach a finding.

mod explanation;

use std::collections::BTreeSet;

use super::PolicyResult;
use super::boundary::Boundaries;
use super::estimates::Estimates;
use super::evidence::{Evidence, Side};
use super::finding::Finding;
use super::pairing::Pairing;
use crate::model::rule::{Policy, Rule};

/// Judges one candidate under `general`, `tested` or `no-regression`.
pub(super) fn decide(
    rule: &Rule,
    pairing: &Pairing,
    boundaries: &Boundaries,
    estimates: &Estimates,
) -> PolicyResult {
    let mut result = match Comparison::new(rule, pairing, boundaries) {
        Ok(comparison) => explanation::explain(comparison, estimates),
        Err(why) => explanation::untestable(&why, pairing),
    };
    result.reasons.extend(explanation::missing_data_reasons(rule, pairing, estimates));
    result
}

pub(super) struct Comparison<'a> {
    rule: &'a Rule,
    pairing: &'a Pairing<'a>,
    boundaries: &'a Boundaries,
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
    pub fn new(
        rule: &'a Rule,
        pairing: &'a Pairing<'a>,
        boundaries: &'a Boundaries,
    ) -> Result<Self, Untestable<'a>> {
        if !pairing.tasks.iter().any(|task| task.ran_in_both_arms()) {
            return Err(Untestable::NoSharedTask);
        }
        for (at, arm) in pairing.arms.into_iter().enumerate() {
            let models = pairing.observed(at).filter_map(|row| row.model.as_deref());
            if let [one, other, ..] = Vec::from_iter(BTreeSet::from_iter(models))[..] {
                return Err(Untestable::MixedModels { arm, models: [one, other] });
            }
        }
        match [Side::Candidate, Side::Incumbent].map(|side| Evidence::new(side, rule, pairing)) {
            [Some(for_candidate), Some(for_incumbent)] => {
                Ok(Self { rule, pairing, boundaries, for_candidate, for_incumbent })
            }
            _ => Err(Untestable::BeforeFirstLook),
        }
    }

    pub fn finding(&self) -> Finding {
        match self.rule.policy {
            Policy::NoRegression => self.regression(),
            Policy::General | Policy::Tested | Policy::Thresholds => self.promotion(),
        }
    }

    /// Whether the sweep is finished, or running the rest would not change the decision.
    pub fn is_settled(&self, finding: Finding) -> bool {
        let gives_up = || self.rule.policy != Policy::NoRegression && self.is_out_of_reach();
        finding != Finding::Unknown || self.pairing.look.interim().is_none() || gives_up()
    }

    /// `general` and `tested` share these steps. They differ in how `Evidence` measures noise.
    fn promotion(&self) -> Finding {
        let Self { boundaries, for_candidate, for_incumbent, .. } = self;
        let is_early = self.pairing.look.is_early();
        if for_candidate.solves_more(boundaries) {
            Finding::Better
        } else if for_candidate.wins(boundaries) {
            Finding::Cheaper
        } else if is_early && !self.is_out_of_reach() {
            Finding::Unknown
        } else if for_incumbent.solves_more(boundaries) {
            Finding::Worse
        } else if for_incumbent.is_cheaper(boundaries) && (is_early || self.is_unlikely_to_gain()) {
            Finding::Dearer
        } else {
            Finding::Unknown
        }
    }

    /// At an early look, whether the candidate is unlikely to win by the last round.
    fn is_out_of_reach(&self) -> bool {
        let Self { boundaries, for_incumbent, .. } = self;
        let look = self.pairing.look;
        // The first rounds of a long sweep are too little to give up on, unless they already show
        // that the incumbent is better or cheaper.
        let has_run_enough = look.rounds >= 2 && look.rounds >= look.planned.div_ceil(5);
        look.is_early()
            && (has_run_enough
                || for_incumbent.solves_more(boundaries)
                || for_incumbent.is_cheaper(boundaries))
            && for_incumbent.swapped().is_futile(boundaries)
    }

    fn is_unlikely_to_gain(&self) -> bool {
        let gain = self.for_incumbent.quality.swapped();
        let is_slight = 100.0 * gain.difference() <= self.rule.quality_margin;
        self.for_incumbent.is_within_margin(self.boundaries)
            || (is_slight && gain.trend_above(0.0) < 1.0)
    }

    /// The candidate fails when the incumbent would be promoted over it. It passes only when a
    /// large loss is ruled out.
    fn regression(&self) -> Finding {
        let Self { boundaries, for_candidate, for_incumbent, .. } = self;
        if for_incumbent.solves_more(boundaries) {
            Finding::Worse
        } else if for_incumbent.wins(boundaries) {
            Finding::Dearer
        } else if self.pairing.look.interim().is_none()
            && !self.gaps_could_hide_a_regression()
            && for_candidate.is_within_margin(boundaries)
            && for_candidate.solves_something()
        {
            Finding::WithinMargin
        } else {
            Finding::Unknown
        }
    }

    fn gaps_could_hide_a_regression(&self) -> bool {
        self.for_candidate.swapped().wins(self.boundaries)
    }
}
