//! Reads a command such as `npx -y PACKAGE` or `uvx PACKAGE`: what it would install, and what it
//! would then run.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use crate::model::pattern;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Installer {
    Npm,
    Uv,
}

/// What to install. Two commands with the same order share their files.
#[derive(Debug, PartialEq, Serialize)]
pub struct Order {
    pub installer: Installer,
    /// The flags that choose a registry, an interpreter or more packages.
    pub flags: Vec<String>,
    /// Never empty.
    pub packages: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub struct PackageCommand {
    pub order: Order,
    /// `None` leaves the choice to the package.
    pub program: Option<String>,
    pub args: Vec<String>,
}

/// The flags that take a value.
#[rustfmt::skip]
const NPX_VALUES: &[&str] = &["-p", "--package", "--registry", "--loglevel", "--cache"];
#[rustfmt::skip]
const UVX_VALUES: &[&str] = &[
    "--from", "--with", "-w", "--python", "-p", "--index", "--default-index", "--index-url", "-i",
    "--extra-index-url", "--find-links", "-f", "--prerelease", "--index-strategy", "--resolution",
    "--exclude-newer", "--python-preference", "--refresh-package", "--reinstall-package", "--color",
    "--upgrade-package", "-P", "--link-mode", "--cache-dir", "--directory",
];
/// These ask for something that no fetched copy would give, or for no download at all.
#[rustfmt::skip]
const OWN_WAY: &[&str] = &[
    "-c", "--call", "--no", "--no-install", "--offline", "--prefix", "--workspace", "--directory",
    "--env-file",
];
/// This is passed on only as it stands here, with no value.
pub const NO_SCRIPTS: &str = "--ignore-scripts";
/// The flags that name a registry.
#[rustfmt::skip]
const SOURCES: &[&str] = &[
    "--registry", "--index", "--default-index", "--index-url", "-i", "--extra-index-url", "--find-links", "-f",
];
/// The flags whose value may be a package's address, or the path of a program.
const NAMING: &[&str] = &["--with", "-w", "--python", "-p"];
/// The other flags that are passed on. Any flag beyond these might undo `--ignore-scripts` or `--no-build`.
#[rustfmt::skip]
const CHOICES: &[&str] = &[
    "--prerelease", "--index-strategy", "--resolution", "--exclude-newer",
    "--python-preference", "--managed-python", "--no-managed-python", "--native-tls", "--system-certs",
    "--legacy-peer-deps",
];
/// These mean nothing to the installer, or would undo its settings.
#[rustfmt::skip]
const DROPPED: &[&str] = &[
    "-y", "--yes", "-q", "--quiet", "-s", "--silent", "--isolated", "--cache", "--cache-dir", "--link-mode",
    "-v", "--verbose", "--loglevel", "--color", "--no-progress", "--no-update-notifier", "--no-fund", "--no-audit",
    "--prefer-online", "--prefer-offline", "--ignore-existing", "-n", "--no-cache", "--refresh", "--refresh-package",
    "--reinstall", "--reinstall-package", "-U", "--upgrade", "-P", "--upgrade-package", "--compile-bytecode",
];

/// Whether a command that starts with this word, as it is written, could be a `PackageCommand`.
pub fn may_fetch(program: &str) -> bool {
    let is_named = |name: &&str| Path::new(program).ends_with(name);
    program.contains("${") || ["npx", "npm", "uvx", "uv"].iter().any(is_named)
}

impl PackageCommand {
    /// `None` for any other command, which is then run as it is written.
    pub fn parse(argv: &[String]) -> Option<Self> {
        let words = Vec::from_iter(argv.iter().map(String::as_str));
        let (first, rest) = words.split_first()?;
        let (installer, rest) = match (Path::new(first).file_name()?.to_str()?, rest) {
            ("npx", rest) | ("npm", ["exec" | "x", rest @ ..]) => (Installer::Npm, rest),
            ("uvx", rest) | ("uv", ["tool", "run", rest @ ..]) => (Installer::Uv, rest),
            _ => return None,
        };
        let (takes_value, names_package): (_, &[&str]) = match installer {
            Installer::Npm => (NPX_VALUES, &["-p", "--package"]),
            Installer::Uv => (UVX_VALUES, &["--from"]),
        };
        let (mut flags, mut packages, mut rest) = (Vec::new(), Vec::new(), rest.iter().copied());
        let target = loop {
            let word = rest.next()?;
            let (flag, value) = match word.split_once('=') {
                _ if word == "--" => break rest.next()?,
                _ if !word.starts_with('-') => break word,
                Some((flag, value)) => (flag, Some(value)),
                None if takes_value.contains(&word) => (word, Some(rest.next()?)),
                None => (word, None),
            };
            if OWN_WAY.contains(&flag) {
                return None;
            } else if names_package.contains(&flag) {
                packages.push(value?.to_owned());
            } else if !DROPPED.contains(&flag) {
                flags.push(value.map_or(flag.to_owned(), |value| format!("{flag}={value}")));
            }
        };
        let program = match installer {
            Installer::Npm => (!packages.is_empty()).then_some(target),
            Installer::Uv => target.split(|c| "@=<>~![; ".contains(c)).next(),
        };
        if packages.is_empty() {
            packages.push(target.to_owned());
        }
        let mut args = Vec::from_iter(rest.map(String::from));
        // npm, unlike npx, takes the first `--` for itself.
        if let Some(at) = args.iter().position(|it| it == "--").filter(|_| first.ends_with("npm")) {
            args.remove(at);
        }
        let order = Order { installer, flags, packages };
        Some(Self { order, program: program.map(String::from), args })
    }
}

/// Whether the word is only a name and a version, and so no address and no path.
fn is_plain(word: &str) -> bool {
    static PLAIN: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(@[\w.-]+/)?\w[\w.,*+^~<>=!|\[\] -]*(@[\w*^~<>=][^/:@]*)?$"));
    PLAIN.is_match(word)
}

/// Whether the word is the address of a finished package.
fn is_archive(word: &str) -> bool {
    static ARCHIVE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^https?://[^?#\s]+\.(tgz|whl)(\?[^#\s]*)?$"));
    ARCHIVE.is_match(word)
}

impl Order {
    pub fn words(&self) -> impl Iterator<Item = &String> {
        self.flags.iter().chain(&self.packages)
    }

