//! The real tools that the tests run.

use std::process::Command;

/// Passes on what finds the machine's toolchains, and nothing about models or keys.
pub fn inherit_toolchains(command: &mut Command) {
    command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
}
