//! Measures the error rates, power and coverage of the gate and of `ablate`, on simulated sweeps.
//!
//! Only tests compile this module. `make calibrate` runs the full calibration.

pub(super) mod even_world;
pub(super) mod fast_gate;
mod instalments;
mod sections;
mod tables;
pub(super) mod worlds;

use super::{Interval, SweepInfo, judge};
use crate::model::Result;
use crate::model::row::Row;
use crate::model::rule::{Policy, Rule};
use even_world::{ARMS, EvenWorld};
use tables::{Tables, Target, percent};
use worlds::{MissingData, World};

/// Tasks and runs.
type Size = (usize, u32);

const RARELY: Target = Target::AtMost(0.05);
const PROBABLY: Target = Target::AtLeast(0.8);

const EVEN: EvenWorld = EvenWorld::even(0.2, 0.9);
const BETTER: EvenWorld = EvenWorld::even(0.2, 0.75).gaining(0.2);
const CHEAP_FAILURES: EvenWorld = EvenWorld { price: [0.1, 2.0], ..EVEN };

/// In these worlds, the candidate does not deserve promotion.
const UNDESERVING: [(&str, World); 7] = [
    ("Steady", World::STEADY),
    ("Mixed", World::MIXED),
    ("Patchy", World::PATCHY),
    ("Spiky", World::SPIKY),
    ("Same bill", World::SAME_BILL),
    ("Breaks", World::BREAKS),
    ("One in ten", World::ONE_IN_TEN),
];

#[rustfmt::skip]
const GRID: [Size; 18] = [
    (2, 20), (3, 5), (4, 10), (5, 1), (5, 10), (6, 20), (10, 1), (10, 5), (20, 3), (20, 20),
    (30, 1), (30, 10), (46, 3), (61, 2), (100, 1), (200, 1), (200, 3), (200, 20),
];

/// Fills `tables` from simulated sweeps, with fixed seeds. `wanted` selects the tables by name,
/// and `fits` selects the sizes.
fn measure(
    tables: Tables,
    wanted: &dyn Fn(&str) -> bool,
    fits: &dyn Fn(usize, u32) -> bool,
) -> Result<Tables> {
    let mut calibration = Calibration { tables, fits };
    for (name, table) in [
        ("instalments", Calibration::instalments as fn(&mut _) -> _),
        ("sizes", Calibration::false_promotions),
        ("hazards", Calibration::hazards_and_power),
        ("no-regression", Calibration::no_regression),
        ("tested", Calibration::tested),
        ("policies", Calibration::other_policies),
        ("cells", Calibration::cells_used),
        ("intervals", Calibration::coverage),
        ("sections", Calibration::sections),
    ] {
        if wanted(name) {
            table(&mut calibration)?;
        }
    }
    Ok(calibration.tables)
}

struct Calibration<'a> {
    tables: Tables,
    fits: &'a dyn Fn(usize, u32) -> bool,
}

