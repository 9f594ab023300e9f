//! Any right fix passes a mined task, and the prompt does not give the fix away.

use super::History;

const CALC: &str =
    "def _clamp(n):\n    return max(n, 0)\ndef double(n):\n    return _clamp(n) * 2\n";
const FIXED: &str = "def _twice(n):\n    \"\"\"\n    >>> _twice(1)\n    2\n    \"\"\"\n    return n + n\n\
                     def double(n):\n    if n is None:\n        raise ValueError('got no number to double')\n    return _twice(n)\n";

const TESTS: &str = "\
import datetime, time, pytest
from calc import _twice, double
def test_helper():
    assert _twice(3) == 6
def test_negative():
    assert double(-2) == -4
def test_none():
    with pytest.raises(ValueError, match='no number'):
        double(None)
@pytest.mark.parametrize('day', [str(datetime.datetime.now(datetime.timezone.utc).date()), '1999-12-31'])
def test_day(day):
    pass
def test_zone():
    assert abs(time.timezone) not in (12 * 3600, 14 * 3600)
";

const SQUASHED: &str = "fix: double negatives, and refuse no number (#7)

* double() called _clamp() in calc.py; delete _clamp

* address review comments

* Raise an error for None by checking it first

---------

Co-authored-by: T <t@example.com>";

#[test]
fn another_right_fix_passes_and_the_prompt_states_only_the_problem() {
    let history = History::new(&[
        ("calc.py", CALC),
        ("pytest.ini", "[pytest]\naddopts = --doctest-modules\npythonpath = .\n"),
        ("tests/test_old.py", "def test_old():\n    return None\n"),
    ]);
    history.commit(SQUASHED, &[("calc.py", FIXED), ("tests/test_calc.py", TESTS)]);
    let test = "from more import _half\ndef test_half():\n    assert _half(2) == 1\n";
    history.commit(
        "Halve a number without rounding it",
        &[("more.py", "def _half(n):\n    return n / 2\n"), ("tests/test_more.py", test)],
    );
    let test = "import limits\ndef test_limit():\n    assert limits.TOP == 9\n";
    history.commit("Fix limits", &[("limits.py", "TOP = 9\n"), ("tests/test_limits.py", test)]);

    history.0.wfbench("mine repo --out bench --setup '' --test 'python3 -m pytest -q'").exits(0);
    assert_eq!(
        history.dropped(),
        [
            "thin-prompt Fix limits",
            "private-tests Halve a number without rounding it",
            "no-parent Start"
        ]
    );
    let suite = history.suite();
    let prompt = suite.split("prompt: |\n").nth(1).unwrap().lines();
    let prompt = prompt.take_while(|line| line.is_empty() || line.starts_with("      "));
    assert_eq!(
        Vec::from_iter(prompt.map(str::trim).filter(|line| !line.is_empty())),
        [
            "Make this fix to the project:",
            "double negatives, and refuse no number",
            "Raise an error for None",
            "The tests expect these errors: `ValueError`.",
            "The tests look for this wording:",
            "- `no number`",
            "These examples from the tests show what is wanted. Other inputs must work too.",
            "In `tests/test_calc.py`:",
            "```",
            "def test_none():",
            "with pytest.raises(ValueError, match='no number'):",
            "double(None)",
            "```",
        ]
    );
    assert_eq!(
        history.must_pass(),
        [[
            "tests.test_calc.test_negative",
            "tests.test_calc.test_none",
            r#""tests.test_calc.test_day[1999-12-31]""#,
            "tests.test_old.test_old",
        ]]
    );
    let fix = r#"printf 'def double(n):\n if n is None: raise ValueError("no number")\n return 2 * n\n' > calc.py"#;
    assert_eq!(history.solved_by(&[("other", fix), ("idle", "true")]), ["other"]);
}

#[test]
fn a_fix_need_not_declare_the_development_dependency_of_the_hidden_tests() {
    let manifest = |name: &str| format!("[package]\nname = '{name}'\nedition = '2021'\n");
    let history = History::new(&[
        (".gitignore", "target\nCargo.lock\n"),
        ("Cargo.toml", &(manifest("calc") + "[workspace]\nmembers = ['util']\n")),
        ("src/lib.rs", "pub fn double(n: i8) -> i8 { n.max(0) * 2 }\n"),
        ("util/Cargo.toml", &(manifest("util") + "[lib]\ntest = false\n")),
        ("util/src/lib.rs", "pub const MINUS_TWO: i8 = -2;\n"),
    ]);
    let needs_util =
        history.0.read("repo/Cargo.toml") + "[dev-dependencies]\nutil = {path = 'util'}\n";
    history.commit(
        "Fix double for negatives",
        &[
            ("Cargo.toml", &needs_util),
            ("src/lib.rs", "pub fn double(n: i8) -> i8 { n * 2 }\n"),
            ("tests/t.rs", "#[test] fn neg() { assert_eq!(calc::double(util::MINUS_TWO), -4) }\n"),
        ],
    );
    history.mine("--setup ''").exits(0);
    assert_eq!(history.solved_by(&[("right", "sed -i 's/.max(0)//' src/lib.rs")]), ["right"]);
}
