//! How the rest of the program tells the user things. Only `cli` writes to the terminal.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::row::Row;
use super::usage::Spend;

/// Something for the user to see.
pub enum Notice<'a> {
    /// What wfbench is doing now.
    Status(&'a str),
    /// A fact that could change how the results should be read.
    Warning(&'a str),
    /// Sent several times a second while cells run.
    Progress(Progress),
    CellFinished(&'a Row, Progress),
    /// No more cells will run.
    CellsEnded,
}

/// How far a sweep's cells have come.
#[derive(Clone, Copy)]
pub struct Progress {
    pub done: usize,
    pub total: usize,
    pub running: usize,
    pub spend: Spend,
    pub time_left: Option<Duration>,
}

/// Passes each notice on to be shown, and keeps the warnings for the sweep's reports.
#[derive(Clone)]
pub struct Reporter {
    show: Arc<dyn Fn(Notice) + Send + Sync>,
    warnings: Arc<Mutex<Warnings>>,
}

#[derive(Clone, Default)]
struct Warnings {
    in_order: Vec<String>,
    given: HashSet<String>,
}

impl Reporter {
    pub fn new(show: impl Fn(Notice) + Send + Sync + 'static) -> Self {
        Self { show: Arc::new(show), warnings: Arc::default() }
    }

    /// Shows nothing.
    pub fn silent() -> Self {
        Self::new(|_| ())
    }

    /// A reporter for one sweep, which starts with the warnings so far. Its own warnings do not
    /// come back here, so each sweep of an evolution reports only what concerns that sweep.
    pub fn for_sweep(&self) -> Self {
        Self { show: Arc::clone(&self.show), warnings: Arc::new(Mutex::new(self.lock().clone())) }
    }

    pub fn notify(&self, notice: Notice) {
        if let Notice::Warning(text) = notice {
            let mut warnings = self.lock();
            if !warnings.given.insert(text.to_owned()) {
                return;
            }
            warnings.in_order.push(text.to_owned());
        }
        (self.show)(notice);
    }

    pub fn status(&self, text: impl AsRef<str>) {
        self.notify(Notice::Status(text.as_ref()));
    }

    pub fn warn(&self, text: impl AsRef<str>) {
        self.notify(Notice::Warning(text.as_ref()));
    }

    /// Each warning once, oldest first, without the first `count`.
    pub fn warnings_after(&self, count: usize) -> Vec<String> {
        self.lock().in_order.get(count..).unwrap_or_default().to_vec()
    }

    fn lock(&self) -> MutexGuard<'_, Warnings> {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_has_the_commands_warnings_and_its_own_but_not_another_sweeps() {
        let command = Reporter::silent();
        command.warn("suite");
        let [first, second] = [(); 2].map(|()| command.for_sweep());
        for text in ["first", "suite", "first"] {
            first.warn(text);
        }
        assert_eq!(first.warnings_after(0), ["suite", "first"]);
        assert_eq!(second.warnings_after(0), ["suite"]);
    }
}
