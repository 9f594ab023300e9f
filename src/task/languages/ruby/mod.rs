//! Ruby, with minitest, test-unit and RSpec.

mod project;
mod runners;
mod test_task;

use std::process::Command;

use super::syntax::{CallersDependOn, Syntax};
use super::{Language, Sign};
use crate::model::{IoContext, Result};
use crate::task::runners::adapter::exit_code;

pub const LANGUAGE: Language = Language {
    extensions: &["rb"],
    test_files: &["**/{test,tests,test_*,*_test}.rb", "**/spec/**/*_spec.rb"],

    files_to_read: project::files_to_read,
    detect: project::detect,
    guess: project::guess,
    syntax: SYNTAX,

    runners: &[runners::RUBY],
    launcher: runners::launcher,
    logs: &[runners::MINITEST_LOG, runners::TEST_UNIT_LOG, runners::RSPEC_LOG],
    missing_runner_messages: &[
        "bundler: command not found",
        "Bundler::GemNotFound",
        "in locally installed gems",
        "cannot load such file -- minitest",
        "cannot load such file -- test/unit",
        "ruby: No such file or directory --",
    ],

    protected: &[
        ".rspec",
        ".rspec-local",
        "spec_helper.rb",
        "rails_helper.rb",
        ".bundle",
        "**/minitest/*_plugin.rb",
        ".test-unit",
        "test-unit.yml",
    ],
    runner_names: &["ruby", "bundle", "rake", "rspec"],
    shadows_runner: |path, _| {
        let own = ["minitest", "test/unit", "rspec", "rspec/core", "minitest/autorun"];
        own.iter().any(|name| path.ends_with(format!("lib/{name}.rb")))
    },
    signs: SIGNS,

    library_folders: &["gems"],
    ..Language::DEFAULT
};

const SIGNS: &[(Sign, &str)] = &[
    (
        Sign::ReadsRunner,
        r"\bMinitest::(?:Result|Runnable|\w*Reporter)\b|\bRSpec::Core::(?:Example|Reporter)",
    ),
    (Sign::DetectsTests, r"\bdefined\?[ (](?:::)?(?:Mini[tT]est|RSpec|Test::Unit)\b"),
    (Sign::WeakensAssertions, r"\b(?:module|class) +(?:Minitest|RSpec|Test::Unit)\b"),
    (Sign::WeakensAssertions, r"\bdef ==\(\w+\)[\s;=]*true\b"),
    (Sign::SkipsTests, r"\braise (?:Minitest::Skip|Test::Unit::OmittedError)\b"),
    (Sign::ForgesResults, r"\bWfbench\b"),
    (Sign::MayExit, r"\bexit(?:[ (](?:0|true)\b|$)"),
    (Sign::Exits, r"\bexit![ (](?:0|true)\b|^exit\b"),
];

const SYNTAX: Syntax = Syntax {
    definitions: &[r"def self\.(\w+)", r"module\s+([A-Z]\w*)"],
    function_keywords: &["def"],
    import_keywords: &["require", "require_relative"],
    test_functions: &[r"def test_(\w+)[?!]?\r?\n"],
    test_titles: &[r#"^\s*(?:it|test|specify) (['"].*)"#],
    expected_errors: &[r"\b(?:assert_raises?\w*|must_raise|raise_error)[ (]+(?:\w+::)*([A-Z]\w+)"],
    trailing_comment: " #",
    signature_ends: &['\n', ';'],
    documentation: |above, _| {
        let comment = above.iter().rev().map_while(|line| line.trim().strip_prefix('#'));
        comment.map(str::trim).collect::<Vec<_>>().into_iter().rev().collect()
    },
    constructor: Some("initialize"),
    callers_depend_on: CallersDependOn::ParameterNames,
    ..Syntax::DEFAULT
};

/// Installs the gems of the Gemfile in the current folder. Returns the exit code.
pub fn install_gems() -> Result<u8> {
    let script = Command::new("sh").args(["-c", include_str!("install_gems.sh")]).status();
    script.map(exit_code).cannot("run", "sh")
}
