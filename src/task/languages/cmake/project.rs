//! Finds the commands that configure, build and test a CMake project.

use std::collections::BTreeSet;

use super::SCRIPTS;
use super::registration::{says_test, turns_tests_on};
use super::script::{self, Call, Statement};
use crate::model::RelPath;
use crate::task::languages::project::{Folder, Project, quote};

/// `-w` silences every warning, wherever the project puts its `-Werror`.
const NO_WARNINGS: &str = "-DCMAKE_C_FLAGS_DEBUG=-w -DCMAKE_CXX_FLAGS_DEBUG=-w";

/// Flags for a project whose scripts hold one of these words, in any letter case.
const FLAGS_FOR: [(&[&str], &str); 2] = [
    // A newer compiler warns of more than the commit's authors could see.
    (&["-werror", "-pedantic-errors", "warning_as_error"], NO_WARNINGS),
    // Only setup has the network.
    (&["fetchcontent"], "-DFETCHCONTENT_UPDATES_DISCONNECTED=ON"),
];

pub fn files_to_read<'a>(paths: &[&'a RelPath]) -> Vec<&'a RelPath> {
    paths.iter().copied().filter(|path| SCRIPTS.is_source(path)).collect()
}

pub fn detect(folder: &Folder) -> Option<Project> {
    let top = script::parse(folder.text("CMakeLists.txt")?)?;
    let name = top.iter().map(Statement::head).find(|call| call.is(&["project"]))?.first();
    let scripts = folder.commit.texts.iter();
    let scripts =
        scripts.filter(|(path, _)| path.starts_with(folder.path) && SCRIPTS.is_source(path));
    let text: String = scripts.map(|(_, text)| text.to_ascii_lowercase()).collect();
    if !text.contains("enable_testing") && !text.contains("ctest") {
        return None;
    }

    // A release build would turn `assert` off.
    let mut flags = vec!["--no-warn-unused-cli -DCMAKE_BUILD_TYPE=Debug".to_owned()];
    flags.extend(test_options(&top, name));
    let needed = FLAGS_FOR.iter().filter(|(words, _)| words.iter().any(|it| text.contains(it)));
    flags.extend(needed.map(|(_, flag)| (*flag).to_owned()));
    if top.iter().map(Statement::head).any(predates_cmake_4) {
        flags.push("-DCMAKE_POLICY_VERSION_MINIMUM=3.5".into());
    }

    let is_taken = folder.files().any(|path| path.starts_with(folder.path.join("build")));
    let out = if is_taken { "cmake-build" } else { "build" };
    let compile = format!("cmake --build {out} -j \"$(nproc)\"");
    // Configuring again finds the new files that a `file(GLOB)` or a `file(COPY)` covers.
    let build = format!("cmake -S . -B {out} && {compile}");
    // The oracle may register more tests after the `build` step, so the command compiles too.
    let test = format!("{compile} && ctest --test-dir {out} --output-on-failure");
    Some(Project {
        tool: "cmake",
        test: Some(folder.command(&test)),
        setup: Some(folder.command(&format!("cmake -S . -B {out} {}", flags.join(" ")))),
        build: Some(folder.command(&build)),
        ..Project::default()
    })
}

/// Sets the project's own options that stand between the top script and its tests.
fn test_options(top: &[Statement], project: &str) -> BTreeSet<String> {
    let first_test = top.iter().find(|it| it.calls.iter().any(|call| call.is(&["add_test"])));
    let gates = top.iter().filter(|it| turns_tests_on(it.head())).chain(first_test);
    let conditions = gates.flat_map(|gate| &gate.guards).filter_map(|branches| branches.last());
    let mut options = BTreeSet::new();
    for Call { args, .. } in conditions {
        for (at, arg) in args.iter().enumerate() {
            let name = arg.replace("${PROJECT_NAME}", project);
            let name = name.trim_start_matches("${").trim_end_matches('}');
            if says_test(name) && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) {
                let value = if args[..at].ends_with(&["NOT"]) { "OFF" } else { "ON" };
                options.insert(quote(&format!("-D{name}={value}")));
            }
        }
    }
    options
}

/// CMake 4 refuses a project that was written for a version before 3.5.
fn predates_cmake_4(call: &Call) -> bool {
    let newest = call.args.get(1).and_then(|range| range.rsplit("...").next()).unwrap_or_default();
    let version: Vec<u32> = newest.split('.').map_while(|part| part.parse().ok()).collect();
    call.is(&["cmake_minimum_required"]) && version < vec![3, 5]
}

#[cfg(test)]
mod tests {
    use crate::task::languages::project::detect;
    use crate::task::languages::project::tests::{commit, project};

    fn flags(script: &str) -> String {
        let setup = project(&[("CMakeLists.txt", &format!("project(Calc C)\n{script}"))]).setup;
        setup.unwrap().split("=Debug").nth(1).unwrap().trim().to_owned()
    }

    #[test]
    fn the_option_that_guards_the_tests_is_set() {
        for (script, expected) in [
            ("enable_testing()", ""),
            ("if(JSON_BuildTests AND UNIX)\ninclude(CTest)\nendif()", "-DJSON_BuildTests=ON"),
            ("IF(NOT NO_TESTS)\nENABLE_TESTING()\nENDIF()", "-DNO_TESTS=OFF"),
            ("if(${PROJECT_NAME}_TEST)\nenable_testing()\nendif()", "-DCalc_TEST=ON"),
            ("include(CTest)\nif(${TESTS})\nadd_subdirectory(test)\nendif()", "-DTESTS=ON"),
            ("include(CTest)\nif(FUZZ_TESTS)\nadd_subdirectory(tests/fuzz)\nendif()", ""),
        ] {
            assert_eq!(flags(script), expected, "{script}");
        }
    }

    #[test]
    fn an_old_commit_builds_with_new_tools() {
        let old = flags("cmake_minimum_required(VERSION 2.8)\ninclude(CTest)\nset(F -Werror)");
        assert!(old.contains("C_FLAGS_DEBUG=-w") && old.ends_with("MINIMUM=3.5"), "{old}");
        assert_eq!(flags("cmake_minimum_required(VERSION 3.1...3.20)\ninclude(CTest)"), "");
    }

    #[test]
    fn a_project_without_ctest_is_left_to_other_languages() {
        assert_eq!(detect(&commit(&[("CMakeLists.txt", "project(a C)")]), None, &[]), None);
    }
}
