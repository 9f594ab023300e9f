//! Says where each arm's requests will go.

use std::collections::BTreeSet;

use crate::agent;
use crate::gateway::Upstream;
use crate::gateway::dialect::Dialect;
use crate::model::Reporter;
use crate::model::masking::exported_keys;
use crate::model::plan::Plan;
use crate::model::provenance::{ProviderAddress, ProviderKind};
use crate::model::redact::Redactor;
use crate::model::text::{counted, printable};
use crate::model::variable_secret::secrets_in_address;
use crate::suite::{Arm, Judge};
use crate::task::inputs::Inputs;

/// What a plan and a row record of the arm's provider.
pub(super) fn recorded(arm: &Arm) -> ProviderAddress {
    let spoken = agent::dialect(arm).map_or(Dialect::ALL.to_vec(), |dialect| vec![dialect]);
    let kinds = spoken.into_iter().filter_map(|it| Upstream::kind(&arm.provider, it).ok());
    let kind = match arm.script {
        Some(_) => ProviderKind::Scripted,
        None => kinds.max().unwrap_or(ProviderKind::Other),
    };
    ProviderAddress { kind, address: describe(arm) }
}

fn masked(address: &str) -> String {
    Redactor::new(secrets_in_address(address).into_iter().chain(exported_keys())).text(address)
}

/// Holds no secret.
pub(super) fn describe(arm: &Arm) -> String {
    let address = |dialect| match Upstream::address(&arm.provider, dialect) {
        Ok(address) => masked(&address),
        Err(why) => format!("no address: {why}"),
    };
    match agent::dialect(arm) {
        _ if arm.script.is_some() => "the scripted model".into(),
        Some(dialect) => address(dialect),
        None if arm.provider.base_url.is_some() => address(Dialect::Anthropic),
        None => {
            let is_turned =
                |dialect: &Dialect| arm.provider.detours.contains_key(dialect.vendor().name);
            let turned = Dialect::by_vendor().into_iter().filter(is_turned);
            let turned =
                turned.map(|it| format!("; those for {} to {}", it.vendor().name, address(it)));
            format!("the vendor of whichever API it speaks{}", String::from_iter(turned))
        }
    }
}

/// Says where a resumed sweep's requests go, if that is not where they went at its start.
pub(super) fn announce_moves(plan: &Plan, inputs: &Inputs, finished: usize, reporter: &Reporter) {
    let moved = |was: &Option<ProviderAddress>, arm: &Arm| {
        let (was, now) = (was.as_ref()?, recorded(arm));
        (*was != now)
            .then(|| format!("now go to {}, and first went to {}", now.address, was.address))
    };
    let arms = plan.arms.iter().zip(&inputs.arms);
    let moves = arms.filter_map(|(planned, arm)| moved(&planned.provider, &arm.definition));
    for sentence in BTreeSet::from_iter(moves) {
        reporter.status(printable(&format!("Requests {sentence}. Each row names its provider.")));
    }
    // No row names the judge's provider, so this goes into the journal and the reports.
    let judge = super::judge::in_use(inputs).map(Judge::as_arm);
    if let Some(sentence) = judge.and_then(|judge| moved(&plan.judge_provider, &judge)) {
        reporter
            .warn(format!("after {}, the judge's requests {sentence}", counted(finished, "cell")));
    }
}

/// Names each address that no flag and no suite gave.
pub(super) fn announce_detours(inputs: &Inputs, reporter: &Reporter) {
    let detours = inputs.arms.iter().flat_map(|arm| &arm.definition.provider.detours);
    let judge = super::judge::in_use(inputs).into_iter();
    let detours = detours.chain(judge.flat_map(|judge| &judge.provider.detours));
    let followed = detours.filter_map(|(vendor, detour)| Some((vendor, detour.address()?)));
    for (vendor, address) in BTreeSet::from_iter(followed) {
        reporter.status(format!("Requests for {vendor} go to {}.", masked(address)));
    }
}
