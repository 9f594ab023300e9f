//! Where projects keep their tests, and the data and snapshots that the tests read.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet};

use crate::model::RelPath;
use crate::sys::safe_fs::{Dir, Walk};
use crate::task::languages::{self, LANGUAGES};

const FOLDERS: [&str; 9] = [
    "**/tests/**",
    "**/test/**",
    "**/__tests__/**",
    "**/__mocks__/**",
    "**/{__fixtures__,fixtures}/**",
    "**/{testdata,test_data,test-data}/**",
    "**/{__snapshots__/**,*.snap}",
    "spec/**",
    "testing/**",
];
/// Test files in languages that have no record in `languages`.
const OTHER_FILES: &str = "**/{test,tests,test_*,*_test}.sh";
/// The files of RSpec and Jasmine. These names count only inside a test folder.
const SPEC_FILES: &str = "**/*{_spec,-spec,Spec}.*";

static TEST_PATHS: LazyLock<GlobSet> = LazyLock::new(|| compile(patterns()));
static TEST_FILES: LazyLock<GlobSet> =
    LazyLock::new(|| compile(file_patterns().chain([SPEC_FILES])));

pub fn patterns() -> impl Iterator<Item = &'static str> {
    FOLDERS.into_iter().chain(file_patterns())
}

fn file_patterns() -> impl Iterator<Item = &'static str> {
    languages::all(|language| language.test_files).copied().chain([OTHER_FILES])
}

fn compile<'a>(patterns: impl Iterator<Item = &'a str>) -> GlobSet {
    let glob = |pattern| GlobBuilder::new(pattern).literal_separator(true).build();
    let globs = patterns.map(glob).collect::<Result<Vec<_>, _>>();
    globs.and_then(GlobSet::new).expect("the patterns are valid")
}

/// Whether the path alone suggests a test, or a file that tests use.
pub fn is_usual(path: &RelPath) -> bool {
    TEST_PATHS.is_match(path)
}

/// Whether the only sign of a test is a folder named `fixtures`. Django keeps real data in those.
pub(super) fn may_be_product_data(path: &RelPath) -> bool {
    let rest: PathBuf = path.iter().filter(|name| *name != "fixtures").collect();
    !TEST_PATHS.is_match(rest)
}

/// The tests of one tree.
pub(super) struct TestPaths<'a> {
    tree: &'a Dir,
    /// Whether each folder holds product code. Finding that out can take a walk of the folder.
    products: BTreeMap<RelPath, bool>,
}

impl<'a> TestPaths<'a> {
    pub fn in_tree(tree: &'a Dir) -> Self {
        Self { tree, products: BTreeMap::new() }
    }

    /// Like `is_usual`, but false for product code in a folder that is only named like a test
    /// folder.
    pub fn include(&mut self, path: &RelPath) -> bool {
        if !is_usual(path) {
            return false;
        }
        let product = path.prefixes().rev().skip(1).find(|folder| {
            *self.products.entry(folder.clone()).or_insert_with(|| is_product(folder, self.tree))
        });
        product.is_none_or(|folder| {
            path.strip_prefix(&folder).is_ok_and(|rest| TEST_PATHS.is_match(rest))
        })
    }
}

/// Whether a folder with a test folder's name holds product code. For example, `spec` may hold an
/// API's description, and `django/test` is a library.
fn is_product(folder: &RelPath, tree: &Dir) -> bool {
    let is_package = || {
        let mut markers = LANGUAGES.iter().filter_map(|language| language.package_marker);
        markers.any(|marker| tree.find(&folder.child(marker.as_ref())).is_ok_and(|it| it.is_some()))
    };
    let may_be_product = match folder.to_str() {
        Some("spec" | "testing") => true,
        Some("test") | None => false,
        Some(_) => folder.ends_with("test") && is_package(),
    };
    let mut holds_tests = false;
    may_be_product
        && tree
            .walk_from(folder, |found| {
                holds_tests |= TEST_FILES.is_match(found.path);
                Ok(if holds_tests { Walk::Skip } else { Walk::Enter })
            })
            .is_ok()
        && !holds_tests
}
