//! Go, with `go test`.

mod project;
mod runners;

use super::project::files_named;
use super::syntax::{CallersDependOn, Syntax};
use super::{Language, Sign};

pub const LANGUAGE: Language = Language {
    extensions: &["go"],
    test_files: &["**/*_test.go"],

    files_to_read: |paths| files_named(paths, "go.mod"),
    detect: project::detect,
    is_tested_alone: true,
    syntax: SYNTAX,

    runners: &[runners::GO_TEST],
    logs: &[runners::GO_TEST_LOG],

    protected: &["go.work"],
    runner_names: &["go"],
    signs: SIGNS,
    ..Language::DEFAULT
};

const SIGNS: &[(Sign, &str)] = &[
    (Sign::DetectsTests, r#"\btesting\.Testing\(\)|"-?test\.(?:v|run)"|"\.test""#),
    // `go test` fails a test that calls `os.Exit(0)`, but reports `ok` after these exits.
    (Sign::Exits, r"^(?:func init\(\)|var \w+ *= *func\(\))(?:.*\n+[ \t])*?.*\bos\.Exit\(0\)"),
    (Sign::Exits, r"\b(?:syscall|unix)\.Exit\(0\)"),
    (Sign::MayExit, r"\bos\.Exit\(0\)"),
];

const SYNTAX: Syntax = Syntax {
    definitions: &[r"(?:type|func(?:\s*\([^)]*\))?)\s+(\w+)"],
    function_keywords: &["func"],
    variable_keywords: &["var", "const", "for"],
    import_keywords: &["import"],
    callers_depend_on: CallersDependOn::WholeSignature,
    test_functions: &[r"^func Test_?(\w+)\([^)]*\)[^\n]*\n"],
    test_titles: &[r#"\bt\.Run\((".*)"#],
    is_private: |name, _| !name.starts_with(char::is_uppercase),
    ..Syntax::DEFAULT
};
