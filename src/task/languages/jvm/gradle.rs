//! Gradle.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::{RelPath, pattern};
use crate::suite::SharedSetup;
use crate::task::languages::project::{Dependencies, Folder, Project, quote};
use crate::task::languages::{extension, file_name};
use crate::task::runners::log::LogFormat;
use crate::task::runners::{JunitSource, Runner};

pub const BUILD_FILES: [&str; 2] = ["build.gradle", "build.gradle.kts"];

pub const RUNNER: Runner = Runner {
    is_started_by: |words| {
        let runs_tests = |task: &&str| matches!(task.rsplit(':').next(), Some("test" | "check"));
        matches!(words, ["gradle" | "gradlew", tasks @ ..] if tasks.iter().any(runs_tests))
    },
    junit: JunitSource::Folders { flags: "--continue", reports: "**/build/test-results" },
};

/// Gradle prints a summary only if a test fails, so the summary is no evidence.
pub const LOG: LogFormat =
    LogFormat { runner: "gradle", failed_test: &[r"^(\w\S* > .+) FAILED$"], ..LogFormat::DEFAULT };

/// An init script. Each test task fetches what it needs in order to run, and is then skipped.
const FETCH_ONLY: &str =
    "allprojects { tasks.withType(Test) { onlyIf { it.classpath.files; it.allJvmArgs; false } } }";

pub fn detect(folder: &Folder) -> Option<Project> {
    let has_settings = |it: &Folder| it.has("settings.gradle") || it.has("settings.gradle.kts");
    if !has_settings(folder) && !BUILD_FILES.iter().any(|name| folder.has(name)) {
        return None;
    }
    let root = folder.root(has_settings);
    let wrapper = ("gradlew", "gradle/wrapper/gradle-wrapper.jar");
    let (gradle, tool) = super::program(&root, wrapper, "gradle");
    let gradle = match folder.path.strip_prefix(root.path).ok()?.to_string_lossy().as_ref() {
        "" => format!("{gradle} --no-daemon"),
        path => format!("{gradle} --no-daemon -p {}", quote(path)),
    };
    let fetch = root.command(&format!(
        "echo '{FETCH_ONLY}' >/tmp/fetch.gradle && {gradle} -q -I /tmp/fetch.gradle test"
    ));
    let is_input = |path: &&RelPath| {
        extension(path) == "gradle"
            || file_name(path).ends_with(".gradle.kts")
            || ["gradlew", "gradle.properties"].contains(&file_name(path))
            || ["gradle", "buildSrc"].iter().any(|it| path.starts_with(root.path.join(it)))
    };
    Some(Project {
        tool,
        test: Some(root.command(&format!("{gradle} --offline test"))),
        shared_setup: Some(SharedSetup {
            // A script may miss the sources. The task's own setup fetches whatever is left.
            command: format!("{fetch} || true"),
            files: root.files().filter(is_input).cloned().collect(),
        }),
        setup: Some(fetch),
        dependencies: dependencies(BUILD_FILES.iter().flat_map(|name| root.manifests(name))),
        ..Project::default()
    })
}

fn dependencies<'a>(scripts: impl Iterator<Item = &'a str>) -> Dependencies {
    static DEPENDENCY: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?m)^\s*(\w+)[ (]+["']([\w.-]+:[\w.-]+):?([^"']*)["']"#));
    let mut dependencies = Dependencies::default();
    for found in scripts.flat_map(|script| DEPENDENCY.captures_iter(script)) {
        let (_, [configuration, name, version]) = found.extract();
        dependencies.declared.insert(format!("{name} {version}"));
        if ["api", "implementation", "compile", "compileOnly"].contains(&configuration) {
            dependencies.required.insert(name.to_owned());
        }
    }
    dependencies
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::task::languages::project::tests::commit;

    #[test]
    fn a_subproject_is_built_from_the_top_with_the_wrapper() {
        let script = "implementation(\"g:a:1\")\n  testImplementation 'junit:junit:4'";
        let commit = commit(&[
            ("settings.gradle.kts", ""),
            ("gradlew", ""),
            ("gradle/wrapper/gradle-wrapper.jar", ""),
            ("app/build.gradle.kts", script),
            ("app/src/main/java/A.java", ""),
        ]);
        let project = detect(&Folder { commit: &commit, path: "app".as_ref() }).unwrap();
        assert_eq!(project.test.unwrap(), "./gradlew --no-daemon -p app --offline test");
        assert_eq!(project.shared_setup.unwrap().files.len(), 4);
        assert_eq!(Vec::from_iter(project.dependencies.required), ["g:a"]);
    }
}
