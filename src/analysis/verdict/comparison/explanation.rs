//! Puts a comparison's finding and its reasons into sentences.

use super::{Comparison, Finding, Untestable};
use crate::analysis::verdict::PolicyResult;
use crate::analysis::verdict::boundary::Boundaries;
use crate::analysis::verdict::estimates::Estimates;
use crate::analysis::verdict::evidence::{Evidence, MIN_SAVING};
use crate::analysis::verdict::model::Decision::{self, InsufficientEvidence};
use crate::analysis::verdict::pairing::Pairing;
use crate::model::rule::{Policy, Rule};
use crate::model::text::counted;

const CHOICE_OF_TASKS: &str =
    "Noise between runs does not explain that change, but the choice of tasks could.";
const COULD_BE_NOISE: &str = "Noise could explain that change.";

struct Explanation<'a> {
    comparison: Comparison<'a>,
    /// The same comparison on these tasks only. Set when `comparison` is about tasks like these.
    on_these_tasks: Option<Comparison<'a>>,
    estimates: &'a Estimates,
    /// The arms' observed quality.
    quality: [f64; 2],
}

/// The verdict's text for a comparison that could be made.
pub(super) fn explain(comparison: Comparison, estimates: &Estimates) -> PolicyResult {
    let Comparison { rule, pairing, .. } = comparison;
    let within_tasks = Rule { policy: Policy::Tested, ..rule.clone() };
    let boundaries = Boundaries::new(&within_tasks, pairing.look);
    let on_these_tasks =
        rule.policy.generalises().then(|| Comparison::new(&within_tasks, pairing, &boundaries));
    let on_these_tasks = on_these_tasks.and_then(Result::ok);
    let quality = estimates.quality.unwrap_or_default();
    Explanation { comparison, on_these_tasks, estimates, quality }.result()
}

pub(super) fn untestable(why: &Untestable, pairing: &Pairing) -> PolicyResult {
    let (main_reason, reason) = match why {
        Untestable::NoSharedTask => (
            "no task has a result for both arms".to_owned(),
            "The arms are compared task by task, but no task ran in both arms.",
        ),
        Untestable::MixedModels { arm, models: [one, other] } => (
            format!("the rows of {arm} mix the models {one} and {other}"),
            "An arm must use one model. Give each model's rows their own arm name.",
        ),
        Untestable::BeforeFirstLook => (
            "too little of the sweep has run".to_owned(),
            "The sweep has not finished enough rounds to be judged.",
        ),
    };
    let settled = pairing.look.interim().is_none();
    PolicyResult {
        finding: Finding::Unknown,
        settled,
        main_reason,
        reasons: vec![reason.to_owned()],
    }
}

