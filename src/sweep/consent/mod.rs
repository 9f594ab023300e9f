//! Keeps someone else's sweep folder from using this user's keys and machine unasked.

mod acts;
mod marks;

use std::collections::BTreeSet;
use std::path::Path;

use crate::model::cap::Cap;
use crate::model::plan::{Executor, Plan, Settings};
use crate::model::{Error, Reporter, Result, codes, shell_word, text};
use crate::suite::Suite;
use crate::task::inputs::Inputs;
use acts::SENDS;
pub(super) use marks::{hand_down, is_trusted, state_folder, trust, trust_as_handed_over};
use marks::{is_trusted_as_handed_over, srun_args};

/// What the user agrees to, beyond the sweeps that they started or agreed to before.
#[derive(Clone, Copy)]
pub enum Consent<'a> {
    Nothing,
    /// Whatever this suite would do too. The user has named the suite on the command line.
    Like(&'a Suite),
    Everything,
}

/// The folder's own settings that the user's flags have not replaced.
pub(super) struct Inherited {
    executor: Executor,
    /// A cap that leaves more to spend than the default does.
    lax_cap: Option<Cap>,
}

impl Inherited {
    /// For a command that takes over neither the folder's cap nor its executor.
    pub const NOTHING: Self = Self { executor: Executor::Local, lax_cap: None };

    pub fn of(stored: Settings, now: &Settings, spent_usd: f64) -> Self {
        let limit = |cap: Cap| cap.usd().unwrap_or(f64::INFINITY);
        let is_lax = |cap: &Cap| limit(*cap) > limit(Cap::default_beyond(spent_usd));
        let executor = Some(stored.executor).filter(|it| *it == now.executor);
        let cap = Some(stored.max_total_usd).filter(|it| *it == now.max_total_usd);
        Self { executor: executor.unwrap_or(Executor::Local), lax_cap: cap.filter(is_lax) }
    }

    fn acts(&self) -> impl Iterator<Item = String> {
        let args = Some(srun_args(&self.executor)).filter(|args| !args.is_empty());
        let spend = self.lax_cap.map(|cap| match cap.usd() {
            Some(usd) => format!("spend up to {}", text::usd(usd)),
            None => "spend with no cap".into(),
        });
        args.map(|args| format!("give srun the arguments {args:?}")).into_iter().chain(spend)
    }
}

impl Consent<'_> {
    /// Passes on the keys that the user's own command line gave, since no sweep folder stores them.
    pub(super) fn lend_keys(self, inputs: &mut Inputs) {
        if let Self::Like(own) = self {
            let judge = inputs.settings.judge.iter_mut().map(|judge| &mut judge.provider);
            let arms = inputs.arms.iter_mut().map(|arm| &mut arm.definition.provider);
            for provider in arms.chain(judge) {
                provider.given_keys = own.arms[0].provider.given_keys.clone();
            }
        }
    }

    /// Fails, and shows why, if the sweep in `dir` would do more than the user has agreed to.
    pub(super) fn covers(
        self,
        dir: &Path,
        plan: &Plan,
        suite: &Suite,
        inherited: &Inherited,
        reporter: &Reporter,
    ) -> Result<()> {
        let executor = &inherited.executor;
        if is_trusted(plan, executor) || is_trusted_as_handed_over(plan, suite, executor) {
            return Ok(());
        }
        let (acts, of_settings) = match self {
            // Whoever names the suite names the settings too.
            Self::Like(own) => (&acts::of(suite) - &acts::of(own), Vec::new()),
            Self::Nothing | Self::Everything => (acts::of(suite), inherited.acts().collect()),
        };
        let acts = BTreeSet::from_iter(acts.into_iter().map(|act| act.words).chain(of_settings));
        if let Self::Everything = self {
            acts.iter().for_each(|act| {
                reporter.status(format!("With your consent, this sweep will {act}"))
            });
            return Ok(());
        }
        if acts.is_empty() {
            return Ok(());
        }
        let listed: String = acts
            .iter()
            .map(|act| format!("\n  - {act}{}", acts::arms_behind(act, suite)))
            .collect();
        let message =
            format!("there is no record that you started {}, and it would:{listed}", dir.display());
        let own_provider = match acts.iter().any(|act| act.starts_with(SENDS)) {
            true => {
                ". To use your own provider and key, give --base-url and --api-key-env for each arm that is listed"
            }
            false => "",
        };
        let hint = format!("if you agree, run `wfbench resume {} --trust`", shell_word(dir));
        Err(Error::new(&codes::CONSENT_NEEDED, message).hint(hint + own_provider))
    }
}
