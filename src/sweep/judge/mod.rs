//! Asks the suite's judge. This always happens in the sweep's own process, on work that is already
//! saved. So a cluster's node never needs the judge's key, and a judge that fails costs no agent run.
//!
//! A `case` is one check on one piece of work. `cells` judges a sweep's cells, and `trial` first
//! tries the judge on work whose result is known.

mod agreement;
mod case;
mod cells;
mod client;
mod consultation;
mod quote;
mod trial;
mod wire;

use crate::model::cap::Cap;
use crate::model::usage::PaidRequest;
use crate::model::{Error, Reporter, Result, cancel, codes};
use crate::results::sweep_dir::Sweep;
use crate::suite::Judge;
use crate::sys::cache::Cache;
use crate::task::inputs::Inputs;
pub use agreement::{Agreement, Finding};
pub use cells::{Court, Judging, with_results};
use client::JudgeClient;
pub use consultation::Consultation;
pub use quote::Quote;
pub use trial::{Memory, Trial};

/// `None` if no task would ask the judge.
pub fn in_use(inputs: &Inputs) -> Option<&Judge> {
    let is_asked = inputs.tasks.iter().any(|task| task.definition.is_judged());
    inputs.settings.judge.as_ref().filter(|_| is_asked)
}

/// Fails if a task needs the judge, and the judge has no key or no address.
pub fn require_ready(inputs: &Inputs) -> Result<()> {
    in_use(inputs).map_or(Ok(()), |judge| JudgeClient::new(judge).map(drop))
}

/// If the cells of `old` have checks to judge, gets the user's approval and tries the judge.
/// Returns what that trial paid.
pub fn before_regrade(
    inputs: &Inputs,
    old: &Sweep,
    cache: &Cache,
    (cap, workers): (Cap, usize),
    approve: &dyn Fn(&Quote, Cap) -> bool,
    reporter: &Reporter,
) -> Result<Vec<PaidRequest>> {
    let trial = Trial::of(inputs, cache, Memory::Use)?;
    let Some((judge, trial)) = in_use(inputs).zip(trial) else { return Ok(Vec::new()) };
    let mut quote = trial.quote();
    if cells::add_to_quote(&mut quote, judge, inputs, old) == 0 {
        return Ok(Vec::new());
    }
    require_ready(inputs)?;
    let refuse = |why: &str, hint: &str| {
        let message = format!("the saved cells have checks to judge, and {why}");
        Err(Error::new(&codes::SPEND_NOT_APPROVED, message).hint(hint))
    };
    if cap.is_reached_by(0.0) {
        return refuse("their sweep has spent its cap", "give the judge a --max-total-usd");
    }
    if !approve(&quote, cap) {
        cancel::check()?;
        return refuse("you have not agreed to pay for that", "pass --yes to agree");
    }
    trial.pass(cap, Vec::new(), workers, reporter)
}
