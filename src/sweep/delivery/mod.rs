//! Checks that each arm's change reaches the model, so that nobody pays to compare two equal arms.
//!
//! One set of rules is applied three times: to the files alone, to preflight's requests, and to the
//! requests of the first round.
//!
//! A change that is tried on several agents may have a part for each. So a part that reaches one
//! agent need not reach the others.

mod arm;
mod overridden;
mod pair;

use std::collections::{BTreeMap, BTreeSet};

use super::prepared::PreparedSweep;
use crate::model::context::ContextLabel;
use crate::model::row::Row;
use crate::model::rule::Rule;
use crate::model::{Error, Name, RelPath, Result, codes};
use arm::{Absence, ArmDelivery};
use pair::Pair;

/// The most files that a message names.
const NAMED_FILES: usize = 3;

pub(super) struct Delivery<'a> {
    /// In the suite's order.
    arms: Vec<ArmDelivery<'a>>,
    /// How many of `arms` in a row are compared with one another.
    group_size: usize,
    pairs: Vec<Pair<'a>>,
    /// With `--no-delivery-check` there are only warnings.
    may_refuse: bool,
}

impl<'a> Delivery<'a> {
    pub fn new(sweep: &'a PreparedSweep, rule: Option<&Rule>, may_refuse: bool) -> Result<Self> {
        let arms = sweep.arms.iter().map(|arm| ArmDelivery::new(arm, sweep)).collect();
        let group_size = sweep.inputs.group_size();
        Ok(Self { arms, group_size, pairs: pair::pairs(sweep, rule)?, may_refuse })
    }

    /// Refuses a change that is known to be out of the agent's reach.
    pub fn check_before_spend(&self) -> Result<()> {
        all(self.foreseen(Absence::OutOfReach))
    }

    /// Each arm whose change is out of reach or was missing in preflight, with the refusal.
    pub fn after_rehearsals(&self) -> Vec<(&Name, Error)> {
        self.foreseen(Absence::NotRehearsed)
    }

    fn foreseen(&self, absence: Absence) -> Vec<(&Name, Error)> {
        let mut errors = self.refusals(absence, "would never reach the model");
        let pairs = self.pairs.iter().filter(|_| self.may_refuse);
        for pair in pairs {
            let refusals = overridden::refusal(pair).into_iter().chain(pair.idle_removal());
            errors.extend(refusals.map(|error| (pair.arms[1].name(), error)));
        }
        errors
    }

    pub fn check_first_round(&self) -> Result<()> {
        all(self.refusals(Absence::NotSeen, "never reached the model in the first round"))
    }

    pub fn incumbent_of(&self, candidate: &Name) -> Option<&Name> {
        self.pairs.iter().find(|it| it.arms[1].name() == candidate).map(|it| it.arms[0].name())
    }

    /// Whether the first round could still end the sweep.
    pub fn is_in_doubt(&self) -> bool {
        !self.undelivered(Absence::NotSeenYet).is_empty()
    }

    pub fn note(&mut self, row: &Row) {
        if let Some(arm) = self.arms.iter_mut().find(|it| **it.arm.name() == row.arm) {
            arm.note(row);
        }
    }

    pub fn note_rehearsal(&mut self, arm: &Name, reached: &BTreeMap<ContextLabel, bool>) {
        if let Some(arm) = self.arms.iter_mut().find(|it| it.arm.name() == arm) {
            arm.note_rehearsal(reached);
        }
    }

