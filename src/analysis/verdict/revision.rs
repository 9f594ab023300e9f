//! Notes where today's tests decide otherwise than the version of wfbench that wrote a sweep folder.

use std::path::Path;

use serde::Deserialize;

use super::model::{ArmTotals, Decision, Verdict};
use crate::model::text;

/// The part of `promotion.json` that is compared.
#[derive(Deserialize)]
struct Stored {
    verdicts: Vec<StoredVerdict>,
}

#[derive(Deserialize)]
struct StoredVerdict {
    decision: Decision,
    /// Absent from the files that were written before the tests were mended.
    finding: Option<String>,
    revised_from: Option<Decision>,
    incumbent: ArmTotals,
    candidate: ArmTotals,
}

/// `verdicts` must follow the rule that the sweep in `dir` recorded.
pub fn note_revisions(verdicts: &mut [Verdict], dir: &Path) {
    // The file is derived, and a sweep that has never closed has none.
    let stored = text::read(&dir.join("promotion.json"), 1 << 30).ok();
    let stored = stored.and_then(|text| serde_json::from_str::<Stored>(&text).ok());
    for old in stored.iter().flat_map(|stored| &stored.verdicts) {
        // `resume` rewrites the file, which must not make the note vanish.
        let earlier = if old.finding.is_none() { Some(old.decision) } else { old.revised_from };
        let Some(earlier) = earlier else { continue };
        let results = |arm: &ArmTotals| (arm.arm.clone(), arm.observed, arm.solved);
        let is_revised = |new: &&mut Verdict| {
            [&new.incumbent, &new.candidate].map(results)
                == [&old.incumbent, &old.candidate].map(results)
                && new.decision != earlier
        };
        if let Some(new) = verdicts.iter_mut().find(is_revised) {
            new.revised_from = Some(earlier);
            new.summary += " An earlier version of wfbench decided otherwise.";
            let earlier = earlier.label(new.policy);
            new.reasons.push(format!(
                "This sweep's stored decision was `{earlier}`. The gate's tests have been mended \
                 since, and the changelog says how."
            ));
        }
    }
}
