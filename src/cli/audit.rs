//! `wfbench audit`.

use std::path::{Path, PathBuf};

use crate::model::{Exit, Result, text};
use crate::results::{evolution, sweep_dir};

/// Check that a sweep folder is unchanged, and name each row or file that is not
///
/// For a folder that is unchanged, print the digest that the commit message of `apply` holds.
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
        return super::print(format!("{all_well}\n{}", digests(&args.dir)?)).map(|()| Exit::Done);
    }
    super::print(&*text::printable(&(findings.join("\n") + "\n"))).map(|()| Exit::Failed)
}

/// A line for each sweep, with the digest of its evidence.
fn digests(dir: &Path) -> Result<String> {
    if !evolution::is_evolution(dir) {
        return Ok(format!("Evidence: {}\n", sweep_dir::evidence_digest(dir)?));
    }
    let line = |sweep: PathBuf| {
        let name = sweep.strip_prefix(dir).unwrap_or(&sweep).display();
        Ok(format!("Evidence of {name}: {}\n", sweep_dir::evidence_digest(&sweep)?))
    };
    evolution::sweeps(dir).map(line).collect()
}
