//! The flags that set the gate's rule.

use crate::model::rule::{Metric, Policy, Range, Rule, RuleChoices};
use crate::model::{Error, Result, codes};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum PolicyName {
    /// Promote a candidate that solves more, or is cheaper and about as good, on tasks like these
    General,
    /// The same, on these tasks only
    Tested,
    /// Fixed thresholds on medians, with no test for noise
    Thresholds,
    /// For CI: pass a candidate that loses less than --quality-margin on these tasks
    NoRegression,
}

impl From<PolicyName> for Policy {
    fn from(name: PolicyName) -> Self {
        match name {
            PolicyName::General => Self::General,
            PolicyName::Tested => Self::Tested,
            PolicyName::Thresholds => Self::Thresholds,
            PolicyName::NoRegression => Self::NoRegression,
        }
    }
}

#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "rule")]
#[command(next_help_heading = "Gate")]
pub struct RuleFlags {
    /// How rows become a verdict [default: general]
    #[arg(long)]
    policy: Option<PolicyName>,
    /// What a candidate may save: cost_usd, output_tokens, duration_s, num_turns, diff_size or
    /// check:NAME [default: cost_usd]
    #[arg(long, alias = "promotion-metric")]
    pub metric: Option<Metric>,
    /// The loss of solve rate that a promotion or a pass must rule out [default: 10, or 20 under
    /// no-regression]
    #[arg(long, value_name = "POINTS", allow_negative_numbers = true)]
    #[arg(value_parser = |text: &str| Range::Points.parse(text))]
    quality_margin: Option<f64>,
    /// The accepted chance of promoting any candidate that does not deserve it [default: 0.05]
    #[arg(long, value_parser = |text: &str| Range::Chance.parse(text))]
    alpha: Option<f64>,
    /// Do not promote a candidate whose cost rises by more than this [default: no limit]
    #[arg(long, value_name = "PERCENT", value_parser = percent, allow_negative_numbers = true)]
    max_cost_increase: Option<f64>,
    /// Judge the sweep as it runs, and stop once the verdict is settled
    #[arg(long, overrides_with = "no_stop_early")]
    stop_early: bool,
    /// Run every cell, even if the suite's `gate` says `stop_early`
    #[arg(long)]
    pub no_stop_early: bool,
    /// For `thresholds`: the fewest runs of each task [default: 3]
    #[arg(long, value_name = "N", hide_short_help = true)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    promotion_min_runs: Option<u32>,
    /// For `thresholds`: the median saving that promotes [default: 5]
    #[arg(long, value_name = "PERCENT", value_parser = percent, hide_short_help = true)]
    promotion_min_improvement: Option<f64>,
    /// For `thresholds`: the loss on one task that vetoes [default: 20]
    #[arg(long, value_name = "PERCENT", value_parser = percent, hide_short_help = true)]
    promotion_max_task_regression: Option<f64>,
}

impl RuleFlags {
    /// Overrides the parts of `rule` that these flags set, or else that the suite's `gate` sets.
    pub fn amend(&self, rule: Rule, suite: &RuleChoices) -> Result<Rule> {
        let flags = RuleChoices {
            policy: self.policy.map(Policy::from),
            metric: self.metric.clone(),
            quality_margin: self.quality_margin,
            alpha: self.alpha,
            stop_early: (self.stop_early || self.no_stop_early).then_some(self.stop_early),
            max_cost_increase: self.max_cost_increase,
            promotion_min_runs: self.promotion_min_runs,
            promotion_min_improvement: self.promotion_min_improvement,
            promotion_max_task_regression: self.promotion_max_task_regression,
        };
        let rule = flags.clone().or(suite).apply(rule);

        let refuse = |message: String, hint| Error::new(&codes::BAD_ARGUMENT, message).hint(hint);
        if rule.policy == Policy::Thresholds && flags.sets_a_test() {
            let message = "--stop-early, --quality-margin, --alpha and --max-cost-increase set a \
                           test, and the `thresholds` policy makes none";
            return Err(refuse(message.into(), "leave them out, or use `--policy general`"));
        }
        if rule.policy != Policy::Thresholds && flags.sets_thresholds() {
            let message = format!("the `{}` policy has no --promotion-* thresholds", rule.policy);
            return Err(refuse(message, "leave them out, or use `--policy thresholds`"));
        }
        if let Some((arm, _)) = rule.pairs().find(|(incumbent, candidate)| incumbent == candidate) {
            let message = format!("{arm} is both the incumbent and a candidate");
            return Err(refuse(message, "name two different arms"));
        }
        Ok(rule)
    }
}

fn percent(text: &str) -> Result<f64, String> {
    Range::Percent.parse(text)
}
