//! The `tested` and `no-regression` policies: what the two arms' cases add up to, and why.

use std::collections::BTreeSet;

use super::Ruling;
use super::boundary::Bars;
use super::case::{Case, LEAST_SAVING, Side};
use super::figures::Figures;
use super::model::Decision::{self, InsufficientEvidence, KeepIncumbent, Promote};
use super::model::count;
use super::pairing::Pairing;
use crate::domain::rule::{Policy, Rule};

struct Hearing<'a> {
    rule: &'a Rule,
    pairing: &'a Pairing<'a>,
    bars: &'a Bars,
    figures: &'a Figures,
    /// The arms' observed quality.
    quality: [f64; 2],
    for_candidate: Case,
    for_incumbent: Case,
}

pub(super) fn rule(rule: &Rule, pairing: &Pairing, bars: &Bars, figures: &Figures) -> Ruling {
    let finished = pairing.look.interim().is_none();
    let unheard = |because: String, reason: &str| {
        let reasons = [reason.to_owned()].into_iter().chain(gaps(rule, pairing, figures)).collect();
        Ruling { decision: InsufficientEvidence, settled: finished, because, reasons }
    };
    let Some(quality) = figures.quality else {
        let because = "no task has a result for both arms".to_owned();
        return unheard(because, "The arms are compared within tasks, and they share none.");
    };
    if let Some(because) = mixed_models(pairing) {
        return unheard(
            because,
            "An arm is one setup. Give each model's rows an arm of their own.",
        );
    }
    let cases = [Side::Candidate, Side::Incumbent].map(|side| Case::new(side, rule, pairing));
    let [Some(for_candidate), Some(for_incumbent)] = cases else {
        let because = "too little of the sweep has run".to_owned();
        return unheard(because, "The sweep has not reached its first look.");
    };

    let hearing = Hearing { rule, pairing, bars, figures, quality, for_candidate, for_incumbent };
    let (decision, settled, because) = match rule.policy {
        Policy::NoRegression => hearing.no_regression(),
        _ => hearing.tested(),
    };
    let mut reasons = hearing.findings(decision);
    if !finished {
        reasons.push(hearing.progress(decision, settled));
    }
    reasons.extend(gaps(rule, pairing, figures));
    Ruling { decision, settled: settled || finished, because, reasons }
}

