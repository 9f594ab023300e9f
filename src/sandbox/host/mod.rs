//! What a sandbox takes from the machine: bubblewrap, the user's toolchains and, for `setup`
//! alone, the way to their package registries.

mod bubblewrap;
mod environment;
mod managers;
mod network;
mod prefix;
mod secrets;
mod toolchains;

pub use bubblewrap::{Bubblewrap, explain_failure, install_command};
pub use network::Network;
pub use toolchains::Toolchains;

/// HOME inside a sandbox. What `setup` leaves there serves every cell.
const SANDBOX_HOME: &str = "/home/agent";

#[cfg(test)]
mod tests;
