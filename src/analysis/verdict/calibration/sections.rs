//! Measures what `ablate` finds in simulated sweeps of a file with 11 sections.

use rand::RngExt;
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand_distr::StandardNormal;

use super::tables::{Target, percent};
use super::{Calibration, RARELY, Size};
use crate::analysis::ablation::tests::{plan, rows};
use crate::analysis::ablation::{ALPHA, Ablation, Finding, SectionResult};
use crate::analysis::verdict::numeric::tail;
use crate::model::Result;
use crate::model::plan::SweepStatus;

const SECTIONS: [&str; 11] = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k"];

/// The tasks' solves and costs are those of `World::STEADY`.
#[derive(Clone, Copy)]
struct Truth {
    /// How often the first section's rule is followed with it and without it. `None` for no checks.
    first_rule: Option<[f64; 2]>,
    other_rules: [f64; 2],
    /// What the first two sections multiply the cost by. The log of each varies by 0.1 among tasks.
    prices: Option<[f64; 2]>,
    /// Every run of a task under an arm follows the same rules.
    repeats_itself: bool,
}

const NO_EFFECT: Truth = Truth {
    first_rule: Some([0.5; 2]),
    other_rules: [0.5; 2],
    prices: None,
    repeats_itself: false,
};

impl Truth {
    fn sweep(self, (tasks, runs): Size, seed: u64) -> Vec<SectionResult> {
        let checked = if self.first_rule.is_some() { &SECTIONS[..] } else { &[] };
        let plan = plan(&SECTIONS, checked, tasks, seed);
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let traits = (0..tasks).map(|_| [(); 4].map(|()| rng.sample::<f64, _>(StandardNormal)));
        let (traits, mut followed) = (Vec::from_iter(traits), [[false; SECTIONS.len()]; 2]);
        let mut cells = 0;
        let rows = rows(&plan, runs, |cell| {
            let [ease, size, spreads @ ..] = traits[cell.task];
            let mut log_cost = 0.6 * size + 0.3 * rng.sample::<f64, _>(StandardNormal);
            for ((price, spread), name) in self.prices.iter().flatten().zip(spreads).zip(SECTIONS) {
                log_cost += f64::from(cell.has(name)) * (price.ln() + 0.1 * spread);
            }
            cell.row.cost_usd = Some(log_cost.exp());
            cell.row.resolved = rng.random_bool(tail(-2.5 * ease));
            for (at, name) in checked.iter().enumerate() {
                let rates = self.first_rule.filter(|_| at == 0).unwrap_or(self.other_rules);
                let followed = &mut followed[cells % 2][at];
                if cell.row.run == 0 || !self.repeats_itself {
                    *followed = rng.random_bool(rates[usize::from(!cell.has(name))]);
                }
                cell.check(name, *followed);
            }
            cells += 1;
        });
        Ablation::of(&plan, &rows, &SweepStatus::Complete).sections
    }
}

impl Calibration<'_> {
    pub(super) fn sections(&mut self) -> Result<()> {
        let rule = |rates| Truth { first_rule: Some(rates), ..NO_EFFECT };
        let dear = Truth { first_rule: None, prices: Some([1.15, 1.08]), ..NO_EFFECT };
        self.tables.head("Truth, of one section in 11", &["Found"]);
        for (name, truth, size, finding, power) in [
            (
                "Its rule is followed 80% with it, 20% without",
                rule([0.8, 0.2]),
                (24, 1),
                Finding::Needed,
                0.9,
            ),
            ("It adds 15% to the cost", dear, (144, 1), Finding::Costly, 0.78),
            (
                "Its rule is followed 95% either way",
                rule([0.95; 2]),
                (48, 1),
                Finding::FollowedAnyway,
                0.8,
            ),
        ] {
            for size in self.sizes(&[size]) {
                let found = self.tables.average(name, size, |seed| {
                    Ok([f64::from(truth.sweep(size, seed)[0].finding == finding)])
                })?;
                self.tables.line(name, size, Target::AtLeast(power), &found, &found.map(percent));
            }
        }

        let alike = Truth { repeats_itself: true, ..NO_EFFECT };
        self.tables.head("Any false finding, in 11 sections", &["Rules", "Solve rate", "Cost"]);
        for (name, truth, sizes) in [
            ("No section has any effect", NO_EFFECT, &[(24, 1), (144, 1)][..]),
            ("The same, and each run repeats the first", alike, &[(16, 3)]),
        ] {
            for size in self.sizes(sizes) {
                let rates = self.tables.average(name, size, |seed| {
                    let sections = truth.sweep(size, seed);
                    let claims = sections.iter().map(|it| it.p_values);
                    let claims =
                        claims.map(|it| [[it.rule, it.needless], [it.solve_rate; 2], [it.cost; 2]]);
                    let any = |kind: usize| {
                        claims.clone().flat_map(|it| it[kind]).flatten().any(|p| p <= ALPHA)
                    };
                    Ok([0, 1, 2].map(|kind| f64::from(any(kind))))
                })?;
                self.tables.line(name, size, RARELY, &rates, &rates.map(percent));
            }
        }

        let (name, rates) =
            ("Each rule is followed always with its section, 75% without", [1.0, 0.75]);
        let truth = Truth { other_rules: rates, ..rule(rates) };
        self.tables.head("Truth, in 11 sections", &["Any section pruned"]);
        for size in self.sizes(&[(48, 1)]) {
            let pruned = self.tables.average(name, size, |seed| {
                Ok([f64::from(truth.sweep(size, seed).iter().any(|section| section.pruned))])
            })?;
            self.tables.line(name, size, RARELY, &pruned, &pruned.map(percent));
        }
        Ok(())
    }
}
