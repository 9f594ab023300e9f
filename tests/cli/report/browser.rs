//! `report.html` in a real, headless Chromium. `browser.cjs` holds the steps.

use serde_json::json;

use super::{real_sweep, report, with_rows};
use crate::support::{Outcome, World, tools};

/// Takes each of `steps` on a fresh copy of the page.
#[track_caller]
fn read(world: &World, page: &str, steps: &[&str]) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/report/browser.cjs");
    let mut node = world.program("node");
    node.env("NODE_PATH", tools::path("web/node_modules"));
    node.arg(script).arg(world.sh("command -v chromium")).arg(world.path(page));
    Outcome::of(node.args(steps)).exits(0);
}

#[test]
fn a_reader_of_a_real_sweep_finds_each_cells_evidence_and_no_dead_link() {
    let world = real_sweep();
    // Away from its sweep folder, as when it is sent to someone.
    world.write("sent/report.html", world.read("out/report.html"));
    world.write("sent/public.html", world.wfbench("report out --format html --public").stdout);
    let steps = [
        "withTheMouse",
        "withTheKeyboard",
        "inTheDark",
        "silentTestsAreSeenToPass",
        "filesAreLinkedOnlyInTheSweepFolder",
    ];
    read(&world, "sent/report.html", &steps);
}

#[test]
fn the_viewer_keeps_the_readers_place_and_a_large_grid_has_one_line_for_each_task() {
    // Only `arm-4` solves a task, and only in its last run.
    let cell = |n: u32| {
        let (task, arm, run) = (n / 72, n / 12 % 6, n % 12);
        let mut row =
            json!({"task": format!("task-{task}"), "arm": format!("arm-{arm}"), "run": run});
        if (arm, run) != (4, 11) {
            row["error_kind"] = "oracle-failed".into();
            row["failed_tests"] = json!(["test_sign.test_negative", "test_sign.test_zero"]);
        } else if task == 1 {
            row["flags"] = json!(["the patch reads the test runner's internals"]);
        }
        row
    };
    let world = with_rows((0..30 * 72).map(cell));
    world.write("page.html", report(&world, "rows.jsonl", "html").stdout);
    let steps = [
        "aFailureIsExplainedBesideASolve",
        "backReturnsToTheGrid",
        "theAddressKeepsTheView",
        "aPhoneShowsTheOpenedCellFirst",
        "eachTaskHasOneLine",
    ];
    read(&world, "page.html", &steps);
}
