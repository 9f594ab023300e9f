//! Where each arm's requests will go, and the signs that the user expects another place.

use std::collections::BTreeSet;
use std::env;

use crate::agent;
use crate::dialect::{Dialect, Vendor};
use crate::gateway::Upstream;
use crate::suite::Arm;

pub fn describe(arm: &Arm) -> String {
    if arm.script.is_some() {
        return "the scripted model".into();
    }
    match Upstream::address(&arm.provider, agent::dialect(arm)) {
        Ok(Some(address)) => address,
        Ok(None) => "the vendor of whichever API it speaks".into(),
        Err(_) => "a base URL that cannot be used".into(),
    }
}

/// For the arms that will ask a vendor's own address.
pub fn warnings(arms: &[Arm]) -> BTreeSet<String> {
    let mut warnings = BTreeSet::new();
    for arm in arms.iter().filter(|arm| arm.script.is_none() && arm.provider.base_url.is_none()) {
        let spoken = agent::dialect(arm).map(Dialect::vendor);
        let steps = arm.steps.iter().filter_map(|step| step.model.as_ref().or(arm.model.as_ref()));
        for model in steps {
            if let Some((spoken, maker)) = spoken.zip(maker(model))
                && spoken != maker
            {
                warnings.insert(format!(
                    "{model} is {}'s model, but {} will ask {} for it; \
                     choose another agent, or set --base-url to a proxy that serves it",
                    maker.name,
                    agent::name(&arm.agent),
                    spoken.origin
                ));
            }
        }
        let vendors = Dialect::ALL.map(Dialect::vendor).into_iter();
        for vendor in vendors.filter(|vendor| spoken.is_none_or(|spoken| spoken == *vendor)) {
            let is_set = |name: &&&str| env::var_os(name).is_some_and(|value| !value.is_empty());
            // The value is not quoted: it may hold a password.
            warnings.extend(vendor.address_variables.iter().filter(is_set).map(|name| {
                format!(
                    "{name} is set but not read, so requests go to {}; \
                     --base-url or `provider.base_url` sends them elsewhere",
                    vendor.origin
                )
            }));
        }
    }
    warnings
}

/// The vendor whose name a model plainly bears.
fn maker(model: &str) -> Option<&'static Vendor> {
    let dialect = match model.split('-').next()? {
        "claude" => Dialect::Anthropic,
        "gemini" => Dialect::Gemini,
        "gpt" | "o1" | "o3" | "o4" => Dialect::OpenaiResponses,
        _ => return None,
    };
    Some(dialect.vendor())
}
