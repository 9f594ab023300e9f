//! Holds the agent's version in the evidence against the version that is installed.

use std::collections::BTreeSet;
use std::path::Path;

use super::promotion::Promotion;
use crate::model::{Error, Reporter, Result, codes, shell_word};
use crate::suite::AgentSpec;
use crate::task::prepare::Preparer;

/// Fails if an agent is known to have another version now, unless that `is_allowed`. A version that
/// is not known neither matches nor differs. Returns each doubt as a sentence, for the record.
pub fn check(
    promotion: &Promotion,
    dir: &Path,
    is_allowed: bool,
    reporter: &Reporter,
) -> Result<Vec<String>> {
    let (mut doubts, mut refusals, mut asked) = (BTreeSet::new(), Vec::new(), Vec::new());
    for arm in promotion.candidates() {
        let Some(own) = promotion.suite.arms.iter().find(|it| it.name == arm.name) else {
            continue;
        };
        // A `{command}` has no version to ask for.
        if matches!(own.agent, AgentSpec::Command(_)) || asked.contains(&&own.agent) {
            continue;
        }
        asked.push(&own.agent);
        let agent = &arm.agent;
        let Some(tested) = &arm.agent_version else {
            doubts.insert(format!("The sweep did not record the version of {agent}."));
            continue;
        };
        let why_unknown = match Preparer::installed_version(&own.agent, &promotion.suite) {
            Ok(Some(installed)) if installed == *tested => continue,
            Ok(Some(installed)) if is_allowed => {
                doubts.insert(format!(
                    "The evidence is of {agent} {tested}, but {installed} is installed."
                ));
                continue;
            }
            Ok(Some(installed)) => {
                refusals.push(refusal(dir, agent, [tested, &installed]));
                continue;
            }
            Ok(None) => "it prints no version".to_owned(),
            Err(error) => error.message,
        };
        reporter.status(format!("Cannot ask {agent} for its version: {why_unknown}"));
        doubts.insert(format!("It is not known whether {agent} is still at version {tested}."));
    }
    Error::all(refusals)?;
    doubts.iter().for_each(|doubt| reporter.warn(doubt));
    Ok(Vec::from_iter(doubts))
}

fn refusal(dir: &Path, agent: &str, [tested, installed]: [&str; 2]) -> Error {
    let message = format!(
        "{}: its evidence is of {agent} {tested}, but {installed} is installed",
        dir.display()
    );
    let dir = shell_word(dir);
    Error::new(&codes::EVIDENCE_REFUSED, message).hint(format!(
        "test the change with today's agent by `wfbench recheck {dir} --out NEW`, and apply NEW. \
         Or add --allow-other-version to go on"
    ))
}
