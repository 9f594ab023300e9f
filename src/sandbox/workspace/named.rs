//! The workspace paths that a command spells out.

use globset::Glob;
use serde::{Deserialize, Serialize};

use crate::model::RelPath;
use crate::sandbox::WORKSPACE;

/// Each may hold wildcards.
#[derive(Default, Serialize, Deserialize)]
pub struct NamedPaths(Vec<RelPath>);

impl NamedPaths {
    /// A word counts if it has a `/` or a `.`. So `make build` does not name a folder.
    pub fn in_commands<'a>(commands: impl Iterator<Item = &'a String>) -> Self {
        let ends_word = |c: char| c.is_whitespace() || "\"'`;|&<>()=,".contains(c);
        let words = commands.flat_map(|command| command.split(ends_word));
        let paths = words.filter(|word| word.contains(['/', '.'])).filter_map(|word| {
            let inside = word.strip_prefix(WORKSPACE).and_then(|rest| rest.strip_prefix('/'));
            RelPath::new(inside.unwrap_or(word)).ok()
        });
        Self(paths.collect())
    }

    /// Whether `path` is named, leads to a named path, or lies in a named folder.
    pub(super) fn touch(&self, path: &RelPath) -> bool {
        self.0.iter().any(|named| {
            named.iter().zip(path.iter()).all(|(pattern, name)| {
                let glob =
                    || Glob::new(pattern.to_str().filter(|it| it.contains(['*', '?']))?).ok();
                pattern == name || glob().is_some_and(|it| it.compile_matcher().is_match(name))
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_names_its_files_and_the_folders_above_them() {
        let command = "make build && grep -q x './out/*.md' /workspace/site/ <run.log".to_owned();
        let named = NamedPaths::in_commands([&command].into_iter());
        let touches = |path| named.touch(&RelPath::literal(path));
        assert!(["out", "out/a.md", "site/a/b", "run.log"].into_iter().all(touches));
        assert!(!["build", "out/a.pdf", "a/run.log"].into_iter().any(touches));
    }
}
