//! A sweep goes on with another user, clone, provider and key, and its reports say what was run.

use serde_json::json;

use super::{USUAL_USD, world};
use crate::support::mock::{KEY, Mock, Reply, with_keys};
use crate::support::{Outcome, World};

const BOBS_KEY: &str = "sk-mock-bobs-key-7a41c09d2e";
const TOKEN: &str = "Zq8vLm3xT7pR2wK9nB4c";

/// Another user, with another home, cache and key.
fn bob(world: &World, line: &str) -> Outcome {
    std::fs::create_dir_all(world.path("bob")).unwrap();
    let mut command = world.command(line);
    command.env("HOME", world.path("bob")).env("WFBENCH_CACHE_DIR", world.path("bob/cache"));
    Outcome::of(command.envs(["BOBS", "ANTHROPIC_API_KEY"].map(|name| (name, BOBS_KEY))))
}

#[track_caller]
fn assert_no_key_in(world: &World, dir: &str) {
    let search = Outcome::of(world.program("grep").args(["-rl", "-e", TOKEN, "-e", BOBS_KEY, dir]));
    assert_eq!((search.code, &*search.stdout), (Some(1), ""));
}

#[test]
fn a_colleague_finishes_a_sweep_with_their_own_clones_mount_and_provider() {
    let (first, second) = (Mock::script([]), Mock::script([]));
    let provider = "provider: {key_command: 'touch $HOME/ran; echo made-up'}";
    let world = world("ask; sh $SDK/fix.sh", "");
    let sdk = world.write("sdk/fix.sh", "echo fixed > state.txt").parent().unwrap().to_owned();
    world.write("library/state.txt", "also broken\n");
    world.commit("library", "Start");
    world.sh("git clone -q repo bob/stale");
    let commit = world.commit("repo", "Go on");
    world.write("repo/AGENTS.md", "Be brief.\n");
    let more =
        "  - {id: lib, repo: library, prompt: Fix., oracle: {command: grep -qx fixed state.txt}}";
    let sandbox = json!({"mounts": [sdk], "env": {"SDK": sdk}});
    let arms = "arms: {old: {config_from: {rev: main}}, new: {config_from: worktree}}";
    let suite = world.read("suite.yaml");
    world.write("suite.yaml", format!("{provider}\nsandbox: {sandbox}\n{arms}\n{suite}{more}\n"));
    let run = format!(
        "run --tasks suite.yaml --out out --no-delivery-check --base-url {}/{TOKEN} --max-total-usd {}",
        first.url(),
        3.0 * USUAL_USD
    );
    world.wfbench(&run).exits(1);
    world.sh("git clone -q repo bob/app; git clone -q library bob/lib; mv out sdk bob
        rm -rf repo library oracles suite.yaml");

    let resume = |flags: &str| bob(&world, &format!("resume bob/out --max-total-usd 1 {flags}"));
    resume("").exits(2).says("is not a git repository").says("--repo");
    let stale = resume("--repo bob/stale --repo bob/lib").exits(2);
    stale.says(&format!("a clone that holds commit {commit}"));
    let clones = "--repo bob/lib --repo bob/app";
    resume(clones).exits(2).says("handover-refused").says(&format!("--path {}=", sdk.display()));
    let places = format!("{clones} --path {}=bob/sdk", sdk.display());
    resume(&places).exits(2).says("does not store secrets").says("--base-url");
    let address = format!("{places} --base-url {}", second.url());
    resume(&address).exits(2).says("consent-needed").says("touch $HOME/ran");
    resume(&format!("{address} --api-key-env old=BOBS")).exits(2).says("made-up\", for new\n");
    let own = format!("{address} --api-key-env BOBS");
    resume(&format!("{own} --base-url new={}", first.url())).exits(2).says("another experiment");
    resume(&own).exits(0).says(&format!("Requests now go to {}", second.url()));

    assert!(!world.path("bob/ran").exists());
    assert_eq!(first.requests().len(), 3);
    assert!(matches!(&second.requests()[..], [only] if only.key() == Some(BOBS_KEY)));
    let rows = world.rows("bob/out");
    assert!(rows.len() == 4 && rows.iter().all(|row| row["resolved"] == true));
    let late = rows.iter().find(|row| row["provider"]["address"] == second.url()).unwrap();
    let late = format!("{}/{}/0", late["task"].as_str().unwrap(), late["arm"].as_str().unwrap());
    bob(&world, "audit bob/out").exits(0);
    bob(&world, &format!("shell bob/out {late} -- grep fixed state.txt")).exits(0);

    let port = second.url().replace("http://", "");
    for format in ["text", "md", "html", "json", "junit"] {
        let report = bob(&world, &format!("report bob/out --format {format}")).exits(0);
        let report = report.says("A local server answered").says("did not all use one provider");
        let report = report.says("In 1 task, the cells did not all have the same toolchains");
        let report = report.says(&commit[..12]).says(&port).says("REDACTED");
        report.says(if format == "json" {
            "\"uncommitted_edits\": true"
        } else {
            "with uncommitted edits"
        });
    }
    let text =
        bob(&world, "report bob/out").says(&format!("These cells used {}: {late}.", second.url()));
    assert_eq!(text.stdout.matches("with uncommitted edits").count(), 1);
    assert_no_key_in(&world, "bob/out");
}

#[test]
fn a_refusal_shows_a_key_in_the_address_to_nobody() {
    let mock = Mock::start(|request| Reply::error([400, 401][request.index], &request.path));
    // The agent asks again only if the first error reached it with the key masked.
    let world = world(r"ask; grep -q '/\*\*\**/v1' /tmp/answer && ask", "");
    let url = format!("{}/{TOKEN}", mock.url());
    let run = format!("run --tasks suite.yaml --out out --no-delivery-check --base-url {url}");
    let run = Outcome::of(with_keys(&mut world.command(&run))).exits(1).says("key-refused");
    let doctor = Outcome::of(world.command("doctor").env("ANTHROPIC_BASE_URL", url));
    for said in [run, doctor].map(|it| it.says("/[REDACTED]")) {
        assert!(!said.stdout.contains(TOKEN) && !said.stderr.contains(TOKEN));
    }
    assert_no_key_in(&world, "out");
}

#[test]
fn a_users_own_provider_is_remembered_and_is_no_consent_to_the_folders() {
    let (first, second) = (Mock::script([]), Mock::script([]));
    let world = world("ask; fix", "");
    world.sh("git clone -q repo bob/stale");
    let commit = world.commit("repo", "Go on");
    let cap = |cells: f64| format!("--max-total-usd {}", cells * USUAL_USD);
    let run = format!("run --tasks suite.yaml --out out --runs 4 {}", cap(1.0));
    Outcome::of(first.serve(&mut world.command(&run))).exits(1);
    world.sh("mv repo bob/app");

    let stale = bob(&world, "resume out --repo bob/stale").exits(2);
    stale.says(&format!("lacks commit {commit} of task fix")).says("git fetch");
    bob(&world, &format!("resume out --repo bob/app --base-url {} {}", second.url(), cap(2.0)))
        .exits(1);
    bob(&world, &format!("resume out {}", cap(3.0))).exits(1);
    bob(&world, "shell out fix/baseline/0 -- grep fixed state.txt").exits(0);
    world.sh("rm -r bob/.local/state/wfbench/handover");
    bob(&world, &format!("resume out --repo bob/app {}", cap(9.0))).exits(2).says("consent-needed");
    assert_eq!([first.requests().len(), second.requests().len()], [1, 2]);
    assert!(first.requests().iter().all(|request| request.key() == Some(KEY)));

    // The dry run and the run agree on what is reused, and on why the rest is not.
    world.sh("mv bob/app repo");
    let again = format!(
        "run --tasks suite.yaml --out new --runs 5 --reuse-results out --base-url {}",
        second.url()
    );
    for (flags, count) in [("--dry-run", "Reused: 2 cells\n"), ("", "Took over 2 of")] {
        bob(&world, &format!("{again} {flags}"))
            .exits(0)
            .says(count)
            .says("Not reused: 3 cells\n")
            .says(&format!("1 cell: the provider was {} and is {}", first.url(), second.url()))
            .says("1 cell: that sweep never ran the cell")
            .says("1 cell: that sweep had fewer runs");
    }
    world.write("suite.yaml", world.read("suite.yaml").replace("Make the", "Get the"));
    bob(&world, &format!("{again} --dry-run --max-turns 9 --model main --effort low"))
        .says("5 cells: the task differs in its prompt (fix)")
        .says("5 cells: the limit --max-turns differs")
        .says("5 cells: arm baseline differs in its effort");
}

#[test]
fn an_evolution_goes_on_in_another_clone_and_installs_there() {
    let (first, second) = (Mock::script([]), Mock::script([]));
    let world = world("ask; grep -q Fix AGENTS.md && fix; true", "");
    let more =
        "  - {id: held, repo: repo, prompt: Fix., oracle: {command: grep -qx fixed state.txt}}\n";
    world.write("suite.yaml", world.read("suite.yaml") + more);
    world.write("idea/AGENTS.md", "Fix it.\n");
    let evolve = |folder: &str, flags: &str| {
        format!(
            "evolve --tasks {folder}/suite.yaml --out {folder}/out --holdout held --policy tested \
             --alpha 0.2 --initial-overlay idea --no-delivery-check {flags}"
        )
    };
    // The screening has six cells, so this stops in the confirmation.
    let line = evolve(".", &format!("--max-total-usd {}", 7.5 * USUAL_USD));
    Outcome::of(first.serve(&mut world.command(&line))).exits(1);
    world.wfbench("gate out").exits(4).says("out/gen-1/confirm");
    world.sh("git clone -q repo bob/repo; cp -r suite.yaml oracles out bob");
    // The flags of one sweep's `resume` do not outrank those of `evolve`.
    let stray = Mock::script([]);
    let flags = format!("--base-url {} --max-total-usd {}", stray.url(), 2.5 * USUAL_USD);
    bob(&world, &format!("resume bob/out/gen-1/confirm {flags}")).exits(1);
    let asked = || [&first, &stray].map(|mock| mock.requests().len());
    let before = asked();

    bob(&world, &evolve("bob", "")).exits(2).says("other settings");
    bob(&world, &evolve("bob", &format!("--apply --base-url {}", second.url()))).exits(0);
    assert_eq!(world.read("bob/repo/AGENTS.md"), "Fix it.\n");
    assert!(!world.path("repo/AGENTS.md").exists() && asked() == before);

    bob(&world, "gate bob/out").exits(0);
    bob(&world, "report bob/out").exits(0).says("Promote candidate");
    bob(&world, "apply bob/out --repo bob/repo").exits(0).says("already installed");
    bob(&world, "audit bob/out").exits(0);
    world.sh("cd bob/out/gen-1; rm -r screen; echo >> confirm/cells/held/candidate/0/change.patch");
    bob(&world, "audit bob/out")
        .exits(1)
        .says("gen-1/screen was removed")
        .says("gen-1/confirm: cells/");
    // Without its confirmation, a screening that passed must not pass the gate.
    world.sh("rm -r out/gen-1/confirm");
    world.wfbench("gate out").exits(2).says("has judged no proposal");
}

#[test]
fn after_a_hand_over_no_command_leads_to_the_first_users_folder() {
    let (mock, world) =
        (Mock::script([]), world("ask; fix", "arms: {old: {}, new: {env: {A: b}}}\n"));
    let run =
        format!("run --tasks suite.yaml --out out --no-delivery-check --max-total-usd {USUAL_USD}");
    Outcome::of(mock.serve(&mut world.command(&run))).exits(1);
    bob(&world, &format!("resume out --max-total-usd 1 --base-url {}", mock.url())).exits(0);
    let report = bob(&world, "report out --format json").json();
    let step = &report["answer"]["next"][0];
    let why = step["why"].as_str().unwrap();
    assert!(
        step["command"].is_null() && why.contains(": \"wfbench run --tasks suite.yaml"),
        "{step}"
    );
}

#[test]
fn what_an_older_sweep_did_not_record_is_not_guessed() {
    let sweep = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1/configured");
    let report =
        |format| Outcome::of(World::new().command("report --format").args([format, sweep]));
    report("text").exits(0).says("not recorded   not recorded");
    let arm = &report("json").json()["provenance"]["arms"][0];
    assert!(arm["config"].is_null() && arm["providers"][0]["provider"].is_null(), "{arm}");
}

#[test]
fn after_a_hand_over_apply_writes_only_to_each_users_own_clone() {
    let (mock, world) = (Mock::script([]), world("ask; grep -q Fix AGENTS.md && fix; true", ""));
    world.write("idea/AGENTS.md", "Fix it.\n");
    world.sh("git clone -q repo bob/app");
    let run = format!(
        "run --tasks suite.yaml --out out --candidate-overlay idea --policy tested --runs 3 \
         --alpha 0.2 --no-delivery-check --max-total-usd {USUAL_USD}"
    );
    Outcome::of(mock.serve(&mut world.command(&run))).exits(1);
    world.wfbench("apply out").exits(4).says("`wfbench resume out`");

    // At its cap, `resume` starts nothing, but it keeps the flags.
    let capped = bob(&world, &format!("resume out --repo bob/app --base-url {}", mock.url()));
    assert!(!capped.exits(1).says("sweep-budget-spent").stderr.contains("Running"));
    let done = bob(&world, "resume out --max-total-usd 1").exits(0).says("wfbench apply out");
    assert!(!done.stdout.contains("in the repository"), "{}", done.stdout);
    bob(&world, "apply out").exits(0);
    assert_eq!(world.read("bob/app/AGENTS.md"), "Fix it.\n");

    world.sh("rm -r bob/.local/state/wfbench/handover");
    bob(&world, "apply out").exits(2).says("was handed over").says("--repo");
    // Only root can give a folder away.
    if std::os::unix::fs::chown(world.path("repo"), Some(65534), None).is_ok() {
        world.wfbench("apply out --dry-run").exits(2).says("another user's").says("--repo");
    }
    assert!(!world.path("repo/AGENTS.md").exists());
    world.sh("chown --reference bob repo");
    world.wfbench("apply out").exits(0);
    assert_eq!(world.read("repo/AGENTS.md"), "Fix it.\n");
}
