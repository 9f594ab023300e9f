//! Tells from a runner's output that no test ran. Several runners then exit 0.
//!
//! Output can only take a pass away, so printing these lines gains an agent nothing.

use std::sync::LazyLock;

use regex::Regex;

use crate::sandbox::Ending;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

/// How cargo, unittest, tape, node, pytest, go, jest, vitest and mocha say that they ran none.
static NONE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?mx) ^test\ result:\ ok\.\ 0\ passed | ^Ran\ 0\ tests | ^(?:\#|ℹ)\ tests\ 0$
        | no\ tests\ ran\ in\ | ^=*\ ?[0-9]+\ (?:skipped|deselected)(?:,\ [0-9]+\ warnings?)?\ in\ 
        | \[no\ test\ files\] | \[no\ tests\ to\ run\] | ^No\ test(?:s|\ files)\ found | ^\ *0\ passing",
    )
});

/// How they say that they ran some. One command may run several runners, or several packages.
static SOME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?mx) ^Ran\ [1-9] | ^(?:\#|ℹ)\ tests\ [1-9] | (?-u:\b)[1-9][0-9]*\ (?:passed|passing|failed|failing)
        | ^ok\ +\t[^\[\n]*$ | ^---\ (?:PASS|FAIL)",
    )
});

pub fn no_test_ran(output: &str) -> bool {
    // Most output has none of these words, and then no pattern need be compiled.
    ["test", "skipped", "deselected", "passing"].iter().any(|word| output.contains(word))
        && NONE.is_match(output)
        && !SOME.is_match(output)
}

pub fn runner_is_missing(ending: &Ending, output: &str) -> bool {
    let messages = [
        "No module named pytest",
        "No module named 'pytest'",
        "could not determine executable to run",
        "Missing script:",
        "no test target named",
        "can't open file",
        "sh: 0: cannot open",
    ];
    matches!(ending, Ending::Exited(126 | 127))
        || messages.iter().any(|message| output.contains(message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_empty_only_if_no_part_of_it_ran_a_test() {
        let cargo = |passed| {
            format!("running tests\ntest result: ok. {passed} passed; 0 failed; 0 ignored\n")
        };
        for empty in [
            &cargo(0),
            "Ran 0 tests in 0.000s\n\nOK\n",
            "1..0\n# tests 0\n",
            "2 skipped in 0.01s\n",
            "ok  \tm\t0.1s [no tests to run]\n",
        ] {
            assert!(no_test_ran(empty), "{empty}");
        }
        for real in [
            &(cargo(0) + &cargo(10)),
            "?   \ta\t[no test files]\nok  \tb\t0.1s\n",
            "1 passed, 2 skipped in 1s",
            "",
        ] {
            assert!(!no_test_ran(real), "{real}");
        }
    }
}
