//! Removes from a sweep all text that a hidden test could have written.

use std::collections::BTreeMap;

use aho_corasick::{AhoCorasick, MatchKind};

use super::Sweep;
use crate::model::codes;
use crate::model::plan::SweepStatus;
use crate::model::row::{ArtifactKind, Row};
use crate::model::rule::Metric;
use crate::suite::discreet_name;

const UNFAIR: &str = "\"wfbench check\" says why";

/// The agent never saw the oracle, so the transcript and the patch can stay. It never saw the
/// checks either, and their output and their names may give away what a task expects.
pub fn withhold_oracle(row: &mut Row) {
    row.error_detail = None;
    row.failed_tests.clear();
    row.artifacts.remove(&ArtifactKind::OracleOutput);
    row.artifacts.remove(&ArtifactKind::CheckOutput);
    row.artifacts.remove(&ArtifactKind::Judgements);
    // A provider's error may quote the request.
    row.unjudged.iter_mut().for_each(|why| *why = "a public report leaves out the cause".into());
    row.checks = with_discreet_names(&row.checks);
    row.undecided_checks = with_discreet_names(&row.undecided_checks);
}

fn with_discreet_names<T: Copy>(checks: &BTreeMap<String, T>) -> BTreeMap<String, T> {
    checks.iter().map(|(name, result)| (discreet_name(name).into(), *result)).collect()
}

impl Sweep {
    pub fn withhold_oracles(&mut self) {
        self.rows.iter_mut().for_each(withhold_oracle);
        let earlier = self.plan.recheck.iter_mut().flat_map(|earlier| earlier.metrics_mut());
        for metric in self.plan.gate.iter_mut().map(|rule| &mut rule.metric).chain(earlier) {
            if let Metric::Check(name) = metric {
                *name = discreet_name(name).parse().unwrap_or_else(|_| name.clone());
            }
        }
        let whys =
            self.plan.left_out.iter_mut().map(|it| std::mem::replace(&mut it.why, UNFAIR.into()));
        let whys = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(whys);
        let whys = whys.expect("the reasons are short");
        let unfair = vec![UNFAIR; whys.patterns_len()];
        self.warnings.iter_mut().for_each(|warning| *warning = whys.replace_all(warning, &unfair));
        // An outage's message quotes the last cell's error. The message about a spent cap quotes
        // nothing.
        let is_cap = self.stopped_by.as_deref() == Some(codes::SWEEP_BUDGET_SPENT.name);
        if let (SweepStatus::Aborted { reason, .. }, false) = (&mut self.status, is_cap) {
            *reason = self.stopped_by.clone().unwrap_or_else(|| "an error".into());
        }
    }
}
