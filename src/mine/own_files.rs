//! A suite may be committed to the repository that it was mined from. Its files must then not
//! disturb the project's tools, or be taken for the project's code and tests.

use std::collections::BTreeSet;
use std::path::Path;

use crate::model::RelPath;

pub const SUITE_FILE: &str = "suite.yaml";
pub const JOURNAL: &str = "mining.jsonl";
pub const LISTING: &str = "dropped.txt";
pub const SOLUTIONS: &str = "solutions";
const ORACLES: &str = "oracles";

/// Ends the name of each stored test, so that no runner, compiler or linter picks that test up.
pub const HIDDEN_ENDING: &str = ".hidden";

/// For a folder of oracles or solutions. Without these, the project's own rules could keep a file
/// out of a commit, or change its line endings.
pub const GIT_RULES: [(&str, &str); 2] = [(".gitignore", "!*\n"), (".gitattributes", "* -text\n")];

/// The files and folders that belong to a suite, as far as `paths` show them.
pub fn of_suites<'a>(paths: impl Iterator<Item = &'a RelPath> + Clone) -> BTreeSet<RelPath> {
    let has_oracles =
        |folder: &Path| paths.clone().any(|path| path.starts_with(folder.join(ORACLES)));
    let folders = paths.clone().filter_map(|path| {
        let folder = path.parent()?;
        let is_suite = path.ends_with(SUITE_FILE) && has_oracles(folder);
        (is_suite || path.ends_with(JOURNAL)).then_some(folder)
    });
    let names = [SUITE_FILE, JOURNAL, LISTING, SOLUTIONS, ORACLES];
    let own = folders.flat_map(|folder| names.map(|name| RelPath::new(folder.join(name))));
    own.flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_suite_owns_is_set_aside() {
        let project = |paths: &[&'static str]| {
            let paths = Vec::from_iter(paths.iter().map(|path| RelPath::literal(path)));
            let own = of_suites(paths.iter());
            let others = paths.iter().filter(|path| !path.is_under_any(&own));
            others.map(RelPath::to_string).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(project(&["a.py", "mining.jsonl", "solutions/a.patch"]), "a.py");
        assert_eq!(project(&["b/suite.yaml", "b/oracles/a/tests/a.py", "b/a.py"]), "b/a.py");
        assert_eq!(project(&["suite.yaml", "solutions/a.py"]), "suite.yaml solutions/a.py");
    }
}
