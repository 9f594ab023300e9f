//! The page of a sweep that is still running.

use std::process::Stdio;
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

use crate::support::mock::{Mock, Reply};
use crate::support::{Outcome, TASK, World};

#[test]
fn the_page_shows_each_new_cell_while_the_sweep_runs() {
    let world = World::with_task();
    world.write("suite.yaml", format!("agent: builtin\nmodel: claude-sonnet-4-6\nruns: 3{TASK}"));
    // Each cell makes one request, and waits until the test lets the mock answer.
    let (allow, allowed) = mpsc::channel();
    let allowed = Mutex::new(allowed);
    let mock = Mock::start(move |_| {
        _ = allowed.lock().unwrap().recv();
        Reply::text("Done.")
    });
    let mut run = world.command("run --tasks suite.yaml --out out");
    let sweep = mock.serve(&mut run).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();

    let page = || std::fs::read_to_string(world.path("out/report.html")).unwrap_or_default();
    for done in 1..=2 {
        allow.send(()).unwrap();
        let began = Instant::now();
        while page().matches("<button class=\"cell").count() != done {
            assert!(began.elapsed() < Duration::from_secs(300), "the page never had {done} cells");
            std::thread::sleep(Duration::from_millis(50));
        }
    }
    assert!(page().contains("1 of 3 cells not run"));
    world.wfbench("audit out").exits(0);

    drop(allow);
    Outcome::from(sweep.wait_with_output().unwrap()).exits(0);
    assert!(!page().contains("cells not run"));
    world.wfbench("audit out").exits(0);
}