    pub fn map(&self, change: impl Fn(&str) -> String) -> Self {
        let all = |words: &[String]| Vec::from_iter(words.iter().map(|it| change(it)));
        Self { installer: self.installer, flags: all(&self.flags), packages: all(&self.packages) }
    }

    pub fn unknown_flag(&self) -> Option<&str> {
        let flags = self.flags.iter().filter(|flag| *flag != NO_SCRIPTS);
        let mut names = flags.filter_map(|flag| flag.split('=').next());
        // To npm, the short flags mean other things.
        names.find(|name| {
            ![SOURCES, NAMING, CHOICES].iter().any(|known| known.contains(name))
                || self.installer == Installer::Npm && !name.starts_with("--")
        })
    }

    /// The addresses and the paths from which something would come, besides the user's registry.
    pub fn other_sources(&self) -> Vec<&str> {
        let mut sources = self.values(SOURCES);
        sources.extend(self.outside_registries());
        sources
    }

    /// Whether no flag can keep the installer from running code, as for a git repository or a folder.
    pub fn must_be_built(&self) -> bool {
        !self.outside_registries().into_iter().all(is_archive)
    }

    fn outside_registries(&self) -> Vec<&str> {
        let wanted = self.packages.iter().map(String::as_str).chain(self.values(NAMING));
        wanted.filter(|it| !is_plain(it)).collect()
    }

    fn values(&self, names: &[&str]) -> Vec<&str> {
        let pairs = self.flags.iter().filter_map(|flag| flag.split_once('='));
        pairs.filter(|(name, _)| names.contains(name)).map(|(_, value)| value).collect()
    }

    /// Whether a package is a folder or a file under `root`, which is the current folder.
    pub fn is_local_to(&self, root: &str) -> bool {
        let mut paths = self.packages.iter().map(|it| it.trim_start_matches("file:"));
        paths.any(|path| path.starts_with('.') || Path::new(path).starts_with(root))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The flags, the packages, the program and its arguments.
    fn parts(line: &str) -> Option<String> {
        let PackageCommand { order, program, args } =
            PackageCommand::parse(&shlex::split(line).unwrap())?;
        let parts = [order.flags, order.packages, Vec::from_iter(program), args];
        Some(parts.map(|words| words.join(" ")).join("|"))
    }

    #[test]
    fn the_installers_flags_end_where_the_servers_begin() {
        for (line, expected) in [
            ("npx -y @a/b@latest --key K -p 1", "|@a/b@latest||--key K -p 1"),
            ("/usr/bin/npx --registry R -p a --package=b -- run -y", "--registry=R|a b|run|-y"),
            ("npm exec --yes a -- --port 1", "|a||--port 1"),
            ("uvx time-server@1.2 --from x", "|time-server@1.2|time-server|--from x"),
            ("uvx -p 3.12 --from git+https://h/r serve go", "-p=3.12|git+https://h/r|serve|go"),
            ("uv tool run --isolated --with b 'a[x]>=1'", "--with=b|a[x]>=1|a|"),
        ] {
            assert_eq!(parts(line).as_deref(), Some(expected), "{line}");
        }
    }

    #[test]
    fn only_a_name_and_a_version_come_from_the_users_registry() {
        for (line, sources, is_built) in [
            ("npx --ignore-scripts --prefer-online @a/b@latest", "", false),
            ("npx -p a@^1.2 -p b run", "", false),
            ("uvx -p 3.12 --with 'b<2,c' --from 'a[x]>=1' run", "", false),
            ("uvx --exclude-newer 2025-01-01T00:00:00Z a@1.2", "", false),
            ("npx --registry https://h a", "https://h", false),
            ("npx https://h/a.tgz?t=1", "https://h/a.tgz?t=1", false),
            ("npx owner/repo", "owner/repo", true),
            ("npx a@github:o/r", "a@github:o/r", true),
            ("npx a@..", "a@..", true),
            ("uvx --with git+https://h/r -p /kit/python a", "git+https://h/r /kit/python", true),
        ] {
            let order = PackageCommand::parse(&shlex::split(line).unwrap()).unwrap().order;
            assert_eq!(order.unknown_flag(), None, "{line}");
            assert_eq!(order.other_sources().join(" "), sources, "{line}");
            assert_eq!(order.must_be_built(), is_built, "{line}");
        }
    }

    #[test]
    fn any_other_command_is_left_as_it_is() {
        for line in ["node a.js", "npx", "npx -p", "npx --no-install a", "npx -c 'a b'", "uv run a"]
        {
            assert_eq!(parts(line), None, "{line}");
        }
    }
}
