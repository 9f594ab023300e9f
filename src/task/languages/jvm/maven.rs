//! Maven, with its Surefire plugin.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::model::{RelPath, pattern};
use crate::suite::SharedSetup;
use crate::task::languages::file_name;
use crate::task::languages::project::{Dependencies, Folder, Project, quote};
use crate::task::runners::log::LogFormat;
use crate::task::runners::{JunitSource, Runner};

pub const RUNNER: Runner = Runner {
    is_started_by: |words| {
        let runs_tests = |goal: &&str| ["test", "package", "verify", "install"].contains(goal);
        matches!(words, ["mvn" | "mvnw", goals @ ..] if goals.iter().any(runs_tests))
    },
    junit: JunitSource::Folders {
        // Without this, a failed test stops the modules that depend on its own.
        flags: "--fail-at-end -Dmaven.test.failure.ignore=true",
        reports: "**/target/*-reports/TEST-*.xml",
    },
};

/// With `-q`, Maven prints its summary only if a test fails, so the summary is no evidence.
pub const LOG: LogFormat = LogFormat {
    runner: "maven",
    failed_test: &[r"^(?:\[ERROR\] )?([\w.$]+(?:\([\w.$]*\))?) +(?:-- )?Time elapsed: .* <<< "],
    ..LogFormat::DEFAULT
};

pub fn detect(folder: &Folder) -> Option<Project> {
    folder.text("pom.xml")?;
    // A module is built from the top, where the modules that it depends on are known.
    let above = folder.path.ancestors().map(|path| Folder { path, ..*folder });
    let lists_modules =
        |it: &Folder| it.text("pom.xml").is_some_and(|pom| pom.contains("<module>"));
    let root = above.filter(lists_modules).last().unwrap_or(*folder);
    let (mvn, tool) =
        super::program(&root, ("mvnw", ".mvn/wrapper/maven-wrapper.properties"), "mvn");
    let module = match folder.path.strip_prefix(root.path).ok()?.to_string_lossy().as_ref() {
        "" => String::new(),
        path => format!(" -pl {} -am", quote(path)),
    };

    // Maven reads `MAVEN_ARGS` by itself only from version 3.9. Setup's names the user's settings.
    let online = format!("{mvn} -B -q $MAVEN_ARGS{module}");
    // Surefire fetches the driver for a test framework only when it runs a test.
    let setup = format!(
        "{online} test -Dtest={} -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false \
         -Dmaven.test.failure.ignore=true && {FORGET_MIRRORS}",
        quote(&one_test_of_each_module(&root)),
    );
    let is_input = |path: &&RelPath| {
        ["pom.xml", "mvnw"].contains(&file_name(path)) || path.starts_with(root.path.join(".mvn"))
    };
    Some(Project {
        tool,
        test: Some(root.command(&format!("{mvn} -B -o{module} test"))),
        shared_setup: Some(SharedSetup {
            // A plugin may miss the sources. The task's own setup fetches whatever is left.
            command: root.command(&format!("{online} --fail-never test")),
            files: root.files().filter(is_input).cloned().collect(),
        }),
        setup: Some(root.command(&setup)),
        dependencies: dependencies(root.manifests("pom.xml")),
        ..Project::default()
    })
}

/// Offline, Maven refuses a file that came from a mirror which its settings no longer name.
const FORGET_MIRRORS: &str = "find ~/.m2 -name _remote.repositories -delete";

fn one_test_of_each_module(root: &Folder) -> String {
    let mut classes = BTreeMap::new();
    for path in root.files().filter_map(|path| path.to_str()) {
        let Some((module, _)) = path.split_once("src/test/") else { continue };
        let class = file_name(path.as_ref()).split('.').next().unwrap_or_default();
        let is_test =
            class.starts_with("Test") || class.ends_with("Test") || class.ends_with("Tests");
        let is_base = class.starts_with("Abstract") || class.contains("Base");
        if is_test && !is_base && super::LANGUAGE.is_source(path.as_ref()) {
            classes.entry(module).or_insert(class);
        }
    }
    let classes: Vec<&str> = classes.into_values().collect();
    if classes.is_empty() { "*Test".into() } else { classes.join(",") }
}

fn dependencies<'a>(poms: impl Iterator<Item = &'a str>) -> Dependencies {
    static DEPENDENCY: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?s)<!--.*?-->|<plugin>.*?</plugin>|<dependency>(.*?)</dependency>")
    });
    let mut dependencies = Dependencies::default();
    for entry in poms.flat_map(|pom| DEPENDENCY.captures_iter(pom)).filter_map(|it| it.get(1)) {
        let field = |name: &str| {
            let rest = entry.as_str().split_once(&format!("<{name}>")).unwrap_or_default().1;
            rest.split('<').next().unwrap_or_default().trim()
        };
        let name = format!("{}:{}", field("groupId"), field("artifactId"));
        dependencies.declared.insert(format!("{name} {}", field("version")));
        if field("scope") != "test" {
            dependencies.required.insert(name);
        }
    }
    dependencies
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::task::languages::project::tests::commit;

    #[test]
    fn a_module_is_built_from_the_top_with_the_wrapper() {
        let pom = "<dependency><groupId>g</groupId><artifactId>a</artifactId></dependency>\
                   <dependency><artifactId>junit</artifactId><scope>test</scope></dependency>";
        let commit = commit(&[
            ("pom.xml", "<module>app</module>"),
            ("mvnw", ""),
            (".mvn/wrapper/maven-wrapper.properties", ""),
            ("app/pom.xml", pom),
            ("app/src/test/java/AbstractTest.java", ""),
            ("app/src/test/java/MainTest.java", ""),
            ("core/src/test/java/SumTest.java", ""),
        ]);
        let project = detect(&Folder { commit: &commit, path: "app".as_ref() }).unwrap();
        assert_eq!(project.test.unwrap(), "./mvnw -B -o -pl app -am test");
        assert!(project.setup.unwrap().contains(" -Dtest=MainTest,SumTest "));
        assert_eq!(project.shared_setup.unwrap().files.len(), 4);
        assert_eq!(Vec::from_iter(project.dependencies.required), ["g:a"]);
    }
}
