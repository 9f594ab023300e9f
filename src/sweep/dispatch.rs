//! Hands cells to workers, and decides when the sweep must stop.
//!
//! Workers only run attempts and journal them. The dispatcher makes every decision, on one thread.

use std::collections::{BTreeSet, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::delivery::Delivery;
use super::executor::Executor;
use super::judge::Judging;
use super::looks::Looks;
use super::pace::Pace;
use super::prepared::{CellGroup, PreparedSweep};
use super::workers::Workers;
use super::{Ended, close, estimate, live_page, schedule};
use crate::analysis::verdict::Outlook;
use crate::gateway::{Gateway, Prices};
use crate::model::plan::{Plan, Settings, SweepStatus};
use crate::model::reporter::{Notice, Progress};
use crate::model::row::{CellId, Row};
use crate::model::text::counted;
use crate::model::{Error, Reporter, Result, cancel, codes};
use crate::results::sweep_dir::{Record, Writer};

const TICK: Duration = Duration::from_millis(100);

/// A cell, as its group and its run.
type Cell<'a> = (&'a CellGroup, u32);

/// Runs the cells that have no result, and closes the sweep.
pub(super) fn run(
    sweep: &PreparedSweep,
    executor: &Executor,
    mut delivery: Delivery,
    plan: &Plan,
    writer: Writer,
    reporter: &Reporter,
) -> Result<Ended> {
    let writer = Arc::new(writer);
    let status = live_page::during(writer.dir(), || {
        run_cells(sweep, executor, &mut delivery, plan, &writer, reporter)
    });
    reporter.notify(Notice::CellsEnded);
    delivery.warnings().iter().for_each(|warning| reporter.warn(warning));
    let ended = close(&writer, status, reporter)?;
    estimate::remember_costs(&sweep.machine.cache, &sweep.inputs, &ended.sweep.rows);
    Ok(ended)
}

fn run_cells(
    sweep: &PreparedSweep,
    executor: &Executor,
    delivery: &mut Delivery,
    plan: &Plan,
    writer: &Arc<Writer>,
    reporter: &Reporter,
) -> Result<SweepStatus> {
    writer.record_warnings(reporter)?;
    sweep.index_builds().try_for_each(|build| writer.record(&Record::IndexBuilt(build)))?;
    let (settings, spent, has_missing) = writer.history(|history| {
        let has_missing =
            history.cells.values().any(|cell| cell.row.is_some_and(|row| row.missing));
        (history.settings.clone(), history.spend.charged_usd, has_missing)
    });
    if has_missing {
        writer.record(&Record::MissingReopened)?;
    }
    if writer.history(|history| history.cells.values().any(|cell| cell.awaits_judge())) {
        writer.record(&Record::UnjudgedReopened)?;
    }
    let prices = Prices::new(&sweep.inputs.settings.prices);
    let gateway = Gateway::start(prices, settings.max_total_usd.usd(), spent, reporter)?;
    sweep.arms.iter().for_each(|arm| gateway.add_secrets_of(&arm.upstream));
    let workers = Workers {
        machine: sweep.machine,
        plan,
        executor,
        tasks: &sweep.inputs.tasks,
        judging: Judging::of(&sweep.inputs, &gateway),
        gateway,
        writer: Arc::clone(writer),
        retries: settings.retries,
        suite_secrets: sweep.inputs.suite().secrets(),
        halt: Arc::default(),
    };

    let mut cells =
        schedule::order(plan.seed, sweep.tasks.iter().map(|it| &it.groups[..]), plan.runs);
    let looks = Looks::new(plan);
    cells.sort_by_key(|(group, run)| looks.step(&group.task, *run));
    let waiting = without_a_row(&cells, writer);
    announce(plan, waiting.len(), reporter);
    let mut dispatcher = Dispatcher {
        workers: &workers,
        settings,
        reporter,
        delivery,
        cells: &cells,
        waiting,
        running: Vec::new(),
        pace: writer.history(|history| Pace::new(history, plan.limits.max_budget_usd)),
        is_held_back: false,
        looks,
        finished: 0,
        began: Instant::now(),
        steps_done: 0,
        missing_streak: 0,
        judged_again: BTreeSet::new(),
        end: None,
    };
    writer.each_row(|row| dispatcher.note(row))?;
    dispatcher.run();
    let (end, restored) = (dispatcher.end, restore_unjudged(&workers, &cells));
    end.unwrap_or(Ok(SweepStatus::Complete)).and_then(|status| restored.map(|()| status))
}

