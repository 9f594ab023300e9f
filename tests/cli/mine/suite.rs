//! Mining again into the same folder.

use std::process::Stdio;
use std::time::Duration;

use super::{History, SHELL_TESTS};

#[test]
fn mining_again_adds_tasks_and_keeps_every_edit() {
    let history = History::shell();
    for name in ["first", "second", "third", "fourth"] {
        history.add_setting(name, &format!("Add {name}"));
    }
    history.mine(&format!("{SHELL_TESTS} --limit 2 --workers 2")).exits(0);
    assert_eq!(history.tasks(), ["add-fourth", "add-third"]);

    let suite = history.suite().replace("runs: 1", "runs: 7").replace("Add fourth", "My words");
    let kept = &suite[..suite.find("  - id: add-third").unwrap()];
    history.0.write("bench/suite.yaml", format!("{kept}# The end.\nx-mine: 1\n"));
    let again = history.mine("--limit 3").exits(0).says("Keeping the --test that");
    again.says("Mined 2 new tasks from").says("bench/suite.yaml now has 3 tasks.");
    assert_eq!(history.tasks(), ["add-fourth", "add-second", "add-first"]);
    assert_eq!(history.dropped(), ["removed Add third"]);
    assert!(history.suite().starts_with(kept) && history.suite().ends_with("x-mine: 1\n"));

    history.mine("--test 'echo replaced; false'").exits(1).says("no test passes:");
    history.mine("--path tests").exits(2).says("runner-not-detected");
    history.0.sh("rm bench/suite.yaml");
    history.mine("").exits(2).says("runner-not-detected");
}

#[test]
fn a_killed_run_resumes_without_repeating_a_trial() {
    let history = History::shell();
    history.commit("Add a test", &[("tests/slow.sh", "true\n")]);
    history.add_setting("old", "Add old");
    history.commit("Drop a test", &[("tests/slow.sh", "")]);
    history.commit("Tidy", &[("lib.sh", "one=1 # tidy\n"), ("tests/two.sh", "true\n")]);
    history.add_setting("new", "Add new");
    // The tests see this folder, so the test can make them wait or fail without changing the task.
    let switches = history.0.write("switches/pause", "").with_file_name("");
    history.0.write(
        "bench/suite.yaml",
        format!("agent: builtin\nmodel: m\nsandbox: {{mounts: [{}]}}\n", switches.display()),
    );
    let test = format!(
        "--test 'S={}; [ -e tests/slow.sh ] || [ -e $S/pause ] || exit 1; [ ! -e tests/slow.sh ] || [ ! -e $S/pause ] || sleep 60; \
         for t in tests/*.sh; do sh -e $t || exit 1; done' --workers 1",
        switches.display()
    );

    let mut command = history.0.command(&format!("mine repo --out bench --keep-thin {test}"));
    let mut child = command.stderr(Stdio::null()).spawn().unwrap();
    let journal =
        || std::fs::read_to_string(history.0.path("bench/mining.jsonl")).unwrap_or_default();
    while !journal().contains("already-passing") {
        assert!(child.try_wait().unwrap().is_none(), "mining ended early");
        std::thread::sleep(Duration::from_millis(20));
    }
    history.mine(&test).exits(2).says("another `wfbench mine`");
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(history.tasks(), ["add-new"]);

    // From now on, the commits that were already tried would come out as broken.
    std::fs::remove_file(switches.join("pause")).unwrap();
    history.mine(&test).exits(0);
    assert_eq!(history.tasks(), ["add-new", "add-old"]);
    assert_eq!(history.dropped()[0], "already-passing Tidy");
}

#[test]
fn a_long_list_of_tests_goes_in_a_file_that_grading_enforces() {
    let report = r#"cases=$(for n in $(seq $(cat count)); do echo "<testcase name='t$n'/>"; done)
        echo "<testsuite>$cases</testsuite>" > r.xml"#;
    let history = History::new(&[("count", "30\n"), ("tests/report", report)]);
    history.commit("Count further", &[("count", "31\n"), ("tests/note", "More.\n")]);
    history.mine("--test 'sh tests/report' --junit r.xml").exits(0);
    assert_eq!(history.must_pass(), [["t31"]]);
    let agents = [("all", "echo 31 > count"), ("some", "echo 2 31 > count")];
    assert_eq!(history.solved_by(&agents), ["all"]);
}

