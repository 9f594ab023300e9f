//! What tasks share in the cache, and what they must never share.

use crate::support::World;

/// A suite with one task for each of `refs`. `script` is the agent, and `more` are keys of the tasks.
fn suite(refs: &[&str], script: &str, more: &str) -> String {
    let task = |(number, rev)| {
        format!(
            "- {{id: t{number}, repo: repo, ref: '{rev}', prompt: p, oracle: {{command: test -e seen}}, {more}}}\n"
        )
    };
    let tasks: String = refs.iter().enumerate().map(task).collect();
    format!("runs: 1\nagent: {{command: {:?}}}\ntasks:\n{tasks}", format!("set -e; {script}"))
}

/// The patch of each task. Every agent must have written `seen`.
fn patches(world: &World, suite: &str, flags: &str) -> Vec<String> {
    world.sh("rm -rf out");
    world.run(suite, &format!("--workers 1 {flags}")).exits(0);
    let mut rows = world.rows("out");
    rows.sort_by_key(|row| row["task"].to_string());
    rows.iter().for_each(|row| assert_eq!(row["resolved"], true, "{row:#}"));
    rows.iter().map(|row| world.artifact(row, "patch")).collect()
}

fn cache_kib(world: &World) -> f64 {
    world.sh("du -sk cache | cut -f1").trim().parse().unwrap()
}

#[test]
fn a_tree_made_from_a_neighbour_is_cheap_and_is_the_tree_that_a_cold_cache_gives() {
    // Fails on any object that the commit does not hold. Lists every byte, mode and time.
    let script = r#"test -z "$(git fsck --full --unreachable 2>&1; git --no-optional-locks status -s)"
        { find . -type f -exec cksum {} +; find . -mindepth 1 -name .git -prune -o -printf '%p %M %T@ %l\n'; } | sort >/tmp/all
        mv /tmp/all seen"#;
    for format in ["sha1", "sha256"] {
        let world = World::new();
        world.sh(&format!("git init -qb main --object-format={format} repo"));
        for number in 0..600 {
            world.write(format!("repo/d{}/f{number}", number / 30), format!("{number}\n"));
        }
        world.sh("cd repo; ln -s d0 link; echo file >becomes-folder; mkdir gone; echo >gone/file");
        world.commit("repo", "Start");
        world.sh(
            "cd repo; echo fix >d1/f30; chmod +x d2/f60; ln -sfn d1 link; rm -r gone becomes-folder
            mkdir becomes-folder; echo new >becomes-folder/file",
        );
        world.commit("repo", "Fix");

        patches(&world, &suite(&["HEAD"], script, ""), "");
        let first = cache_kib(&world);
        let derived = patches(&world, &suite(&["HEAD~"], script, ""), "");
        assert!(cache_kib(&world) < 1.3 * first, "{format}: {first}, then {}", cache_kib(&world));
        // The number of links must not point at the file that the fix edits.
        assert_eq!(world.sh("stat -c %h cache/layers/base-*/root/d1/* | sort -u").trim(), "1");
        // Nor is a folder of unlinked files always one that the fix edits.
        let unlinked = world.sh("find cache/layers/base-*/root/d* -type f -links 1 -printf '%h\\n' | sed 's|.*/||' | sort -u");
        assert_eq!(unlinked.lines().count(), 3, "d1, d2 and one decoy: {unlinked}");

        // Nothing is taken from a damaged neighbour.
        world.sh("truncate -s 0 cache/layers/base-*/root/d5/f150");
        assert_eq!(patches(&world, &suite(&["HEAD~"], script, ""), ""), derived, "{format}");
    }
}