impl Explanation<'_> {
    fn result(&self) -> PolicyResult {
        let finding = self.comparison.finding();
        let (decision, settled) = (finding.decision(), self.comparison.is_settled(finding));
        let mut reasons = self.findings(finding);
        if self.comparison.pairing.look.interim().is_some() {
            reasons.push(self.progress(decision, settled));
        }
        PolicyResult { finding, settled, main_reason: self.main_reason(finding), reasons }
    }

    fn main_reason(&self, finding: Finding) -> String {
        let Comparison { rule, pairing, .. } = self.comparison;
        let (candidate, margin) = (pairing.arms[1], self.margin());
        match finding {
            Finding::Better => format!("it {}", self.quality_change()),
            Finding::Cheaper => {
                format!("it {}, and is shown to lose less than {margin}", self.metric_change())
            }
            Finding::WithinMargin => {
                format!("it is shown to lose less than {margin} ({})", self.brief_estimates())
            }
            Finding::Worse => format!("{candidate} {}", self.quality_change()),
            Finding::Dearer | Finding::TooDear | Finding::NoGain => {
                let (rise, quality) = (self.metric_change(), rule.quality.label());
                format!("{candidate} {rise}, and no gain in {quality} is shown")
            }
            Finding::Unknown if self.quality == [0.0; 2] => {
                format!("neither {} nor {candidate} solved anything", pairing.arms[0])
            }
            Finding::Unknown if rule.policy == Policy::NoRegression => self.why_no_pass(),
            Finding::Unknown => self.why_no_promotion(),
        }
    }

    fn why_no_pass(&self) -> String {
        let candidate = self.comparison.pairing.arms[1];
        if self.comparison.pairing.look.interim().is_some() {
            format!("{candidate} has not finished the sweep yet")
        } else if self.comparison.gaps_could_hide_a_regression() {
            format!("the missing cells could hide that {candidate} is worse")
        } else if self.quality[1] == 0.0 {
            format!("{candidate} solved nothing ({})", self.brief_estimates())
        } else {
            format!("{candidate} may lose more than {} ({})", self.margin(), self.brief_estimates())
        }
    }

    fn why_no_promotion(&self) -> String {
        let Comparison { pairing, boundaries, for_candidate, .. } = &self.comparison;
        let [incumbent, candidate] = pairing.arms;
        let here_only = |change: String| {
            let tasks = these_tasks(pairing.tasks.len());
            format!("{candidate} {change} on {tasks}, but that is not shown to hold on others")
        };
        if self.holds_only_on_these_tasks(Evidence::solves_more) {
            here_only(self.quality_change())
        } else if for_candidate.is_cheaper(boundaries) {
            let (saving, margin) = (self.metric_change(), self.margin());
            format!("{candidate} {saving}, but it may lose more than {margin}")
        } else if self.holds_only_on_these_tasks(Evidence::is_cheaper) {
            here_only(self.metric_change())
        } else {
            format!(
                "{candidate} is not shown to be better than {incumbent} ({})",
                self.brief_estimates()
            )
        }
    }

    /// Whether the claim holds for either arm on these tasks, but is not shown for tasks like
    /// these.
    fn holds_only_on_these_tasks(&self, claim: fn(&Evidence, &Boundaries) -> bool) -> bool {
        let shows = |comparison: &Comparison| {
            [&comparison.for_candidate, &comparison.for_incumbent]
                .iter()
                .any(|evidence| claim(evidence, comparison.boundaries))
        };
        self.on_these_tasks.as_ref().is_some_and(shows) && !shows(&self.comparison)
    }

    /// One reason for each claim that was tested.
    fn findings(&self, found: Finding) -> Vec<String> {
        let Comparison { rule, boundaries, for_candidate, for_incumbent, .. } = &self.comparison;
        let [before, after] = self.quality.map(|mean| 100.0 * mean);
        let (better, worse) =
            (for_candidate.solves_more(boundaries), for_incumbent.solves_more(boundaries));
        let finding = match (better, worse) {
            (true, _) => "Noise does not explain that gain.",
            (_, true) => "Noise does not explain that loss.",
            _ if self.holds_only_on_these_tasks(Evidence::solves_more) => CHOICE_OF_TASKS,
            _ if (after - before).abs() >= 0.05 => COULD_BE_NOISE,
            _ => "That is neither a gain nor a loss.",
        };
        let label = rule.quality.label();
        let quality = format!("The {label} goes from {before:.1}% to {after:.1}%. {finding}");
        let mut findings = vec![quality, self.metric_finding()];
        if matches!(found, Finding::Cheaper | Finding::Dearer) {
            findings.reverse();
        }
        if !better && !worse {
            let loss = -100.0 * for_candidate.quality.lower_bound(boundaries.within_margin.now);
            let side = if for_candidate.is_within_margin(boundaries) { "within" } else { "beyond" };
            findings.push(format!(
                "The candidate may lose up to {:.1} points of {label} (a one-sided bound). \
                 That is {side} the allowed margin of {}.",
                loss.max(0.0),
                rule.quality_margin
            ));
        }
        if self.quality[1] == 0.0 {
            findings.push(match rule.policy {
                Policy::NoRegression => "An arm that solves nothing never passes.".into(),
                _ => "An arm that solves nothing is never promoted.".into(),
            });
        }
        findings
    }

    fn metric_finding(&self) -> String {
        let Comparison { rule, boundaries, for_candidate, for_incumbent, .. } = &self.comparison;
        let Some(saving) = &for_candidate.saving else {
            let metric = &rule.metric;
            return format!("An arm has no {metric} in its rows, so no saving can be shown.");
        };
        let finding = if for_candidate.is_cheaper(boundaries) {
            "Noise does not explain that saving.".into()
        } else if for_incumbent.is_cheaper(boundaries) {
            "Noise does not explain that rise.".into()
        } else if saving.z >= boundaries.cheaper.now {
            format!(
                "A saving counts only if the total is at least {:.0}% lower.",
                100.0 * MIN_SAVING
            )
        } else if self.holds_only_on_these_tasks(Evidence::is_cheaper) {
            CHOICE_OF_TASKS.to_owned()
        } else if self.estimates.metric_change.is_some_and(|change| (100.0 * change).abs() >= 0.5) {
            COULD_BE_NOISE.to_owned()
        } else {
            "That is neither a saving nor a rise.".to_owned()
        };
        format!("The candidate {}. {finding}", self.metric_change())
    }

    fn progress(&self, decision: Decision, settled: bool) -> String {
        let look = self.comparison.pairing.look;
        let outlook = match (look.sequential, settled, decision) {
            (false, ..) => {
                "The rule allows no early stop, so the cells that have not run count as missing."
            }
            (true, false, _) => "More rounds may still decide the verdict.",
            (true, true, InsufficientEvidence) => {
                "The remaining rounds are unlikely to lead to a promotion."
            }
            (true, true, _) => "The evidence meets the stricter standard for stopping early.",
        };
        format!(
            "This is an interim verdict, after {} of {} rounds. {outlook}",
            look.rounds, look.planned
        )
    }

    fn quality_change(&self) -> String {
        let [before, after] = self.quality.map(|mean| 100.0 * mean);
        let verb = if after > before { "raises" } else { "lowers" };
        format!(
            "{verb} the {} from {before:.0}% to {after:.0}%",
            self.comparison.rule.quality.label()
        )
    }

    fn metric_change(&self) -> String {
        let label = self.comparison.rule.metric.label();
        match self.estimates.metric_change.map(|change| 100.0 * change) {
            Some(change) if change <= -0.5 => format!("cuts {label} by {:.0}%", -change),
            Some(change) if change >= 0.5 => format!("raises {label} by {change:.0}%"),
            None if self.comparison.for_incumbent.is_cheaper(self.comparison.boundaries) => {
                format!("raises {label} from zero")
            }
            _ => format!("leaves {label} about the same"),
        }
    }

    fn margin(&self) -> String {
        format!(
            "{} of {}",
            counted(self.comparison.rule.quality_margin, "point"),
            self.comparison.rule.quality.label()
        )
    }

    fn brief_estimates(&self) -> String {
        let [before, after] = self.quality.map(|mean| 100.0 * mean);
        let quality =
            format!("{} {after:.0}% against {before:.0}%", self.comparison.rule.quality.label());
        let Some(change) = self.estimates.metric_change else { return quality };
        format!(
            "{quality}, {} {:+}%",
            self.comparison.rule.metric.label(),
            (100.0 * change).round() as i64
        )
    }
}

fn these_tasks(tasks: usize) -> String {
    if tasks == 1 { "this task".into() } else { format!("these {tasks} tasks") }
}

/// What is missing, and how it was counted.
pub(super) fn missing_data_reasons(
    rule: &Rule,
    pairing: &Pairing,
    estimates: &Estimates,
) -> Vec<String> {
    let mut reasons = Vec::new();
    for (arm, totals) in estimates.totals.iter().enumerate() {
        if totals.missing > 0 {
            reasons.push(format!(
                "{} is missing {}. A missing cell never counts in favour of a decision. \
                 `wfbench resume` tries missing cells again.",
                totals.arm,
                counted(totals.missing, "cell")
            ));
        }
        let unknown = pairing.observed(arm).filter(|row| rule.metric.of(row).is_none()).count();
        if unknown > 0 && unknown < totals.observed {
            reasons.push(format!(
                "{} has no {} in {}. Each unknown value is replaced by the known value that is \
                 least favourable to the decision. A task with no known value is left out.",
                totals.arm,
                rule.metric,
                counted(unknown, "cell")
            ));
        }
    }
    reasons
}
