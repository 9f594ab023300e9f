//! The sweeps in an evolution's folder, and the one among them that decides the evolution.

mod generation;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::sweep_dir;
use crate::model::format::parse_versioned;
use crate::model::{Error, Reporter, Result, codes, text};
pub use generation::Generation;

const MAX_JSON_BYTES: u64 = 16 << 20;

// In the evolution's folder.
pub const PLAN_FILE: &str = "evolve.json";
pub const BASELINE: &str = "baseline";

// In a generation's folder.
pub const OUTCOME: &str = "outcome.json";
pub const PROPOSE: &str = "propose";
pub const SCREEN: &str = "screen";
pub const CONFIRM: &str = "confirm";

pub fn is_evolution(dir: &Path) -> bool {
    dir.join(PLAN_FILE).exists()
}

pub fn generation_dir(evolution: &Path, generation: u32) -> PathBuf {
    evolution.join(format!("gen-{generation}"))
}

pub fn is_sweep(dir: &Path) -> bool {
    !sweep_dir::read_plan(dir).is_err_and(|error| error.is(&codes::NOT_A_SWEEP))
}

/// `None` if the file does not exist.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let read = || parse_versioned(&text::read(path, MAX_JSON_BYTES)?, &path.display().to_string());
    path.exists().then(read).transpose()
}

/// The number of each generation that has a folder. An earlier folder may have been removed.
fn numbers(evolution: &Path) -> BTreeSet<u32> {
    let names = evolution.read_dir().into_iter().flatten().flatten().map(|it| it.file_name());
    let numbers = names.filter_map(|name| name.to_str()?.strip_prefix("gen-")?.parse().ok());
    numbers.filter(|&number| number > 0 && generation_dir(evolution, number).exists()).collect()
}

fn generations(evolution: &Path) -> impl DoubleEndedIterator<Item = PathBuf> {
    numbers(evolution).into_iter().map(move |number| generation_dir(evolution, number))
}

/// The folder of each sweep that the evolution has begun.
pub fn sweeps(evolution: &Path) -> impl Iterator<Item = PathBuf> {
    let sweeps = generations(evolution);
    let sweeps = sweeps.flat_map(|dir| [PROPOSE, SCREEN, CONFIRM].map(|name| dir.join(name)));
    sweeps.chain([evolution.join(BASELINE)]).filter(|sweep| is_sweep(sweep))
}

/// The sweep that stands for the evolution in `dir`. Any other path is returned as it is.
///
/// That sweep is the last on the held-out tasks, since a promotion ends an evolution. If there is
/// none, it is the last screening that dropped its proposal. A screening that passed decides nothing.
pub fn deciding_sweep(dir: &Path, reporter: &Reporter) -> Result<PathBuf> {
    if !is_evolution(dir) {
        return Ok(dir.to_owned());
    }
    let confirmations = generations(dir).map(|it| it.join(CONFIRM));
    let found = match confirmations.rev().find(|sweep| is_sweep(sweep)) {
        Some(sweep) => Some((sweep, "test on the held-out tasks")),
        None => last_dropping(dir)?.map(|sweep| (sweep, "screening that dropped its proposal")),
    };
    let Some((sweep, role)) = found else {
        let begun = Vec::from_iter(sweeps(dir).map(|it| it.display().to_string())).join(", ");
        let or_name =
            if begun.is_empty() { begun } else { format!(", or name one of its sweeps: {begun}") };
        let message = format!("the evolution in {} has judged no proposal", dir.display());
        return Err(Error::new(&codes::NOT_A_SWEEP, message)
            .hint(format!("see its history.md, and go on with `wfbench evolve`{or_name}")));
    };
    reporter.status(format!("Using {}, the evolution's last {role}.", sweep.display()));
    Ok(sweep)
}

fn last_dropping(evolution: &Path) -> Result<Option<PathBuf>> {
    for dir in generations(evolution).rev().filter(|dir| is_sweep(&dir.join(SCREEN))) {
        if Generation::read(&dir)?.is_some_and(|it| it.was_dropped_at_screening()) {
            return Ok(Some(dir.join(SCREEN)));
        }
    }
    Ok(None)
}

/// Audits each of the evolution's sweeps. Also names what a generation rests on, if that is gone.
pub fn audit(evolution: &Path) -> Result<Vec<String>> {
    let (mut due, mut findings) = (vec![(evolution.join(BASELINE), false)], Vec::new());
    let (numbers, mut previous) = (numbers(evolution), 0);
    for &number in &numbers {
        match number - previous {
            1 => {}
            2 => findings.push(format!("gen-{} was removed", number - 1)),
            _ => findings.push(format!("gen-{} to gen-{} were removed", previous + 1, number - 1)),
        }
        previous = number;
        let dir = generation_dir(evolution, number);
        let outcome = Generation::read(&dir);
        match &outcome {
            Err(error) => findings.push(error.message.clone()),
            // Only the last generation can still be under way.
            Ok(None) if numbers.last() != Some(&number) => {
                findings.push(format!("gen-{number}/{OUTCOME} was removed"));
            }
            Ok(_) => {}
        }
        let Generation { screening, confirmation, .. } =
            outcome.ok().flatten().unwrap_or_else(|| Generation::new(number));
        let steps = [(PROPOSE, None), (SCREEN, screening), (CONFIRM, confirmation)];
        due.extend(steps.map(|(name, verdict)| (dir.join(name), verdict.is_some())));
    }
    for (sweep, is_needed) in due {
        let name = sweep.strip_prefix(evolution).unwrap_or(&sweep).display();
        // A sweep that was killed before it wrote its plan has no cells.
        if is_sweep(&sweep) || sweep.join("cells").exists() {
            findings.extend(sweep_dir::audit(&sweep)?.iter().map(|it| format!("{name}: {it}")));
        } else if is_needed {
            findings.push(format!("{name} was removed"));
        }
    }
    Ok(findings)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// Each generation has a screening, and perhaps an outcome.
    fn evolution(generations: &[(u32, Option<String>)]) -> tempfile::TempDir {
        let top = tempfile::tempdir().unwrap();
        fs::write(top.path().join(PLAN_FILE), "{}").unwrap();
        let sweep = fs::canonicalize("tests/fixtures/v1/configured").unwrap();
        for (number, outcome) in generations {
            let dir = generation_dir(top.path(), *number);
            fs::create_dir(&dir).unwrap();
            std::os::unix::fs::symlink(&sweep, dir.join(SCREEN)).unwrap();
            outcome.iter().for_each(|json| fs::write(dir.join(OUTCOME), json).unwrap());
        }
        top
    }

    #[test]
    fn an_audit_goes_on_past_what_is_gone() {
        let top = evolution(&[(2, None), (5, Some("{".into())), (6, None)]);
        let found = audit(top.path()).unwrap();
        let gone =
            ["gen-1 was removed", "gen-2/outcome.json was removed", "gen-3 to gen-4 were removed"];
        assert!(found.len() == 4 && found[3].contains("gen-5/outcome.json"), "{found:?}");
        assert_eq!(found[..3], gone);
    }

    #[test]
    fn a_generation_under_way_leaves_the_decision_to_an_earlier_one() {
        let dropped = serde_json::to_string(&Generation::new(2)).unwrap();
        let top = evolution(&[(2, Some(dropped)), (3, None)]);
        let sweep = deciding_sweep(top.path(), &Reporter::silent()).unwrap();
        assert_eq!(sweep, top.path().join("gen-2/screen"));
    }
}
