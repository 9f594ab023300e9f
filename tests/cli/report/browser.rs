//! `report.html` in a real, headless Chromium. `browser.cjs` holds the steps.

use crate::support::{Outcome, tools};

#[test]
fn a_reader_reaches_a_cell_and_its_twin_by_mouse_and_by_keyboard_and_markup_stays_text() {
    let world = super::real_sweep();
    // Away from its sweep folder, as when it is sent to someone.
    let page = world.write("sent/report.html", world.read("out/report.html"));
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/report/browser.cjs");

    let mut node = world.program("node");
    node.env("NODE_PATH", tools::path("web/node_modules"));
    Outcome::of(node.arg(script).arg(world.sh("command -v chromium")).arg(page)).exits(0);
}
