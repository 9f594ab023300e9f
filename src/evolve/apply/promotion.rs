//! Decides whether a sweep justifies installing its overlay. The digests and the verdict are
//! recomputed, and not read from the reports.

use std::collections::BTreeMap;
use std::path::Path;

use jiff::Timestamp;

use super::destination::Destination;
use crate::analysis::eligibility::{
    ONLY_PASSED, RUN_AGAIN, refusal, require_checks_hold, require_eligible,
};
use crate::analysis::verdict::{self, Decision, Finding, Verdict};
use crate::model::plan::{Plan, PlannedArm, PlannedOverlay};
use crate::model::provenance::ProviderKind;
use crate::model::row::Row;
use crate::model::{Error, FileSet, Result, codes, shell_word};
use crate::results::sweep_dir::{self, StoredInputs, Sweep};
use crate::suite::Suite;

pub struct Promotion {
    pub files: FileSet,
    pub overlay: PlannedOverlay,
    /// One for each arm that has the overlay.
    pub verdicts: Vec<Verdict>,
    pub plan: Plan,
    pub suite: Suite,
    /// By the arm's name. An arm whose provider is not known has no entry.
    pub providers: BTreeMap<String, ProviderKind>,
}

impl Promotion {
    pub fn verify(dir: &Path) -> Result<Self> {
        let damage = sweep_dir::audit(dir)?.into_iter().map(|finding| {
            Error::new(
                &codes::EVIDENCE_DAMAGED,
                format!("{} fails its audit: {finding}", dir.display()),
            )
        });
        Error::all(damage.collect())?;
        let sweep = Sweep::open(dir)?;
        let overlay = require_eligible(&sweep, Timestamp::now())
            .map_err(|error| error.within(dir.display()))?;

        let inputs = StoredInputs::read(dir, &sweep.plan)?;
        let arms = inputs.arms()?;
        let overlay_of = |name: &str| {
            let arm = arms.iter().find(|arm| **arm.name() == *name)?;
            Some(&arm.overlay).filter(|overlay| !overlay.is_empty())
        };
        let mut verdicts = verdict::of_sweep(&sweep.plan, &sweep.rows, &sweep.status)?;
        verdicts.retain(|verdict| overlay_of(&verdict.candidate.arm).is_some());
        for verdict in &verdicts {
            if verdict.exploratory {
                let why = "its verdict is exploratory: some of its rows were seen before its rule \
                           or its oracles were fixed";
                let hint = "run a new sweep with --candidate-overlay, and without --reuse-results";
                return Err(refusal(why, hint).within(dir.display()));
            }
            let code = match verdict.decision {
                Decision::Promote => {
                    require_checks_hold(verdict)?;
                    continue;
                }
                Decision::KeepIncumbent => &codes::CANDIDATE_REJECTED,
                Decision::InsufficientEvidence => &codes::CANDIDATE_UNPROVEN,
            };
            let message = format!("the overlay is not promoted. {}", verdict.summary);
            let hint = match sweep.status.has_run_its_course() || verdict.settled {
                true => format!("`wfbench gate {}` gives the reasons", shell_word(dir)),
                false => format!("finish the sweep with `wfbench resume {}`", shell_word(dir)),
            };
            return Err(Error::new(code, message).hint(hint));
        }
        let stored = verdicts.first().and_then(|verdict| overlay_of(&verdict.candidate.arm));
        let stored =
            stored.ok_or_else(|| refusal("its rule does not judge the overlay", RUN_AGAIN))?;
        let files = stored.clone().into_iter().filter_map(|(path, entry)| Some((path, entry?)));
        Ok(Self {
            providers: providers(&sweep.rows),
            files: files.collect(),
            overlay,
            verdicts,
            plan: sweep.plan,
            suite: inputs.suite,
        })
    }

    /// The verdicts, in words.
    pub fn summary(&self) -> String {
        Vec::from_iter(self.verdicts.iter().map(|verdict| &*verdict.summary)).join("\n")
    }

    /// The arms that have the overlay.
    pub fn candidates(&self) -> impl Iterator<Item = &PlannedArm> {
        let is_judged =
            |arm: &&PlannedArm| self.verdicts.iter().any(|it| it.candidate.arm == *arm.name);
        self.plan.arms.iter().filter(is_judged)
    }

    /// The plan's diffs have their secrets masked, so the files themselves are checked too.
    pub fn require_removals_if_only_passed(&self, destinations: &[Destination]) -> Result<()> {
        let only_passed = self.verdicts.iter().any(|it| it.finding == Finding::WithinMargin);
        match destinations.iter().find(|it| only_passed && !it.only_removes()) {
            Some(other) => Err(refusal(ONLY_PASSED, RUN_AGAIN).within(&other.path)),
            None => Ok(()),
        }
    }
}

/// For each arm, the provider that says the least about its model. `resume` may have changed it.
/// An arm counts as served by the vendor only if all of its results say so.
fn providers(rows: &[Row]) -> BTreeMap<String, ProviderKind> {
    let results = || rows.iter().filter(|row| !row.is_missing());
    let mut providers = BTreeMap::new();
    for row in results() {
        let Some(kind) = row.provider.as_ref().map(|provider| provider.kind) else { continue };
        let known = providers.entry(row.arm.clone()).or_insert(kind);
        *known = kind.max(*known);
    }
    let has_unknown = |arm: &str| results().any(|row| row.arm == arm && row.provider.is_none());
    providers.retain(|arm, kind| *kind != ProviderKind::Vendor || !has_unknown(arm));
    providers
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::provenance::ProviderAddress;

    #[test]
    fn a_provider_that_was_not_recorded_does_not_pass_for_the_vendor() {
        let [vendor, local] = [ProviderKind::Vendor, ProviderKind::Local].map(Some);
        let row = |kind: Option<ProviderKind>| Row {
            arm: "a".into(),
            provider: kind.map(|kind| ProviderAddress { kind, address: String::new() }),
            ..Row::default()
        };
        for (kinds, said) in [
            ([vendor, vendor], vendor),
            ([vendor, local], local),
            ([None, vendor], None),
            ([None, local], local),
        ] {
            assert_eq!(providers(&kinds.map(row)).get("a").copied(), said);
        }
    }
}
