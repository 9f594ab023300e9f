//! `evolve.json`: the settings that an evolution fixes before it spends anything. Changing them
//! later would change the error rate.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::layout;
use super::portable;
use crate::analysis::verdict::{self, Decision, OverallVerdict, SweepInfo};
use crate::model::format::SCHEMA_VERSION;
use crate::model::row::Row;
use crate::model::rule::{Metric, Policy, Quality, Rule};
use crate::model::{Digest, Error, IoContext, Name, Result, codes};
use crate::results::evolution::{PLAN_FILE, read_json};
use crate::results::sweep_dir::Writer;
use crate::suite::{Suite, Task};

/// Screening only decides what is worth the cost of a confirmation, so it is lenient.
const SCREENING_ALPHA: f64 = 0.25;

/// The two tests that a proposal must pass, in order.
#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    /// On the training tasks, to pick what is worth confirming.
    Screening,
    /// On the held-out tasks, under the real gate.
    Confirmation,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct EvolutionPlan {
    schema_version: u32,
    pub generations: u32,
    /// The rule's error rate covers all generations together.
    pub rule: Rule,
    /// The tasks that the proposer never sees.
    pub held_out: Vec<Name>,
    suite: Digest,
    /// The suite without its places and keys. `None` in an older evolution.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    portable_suite: Option<Digest>,
    /// The values of `portable_suite` with which this suite may go on.
    #[serde(skip)]
    continues: Vec<Digest>,
}

fn refusal(message: impl Into<String>, hint: &str) -> Error {
    Error::new(&codes::EVOLUTION_REFUSED, message).hint(hint)
}

impl EvolutionPlan {
    pub fn new(
        suite: &Suite,
        rule: Rule,
        generations: u32,
        mut held_out: Vec<Name>,
    ) -> Result<Self> {
        held_out.sort();
        let held = suite.tasks.iter().filter(|task| held_out.contains(&task.id)).count();
        if held == 0 || held == suite.tasks.len() {
            let why = "evolve needs at least one task to learn from and one to hold out";
            return Err(refusal(
                why,
                "add tasks (`wfbench mine` finds them), or hold out fewer tasks",
            ));
        }
        if rule.policy == Policy::NoRegression {
            let why = "the `no-regression` policy never shows that a proposal helps";
            return Err(refusal(why, "pass `--policy general`"));
        }
        let portable = portable::digests(suite);
        Ok(Self {
            schema_version: SCHEMA_VERSION,
            generations,
            rule,
            held_out,
            suite: Digest::of_json(suite),
            portable_suite: Some(portable[0]),
            continues: portable.into(),
        })
    }

    /// The plan of the evolution in `dir`. `None` if no evolution has begun there.
    pub fn read(dir: &Path) -> Result<Option<Self>> {
        read_json(&dir.join(PLAN_FILE))
    }

    /// Refuses a size at which even a candidate that turns every failure into a solve would lose.
    pub fn require_enough_tasks(&self, training: usize, held_out: usize, runs: u32) -> Result<()> {
        let confirming = self.confirming_rule(self.rule.alpha, 1);
        let least = verdict::fewest_tasks(&confirming, runs);
        if confirming.policy.generalises() && held_out < least {
            let why = format!(
                "the held-out tasks could not promote even a perfect proposal: \
                 that takes at least {least}, and there are {held_out}"
            );
            let hint = "add tasks (`wfbench mine` finds them), name more in --holdout, \
                        or ask for fewer --generations";
            return Err(refusal(why, hint));
        }
        let stages =
            [("training", training, self.screening_rule()), ("held-out", held_out, confirming)];
        for (kind, tasks, rule) in stages {
            if tasks == 0 || !promotes_perfect_candidate(&rule, tasks, runs)? {
                let why = format!(
                    "{tasks} × {runs} {kind} cells could not promote even a perfect proposal"
                );
                return Err(refusal(
                    why,
                    "raise --runs, add tasks, or ask for fewer --generations",
                ));
            }
        }
        Ok(())
    }

    pub fn is_held_out(&self, task: &Task) -> bool {
        self.held_out.contains(&task.id)
    }

    /// Screening must not drop a good proposal, so it asks only whether the training tasks gained.
    pub fn screening_rule(&self) -> Rule {
        let policy = if self.rule.policy.generalises() { Policy::Tested } else { self.rule.policy };
        Rule { policy, alpha: SCREENING_ALPHA, exploratory: true, ..self.rule.clone() }
    }

    /// Each remaining generation gets an equal share of the error rate that is `left`.
    ///
    /// A generation that is dropped at screening spends nothing, and later generations get its
    /// share. That is sound, because screening does not see the runs that confirm.
    pub fn confirming_rule(&self, left: f64, generation: u32) -> Rule {
        Rule { alpha: left / f64::from(self.generations - generation + 1), ..self.rule.clone() }
    }

    /// Begins an evolution in `dir`, or continues the evolution that is there. The returned file
    /// holds the lock.
    pub fn open(&self, dir: &Path) -> Result<File> {
        let path = dir.join(PLAN_FILE);
        if !path.exists() {
            let _ = fs::remove_file(dir.join(format!("{PLAN_FILE}.partial")));
            Writer::check_unused(dir)?;
            fs::create_dir_all(dir).cannot("create", dir)?;
            layout::write_json(&path, self)?;
        }
        let lock = File::options().append(true).open(&path).cannot("open", &path)?;
        if lock.try_lock().is_err() {
            let message = format!("another wfbench is writing {}", dir.display());
            return Err(Error::new(&codes::SWEEP_LOCKED, message).hint("wait for it, or stop it"));
        }
        let Some(first) = Self::read(dir)? else { return Ok(lock) };
        let is_same_suite = first.suite == self.suite
            || first.portable_suite.is_some_and(|digest| self.continues.contains(&digest));
        let differences = [
            (first.generations != self.generations, "--generations"),
            (first.rule != self.rule, "the gate's rule"),
            (first.held_out != self.held_out, "the held-out tasks"),
            (!is_same_suite, "the suite, or a flag that overrides it"),
        ];
        match differences.into_iter().find(|(differs, _)| *differs) {
            None => match first.portable_suite {
                Some(first) => portable::keep_addresses(dir, first, &self.continues).map(|()| lock),
                None => Ok(lock),
            },
            Some((_, what)) => Err(refusal(
                format!("{} began with other settings: {what}", dir.display()),
                "repeat the original command, or choose a new --out. The budgets, the workers and the \
                 clone may change, and so may the value of a --base-url",
            )),
        }
    }
}

fn promotes_perfect_candidate(rule: &Rule, tasks: usize, runs: u32) -> Result<bool> {
    let cells = (0..tasks).flat_map(|task| (0..runs.min(100)).map(move |run| (task, run)));
    let arms: BTreeSet<&str> = rule.pairs().flat_map(<[&str; 2]>::from).collect();
    let rows = cells.flat_map(|(task, run)| {
        arms.iter().map(move |&arm| Row {
            task: task.to_string(),
            arm: arm.into(),
            run,
            model: Some(String::new()),
            resolved: rule.candidates.iter().any(|candidate| candidate == arm),
            cost_usd: Some(1.0),
            ..Row::default()
        })
    });
    let rule = Rule { quality: Quality::Solved, metric: Metric::Cost, ..rule.clone() };
    let verdicts = verdict::judge(&rule, &rows.collect::<Vec<_>>(), SweepInfo::default())?;
    Ok(OverallVerdict::of(&verdicts).decision == Decision::Promote)
}
