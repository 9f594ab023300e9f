//! The configuration that `mine` writes, with a plan of 200 tasks: `general`, stopping early, one run.

use super::tables::{Target, percent};
use super::worlds::World;
use super::{Calibration, RARELY, UNDESERVING, fast_gate, rule_for};
use crate::analysis::verdict::Finding;
use crate::model::Result;
use crate::model::rule::Policy;

/// A figure that a line may have a target for.
#[derive(Clone, Copy)]
enum Figure {
    Promoted,
    NoGain,
    NoGainOrDearer,
    Cells,
}

impl Figure {
    fn label(self) -> &'static str {
        ["promoted", "`no_gain`", "`no_gain` or `dearer`", "cells"][self as usize]
    }
}

impl Calibration<'_> {
    pub(super) fn instalments(&mut self) -> Result<()> {
        use Figure::{Cells, NoGain, NoGainOrDearer, Promoted};
        const FEW_CELLS: (Figure, Target) = (Cells, Target::AtMost(0.7));
        const NEARLY_ALWAYS: Target = Target::AtLeast(0.9);
        let undeserving = UNDESERVING.map(|(name, world)| {
            let hears_no = (name == "Mixed").then_some((NoGain, Target::AtLeast(0.7)));
            (name, world, [(Promoted, RARELY)].into_iter().chain(hears_no).collect())
        });
        let (dearer, better) = (World::STEADY.costing(1.25), World::STEADY.gaining(0.1));
        let others = [
            ("Steady, 25% dearer", dearer, vec![(NoGainOrDearer, NEARLY_ALWAYS), FEW_CELLS]),
            (
                "Steady, 10 points better",
                better,
                vec![(Promoted, NEARLY_ALWAYS), FEW_CELLS, (NoGain, RARELY)],
            ),
            ("Steady, 20% cheaper", World::STEADY.costing(0.8), vec![(Promoted, NEARLY_ALWAYS)]),
        ];

        let rule = rule_for(Policy::General)?;
        self.tables.head("Truth", &["Promoted", "`no_gain`", "`dearer`", "Cells used"]);
        for (name, world, targets) in undeserving.into_iter().chain(others) {
            for size in self.sizes(&[(200, 1)]) {
                let rates = self.tables.average(name, size, |seed| {
                    let result = fast_gate::stopping_early(&rule, &world.rows(size, seed), 1)?;
                    let found = |finding| f64::from(result.findings[0] == finding);
                    let promoted = f64::from(result.promotes());
                    Ok([promoted, found(Finding::NoGain), found(Finding::Dearer), result.used])
                })?;
                let [promoted, no_gain, dearer, used] = rates;
                let figures = [promoted, no_gain, no_gain + dearer, used];
                let checks = targets.iter().map(|&(of, target)| (figures[of as usize], target));
                let words = targets.iter().map(|(of, it)| format!("{} {}", of.label(), it.show()));
                let (checks, words) = (Vec::from_iter(checks), Vec::from_iter(words).join(", "));
                self.tables.line_of_checks(name, size, &words, &checks, &rates.map(percent));
            }
        }
        Ok(())
    }
}