impl Calibration<'_> {
    fn sizes(&self, sizes: &[Size]) -> Vec<Size> {
        sizes.iter().copied().filter(|&(tasks, runs)| (self.fits)(tasks, runs)).collect()
    }

    /// How often the rule promotes: first when judged at the end, then when stopping early.
    fn promotions(
        &self,
        name: &str,
        rule: &Rule,
        size: Size,
        rows: impl Fn(Size, u64) -> Vec<Row> + Sync,
    ) -> Result<[f64; 2]> {
        self.tables.average(name, size, |seed| {
            let rows = rows(size, seed);
            let looks =
                [fast_gate::run, fast_gate::stopping_early].map(|by| by(rule, &rows, size.1));
            let [last, early] = looks.map(|look| look.map(|look| f64::from(look.promotes())));
            Ok([last?, early?])
        })
    }

    /// Adds a line for each size. Stopping early gives up some power to save cells, so it is held
    /// only to the targets for the error rate.
    fn scenario(
        &mut self,
        name: &str,
        rule: &Rule,
        (sizes, target): (&[Size], Target),
        rows: impl Fn(Size, u64) -> Vec<Row> + Sync,
    ) -> Result<()> {
        for size in self.sizes(sizes) {
            let rates = self.promotions(name, rule, size, &rows)?;
            let checked =
                if matches!(target, Target::AtMost(_)) { &rates[..] } else { &rates[..1] };
            self.tables.line(name, size, target, checked, &rates.map(percent));
        }
        Ok(())
    }

    /// For each world, the size in `GRID` at which the default gate promotes wrongly most often.
    fn false_promotions(&mut self) -> Result<()> {
        self.tables.head(
            "World, at its worst size",
            &["Promoted", "Stopping early, at its own worst size"],
        );
        for (name, world) in UNDESERVING {
            let rule = rule_for(Policy::General)?;
            let rates = |label: &str, size| {
                self.promotions(label, &rule, size, |size, seed| world.rows(size, seed))
            };
            let mut worst = [(0.0, GRID[0]); 2];
            for size in self.sizes(&GRID) {
                for (worst, rate) in worst.iter_mut().zip(rates(name, size)?) {
                    *worst = if rate > worst.0 { (rate, size) } else { *worst };
                }
            }
            // The highest of many noisy rates is biased upwards. So the size that gave it is
            // measured again, under a label that gives fresh seeds.
            let (again, [(_, last_size), (_, early_size)]) = (format!("{name}, again"), worst);
            let fresh = [rates(&again, last_size)?[0], rates(&again, early_size)?[1]];
            self.tables.line(name, last_size, RARELY, &fresh, &fresh.map(percent));
        }
        Ok(())
    }

    fn hazards_and_power(&mut self) -> Result<()> {
        const BOTH: &[Size] = &[(20, 5), (100, 1)];
        const LARGE: &[Size] = &[(40, 3), (100, 1)];
        let (steady, patchy, always) = (World::STEADY, World::PATCHY, World::ALWAYS_SOLVED);
        let scenarios: [(_, _, &[Size], _); 8] = [
            ("Patchy, three candidates", patchy.with_candidates(3), BOTH, RARELY),
            (
                "Patchy, the candidate's failures go missing",
                patchy.losing(MissingData::Failures),
                BOTH,
                RARELY,
            ),
            (
                "Always solved, its high costs are unknown",
                always.losing(MissingData::HighCosts),
                LARGE,
                RARELY,
            ),
            (
                "Patchy, 30% cheaper, 10 points worse",
                patchy.gaining(-0.1).costing(0.7),
                BOTH,
                RARELY,
            ),
            ("Steady, 10 points better", steady.gaining(0.1), &[(135, 1)], PROBABLY),
            ("Steady, 20 points better", steady.gaining(0.2), &[(24, 5)], PROBABLY),
            ("Steady, 20% cheaper", steady.costing(0.8), &[(130, 1)], PROBABLY),
            ("Always solved, 25% cheaper", always.costing(0.75), &[(30, 3)], PROBABLY),
        ];
        self.tables.head("Truth", &["Promoted", "Stopping early"]);
        for (name, world, sizes, target) in scenarios {
            let rule = Rule::new(ARMS[0], &world.arms()[1..], false);
            self.scenario(name, &rule, (sizes, target), |size, seed| world.rows(size, seed))?;
        }
        let (name, rule) = ("Even 0.2–0.75, 20 points better", rule_for(Policy::General)?);
        self.scenario(name, &rule, (&[(20, 5)], PROBABLY), |size, seed| {
            BETTER.sweep(size, seed).rows
        })
    }

    fn no_regression(&mut self) -> Result<()> {
        let rule = rule_for(Policy::NoRegression)?;
        let scenarios: [(_, _, &[Size], _); 2] = [
            ("Steady, equal arms", 0.0, &[(20, 3)], Target::AtLeast(0.9)),
            ("Steady, 20 points worse", -0.2, &[(4, 1), (10, 3), (20, 3)], RARELY),
        ];
        self.tables.head("Truth, under `no-regression`", &["Passed", "Stopping early"]);
        for (name, gain, sizes, target) in scenarios {
            let world = World::STEADY.gaining(gain);
            self.scenario(name, &rule, (sizes, target), |size, seed| world.rows(size, seed))?;
        }
        Ok(())
    }

    fn tested(&mut self) -> Result<()> {
        let rule = rule_for(Policy::Tested)?;
        let unpriced = World::ALWAYS_SOLVED.losing(MissingData::HighCosts);
        let scenarios: [(_, _, &[Size], _); 5] = [
            ("Same bill", World::SAME_BILL, &[(20, 3), (40, 3), (100, 1)], RARELY),
            (
                "Same bill, with the solves of Steady",
                World::SAME_BILL_STEADY,
                &[(40, 3), (80, 3)],
                RARELY,
            ),
            ("Always solved, its high costs are unknown", unpriced, &[(20, 3), (100, 1)], RARELY),
            (
                "Steady, 30% cheaper, 10 points worse",
                World::STEADY.gaining(-0.1).costing(0.7),
                &[(20, 3), (100, 1)],
                RARELY,
            ),
            (
                "Always solved, 25% cheaper",
                World::ALWAYS_SOLVED.costing(0.75),
                &[(10, 5)],
                Target::AtLeast(0.95),
            ),
        ];
        self.tables.head("Truth, under `tested`", &["Promoted", "Stopping early"]);
        for (name, world, sizes, target) in scenarios {
            self.scenario(name, &rule, (sizes, target), |size, seed| world.rows(size, seed))?;
        }
        Ok(())
    }

    /// These effects hold for every single task, which a verdict about these tasks assumes.
    fn other_policies(&mut self) -> Result<()> {
        const ALL: &[Size] = &[(3, 3), (10, 5), (30, 10)];
        const MARGIN: &[Size] = &[(4, 3), (20, 5)];
        let always = EvenWorld::ALWAYS_SOLVED;
        let heavy = EvenWorld { spikes: [true; 2], ..EVEN };
        let worse = |world: EvenWorld| world.gaining(-0.1).costing(0.7);
        let spiky = EvenWorld { spikes: [false, true], ..always.costing(0.7) };
        let vanishing = |cells| EvenWorld { vanishing: Some(cells), ..EVEN };
        let scenarios: [(_, _, &[Size], _); 13] = [
            ("Identical, always solved", always, ALL, RARELY),
            ("Identical, 0.2–0.9", EVEN, ALL, RARELY),
            ("Identical, 0.2–0.9, heavy tails", heavy, ALL, RARELY),
            ("30% cheaper, 10 points worse, from always solved", worse(always), MARGIN, RARELY),
            (
                "30% cheaper, 10 points worse, from 0.3–0.9",
                worse(EvenWorld::even(0.3, 0.9)),
                MARGIN,
                RARELY,
            ),
            (
                "20% cheaper, 6 points worse, from 0.1–0.3",
                EvenWorld::even(0.1, 0.3).gaining(-0.06).costing(0.8),
                &[(30, 10)],
                RARELY,
            ),
            (
                "Identical, candidate's failures go missing",
                vanishing((1, false)),
                &[(20, 5)],
                RARELY,
            ),
            ("Identical, incumbent's solves go missing", vanishing((0, true)), &[(20, 5)], RARELY),
            ("30% cheaper, but 1 cell in 20 costs 15×", spiky, &[(30, 3), (30, 10)], RARELY),
            ("0.2–0.9; failures cost 0.1×, solves 2×", CHEAP_FAILURES, &[(30, 10)], RARELY),
            ("20 points better, from 0.2–0.75", BETTER, &[(20, 5), (20, 10)], PROBABLY),
            ("25% cheaper, always solved", always.costing(0.75), &[(10, 5)], Target::AtLeast(0.95)),
            ("20% cheaper, 0.2–0.9", EVEN.costing(0.8), &[(30, 10)], PROBABLY),
        ];
        let [general, tested] = [rule_for(Policy::General)?, rule_for(Policy::Tested)?];
        let thresholds = rule_for(Policy::Thresholds)?;
        self.tables
            .head("Truth, in Even", &["`tested`", "Stopping early", "`general`", "`thresholds`"]);
        for (name, world, sizes, target) in scenarios {
            for size in self.sizes(sizes) {
                let rates = self.tables.average(name, size, |seed| {
                    let (rows, runs) = (world.sweep(size, seed).rows, size.1);
                    let looks = [
                        fast_gate::run(&tested, &rows, runs)?,
                        fast_gate::stopping_early(&tested, &rows, runs)?,
                        fast_gate::run(&general, &rows, runs)?,
                        fast_gate::run(&thresholds, &rows, runs)?,
                    ];
                    Ok(looks.map(|look| f64::from(look.promotes())))
                })?;
                let checked =
                    if matches!(target, Target::AtMost(_)) { &rates[..3] } else { &rates[..1] };
                self.tables.line(name, size, target, checked, &rates.map(percent));
            }
        }
        Ok(())
    }

    fn cells_used(&mut self) -> Result<()> {
        let rule = rule_for(Policy::Tested)?;
        self.tables.head("Truth, under `tested`", &["Cells used"]);
        for (name, world) in [
            ("Identical, always solved", EvenWorld::ALWAYS_SOLVED),
            ("Identical, 0.2–0.9", EVEN),
            ("20 points better, from 0.2–0.75", BETTER),
        ] {
            for size in self.sizes(&[(20, 10)]) {
                let used = self.tables.average(name, size, |seed| {
                    let rows = world.sweep(size, seed).rows;
                    Ok([fast_gate::stopping_early(&rule, &rows, size.1)?.used])
                })?;
                self.tables.line(name, size, Target::AtMost(0.6), &used, &used.map(percent));
            }
        }
        Ok(())
    }

    fn coverage(&mut self) -> Result<()> {
        let rule = rule_for(Policy::General)?;
        let covers = |interval: Option<Interval>, truth: f64| {
            f64::from(interval.is_none_or(|Interval { low, high }| (low..=high).contains(&truth)))
        };
        self.tables.head("Truth, in Even", &["Solve rate", "Cost", "Cost per solve"]);
        for (name, world) in [
            ("20 points better, 20% cheaper", BETTER.costing(0.8)),
            ("Failures cost 0.1×, solves 2×", CHEAP_FAILURES),
        ] {
            for size in self.sizes(&[(10, 5), (30, 10)]) {
                let rates: [f64; 6] = self.tables.average(name, size, |seed| {
                    let sweep = world.sweep(size, seed);
                    let differences =
                        judge(&rule, &sweep.rows, SweepInfo::default())?.remove(0).differences;
                    Ok(std::array::from_fn(|at| {
                        let (at, is_clustered) = (at / 2, at % 2 == 1);
                        let found = differences.get(at);
                        match is_clustered {
                            false => {
                                covers(found.and_then(|one| one.interval), sweep.on_these_tasks[at])
                            }
                            true => covers(
                                found.and_then(|one| one.clustered_interval),
                                sweep.on_like_tasks[at],
                            ),
                        }
                    }))
                })?;
                let shown = rates
                    .chunks(2)
                    .map(|pair| format!("{} / {}", percent(pair[0]), percent(pair[1])));
                self.tables.line(name, size, Target::AtLeast(0.95), &rates, &Vec::from_iter(shown));
            }
        }
        Ok(())
    }
}