/// Gives each cell that was waiting for the judge its row back, without asking the judge.
fn restore_unjudged(workers: &Workers, cells: &[Cell]) -> Result<()> {
    let Some(judging) = &workers.judging else { return Ok(()) };
    judging.stop(&Error::new(&codes::CANCELLED, "the sweep ended before the judge was asked"));
    let awaits_judge = |(group, run): &Cell| {
        workers.writer.history(|history| history.cell(&group.id(*run)).awaits_judge())
    };
    let mut left = without_a_row(cells, &workers.writer).into_iter().filter(awaits_judge);
    left.try_for_each(|(group, run)| workers.run_cell(group, run).map(drop))
}

fn without_a_row<'a>(cells: &[Cell<'a>], writer: &Writer) -> VecDeque<Cell<'a>> {
    writer.history(|history| {
        let has_no_row = |(group, run): &Cell| history.cell(&group.id(*run)).row.is_none();
        cells.iter().copied().filter(has_no_row).collect()
    })
}

fn announce(plan: &Plan, to_run: usize, reporter: &Reporter) {
    let (tasks, arms, runs) = (plan.tasks.len(), plan.arms.len(), plan.runs as usize);
    let cells = counted(tasks * arms * runs, "cell");
    reporter.status(format!(
        "Running {to_run} of {cells} (tasks × arms × runs: {tasks} × {arms} × {runs})"
    ));
    if let Some(rule) = plan.gate.as_ref().filter(|rule| !rule.exploratory) {
        reporter.status(Outlook::new(rule, tasks, plan.runs).detectable());
    }
}

struct Dispatcher<'a, 'd> {
    workers: &'a Workers<'a>,
    settings: Settings,
    reporter: &'a Reporter,
    delivery: &'a mut Delivery<'d>,
    /// All of the sweep's cells, in order.
    cells: &'a [Cell<'a>],
    waiting: VecDeque<Cell<'a>>,
    /// The step of each cell that is running.
    running: Vec<u32>,
    pace: Pace,
    /// Whether the cap has kept a worker idle.
    is_held_back: bool,
    looks: Looks<'a>,
    /// The cells that have finished since `began`.
    finished: usize,
    began: Instant,
    steps_done: u32,
    missing_streak: u32,
    /// The cells that were started only to be judged.
    judged_again: BTreeSet<CellId>,
    /// Once this is set, no more cells start.
    end: Option<Result<SweepStatus>>,
}

