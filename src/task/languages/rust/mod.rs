//! Rust, with Cargo.

mod dependencies;
pub mod dev_dependencies;
mod essentials;
mod inline_tests;
mod project;
mod runners;

use std::path::{Path, PathBuf};

use super::project::files_named;
use super::syntax::{CallersDependOn, Syntax};
use super::{InlineTests, Language, Sign, TestSettings};
use crate::model::{IoContext, Result};
pub use dependencies::build_dependencies;
pub use inline_tests::splice_inline_tests;

pub const LANGUAGE: Language = Language {
    extensions: &["rs"],
    test_files: &["**/{tests,*_test,*_tests}.rs"],
    inline_tests: Some(InlineTests {
        split: inline_tests::split,
        splice_command: "wfbench guest test splice-rust",
    }),

    files_to_read: |paths| files_named(paths, "Cargo.toml"),
    detect: project::detect,
    installer: Some(essentials::INSTALLER),
    syntax: SYNTAX,

    runners: &[runners::CARGO],
    test_env: &[
        ("CARGO_TERM_COLOR", "never"),
        ("CARGO_TERM_QUIET", "false"),
        ("CARGO_NET_OFFLINE", "true"),
    ],
    logs: &[runners::CARGO_LOG, runners::NEXTEST_LOG],
    missing_runner_messages: &["no test target named", "no such command: `nextest`"],

    protected: &[
        "**/.cargo/config",
        "**/.cargo/config.toml",
        "**/.config/nextest.toml",
        "rust-toolchain",
        "rust-toolchain.toml",
    ],
    runner_names: &["cargo"],
    test_settings: Some(TestSettings {
        file_name: "Cargo.toml",
        keys: &[
            "test",
            "package.autotests",
            "lib.test",
            "lib.doctest",
            "lib.harness",
            "workspace.default-members",
        ],
        parse: |text| toml::from_slice(text).ok(),
        print: |value| toml::to_string(value).ok(),
    }),
    signs: &[
        (Sign::DetectsTests, r#"\bcfg!\(test\)|"NEXTEST\w*""#),
        (Sign::MayExit, r"\bexit\(0\)"),
        (Sign::WeakensAssertions, r"\bmacro_rules! *assert(?:_eq|_ne)? *\{"),
    ],

    library_folders: &["registry", "target"],
    ..Language::DEFAULT
};

const SYNTAX: Syntax = Syntax {
    modifiers: &[r"pub(?:\([^)]*\))?", "async", "const", "unsafe"],
    definitions: &[r"(?:fn|struct|enum|trait|type)\s+(\w+)", r"impl\b.*"],
    function_keywords: &["fn"],
    variable_keywords: &["let", "mut", "const", "for"],
    import_keywords: &["use"],
    test_functions: &[r"#\[test\]\s*fn (?:test_)?(\w+)\([^)]*\)[^\n]*\n"],
    callers_depend_on: CallersDependOn::WholeSignature,
    is_private: |_, declaration| !declaration.starts_with("pub "),
    ..Syntax::DEFAULT
};

fn files_under(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in ignore::WalkBuilder::new(dir).standard_filters(false).build() {
        let entry = entry.map_err(std::io::Error::other).cannot("list", dir)?;
        if entry.file_type().is_some_and(|kind| kind.is_file()) {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}
