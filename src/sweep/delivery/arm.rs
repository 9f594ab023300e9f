//! What sets one arm apart from the others, and how much of that has reached the model.

use std::collections::{BTreeMap, BTreeSet};

use crate::agent::Agent;
use crate::model::context::ContextLabel;
use crate::model::row::Row;
use crate::sweep::prepared::PreparedSweep;
use crate::task::prepare::{ContextItem, ContextKind, Due, PreparedArm};

pub(super) struct ArmDelivery<'a> {
    pub arm: &'a PreparedArm,
    /// What the arm does not share with every other arm, with one item for each task.
    changed: BTreeMap<&'a ContextLabel, Vec<&'a ContextItem>>,
    /// Whether any request held each label. Only cells with a served request count.
    reached: BTreeMap<ContextLabel, bool>,
    /// The same for the requests of preflight.
    rehearsed: BTreeMap<ContextLabel, bool>,
    skills_used: BTreeSet<String>,
    /// Whether the provider has served any of the arm's requests.
    pub is_served: bool,
    /// Why the first of its cells that count failed.
    pub first_failure: Option<String>,
}

/// The ways to decide that an item has not reached the model.
#[derive(Clone, Copy)]
pub(super) enum Absence {
    /// It is known without any request that the item cannot arrive.
    OutOfReach,
    /// The item is out of reach, or preflight did not see it and it would not come later either.
    NotRehearsed,
    /// No request has held the item so far.
    NotSeenYet,
    /// Requests were served, and none held the item.
    NotSeen,
}

impl<'a> ArmDelivery<'a> {
    pub fn new(arm: &'a PreparedArm, sweep: &'a PreparedSweep) -> Self {
        let mut changed = BTreeMap::<_, Vec<_>>::new();
        let stages = sweep.tasks.iter().filter_map(|task| task.stage_of(arm.name()));
        for (label, item) in stages.flat_map(|stage| &stage.context.items).filter(|it| it.1.differs)
        {
            changed.entry(label).or_default().push(item);
        }
        Self {
            arm,
            changed,
            reached: BTreeMap::new(),
            rehearsed: BTreeMap::new(),
            skills_used: BTreeSet::new(),
            is_served: false,
            first_failure: None,
        }
    }

    pub fn note(&mut self, row: &Row) {
        if self.first_failure.is_none() && !row.is_missing() {
            self.first_failure.clone_from(&row.error_detail);
        }
        if row.steps.iter().any(|step| step.usage.requests > 0) {
            self.is_served = true;
            for (label, reached) in &row.reached_model {
                *self.reached.entry(label.clone().into()).or_default() |= reached;
            }
        }
        self.skills_used.extend(row.skills_used.iter().cloned());
    }

    pub fn note_rehearsal(&mut self, reached: &BTreeMap<ContextLabel, bool>) {
        for (label, reached) in reached {
            *self.rehearsed.entry(label.clone()).or_default() |= reached;
        }
    }

    /// A `{command}` agent may use its files in any way, with a model or without.
    pub fn needs_a_model(&self) -> bool {
        !matches!(self.arm.agent, Agent::Command(_))
    }

    pub fn lacks(&self, label: &ContextLabel, absence: Absence) -> bool {
        let is_always = |is_so: fn(&ContextItem) -> bool| {
            self.changed.get(label).is_some_and(|items| items.iter().all(|it| is_so(it)))
        };
        match absence {
            Absence::OutOfReach => is_always(|it| it.is_out_of_reach),
            Absence::NotRehearsed => {
                self.lacks(label, Absence::OutOfReach)
                    || self.rehearsed.get(label) == Some(&false)
                        && is_always(|it| it.due != Due::Later)
            }
            Absence::NotSeenYet => self.reached.get(label) != Some(&true),
            Absence::NotSeen => self.reached.get(label) == Some(&false),
        }
    }

    /// After a rehearsal, what may still come counts as received, since it spoils nothing yet.
    fn has_received(&self, label: &ContextLabel, absence: Absence) -> bool {
        match absence {
            Absence::NotRehearsed => !self.lacks(label, absence),
            _ => self.reached.get(label) == Some(&true),
        }
    }

    pub fn has_received_a_change(&self, absence: Absence) -> bool {
        self.changed.keys().any(|label| self.has_received(label, absence))
    }

    /// Whether this item is part of the arm's change, and is not known to be absent.
    pub fn may_receive(&self, label: &ContextLabel, absence: Absence) -> bool {
        self.changed.contains_key(label) && !self.lacks(label, absence)
    }

    /// The absent items that spoil the arm, whatever else of the arm arrives. A misplaced skill of
    /// the first arm is not among them, since that skill was never part of the change.
    pub fn essentials_lacking(&self, absence: Absence, is_first: bool) -> Vec<&ContextLabel> {
        let has_instructions = self.changed.iter().any(|(label, items)| {
            items[0].kind == ContextKind::Instructions && self.has_received(label, absence)
        });
        let is_essential = |item: &&ContextItem| match item.kind {
            ContextKind::Needed => !is_first || item.misplaced.is_none(),
            ContextKind::Instructions => !has_instructions,
            ContextKind::Stray | ContextKind::OnDemand => false,
        };
        let lacking = (self.changed.iter())
            .filter(|(label, items)| self.lacks(label, absence) && items.iter().any(is_essential));
        lacking.map(|(label, _)| *label).collect()
    }

    pub fn describe(&self, label: &ContextLabel) -> String {
        let mut items = self.changed.get(label).into_iter().flatten();
        match items.find_map(|item| item.misplaced.as_ref()) {
            Some(place) => format!("{label} in {place}"),
            None => label.to_string(),
        }
    }

    /// A sentence for each changed item that did not arrive, and for each skill that was not used.
    pub fn doubts(&self) -> impl Iterator<Item = String> {
        self.changed.iter().filter_map(|(label, items)| {
            let skill = if let ContextLabel::Skill(name) = label { Some(name) } else { None };
            let is_used = skill.is_some_and(|skill| self.skills_used.contains(skill));
            match (self.reached.get(label), skill) {
                _ if is_used && items[0].kind == ContextKind::OnDemand => None,
                (Some(false), _) => {
                    Some(format!("{} never reached the model", self.describe(label)))
                }
                (Some(true), Some(skill)) if !is_used => {
                    Some(format!("the skill {skill} was offered and never used"))
                }
                _ => None,
            }
        })
    }
}
