//! The values of a suite that should not be copied into a sweep folder.

use crate::suite::Suite;

impl Suite {
    /// Header values that are spelled out, and the values of variables with a secret's name.
    pub fn secrets(&self) -> Vec<String> {
        let servers = self.arms.iter().flat_map(|arm| arm.mcp.values()).map(|server| &server.env);
        let variables = self
            .arms
            .iter()
            .map(|arm| &arm.env)
            .chain(servers)
            .chain([&self.sandbox.env])
            .flatten();
        let is_secret = |name: &str| {
            ["KEY", "TOKEN", "SECRET", "PASSWORD", "CREDENTIAL"]
                .iter()
                .any(|word| name.to_uppercase().contains(word))
        };
        let headers = self.arms.iter().flat_map(|arm| &arm.provider.headers);
        let values =
            variables.filter(|(name, _)| is_secret(name)).chain(headers).map(|(_, value)| value);
        values.filter(|value| !value.contains("${")).cloned().collect()
    }
}
