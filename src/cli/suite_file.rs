//! Opens the file that `--tasks` names: a wfbench suite, or one of the predecessor's task files.

use std::path::Path;

use crate::model::{Reporter, Result};
use crate::predecessor::{self, Options};
use crate::suite::{Document, Overrides, Purpose, Selection, Suite};

pub fn for_sweep(
    path: &Path,
    overrides: &Overrides,
    options: &Options,
    reporter: &Reporter,
) -> Result<Selection> {
    open(path, overrides, Purpose::Sweep, options, reporter)
}

/// For a command that starts no agent, so an arm needs no model.
pub fn for_tasks(
    path: &Path,
    only: Vec<String>,
    include_expensive: bool,
    reporter: &Reporter,
) -> Result<Selection> {
    let overrides = Overrides { only, include_expensive, ..Overrides::default() };
    open(path, &overrides, Purpose::TasksOnly, &Options::default(), reporter)
}

/// The same with the expensive tasks too.
pub fn every_task(path: &Path, reporter: &Reporter) -> Result<Suite> {
    Ok(for_tasks(path, Vec::new(), true, reporter)?.suite)
}

fn open(
    path: &Path,
    overrides: &Overrides,
    purpose: Purpose,
    options: &Options,
    reporter: &Reporter,
) -> Result<Selection> {
    let document = Document::open(path)?;
    let selection = if predecessor::wrote(&document) {
        predecessor::read(&document, overrides, purpose, options, reporter)
    } else {
        Selection::read(&document, overrides, purpose, reporter).and_then(|mut selection| {
            options.apply_to_own_suite(&mut selection.suite, reporter).map(|()| selection)
        })
    };
    document.take_warnings().iter().for_each(|warning| reporter.warn(warning));
    selection
}
