//! Someone else's sweep folder uses no key and runs no command unasked.

use super::{USUAL_USD, run_command, world};
use crate::support::mock::{Mock, with_keys};
use crate::support::{FIX, Outcome, World, suite_of};

/// A sweep in `out` that has run one of its two cells.
fn half_finished(mock: &Mock, provider: &str) -> World {
    let world =
        world("ask; fix", &format!("provider: {{base_url: '{}', {provider}}}\n", mock.url()));
    let flags = format!("--runs 2 --max-total-usd {USUAL_USD}");
    Outcome::of(with_keys(&mut run_command(&world, &flags))).exits(1);
    world
}

fn as_user(world: &World, home: &str, line: &str) -> Outcome {
    std::fs::create_dir_all(world.path(home)).unwrap();
    Outcome::of(with_keys(&mut world.command(line)).env("HOME", world.path(home)))
}

#[test]
fn another_user_is_shown_the_command_and_the_address_and_is_asked_once() {
    let mock = Mock::script([]);
    let world = half_finished(&mock, "key_command: 'touch $HOME/ran; echo made-up'");
    as_user(&world, "other", "resume out --max-total-usd 1")
        .exits(2)
        .says("consent-needed")
        .says("touch $HOME/ran; echo made-up")
        .says(&mock.url())
        .says("wfbench resume out --trust");
    assert!(!world.path("other/ran").exists() && mock.requests().len() == 1);

    as_user(&world, "other", "resume out --trust").exits(1).says("touch $HOME/ran");
    as_user(&world, "other", "resume out --max-total-usd 1").exits(0);
    assert!(world.path("other/ran").exists() && mock.requests().len() == 2);
}

#[test]
fn the_owner_is_not_asked_after_a_move_a_lost_cache_or_a_regrade_which_launders_nothing() {
    let mock = Mock::script([]);
    let world = half_finished(&mock, "");
    world.sh(
        "mv out moved; chmod -R u+w cache; rm -r cache; echo '# Corrected.' >> oracles/check.sh",
    );
    as_user(&world, "other", "regrade moved --tasks suite.yaml --out theirs");
    as_user(&world, "other", "resume theirs").exits(2).says(&mock.url());
    as_user(&world, "home", "regrade moved --tasks suite.yaml --out mine");
    as_user(&world, "home", "resume mine --max-total-usd 1").exits(0);
    as_user(&world, "home", "resume moved --max-total-usd 1").exits(0);
}

#[test]
fn a_folder_that_was_swapped_for_ones_own_is_asked_about() {
    let (mock, theirs) = (Mock::script([]), Mock::script([]));
    let world = half_finished(&mock, "");
    let line = format!(
        "run --tasks suite.yaml --out out --runs 2 --max-total-usd {USUAL_USD} --base-url {}",
        theirs.url()
    );
    world.sh("rm -r out");
    as_user(&world, "other", &line).exits(1);
    as_user(&world, "home", "resume out --max-total-usd 1").exits(2).says(&theirs.url());
    assert_eq!(theirs.requests().len(), 1);
}

#[test]
fn an_evolution_takes_from_its_folder_only_the_address_that_the_users_own_command_names() {
    let (world, mock) = (world("ask", ""), Mock::script([]));
    super::add_unsolvable_tasks(&world);
    let evolve = |flags: &str| format!("evolve --tasks suite.yaml {flags} --max-total-usd");
    let named = evolve(&format!("--out named --base-url {}", mock.url()));
    as_user(&world, "other", &format!("{named} {USUAL_USD}")).exits(1);
    as_user(&world, "home", &format!("{named} {}", 2.0 * USUAL_USD)).exits(1);
    assert_eq!(mock.requests().len(), 2);

    let unnamed = evolve("--out unnamed");
    let mut theirs = world.command(&format!("{unnamed} {USUAL_USD}"));
    Outcome::of(theirs.env("HOME", world.path("other")).env("ANTHROPIC_BASE_URL", mock.url()))
        .exits(1);
    // With no key, a mistake here could not reach a vendor.
    world.wfbench(&format!("{unnamed} 1")).exits(2).says("consent-needed").says(&mock.url());
    assert_eq!(mock.requests().len(), 3);
}

#[test]
fn a_plain_folder_needs_no_consent_unless_it_lifts_the_cap() {
    let world = World::with_task();
    world.run(&suite_of(FIX, &["sandbox_copy: [late]"]), "--runs 1 --max-total-usd none");
    world.write("repo/late", "");
    as_user(&world, "other", "resume out").exits(2).says("spend with no cap");
    as_user(&world, "other", "resume out --max-total-usd 500").exits(0);
}
