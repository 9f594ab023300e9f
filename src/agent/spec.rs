//! What is known of an agent without finding its install.

use super::{builtin, command, driver};
use crate::domain::RelPath;
use crate::suite::AgentSpec;

fn driver_of(spec: &AgentSpec) -> &'static driver::Driver {
    match spec {
        AgentSpec::Cli { name, .. } => driver::of(*name),
        AgentSpec::Builtin => &builtin::DRIVER,
        AgentSpec::Command(_) => &command::DRIVER,
    }
}

pub fn name(spec: &AgentSpec) -> &'static str {
    driver_of(spec).name
}

pub fn skills_dir(spec: &AgentSpec) -> RelPath {
    RelPath::literal(driver_of(spec).skills_dir)
}
