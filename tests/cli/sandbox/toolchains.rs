//! The user's toolchains and registry settings, as a sandbox gets them.

use super::{added_lines, assert_ends, suite};
use crate::support::{Outcome, World};

#[test]
fn each_toolchain_is_the_one_that_the_user_has() {
    let world = World::with_task();
    let versions =
        "python3 -V; pytest --version; node -v; npm -v; jest --version; rustc -V; go version";
    world.run(&suite(&[("asks", &format!("({versions}) >versions.txt 2>&1"))]), "").exits(0);
    let inside = added_lines(&world, &world.row("asks")).join("\n");
    assert_eq!(inside, world.sh(&format!("({versions}) 2>&1")));
}

#[test]
fn a_toolchain_in_the_home_folder_works_and_the_rest_of_that_folder_stays_out() {
    let world = World::with_task();
    let node = "home/.nvm/versions/node/v22.0.0";
    world.write(format!("{node}/bin/node"), "#!/bin/sh\ncat \"${0%/*}/../include/node/answer\"\n");
    world.write(format!("{node}/include/node/answer"), "fixed\n");
    world.write("home/.local/bin/uv", "#!/bin/sh\n");
    for private in [&format!("{node}/etc/npmrc"), "home/.npmrc", "home/.local/bin/deploy"] {
        world.write(private, "made-up");
    }
    world.sh("chmod -R +x home");
    let home = world.path("home").display().to_string();
    let script =
        format!("uv && node >state.txt; find {home} -type f -printf '%f\\n' | sort >seen.txt");
    world.write("suite.yaml", suite(&[("looks", &script)]));
    let mut command = world.command("run --tasks suite.yaml --out out");
    let path = format!("{}/bin:{home}/.local/bin:/usr/bin:/bin", world.path(node).display());
    Outcome::of(command.env("PATH", path)).exits(0);

    let row = assert_ends(&world, "looks", "resolved");
    assert_eq!(added_lines(&world, &row), ["answer", "node", "uv", "fixed"]);
}

#[test]
fn setup_alone_gets_the_registry_settings() {
    let world = World::with_task();
    world.write(
        "home/.npmrc",
        "registry=http://127.0.0.1/npm/\n//127.0.0.1/:_authToken=made-up-token\n",
    );
    world.write("home/.config/pip/pip.conf", "[global]\nindex-url = http://127.0.0.1/pip/\n");
    let setup = "    setup: (npm config get registry; pip config list | grep -o 'http.*/pip/') >~/registries\n";
    let script = "(cat ~/registries; env | grep -i -e npmrc -e pip.conf
        grep -rlsD skip 'made-up-toke[n]' ~ /workspace /etc /run --exclude wfbench) >seen.txt; true";
    world.run(&(suite(&[("looks", script)]) + setup), "").exits(0);
    let seen = added_lines(&world, &world.row("looks"));
    assert_eq!(seen, ["http://127.0.0.1/npm/", "http://127.0.0.1/pip/"]);
}

#[test]
fn a_registry_password_is_redacted_from_a_failed_setups_output() {
    let world = World::with_task();
    world.write("home/.npmrc", "//127.0.0.1/:_authToken=made-up-token\n");
    let setup = "    setup: cat $NPM_CONFIG_USERCONFIG; false\n";
    let outcome = world.run(&(suite(&[("idle", "true")]) + setup), "").exits(1);
    let row = assert_ends(&world, "idle", "infra-error");
    assert!(row["error_detail"].as_str().unwrap().contains("_authToken="), "{row:#}");
    assert!(!outcome.stderr.contains("made-up-token"));
    assert_eq!(world.sh("grep -rl made-up-token out cache || true"), "");
}
