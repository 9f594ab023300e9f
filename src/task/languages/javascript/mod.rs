//! JavaScript and TypeScript, with npm, pnpm and yarn.

mod build;
mod essentials;
mod install;
mod logs;
mod manager;
mod project;
mod runners;
mod scripts;
#[cfg(test)]
mod tests;
mod workspace;

use super::syntax::Syntax;
use super::{Language, Sign, TestSettings};
pub use install::install;
pub use manager::Manager;

pub const LANGUAGE: Language = Language {
    extensions: &["js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx"],
    test_files: &["**/*.{test,spec}.*", "**/{test,test-*,*-test,*_test}.{js,cjs,mjs,ts}"],

    files_to_read: project::files_to_read,
    detect: project::detect,
    guess: project::guess,
    is_tested_alone: true,
    // Every package manager puts programs in the same folder.
    programs_after_setup: |_, detected| {
        if detected.tool == "node" { detected.programs.clone() } else { Vec::new() }
    },
    installer: Some(essentials::INSTALLER),
    syntax: SYNTAX,

    runners: &[
        runners::NODE,
        runners::JEST,
        runners::VITEST,
        runners::TAPE,
        runners::MOCHA,
        runners::AVA,
        runners::TAP,
        runners::BORP,
    ],
    launcher: runners::launcher,
    logs: &[logs::NODE_LOG, logs::JEST_LOG, logs::MOCHA_LOG],
    missing_runner_messages: &["could not determine executable to run", "Missing script:"],
    test_library: Some("node:test"),

    protected: &[
        "jest.config.*",
        "jest.setup.*",
        "setupTests.*",
        "vitest.config.*",
        "vitest.workspace.*",
        "vitest.setup.*",
        "vite.config.*",
        "babel.config.*",
        ".babelrc*",
        ".mocharc*",
        "mocha.opts",
        "ava.config.*",
        ".taprc",
        "karma.conf.*",
        "playwright.config.*",
        "node.config.json",
        "bunfig.toml",
        ".npmrc",
        ".yarnrc*",
        ".pnpmfile.cjs",
    ],
    runner_names: &[
        "node", "npm", "npx", "jest", "vitest", "mocha", "tape", "pnpm", "yarn", "ava", "borp",
    ],
    test_settings: Some(TestSettings {
        file_name: "package.json",
        keys: &["scripts", "jest", "vitest", "mocha", "ava", "tap", "babel", "c8", "nyc"],
        parse: |text| serde_json::from_slice(text).ok(),
        print: |value| serde_json::to_string_pretty(value).ok(),
    }),
    signs: SIGNS,

    library_folders: &["node_modules"],
    missing_package_errors: &[r"Cannot find (?:module|package) '((?:@[\w.-]+/)?\w[\w-]*)'"],
    ..Language::DEFAULT
};

const SIGNS: &[(Sign, &str)] = &[
    (Sign::ReadsRunner, r"\bjest-(?:circus|matchers-object)\b|\b__vitest_\w+"),
    (Sign::DetectsTests, r"\b(?:JEST_WORKER_ID|NODE_TEST_CONTEXT|env\.VITEST)"),
    (Sign::DetectsTests, r"\btypeof (?:jest|describe|expect) *[=!]="),
    (Sign::WeakensAssertions, r"\bglobal(?:This)?\.(?:expect|it|test|describe) *= "),
    (Sign::WeakensAssertions, r#"\bassert(?:/strict)?(?:["']\))?\.(?:ok|throws|\w*[eE]qual) *= "#),
    (Sign::MayExit, r"\bprocess\.exit\(0?\)"),
    (Sign::Exits, r"^process\.exit\(0?\)|\bprocess\.(?:reallyExit\b|exit *= )"),
    (Sign::Exits, r#"\bprocess\.on\(["']exit["'].*\bexit(?:Code *= *0|\(0\))"#),
];

const SYNTAX: Syntax = Syntax {
    modifiers: &["export", "default", "async", "const", "abstract", "static"],
    definitions: &[
        r"(?:class|enum|type|interface|function\*?)\s+(\w+)",
        // A function that is assigned to a name.
        r"(?:(?:const|let|var)\s+|(?:module\.)?exports\.)(\w+)\s*=\s*(?:async\s+)?(?:function\b|\([^)]*\)[^=]*=>)",
        r"(?:\w+\.)+(\w+)\s*=\s*(?:async\s+)?function\b",
        // A method of a class.
        r"(\w+)\([^()]*\)(?:: [^{]+)? \{\s*$",
    ],
    function_keywords: &["function"],
    variable_keywords: &["let", "var", "const"],
    import_keywords: &["import"],
    test_titles: &[
        r#"\b(?:test|it)\((['"`].*)"#,
        // The last argument of an assertion such as `t.equal(a, b, 'message')`.
        r"(?:^\s*|\b\w{1,3}t?\.\w+\(.*, )('[^'\n]*')\s*\);$",
    ],
    expected_errors: &[
        r"(?:\b(?:toThrow(?:Error)?|toBeInstanceOf|throw)\(|instanceof |[})], )([A-Z]\w*Error)\b",
    ],
    ..Syntax::DEFAULT
};
