//! What the machine does to a cell is never its arm's result.

use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::{assert_ends, suite};
use crate::support::{FIX, Outcome, TASK, World};

/// Holds the agent until the test has done its harm. The command must not name the signal,
/// since an arm is bound to each mounted file that it names.
const WAIT: &str = "touch begun; until test -e SIGNALS/$(echo go); do sleep 0.05; done";
const UNTIL_BEGUN: &str = "for _ in $(seq 2400); do
    find cache/scratch -name begun 2>/dev/null | grep -q . && break; sleep 0.05; done";

/// A world whose one agent waits, and then runs `work`. `more` are keys of the task.
fn waiting(work: &str, more: &str) -> World {
    let world = World::with_task();
    let signals = world.write("signals/README", "").with_file_name("");
    let agent = format!("{}; {work}", WAIT.replace("SIGNALS/", signals.to_str().unwrap()));
    let suite = suite(&[("arm", &agent)]) + more + "sandbox: {mounts: [signals]}\n";
    world.write("suite.yaml", suite);
    world
}

/// Runs a script in mount and user namespaces of its own. `$0` is wfbench.
fn privately(world: &World, script: &str) -> Outcome {
    let arguments = ["-Urm", "sh", "-ec", script, env!("CARGO_BIN_EXE_wfbench")];
    Outcome::of(world.program("unshare").args(arguments))
}

/// Starts a sweep, runs `harm` while its agent waits, and exits as the sweep does.
fn meanwhile(harm: &str) -> String {
    format!(
        r#""$0" run --tasks suite.yaml --out out --retries 0 &
        {UNTIL_BEGUN}; {harm}; touch signals/go; wait $!"#
    )
}

#[test]
fn an_entry_that_was_damaged_between_sweeps_is_built_again() {
    let world = World::with_task();
    world.write("repo/vendor/asset", "copied\n");
    world.write("guide.md", "guide\n");
    let agent =
        format!("grep -q . guide.md && grep -q . vendor/asset && grep -q . ~/tool && {FIX}");
    let arms =
        format!("arms: {{arm: {{files: {{guide.md: guide.md}}}}}}\nagent: {{command: {agent:?}}}");
    let more =
        "    sandbox_copy: [vendor]\n    setup: echo tool >~/tool\n    setup_network: false\n";
    world.write("suite.yaml", format!("runs: 1\n{arms}{TASK}{more}"));
    for harm in [
        "true",
        "find cache -type f -mtime +30 -delete",
        "find cache/layers -name asset -o -name tool | xargs truncate -s 0",
        "rm cache/layers/*/layer.json",
        "truncate -s 9 cache/layers/*/layer.json",
    ] {
        world.sh(&format!("rm -rf out; {harm}"));
        world.wfbench("run --tasks suite.yaml --out out").exits(0);
        assert_eq!(assert_ends(&world, "arm", "resolved")["attempts"], 1, "{harm}");
    }
}

#[test]
fn damage_during_a_cell_gives_neither_a_failure_nor_a_pass_and_resume_mends_it() {
    // Without `state.txt`, the fix could not be made and the idle agent's oracle would pass.
    for (work, harm, ending) in [
        ("sed -i s/broken/fixed/ state.txt", "rm", "resolved"),
        ("touch idle", "truncate -s 0", "oracle-failed"),
    ] {
        let world = waiting(work, "");
        world.write("oracles/check.sh", "! grep -q broken state.txt\n");
        let harm = format!("{harm} cache/layers/base-*/root/state.txt");
        privately(&world, &meanwhile(&harm)).exits(1).says("error[cache-damaged]");
        assert!(world.rows("out").is_empty());
        world.wfbench("resume out").exits(0);
        assert_ends(&world, "arm", ending);
    }
}

