//! Fills in the `${NAME}` in a server's settings.

use std::collections::BTreeSet;

use crate::model::interpolate;
use crate::model::secret::names_a_secret;
use crate::model::variable_secret::{is_generated, secrets_in_variable};
use crate::suite::Env;

/// The sources of values, in order.
pub struct Variables<'a> {
    /// What the agent would give this server, such as `CLAUDE_PLUGIN_ROOT`.
    pub own: Env,
    /// The variables of wfbench's own environment that the server may take.
    pub permitted: BTreeSet<&'a str>,
    /// The environment of the agent's sandbox.
    pub sandbox: &'a Env,
    /// The variables that were taken from wfbench's own environment.
    pub taken: Env,
    /// The variables that had neither a value nor a default. They stay as they are written.
    pub unset: BTreeSet<String>,
}

impl Variables<'_> {
    pub fn fill(&mut self, text: &str) -> String {
        interpolate::replace(text, &mut |reference| {
            let name = reference.has_braces.then_some(reference.name)?;
            let value = self.value(name).or(reference.default.map(String::from));
            self.unset.extend(value.is_none().then(|| name.to_owned()));
            value
        })
    }

    pub fn fill_all(&mut self, texts: &Env) -> Env {
        texts.iter().map(|(name, text)| (name.clone(), self.fill(text))).collect()
    }

    /// Whether only wfbench's own environment could give a value.
    pub fn is_outside(&self, name: &str) -> bool {
        !self.own.contains_key(name) && !self.sandbox.contains_key(name)
    }

    /// The secrets among what was taken. `in_entry` are those that the filled entry shows by their
    /// place, as after `--token`. Masking any other value, such as a region, would damage patches.
    pub fn secrets(&self, in_entry: &[String]) -> Vec<String> {
        let mut secrets = Vec::new();
        for (name, value) in self.taken.iter().filter(|(_, value)| !value.is_empty()) {
            secrets.extend(secrets_in_variable(name, value));
            if is_generated(value) || in_entry.iter().any(|it| it.contains(value.as_str())) {
                secrets.push(value.clone());
            }
        }
        secrets
    }

    /// Puts `${NAME}` back in the place of each key, so that a renewed key gives the same text.
    pub fn without_keys(&self, text: &str) -> String {
        let is_key = |(name, value): &(&String, &String)| {
            names_a_secret(name) && secrets_in_variable(name, value).contains(value)
        };
        let keys = self.taken.iter().filter(is_key);
        keys.fold(text.to_owned(), |text, (name, key)| text.replace(key, &format!("${{{name}}}")))
    }

    fn value(&mut self, name: &str) -> Option<String> {
        if let Some(own) = self.own.get(name) {
            return Some(own.clone());
        }
        let outside = std::env::var(name).ok().filter(|_| self.permitted.contains(name));
        self.taken.extend(outside.clone().map(|value| (name.to_owned(), value)));
        outside.or_else(|| self.sandbox.get(name).cloned())
    }
}
