//! A grading sandbox that a person works in.

use super::build::Bench;
use super::{Grader, HiddenFiles, ORACLE_ROOT};
use crate::model::{Changes, Result, variables};
use crate::sandbox::{Ending, Finished};
use crate::suite::Oracle;

/// A patched and built tree. Whatever is written to the tree is deleted on drop.
pub struct Visit<'a> {
    grader: Grader<'a>,
    bench: Bench<'a>,
    oracle_root: Option<String>,
    /// A person may want to see why the build failed, so the visit goes on.
    pub failed_build: Option<Finished>,
}

impl<'a> Grader<'a> {
    /// `hidden` are an oracle and its files, which are placed as they are for grading.
    pub fn visit(
        self,
        changes: &Changes,
        hidden: Option<(&Oracle, &Changes)>,
    ) -> Result<Visit<'a>> {
        let bench = self.bench(changes)?;
        let (built, oracle_root) = match hidden {
            Some((oracle, files)) => {
                let hidden = HiddenFiles::new(self.task, oracle, files)?;
                (self.build_for_oracle(&bench, oracle, &hidden)?.finished, Some(hidden.root))
            }
            None => (self.build(&bench)?, None),
        };
        let failed_build = built.filter(|built| !built.ending.is_success());
        Ok(Visit { grader: self, bench, oracle_root, failed_build })
    }
}

impl Visit<'_> {
    /// Runs `argv` on the user's own input and output, after the task's services have started.
    pub fn enter(
        &self,
        argv: Vec<String>,
        variables: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Ending> {
        let mut spec = self.bench.workspace.spec(&self.bench.home, argv)?;
        spec.job.services = self.grader.task.definition.services.clone();
        spec.job.env.extend(self.oracle_root.clone().map(|root| (ORACLE_ROOT.to_owned(), root)));
        spec.job.env.extend(variables);
        variables::add_predecessor_names(&mut spec.job.env);
        self.grader.machine.launcher.attach(spec)
    }
}
