//! `wfbench report`.

use std::collections::HashSet;
use std::path::PathBuf;

use crate::analysis::report::{self, Edition, Format};
use crate::analysis::verdict::{self, SweepInfo, Verdict};
use crate::model::row::Row;
use crate::model::rule::Rule;
use crate::model::{Exit, Reporter, Result};
use crate::results::Results;

/// Render a sweep's verdict and results
///
/// The command also works on a sweep that is still running.
///
/// A results file outside a sweep folder records no rule, so its verdict is labelled exploratory.
/// Each arm is compared with the arm named `baseline`. If there is none, the first arm takes its place.
/// The pairs of `run --compare` keep their own baselines.
#[derive(clap::Args)]
pub struct Args {
    /// A sweep folder, or a results.jsonl
    #[arg(value_name = "DIR")]
    path: PathBuf,

    /// What to write to standard output
    #[arg(long, default_value = "text")]
    format: FormatName,
    /// Leave out the hidden tests' output and the cause of each failure, which could quote a hidden test
    #[arg(long)]
    public: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FormatName {
    /// For a terminal
    Text,
    /// Markdown that fits a pull-request comment
    Md,
    /// One page with plots, transcripts and patches, which works offline
    Html,
    /// Every figure, for scripts
    Json,
    /// A test case for each cell, for CI viewers
    Junit,
}

impl From<FormatName> for Format {
    fn from(name: FormatName) -> Self {
        match name {
            FormatName::Text => Self::Text,
            FormatName::Md => Self::Md,
            FormatName::Html => Self::Html,
            FormatName::Json => Self::Json,
            FormatName::Junit => Self::Junit,
        }
    }
}

pub fn run(args: Args, reporter: &Reporter) -> Result<Exit> {
    let (mut results, format) = (Results::open(&args.path, reporter)?, args.format.into());
    if args.public {
        results.withhold_oracles();
    }
    let edition = if args.public { Edition::Public } else { Edition::Full };
    super::print(match results {
        Results::Sweep(sweep) => report::render(&sweep, edition, format)?,
        Results::Rows { rows, .. } => {
            report::render_rows(&rows, explore(&rows, reporter), edition, format)
        }
    })?;
    Ok(Exit::Done)
}

/// Rows that cannot be judged can still be tabulated.
fn explore(rows: &[Row], reporter: &Reporter) -> Vec<Verdict> {
    let mut seen = HashSet::new();
    let mut arms: Vec<&str> =
        rows.iter().map(|row| row.arm.as_str()).filter(|&arm| seen.insert(arm)).collect();
    arms.sort_by_key(|&arm| arm != "baseline");
    let review = rows.iter().any(|row| row.review_score.is_some());
    let rule = Rule::for_pairs(&arms, review).or_else(|| Rule::for_arms(&arms, review));
    let Some(rule) = rule else { return Vec::new() };
    verdict::judge(&rule, rows, SweepInfo::default()).unwrap_or_else(|error| {
        reporter.warn(format!("there is no verdict: {error}"));
        Vec::new()
    })
}
