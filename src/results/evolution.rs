//! The sweeps in an evolution's folder, and the one among them that decides the evolution.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::sweep_dir;
use crate::model::format::parse_versioned;
use crate::model::{Error, Reporter, Result, codes, text};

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

fn generations(evolution: &Path) -> impl Iterator<Item = PathBuf> {
    (1..).map(|number| generation_dir(evolution, number)).take_while(|dir| dir.exists())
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
    let latest_first = || Vec::from_iter(generations(dir)).into_iter().rev();
    let confirmations = latest_first().map(|it| (it.join(CONFIRM), "test on the held-out tasks"));
    let screenings =
        latest_first().filter(|it| Outcome::of(it).is_some_and(Outcome::was_dropped_at_screening));
    let screenings = screenings.map(|it| (it.join(SCREEN), "screening, which no proposal passed"));
    let Some((sweep, role)) = confirmations.chain(screenings).find(|(it, _)| is_sweep(it)) else {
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

/// Audits each of the evolution's sweeps, including one that a generation's outcome needs and that
/// is gone.
pub fn audit(evolution: &Path) -> Result<Vec<String>> {
    let mut due = vec![(evolution.join(BASELINE), false)];
    for dir in generations(evolution) {
        let Outcome { screening, confirmation, .. } = Outcome::of(&dir).unwrap_or_default();
        let steps = [(PROPOSE, None), (SCREEN, screening), (CONFIRM, confirmation)];
        due.extend(steps.map(|(name, verdict)| (dir.join(name), verdict.is_some())));
    }
    let mut findings = Vec::new();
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

/// What a generation's `outcome.json` says of its sweeps.
#[derive(Default, Deserialize)]
struct Outcome {
    refusal: Option<String>,
    screening: Option<String>,
    confirmation: Option<String>,
}

impl Outcome {
    /// `None` if the generation has not ended.
    fn of(generation: &Path) -> Option<Self> {
        let json = text::read(&generation.join(OUTCOME), 16 << 20).ok()?;
        parse_versioned(&json, OUTCOME).ok()
    }

    fn was_dropped_at_screening(self) -> bool {
        self.refusal.is_none() && self.confirmation.is_none()
    }
}
