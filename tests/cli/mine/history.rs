//! Which commits become tasks, and what is said of the others.

use super::{History, SHELL_TESTS};

#[test]
fn each_unfit_commit_is_dropped_for_its_own_reason() {
    let history = History::shell();
    history.commit("Document it", &[("README.md", "Read me.\n")]);
    history.commit("Untested", &[("other.sh", "other=1\n")]);
    history.add_setting("colour", "Add colour");
    history.0.sh("cd repo; git revert --no-edit HEAD");
    history.add_setting("colour", "Add colour again");
    let design = "Keep the cache in one file, and replace it with a rename.\n";
    history.0.write("repo/AGENTS.md", design);
    history.add_setting("cache", "Add a cache");
    history.commit("Half done", &[("half.sh", "half=1\n"), ("tests/half.sh", "false\n")]);
    history.commit(
        "Finish",
        &[
            ("half.sh", "half=2\n"),
            ("tests/half.sh", "true\n"),
            ("tests/one.sh", ". ./half.sh; [ $half = 2 ]\n"),
        ],
    );
    history.0.write("repo/requirements.txt", "left-pad\n");
    history.add_setting("pad", "Pad");

    let outcome = history.mine(&format!("{SHELL_TESTS} --setup ''")).exits(0);
    outcome
        .says("Mined 1 task from 10 commits")
        .says("     1  duplicate        repeats a newer commit");
    assert_eq!(history.tasks(), ["add-colour-again"]);
    let expected = [
        "new-dependency Pad",
        "parent-broken Finish",
        "solution-fails Half done",
        "leaked Add a cache",
        "no-tests Revert \"Add colour\"",
        "duplicate Add colour",
        "no-tests Untested",
        "no-code Document it",
        "no-parent Start",
    ];
    assert_eq!(history.dropped(), expected);
    assert_eq!(history.0.sh("ls bench/oracles bench/solutions | grep -c -- -"), "2");
    history.0.wfbench("check --tasks bench/suite.yaml").exits(0);
}

#[test]
fn a_parent_whose_tests_hang_is_given_up_before_the_timeout() {
    let history = History::new(&[("wait.sh", "sleep 600\n"), ("tests/one.sh", "true\n")]);
    history.commit("End the wait", &[("wait.sh", "true\n"), ("tests/wait.sh", "sh wait.sh\n")]);
    history.mine(&format!("{SHELL_TESTS} --timeout 30")).exits(1).says("     1  timeout");
    let dropped = history.0.read("bench/dropped.txt");
    assert!(dropped.contains("because the tests took only"), "{dropped}");
}

#[test]
fn a_merged_branch_is_one_task_and_a_long_lived_branch_is_several() {
    let history = History::shell();
    history.0.sh("cd repo; git checkout -qb stable");
    history.add_setting("left", "Add left");
    history.add_setting("right", "Add right");
    history.0.sh("cd repo; git checkout -q main; git checkout -qb topic");
    history.commit("Read the sound setting\n\nSigned-off-by: Test", &[("sound.sh", "sound=on\n")]);
    history.0.write("repo/CHANGELOG.md", "# Changes\n\n- Sound is on at first (#12).\n");
    history.add_setting("sound", "Fix typo");
    history.0.sh(
        "cd repo; git checkout -q main
         git merge -q --no-ff topic -m 'Merge pull request #12 from a/topic' -m 'Add sound, fixes https://a.test/7'
         git merge -q --no-ff stable -m \"Merge branch 'stable'\"",
    );

    history.mine(SHELL_TESTS).exits(0).says("These prompts are thin");
    assert_eq!(history.tasks(), ["add-right", "add-left", "add-sound"]);
    let prompt = "      Add sound\n\n      Read the sound setting\n\n      Sound is on at first.\n";
    assert!(history.suite().contains(prompt), "{}", history.suite());
}

#[test]
fn a_change_to_test_data_alone_is_a_test_and_a_deleted_test_is_gone() {
    let check = "sh greet.sh | cmp - tests/greeting.snap\n";
    let history = History::new(&[
        ("greet.sh", "echo hi\n"),
        ("tests/greet.sh", check),
        ("tests/greeting.snap", "hi\n"),
        ("tests/old.sh", "grep -q hi greet.sh\n"),
    ]);
    history.commit(
        "Say hello",
        &[("greet.sh", "echo hello\n"), ("tests/greeting.snap", "hello\n"), ("tests/old.sh", "")],
    );
    history.mine(SHELL_TESTS).exits(0);
    let agents =
        [("fixes", "echo 'echo hello' > greet.sh"), ("weakens", "echo true > tests/greet.sh")];
    assert_eq!(history.solved_by(&agents), ["fixes"]);
}

#[test]
fn a_test_whose_result_varies_makes_no_task() {
    let history = History::shell();
    // With the fix, a name that is new on every run passes. So no test passes twice.
    let report = r#"[ -f luck.sh ] && name=$(cat /proc/sys/kernel/random/uuid)
        echo "<testsuite><testcase name='steady'/><testcase name='${name:-steady}'/></testsuite>" > r.xml"#;
    history.commit("Add a report", &[("tests/report", report)]);
    history.add_setting("luck", "Add luck");
    history.mine("--test 'sh tests/report' --junit r.xml").exits(1).says("error[nothing-mined]");
    assert_eq!(history.dropped()[0], "flaky Add luck");
}

