//! Whole prompts, from small commits.

use super::*;

const OLD_TEST: &str = "def test_old():\n    assert read('5m').is_set() == 1\n";

fn prompt(message: &str, fix: &str, tests: &str) -> Prompt {
    let commit =
        Commit { id: String::new(), parent: None, message: message.into(), branch: Vec::new() };
    let code = "def read(text):\n    pass\n";
    let change = Change::of(&[
        ("a.py", code, &format!("{code}    {fix}\n")),
        ("test_a.py", OLD_TEST, tests),
    ]);
    Prompt::new(&commit, &change, &Names::new(), &Internals::default())
}

/// The code that the prompt shows of these new tests.
fn shown(message: &str, fix: &str, tests: &[&str]) -> String {
    let text = prompt(message, fix, &[&[OLD_TEST], tests].concat().concat()).text().text;
    text.split("```").nth(1).unwrap_or_default().trim().to_owned()
}

#[test]
fn a_fix_shows_one_case_without_its_comments_and_hides_the_like_ones() {
    let tests = [
        "def test_blank():\n    assert read('') == 0\n",
        "def test_sign():\n    # Look at text[0].\n    assert read('-5m') == -5\n    assert read('-1h') == -60\n",
    ];
    let expected = "def test_sign():\n    assert read('-5m') == -5\n...";
    assert_eq!(shown("Fix times that have a sign", "x = 1", &tests), expected);
    let account = format!("Fix times\n\n{}", "A time that has a sign was misread. ".repeat(8));
    assert_eq!(shown(&account, "x = 1", &tests), "");
}

#[test]
fn a_case_that_holds_a_choice_of_the_fix_is_shown() {
    let plain = "def test_sign():\n    assert read('-5m')\n";
    let choices = [
        ("return kinds.Literal", "assert read('$').kind is T.Literal"),
        ("limit = 4096", "assert len(read('a')) == 4096"),
        ("x = 1", r"assert str(read('1, 2')) == '1\n, 2'"),
    ];
    for (fix, check) in choices {
        let test = format!("def test_it():\n    {check}\n");
        assert_eq!(shown("Fix times that have a sign", fix, &[plain, &test]), test.trim());
    }
}

#[test]
fn no_prompt_gives_every_input_of_the_hidden_tests() {
    let only = |check: &str| format!("def test_it():\n    assert {check}\n");
    let shown = |fix, check| shown("Fix times that have a sign", fix, &[&only(check)]);
    assert_eq!(shown("x = 1", "read('-5m') == -5"), "");
    assert_eq!(shown("n = 4096", "read('a', 3) == 4096"), only(r#"read("…", …) == 4096"#).trim());
    assert_eq!(
        shown("x = 7", r"read('a, b') == 'a\n, b'"),
        only(r#"read("…") == 'a\n, b'"#).trim()
    );

    assert_eq!(shown("x = 7", r"fails(read('a\nb'))"), "");
    let rendered = shown("x = 7", r"equal(read('a\nb'), 'b\nc')");
    assert_eq!(rendered, only(r#"equal(read("…"), 'b\nc')"#).trim());

    let edit = prompt("fix: compare the first character", "x = 1", &only("read('-5m') == -5"));
    assert!(edit.is_thin());
    assert!(prompt("fix: compare the first character", "x = 1", &only("read(None)")).is_thin());
}

#[test]
fn a_table_in_a_constant_is_left_out_and_every_choice_of_the_fix_is_given() {
    let table = "CASES = [('1d', 1), ('2w', 14)]\n";
    let test =
        "def test_units():\n    for text, days in CASES:\n        assert read(text) == days\n";
    let code = shown("Add days and weeks", "x = 1", &[table, test]);
    assert!(code.contains("CASES = ") && !code.contains("2w"), "{code}");

    let test = "def test_it():\n    assert size('aa') == 4096\n    assert size('bb') == 8192\n";
    let code = shown("Fix times that have a sign", "n = 4096 if a else 8192", &[test]);
    assert!(code.contains("4096") && code.contains("8192") && !code.contains("bb"), "{code}");
}

#[test]
fn a_feature_shows_each_kind_of_case_that_no_title_states() {
    let table = |first: &str| {
        format!(
            "@mark.parametrize('text, days', [\n    {first}\n    ('2w',\n     14),\n    ('', 0),\n])\n\
                 def test_days(text, days):\n    assert read(text) == days"
        )
    };
    let stated = "\ndef test_raises_for_an_unknown_unit():\n    assert fails('1y')\n";
    assert_eq!(shown("Add days and weeks", "x = 7", &[&table("('1d', 1),"), stated]), table("..."));

    let many = String::from_iter(
        (0..50).map(|n| format!("def test_{n}():\n    assert f_{}()\n", "x".repeat(n))),
    );
    assert_eq!(
        prompt("Add days and weeks", "x = 1", &many).excess().unwrap(),
        "100 lines of examples"
    );
}

#[test]
fn of_a_long_old_test_only_the_surroundings_of_the_edit_are_shown() {
    let test = |last: u8| {
        let checks = String::from_iter((1..20).map(|n| format!("    assert read({n})\n")));
        format!("def test_all():\n{checks}    assert read(0) == {last}\n")
    };
    let change = Change::of(&[("test_a.py", &test(1), &test(2))]);
    let cases = Cases::of(&change);
    let lines = Vec::from_iter(cases.tests[0].text.lines().map(str::trim));
    assert_eq!(lines[..3], ["def test_all():", "...", "assert read(17)"]);
    assert_eq!(lines.last(), Some(&"assert read(0) == 2"));
}

#[test]
fn an_edit_alone_is_no_request() {
    let checks = "    assert read('-5m') == -5\n    assert read('-1h') == -60\n";
    let test = format!("{OLD_TEST}def test_a():\n{checks}");
    let fix = prompt("fix: compare the first character", "x = 1", &test);
    assert!(!fix.is_thin() && !fix.text().text.contains("compare") && fix.headline() == "bug");
    let change = prompt("Compare the first character", "x = 1", &test);
    assert!(change.is_thin() && !change.is_chore() && change.headline() == "change");
    assert!(!prompt("fix: upgrade header is dropped on a redirect", "x = 1", &test).is_chore());

    assert!(prompt("Rename the reader of times", "x = 1", &test).is_chore());
    let follows = OLD_TEST.replace("is_set()", "is_set");
    assert!(prompt("Make is_set a property of times", "x = 1", &follows).is_chore());
}