#[test]
fn a_failure_on_a_nearly_full_disk_stops_the_sweep_even_if_the_writer_cleans_up_in_silence() {
    let big = "head -c 12M /dev/zero >/tmp/big 2>&- || { rm /tmp/big; exit 1; }";
    // `verify` also runs before the sweep, where a full disk would refuse the start.
    let big_if_fixed = format!("grep -q broken state.txt || {big}");
    for (agent, verify) in [(format!("{big}; {FIX}"), "true"), (FIX.to_owned(), &*big_if_fixed)] {
        let world = World::with_task();
        world.write("suite.yaml", suite(&[("arm", &agent)]) + &format!("    verify: {verify:?}\n"));
        let script = r#"mkdir small; mount -t tmpfs -o size=8m none small
            WFBENCH_SCRATCH_DIR=small "$0" run --tasks suite.yaml --out out"#;
        privately(&world, script).exits(1).says("error[disk-full]").says("WFBENCH_SCRATCH_DIR");
        assert!(world.rows("out").is_empty());
        world.wfbench("resume out").exits(0);
        assert_ends(&world, "arm", "resolved");
    }
}

/// The test may not exhaust the machine's memory, so it gives wfbench a count of its own to read.
#[test]
fn a_cell_in_which_the_kernel_killed_for_memory_is_missing() {
    let world = waiting("kill -9 $$", "");
    let count = |kills| format!("echo oom_kill {kills} | tee $counts >/dev/null");
    let script = format!(
        "mount -t tmpfs none /sys/fs/cgroup; mkdir /sys/fs/cgroup/memory
        counts='/sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control'
        {}; {}",
        count(3),
        meanwhile(&count(4))
    );
    privately(&world, &script).exits(1);
    let row = assert_ends(&world, "arm", "infra-error");
    assert!(row["error_detail"].as_str().unwrap().contains("lower --workers"), "{row:#}");
}

#[test]
fn a_suspended_cell_is_missing() {
    let world = waiting(FIX, "");
    let mut command = world.command("run --tasks suite.yaml --out out --retries 0 --timeout 30");
    let sweep = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    world.sh(UNTIL_BEGUN);
    kill_process(Pid::from_child(&sweep), Signal::STOP).unwrap();
    std::thread::sleep(Duration::from_millis(3500));
    kill_process(Pid::from_child(&sweep), Signal::CONT).unwrap();
    Outcome::from(sweep.wait_with_output().unwrap()).exits(1);
    let row = assert_ends(&world, "arm", "infra-error");
    assert!(row["error_detail"].as_str().unwrap().contains("suspended"), "{row:#}");
}

#[test]
fn many_stages_on_a_cold_cache_need_few_descriptors_and_do_not_race() {
    let world = World::with_task();
    let arms: String = (0..12)
        .map(|arm| {
            world.write(format!("{arm}.md"), arm.to_string());
            format!("  a{arm}: {{files: {{guide.md: {arm}.md}}}}\n")
        })
        .collect();
    let task = |number| {
        let task = TASK.replace("tasks:", "").replace("id: fix", &format!("id: t{number}"));
        format!("{task}    setup: echo {number} >made\n    setup_network: false")
    };
    let tasks: String = (0..4).map(task).collect();
    world.write(
        "suite.yaml",
        format!("runs: 1\nagent: {{command: 'true'}}\narms:\n{arms}tasks:{tasks}"),
    );
    privately(&world, r#"ulimit -n 56; "$0" run --tasks suite.yaml --out out --workers 2"#)
        .exits(0);
    let rows = world.rows("out");
    assert!(rows.len() == 48 && rows.iter().all(|row| row["error_kind"] == "no-work-produced"));
}

#[test]
fn localhost_names_both_loopback_addresses() {
    let world = World::with_task();
    let agent = format!(
        "python3 -c 'import socket; found = {{it[4][0] for it in socket.getaddrinfo(\"localhost\", 1)}}
assert found == {{\"127.0.0.1\", \"::1\"}}, found' && {FIX}"
    );
    world.run(&suite(&[("arm", &agent)]), "").exits(0);
    assert_ends(&world, "arm", "resolved");
}