impl<'a> Dispatcher<'a, '_> {
    fn run(&mut self) {
        let (workers, (send, finished)) = (self.workers, mpsc::channel());
        std::thread::scope(|scope| {
            loop {
                self.watch();
                while let Some(cell @ (group, run)) = self.next() {
                    let send = send.clone();
                    scope.spawn(move || {
                        let row = catch_unwind(AssertUnwindSafe(|| workers.run_cell(group, run)));
                        let crash = "a worker crashed, which is a bug in wfbench";
                        let row = row.unwrap_or_else(|_| Err(Error::new(&codes::IO_FAILED, crash)));
                        send.send((cell, row)).is_ok()
                    });
                }
                if self.running.is_empty() {
                    break;
                }
                self.reporter.notify(Notice::Progress(self.progress()));
                if let Ok((cell, row)) = finished.recv_timeout(TICK) {
                    self.take(cell, row);
                }
            }
        });
    }

    fn progress(&self) -> Progress {
        let total = self.cells.len();
        let done = total - self.waiting.len() - self.running.len();
        let per_cell = (self.finished > 0 && done < total)
            .then(|| self.began.elapsed().div_f64(self.finished as f64));
        Progress {
            done,
            total,
            running: self.running.len(),
            spend: self.workers.writer.history(|history| history.spend),
            time_left: per_cell.map(|each| each.mul_f64((total - done) as f64)),
        }
    }

    fn stop(&mut self, error: Error) {
        // Ctrl-C outranks a stop that was only waiting for its last cells.
        if self.end.is_none() || error.is(&codes::CANCELLED) {
            self.end = Some(Err(error));
        }
    }

    /// Looks for the reasons to stop that no cell reports.
    fn watch(&mut self) {
        let (halt, elapsed) = (&self.workers.halt, self.began.elapsed().as_secs());
        if let Some(limit) = self.settings.max_runtime_seconds.filter(|limit| elapsed >= *limit) {
            let message = format!("the sweep has run for its --max-runtime-seconds of {limit}");
            halt.get_or_init(|| Error::new(&codes::SWEEP_BUDGET_SPENT, message));
        }
        let is_done = self.waiting.is_empty() && self.running.is_empty();
        if let Some(error) =
            cancel::check().err().or_else(|| halt.get().cloned()).filter(|_| !is_done)
        {
            self.stop(error);
        }
        // The running agents go on, since their work is saved for a later judge.
        if let Some(error) = self.workers.judging.as_ref().and_then(Judging::stopped) {
            self.stop(error.clone());
        }
        if let Err(error) = self.look() {
            self.stop(error);
        }
    }

    /// Applies the rules that wait for the end of a round, or for a look.
    fn look(&mut self) -> Result<()> {
        let next = self.waiting.front().map(|(group, run)| self.looks.step(&group.task, *run));
        let done = self.running.iter().copied().chain(next).min().unwrap_or(u32::MAX);
        if done <= self.steps_done || self.end.is_some() {
            return Ok(());
        }
        if done >= self.looks.first_round() {
            self.delivery.check_first_round()?;
        }
        if self.looks.may_retry(done) && self.is_worth_a_retry() {
            self.workers.writer.record(&Record::MissingReopened)?;
            self.looks.forget_missing();
            self.waiting = without_a_row(self.cells, &self.workers.writer);
            return Ok(());
        }
        self.steps_done = done;
        self.end = self.looks.take(done).map(Ok);
        Ok(())
    }

    /// Whether a cell is missing that another attempt could finish.
    fn is_worth_a_retry(&self) -> bool {
        let is_missing = |(group, run): &Cell| {
            let row = self.workers.writer.history(|history| history.cell(&group.id(*run)).row);
            group.stage().is_some() && row.is_some_and(|row| row.missing)
        };
        self.settings.retries > 0 && self.cells.iter().any(is_missing)
    }

    /// The next cell, if one may start now.
    fn next(&mut self) -> Option<Cell<'a>> {
        let &(group, run) = self.waiting.front().filter(|_| self.end.is_none())?;
        // A step waits for the steps before only while those could end the sweep.
        let (step, first) = (self.looks.step(&group.task, run), self.looks.first_round());
        let awaits_delivery =
            self.steps_done < first && step >= first && self.delivery.is_in_doubt();
        let must_wait = awaits_delivery || self.looks.holds_back(step);
        if self.running.len() >= self.settings.workers || must_wait {
            return None;
        }
        if let Some(error) = self.workers.gateway.out_of_money() {
            self.stop(error);
            return None;
        }
        if !self.workers.writer.history(|history| self.pace.try_start(history, group.id(run))) {
            if !std::mem::replace(&mut self.is_held_back, true) {
                self.reporter.status(
                    "Some workers wait, so that --max-total-usd covers each cell that starts",
                );
            }
            return None;
        }
        if self.workers.writer.history(|history| history.cell(&group.id(run)).awaits_judge()) {
            self.judged_again.insert(group.id(run));
        }
        self.waiting.pop_front();
        self.running.push(step);
        Some((group, run))
    }

    fn take(&mut self, (group, run): Cell, row: Result<Row>) {
        let step = self.looks.step(&group.task, run);
        if let Some(at) = self.running.iter().position(|running| *running == step) {
            self.running.swap_remove(at);
        }
        self.workers.writer.history(|history| self.pace.end(history, &group.id(run)));
        let row = match row
            .and_then(|row| self.workers.writer.record_warnings(self.reporter).map(|()| row))
        {
            Ok(row) => row,
            Err(error) => {
                self.workers.halt.get_or_init(|| error.clone());
                return self.stop(error);
            }
        };
        self.finished += 1;
        self.reporter.notify(Notice::CellFinished(&row, self.progress()));
        // A task that cannot be prepared says nothing about the provider or the machine. Nor does
        // a cell that goes missing at each look, or each time that it is judged.
        let is_lost_again = row.is_missing()
            && (self.looks.may_stop_early() && row.attempts > self.settings.retries + 1
                || self.judged_again.contains(&group.id(run)));
        if group.stage().is_some() && !is_lost_again {
            self.missing_streak = if row.is_missing() { self.missing_streak + 1 } else { 0 };
        }
        if (1..=self.missing_streak).contains(&self.settings.outage_streak) {
            let (streak, cause) =
                (self.missing_streak, row.error_detail.as_deref().unwrap_or_default());
            let message =
                format!("outage: {streak} cells in a row went missing; the last: {cause}");
            self.stop(Error::new(&codes::OUTAGE, message));
        }
        self.note(row);
    }

    /// Takes a row into account, whether this process ran its cell or an earlier one did.
    fn note(&mut self, row: Row) {
        self.delivery.note(&row);
        self.looks.note(row);
    }
}
