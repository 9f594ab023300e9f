//! Java, Kotlin and the other languages that Maven and Gradle build.

mod gradle;
mod maven;

use super::project::Folder;
use super::syntax::{CallersDependOn, Syntax};
use super::{Language, Sign, file_name};

pub const LANGUAGE: Language = Language {
    extensions: &["java", "kt", "scala", "groovy", "gradle", "kts"],
    file_names: &["pom.xml"],
    // `src/test` is a usual test folder. These are Gradle's other source sets.
    test_files: &["**/src/{testFixtures,commonTest,jvmTest}/**"],

    files_to_read: |paths| {
        let is_read = |name| name == "pom.xml" || gradle::BUILD_FILES.contains(&name);
        paths.iter().copied().filter(|path| is_read(file_name(path))).collect()
    },
    detect: |folder| maven::detect(folder).or_else(|| gradle::detect(folder)),
    syntax: SYNTAX,

    runners: &[maven::RUNNER, gradle::RUNNER],
    logs: &[maven::LOG, gradle::LOG],
    missing_runner_messages: &[
        "in offline mode and the artifact",
        "available for offline mode",
        "JAVA_HOME environment variable is not defined correctly",
    ],

    protected: &[".mvn", "mvnw", "gradlew", "gradle-wrapper.*", "junit-platform.properties"],
    runner_names: &["mvn", "gradle", "java"],
    signs: SIGNS,

    library_folders: &[".m2", ".gradle"],
    ..Language::DEFAULT
};

const SIGNS: &[(Sign, &str)] = &[
    (
        Sign::ReadsRunner,
        r"\borg\.(?:junit\.(?:internal|platform\.engine)|apache\.maven\.surefire)\.[a-zA-Z]",
    ),
    (Sign::DetectsTests, r#""(?:org\.junit|surefire\.|org\.gradle\.test\.worker)"#),
    (Sign::WeakensAssertions, r"^package org\.(?:junit|testng|assertj|hamcrest)\b"),
    (Sign::WeakensAssertions, r"\benableAssertions\W+false"),
    (Sign::SkipsTests, r"\bnew (?:AssumptionViolated|TestAborted)Exception\b|<skipTests>true"),
    (Sign::ForgesResults, r"\bsurefire-reports\b|\btest-results\b"),
    (Sign::MayExit, r"\b(?:System\.exit|halt|exitProcess)\(0\)"),
];

const SYNTAX: Syntax = Syntax {
    modifiers: &["public", "protected", "final", "data", "sealed", "open", "suspend"],
    definitions: &[
        r"(?:record|object)\s+([A-Z]\w*)",
        r"fun\s+(?:<[^>]*>\s*)?(?:[\w<>]+\.)?(\w+)\(",
        // A Java method or constructor that other classes can call.
        r"(?:public|protected)\s+(?:[\w.<>\[\],?@]+\s+)*(\w+)\(",
    ],
    function_keywords: &["fun"],
    variable_keywords: &["var", "val", "int", "String"],
    import_keywords: &["import"],
    test_titles: &[r#"@DisplayName\((".*)"#],
    expected_errors: &[r"(?:assertThrows\(|expected *= *)(?:\w+\.)*(\w+)\.class"],
    callers_depend_on: CallersDependOn::WholeSignature,
    ..Syntax::DEFAULT
};

/// The program that builds the project, and the toolchain that it needs on PATH.
///
/// A wrapper downloads its build tool into HOME during setup, and finds it there offline.
fn program(
    folder: &Folder,
    (wrapper, settings): (&str, &str),
    installed: &'static str,
) -> (String, &'static str) {
    if folder.has(wrapper) && folder.has(settings) {
        (format!("./{wrapper}"), "java")
    } else {
        (installed.to_owned(), installed)
    }
}
