//! Decides what a server's entry may have fetched, and makes its command run the fetched copy.

use serde_json::json;

use super::fetch::{self, Fetched, Fetcher};
use super::installed::read;
use super::package::{Installer, Order, PackageCommand};
use super::resolve::{Resolver, failed};
use super::variables::Variables;
use crate::agent::servers::Command;
use crate::model::redact::Redactor;
use crate::model::variable_secret::secrets_in_variable;
use crate::model::{Digest, RelPath, Result};
use crate::sandbox::{Mount, WORKSPACE};
use crate::suite::{Env, Grant};

impl Resolver<'_> {
    /// If the command would download its program, fetches that and makes the command run the copy.
    pub(super) fn fetch(
        &self,
        command: &mut Command,
        mounts: &[Mount],
        grant: &Grant,
        variables: &Variables,
    ) -> Result<Option<Fetched>> {
        let sandbox = variables.sandbox;
        let wanted =
            PackageCommand::parse(&command.argv).filter(|it| !self.is_at_hand(it, sandbox));
        let Some(PackageCommand { order, program, args }) = wanted else { return Ok(None) };
        if let Some(flag) = order.unknown_flag() {
            return Err(failed(format!("wfbench does not pass {flag:?} on to an installer"))
                .hint("remove the flag, or install the server in `setup` and run that copy"));
        }
        let mut secrets = Vec::from_iter(order.words().flat_map(|it| secrets_in_variable("", it)));
        secrets.extend(variables.secrets(&secrets));
        secrets.retain(|secret| order.words().any(|word| word.contains(secret.as_str())));
        let is_free = self.is_trusted || grant.network;
        if !is_free {
            let redactor = Redactor::new(secrets.iter().cloned());
            self.require_sources(&order, grant, |it| redactor.text(&variables.without_keys(it)))?;
        }

        let (preparer, task, inputs) = (self.preparer, self.task, &self.arm.inputs);
        let content = Digest::of_json(&(Digest::of_changes(&inputs.plugins), &inputs.programs));
        // The suite has named each source that must be built.
        let is_allowed = is_free || order.must_be_built();
        let fetcher = Fetcher { preparer, task, local: (mounts, content), secrets, is_allowed };
        let shown = order.map(|word| variables.without_keys(word));
        let fetched = fetcher.fetch(&order, &shown).map_err(|error| match is_allowed {
            true => error,
            false => error.hint(format!(
                "check that your registry has the package. If it needs the network to build or \
                 install itself, declare the server under the suite's `mcp`, or add `{}`",
                self.line(&Grant { network: true, ..grant.clone() })
            )),
        })?;

        let program = program.or_else(|| fetched.facts.usual_program.clone()).ok_or_else(|| {
            failed(format!(
                "{} does not say which of its programs to run",
                fetched.facts.package.release
            ))
            .hint("write `npx --package PACKAGE PROGRAM`")
        })?;
        let folder = fetch::place(fetched.key).join(&fetched.facts.programs).display().to_string();
        let path = command.env.get("PATH").or(sandbox.get("PATH")).cloned().unwrap_or_default();
        command.env.insert("PATH".into(), format!("{folder}:{path}"));
        // The program may be another on PATH, as in `uvx --from PACKAGE python -m MODULE`.
        command.argv = ["/usr/bin/env".into(), program].into_iter().chain(args).collect();
        Ok(Some(fetched))
    }

    /// Any source but the user's own registry could serve a task's fix, or lie in a private network.
    fn require_sources(
        &self,
        order: &Order,
        grant: &Grant,
        shown: impl Fn(&str) -> String,
    ) -> Result<()> {
        let sources = order.other_sources().into_iter().map(shown);
        let unnamed = Vec::from_iter(sources.filter(|it| !grant.urls.contains(it)));
        let Some(first) = unnamed.first() else { return Ok(()) };
        let why = format!("it would be fetched from {}, which is not your registry", json!(first));
        let urls = [&grant.urls[..], &unnamed[..]].concat();
        Err(self.not_allowed(&why, &Grant { urls, ..grant.clone() }, &Redactor::default()))
    }

    /// Whether the command means the project itself, or a copy that `npx` would find installed.
    fn is_at_hand(&self, PackageCommand { order, .. }: &PackageCommand, sandbox: &Env) -> bool {
        let file = |path: String| self.root.resolve(&RelPath::new(path).ok()?);
        let has =
            |path| file(path).is_some_and(|path| matches!(self.root.find(&path), Ok(Some(_))));
        let own = read(self.root, &RelPath::literal("package.json"));
        let folders = sandbox.get("PATH").into_iter().flat_map(std::env::split_paths);
        let global = folders.into_iter().find(|folder| folder.join("npx").exists());
        let is_installed = |name: &String| {
            global.as_ref().is_some_and(|folder| folder.join(name).is_symlink())
                || has(format!("node_modules/{name}/package.json"))
                || has(format!("node_modules/.bin/{name}"))
                || own["bin"].get(name).is_some()
                || own["name"] == **name && own.get("bin").is_some()
        };
        order.is_local_to(WORKSPACE)
            || order.installer == Installer::Npm && order.packages.iter().all(is_installed)
    }
}