#[test]
fn path_since_and_test_paths_narrow_the_history() {
    let history = History::new(&[("web/a", "1\n"), ("api/a", "1\n"), ("checks/all", "true\n")]);
    let change = |folder: &str, value: u8| {
        let check = format!("grep -q {value} {folder}/a\n");
        history.commit(
            &format!("Let {folder} return {value}"),
            &[(&format!("{folder}/a"), &format!("{value}\n")), ("checks/all", &check)],
        );
    };
    change("api", 2);
    history.0.sh("cd repo; GIT_COMMITTER_DATE=2001-01-01T00:00Z git commit -q --amend --no-edit");
    change("api", 3);
    change("web", 4);
    history
        .mine(
            "--test 'sh -e {{tests}} checks/all' --path api --since 2002-01-01 --test-paths checks",
        )
        .exits(0);
    assert_eq!(history.tasks(), ["let-api-return-3"]);
    assert_eq!(history.dropped(), ["no-code Let web return 4"]);
}

#[test]
fn commands_that_fail_on_the_newest_commit_stop_mining_and_name_their_flag() {
    let history = History::shell();
    let workflow = "jobs: {test: {steps: [{run: make test}]}}\n";
    history.commit("Add CI", &[(".github/workflows/ci.yml", workflow)]);
    history.add_setting("sound", "Add sound");
    for flag in ["--shared-setup", "--setup", "--build"] {
        let outcome = history.mine(&format!("{SHELL_TESTS} {flag} 'echo no such thing; false'"));
        let outcome = outcome.exits(1).says("error[commands-fail]").says("no such thing");
        outcome.says(&format!("{flag} 'echo no")).says(&format!("right command with {flag}."));
    }
    let outcome = history.mine("--test 'echo lost; false'").exits(1).says("no test passes:");
    outcome.says("lost").says("with --test").says("own CI runs:").says("make test");
    assert!(!history.0.path("bench/suite.yaml").exists());
    assert!(!history.0.path("bench/dropped.txt").exists());
}

#[test]
fn mining_outlasts_a_broken_newest_commit_and_ends_where_setup_keeps_failing() {
    let history = History::shell();
    for number in 0..9 {
        history.add_setting(&format!("s{number}"), "Add a setting");
    }
    history.commit("Repair the setup", &[("install.sh", "true\n")]);
    history.add_setting("sound", "Add sound");
    history.commit("Break a test", &[("tests/one.sh", "echo broken today; false\n")]);
    let outcome = history.mine(&format!("{SHELL_TESTS} --setup 'sh install.sh' --workers 1"));
    let outcome = outcome.exits(0).says("at the newest commit no test passes").says("broken today");
    outcome.says("     8  setup-fails").says("stopped here");
    assert_eq!(history.tasks(), ["add-sound"]);
}

#[test]
fn bad_input_is_refused_before_anything_is_written() {
    let history = History::shell();
    history.mine("").exits(2).says("error[runner-not-detected]").says("--test");
    history.mine("--test true --path nowhere").exits(2).says("--path");
    history.mine("--test true --ref nowhere").exits(2).says("not a commit");
    history.mine("--test true --test-paths '[a'").exits(2).says("--test-paths");
    history.mine("--test true --since yesterday").exits(2).says("2025-01-31");
    history.0.wfbench("mine home --out bench").exits(2).says("not a git repository");
    assert!(!history.0.path("bench").exists());
}

#[test]
fn a_commit_whose_tests_are_skipped_is_dropped_with_the_runners_reason() {
    let passing = "import unittest\nclass T(unittest.TestCase):\n    def test_one(self): pass\n";
    let history = History::new(&[("db.py", "port = 1\n"), ("test_db.py", passing)]);
    let skipped = "    @unittest.skip('needs a server')\n    def test_port(self): self.fail()\n";
    history
        .commit("Move", &[("db.py", "port = 2\n"), ("test_db.py", &format!("{passing}{skipped}"))]);
    let whole = "import unittest\nraise unittest.SkipTest('needs a driver')\n";
    history.commit("Drive", &[("db.py", "port = 3\n"), ("test_driver.py", whole)]);
    let pytest = crate::support::tools::path("python/bin/pytest");
    let venv = pytest.ancestors().nth(2).unwrap().display();
    for runner in ["python3 -m unittest", &pytest.display().to_string()] {
        history
            .0
            .write("bench/suite.yaml", format!("agent: builtin\nsandbox: {{mounts: [{venv}]}}\n"));
        history.mine(&format!("--test '{runner}'")).exits(1).says("     2  skipped");
        let dropped = history.0.read("bench/dropped.txt");
        assert!(dropped.contains("test_port was skipped: needs a server"), "{dropped}");
        assert!(dropped.contains("needs a driver"), "{dropped}");
    }
}
