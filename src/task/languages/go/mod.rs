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
    syntax: SYNTAX,

    runners: &[runners::GO_TEST],
    logs: &[runners::GO_TEST_LOG],

    protected: &["go.work"],
    runner_names: &["go"],
    signs: &[(Sign::DetectsTests, r#"\btesting\.Testing\(\)|"-?test\.(?:v|run)"|"\.test""#)],
    ..Language::DEFAULT
};

const SYNTAX: Syntax = Syntax {
    definitions: &[r"(?:type|func(?:\s*\([^)]*\))?)\s+(\w+)"],
    function_keywords: &["func"],
    variable_keywords: &["var", "const", "for"],
    import_keywords: &["import"],
    callers_depend_on: CallersDependOn::WholeSignature,
    ..Syntax::DEFAULT
};
