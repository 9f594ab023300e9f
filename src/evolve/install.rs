//! Under `--apply`, refuses to pay for a proposal that could never be installed.

use super::plan::Phase;
use super::{Evolution, apply};
use crate::agent::Agent;
use crate::model::{Entry, Error, FileSet, RelPath, Result, codes};
use crate::results::evolution::Generation;
use crate::sweep::{self, Request};
use crate::task::inputs::Overlay;

impl Evolution<'_> {
    /// Tries a made-up proposal that edits all that the proposer is asked to edit.
    pub(super) fn require_installable_configuration(&self) -> Result<()> {
        if !self.request.installs || self.has_promoted()? {
            return Ok(());
        }
        let incumbent = &self.request.suite.arms[0];
        if incumbent.script.is_some() {
            let why = "--apply never installs what only the scripted model has tried";
            return Err(Error::new(&codes::EVOLUTION_REFUSED, why).hint("leave --apply out"));
        }
        let instructions = Agent::locate(&incumbent.agent)?.instruction_files().iter();
        let absent = instructions.map(|name| RelPath::literal(name));
        let absent = absent.filter(|path| !self.configuration.contains_key(path));
        let present = (self.configuration.iter())
            .filter(|(path, entry)| path.is_markdown() && matches!(entry, Entry::File { .. }));
        let paths = present.map(|(path, _)| path.clone()).chain(absent.take(1));
        let files: FileSet = paths.map(|path| (path, Entry::file("A proposal.\n"))).collect();
        self.require_installable(&Overlay {
            dir: self.request.out.clone(),
            files,
            candidates: self.request.candidates.clone(),
            written_from: Some(self.configuration.clone()),
        })
    }

    /// Makes the checks that `apply` will make of the repository after the confirmation.
    pub(super) fn require_installable(&self, overlay: &Overlay) -> Result<()> {
        if !self.request.installs || overlay.files.is_empty() {
            return Ok(());
        }
        let confirmation = Request {
            overlay: Some(overlay.clone()),
            ..self.on_tasks(Phase::Confirmation, self.request.out.clone())
        };
        let planned = sweep::planned_overlay(&confirmation, self.reporter)?;
        planned.iter().try_for_each(|planned| {
            apply::require_installable(&overlay.files, planned).map_err(|error| {
                let hint = error.hint.iter().map(|hint| format!("{hint}. Or leave --apply out"));
                let hint = String::from_iter(hint);
                error.within("--apply could not install a promoted proposal").hint(hint)
            })
        })
    }

    fn has_promoted(&self) -> Result<bool> {
        for number in 1..=self.plan.generations {
            if Generation::read(&self.generation_dir(number))?.is_some_and(|it| it.promoted) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
