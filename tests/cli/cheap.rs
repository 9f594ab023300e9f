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

        // Nothing is taken from a damaged neighbour.
        world.sh("truncate -s 0 cache/layers/base-*/root/d5/f150");
        assert_eq!(patches(&world, &suite(&["HEAD~"], script, ""), ""), derived, "{format}");
    }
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
