//! The $100 at which a sweep or an evolution stops unless told otherwise.

use super::{run, world};
use crate::support::mock::{Mock, Reply, Usage, with_keys};
use crate::support::{Outcome, World};

const LOOP: &str = "for turn in $(seq 6); do ask; done; fix";

/// Each answer costs about $30 at the price of `main`, which is also the estimate for no price.
fn dear_mock() -> Mock {
    Mock::start(|_| {
        Reply::text("Dear.").usage(Usage { input: 3_000_000, output: 1, ..Usage::default() })
    })
}

fn resume(world: &World, flags: &str) -> Outcome {
    Outcome::of(with_keys(&mut world.command(&format!("resume out {flags}"))))
}

#[test]
fn one_looping_cell_stops_at_the_cap_with_or_without_a_price_until_a_resume_lifts_it() {
    for (model, offered, lifted) in [("main", "250", "400"), ("unheard-of", "none", "none")] {
        let (world, mock) = (world(LOOP, ""), dear_mock());
        run(&world, &mock, &format!("--model {model}"))
            .exits(1)
            .says(&format!("resume out --max-total-usd {offered}\n"));
        assert_eq!((mock.requests().len(), world.rows("out").len()), (4, 0), "{model}");

        resume(&world, "").exits(1).says("--max-total-usd of $100.00");
        assert_eq!(mock.requests().len(), 4, "{model}");

        resume(&world, &format!("--max-total-usd {lifted}")).exits(0);
        let row = world.row("baseline");
        assert_eq!((row["resolved"] == true, row["cost_usd"].is_null()), (true, model != "main"));
    }
}

#[test]
fn no_cap_stays_off_across_a_resume() {
    let world = world(LOOP, "");
    let mock = Mock::start(|request| match request.index {
        5 => Reply::error(401, "expired"),
        _ => Reply::text("Dear.").usage(Usage { input: 3_000_000, output: 1, ..Usage::default() }),
    });
    run(&world, &mock, "--max-total-usd none").exits(1).says("key-refused");
    resume(&world, "").exits(0);
    assert_eq!(mock.requests().len(), 12);
}

#[test]
fn the_dry_run_shows_the_cap() {
    let (world, mock) = (world(LOOP, ""), dear_mock());
    run(&world, &mock, "--dry-run --model unheard-of").exits(0).says("At most: $100.00");
    run(&world, &mock, "--dry-run --max-total-usd none").exits(0).says("At most: unbounded");
    run(&world, &mock, "--max-total-usd 0").exits(2).says("or `none`");
}

#[test]
fn an_evolution_stops_at_the_cap_and_goes_on_under_a_higher_one() {
    let (world, mock) = (world("ask; fix", ""), dear_mock());
    super::add_unsolvable_tasks(&world);
    let evolve = |flags: &str| {
        let line = format!("evolve --tasks suite.yaml --out out {flags}");
        Outcome::of(mock.serve(&mut world.command(&line))).exits(1)
    };
    evolve("").says("spent its --max-total-usd of 100").says("a higher --max-total-usd");
    evolve("");
    assert_eq!(mock.requests().len(), 4);
    evolve("--max-total-usd 170");
    assert_eq!(mock.requests().len(), 6);
}
