//! Writes commands that work when they are pasted.

use std::path::Path;

use crate::model::shell_word;
use crate::model::trial::TypedCommand;
use crate::sys::disk::real_path;

#[derive(Clone, Copy)]
pub struct Shell<'a> {
    /// Where the command will be pasted. If that is not known, every path is absolute.
    pub cwd: Option<&'a Path>,
}

impl Shell<'_> {
    /// `path` is absolute, or relative to this process's working directory.
    pub fn path(self, path: &Path) -> String {
        let Some(cwd) = self.cwd else {
            return shell_word(&if path.is_absolute() { path.into() } else { real_path(path) });
        };
        match path.strip_prefix(cwd).unwrap_or(path) {
            path if path.as_os_str().is_empty() => ".".into(),
            path if path.to_string_lossy().starts_with('-') => {
                shell_word(&Path::new(".").join(path))
            }
            path => shell_word(path),
        }
    }

    /// `command` again. `more` gives further words, for the folder in which the command runs.
    pub fn again(self, command: &TypedCommand, more: impl FnOnce(Self) -> String) -> String {
        let words = words(command);
        if self.cwd == Some(&command.dir) {
            format!("wfbench{words}{}", more(self))
        } else {
            format!("cd {} && wfbench{words}{}", self.path(&command.dir), more(Self { cwd: None }))
        }
    }
}

/// Each has a space before it.
pub fn words(command: &TypedCommand) -> String {
    String::from_iter(command.args.iter().map(|word| format!(" {}", quoted(word))))
}

pub fn quoted(word: &str) -> String {
    shell_word(Path::new(word))
}
