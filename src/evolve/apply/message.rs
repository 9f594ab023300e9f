//! The commit message for an installed overlay, which leads a later reader to the evidence.

use std::collections::BTreeSet;

use super::promotion::Promotion;
use crate::model::plan::PlannedArm;
use crate::model::provenance::ProviderKind;
use crate::model::text::{counted, printable};
use crate::model::{Digest, RelPath};

/// The width that git's users expect.
const WIDTH: usize = 72;

/// `twins` were changed without a test of their own, and `doubts` are whole sentences.
pub fn commit_message(
    promotion: &Promotion,
    evidence: Digest,
    twins: &BTreeSet<RelPath>,
    doubts: &[String],
) -> String {
    let Promotion { plan, verdicts, .. } = promotion;
    let agents = BTreeSet::from_iter(
        promotion.candidates().map(|arm| setup(arm, promotion.providers.get(&*arm.name))),
    );
    let tested = format!(
        "Tested on {} with {}. The sweep planned {} of {}.",
        plan.created_at.strftime("%Y-%m-%d"),
        Vec::from_iter(agents).join(", and with "),
        counted(plan.runs, "run"),
        counted(plan.tasks.len(), "task"),
    );
    let twins = Vec::from_iter(twins.iter().map(ToString::to_string)).join(", ");
    let twins = (!twins.is_empty()).then(|| {
        format!("The same edit keeps {twins} identical, where the sweep did not test it.")
    });
    let context = Vec::from_iter([tested].into_iter().chain(twins).chain(doubts.iter().cloned()));

    let options = textwrap::Options::new(WIDTH)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .break_words(false);
    let body = verdicts.iter().map(|it| it.summary.clone()).chain([context.join(" ")]);
    let body = String::from_iter(body.map(|it| textwrap::fill(&it, &options) + "\n\n"));
    let trailers = verdicts.iter().map(|verdict| {
        format!("Wfbench-Verdict: {} ({})\n", verdict.decision_label(), verdict.finding)
    });
    let (subject, trailers) = (subject(promotion), String::from_iter(trailers));
    printable(&format!("{subject}\n\n{body}{trailers}Wfbench-Evidence: {evidence}\n")).into_owned()
}

fn subject(promotion: &Promotion) -> String {
    let parts = Vec::from_iter(BTreeSet::from_iter(promotion.files.keys().map(part)));
    let subject = format!("Update {}", parts.join(" and "));
    match parts.len() <= 2 && subject.len() <= WIDTH {
        true => subject,
        false => "Update the agent configuration".into(),
    }
}

/// The skill that holds `path`, or else the path itself.
fn part(path: &RelPath) -> String {
    let mut folders = path.with_file_name("");
    while let Some(name) = folders.file_name().map(|name| name.display().to_string()) {
        if folders.pop() && folders.ends_with("skills") {
            return format!("the skill {name}");
        }
    }
    path.to_string()
}

/// A commit may be public, so an address that is not the vendor's is described and not given.
fn setup(arm: &PlannedArm, provider: Option<&ProviderKind>) -> String {
    let version = arm.agent_version.as_deref().unwrap_or("(version unknown)");
    let model = arm.model.as_ref().map(|model| format!(" and {model}")).unwrap_or_default();
    let provider = match provider {
        Some(ProviderKind::Local) => ", served locally",
        Some(ProviderKind::Other) => ", not from its vendor's own API",
        Some(ProviderKind::Vendor | ProviderKind::Scripted) => "",
        None => ", from a provider that was not recorded",
    };
    format!("{} {version}{model}{provider}", arm.agent)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::sweep_dir::read_plan;

    #[test]
    fn only_the_vendor_goes_unmentioned() {
        let plan = read_plan("tests/fixtures/v1/configured".as_ref()).unwrap();
        let plain = setup(&plan.arms[0], Some(&ProviderKind::Vendor));
        assert_eq!(setup(&plan.arms[0], None), plain + ", from a provider that was not recorded");
    }
}
