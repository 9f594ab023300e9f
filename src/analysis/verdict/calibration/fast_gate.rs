//! Judges a simulated sweep as the gate would. It skips the estimates and the sentences, which take
//! most of a verdict's time.

use crate::analysis::verdict::boundary::Boundaries;
use crate::analysis::verdict::comparison::Comparison;
use crate::analysis::verdict::pairing::Pairing;
use crate::analysis::verdict::{Decision, SweepInfo, thresholds};
use crate::model::Result;
use crate::model::row::Row;
use crate::model::rule::{Policy, Rule};

pub struct GateResult {
    /// Some candidate is promoted.
    pub promotes: bool,
    pub rounds: u32,
    settled: bool,
}

pub fn at_the_end(rule: &Rule, rows: &[Row], runs: u32) -> Result<GateResult> {
    look(rule, rows, runs, runs)
}

/// The result after the first round that settles every verdict.
pub fn stopping_early(rule: &Rule, rows: &[Row], runs: u32) -> Result<GateResult> {
    let rule = Rule { stop_early: true, ..rule.clone() };
    for rounds in 1..runs {
        let look = look(&rule, rows, rounds, runs)?;
        if look.settled {
            return Ok(look);
        }
    }
    at_the_end(&rule, rows, runs)
}

fn look(rule: &Rule, rows: &[Row], rounds: u32, runs: u32) -> Result<GateResult> {
    let rows = &rows[..rows.partition_point(|row| row.run < rounds)];
    let sweep_info = SweepInfo { sweep: None, planned_runs: Some(runs) };
    let mut look = GateResult { promotes: false, rounds, settled: true };
    for (incumbent, candidate) in rule.pairs() {
        let pairing = Pairing::new([incumbent, candidate], rule, rows, sweep_info)?;
        let boundaries = Boundaries::new(rule, pairing.look);
        let (decision, settled) = if rule.policy == Policy::Thresholds {
            (thresholds::decide(rule, &pairing).finding.decision(), false)
        } else if let Ok(comparison) = Comparison::new(rule, &pairing, &boundaries) {
            let finding = comparison.finding();
            (finding.decision(), comparison.is_settled(finding))
        } else {
            (Decision::InsufficientEvidence, false)
        };
        look.promotes |= decision == Decision::Promote;
        look.settled &= settled;
    }
    Ok(look)
}
