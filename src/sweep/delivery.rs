//! Proof that what sets each arm apart reached the model, so that two equal arms are not paid for.

use std::collections::{BTreeMap, BTreeSet};

use super::dry_run::{How, differences};
use super::progress::one_line;
use super::trial::{Ready, Trial};
use crate::agent::Agent;
use crate::domain::row::Row;
use crate::domain::{Error, RelPath, Result, codes};
use crate::prepare::OfferKind;

/// The most files that a warning names.
const NAMED_FILES: usize = 3;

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
    /// Its own files that no probe covers, such as an imported file or a hook.
    other_files: BTreeSet<RelPath>,
    /// Whether the provider has served any of its requests.
    served: bool,
    /// Why one of its cells that count failed.
    failure: Option<String>,
}

impl<'a> Delivery<'a> {
    pub fn new(trial: &'a Trial, ready: &[Ready]) -> Result<Self> {
        let differences = differences(&trial.captured)?;
        let arms = trial.captured.suite.arms.iter().enumerate().map(|(at, arm)| {
            let stages =
                || ready.iter().flatten().filter_map(|(_, stages)| stages[at].as_ref().ok());
            let items =
                stages().flat_map(|stage| &stage.offer.items).filter(|(_, item)| item.differs);
            let given = arm.files.iter().filter(|(_, source)| source.is_some());
            let given: BTreeSet<RelPath> = given.map(|(path, _)| path.clone()).collect();
            // What another arm removes is the first arm's own.
            let differing = differences.iter().enumerate().flat_map(|(other, files)| {
                let holder = move |how| if how == How::Removed { 0 } else { other };
                files.keys().filter(move |(_, how)| holder(*how) == at).map(|(path, _)| path)
            });
            let is_probed = |path: &RelPath| {
                stages().map(|stage| &stage.offer).any(|offer| {
                    path.is_under(&offer.places) || offer.items.contains_key(&path.to_string())
                })
            };
            let own = differing.filter(|path| !path.is_under(&given)).chain(&given);
            ArmRecord {
                changed: items.map(|(label, item)| (label.clone(), item.kind)).collect(),
                other_files: own.filter(|path| !is_probed(path)).cloned().collect(),
                ..ArmRecord::default()
            }
        });
        Ok(Self { trial, arms: arms.collect() })
    }

    pub fn note(&mut self, row: &Row) {
        let Some(arm) = self.trial.captured.arm_index(&row.arm).map(|at| &mut self.arms[at]) else {
            return;
        };
        if arm.failure.is_none() && !row.is_missing() {
            arm.failure.clone_from(&row.error_detail);
        }
        if row.steps.iter().any(|step| step.usage.requests > 0) {
            arm.served = true;
            for (label, reached) in &row.reached_model {
                *arm.reached.entry(label.clone()).or_default() |= reached;
            }
        }
        arm.skills_used.extend(row.skills_used.iter().cloned());
    }

    /// A `{command}` agent may use its files in any way, so it is only warned about.
    fn strict(&self) -> impl Iterator<Item = (usize, &ArmRecord)> {
        // With one arm's change in the requests, the arms differ whatever the first arm's fate.
        let differ = self.arms[1..].iter().any(ArmRecord::has_arrived);
        self.with_models().filter(move |(at, _)| self.trial.check_delivery && !(*at == 0 && differ))
    }

    /// The arms whose agent cannot work without a model.
    fn with_models(&self) -> impl Iterator<Item = (usize, &ArmRecord)> {
        let arms = self.arms.iter().enumerate();
        arms.filter(|(at, _)| !matches!(self.trial.agents[*at].agent, Agent::Command(_)))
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
        // These come first, since a report shows only a few.
        let unserved = self.with_models().filter(|(_, arm)| !arm.served).filter_map(|(at, arm)| {
            Some(format!(
                "arm {}: the provider served none of its requests, so its failures, and any \
                 verdict on them, say nothing about its work. The first: {:.300}",
                self.trial.captured.suite.arms[at].name,
                one_line(arm.failure.as_ref()?)
            ))
        });
        let mut warnings: Vec<String> = unserved.collect();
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
            if record.served && !record.other_files.is_empty() {
                let named = record.other_files.iter().take(NAMED_FILES).map(ToString::to_string);
                let more = match record.other_files.len().saturating_sub(NAMED_FILES) {
                    0 => String::new(),
                    more => format!(" and {more} more"),
                };
                let named = Vec::from_iter(named).join(", ");
                warn(format!("nothing shows that the model saw {named}{more}"));
            }
        }
        warnings
    }
}

impl ArmRecord {
    fn has_arrived(&self) -> bool {
        self.changed.keys().any(|label| self.reached.get(label) == Some(&true))
    }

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
