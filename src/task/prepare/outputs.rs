//! Learns which tracked files `make` generates, though the first build found them up to date.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::model::{RelPath, Result};
use crate::sandbox::Ending;
use crate::sandbox::workspace::{Machine, SandboxEnv, Snapshot, Workspace};

/// Takes every target for outdated, goes on after an error, and touches a target without making it.
const TOUCH_EVERY_TARGET: &str = "-Bkt";
const LIMIT: Duration = Duration::from_secs(120);

/// Runs `command` on a throwaway view of the tree that it has `built`.
pub(super) fn of_make(
    machine: &Machine,
    env: &SandboxEnv,
    built: &Snapshot,
    command: &str,
) -> Result<BTreeSet<RelPath>> {
    let has = |name: &str| built.root.join(name).exists();
    let may_start_make =
        command.contains("make") || ["Makefile", "makefile", "GNUmakefile"].into_iter().any(has);
    // With `-B`, automake's rules configure the project again and again.
    if !may_start_make || has("Makefile.am") {
        return Ok(BTreeSet::new());
    }
    let workspace = Workspace::new(machine, env, built)?;
    let mut spec = workspace.shell(&workspace.home()?, command)?;
    spec.job.env.insert("MAKEFLAGS".to_owned(), TOUCH_EVERY_TARGET.to_owned());
    workspace.run_until(&spec, &mut |elapsed| (elapsed > LIMIT).then_some(Ending::TimedOut))?;
    Ok(workspace.written_files()?.tracked)
}