impl Hearing<'_> {
    fn tested(&self) -> (Decision, bool, String) {
        let Self { bars, for_candidate, for_incumbent, .. } = self;
        if for_candidate.solves_more(bars) {
            return (Promote, true, format!("it {}", self.quality_change()));
        }
        if for_candidate.wins(bars) {
            let (saving, margin) = (self.metric_change(), self.margin());
            return (
                Promote,
                true,
                format!("it {saving}, and is shown to lose less than {margin}"),
            );
        }

        let look = self.pairing.look;
        let (worse, dearer) = (for_incumbent.solves_more(bars), for_incumbent.is_cheaper(bars));
        let (over, no_gain_in_sight) = if look.is_early() {
            // The first rounds of a long sweep say too little to give up on, unless they condemn.
            let mature = look.rounds >= 2 && look.rounds >= look.planned.div_ceil(5);
            ((mature || worse || dearer) && for_incumbent.swapped().is_hopeless(bars), true)
        } else {
            let gain = for_incumbent.quality.swapped();
            let slight = 100.0 * gain.difference() <= self.rule.quality_margin;
            (true, for_incumbent.is_within_margin(bars) || (slight && gain.trend_above(0.0) < 1.0))
        };
        if over && (worse || (dearer && no_gain_in_sight)) {
            return (KeepIncumbent, true, self.complaint());
        }
        (InsufficientEvidence, over && look.is_early(), self.doubt())
    }

    /// The candidate is worse when the incumbent would be promoted over it.
    fn no_regression(&self) -> (Decision, bool, String) {
        if self.for_incumbent.wins(self.bars) {
            return (KeepIncumbent, true, self.complaint());
        }
        let [incumbent, candidate] = self.pairing.arms;
        if self.pairing.look.interim().is_some() {
            return (
                InsufficientEvidence,
                false,
                format!("{candidate} is not yet through the sweep"),
            );
        }
        if self.for_candidate.swapped().wins(self.bars) {
            let because = format!("the missing cells could hide that {candidate} is worse");
            return (InsufficientEvidence, true, because);
        }
        (
            Promote,
            true,
            format!("it is not shown to be worse than {incumbent} ({})", self.estimates()),
        )
    }

    fn complaint(&self) -> String {
        let candidate = self.pairing.arms[1];
        if self.for_incumbent.solves_more(self.bars) {
            format!("{candidate} {}", self.quality_change())
        } else {
            let (loss, quality) = (self.metric_change(), self.rule.quality.label());
            format!("{candidate} {loss}, and shows no gain in {quality}")
        }
    }

    fn doubt(&self) -> String {
        let [incumbent, candidate] = self.pairing.arms;
        if self.quality == [0.0; 2] {
            format!("neither {incumbent} nor {candidate} solved anything")
        } else if self.for_candidate.is_cheaper(self.bars) {
            let (saving, margin) = (self.metric_change(), self.margin());
            format!("{candidate} {saving}, but it may lose more than {margin}")
        } else {
            format!("{candidate} is not shown to be better than {incumbent} ({})", self.estimates())
        }
    }

    /// One sentence for each claim that was tested.
    fn findings(&self, decision: Decision) -> Vec<String> {
        let Self { bars, for_candidate, for_incumbent, .. } = self;
        let [before, after] = self.quality.map(|mean| 100.0 * mean);
        let (better, worse) = (for_candidate.solves_more(bars), for_incumbent.solves_more(bars));
        let finding = match (better, worse) {
            (true, _) => "a gain that noise does not explain",
            (_, true) => "a loss that noise does not explain",
            _ if (after - before).abs() >= 0.05 => "but noise could explain that",
            _ => "which shows neither a gain nor a loss",
        };
        let label = self.rule.quality.label();
        let quality = format!("The {label} goes from {before:.1}% to {after:.1}%, {finding}.");
        let mut findings = vec![quality, self.metric_finding()];
        if decision != InsufficientEvidence && !better && !worse {
            findings.reverse();
        }
        if !better && !worse {
            let loss = -100.0 * for_candidate.quality.lower_bound(bars.within_margin.now);
            let side = if for_candidate.is_within_margin(bars) { "within" } else { "beyond" };
            findings.push(format!(
                "The candidate may lose up to {:.1} points of {label} (a one-sided bound), \
                 which is {side} the margin of {}.",
                loss.max(0.0),
                self.rule.quality_margin
            ));
        }
        if self.quality[1] == 0.0 {
            findings.push("An arm that solves nothing is never promoted.".into());
        }
        findings
    }

    fn metric_finding(&self) -> String {
        let Some(saving) = &self.for_candidate.saving else {
            let metric = &self.rule.metric;
            return format!("An arm has no {metric} in its rows, so no saving can be shown.");
        };
        let finding = if self.for_candidate.is_cheaper(self.bars) {
            "a saving that noise does not explain".into()
        } else if self.for_incumbent.is_cheaper(self.bars) {
            "a rise that noise does not explain".into()
        } else if saving.evidence >= self.bars.better.now {
            format!("and only a total that is {:.0}% lower counts", 100.0 * LEAST_SAVING)
        } else if self.figures.metric_change.is_some_and(|change| (100.0 * change).abs() >= 0.5) {
            "but noise could explain that".to_owned()
        } else {
            "which shows neither a saving nor a rise".to_owned()
        };
        format!("The candidate {}, {finding}.", self.metric_change())
    }

    fn progress(&self, decision: Decision, settled: bool) -> String {
        let look = self.pairing.look;
        let outlook = match (look.sequential, settled, decision) {
            (false, ..) => {
                "its rule allows no early stop, so cells that have not run count as missing"
            }
            (true, false, _) => "the verdict is still open",
            (true, true, InsufficientEvidence) => "a promotion is out of reach",
            (true, true, _) => "the evidence passes the stricter bar of an early look",
        };
        format!(
            "This is an interim look, at {} of {} rounds: {outlook}.",
            look.rounds, look.planned
        )
    }

    fn quality_change(&self) -> String {
        let [before, after] = self.quality.map(|mean| 100.0 * mean);
        let verb = if after > before { "raises" } else { "lowers" };
        format!("{verb} the {} from {before:.0}% to {after:.0}%", self.rule.quality.label())
    }

    fn metric_change(&self) -> String {
        let label = self.rule.metric.label();
        match self.figures.metric_change.map(|change| 100.0 * change) {
            Some(change) if change <= -0.5 => format!("cuts {label} by {:.0}%", -change),
            Some(change) if change >= 0.5 => format!("raises {label} by {change:.0}%"),
            None if self.for_incumbent.is_cheaper(self.bars) => format!("raises {label} from zero"),
            _ => format!("leaves {label} about the same"),
        }
    }

    fn margin(&self) -> String {
        format!("{} of {}", count(self.rule.quality_margin, "point"), self.rule.quality.label())
    }

    fn estimates(&self) -> String {
        let [before, after] = self.quality.map(|mean| 100.0 * mean);
        let quality = format!("{} {after:.0}% against {before:.0}%", self.rule.quality.label());
        let Some(change) = self.figures.metric_change else { return quality };
        format!("{quality}, {} {:+}%", self.rule.metric.label(), (100.0 * change).round() as i64)
    }
}

fn mixed_models(pairing: &Pairing) -> Option<String> {
    (0..2).find_map(|arm| {
        let models = pairing.observed(arm).filter_map(|row| row.model.as_deref());
        match Vec::from_iter(BTreeSet::from_iter(models))[..] {
            [one, other, ..] => {
                Some(format!("the rows of {} mix the models {one} and {other}", pairing.arms[arm]))
            }
            _ => None,
        }
    })
}

/// What is missing, and how it was counted.
fn gaps(rule: &Rule, pairing: &Pairing, figures: &Figures) -> Vec<String> {
    let mut gaps = Vec::new();
    for (arm, totals) in figures.totals.iter().enumerate() {
        if totals.missing > 0 {
            gaps.push(format!(
                "{} is missing {}, each counted against whichever verdict is being tested; \
                 `wfbench resume` tries them again.",
                totals.arm,
                count(totals.missing, "cell")
            ));
        }
        let unknown = pairing.observed(arm).filter(|row| rule.metric.of(row).is_none()).count();
        if unknown > 0 && unknown < totals.observed {
            gaps.push(format!(
                "{} has no {} in {}; in a task that has it elsewhere, the least helpful value \
                 stands in.",
                totals.arm,
                rule.metric,
                count(unknown, "cell")
            ));
        }
    }
    gaps
}
