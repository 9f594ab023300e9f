//! The sweeps that an evolution runs on its tasks: the baseline, screening and confirmation.

use std::path::PathBuf;

use super::plan::Phase;
use super::{Evolution, EvolutionRequest, layout, lessons};
use crate::model::Result;
use crate::model::rule::Rule;
use crate::results::evolution::{BASELINE, CONFIRM, SCREEN, is_sweep};
use crate::results::sweep_dir::Sweep;
use crate::suite::Suite;
use crate::sweep::Request;
use crate::task::inputs::Overlay;

impl Evolution<'_> {
    pub(super) fn run_baseline(&self) -> Result<PathBuf> {
        self.reporter
            .status("Running the incumbent on the training tasks, for the proposer to learn from");
        Ok(self.budget.run(self.on_tasks(Phase::Screening, self.request.out.join(BASELINE)))?.dir)
    }

    pub(super) fn run_phase(
        &self,
        number: u32,
        phase: Phase,
        overlay: &Overlay,
        rule: Rule,
    ) -> Result<Sweep> {
        let confirms = phase == Phase::Confirmation;
        let (name, doing) = match phase {
            Phase::Confirmation => (CONFIRM, "confirming on the held-out tasks"),
            Phase::Screening => (SCREEN, "screening on the training tasks"),
        };
        self.require_installable(overlay)?;
        self.reporter.status(format!("Generation {number}: {doing}"));
        let baseline = Some(self.request.out.join(BASELINE)).filter(|sweep| is_sweep(sweep));
        let evolved = lessons::of_evolution(&self.request.out)?;
        self.budget.run(Request {
            overlay: Some(overlay.clone()),
            trained_on: evolved.map(|it| it.trained_on).unwrap_or_default(),
            rule: Some(rule),
            // Screening promises no error rate, so it may reuse the incumbent's earlier cells.
            reuse: layout::latest_screening(&self.request.out, number)
                .or(baseline)
                .filter(|_| !confirms),
            ..self.on_tasks(phase, self.generation_dir(number).join(name))
        })
    }

    /// A request for a sweep of the tasks that `phase` uses.
    pub(super) fn on_tasks(&self, phase: Phase, out: PathBuf) -> Request {
        let (tasks, others) = match phase {
            Phase::Screening => (&self.training, &self.held_out),
            Phase::Confirmation => (&self.held_out, &self.training),
        };
        Request {
            others: [&others[..], &self.request.skipped].concat(),
            lock: Some(self.pins.clone()),
            ..self.sweep_request(Suite { tasks: tasks.clone(), ..self.request.suite.clone() }, out)
        }
    }

    pub(super) fn sweep_request(&self, suite: Suite, out: PathBuf) -> Request {
        let EvolutionRequest { limits, backend, check_delivery, .. } = *self.request;
        Request { limits, backend, check_delivery, ..Request::new(suite, out) }
    }
}
