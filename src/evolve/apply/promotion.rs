//! Decides whether a sweep justifies installing its overlay. The digests and the verdict are
//! recomputed, and not read from the reports.

use std::path::Path;

use jiff::Timestamp;

use crate::analysis::eligibility::{RUN_AGAIN, refusal, require_eligible};
use crate::analysis::verdict::{self, Decision};
use crate::model::plan::PlannedOverlay;
use crate::model::{Error, FileSet, Result, codes};
use crate::results::sweep_dir::{self, StoredInputs, Sweep};

pub struct Promotion {
    pub files: FileSet,
    pub overlay: PlannedOverlay,
    /// The verdict, in words.
    pub summary: String,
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

        let arms = StoredInputs::read(dir, &sweep.plan)?.arms()?;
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
                Decision::Promote => continue,
                Decision::KeepIncumbent => &codes::CANDIDATE_REJECTED,
                Decision::InsufficientEvidence => &codes::CANDIDATE_UNPROVEN,
            };
            let message = format!("the overlay is not promoted. {}", verdict.summary);
            let hint = format!("`wfbench gate {}` gives the reasons", dir.display());
            return Err(Error::new(code, message).hint(hint));
        }
        let stored = verdicts.first().and_then(|verdict| overlay_of(&verdict.candidate.arm));
        let stored =
            stored.ok_or_else(|| refusal("its rule does not judge the overlay", RUN_AGAIN))?;
        let files = stored.clone().into_iter().filter_map(|(path, entry)| Some((path, entry?)));
        let summaries: Vec<&str> = verdicts.iter().map(|verdict| &*verdict.summary).collect();
        Ok(Self { files: files.collect(), overlay, summary: summaries.join("\n") })
    }
}
