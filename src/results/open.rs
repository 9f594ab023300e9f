//! The one way to open whatever the user names: a sweep, an evolution, or a file of rows.

use std::path::{Path, PathBuf};

use super::evolution;
use super::rows_file::read_rows;
use super::sweep_dir::{Sweep, withhold_oracle};
use crate::model::format::{PLAN, RESULTS};
use crate::model::row::Row;
use crate::model::{Reporter, Result};

pub enum Results {
    Sweep(Box<Sweep>),
    /// Rows that have no plan. Their artifacts' paths start at `dir`.
    Rows {
        dir: PathBuf,
        rows: Vec<Row>,
    },
}

impl Results {
    /// Opening a sweep's own `results.jsonl` opens the whole folder. The plan there adds what the
    /// rows lack: the rule, the cells that did not run, and whether a real model took part.
    pub fn open(path: &Path, reporter: &Reporter) -> Result<Self> {
        let path = &*evolution::deciding_sweep(path, reporter)?;
        let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
        let (dir, file) = match path.is_dir() {
            true => (path, path.join(RESULTS)),
            false => (parent.unwrap_or(Path::new(".")), path.to_owned()),
        };
        let has_plan = file.ends_with(RESULTS) && dir.join(PLAN).exists();
        // For a folder with neither file, `Sweep::open` reports what is missing.
        if has_plan || (path.is_dir() && !file.exists()) {
            let sweep = Sweep::open(dir)?;
            if sweep.has_edited_results()? {
                reporter.warn(format!(
                    "{} was edited, so the rows are taken from the sweep's journal. To use the \
                     edited rows, copy the file out of the folder",
                    file.display()
                ));
            }
            Ok(Self::Sweep(Box::new(sweep)))
        } else {
            Ok(Self::Rows { dir: dir.to_owned(), rows: read_rows(&file, reporter)? })
        }
    }

    pub fn sweep(&self) -> Option<&Sweep> {
        match self {
            Self::Sweep(sweep) => Some(sweep),
            Self::Rows { .. } => None,
        }
    }

    pub fn dir(&self) -> &Path {
        match self {
            Self::Sweep(sweep) => &sweep.dir,
            Self::Rows { dir, .. } => dir,
        }
    }

    pub fn rows(&self) -> &[Row] {
        match self {
            Self::Sweep(sweep) => &sweep.rows,
            Self::Rows { rows, .. } => rows,
        }
    }

    /// Removes all text that a hidden test could have written.
    pub fn withhold_oracles(&mut self) {
        match self {
            Self::Sweep(sweep) => sweep.withhold_oracles(),
            Self::Rows { rows, .. } => rows.iter_mut().for_each(withhold_oracle),
        }
    }
}
