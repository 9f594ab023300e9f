//! The flags that name a suite, and some of its tasks.

use std::path::{Path, PathBuf};

use crate::mine::SUITE_FILE;
use crate::model::{IoContext, Result};
use crate::suite::bad_flag;

/// Where `init` and `mine` put a suite, and where the other commands look for one.
pub const SUITE_FOLDER: &str = "wfbench";

#[derive(Clone, clap::Args)]
pub struct SuiteFlag {
    /// The suite file [default: wfbench/suite.yaml, here or further up in the repository]
    #[arg(long, value_name = "FILE")]
    tasks: Option<PathBuf>,
}

#[derive(Clone, clap::Args)]
pub struct OnlyFlag {
    /// Take only the tasks whose ids match one of these, such as 'fix-*'
    #[arg(long, value_name = "GLOB", num_args = 1..)]
    pub only: Vec<String>,
}

impl SuiteFlag {
    pub fn path(self) -> Result<PathBuf> {
        if let Some(named) = self.tasks {
            return Ok(named);
        }
        let usual = Path::new(SUITE_FOLDER).join(SUITE_FILE);
        let here = std::env::current_dir().cannot("find", "the current folder")?;
        // A suite runs commands, so one from outside the repository is never taken unasked.
        let depth = here.ancestors().position(|folder| folder.join(".git").exists());
        let mut places =
            (0..=depth.unwrap_or(0)).map(|up| Path::new(&"../".repeat(up)).join(&usual));
        places.find(|path| path.exists()).ok_or_else(|| {
            let hint = "name a suite with --tasks, or write one with `wfbench mine`";
            bad_flag(format!("there is no {}", usual.display()), hint)
        })
    }
}
