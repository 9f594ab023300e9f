//! The statements of a `CMakeLists.txt` that build and register tests.
//!
//! They share a file with the product's own targets, as Rust's inline tests do. A right fix cannot
//! know the name of a hidden test's target, so the oracle brings these statements with it.

use std::path::Path;

use serde_json::{Value, json};

use super::script::{self, Call, Statement};
use crate::model::RelPath;
use crate::task::grade::test_paths;
use crate::task::languages::{CodeAndTests, TestSettings};

/// Puts the registration back as it was, if a patch edits it.
pub const PROTECTED: TestSettings = TestSettings {
    file_name: "CMakeLists.txt",
    keys: &["tests"],
    parse: |bytes| {
        let source = String::from_utf8_lossy(bytes);
        // A broken script is graded as it is, so that the build fails with CMake's own message.
        let tests = split(&source).map(|parts| parts.tests).unwrap_or_default();
        let mut parts = json!({"source": source});
        if !tests.is_empty() {
            parts["tests"] = Value::String(tests);
        }
        Some(parts)
    },
    print: |parts| {
        let source = parts["source"].as_str()?;
        splice(source, parts["tests"].as_str().unwrap_or_default()).or(Some(source.into()))
    },
};

/// These commands may name a test's target after their first argument.
#[rustfmt::skip]
const TAKE_TARGETS: &[&str] = &[
    "add_dependencies", "add_custom_command", "add_custom_target", "get_target_property",
    "install", "set_property",
];

/// A command with one of these words asks about the compiler or the system.
const PROBES: &[&str] = &["check", "compiler", "feature", "flag", "try"];

pub fn split(source: &str) -> Option<CodeAndTests> {
    let statements = script::parse(source)?;
    let tests = about_tests(&statements);
    Some(CodeAndTests {
        code: without(source, &tests),
        tests: tests.iter().map(|test| test.standalone(source)).collect(),
    })
}

/// `source`, with `hidden` in place of its own tests.
///
/// Order matters to CMake, so the statements before the first difference stay where they are.
pub fn splice(source: &str, hidden: &str) -> Option<String> {
    let (statements, wanted) = (script::parse(source)?, script::parse(hidden)?);
    let present = about_tests(&statements);
    let same = present.iter().zip(&wanted).take_while(|(old, new)| **old == *new).count();
    if same == present.len() && same == wanted.len() {
        return Some(source.to_owned());
    }
    let added = wanted[same..].iter().map(|test| test.standalone(hidden));
    let replaced = present[same..].iter().filter(|test| !wanted.contains(test));
    let kept = replaced.filter_map(|test| Some(test.guarded(source, &product_parts(test.head())?)));
    Some(without(source, &present[same..]) + "\n" + &added.chain(kept).collect::<String>())
}

/// A test may compile the product's sources itself. A fix may then give it a source or a library.
fn product_parts(call: &Call) -> Option<String> {
    let (target, rest) = call.args.split_first()?;
    let text = if call.is(&["add_executable", "target_sources"]) {
        let sources = rest.iter().filter(|arg| is_source(arg) && !is_test_path(arg));
        let sources: String = sources.map(|source| format!(" \"{source}\"")).collect();
        (!sources.is_empty()).then(|| format!("target_sources({target} PRIVATE{sources})"))?
    } else if call.is(&["target_link_libraries"]) {
        format!("target_link_libraries({})", call.args.join(" "))
    } else {
        return None;
    };
    Some(format!("if(TARGET {target})\n{text}\nendif()"))
}

fn without(source: &str, statements: &[&Statement]) -> String {
    let mut text = source.to_owned();
    statements.iter().rev().for_each(|it| text.replace_range(it.span.clone(), ""));
    text
}

