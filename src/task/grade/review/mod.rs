//! Scores a review's findings against hidden labels.

mod format;
mod matching;

use crate::model::RelPath;
use crate::model::review::ReviewScore;
use crate::sandbox::workspace::Patch;
use crate::sys::safe_fs::Dir;
pub use format::Labels;
use format::{Finding, Label, Review, ReviewVerdict};

/// The size limit of a findings file.
pub const MAX_BYTES: u64 = 256 << 10;

/// Tells the agent how to write its review. This text follows a review task's prompt.
pub const INSTRUCTIONS: &str = r#"Review the uncommitted changes in this repository. The workspace is read-only, and nobody can answer questions.
Write your review to /review-output/review-output.json, with exactly these keys:

{
  "schema_version": 1,
  "verdict": "approve" | "comment" | "request_changes",
  "findings": [{
    "id": "a short name, unique in this review",
    "severity": "critical" | "high" | "medium" | "low",
    "path": "the file, relative to the repository",
    "line": 10,
    "end_line": 12,
    "category": "a word such as correctness, security or performance",
    "scenario": "the input or the state in which it goes wrong",
    "evidence": "what in the code shows that",
    "recommendation": "how to fix it",
    "blocking": true
  }]
}

Report each real defect once, and at most 100. Lines count from 1, in the changed file, and `end_line` is included.
Point at the faulty lines: a finding that spans a whole file counts as wrong. Keep each text under 4,096 bytes.
Use "approve", with no findings, if the change is sound; "request_changes", with a blocking finding, if a defect is critical or high; else "comment"."#;

/// The length of a file of `tree` after the change under review. A file that the change deletes
/// has its old length.
pub fn line_count(tree: &Dir, change: &Patch, path: &RelPath) -> Option<u64> {
    let changed = change.after.get(path).cloned().flatten();
    let entry = changed.or_else(|| tree.entry(path, u64::MAX).ok())?;
    Some(entry.bytes().split_inclusive(|byte| *byte == b'\n').count() as u64)
}

/// `line_count` gives the length of a file under review. The error says how `findings` is
/// malformed.
pub fn score(
    labels: &Labels,
    findings: &[u8],
    line_count: &dyn Fn(&RelPath) -> Option<u64>,
) -> Result<ReviewScore, String> {
    let Review { verdict, findings, .. } = Review::parse(findings)?;
    let labels = &labels.findings;
    let located: Vec<&Finding> = findings
        .iter()
        .filter(|finding| !line_count(&finding.path).is_some_and(|lines| finding.spans_all(lines)))
        .collect();
    let pairs = matching::best(&located, labels);

    let count = |test: fn(&Finding, &Label) -> bool| {
        pairs.iter().filter(|(finding, label)| test(finding, label)).count()
    };
    let weigh = |weight: fn(&Finding, &Label) -> usize| -> usize {
        pairs.iter().map(|(finding, label)| weight(finding, label)).sum()
    };
    let credit = weigh(matching::credit);
    let claimed: usize = findings.iter().map(|finding| finding.severity.weight()).sum();
    let unmatched = claimed - weigh(|finding, _| finding.severity.weight());
    let labelled = labels.iter().map(|label| label.severity.weight()).sum();
    let blockers = labels.iter().filter(|label| label.severity.blocks()).count();
    let expected = match (labels.len(), blockers) {
        (0, _) => ReviewVerdict::Approve,
        (_, 0) => ReviewVerdict::Comment,
        _ => ReviewVerdict::RequestChanges,
    };
    // The harmonic mean of a/b and a/c is 2a/(b+c). This form also works when b is 0.
    let f1 = |hits, claimed, wanted| ratio(2 * hits, claimed + wanted).filter(|_| wanted > 0);
    Ok(ReviewScore {
        true_positives: pairs.len() as u32,
        false_positives: (findings.len() - pairs.len()) as u32,
        false_negatives: (labels.len() - pairs.len()) as u32,
        precision: ratio(pairs.len(), findings.len()),
        recall: ratio(pairs.len(), labels.len()),
        f1: f1(pairs.len(), findings.len(), labels.len()),
        weighted_precision: ratio(credit, credit + unmatched),
        weighted_recall: ratio(credit, labelled),
        weighted_f1: f1(credit, credit + unmatched, labelled),
        blocker_recall: ratio(count(|f, l| f.severity.blocks() && l.severity.blocks()), blockers),
        severity_accuracy: ratio(count(|f, l| f.severity == l.severity), pairs.len()),
        category_accuracy: ratio(count(|f, l| f.category == l.category), pairs.len()),
        verdict_correct: verdict == expected,
        clean_pass: labels.is_empty().then_some(verdict == ReviewVerdict::Approve),
    })
}

pub fn resolved(score: &ReviewScore) -> bool {
    score.false_positives == 0 && score.false_negatives == 0 && score.verdict_correct
}

/// To six decimals.
fn ratio(part: usize, whole: usize) -> Option<f64> {
    (whole > 0).then(|| (part as f64 / whole as f64 * 1e6).round() / 1e6)
}

#[cfg(test)]
mod tests;
