//! Runs an evolution's sweeps from one shared budget of money and time.

use std::path::Path;
use std::time::Instant;

use crate::model::cap::Cap;
use crate::model::check::CheckResult;
use crate::model::plan::{Settings, SweepStatus};
use crate::model::row::Row;
use crate::model::rule::Metric;
use crate::model::usage::Spend;
use crate::model::{Error, Reporter, Result, cancel, codes};
use crate::results::evolution::{self, is_sweep};
use crate::results::sweep_dir::{History, Sweep};
use crate::sweep::{self, Consent, Ended, Handover, Request, StartError};
use crate::sys::disk;

pub struct Budget<'a> {
    /// The evolution's folder.
    dir: &'a Path,
    settings: &'a Settings,
    reporter: &'a Reporter,
    began: Instant,
}

fn stopped(why: impl Into<String>) -> Error {
    Error::new(&codes::EVOLUTION_STOPPED, why)
}

/// Whether the cell is missing, or the judge has yet to decide the check that is the gate's metric.
fn is_undecided(sweep: &Sweep, row: &Row) -> bool {
    let awaits =
        |name: &str| row.unjudged.is_some() && row.check(name) == Some(CheckResult::Unknown);
    let metric = sweep.plan.gate.as_ref().map(|rule| &rule.metric);
    row.is_missing() || matches!(metric, Some(Metric::Check(name)) if awaits(name))
}

impl<'a> Budget<'a> {
    pub fn new(dir: &'a Path, settings: &'a Settings, reporter: &'a Reporter) -> Self {
        Self { dir, settings, reporter, began: Instant::now() }
    }

    /// What the sweeps have paid according to their journals, including before a crash.
    pub fn spent(&self, except: Option<&Path>) -> Result<Spend> {
        let mut total = Spend::default();
        for sweep in evolution::sweeps(self.dir).filter(|sweep| Some(&**sweep) != except) {
            let spend = History::read(&sweep)?.spend;
            total.known_usd += spend.known_usd;
            total.unpriced += spend.unpriced;
            total.charged_usd += spend.charged_usd;
        }
        Ok(total)
    }

    /// Starts the sweep, resumes it, or reads it if it is finished. Fails if the sweep ends with
    /// missing cells.
    pub fn run(&self, mut request: Request) -> Result<Sweep> {
        cancel::check()?;
        let is_finished = |sweep: &Sweep| match sweep.status {
            SweepStatus::StoppedEarly { .. } => true,
            SweepStatus::Complete => !sweep.rows.iter().any(|row| is_undecided(sweep, row)),
            _ => false,
        };
        let begun = is_sweep(&request.out).then(|| Sweep::open(&request.out)).transpose()?;
        let Ended { sweep, stopped_by } = match begun {
            Some(sweep) if is_finished(&sweep) => return Ok(sweep),
            Some(_) => {
                let left = self.remaining_settings(&request.out)?;
                let change = |settings: &mut Settings| {
                    *settings = left;
                    Ok(())
                };
                let (consent, read_suite) =
                    (Consent::Like(&request.suite), |_: &_| Ok(request.suite.clone()));
                let handover = Handover::default();
                sweep::resume(&request.out, consent, &handover, change, &read_suite, self.reporter)?
            }
            None => {
                // A sweep that was killed before it had a plan has spent nothing.
                disk::remove(&request.out)?;
                request.settings = self.remaining_settings(&request.out)?;
                evolution::sweeps(self.dir)
                    .try_for_each(|it| sweep::keep_detours(&it, &mut request.suite))?;
                sweep::start(&request, self.reporter).map_err(StartError::into_error)?
            }
        };
        match stopped_by {
            Some(error) if error.is(&codes::SWEEP_BUDGET_SPENT) => {
                Err(self.remaining_settings(&sweep.dir).err().unwrap_or(error))
            }
            Some(error) => Err(error),
            None if is_finished(&sweep) => Ok(sweep),
            None => {
                let cause = sweep
                    .rows
                    .iter()
                    .filter(|row| is_undecided(&sweep, row))
                    .find_map(|row| row.unjudged.as_deref().or(row.error_detail.as_deref()));
                Err(stopped(format!(
                    "{} has missing cells: {}",
                    sweep.dir.display(),
                    cause.unwrap_or_default()
                )))
            }
        }
    }

    fn cap(&self) -> Result<Cap> {
        let unwatched =
            evolution::sweeps(self.dir).map(|sweep| Ok(History::read(&sweep)?.unwatched_usd));
        match self.settings.max_total_usd {
            Cap::Default(_) => unwatched.sum::<Result<f64>>().map(Cap::default_beyond),
            chosen => Ok(chosen),
        }
    }

    /// The settings for `sweep`, with each budget reduced by what the other sweeps used.
    fn remaining_settings(&self, sweep: &Path) -> Result<Settings> {
        let mut left = self.settings.clone();
        let cap = self.cap()?;
        let spent = self.spent(None)?.charged_usd;
        if let Some(usd) = cap.usd().filter(|usd| spent >= *usd) {
            let usd = (usd * 1e6).round() / 1e6;
            return Err(stopped(format!("the evolution has spent its --max-total-usd of {usd}"))
                .hint("to continue, pass a higher --max-total-usd, or `--max-total-usd none`"));
        }
        left.max_total_usd = cap.less(self.spent(Some(sweep))?.charged_usd);
        if let Some(seconds) = &mut left.max_runtime_seconds {
            let rest = seconds.checked_sub(self.began.elapsed().as_secs()).filter(|&rest| rest > 0);
            let why = || stopped(format!("the evolution has run for its limit of {seconds} s"));
            *seconds = rest.ok_or_else(why)?;
        }
        Ok(left)
    }
}