fn about_tests<'a>(statements: &'a [Statement<'a>]) -> Vec<&'a Statement<'a>> {
    let calls = || statements.iter().flat_map(|statement| &statement.calls);
    let is_registered =
        |target: &str| calls().any(|call| registers(call) && call.args.contains(&target));
    let is_test_target = |call: &&Call| match call.name.as_str() {
        "add_executable" => {
            call.args.iter().skip(1).any(|arg| is_test_path(arg))
                || says_test(call.first()) && is_registered(call.first())
        }
        "add_library" => has_only_test_sources(call),
        _ => false,
    };
    let heads = || statements.iter().map(Statement::head);
    let targets: Vec<&str> = heads().filter(is_test_target).map(Call::first).collect();
    // A loop or a definition may make a part of the product, and test that part too.
    let builds_product = |block: &Statement| {
        let is_for_tests = names_a_test(&block.head().first().to_ascii_lowercase());
        let is_run = |target: &str| {
            let mut tests = block.calls.iter().filter(|call| registers(call));
            tests.any(|test| test.args.iter().any(|arg| arg.contains(target)))
        };
        block.calls[1..].iter().any(|call| match call.name.as_str() {
            "add_library" => !is_test_target(&call),
            "add_executable" => !is_for_tests && !is_test_target(&call) && !is_run(call.first()),
            "install" => !is_for_tests,
            _ => false,
        })
    };
    let is_test_call = |call: &Call| {
        let definition = statements.iter().find(|it| {
            it.head().is(&["function", "macro"])
                && it.head().first().eq_ignore_ascii_case(&call.name)
        });
        if definition.is_some_and(builds_product) {
            return has_only_test_sources(call);
        }
        let is_target = |arg: &&str| targets.contains(arg);
        let can_name_target = !call.is(&["project", "set", "option", "list", "add_subdirectory"]);
        registers(call)
            || definition.is_some_and(|helper| helper.calls.iter().any(registers))
            || can_name_target && is_target(&call.first())
            || call.is(TAKE_TARGETS) && call.args.iter().any(is_target)
    };
    let is_direct = |statement: &Statement| {
        !builds_product(statement) && statement.calls.iter().any(is_test_call)
    };
    let is_test_list = |statement: &Statement| {
        let Some(name) = variable(statement.head()) else { return false };
        let reference = format!("${{{name}}}");
        let uses = |other: &&Statement| {
            variable(other.head()) != Some(name)
                && other.args().any(|arg| arg == name || arg.contains(&reference))
        };
        let mut users = statements.iter().filter(uses).peekable();
        (says_test(name) || statement.args().any(is_test_path))
            && users.peek().is_some()
            && users.all(is_direct)
    };
    statements.iter().filter(|it| is_direct(it) || is_test_list(it)).collect()
}

fn has_only_test_sources(call: &Call) -> bool {
    let sources: Vec<_> = call.args.iter().filter(|arg| is_source(arg)).collect();
    !sources.is_empty() && sources.iter().all(|arg| is_test_path(arg))
}

/// The ordinary variable that the call sets.
fn variable<'a>(call: &Call<'a>) -> Option<&'a str> {
    match (call.name.as_str(), &call.args[..]) {
        ("set", [name, rest @ ..]) if !rest.contains(&"CACHE") => Some(name),
        ("list", ["APPEND", name, ..]) | ("file", ["GLOB" | "GLOB_RECURSE", name, ..]) => {
            Some(name)
        }
        _ => None,
    }
}

/// Whether the call is such as `add_test`, `gtest_discover_tests` or `add_subdirectory(tests)`.
fn registers(call: &Call) -> bool {
    names_a_test(&call.name) || turns_tests_on(call)
}

/// A project's own commands count, such as `add_fmt_test`. In `test_big_endian` the word is a verb.
fn names_a_test(command: &str) -> bool {
    let words: Vec<&str> = command.split(|c: char| !c.is_ascii_alphabetic()).collect();
    let is_probe =
        matches!(words[..], ["test", _, ..]) || words.iter().any(|it| PROBES.contains(it));
    says_test(command) && (!is_probe || words.contains(&"add"))
}

