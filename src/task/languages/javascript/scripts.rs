//! Reads the `scripts` of a `package.json`, to find which step runs the tests and which ones build.

use std::path::Path;
use std::sync::LazyLock;

use globset::Glob;
use regex::Regex;
use serde_json::Value;

use crate::model::pattern;
use crate::task::languages::file_name;
use crate::task::runners::TestCommand;

/// Scripts may call one another in a cycle.
const MAX_DEPTH: usize = 6;

/// A word with its quotes, or an operator of the shell.
static WORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"&&|\|\||[;|]|(?:"(?:\\.|[^"\\])*"|'[^']*'|[^\s;|&]|&\d)+"#));
static CHECKS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"lint|prettier|\b(?:standard|semistandard|xo|biome|tsd|tstyche|flow|jshint|knip|attw|audit|",
        r"format|fmt|types?|typings|typecheck|check|size-limit|noEmit)\b"
    ))
});
static BUILD_SCRIPT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(?:build|compile|bundle|transpile|generate|codegen|prepare)\b"));
static BUILD_TOOL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?:\S+=\S* )*(?:tsc|babel|swc|rollup|rolldown|webpack|esbuild|tsup|tsdown|tshy|unbuild|obuild|",
        r"microbundle|bunchee|pkgroll|coffee|peggy|pegjs|node-gyp|cmake-js)(?: |$)|[ /]build(?:\.\w+)?(?: |$)"
    ))
});
/// Flags that measure, wait, stop early or add colours.
static UNWANTED_FLAG: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^--(?:(?:experimental-)?test-coverage|coverage|watch|bail|colors?\b|fail-fast|ui$)")
});

/// Programs that start a runner to measure it, or to give it variables.
const WRAPPERS: [&str; 7] = ["nyc", "c8", "istanbul", "cross-env", "env", "npx", "dotenv"];
const MANAGERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Starts a runner that reports each test.
    Test(String),
    /// Calls a script that only builds.
    BuildScript(String),
    Build(String),
    /// Lints, formats or checks types.
    Check,
    /// Runs a script in each package of a workspace.
    FansOut,
    Other(String),
}

/// What `npm run NAME` does, with the calls of other scripts followed.
pub fn steps(package: &Value, name: &str) -> Vec<Step> {
    script(package, name, 0)
}

fn script(package: &Value, name: &str, depth: usize) -> Vec<Step> {
    let names = [format!("pre{name}"), name.to_owned()];
    let lines = names.iter().filter_map(|name| package["scripts"][name].as_str());
    let lines = lines.filter(|_| depth < MAX_DEPTH);
    lines.flat_map(commands).flat_map(|words| command(package, &words, depth)).collect()
}

/// The commands of a line, without what reads their output or handles their failure.
fn commands(line: &str) -> Vec<Vec<&str>> {
    let words: Vec<&str> = WORD.find_iter(line).map(|word| word.as_str()).collect();
    let is_wanted = |word: &&str| !word.starts_with(['|', '>']) && !word.starts_with("2>");
    let commands = words.split(|word| ["&&", ";"].contains(word));
    commands.map(|words| words.iter().copied().take_while(is_wanted).collect()).collect()
}

fn command(package: &Value, words: &[&str], depth: usize) -> Vec<Step> {
    let (variables, words) = unwrapped(words);
    let line = |words: &[&str]| [&variables[..], words].concat().join(" ");
    if words.is_empty() {
        return Vec::new();
    }
    if fans_out(words) {
        return vec![Step::FansOut];
    }
    let called = called_scripts(package, words);
    if !called.is_empty() {
        let steps = called.into_iter().flat_map(|name| call(package, name, depth));
        let with_variables = |step| match step {
            Step::Test(test) => Step::Test(line(&[&test])),
            step => step,
        };
        return steps.map(with_variables).collect();
    }
    let words = match words {
        ["pnpm" | "npm", "exec", "--", rest @ ..]
        | ["pnpm" | "npm" | "yarn", "exec" | "run", rest @ ..]
        | ["pnpm" | "yarn", rest @ ..] => rest,
        words => words,
    };
    let test = line(&as_runner(words));
    vec![match line(words) {
        _ if TestCommand::new(&test).junit.is_some() => Step::Test(test),
        line if CHECKS.is_match(&line) => Step::Check,
        line if BUILD_TOOL.is_match(&line) => Step::Build(line),
        line => Step::Other(line),
    }]
}

fn call(package: &Value, name: &str, depth: usize) -> Vec<Step> {
    let steps = script(package, name, depth + 1);
    if steps.iter().any(|step| matches!(step, Step::Test(_) | Step::FansOut)) {
        steps
    } else if BUILD_SCRIPT.is_match(name) {
        vec![Step::BuildScript(name.to_owned())]
    } else if CHECKS.is_match(name) {
        vec![Step::Check]
    } else {
        steps
    }
}