#[test]
fn a_tree_with_a_setup_needs_no_base_and_gets_nothing_that_its_neighbours_setup_did() {
    // Each edit keeps the file's size and time. The large files are linked even in an edited folder.
    let setup = r#"forge() { tr 0-9 x <"$1" >/tmp/x; touch -r "$1" /tmp/x; cp -p /tmp/x "$1"; }
        forge d4/f120; echo seen >.gitignore; rm d3/.gitignore
        if grep -q fix d1/f30; then forge d5/big*; mv d6 moved; forge moved/big; ln -s moved d6; echo >.git/index; fi"#;
    let script = r#"test -z "$(git fsck --full --unreachable 2>&1; git --no-optional-locks status -s)"
        git show HEAD:d4/f120 | cmp - d4/f120
        { find . -type f -exec cksum {} +; find . -name .git -prune -o -type f ! -name .gitignore -printf '%p %M %T@\n'; } | sort | cat -v >/tmp/all
        mv /tmp/all seen"#;
    let more = format!("setup: {setup:?}, setup_network: false");
    for backend in ["layers", "copy"] {
        let world = World::new();
        world.sh("git init -qb main repo; cd repo; mkdir $(seq -f d%g 0 19)
            for n in $(seq 0 599); do echo $n >d$((n / 30))/f$n; done; echo junk >d3/.gitignore
            seq 50000 | tee d6/big >d5/big$(printf '\\377')");
        world.commit("repo", "Start");
        world.write("repo/d1/f30", "fix\n");
        world.commit("repo", "Fix");
        let flags = format!("--workspace {backend}");
        let patch = |refs: &[&str]| patches(&world, &suite(refs, script, &more), &flags).pop();

        let cold = patch(&["HEAD~"]);
        world.sh("rm -r cache");
        patch(&["HEAD"]);
        world.sh("rm -r cache/layers/base-*");
        assert_eq!(patch(&["HEAD~"]), cold, "{backend}");
        let kinds = world.sh("ls cache/layers | cut -d- -f1 | xargs");
        assert_eq!(kinds.trim(), "setup setup stage stage");
        let inodes = world.sh("stat -c %i cache/layers/setup-*/root/d*/f* | sort -u | wc -l");
        assert!(inodes.trim().parse::<u32>().unwrap() < 800, "{backend}: {inodes}");
        let kept = world.sh("cd cache/layers; find setup-*/base -name .gitignore | cut -d/ -f3-");
        assert_eq!(kept.trim(), "d3/.gitignore\nd3/.gitignore");
    }
}

#[test]
fn a_small_tree_has_no_link_that_could_show_where_the_fix_is() {
    let world = World::new();
    world.write("repo/same/file", "same\n");
    for version in ["broken", "fixed"] {
        world.write("repo/edited/file", version);
        world.commit("repo", version);
    }
    let script = r#"test -z "$(find . -type f -links +1)"; echo >seen"#;
    patches(&world, &suite(&["HEAD", "HEAD~"], script, ""), "--workspace layers");
}

#[test]
fn two_installs_share_their_equal_files_and_python_still_uses_its_bytecode() {
    let install = "mkdir -p lib/site-packages/dep; cd lib/site-packages/dep; seq 300000 >data; \
                   cat /workspace/wanted >which; echo x = 1 >code.py; python3 -m compileall -q .";
    let script =
        "cd lib/site-packages; python3 -vc 'import dep.code' 2>&1 | grep -q 'code.*pyc matches'
        test dep/data -nt /workspace/wanted; cp dep/which /workspace/seen";
    let shared = format!("shared_setup: {{command: {install:?}, files: [wanted]}}");
    for (step, backend) in [(shared, "layers"), (format!("setup: {install:?}"), "copy")] {
        let world = World::new();
        for version in ["old", "new"] {
            world.write("repo/wanted", format!("{version}\n"));
            world.commit("repo", version);
        }
        let suite = suite(&["HEAD", "HEAD~"], script, &step);
        let seen = patches(&world, &suite, &format!("--workspace {backend}"));
        assert!(seen[0].contains("+new") && seen[1].contains("+old"), "{seen:?}");
        assert!(cache_kib(&world) < 3500.0, "the 2 MB of data are stored twice");
    }
}

#[test]
fn mining_installs_once_across_a_release_and_keeps_nothing_of_a_dropped_commit() {
    let world = World::new();
    let manifest = |version: &str| {
        let scripts = r#""scripts": {"test": "node --test"}"#;
        let needs = r#""workspaces": ["member"], "dependencies": {"member": "*"}"#;
        world.write(
            "repo/package.json",
            format!(r#"{{"version": "{version}", {scripts}, {needs}}}"#),
        );
        world.write(
            "repo/member/package.json",
            format!(r#"{{"name": "member", "version": "{version}"}}"#),
        );
    };
    let (mut code, mut tests) = (String::new(), "const test = require('node:test');\n".to_owned());
    let mut commit = |name: &str, version: &str, is_tested: bool| {
        code += &format!("exports.{name} = 1;\n");
        let check = if is_tested { format!("require('./index.js').{name}") } else { "1".into() };
        tests += &format!("test('{name}', () => require('assert').equal({check}, 1));\n");
        world.write("repo/index.js", &code);
        world.write("repo/index.test.js", &tests);
        let body = format!(
            "Callers get undefined from `{name}` today, although the manual promises them the number 1."
        );
        world.commit("repo", &format!("Export the missing constant {name}\n\n{body}"));
        manifest(version);
        world.sh("git -C repo add -A; git -C repo commit -qm Release --allow-empty");
    };
    manifest("1.0.0");
    commit("first", "1.0.0", true);
    commit("second", "1.7.1", true);
    commit("untested", "1.7.1", false);
    commit("third", "1.7.1", true);

    let mined = world.wfbench("mine repo --out mined --workers 1").exits(0).says("Mined 2 tasks");
    assert_eq!(mined.says("of disk").stderr.matches("Running shared_setup").count(), 1);
    let kinds = world.sh("ls cache/layers | cut -d- -f1 | xargs");
    assert_eq!(kinds.trim(), "dependencies setup setup");
    // The task from before the release shows no sign of the later version.
    let later =
        world.sh("grep -rlF 1.7.1 cache/layers/setup-*/root | cut -d/ -f3 | sort -u | wc -l");
    assert_eq!(later.trim(), "1");
}
