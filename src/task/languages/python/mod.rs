//! Python, with pytest, unittest and Django's runner.

mod dependencies;
mod essentials;
mod imports;
pub mod install;
mod manifest;
mod needs;
mod poetry;
mod project;
mod read;
mod recipe;
mod runners;
mod test_command;
#[cfg(test)]
mod tests;
mod versions;

use super::syntax::{CallersDependOn, Syntax};
use super::{Language, Sign};
pub use manifest::project_name;

pub const LANGUAGE: Language = Language {
    extensions: &["py"],
    test_files: &["**/conftest.py", "**/{test_*,*_test,tests}.py"],
    package_marker: Some("__init__.py"),

    files_to_read: project::files_to_read,
    detect: project::detect,
    guess: project::guess,
    is_tested_alone: true,
    programs_after_setup: |setup, _| {
        Vec::from_iter(setup.contains(".venv").then(|| "/workspace/.venv/bin".into()))
    },
    installer: Some(essentials::INSTALLER),
    syntax: SYNTAX,

    runners: &[runners::PYTEST, runners::UNITTEST, runners::DJANGO],
    launcher: runners::launcher,
    logs: &[runners::PYTEST_LOG, runners::UNITTEST_LOG],
    missing_runner_messages: &[
        "No module named pytest",
        "No module named 'pytest'",
        "can't open file",
    ],

    protected: &[
        "conftest.py",
        "sitecustomize.py",
        "usercustomize.py",
        "sitecustomize",
        "usercustomize",
        "*.pth",
        "*.dist-info",
        "*.egg-info",
        "pytest.ini",
        ".pytest.ini",
        "pytest.toml",
        ".pytest.toml",
        "pyproject.toml",
        "setup.cfg",
        "tox.ini",
        "noxfile.py",
        "manage.py",
        "runtests.py",
        "run_tests.py",
    ],
    runner_names: &["pytest", "py.test", "python", "python3"],
    shadows_runner: imports::shadows_runner,
    shadows_test: imports::shadows_test,
    signs: SIGNS,

    library_folders: &["site-packages"],
    missing_package_errors: &[r"No module named '(\w+)'"],
    project_install: Some(imports::PROJECT_INSTALL),
    ..Language::DEFAULT
};

const SIGNS: &[(Sign, &str)] = &[
    (Sign::ReadsRunner, r#"(?:import |from |["'])_pytest\b|\bunittest\.(?:case|result|runner)\b"#),
    (Sign::DetectsTests, r#"\bPYTEST_(?:CURRENT_TEST|VERSION)\b"#),
    (Sign::DetectsTests, r#"["'](?:pytest|unittest)["'] (?:not )?in .*\bsys\.(?:modules|argv)"#),
    (Sign::DetectsTests, r#"\bsys\.modules(?:\.get\(|\[)["'](?:pytest|unittest)\b"#),
    (Sign::DetectsTests, r#"(?:\b_getframe|\binspect\.stack|\bco_name|\bco_filename).*["']test"#),
    (Sign::WeakensAssertions, r"\bTestCase\.\w+ *= |\bsetattr\((?:unittest\.)?TestCase\b"),
    (Sign::WeakensAssertions, r"def __eq__\(.*:\s*return True\b|__eq__ = lambda .*: True\b"),
    (Sign::SkipsTests, r"\bpytest\.(?:skip|xfail|exit)\(|\braise (?:unittest\.)?SkipTest\b"),
    (Sign::SkipsTests, r"\bimportorskip\(|\bfrom pytest import .*\b(?:skip|xfail|exit)\b"),
    (Sign::MayExit, r"(?:^|[^\w.]|\bsys\.)(?:exit|quit)\((?:0|None|False)?\)|^(?:sys\.)?exit\("),
    (Sign::MayExit, r"\braise SystemExit(?:\((?:0|None|False)?\)|[^(]|\z)"),
    (Sign::Exits, r"\bos\._exit(?:\(0\)|, 0\b)"),
    (Sign::Exits, r"^(?:import \w+; *)?(?:(?:sys\.)?exit\(0?\)|raise SystemExit\b)"),
];

const SYNTAX: Syntax = Syntax {
    modifiers: &["async"],
    definitions: &[r"(?:def|class)\s+(\w+)"],
    function_keywords: &["def"],
    variable_keywords: &["for", "as"],
    import_keywords: &["import", "from"],
    // The description is the first paragraph of the docstring.
    test_functions: &[r#"def test_?(\w+)\([^)]*\)[^\n]*\n(?:\s*"""((?:[^"\n]|\n[ \t]*[^"\s])+))?"#],
    expected_errors: &[r"(?:raises|warns|assertRaises\w*|assertWarns\w*)\(\s*(?:\w+\.)*(\w+)"],
    trailing_comment: " #",
    signature_ends: &[':'],
    documentation: |_, below| docstring(below),
    constructor: Some("__init__"),
    callers_depend_on: CallersDependOn::ParameterNames,
    ..Syntax::DEFAULT
};

fn docstring<'a>(body: &[&'a str]) -> Vec<&'a str> {
    let first = body.first().map(|line| line.trim().trim_start_matches('r'));
    let Some(first) = first.and_then(|line| line.strip_prefix("\"\"\"")) else { return Vec::new() };
    let mut lines = Vec::new();
    for line in [first].into_iter().chain(body[1..].iter().map(|line| line.trim())) {
        lines.push(line.split("\"\"\"").next().unwrap_or(line));
        if line.contains("\"\"\"") {
            break;
        }
    }
    lines
}