/// Divides a command into its variables, and the words after its wrappers.
fn unwrapped<'a, 'w>(mut words: &'a [&'w str]) -> (Vec<&'w str>, &'a [&'w str]) {
    let mut variables = Vec::new();
    loop {
        words = match words {
            [variable, rest @ ..] if variable.contains('=') && !variable.starts_with('-') => {
                variables.push(*variable);
                rest
            }
            [wrapper, rest @ ..] if WRAPPERS.contains(wrapper) => {
                let has_options =
                    rest.first().is_some_and(|it| it.starts_with('-') || *it == "cover");
                let is_start = |at: &usize| {
                    MANAGERS.contains(&rest[*at])
                        || rest[*at].starts_with(char::is_alphabetic) && rest[*at].contains('=')
                        || TestCommand::new(&as_runner(&rest[*at..]).join(" ")).junit.is_some()
                };
                let start = if has_options { (0..rest.len()).find(is_start) } else { Some(0) };
                let Some(start) = start else { return (variables, words) };
                &rest[start..]
            }
            _ => return (variables, words),
        }
    }
}

fn as_runner<'w>(words: &[&'w str]) -> Vec<&'w str> {
    let mut words = words.to_vec();
    words.retain(|word| !UNWANTED_FLAG.is_match(word) && *word != "--");
    // Coverage tools start mocha by this name.
    if let Some(program) = words.first_mut().filter(|it| file_name(Path::new(it)) == "_mocha") {
        *program = "mocha";
    }
    words
}

fn fans_out(words: &[&str]) -> bool {
    let flags = ["-r", "--recursive", "--workspaces", "-ws", "--ws", "workspaces", "recursive"];
    let selects = |word: &&str| flags.contains(word) || word.starts_with("--filter");
    ["turbo", "lerna", "nx", "wsrun", "lage"].contains(&words[0])
        || MANAGERS.contains(&words[0]) && words.iter().any(selects)
}

fn called_scripts<'p>(package: &'p Value, words: &[&str]) -> Vec<&'p str> {
    let names = || package["scripts"].as_object().into_iter().flat_map(|it| it.keys());
    let mut arguments = words[1..].iter().filter(|word| !word.starts_with('-'));
    let patterns: Vec<&str> = match words[0] {
        "node" if words.get(1) == Some(&"--run") => Vec::from_iter(arguments.next().copied()),
        "run-s" | "run-p" | "npm-run-all" | "concurrently" => arguments.copied().collect(),
        program if MANAGERS.contains(&program) => {
            Vec::from_iter(arguments.find(|word| !["run", "run-script"].contains(word)).copied())
        }
        _ => Vec::new(),
    };
    let matching = |pattern: &str| {
        let pattern = pattern.trim_matches(['"', '\'']).trim_start_matches("npm:");
        let glob = Glob::new(pattern).ok().map(|glob| glob.compile_matcher());
        names().filter(move |name| glob.as_ref().is_some_and(|glob| glob.is_match(name)))
    };
    patterns.into_iter().flat_map(matching).map(String::as_str).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn of(test: &str) -> Vec<Step> {
        let scripts = json!({"test": test, "lint": "node style.js", "build": "node make.js",
            "test:unit": "ava", "test:types": "tsc", "again": "npm test"});
        steps(&json!({"scripts": scripts}), "test")
    }

    #[test]
    fn the_runner_is_found_behind_wrappers_and_without_flags_that_hinder() {
        for (script, runner) in [
            ("nyc --reporter lcov --exclude test mocha --bail 'a && b'", "mocha 'a && b'"),
            ("cross-env TZ=UTC c8 -r text npm run --silent test:unit", "TZ=UTC ava"),
            ("istanbul cover node_modules/.bin/_mocha -- test/", "mocha test/"),
            ("tape test/*.js | tap-spec", "tape test/*.js"),
            ("yarn jest --watchAll --coverage=true", "jest"),
            (
                "node --trace-gc node_modules/jest/bin/jest.js",
                "node --trace-gc node_modules/jest/bin/jest.js",
            ),
        ] {
            assert_eq!(of(script), [Step::Test(runner.into())], "{script}");
        }
    }

    #[test]
    fn checks_builds_and_fan_outs_are_told_apart() {
        use Step::*;
        assert_eq!(
            of("eslint . && tsc --noEmit; yarn lint && tsc -b && pnpm build && node t.js"),
            [
                Check,
                Check,
                Check,
                Build("tsc -b".into()),
                BuildScript("build".into()),
                Other("node t.js".into())
            ]
        );
        assert_eq!(of("run-s 'test:*'"), [Test("ava".into()), Check]);
        assert_eq!(of("pnpm --color -r run test"), [FansOut]);
        assert_eq!(of("npm run again"), []);
    }
}
