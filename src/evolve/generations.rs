//! Takes each generation from its proposal, through screening and confirmation, to its outcome.

use std::fs;
use std::path::PathBuf;

use super::Evolution;
use super::brief::{self, PastRuns};
use super::history;
use super::layout::{self, OVERLAY};
use super::plan::Phase;
use super::proposer::{self, Proposal};
use crate::analysis::verdict::{self, Decision, OverallVerdict};
use crate::model::{Digest, Error, FileSet, IoContext, Result, codes};
use crate::results::Results;
use crate::results::evolution::{CONFIRM, Generation, OUTCOME, SCREEN, is_sweep};
use crate::sys::disk;
use crate::task::inputs::Overlay;

impl Evolution<'_> {
    /// Runs generations until one is promoted, and returns the sweep that confirmed it. Each
    /// finished generation is added to `past`.
    pub(super) fn run(&self, past: &mut Vec<Generation>) -> Result<Option<PathBuf>> {
        for number in 1..=self.plan.generations {
            let dir = self.generation_dir(number);
            let generation = match Generation::read(&dir)? {
                Some(generation) => generation,
                None => {
                    self.write_history(past, &format!("Generation {number} is under way."))?;
                    fs::create_dir_all(&dir).cannot("create", &dir)?;
                    let generation = self.run_generation(number, past)?;
                    layout::write_json(&dir.join(OUTCOME), &generation)?;
                    self.reporter
                        .status(format!("Generation {number} is {}.", generation.outcome()));
                    generation
                }
            };
            let promoted = generation.promoted;
            past.push(generation);
            if promoted {
                return Ok(Some(dir.join(CONFIRM)));
            }
        }
        Ok(None)
    }

    fn run_generation(&self, number: u32, past: &[Generation]) -> Result<Generation> {
        let (dir, mut generation) = (self.generation_dir(number), Generation::new(number));
        let Proposal { rationale, files } = self.propose(number, past)?;
        generation.rationale = rationale;
        let refuse = |generation, why| Ok(Generation { refusal: Some(why), ..generation });
        let files = match files {
            Ok(files) => files,
            Err(why) => return refuse(generation, why),
        };
        if !is_sweep(&dir.join(SCREEN)) {
            proposer::write_files(&dir.join(OVERLAY), &files)?;
        }
        generation.files = files.keys().cloned().collect();
        generation.overlay = Some(Digest::of_files(&files));
        if let Some(same) = past.iter().find(|earlier| earlier.overlay == generation.overlay) {
            return refuse(generation, format!("it repeats generation {}", same.number));
        }

        let candidates = self.request.candidates.clone();
        let is_proposed = self.initial_overlay_for(number).is_none();
        let written_from = is_proposed.then(|| proposer::configuration_shown(&dir)).transpose()?;
        let overlay = Overlay { dir: dir.join(OVERLAY), files, candidates, written_from };
        let left = self.plan.rule.alpha - past.iter().map(|earlier| earlier.alpha).sum::<f64>();
        let phases = [
            (Phase::Screening, self.plan.screening_rule()),
            (Phase::Confirmation, self.plan.confirming_rule(left, number)),
        ];
        for (phase, rule) in phases {
            let screens = phase == Phase::Screening;
            generation.alpha = if screens { 0.0 } else { rule.alpha };
            let sweep = match self.run_phase(number, phase, &overlay, rule) {
                Err(error) if error.is(&codes::CHANGE_NOT_DELIVERED) => {
                    return refuse(generation, error.message);
                }
                Err(error) if is_caused_by_overlay(&error) => {
                    // The user's own mistake should not cost a generation.
                    if screens && self.initial_overlay_for(number).is_some() {
                        return Err(error.within("--initial-overlay"));
                    }
                    return refuse(generation, error.message);
                }
                sweep => sweep?,
            };
            let verdicts = verdict::of_sweep(&sweep.plan, &sweep.rows, &sweep.status)?;
            let summaries: Vec<&str> = verdicts.iter().map(|verdict| &*verdict.summary).collect();
            let stage =
                if screens { &mut generation.screening } else { &mut generation.confirmation };
            *stage = Some(summaries.join(" "));
            if OverallVerdict::of(&verdicts).decision != Decision::Promote {
                return Ok(generation);
            }
        }
        Ok(Generation { promoted: true, ..generation })
    }

    fn initial_overlay_for(&self, generation: u32) -> Option<&FileSet> {
        self.initial_overlay.as_ref().filter(|_| generation == 1)
    }

    fn propose(&self, number: u32, past: &[Generation]) -> Result<Proposal> {
        let (request, dir) = (self.request, self.generation_dir(number));
        if let Some(files) = self.initial_overlay_for(number).cloned() {
            // After a sweep has captured the overlay, later edits to the user's folder must be
            // ignored.
            let kept = is_sweep(&dir.join(SCREEN)).then(|| dir.join(OVERLAY));
            let files = kept
                .map_or(Ok(files), |kept| Overlay::read(&kept, &request.suite.settings.overlay))?;
            return Ok(Proposal {
                rationale: "Given by --initial-overlay.".into(),
                files: Ok(files),
            });
        }
        let mut files = brief::of_configuration(&self.configuration);
        match (layout::latest_screening(&self.request.out, number), &self.seed) {
            (None, Some(seed)) => seed.add_to(&mut files, &request.rule, &self.training)?,
            (screening, _) => {
                let sweep = screening.map_or_else(|| self.run_baseline(), Ok)?;
                let past_runs = PastRuns::of(
                    &Results::open(&sweep, self.reporter)?,
                    &request.rule,
                    &self.training,
                );
                past_runs.add_to(&mut files, &request.rule, &self.training)?;
            }
        }
        brief::add_earlier(&mut files, past, |number| self.generation_dir(number))?;
        request.notes.iter().for_each(|notes| brief::put(&mut files, "notes.txt", notes));

        self.reporter.status(format!("Generation {number}: asking for a proposal"));
        proposer::ask(request, &dir, &files, |suite, out| {
            self.budget.run(self.sweep_request(suite, out))
        })
    }

    /// Writes `history.md`, and returns it.
    pub(super) fn write_history(&self, past: &[Generation], ending: &str) -> Result<String> {
        let page = history::render(&self.plan, past, ending, self.budget.spent(None)?.usd());
        disk::write_atomically(&self.request.out.join("history.md"), page.as_bytes())?;
        Ok(page)
    }
}

/// Whether the overlay changes nothing, or holds the solution of every task that it would be tried
/// on.
fn is_caused_by_overlay(error: &Error) -> bool {
    error.is(&codes::OVERLAY_REFUSED) || error.is(&codes::TASK_LEAKED)
}
