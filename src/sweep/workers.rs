//! What a worker does with one cell: it makes attempts, and journals them.

use std::sync::{Arc, OnceLock};

use super::cell::Attempt;
use super::executor::Executor;
use super::judge::{Court, Judging};
use super::prepared::CellGroup;
use super::{addresses, record};
use crate::gateway::{Gateway, Ledger};
use crate::model::fault::LossCause;
use crate::model::plan::Plan;
use crate::model::row::{CellId, Row};
use crate::model::usage::Charge;
use crate::model::{Error, Result, cancel};
use crate::results::sweep_dir::{Record, Writer};
use crate::sandbox::workspace::Machine;
use crate::task::inputs::TaskInputs;

/// What the dispatcher and its worker threads share.
pub(super) struct Workers<'a> {
    pub machine: &'a Machine,
    pub plan: &'a Plan,
    pub executor: &'a Executor,
    /// In the plan's order.
    pub tasks: &'a [TaskInputs],
    /// `None` if no task has a judged check.
    pub judging: Option<Judging<'a>>,
    pub gateway: Gateway,
    pub writer: Arc<Writer>,
    /// Further attempts at a cell that was lost.
    pub retries: u32,
    /// The secrets that the suite spells out.
    pub suite_secrets: Vec<String>,
    /// Once this is set, running agents are stopped.
    pub halt: Arc<OnceLock<Error>>,
}

impl Workers<'_> {
    /// Runs a cell's agent, unless its work is saved already. Then has that work judged, and stores
    /// the row.
    pub fn run_cell(&self, group: &CellGroup, run: u32) -> Result<Row> {
        let (id, task, writer) = (group.id(run), &self.tasks[group.place], &self.writer);
        let saved = writer.unjudged_row(&id)?;
        let is_new = saved.is_none();
        let mut row = saved.map_or_else(|| self.run_agent(group, run), Ok)?;
        if let Some(judging) = self.judging.as_ref().filter(|_| Judging::is_needed_for(&row, task))
        {
            if is_new {
                writer.hold(&id, &row)?;
            }
            self.halt.get().into_iter().for_each(|error| judging.stop(error));
            let cell_cap_usd = self.plan.limits.max_budget_usd;
            let court = Court { gateway: &self.gateway, writer, cell_cap_usd };
            row = judging.judge(&court, &id, task, row)?;
        }
        writer.finish(&id, &row).map(|()| row)
    }

    /// Attempts a cell until it has a result or its retries are used up, and saves its files.
    fn run_agent(&self, group: &CellGroup, run: u32) -> Result<Row> {
        let (id, spec, mut retries) = (group.id(run), group.spec(run), self.retries);
        let state = || self.writer.history(|history| history.cell(&id));
        let (row, artifacts) = loop {
            self.writer.record(&Record::Started(id.clone()))?;
            let spent_before = state().spend;
            let Attempt { result, artifacts } = match &spec {
                Ok(spec) => self.executor.attempt(self, &group.arm.upstream, spec)?,
                Err(error) => Attempt::lost(LossCause::Machine.because(&error.message)),
            };
            match result {
                Ok(result) => {
                    let row =
                        Row { lost_cost_usd: spent_before.usd(), ..record::measured_row(result) };
                    break (row, artifacts);
                }
                Err(loss) if retries == 0 || spec.is_err() || loss.would_recur() => {
                    let row = Row { lost_cost_usd: state().spend.usd(), ..Row::default() };
                    break (record::missing_row(row, loss), artifacts);
                }
                Err(loss) => {
                    self.writer.record(&Record::Lost { cell: id.clone(), why: loss.detail })?
                }
            }
            retries -= 1;
            cancel::check()?;
            self.halt.get().cloned().map_or(Ok(()), Err)?;
        };
        let row = Row {
            attempts: state().attempts,
            preparation_failed: spec.is_err(),
            provider: Some(addresses::recorded(&group.arm.inputs.definition)),
            recorded_at: Some(jiff::Timestamp::now()),
            toolchains_digest: Some(group.toolchains),
            definition_digest: Some(group.definition),
            ..row
        };
        record::with_saved_files(
            &self.writer,
            self.plan,
            (&id, group.place, &group.arm.inputs),
            row,
            &artifacts,
        )
    }

    /// Journals the charges for the cell's requests.
    pub fn ledger(&self, cell: &CellId) -> Ledger {
        let (writer, cell) = (Arc::clone(&self.writer), cell.clone());
        Arc::new(move |charge| {
            let cell = cell.clone();
            writer.record(&match charge {
                Charge::Opened { ticket, request } => Record::Sending { cell, ticket, request },
                Charge::Paid { ticket, request } => {
                    Record::Paid { cell, ticket: Some(ticket), request }
                }
                Charge::Waived { ticket } => Record::Waived { ticket },
            })
        })
    }
}
