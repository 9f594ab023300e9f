//! What `run`, `resume`, `regrade` and `demo` print when their sweep has ended.

use super::terminal::{print, print_error, print_line};
use crate::analysis::report::{self, Step};
use crate::model::{Exit, Reporter, Result};
use crate::sweep::Ended;

/// Prints a sweep's results and what to do next.
pub fn conclude(ended: &Ended, reporter: &Reporter) -> Result<Exit> {
    let (text, remedies) = report::for_terminal(&ended.sweep)?;
    print(text)?;
    let exit = ended.exit();
    ended.stopped_by.iter().for_each(print_error);
    // The report says this too, but far above the end of the output.
    for Step { why, command, .. } in remedies.into_iter().filter(|_| exit != Exit::Done) {
        print_line(&why);
        command.iter().for_each(|command| print_line(&format!("  {command}")));
    }
    let page = ended.sweep.dir.join(report::PAGE);
    reporter.status(format!("Transcripts and patches: {}", page.display()));
    Ok(exit)
}
