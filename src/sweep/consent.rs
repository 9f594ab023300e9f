//! Keeps someone else's sweep folder from using this user's keys and machine unasked.
//!
//! A folder's author can write anything into the folder. So the digests of trusted sweeps are kept
//! outside, in the user's state folder.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::addresses;
use crate::agent;
use crate::gateway::dialect::{AddressOverride, KeySource};
use crate::model::cap::Cap;
use crate::model::plan::{Executor, Plan, Settings};
use crate::model::{Digest, Error, Reporter, Result, codes, shell_word, text};
use crate::results::sweep_dir::{self, StoredInputs};
use crate::sandbox::host::Network;
use crate::suite::{Arm, Grant, Judge, Program, Suite, Transport};
use crate::task::inputs::Inputs;
use crate::task::prepare::servers::may_fetch;

/// What the user agrees to, beyond the sweeps that they started or agreed to before.
#[derive(Clone, Copy)]
pub enum Consent<'a> {
    Nothing,
    /// Whatever this suite would do too. The user has named the suite on the command line.
    Like(&'a Suite),
    Everything,
}

pub(super) fn state_folder() -> Option<PathBuf> {
    let named = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from);
    let usual = || Some(std::env::home_dir()?.join(".local/state"));
    Some(named.filter(|path| path.is_absolute()).or_else(usual)?.join("wfbench"))
}

/// The empty file that says that the user trusts these inputs under this executor.
fn mark(inputs: Digest, executor: &Executor) -> Option<PathBuf> {
    let digest = Digest::of_json(&(inputs, srun_args(executor)));
    Some(state_folder()?.join("trusted").join(digest.to_string()))
}

/// Stands for the inputs of `plan`, as far as they do no more than `suite` does.
fn as_handed_over(plan: &Plan, suite: &Suite) -> Digest {
    Digest::of_json(&(plan.inputs_digest, acts(suite)))
}

fn srun_args(executor: &Executor) -> &[String] {
    match executor {
        Executor::Local => &[],
        Executor::Slurm { args } => args,
    }
}

fn is_trusted(plan: &Plan, executor: &Executor) -> bool {
    is_marked(plan.inputs_digest, executor)
}

fn is_marked(inputs: Digest, executor: &Executor) -> bool {
    mark(inputs, executor).is_some_and(|mark| mark.exists())
}

pub(super) fn trust(plan: &Plan, executor: &Executor) {
    write_marks(plan.inputs_digest, executor);
}

/// Trusts only what `suite` does. The user never saw the parts of the folder's own suite that a
/// hand-over replaced, so those parts still need consent.
pub(super) fn trust_as_handed_over(plan: &Plan, suite: &Suite, executor: &Executor) {
    write_marks(as_handed_over(plan, suite), executor);
}

/// If a mark cannot be written, the user only has to pass `--trust` later.
fn write_marks(inputs: Digest, executor: &Executor) {
    for mark in [executor, &Executor::Local].into_iter().filter_map(|it| mark(inputs, it)) {
        let _ = mark.parent().map(fs::create_dir_all);
        let _ = fs::write(mark, "");
    }
}

/// Trusts a sweep that was made from a trusted sweep.
pub(super) fn hand_down(from: &Plan, to: &Plan) {
    if is_trusted(from, &Executor::Local) {
        trust(to, &Executor::Local);
    }
}

/// Gives `suite` the addresses that the user's earlier sweep in `dir` took from the environment.
/// Otherwise a shell that lacks the variable would send the requests to the vendor.
pub fn keep_detours(dir: &Path, suite: &mut Suite) -> Result<()> {
    let plan = sweep_dir::read_plan(dir)?;
    if is_trusted(&plan, &Executor::Local) {
        let earlier = StoredInputs::read(dir, &plan)?;
        let Suite { settings, arms, .. } = earlier.suite;
        let judge = settings.judge.map(|judge| judge.provider);
        let providers = arms.into_iter().map(|arm| arm.provider).chain(judge);
        let detours = providers.flat_map(|provider| provider.detours);
        let detours = BTreeMap::from_iter(detours.filter(|(_, it)| it.address().is_some()));
        for provider in suite.providers_mut().filter(|provider| provider.base_url.is_none()) {
            provider.detours.extend(detours.clone());
        }
    }
    Ok(())
}

/// Gives a judge without an address the one that the sweep of `plan` sent its requests to. That
/// address may have come from a flag, and the same code must not go to the vendor now.
///
/// The address must have been given the same key before, and a stranger's is never followed.
pub(super) fn keep_judge_address(plan: &Plan, earlier: &Suite, judge: &mut Judge) {
    let now = judge.as_arm();
    let Some(vendor) = agent::dialect(&now).map(|dialect| dialect.vendor().name) else { return };
    let was = earlier.judge_in_use().map(Judge::as_arm).or_else(|| earlier.arms.first().cloned());
    let same_key = was.filter(|was| {
        (&was.provider.key, was.provider.auth) == (&now.provider.key, now.provider.auth)
            && agent::dialect(was).is_none_or(|dialect| dialect.vendor().name == vendor)
    });
    let address = same_key.and_then(|Arm { provider, .. }| {
        let followed = provider.detours.get(vendor).and_then(AddressOverride::address);
        provider.base_url.clone().or(followed.map(str::to_owned))
    });
    if now.provider.base_url.is_none() && is_trusted(plan, &Executor::Local) {
        let detour = address.map(|address| (vendor.to_owned(), AddressOverride::To(address)));
        judge.provider.detours.extend(detour);
    }
}