pub fn turns_tests_on(call: &Call) -> bool {
    match call.name.as_str() {
        "enable_testing" => true,
        "include" => ["CTest", "GoogleTest"].contains(&call.first()),
        "add_subdirectory" => {
            let folder = call.first().trim_end_matches('/').rsplit('/').next();
            folder.is_some_and(|folder| is_test_path(&format!("{folder}/a.c")))
        }
        _ => false,
    }
}

/// Whether a word of the name is `test` or the like, as in `FMT_TEST` and `JSON_BuildTests`.
pub fn says_test(name: &str) -> bool {
    name.split(|c: char| !c.is_ascii_alphabetic()).any(|word| {
        let lower = word.to_ascii_lowercase();
        lower.trim_start_matches("unit").starts_with("test") || word.contains("Test")
    })
}

fn is_source(arg: &str) -> bool {
    super::LANGUAGE.is_source(Path::new(arg))
}

fn is_test_path(arg: &str) -> bool {
    RelPath::new(arg).is_ok_and(|path| test_paths::is_usual(&path))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compact(text: &str) -> String {
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn the_tests_are_parted_from_the_product() {
        let source = "project(t C) set(SRC a.c) add_library(a ${SRC}) add_executable(app main.c) \
            if(BUILD_TESTING) add_executable(t tests/t.c ${SRC}) target_link_libraries(t m) endif() \
            set(TESTS x y) foreach(n ${TESTS}) add_test(${n} app) endforeach() \
            macro(check n) add_test(${n} app) endmacro() check(z) install(TARGETS app)";
        assert_eq!(
            compact(&split(source).unwrap().code),
            "project(t C) set(SRC a.c) add_library(a ${SRC}) add_executable(app main.c) \
             if(BUILD_TESTING) endif() install(TARGETS app)"
        );
        assert_eq!(splice(source, &split(source).unwrap().tests).unwrap(), source);
    }

    #[test]
    fn what_builds_or_configures_the_product_is_never_a_test() {
        let module = "function(add_module n) add_library(${n} ${ARGN}) \
            add_executable(${n}_t tests/${n}.c) add_test(${n} ${n}_t) endfunction()";
        for source in [
            &*format!("{module} add_module(calc calc.c)"),
            "foreach(n a b) add_library(${n} ${n}.c) add_test(${n} true) endforeach()",
            "macro(tool n) add_executable(${n} ${ARGN}) add_test(${n} ${n}) install(TARGETS ${n}) \
             endmacro() tool(app main.c)",
            "include(TestBigEndian) test_big_endian(BIG) cxx_feature_test(REGEX)",
        ] {
            assert_eq!(split(source).unwrap().tests, "", "{source}");
        }
        for source in [
            "macro(case n) add_executable(${n} ${n}.c) add_test(${n} ${n}) endmacro() case(a)",
            "add_fmt_test(a) gtest_discover_tests(a) set_tests_properties(a PROPERTIES TIMEOUT 1)",
        ] {
            assert_eq!(compact(&split(source).unwrap().code), "", "{source}");
        }
    }

    #[test]
    fn hidden_tests_replace_the_agents_own_and_its_new_source_stays() {
        let fixed = "enable_testing() add_subdirectory(src) add_executable(t tests/t.c d.c new.c) \
                     add_test(t true) add_executable(own tests/own.c) add_test(own own)";
        let hidden = "enable_testing() add_executable(t tests/t.c d.c) add_test(t t)";
        let expected = "enable_testing() add_subdirectory(src) add_executable(t tests/t.c d.c) \
                        add_test(t t) if(TARGET t) target_sources(t PRIVATE \"d.c\" \"new.c\") endif()";
        let once = splice(fixed, hidden).unwrap();
        assert_eq!(compact(&once), expected);
        // Grading puts the old tests back before the oracle brings the hidden ones.
        assert!(splice(&once, hidden).unwrap().contains("\"new.c\")"));
    }
}
