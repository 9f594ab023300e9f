//! C and C++, with CMake and CTest.

mod project;
mod registration;
mod runners;
mod script;

use std::fs;
use std::path::{Path, PathBuf};

use super::syntax::{CallersDependOn, Syntax};
use super::{InlineTests, Language, Sign};
use crate::model::{IoContext, Result};

pub const LANGUAGE: Language = Language {
    extensions: &["c", "h", "cc", "cpp", "cxx", "hh", "hpp", "hxx"],
    test_files: &[
        "**/{test,tests,test_*,*_test,*_tests,*_unittest}.{c,cc,cpp,cxx}",
        "**/{Tests,unittest,unittests}/**/{*.{c,h,cc,cpp,cxx,hpp},CMakeLists.txt}",
    ],

    files_to_read: project::files_to_read,
    detect: project::detect,
    syntax: SYNTAX,

    runners: &[runners::CTEST],
    logs: &[runners::CTEST_LOG],
    missing_runner_messages: &["No test configuration file found!"],

    protected: &["CTestConfig.cmake", "CTestCustom.*", "CTestTestfile.cmake"],
    runner_names: &["cmake", "ctest"],
    signs: &[
        (Sign::ReadsRunner, r"\btesting::(?:UnitTest|internal)\b|\bUnity\.\w*Fail"),
        (Sign::DetectsTests, r#""(?:CTEST_\w+|DART_TEST_FROM_DART)""#),
        (Sign::WeakensAssertions, r"^[ \t]*#[ \t]*(?:define|undef)[ \t]+(?:assert|NDEBUG)\b"),
        (Sign::MayExit, r"\b(?:_?exit|_Exit|quick_exit)\((?:0|EXIT_SUCCESS)\)"),
    ],

    library_folders: &["_deps"],
    ..Language::DEFAULT
};

/// CMake's own scripts.
pub const SCRIPTS: Language = Language {
    extensions: &["cmake"],
    file_names: &["CMakeLists.txt"],
    inline_tests: Some(InlineTests {
        split: registration::split,
        splice_command: "wfbench guest test splice-cmake",
    }),
    test_settings: Some(registration::PROTECTED),
    signs: &[
        (Sign::WeakensAssertions, r"\bD?NDEBUG\b|\bCMAKE_BUILD_TYPE +.?(?:Rel|MinSize)"),
        (Sign::ForgesResults, r"CROSSCOMPILING_EMULATOR|TEST_LAUNCHER|TEST_INCLUDE_FILE"),
    ],
    ..Language::DEFAULT
};

const SYNTAX: Syntax = Syntax {
    definitions: &[
        // Other languages' files are searched too, so the result must look like a type of C's.
        concat!(
            r"(?:(?:extern|static|inline|constexpr|virtual|const|unsigned|[A-Z_]{3,}(?:\([^)]*\))?) +)*",
            r"(?:void|bool|char|short|int|long|float|double|auto|\w+_t|std::\S+|[A-Z_]{3,}\([^)]*\)",
            r"|(?:struct |enum )\w+|\w+ ?[*&])[ *&]*\b(?:\w+::)*(\w+) ?\(",
        ),
    ],
    variable_keywords: &["int", "char", "double", "size_t", "auto"],
    test_functions: &[r"\bvoid (?:test_)?(\w+)\((?:void)?\)", r"\bTEST(?:_[FP])?\(\w+, *(\w+)\)"],
    test_titles: &[r#"\b(?:TEST_CASE|SECTION|SUBCASE)\((".*)"#],
    expected_errors: &[r"\b(?:(?:EXPECT|ASSERT)_THROW|_?THROWS_AS)\(.*, *(?:\w+::)*(\w+)\)"],
    callers_depend_on: CallersDependOn::WholeSignature,
    is_private: |_, declaration| {
        declaration.starts_with("static ") && !declaration.contains("inline")
    },
    ..Syntax::DEFAULT
};

/// Puts the tests that each script under `dir` registers into the workspace's script of the same
/// path. Returns the scripts that are missing or broken.
pub fn splice_registrations(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut unusable = Vec::new();
    for found in ignore::WalkBuilder::new(dir).standard_filters(false).build() {
        let found = found.map_err(std::io::Error::other).cannot("list", dir)?;
        let file = found.path();
        if !SCRIPTS.is_source(file) || file.is_dir() {
            continue;
        }
        let target = file.strip_prefix(dir).unwrap_or(file);
        let hidden = fs::read_to_string(file).cannot("read", file)?;
        let source = fs::read_to_string(target).ok();
        match source.as_ref().and_then(|source| registration::splice(source, &hidden)) {
            Some(spliced) if Some(&spliced) == source.as_ref() => {}
            Some(spliced) => fs::write(target, spliced).cannot("write", target)?,
            None => unusable.push(target.to_owned()),
        }
    }
    Ok(unusable)
}