/// The folder's own settings that the user's flags have not replaced.
pub(super) struct Inherited {
    executor: Executor,
    /// A cap that leaves more to spend than the default does.
    lax_cap: Option<Cap>,
}

impl Inherited {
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
        if is_trusted(plan, executor) || is_marked(as_handed_over(plan, suite), executor) {
            return Ok(());
        }
        let mut acts = acts(suite);
        match self {
            // Whoever names the suite names the settings too.
            Self::Like(own) => acts = &acts - &self::acts(own),
            Self::Nothing | Self::Everything => acts.extend(inherited.acts()),
        }
        if let Self::Everything = self {
            acts.iter().for_each(|act| {
                reporter.status(format!("With your consent, this sweep will {act}"))
            });
            return Ok(());
        }
        if acts.is_empty() {
            return Ok(());
        }
        let listed: String = acts.iter().map(|act| format!("\n  - {act}")).collect();
        let message =
            format!("there is no record that you started {}, and it would:{listed}", dir.display());
        let own_provider = match acts.iter().any(|act| act.starts_with(SENDS)) {
            true => ". To use your own provider and key, give --base-url and --api-key-env",
            false => "",
        };
        let hint = format!("if you agree, run `wfbench resume {} --trust`", shell_word(dir));
        Err(Error::new(&codes::CONSENT_NEEDED, message).hint(hint + own_provider))
    }
}

/// The ways in which a suite reaches the host or lets a secret out. The suite's own text is quoted,
/// so that it cannot pass for a line that wfbench wrote.
fn acts(suite: &Suite) -> BTreeSet<String> {
    let mut acts = BTreeSet::new();
    acts.extend(suite.arms.iter().filter(|arm| arm.script.is_none()).filter_map(requests));
    let judge = suite.judge_in_use().filter(|judge| judge.script.is_none());
    acts.extend(judge.and_then(|it| requests(&it.as_arm())).map(|act| act + ", for the judge"));
    acts.extend(suite.arms.iter().flat_map(servers));
    acts.extend(suite.arms.iter().flat_map(fetches));
    let mounts = &suite.settings.sandbox.mounts;
    if !acts.is_empty() && !mounts.is_empty() {
        acts.insert(format!("show its sandboxes {mounts:?}"));
    }
    if !mounts.is_empty() || !Network::discover().secrets.is_empty() {
        let online = suite.tasks.iter().filter(|task| task.setup_network);
        let commands = online.flat_map(|task| {
            task.shared_setup.iter().map(|shared| &shared.command).chain(&task.setup)
        });
        acts.extend(commands.map(|command| {
            format!(
                "run {command:?} with the network, your registry settings and the mounts {mounts:?}"
            )
        }));
    }
    acts
}

/// The ways in which an arm's MCP servers reach the network, or take the user's variables.
fn servers(arm: &Arm) -> impl Iterator<Item = String> {
    let is_granted = |name: &str| arm.allow_mcp.contains_key(name);
    let online = arm.mcp.iter().filter(move |(name, server)| server.network || is_granted(name));
    let own = online.map(|(_, server)| {
        let variables = BTreeSet::from_iter(server.variables().map(|it| it.name));
        let (variables, mounts) = (Vec::from_iter(variables), &server.mounts);
        match &server.transport {
            Transport::Stdio(Program { command, args, .. }) => format!(
                "give the network to the MCP server {command:?} {args:?}, with the variables \
                 {variables:?} and the mounts {mounts:?}"
            ),
            Transport::Http(address) => {
                format!(
                    "reach the MCP server at {:?}, with the variables {variables:?}",
                    address.place()
                )
            }
        }
    });
    own.chain(arm.allow_mcp.iter().map(|(name, Grant { urls, network, variables })| {
        let reach = if *network { "the network".into() } else { format!("the addresses {urls:?}") };
        format!("allow the MCP server {name:?} {reach} and the variables {variables:?}")
    }))
}

/// The packages of the suite's own servers, whose code gets the network while they are installed.
/// Another server's package needs an entry in `allow_mcp` for that.
fn fetches(arm: &Arm) -> impl Iterator<Item = String> {
    arm.mcp.values().filter_map(|server| {
        let Program { command, args, .. } = server.program().filter(|it| may_fetch(&it.command))?;
        Some(format!(
            "fetch and install the MCP server {command:?} {args:?}, with the network and your \
             registry settings"
        ))
    })
}

const SENDS: &str = "send requests to";

/// Where an arm's requests go. `None` if the folder chose neither the address nor the key.
fn requests(arm: &Arm) -> Option<String> {
    let provider = &arm.provider;
    let key = match &provider.key {
        _ if provider.own.key => None,
        KeySource::Usual => None,
        KeySource::Env(name) => Some(format!("the key in your variable {name:?}")),
        KeySource::Command(command) => Some(format!("the key from the key_command {command:?}")),
    };
    let filled = provider.headers.iter().filter(|(_, value)| value.contains("${"));
    let headers: String =
        filled.map(|(name, value)| format!(" and the header {name:?}: {value:?}")).collect();
    let has_address = provider.addresses().is_some() && !provider.own.address;
    (key.is_some() || !headers.is_empty() || has_address).then(|| {
        let key = key.as_deref().unwrap_or("your API key");
        format!("{SENDS} {:?}, with {key}{headers}", addresses::describe(arm))
    })
}
