//! Proof that what sets each arm apart reached the model, so that two equal arms are not paid for.

use std::collections::{BTreeMap, BTreeSet};

use super::trial::{Ready, Trial};
use crate::agent::Agent;
use crate::domain::row::Row;
use crate::domain::{Error, Result, codes};
use crate::prepare::OfferKind;

pub(super) struct Delivery<'a> {
    trial: &'a Trial,
    arms: Vec<ArmRecord>,
}

#[derive(Default)]
struct ArmRecord {
    /// What it does not share with every other arm, by label.
    changed: BTreeMap<String, OfferKind>,
    /// For each label that a cell with a served request offered, whether any request held it.
    reached: BTreeMap<String, bool>,
    skills_used: BTreeSet<String>,
    /// Its `files` that no agent loads by itself.
    other_files: Vec<String>,
}

impl<'a> Delivery<'a> {
    pub fn new(trial: &'a Trial, ready: &[Ready]) -> Self {
        let arms = trial.captured.suite.arms.iter().enumerate().map(|(at, arm)| {
            let stages =
                || ready.iter().flatten().filter_map(|(_, stages)| stages[at].as_ref().ok());
            let items =
                stages().flat_map(|stage| &stage.offer.items).filter(|(_, item)| item.differs);
            let given =
                arm.files.iter().filter(|(_, source)| source.is_some()).map(|(path, _)| path);
            let other_files =
                given.filter(|path| stages().all(|stage| !path.is_under(&stage.offer.places)));
            ArmRecord {
                changed: items.map(|(label, item)| (label.clone(), item.kind)).collect(),
                other_files: other_files.map(ToString::to_string).collect(),
                ..ArmRecord::default()
            }
        });
        Self { trial, arms: arms.collect() }
    }

    pub fn note(&mut self, row: &Row) {
        let Some(arm) = self.trial.captured.arm_index(&row.arm).map(|at| &mut self.arms[at]) else {
            return;
        };
        if row.num_turns.is_some_and(|turns| turns > 0) {
            for (label, reached) in &row.reached_model {
                *arm.reached.entry(label.clone()).or_default() |= reached;
            }
        }
        arm.skills_used.extend(row.skills_used.iter().cloned());
    }

    /// A `{command}` agent may use its files in any way, so it is only warned about.
    fn strict(&self) -> impl Iterator<Item = (usize, &ArmRecord)> {
        let is_strict = |at: usize| {
            self.trial.check_delivery && !matches!(self.trial.agents[at].agent, Agent::Command(_))
        };
        self.arms.iter().enumerate().filter(move |(at, _)| is_strict(*at))
    }

    /// Whether the first round could still end the sweep.
    pub fn is_in_doubt(&self) -> bool {
        self.strict().any(|(_, arm)| !arm.undelivered(|reached| reached != Some(true)).is_empty())
    }

    pub fn check(&self) -> Result<()> {
        let errors = self.strict().filter_map(|(at, arm)| {
            let labels = Some(arm.undelivered(|reached| reached == Some(false))).filter(|labels| !labels.is_empty())?;
            let (name, agent) = (&self.trial.captured.suite.arms[at].name, &self.trial.agents[at].agent);
            let message = format!("arm {name}: {} never reached the model in the first round, so the sweep would not test it", labels.join(", "));
            let (files, skills) = (agent.instruction_files().join(" or "), agent.skills_dir());
            Some(Error::new(&codes::CHANGE_NOT_DELIVERED, message).hint(format!("{} reads {files}, and skills in {skills}", agent.name())))
        });
        Error::all(errors.collect())
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for (arm, record) in self.trial.captured.suite.arms.iter().zip(&self.arms) {
            let mut warn = |text: String| warnings.push(format!("arm {}: {text}", arm.name));
            for label in record.changed.keys() {
                match (record.reached.get(label), label.strip_prefix("skill:")) {
                    (Some(false), _) => warn(format!("{label} never reached the model")),
                    (Some(true), Some(skill)) if !record.skills_used.contains(skill) => {
                        warn(format!("the skill {skill} was offered and never used"))
                    }
                    _ => {}
                }
            }
            if !record.reached.is_empty() && !record.other_files.is_empty() {
                warn(format!("nothing shows that the model saw {}", record.other_files.join(", ")));
            }
        }
        warnings
    }
}

impl ArmRecord {
    /// The labels whose absence makes the arm pointless. Agents read one of several instruction
    /// files, so one that arrives is enough.
    fn undelivered(&self, is_absent: impl Fn(Option<bool>) -> bool) -> Vec<&str> {
        let reached = |label: &String| self.reached.get(label).copied();
        let any_arrived = |wanted: &[OfferKind]| {
            self.changed
                .iter()
                .any(|(label, kind)| wanted.contains(kind) && reached(label) == Some(true))
        };
        let matters = |kind: OfferKind| match kind {
            OfferKind::Skill | OfferKind::Tool => true,
            OfferKind::Instructions => !any_arrived(&[OfferKind::Instructions]),
            OfferKind::ForeignSkill => !any_arrived(&[
                OfferKind::Instructions,
                OfferKind::Skill,
                OfferKind::ForeignSkill,
                OfferKind::Tool,
            ]),
        };
        let absent = self
            .changed
            .iter()
            .filter(|(label, kind)| is_absent(reached(label)) && matters(**kind));
        absent.map(|(label, _)| label.as_str()).collect()
    }
}
