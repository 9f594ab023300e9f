//! The saved patch and the exported patch, held against git's own view of the same work.

use serde_json::json;

use super::suite;
use crate::support::{FIX, Outcome, World, suite_of};

/// Asserts that `patch` gives the tree that git makes of `work`.
#[track_caller]
fn assert_rebuilds(world: &World, work: &str, patch: &str) {
    let tree = |how: &str| {
        world.sh(&format!("rm -rf clone; git clone -q repo clone; cd clone; {how}; git write-tree"))
    };
    assert_eq!(
        tree(&format!("git apply --index ../{patch}")),
        tree(&format!("{work}; git add -A"))
    );
}

#[test]
fn the_patch_holds_each_file_that_git_would_hold() {
    let world = World::with_task();
    world.write("repo/.gitignore", "lib/\n*.json\n*.{ts,map}\n*.[[:digit:]]\nopen[\n");
    world.sh("cd repo; mkdir -p web/lib; touch web/lib/old; echo 1 > data.json; git add -f .");
    world.commit("repo", "Forced");
    let work =
        "mkdir -p deep/lib/in lib; touch web/lib/new web/lib/junk deep/lib/in/new deep/lib/junk
        git add -f web/lib/new deep/lib/in/new; git mv data.json moved.json
        echo '!/lib/' >> .gitignore; touch lib/new lib/junk.json new.ts junk.1 'open['";
    world.write("suite.yaml", suite_of(work, &[]));
    for backend in ["layers", "copy"] {
        world
            .wfbench(&format!("run --tasks suite.yaml --out {backend} --workspace {backend}"))
            .exits(0);
        assert_rebuilds(&world, work, &format!("{backend}/cells/fix/baseline/0/change.patch"));
    }
}

#[test]
fn a_repositorys_rules_stop_at_a_submodule_and_its_own_results_are_no_sweep() {
    let world = World::with_task();
    world.write("widget/.gitignore", "*.log\n");
    world.commit("widget", "Start");
    world.write("repo/.gitignore", "*.js\n");
    for (folder, line) in
        [("evals", json!({"task": "a"})), ("old", json!({"task": "a", "arm": "b"}))]
    {
        world.write(format!("repo/{folder}/results.jsonl"), format!("{line}\n"));
        world.write(format!("repo/{folder}/report.md"), "");
    }
    world.sh("cd repo; git -c protocol.file.allow=always submodule -q add \"$PWD/../widget\"");
    world.commit("repo", "More");
    let work = "test -d evals -a ! -e old && touch junk.js widget/new.js widget/junk.log";
    world.run(&suite_of(work, &[]), "").exits(0);
    let patch = world.artifact(&world.row("baseline"), "patch");
    assert_eq!(
        patch,
        "diff --git a/widget/new.js b/widget/new.js\nnew file mode 100644\nindex 0000000..e69de29\n"
    );
}

#[test]
fn an_exported_patch_applies_in_any_encoding_and_either_object_format() {
    for format in ["sha1", "sha256"] {
        let world = World::new();
        world.sh(&format!("git init -qb main --object-format={format} repo"));
        world.write("repo/latin.txt", b"caf\xe9\nb\n");
        world.write("repo/logo.png", b"\0old");
        world.write("repo/dos.txt", "a\r\nb\r\n");
        world.sh("chmod +x repo/latin.txt");
        world.commit("repo", "Start");
        let work =
            "sed -i s/b/c/ latin.txt dos.txt; printf '\\0new' > logo.png; printf '\\351' > new.txt";
        world.sh(&format!("cd repo; {work}; git add -A; git diff --cached --binary > ../fix.patch; git reset -q --hard"));
        let task = json!({"solution": "fix.patch", "oracle": {"command": "grep -q new logo.png"}});
        world.run(&suite(&[("a", work)], &[("t", task)]), "").exits(0);
        world.wfbench("regrade out --tasks suite.yaml --out again").exits(0);
        assert_eq!(world.rows("again")[0]["resolved"], true);

        let exported = world.wfbench("export swe-bench out").exits(0).json();
        world.write("exported.patch", exported["model_patch"].as_str().unwrap());
        assert_rebuilds(&world, work, "exported.patch");
        world.sh("mv repo moved");
        world.wfbench("export swe-bench out").exits(2).says("restore the task's repository");
    }
}

