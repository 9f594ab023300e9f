//! The flags that say how a sweep is carried out.

use super::dollars;
use crate::model::cap::Cap;
use crate::model::plan::{Executor, Settings};
use crate::model::{Error, Result, codes};

/// These are the only settings that `resume` may change.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Carrying it out")]
pub struct SettingsFlags {
    /// Cells to run at once [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    workers: Option<u16>,
    /// How often to try a cell again when the provider or the machine failed [default: 2]
    #[arg(long, value_name = "N")]
    retries: Option<u32>,
    /// Stop after this many cells in a row have no result. 0 means never [default: 5]
    #[arg(long, value_name = "N")]
    outage_streak: Option<u32>,
    /// Stop once the whole sweep has spent this much. `none` means never, and `resume` can go on
    /// [default: 100]
    #[arg(long, value_name = "USD", value_parser = cap)]
    max_total_usd: Option<Cap>,
    /// Stop once cells have run for this long. `resume` can go on
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..))]
    max_runtime_seconds: Option<u64>,
    /// Where cells run [default: local]
    #[arg(long, value_enum)]
    executor: Option<ExecutorName>,
    /// More arguments for each cell's `srun`, as one string
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true)]
    slurm_args: Option<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum ExecutorName {
    Local,
    Slurm,
}

impl SettingsFlags {
    /// Overrides the parts of `settings` that these flags set.
    pub fn apply(&self, settings: &mut Settings) -> Result<()> {
        settings.workers = self.workers.map_or(settings.workers, usize::from);
        settings.retries = self.retries.unwrap_or(settings.retries);
        settings.outage_streak = self.outage_streak.unwrap_or(settings.outage_streak);
        settings.max_total_usd = self.max_total_usd.unwrap_or(settings.max_total_usd);
        settings.max_runtime_seconds = self.max_runtime_seconds.or(settings.max_runtime_seconds);
        match (self.executor, &settings.executor) {
            (Some(ExecutorName::Local), _) => settings.executor = Executor::Local,
            (Some(ExecutorName::Slurm), Executor::Local) => {
                settings.executor = Executor::Slurm { args: Vec::new() }
            }
            _ => {}
        }
        let Some(line) = &self.slurm_args else { return Ok(()) };
        let bad = |why: &str| Error::new(&codes::BAD_ARGUMENT, format!("--slurm-args {why}"));
        let Executor::Slurm { args } = &mut settings.executor else {
            return Err(bad("needs --executor slurm"));
        };
        *args = shlex::split(line).ok_or_else(|| bad("has a quote that is not closed"))?;
        Ok(())
    }
}

pub(super) fn cap(text: &str) -> Result<Cap, &'static str> {
    match text {
        "none" => Ok(Cap::Off),
        _ => {
            dollars(text).map(Cap::Given).or(Err("give an amount above 0, such as 250, or `none`"))
        }
    }
}
