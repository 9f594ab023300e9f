//! The command line as the user typed it, for a report to offer again.

use std::path::Path;

use crate::model::masking::without_secrets;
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
    let settings = String::from_iter(args.iter().map(|word| format!("flag={word}\n"))).into_bytes();
    let is_clean = without_secrets(Path::new("settings"), &settings) == settings
        && args.iter().all(|word| secrets_in_address(word).is_empty());
    is_clean.then_some(TypedCommand { dir, args })
}
