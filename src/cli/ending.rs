//! What `run`, `resume`, `regrade` and `demo` print when their sweep has ended.

use super::terminal::{print, print_error, print_line};
use crate::analysis::report::{self, Edition, Format, Remedy};
use crate::model::{Exit, Reporter, Result, shell_word};
use crate::sweep::Ended;

/// Prints a sweep's results and what to do next.
pub fn conclude(ended: &Ended, reporter: &Reporter) -> Result<Exit> {
    print(report::render(&ended.sweep, Edition::Full, Format::Text)?)?;
    let (dir, exit) = (shell_word(&ended.sweep.dir), ended.exit());
    ended.stopped_by.iter().for_each(print_error);
    if exit != Exit::Done {
        let resume = format!("To run the cells that have no result: wfbench resume {dir}");
        print_line(&match Remedy::of(&ended.sweep) {
            Remedy::Resume => resume,
            Remedy::RaiseCap => {
                format!("{resume} --max-total-usd USD, with a higher cap or `none`")
            }
            Remedy::RunAnew => "Correct the cause, then start a new sweep.".into(),
        });
    }
    let page = ended.sweep.dir.join(report::PAGE);
    reporter.status(format!("Transcripts and patches: {}", page.display()));
    Ok(exit)
}
