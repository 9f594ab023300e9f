//! The command line as the user typed it, for a report to offer again.

use std::path::Path;

use crate::model::masking::without_secrets;
use crate::model::secret::{is_ordinary_word, is_plain_setting, secrets_in_command};
use crate::model::trial::TypedCommand;
use crate::model::variable_secret::secrets_in_address;

/// These flags belong to one sweep only, or hold a key. A lock would refuse an edited suite.
const NOT_REPEATED: [&str; 6] =
    ["--out", "--seed", "--reuse-results", "--pins", "--anthropic-api-key", "--openai-api-key"];

/// `None` if the command cannot be stored as text, or would not work without a secret.
pub fn command() -> Option<TypedCommand> {
    let dir = std::env::current_dir().ok().filter(|dir| dir.to_str().is_some())?;
    let (mut args, mut words) = (Vec::new(), std::env::args_os().skip(1));
    while let Some(word) = words.next() {
        let word = word.into_string().ok()?;
        match word.split_once('=') {
            Some((flag, _)) if NOT_REPEATED.contains(&flag) => {}
            None if NOT_REPEATED.contains(&&*word) => drop(words.next()),
            _ => args.push(word),
        }
    }
    (!holds_a_secret(&args)).then_some(TypedCommand { dir, args })
}

fn holds_a_secret(args: &[String]) -> bool {
    let settings = String::from_iter(args.iter().map(|word| format!("flag={word}\n"))).into_bytes();
    let key_commands = args.iter().enumerate().filter_map(|(at, word)| {
        match word.strip_prefix("--key-command")? {
            "" => args.get(at + 1).map(String::as_str),
            joined => joined.strip_prefix('='),
        }
    });
    let mut spelled_out = key_commands.flat_map(secrets_in_command);
    without_secrets(Path::new("settings"), &settings) != settings
        || args.iter().any(|word| !secrets_in_address(word).is_empty())
        || spelled_out.any(|it| !is_plain_setting(&it) && !is_ordinary_word(&it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_command_is_stored_only_if_it_spells_out_no_key() {
        for (line, is_secret) in [
            ("--key-command 'echo Zq8vLm3xT7pR2wK9nB4c'", true),
            ("'--key-command=judge=printf %s Zq8vLm3xT7pR2wK9nB4c'", true),
            ("--key-command 'echo $TEAM_KEY' --key-command 'codex=pass show llm'", false),
        ] {
            assert_eq!(holds_a_secret(&shlex::split(line).unwrap()), is_secret, "{line}");
        }
    }
}
