//! `wfbench audit`.

use std::path::PathBuf;

use crate::model::{Exit, Result, text};
use crate::results::{evolution, sweep_dir};

/// Check that a sweep folder is unchanged, and name each row or file that is not
#[derive(clap::Args)]
pub struct Args {
    /// A sweep folder, or an evolution's folder
    dir: PathBuf,
}

pub fn run(args: Args) -> Result<Exit> {
    let dir = args.dir.display();
    let (findings, all_well) = match evolution::is_evolution(&args.dir) {
        true => {
            (evolution::audit(&args.dir)?, format!("Each sweep in {dir} is as it was written."))
        }
        false => (sweep_dir::audit(&args.dir)?, format!("{dir} is as the sweep wrote it.")),
    };
    if findings.is_empty() {
        return super::print(all_well + "\n").map(|()| Exit::Done);
    }
    super::print(&*text::printable(&(findings.join("\n") + "\n"))).map(|()| Exit::Failed)
}
