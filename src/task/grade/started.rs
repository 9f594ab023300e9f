//! Finds what a shell command starts, so that a tree can be searched for it.

use std::path::Path;

use crate::sandbox::WORKSPACE;

/// Words that stand before a program's name.
const LEAD_INS: [&str; 13] = [
    "!", "{", "if", "then", "elif", "else", "do", "while", "env", "exec", "time", "timeout", "nice",
];

#[derive(Debug)]
pub(super) struct Started<'a> {
    pub name: &'a str,
    pub kind: Kind<'a>,
    /// The part of the command that sets its folder and its variables. `None` if the command may
    /// build or install what it starts, or look for it in a place of its own.
    setting: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind<'a> {
    /// The shell looks for it on the `PATH`.
    Program,
    Module {
        python: &'a str,
    },
    File,
}

impl<'a> Started<'a> {
    pub fn all(command: &'a str) -> Vec<Self> {
        let parts = command.split([';', '&', '|', '(', ')', '\n']).map(str::trim);
        let (mut all, mut before) = (Vec::new(), String::new());
        let (mut may_install, mut may_build) = (false, false);
        for part in parts {
            let is_lead_in = |word: &&str| {
                word.contains('=')
                    || LEAD_INS.contains(word)
                    || word.starts_with(|c: char| c.is_ascii_digit())
            };
            let words = Vec::from_iter(part.split_whitespace());
            let (lead_in, words) =
                words.split_at(words.iter().copied().take_while(is_lead_in).count());
            for variable in lead_in.iter().filter(|word| word.contains("PATH=")) {
                before += &format!("export {variable}; ");
            }
            let mut found = match *words {
                [] | ["set", ..] => continue,
                ["cd" | "export", ..] => {
                    before += &format!("{}; ", words.join(" "));
                    continue;
                }
                [path, ..] if path.contains('/') => vec![(path, Kind::File)],
                [program, ..] => vec![(program, Kind::Program)],
            };
            found.extend(match *words {
                [python, "-m", module, ..] if python.contains("python") => {
                    module.split('.').next().map(|package| (package, Kind::Module { python }))
                }
                ["sh" | "bash" | "python" | "python3", file, ..] => Some((file, Kind::File)),
                _ => None,
            });
            // A part that was cut inside quotes cannot be run by itself.
            let is_whole = shlex::split(&before).is_some();
            for (name, kind) in found.into_iter().filter(|(name, _)| is_plain(name)) {
                let may_be_made = may_install || may_build && kind == Kind::File;
                let setting = (is_whole && !may_be_made).then(|| before.clone());
                all.push(Self { name, kind, setting });
            }
            may_install |= matches!(words[0], "." | "source") || words.contains(&"install");
            may_build = true;
        }
        all
    }

    /// Whether a message about `name` is about this. Python gives a file's whole path.
    pub fn is_called(&self, name: &str) -> bool {
        let path = self.name.trim_start_matches("./");
        name == self.name || self.kind == Kind::File && Path::new(name).ends_with(path)
    }

    /// A command that fails only if this is absent. With `or_addable`, it also succeeds if a patch
    /// could put this where the command looks.
    pub fn probe(&self, or_addable: bool) -> Option<String> {
        let name = self.name;
        let test = match self.kind {
            Kind::Program if or_addable => format!(
                "command -v {name} || case :$PATH: in *:{WORKSPACE}*|*:[!/]*) ;; *) false ;; esac"
            ),
            Kind::Program => format!("command -v {name}"),
            _ if or_addable => return None,
            Kind::Module { python } => {
                format!("! {python} -c 'import {name}' 2>&1 | grep \"No module named '{name}'\"")
            }
            Kind::File => format!("test -e {name}"),
        };
        Some(format!("{}{test}", self.setting.as_ref()?))
    }
}

fn is_plain(name: &str) -> bool {
    !name.starts_with('-') && name.chars().all(|c| c.is_alphanumeric() || "_./+-".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn probe(command: &str, name: &str) -> Option<String> {
        Started::all(command).iter().find(|it| it.is_called(name))?.probe(false)
    }

    #[test]
    fn a_probe_looks_where_the_command_does() {
        for (command, name, start) in [
            ("true && CI=1 timeout 9 jest -i", "jest", "command -v jest"),
            ("PATH=bin:$PATH jest", "jest", "export PATH=bin:$PATH; command -v jest"),
            ("cd a && python3 -m lint.cli", "lint", "cd a; ! python3 -c 'import lint'"),
            ("python3 a/b.py", "/workspace/a/b.py", "test -e a/b.py"),
        ] {
            assert!(probe(command, name).unwrap().starts_with(start), "{command}");
        }
    }

    #[test]
    fn nothing_is_probed_that_the_command_may_make_or_find_by_itself() {
        for command in ["npx jest", ". ./env.sh; jest", "npm install -g .; jest"] {
            assert_eq!(probe(command, "jest"), None, "{command}");
        }
        assert_eq!(probe("make; ./app", "./app"), None);
    }
}