    fn arm(&self, name: &Name) -> &ArmDelivery<'a> {
        self.arms.iter().find(|it| it.arm.name() == name).expect("a pair is of the sweep's arms")
    }

    /// For each arm that would be paid for in vain, the items that it lacks.
    fn undelivered(&self, absence: Absence) -> BTreeMap<&Name, BTreeSet<String>> {
        let mut undelivered = BTreeMap::<_, BTreeSet<String>>::new();
        let is_checked = |arm: &ArmDelivery| self.may_refuse && arm.needs_a_model();
        let groups = || self.arms.chunks(self.group_size).enumerate();
        for (number, group) in groups() {
            // Only the same side counts, since the other has another version under the same label.
            let elsewhere = |at: usize| {
                groups().filter(move |it| it.0 != number).filter_map(move |it| it.1.get(at))
            };
            // Once another arm's change has arrived, the arms differ whatever the first arm lacks.
            let another_has_arrived = group[1..].iter().any(|it| it.has_received_a_change(absence));
            for (at, arm) in group.iter().enumerate().filter(|(_, arm)| is_checked(arm)) {
                let mut lacking = arm.essentials_lacking(absence, at == 0);
                lacking.retain(|label| !elsewhere(at).any(|it| it.may_receive(label, absence)));
                if !(lacking.is_empty() || at == 0 && another_has_arrived) {
                    let items = lacking.into_iter().map(|label| arm.describe(label));
                    undelivered.insert(arm.arm.name(), items.collect());
                }
            }
        }
        // Items that are not essential still matter if they are all that two arms differ in.
        let mut idle = Vec::new();
        for pair in self.pairs.iter().filter(|pair| !pair.differs_otherwise) {
            let [old, new] = pair.arms.map(|arm| self.arm(arm.name()));
            let sides = [(old, &pair.labels[0]), (new, &pair.labels[1])];
            let is_named = pair.arms.iter().any(|arm| undelivered.contains_key(arm.name()));
            let lacks_all =
                sides.iter().all(|(arm, all)| all.iter().all(|it| arm.lacks(it, absence)));
            let (arm, labels) = sides[usize::from(!pair.labels[1].is_empty())];
            let items = labels.iter().map(|label| arm.describe(label));
            let items =
                BTreeSet::from_iter(items.chain(pair.unread.iter().map(RelPath::to_string)));
            if is_checked(new) && !is_named && lacks_all && !items.is_empty() {
                idle.push((new.arm.name(), items));
            }
        }
        if groups().len() == 1 || idle.len() == self.pairs.len() {
            undelivered.extend(idle);
        }
        undelivered
    }

    /// `fate` completes a sentence about the items that an arm lacks.
    fn refusals(&self, absence: Absence, fate: &str) -> Vec<(&Name, Error)> {
        let errors = self.undelivered(absence).into_iter().map(|(name, items)| {
            let agent = &self.arm(name).arm.agent;
            let message =
                format!("arm {name}: {} {fate}, so the sweep would not test it", some_of(&items));
            let files = agent.instruction_files().join(" or ");
            let skills = agent.conventions().skill_folders.join(" or ");
            let hint = format!("{} reads {files}, and skills in {skills}", agent.name());
            (name, Error::new(&codes::CHANGE_NOT_DELIVERED, message).hint(hint))
        });
        errors.collect()
    }

    /// The gravest come first.
    pub fn warnings(&self) -> Vec<String> {
        let unserved = self.arms.iter().filter(|arm| arm.needs_a_model() && !arm.is_served);
        let unserved = unserved.filter_map(|arm| {
            let failure = Vec::from_iter(arm.first_failure.as_ref()?.split_whitespace()).join(" ");
            Some(format!(
                "arm {}: the provider served none of its requests, so its failures, and any \
                 verdict on them, say nothing about its work. The first: {failure:.300}",
                arm.arm.name()
            ))
        });
        let mut warnings: Vec<String> = unserved.collect();
        for arm in &self.arms {
            let (name, files) = (arm.arm.name(), self.files_without_proof(arm.arm.name()));
            let unproven = (arm.is_served && !files.is_empty())
                .then(|| format!("nothing shows that the model saw {}", some_of(&files)));
            warnings.extend(arm.doubts().chain(unproven).map(|text| format!("arm {name}: {text}")));
        }
        warnings
    }

    /// An arm's differing files for which there is nothing to look for in a request.
    fn files_without_proof(&self, name: &Name) -> BTreeSet<String> {
        let files = self.pairs.iter().flat_map(|pair| {
            let unread = pair.unread.iter().filter(move |_| pair.arms[1].name() == name);
            let sides =
                pair.arms.iter().zip(&pair.unprobed).filter(move |(arm, _)| arm.name() == name);
            sides.flat_map(|(_, files)| files).chain(unread)
        });
        files.map(RelPath::to_string).collect()
    }
}

fn all(refusals: Vec<(&Name, Error)>) -> Result<()> {
    Error::all(refusals.into_iter().map(|(_, error)| error).collect())
}

fn some_of(names: &BTreeSet<String>) -> String {
    let named = Vec::from_iter(names.iter().take(NAMED_FILES).map(String::as_str)).join(", ");
    match names.len().saturating_sub(NAMED_FILES) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
