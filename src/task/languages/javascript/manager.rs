//! Which package manager a project uses, and which version of it.

use std::fmt;
use std::str::FromStr;

use super::workspace::Package;
use crate::suite::Env;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Npm,
    Pnpm,
    /// Yarn 1.
    Yarn,
    /// Yarn 2 and later.
    Berry,
}

/// Written as in `packageManager`, such as `pnpm@9.1.0`. npm is the machine's own.
#[derive(Clone, Debug, PartialEq)]
pub struct Manager {
    pub kind: Kind,
    pub version: String,
}

impl Kind {
    pub fn program(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pnpm => "pnpm",
            Self::Yarn | Self::Berry => "yarn",
        }
    }

    pub fn lock_files(self) -> &'static [&'static str] {
        match self {
            Self::Npm => &["package-lock.json", "npm-shrinkwrap.json"],
            Self::Pnpm => &["pnpm-lock.yaml"],
            Self::Yarn | Self::Berry => &["yarn.lock"],
        }
    }

    /// Keeps the manager from fetching anything when it only runs a script, and has it fill
    /// `node_modules`.
    pub fn env(self) -> Env {
        let variables: &[(&str, &str)] = match self {
            Self::Npm => &[],
            Self::Pnpm => &[("pnpm_config_verify_deps_before_run", "false")],
            Self::Yarn => &[("YARN_IGNORE_ENGINES", "true")],
            Self::Berry => &[("YARN_NODE_LINKER", "node-modules")],
        };
        variables.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect()
    }
}

impl Manager {
    pub const NPM: Self = Self { kind: Kind::Npm, version: String::new() };

    /// The manager that the root of a workspace names, or else the one that wrote its lock file.
    pub fn of(root: &Package) -> Self {
        let named = root.manifest["packageManager"].as_str().and_then(|it| it.parse().ok());
        let has_npm_lock = Kind::Npm.lock_files().iter().any(|name| root.folder.has(name));
        let (kind, version) = match ["pnpm-lock.yaml", "yarn.lock"].map(|it| root.folder.text(it)) {
            [Some(lock), _] => (Kind::Pnpm, pnpm_that_wrote(lock)),
            [None, Some(lock)] if lock.contains("\n__metadata:") => (Kind::Berry, "4"),
            [None, Some(_)] if !has_npm_lock => (Kind::Yarn, "1"),
            _ if root.folder.has("pnpm-workspace.yaml") => (Kind::Pnpm, "10"),
            _ => (Kind::Npm, ""),
        };
        named.unwrap_or(Self { kind, version: version.into() })
    }
}

fn pnpm_that_wrote(lock: &str) -> &'static str {
    let format = lock.lines().find_map(|line| line.strip_prefix("lockfileVersion:"));
    match format.unwrap_or_default().trim_matches([' ', '\'', '"']) {
        format if format.starts_with('5') => "7",
        format if format.starts_with('6') => "8",
        _ => "10",
    }
}

impl FromStr for Manager {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, version) = text.split_once('@').unwrap_or((text, ""));
        // A checksum may follow the version.
        let version = version.split('+').next().unwrap_or_default().to_owned();
        let is_version = version.starts_with(|c: char| c.is_ascii_digit())
            && version.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
        let kind = match name {
            "npm" => return Ok(Self::NPM),
            "pnpm" if is_version => Kind::Pnpm,
            "yarn" if is_version && version.split('.').next() == Some("1") => Kind::Yarn,
            "yarn" if is_version => Kind::Berry,
            _ => return Err("name npm, pnpm@VERSION or yarn@VERSION"),
        };
        Ok(Self { kind, version })
    }
}

impl fmt::Display for Manager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::Npm => f.write_str("npm"),
            kind => write!(f, "{}@{}", kind.program(), self.version),
        }
    }
}
