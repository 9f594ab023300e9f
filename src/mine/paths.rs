//! Tells from a path what part a file plays in a change.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet};

use crate::model::{Error, RelPath, Result, codes};
use crate::task::grade::test_paths;
use crate::task::inputs::configuration::is_configuration;

static CHANGELOGS: LazyLock<GlobSet> = LazyLock::new(|| {
    builtin_globs(&[
        "**/{change,changes,changelog,news,history,release-notes,release_notes,releases}.{md,rst,txt}",
        "**/{changes,changelog,news,history}",
        "**/{changelog.d,changelog,changes,.changeset,newsfragments}/*.{md,rst,txt}",
    ])
});

static PROSE: LazyLock<GlobSet> = LazyLock::new(|| {
    builtin_globs(&[
        "**/*.{md,mdx,rst,adoc}",
        "{doc,docs,examples,benches,benchmarks}/**",
        "**/{readme,license,licence,authors,contributors,notice}*",
    ])
});

/// Hidden files and folders at the top: CI, linters and editors.
static TOOLING: LazyLock<GlobSet> = LazyLock::new(|| builtin_globs(&[".*", ".*/**"]));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Code,
    Test,
    Changelog,
    /// The agent's configuration. Each arm brings its own, so a solution never includes it.
    Configuration,
    /// Documentation and tooling. A solution includes these, but they alone do not make a task.
    Other,
}

pub struct Roles {
    patterns: Vec<String>,
    tests: GlobSet,
    /// The files and folders of suites that the repository holds. They are no part of any change.
    pub suites: BTreeSet<RelPath>,
}

impl Roles {
    /// If any `test_paths` are given, they replace the usual places of tests.
    pub fn new(test_paths: &[String]) -> Result<Self> {
        let mut patterns: Vec<String> =
            test_paths.iter().flat_map(|glob| gitignore_style(glob)).collect();
        if patterns.is_empty() {
            patterns = test_paths::patterns().map(String::from).collect();
        }
        let tests = compile(&patterns, false).map_err(|error| {
            Error::new(&codes::BAD_ARGUMENT, format!("--test-paths: {error}"))
                .hint("write a glob such as 'tests/**' or '*_spec.rb'")
        })?;
        Ok(Self { patterns, tests, suites: BTreeSet::new() })
    }

    pub fn of(&self, path: &RelPath) -> Role {
        if self.tests.is_match(path) {
            Role::Test
        } else if is_configuration(path) {
            Role::Configuration
        } else if CHANGELOGS.is_match(path) {
            Role::Changelog
        } else if PROSE.is_match(path) || TOOLING.is_match(path) {
            Role::Other
        } else {
            Role::Code
        }
    }

    /// The test patterns that match any of `paths`.
    pub fn patterns_in_use<'a>(&self, paths: impl Iterator<Item = &'a RelPath>) -> Vec<String> {
        let mut used: Vec<usize> = paths.flat_map(|path| self.tests.matches(path)).collect();
        used.sort_unstable();
        used.dedup();
        used.into_iter().map(|at| self.patterns[at].clone()).collect()
    }
}

/// As in `.gitignore`, a pattern with no slash matches at any depth, and a folder stands for
/// everything in it.
fn gitignore_style(glob: &str) -> Vec<String> {
    let glob = glob.trim_start_matches("./").trim_end_matches('/');
    let glob = if glob.contains('/') { glob.to_owned() } else { format!("**/{glob}") };
    if glob.ends_with("**") { vec![glob] } else { vec![format!("{glob}/**"), glob] }
}

fn compile(patterns: &[impl AsRef<str>], any_case: bool) -> Result<GlobSet, globset::Error> {
    let mut set = GlobSet::builder();
    for pattern in patterns {
        let mut glob = GlobBuilder::new(pattern.as_ref());
        set.add(glob.literal_separator(true).case_insensitive(any_case).build()?);
    }
    set.build()
}

fn builtin_globs(patterns: &[&str]) -> GlobSet {
    compile(patterns, true).expect("the patterns in this file are valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn test_data_and_snapshots_count_as_tests() {
        let roles = Roles::new(&[]).unwrap();
        let cases = [
            ("crates/lint/resources/test/fixtures/a.md", Role::Test),
            ("src/rules/snapshots/a.snap", Role::Test),
            ("pkg/testdata/in.txt", Role::Test),
            ("src/sum.test.ts", Role::Test),
            ("src/click/testing.py", Role::Code),
            ("src/history.rs", Role::Code),
            ("CHANGES.rst", Role::Changelog),
            ("docs/api.rst", Role::Other),
            (".github/workflows/tests.yaml", Role::Other),
            ("pkg/AGENTS.md", Role::Configuration),
        ];
        for (path, role) in cases {
            assert_eq!(roles.of(&RelPath::literal(path)), role, "{path}");
        }
    }

    #[test]
    fn test_paths_replace_the_usual_places() {
        let roles = Roles::new(&["checks/".into(), "*.t".into()]).unwrap();
        let paths = ["checks/a/b.py", "x/y.t", "tests/a.py"].map(RelPath::literal);
        assert_eq!(
            paths.each_ref().map(|path| roles.of(path)),
            [Role::Test, Role::Test, Role::Code]
        );
        assert_eq!(roles.patterns_in_use(paths.iter()), ["**/checks/**", "**/*.t"]);
    }
}