/// The rule that `--policy` alone would make.
pub(super) fn rule_for(policy: Policy) -> Result<Rule> {
    Ok(Rule::new(ARMS[0], [ARMS[1]], false).under(policy))
}

#[test]
fn a_small_calibration_meets_every_target() {
    let tables =
        measure(Tables::new(50, 3.0), &|_| true, &|tasks, runs| tasks * runs as usize <= 60)
            .unwrap();
    assert!(tables.misses.is_empty(), "{}", tables.markdown);
    assert!(tables.markdown.lines().count() > 35);
}

#[test]
#[ignore = "it takes many minutes; run `make calibrate`"]
#[allow(clippy::print_stdout, reason = "the tables go into docs/verdict.md")]
fn the_full_calibration_meets_every_target() {
    let sweeps = std::env::var("CALIBRATION_SWEEPS").map_or(4000, |count| count.parse().unwrap());
    let names = std::env::var("CALIBRATION_TABLES").ok();
    let wanted = |name: &str| names.as_ref().is_none_or(|all| all.split(',').any(|it| it == name));
    let tables = measure(Tables::new(sweeps, 2.0), &wanted, &|_, _| true).unwrap();
    assert!(!tables.markdown.is_empty(), "CALIBRATION_TABLES names no table");
    println!("{}", tables.markdown);
    assert!(tables.misses.is_empty(), "these lines miss their target:\n{}", tables.misses.concat());
}
