//! An arm whose agent is known to start, and whose requests have somewhere to go.

use std::time::Duration;

use super::Preparer;
use crate::agent::Agent;
use crate::gateway::Upstream;
use crate::model::fault::LocalErrors;
use crate::model::{Digest, Error, Name, Reporter, Result, codes};
use crate::sandbox::Mount;
use crate::sandbox::workspace::{Machine, SandboxEnv, Snapshot, Workspace};
use crate::suite::{AgentSpec, Arm, Suite, Task};
use crate::task::inputs::{ArmInputs, Inputs};

const VERSION_TIMEOUT: Duration = Duration::from_secs(120);

type FindProvider = fn(&Arm, &Agent) -> Result<Upstream>;

pub struct PreparedArm {
    pub inputs: ArmInputs,
    pub agent: Agent,
    pub agent_version: Option<String>,
    pub upstream: Upstream,
    /// Covers all that defines the arm except its configuration, which differs by task.
    pub digest: Digest,
}

impl PreparedArm {
    pub fn name(&self) -> &Name {
        self.inputs.name()
    }
}

impl Preparer<'_> {
    /// Reports the errors of all arms together.
    pub fn arms(&self, inputs: &Inputs) -> Result<Vec<PreparedArm>> {
        self.arms_with(inputs, |arm, agent| Upstream::provider(&arm.provider, agent.dialect(arm)))
    }

    /// For arms that are only rehearsed, and so need neither a key nor an address.
    pub fn arms_without_provider(&self, inputs: &Inputs) -> Result<Vec<PreparedArm>> {
        self.arms_with(inputs, |_, _| Ok(Upstream::improvised(|_| Default::default())))
    }

    fn arms_with(&self, inputs: &Inputs, provider: FindProvider) -> Result<Vec<PreparedArm>> {
        let scripted = inputs.arms.iter().filter(|arm| arm.script.is_some()).count();
        if (1..inputs.arms.len()).contains(&scripted) {
            let message =
                "some arms have a `script` and some a real model, so they cannot be compared";
            return Err(
                Error::new(&codes::BAD_ARGUMENT, message).hint("give every arm a script, or none")
            );
        }
        let env = &self.envs.around(&inputs.tasks[0].definition).sandbox_env;
        let (mut arms, mut errors) = (Vec::new(), Vec::<Error>::new());
        for arm in &inputs.arms {
            match self.arm(arm, &arms, env, provider).keep_local_error()? {
                Ok(arm) => arms.push(arm),
                Err(error) if errors.iter().any(|other| other.message == error.message) => {}
                Err(error) => errors.push(error),
            }
        }
        Error::all(errors).map(|()| arms)
    }

    /// An agent that one of the `earlier` arms has is not started again.
    fn arm(
        &self,
        inputs: &ArmInputs,
        earlier: &[PreparedArm],
        env: &SandboxEnv,
        provider: FindProvider,
    ) -> Result<PreparedArm> {
        let arm = &inputs.definition;
        let agent = Agent::locate(&arm.agent)?;
        agent.check(arm)?;
        for mount in agent.mounts() {
            self.envs.check_mount(&mount).map_err(|error| error.within(agent.name()))?;
        }
        let upstream = match arm.script.as_ref().zip(inputs.script.as_ref()) {
            Some((path, script)) => {
                Upstream::scripted(script).map_err(|error| error.within(path.display()))?
            }
            None => provider(arm, &agent)?,
        };
        let agent_version = match earlier.iter().find(|other| other.agent == agent) {
            Some(other) => other.agent_version.clone(),
            None => self.agent_version(&agent, env)?,
        };
        let digest = inputs.digest(agent_version.as_deref());
        Ok(PreparedArm { inputs: inputs.clone(), agent, agent_version, upstream, digest })
    }

    /// The version of an agent on this machine, for a stored `suite` that may be of another machine.
    /// If the suite's path to the agent is gone, the agent on PATH is asked.
    pub fn installed_version(spec: &AgentSpec, suite: &Suite) -> Result<Option<String>> {
        let agent = match spec {
            AgentSpec::Builtin => return Ok(Some(env!("CARGO_PKG_VERSION").into())),
            AgentSpec::Command(_) => return Ok(None),
            AgentSpec::Cli { name, path } => {
                let path = path.clone().filter(|path| path.exists());
                Agent::locate(&AgentSpec::Cli { name: *name, path })?
            }
        };
        // The tasks' repositories need not be here.
        let tasks = suite.tasks.first().map(|task| Task { repo: None, ..task.clone() });
        let mut suite = Suite {
            settings: suite.settings.clone(),
            arms: Vec::new(),
            tasks: Vec::from_iter(tasks),
        };
        suite.settings.sandbox.mounts.retain(|mount| mount.exists());
        let Some(task) = suite.tasks.first() else { return Ok(None) };
        let (machine, reporter) = (Machine::open(None)?, Reporter::silent());
        let preparer = Preparer::new(&machine, &suite, None, VERSION_TIMEOUT, &reporter)?;
        agent.mounts().iter().try_for_each(|mount| preparer.envs.check_mount(mount))?;
        preparer.agent_version(&agent, &preparer.envs.around(task).sandbox_env)
    }

    /// Asking for the version also proves that the agent starts in a sandbox.
    fn agent_version(&self, agent: &Agent, env: &SandboxEnv) -> Result<Option<String>> {
        let Some(argv) = agent.version_command() else { return Ok(None) };
        let empty = self.machine.cache.scratch().folder()?;
        let snapshot = Snapshot { root: empty.to_owned(), ..Snapshot::default() };
        let mut env =
            SandboxEnv { timeout: VERSION_TIMEOUT, limits: Default::default(), ..env.clone() };
        env.mounts.extend(agent.mounts().into_iter().map(Mount::same));
        let workspace = Workspace::new(self.machine, &env, &snapshot)?;
        let finished = workspace.run(&workspace.spec(&workspace.home()?, argv)?)?;
        if !finished.ending.is_success() {
            let command = format!("in the sandbox, {} --version", agent.name());
            return Err(Error::new(&codes::CANNOT_START, finished.describe(&command)));
        }
        Ok(agent.parse_version(&String::from_utf8_lossy(&finished.stdout)))
    }
}
