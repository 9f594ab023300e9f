//! What the judge is shown, and what counts as its answer. `sweep::judge` does the asking.

mod question;
#[cfg(test)]
mod tests;
mod work;

use crate::model::Digest;
use crate::suite::{Judge, SuiteSettings, Task};
pub use question::{INSTRUCTIONS, Question};
pub use work::ShownWork;

/// Covers all that could change a verdict on the same work, but for the provider's address.
pub fn digest(judge: &Judge) -> Digest {
    let Judge {
        model,
        script,
        // A lock must hold on a machine that reaches the model by another way.
        provider: _,
        // These decide whether there is a verdict, and never which.
        max_input_bytes: _,
        examples: _,
    } = judge;
    let script = script.as_ref().map(|script| &script.text);
    Digest::of_json(&(model, script, question::wording()))
}

/// The judge's part of a task's binding. `None` for a task that asks no judge.
pub fn bound_by(settings: &SuiteSettings, task: &Task) -> Option<Digest> {
    settings.judge.as_ref().filter(|_| task.is_judged()).map(digest)
}