#[test]
fn a_fault_in_the_suites_own_settings_is_reported_at_its_line() {
    let history = History::shell();
    history.0.write("bench/suite.yaml", "agent: builtin\nservcies: []\n");
    history.mine(SHELL_TESTS).exits(2).says("bench/suite.yaml:2").says("services");
}

#[test]
fn an_edit_saved_while_mining_runs_stays_with_the_files_mode_and_its_link() {
    let history = History::shell();
    history.add_setting("old", "Add old");
    history.add_setting("new", "Add new");
    let pause = history.0.write("switches/pause", "");
    let settings = "agent: builtin\nmodel: m\nsandbox: {mounts: [../switches]}\n";
    history.0.write("bench/real.yaml", settings);
    history.0.sh("ln -s real.yaml bench/suite.yaml");
    // Only the older commit's tests wait.
    let test = format!(
        "--test 'while [ -e {} -a -e tests/old.sh -a ! -e old.sh ]; do sleep .05; done; \
         for t in tests/*.sh; do sh -e $t || exit 1; done' --workers 1",
        pause.display()
    );
    let mut command = history.0.command(&format!("mine repo --out bench --keep-thin {test}"));
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while history.tasks().is_empty() {
        assert!(child.try_wait().unwrap().is_none(), "mining ended early");
        std::thread::sleep(Duration::from_millis(20));
    }
    let edited = format!("# Mine.\n{}", history.suite().replace("Add new", "My words"));
    history.0.write("bench/real.yaml", &edited);
    history.0.sh("chmod 600 bench/real.yaml; rm switches/pause");
    assert!(child.wait().unwrap().success());

    assert_eq!(history.tasks(), ["add-new", "add-old"]);
    assert!(history.suite().starts_with(&edited));
    assert_eq!(
        history.0.sh("cd bench; readlink suite.yaml; stat -c %a real.yaml"),
        "real.yaml\n600"
    );
}

#[test]
fn a_committed_suite_is_neither_mined_nor_collected_by_the_projects_own_runner() {
    let history = History::shell();
    history.commit("Ignore patches", &[(".gitignore", "*.patch\n")]);
    let wish = "Scripts fail when they read this setting, which should exist and be on by default.";
    history.add_setting("old", &format!("Add old\n\n{wish}"));
    let test = "--test 'for t in $(find . -path \"*/tests/*.sh\"); do sh -e $t || exit 1; done'";
    let mine = || history.0.wfbench(&format!("mine repo {test}")).exits(0);
    mine().says("Mined 1 task from");
    history.commit("Add a suite", &[]);
    let committed = history.0.sh("cd repo; git ls-files 'wfbench/*.sh*' 'wfbench/*.patch'");
    let endings = Vec::from_iter(committed.lines().filter_map(|path| path.rsplit('.').next()));
    assert_eq!(endings, ["hidden", "patch"]);

    history.0.sh("echo '# Ours.' >> repo/wfbench/suite.yaml");
    history.add_setting("new", &format!("Add new\n\n{wish}"));
    mine().says("Mined 1 new task from").says("now has 2 tasks");
    let dropped = history.0.read("repo/wfbench/dropped.txt");
    assert!(dropped.contains("no-code          Add a suite"), "{dropped}");

    // Tasks that moved to another file are still the suite's, with the user's edits to their tests.
    history
        .0
        .sh("cd repo/wfbench; mv suite.yaml old.yaml; echo '# Edited.' | tee -a oracles/*/tests/*");
    history.0.write("repo/wfbench/suite.yaml", "agent: builtin\ntasks_from: [old.yaml]\n");
    mine().says("Mined 0 new tasks").says("now has 2 tasks");
    assert_eq!(history.0.sh("grep -rl Edited repo/wfbench/oracles | wc -l"), "2");
}
