//! The values of a suite that should not be copied into a sweep folder.

use super::{Address, KeySource, McpServer, Suite};
use crate::model::secret::{is_ordinary_word, is_plain_setting, secrets_in_command};
use crate::model::variable_secret::secrets_in_variable;

impl Suite {
    /// Header values that are spelled out, the secrets in variables, and the
    /// keys in a `key_command` or an MCP server's arguments and address.
    pub fn secrets(&self) -> Vec<String> {
        let servers = || self.arms.iter().flat_map(|arm| arm.mcp.values());
        let programs = || servers().filter_map(McpServer::program);
        let variables = (self.arms.iter().map(|arm| &arm.env))
            .chain(programs().map(|program| &program.env))
            .chain(self.tasks.iter().map(|task| &task.env))
            .chain([&self.settings.sandbox.env])
            .flatten();
        let judge = self.settings.judge.iter().map(|judge| &judge.provider);
        let providers = self.arms.iter().map(|arm| &arm.provider).chain(judge);
        let headers = providers.clone().flat_map(|provider| &provider.headers);
        let in_variables = variables.flat_map(|(name, value)| secrets_in_variable(name, value));

        let key_commands = providers.filter_map(|provider| match &provider.key {
            KeySource::Command(command) => Some(command.clone()),
            KeySource::Usual | KeySource::Env(_) => None,
        });
        let commands = key_commands.chain(programs().map(|program| program.args.join(" ")));
        let spelled_out = commands.flat_map(|command| secrets_in_command(&command));
        let values = headers.map(|(_, value)| value.clone()).chain(in_variables).chain(spelled_out);
        let values =
            values.chain(servers().filter_map(McpServer::address).flat_map(Address::secrets));
        values.filter(|value| !is_plain_setting(value) && !is_ordinary_word(value)).collect()
    }
}
