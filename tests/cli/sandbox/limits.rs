//! A cell that passes a limit fails as the arm's fault, and harms no other. The limits are low and
//! each program is bounded, so a broken guard cannot hurt the machine.

use super::{assert_ends, each_way, suite};
use crate::support::World;

const LIMITS: &str =
    "limits: {memory: 48MiB, processes: 24, disk: 8MiB, output: 256KiB, patch: 64KiB}\n";

#[test]
fn each_limit_ends_the_cell_that_passes_it_and_no_other() {
    // Each solves the task first, and those that linger would be resolved if nothing stopped them.
    let greedy = [
        (
            "memory",
            "memory limit",
            "python3 -c 'import time; held = b\"x\" * (96 << 20); time.sleep(30)'",
        ),
        (
            "shared-memory",
            "memory limit",
            "for n in $(seq 16); do head -c 4M /dev/zero >/dev/shm/$n; done; sleep 30",
        ),
        ("processes", "process limit", "for n in $(seq 40); do sleep 30 & done; wait"),
        ("one-file", "disk limit", "head -c 16M /dev/zero >~/big; true"),
        (
            "many-files",
            "disk limit",
            "for n in 1 2 3 4; do head -c 4M /dev/zero >/tmp/$n; done; sleep 30",
        ),
        ("output", "output limit", "yes | head -c 1M"),
        ("patch", "patch limit", "seq 50000 >numbers.txt"),
    ];
    let scripts = greedy.map(|(arm, _, script)| (arm, format!("echo fixed >state.txt; {script}")));
    let mut arms: Vec<(&str, &str)> =
        scripts.iter().map(|(arm, script)| (*arm, &**script)).collect();
    arms.push(("modest", "head -c 1M /dev/zero >/tmp/small; echo fixed >state.txt"));
    // Together these have 20 MiB, and not 20 MiB each.
    let forks = "python3 -c 'import os, time; held = b\"x\" * (20 << 20)
os.fork() and os.fork() and os.fork(); time.sleep(0.5)' && echo fixed >state.txt";
    arms.push(("forks", forks));
    each_way(|way| {
        let world = World::with_task();
        way.run(&world, &(suite(&arms) + LIMITS), "--workers 4").exits(0);
        assert_ends(&world, "modest", "resolved");
        assert_ends(&world, "forks", "resolved");
        for (arm, limit, _) in greedy {
            let row = assert_ends(&world, arm, "agent-error");
            assert!(row["error_detail"].as_str().unwrap().contains(limit), "{row:#}");
            assert_eq!(row["attempts"], 1);
        }
    });
}

#[test]
fn a_patch_whose_tests_pass_a_limit_is_unresolved_and_not_missing() {
    each_way(|way| {
        let world = World::with_task();
        world.write("oracles/check.sh", "! grep -q broken state.txt && . ./state.txt\n");
        let arms = [
            ("forks", "echo 'for n in $(seq 40); do sleep 30 & done; wait' >state.txt"),
            ("modest", "echo true >state.txt"),
        ];
        way.run(&world, &(suite(&arms) + LIMITS), "").exits(0);
        assert_ends(&world, "modest", "resolved");
        let row = assert_ends(&world, "forks", "oracle-failed");
        assert!(row["error_detail"].as_str().unwrap().contains("process limit"), "{row:#}");
    });
}