#[test]
fn passwords_of_the_projects_own_and_made_up_keys_stay_in_the_patch() {
    let world = World::with_task();
    world.write("repo/compose.yml", "password: shop_db_2\nport: 1\n");
    world.commit("repo", "Database");
    let work = "sed -i s/1/2/ compose.yml
        echo shop_db_2 test_password sk-ant-test-key-1 ghs_categorytotal2025 > settings.txt
        echo 3f786850e387550fdab836ed7e6dc881de23001b >> settings.txt
        echo 127.0.0.1 accounts.User 86400000 argon2id postgres >> settings.txt";
    let env = "sandbox: {env: {DB_PASSWORD: shop_db_2, APP_PASSWORD: test_password,
        AUTH_HOST: 127.0.0.1, AUTH_USER_MODEL: accounts.User, TOKEN_TTL_MS: '86400000',
        PASSWORD_HASHER: argon2id, DATABASE_URL: 'postgres://app:postgres@db.invalid/app',
        SOURCE: 'https://code.invalid/3f786850e387550fdab836ed7e6dc881de23001b.zip'}}\n";
    world.run(&(env.to_owned() + &suite_of(work, &[])), "").exits(0);
    assert_rebuilds(&world, work, "out/cells/fix/baseline/0/change.patch");
}

#[test]
fn a_key_that_the_suite_spells_out_in_a_command_is_in_no_saved_file() {
    let world = World::with_task();
    let work = format!("{FIX}; env; printf '\\0%s' $PAY_TOKEN $HOOK_URL $CACHE > blob");
    let more = "provider: {key_command: echo hush-command-01}\nsandbox: {env: {PAY_TOKEN: hush-variable-02,
        DB_PASSWORD_PROD: hush-variable, TOKEN_OF_BOT: hush-a1b2c3d4,
        PASSWORD_FOR_BOT: hush-chosen, PASSWORD_BOT: hush-again!, CACHE: 'redis://:hush-03-$@db.invalid',
        HOOK_URL: 'https://chat.invalid/T0/hush-Xk29fLq83Mzp17RtYw40', API: 'https://a.invalid/?key=hush-query-04'}}\n";
    let suite = more.to_owned() + &suite_of(&work, &["sandbox_copy: [late]"]);
    world.run(&suite, "").exits(1);
    world.write("repo/late", "");
    world.wfbench("resume out").exits(0);
    assert_eq!(world.row("baseline")["resolved"], true);
    world.sh("cd repo; git apply ../out/cells/fix/baseline/0/change.patch");
    assert_eq!(world.sh("grep -rla hush- out repo/blob || true"), "");
}

#[test]
fn a_key_from_the_environment_is_in_no_saved_file_even_if_it_is_committed() {
    const KEY: &str = "0a1b2c3d4e5f-made-up";
    let world = World::with_task();
    for rule in ["Old", "New"] {
        world.write("repo/CLAUDE.md", format!("{rule} rule. Log in with {KEY}.\n"));
        world.commit("repo", rule);
    }
    world.write("suite.yaml", suite_of(&format!("{FIX} # {KEY}"), &[]));
    let mut run = world.command("run --tasks suite.yaml --out out --runs 1 --compare HEAD~1");
    Outcome::of(run.env("PROXY_API_KEY", KEY)).says("CLAUDE.md holds a key from your environment");
    assert_eq!(world.row("worktree")["resolved"], true);
    assert_eq!(world.sh(&format!("grep -rla {KEY} out || true")), "");
}
