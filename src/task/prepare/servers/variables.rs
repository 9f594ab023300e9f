//! Fills in the `${NAME}` in a server's settings.

use std::collections::BTreeSet;

use crate::model::interpolate;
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

    fn value(&mut self, name: &str) -> Option<String> {
        if let Some(own) = self.own.get(name) {
            return Some(own.clone());
        }
        let outside = std::env::var(name).ok().filter(|_| self.permitted.contains(name));
        self.taken.extend(outside.clone().map(|value| (name.to_owned(), value)));
        outside.or_else(|| self.sandbox.get(name).cloned())
    }
}
