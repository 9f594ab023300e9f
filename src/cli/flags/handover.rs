//! The flags that fit a stored sweep to this user's machine and provider.

use std::path::PathBuf;

use crate::sweep::{Handover, Places, Providers};

#[derive(Clone, clap::Args)]
#[group(skip)]
pub struct HandoverFlags {
    #[command(flatten)]
    places: PlaceFlags,
    /// Where model requests go now. WHO is an arm, an agent or `judge`. The default is all of them
    #[arg(long, value_name = "[WHO=]URL", help_heading = HEADING)]
    base_url: Vec<String>,
    /// The variable that holds your key, in the place of the sweep's own variable or key_command
    #[arg(long, value_name = "[WHO=]NAME", help_heading = HEADING)]
    api_key_env: Vec<String>,
    /// A shell command that prints your key, in the place of the sweep's own variable or key_command
    #[arg(long, value_name = "[WHO=]COMMAND", help_heading = HEADING)]
    key_command: Vec<String>,
    /// How your provider takes the key: `key`, `bearer` or `none`
    #[arg(long, value_name = "[WHO=]HOW", help_heading = HEADING)]
    auth: Vec<String>,
}

#[derive(Clone, clap::Args)]
#[group(skip)]
pub struct PlaceFlags {
    /// Your clone of the tasks' repository. Repeat the flag for a suite with several repositories
    #[arg(long, value_name = "PATH", help_heading = HEADING)]
    repo: Vec<PathBuf>,
    /// A mount, an agent or the suite file that was at OLD, or under it, is now at NEW
    #[arg(long, value_name = "OLD=NEW", value_parser = moved, help_heading = HEADING)]
    path: Vec<(PathBuf, PathBuf)>,
}

const HEADING: &str = "On another machine or provider";

impl From<PlaceFlags> for Places {
    fn from(PlaceFlags { repo, path }: PlaceFlags) -> Self {
        let absolute = |path: PathBuf| std::path::absolute(&path).unwrap_or(path);
        Self {
            repos: repo.into_iter().map(absolute).collect(),
            moves: path.into_iter().map(|(old, new)| (old, absolute(new))).collect(),
        }
    }
}

impl From<HandoverFlags> for Handover {
    fn from(flags: HandoverFlags) -> Self {
        let HandoverFlags { places, base_url, api_key_env, key_command, auth } = flags;
        let providers = Providers { base_url, api_key_env, key_command, auth };
        Self { places: places.into(), providers }
    }
}

fn moved(text: &str) -> Result<(PathBuf, PathBuf), &'static str> {
    let paths = text.split_once('=').filter(|(old, new)| old.starts_with('/') && !new.is_empty());
    let (old, new) =
        paths.ok_or("give the old absolute path and the new one, as /old/sdk=/new/sdk")?;
    // A shell does not expand a `~` that follows `=`.
    let at_home = new.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    Ok((old.into(), at_home.unwrap_or_else(|| new.into())))
}
