//! Test runners: how to make a runner report each test, and how to read what it prints.
//!
//! The code here is the same for every runner. `task::languages` describes the runners themselves.

pub mod adapter;
mod command;
pub mod junit;
pub mod log;

pub use adapter::Adapter;
pub use command::TestCommand;

/// A test runner that can be made to report each test.
pub struct Runner {
    /// Recognises the runner's command. The first word is a program's name, with no folder.
    pub is_started_by: fn(&[&str]) -> bool,
    pub junit: JunitSource,
}

/// How a runner's results become a JUnit file.
pub enum JunitSource {
    /// The runner writes the file when it is given these flags. They must also make it run every
    /// test, and not stop at the first failure.
    Flags(fn(junit_path: &str) -> String),
    /// The runner always writes folders of reports, which this glob finds.
    Folders {
        flags: &'static str,
        reports: &'static str,
    },
    Adapter(Adapter),
}
