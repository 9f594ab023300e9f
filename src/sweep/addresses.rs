//! Says where each arm's requests will go.

use std::collections::BTreeSet;

use crate::agent;
use crate::gateway::Upstream;
use crate::gateway::dialect::Dialect;
use crate::model::Reporter;
use crate::suite::Arm;
use crate::task::inputs::Inputs;

pub(super) fn describe(arm: &Arm) -> String {
    let address = |dialect| {
        Upstream::address(&arm.provider, dialect).unwrap_or_else(|why| format!("no address: {why}"))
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

/// Names each address that no flag and no suite gave.
pub(super) fn announce_detours(inputs: &Inputs, reporter: &Reporter) {
    let detours = inputs.arms.iter().flat_map(|arm| &arm.definition.provider.detours);
    let judge = super::judge::in_use(inputs).into_iter();
    let detours = detours.chain(judge.flat_map(|judge| &judge.provider.detours));
    let followed = detours.filter_map(|(vendor, detour)| Some((vendor, detour.address()?)));
    for (vendor, address) in BTreeSet::from_iter(followed) {
        reporter.status(format!("Requests for {vendor} go to {address}."));
    }
}
