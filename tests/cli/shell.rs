//! `wfbench shell`.

use std::io::{Read, Write};
use std::process::Stdio;

use crate::support::{Outcome, World, suite_of};

fn swept() -> World {
    let world = World::with_task();
    world.write("guide.md", "Be brief.\n");
    let more = [
        "setup: echo installed > deps",
        "build: cp state.txt built",
        "services: [{start: 'echo up > /tmp/up', ready: 'test -s /tmp/up'}]",
    ];
    let suite = suite_of("echo half > state.txt; echo new > added", &more);
    world.run(&format!("files: {{GUIDE.md: guide.md}}\n{suite}"), "").exits(0);
    world
}

#[test]
fn a_command_runs_on_the_cells_final_tree_and_leaves_no_trace() {
    let world = swept();
    let listing = || world.sh("find out -type f -exec sha256sum {} + | sort");
    let before = listing();
    world.sh("rm -r suite.yaml oracles guide.md; echo typed > input");
    let shell = |rest: &str| world.wfbench(&format!("shell out fix/baseline/0 {rest}"));

    let seen = shell("-- cat state.txt added deps built GUIDE.md /tmp/up").exits(0);
    assert_eq!(seen.stdout, "half\nnew\ninstalled\nhalf\nBe brief.\nup\n");
    let out = world.path("out").display().to_string();
    let script = format!("ls -d wfbench_oracle_* {out}; rm added; cat; exit 7");
    let mut command = world.command("shell out fix/baseline/0 -- sh -c");
    let input = std::fs::File::open(world.path("input")).unwrap();
    let sealed = Outcome::of(command.arg(script).stdin(input)).exits(7).says("No such file");
    assert_eq!(sealed.stdout, "typed\n");

    let grade = r#"sh -c "$WFBENCH_ORACLE_COMMAND"; echo $?"#;
    let script = format!("cat added; {grade}; echo fixed >state.txt; {grade}; ls GUIDE.md");
    assert_eq!(shell(&format!("--oracle -- sh -c '{script}'")).exits(2).stdout, "new\n1\n0\n");
    shell("-- no-such-program").exits(127).says("not found");
    world.wfbench("shell out fix/basline/0").exits(2).says("did you mean `baseline`?");
    assert_eq!(listing(), before);
}

#[test]
fn on_a_terminal_the_shell_has_one_too_and_ctrl_c_stops_only_its_command() {
    let world = swept();
    let line =
        format!("stty rows 31 cols 97; {} shell out fix/baseline/0", env!("CARGO_BIN_EXE_wfbench"));
    let mut script = world.program("script");
    script.args(["-qec", &line, "/dev/null"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = script.spawn().unwrap();
    let (mut keys, mut screen) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let mut type_and_see = |typed: &str, expected: &str| {
        keys.write_all(typed.as_bytes()).unwrap();
        let (mut seen, mut byte) = (Vec::new(), [0]);
        while !seen.ends_with(expected.as_bytes()) {
            let count = screen.read(&mut byte).unwrap();
            assert_eq!(count, 1, "no {expected:?} in {}", String::from_utf8_lossy(&seen));
            seen.push(byte[0]);
        }
    };
    type_and_see("", "fix/baseline/0 /workspace $ ");
    type_and_see("stty size\n", "31 97");
    type_and_see("sh -c 'cat state.txt; exec sleep 600'\n", "half");
    type_and_see("\x03", "/workspace $ ");
    type_and_see("exit 5\n", "exit");
    assert_eq!(child.wait().unwrap().code(), Some(5));
}

#[test]
fn what_the_arm_left_out_is_not_in_the_tree() {
    let world = World::with_task();
    world.write("repo/CLAUDE.md", "Be brief.\n");
    let hooks = r#"[{"command": "node", "args": ["a.js"]}, {"command": "node", "args": ["b.js"]}]"#;
    let settings = format!(r#"{{"hooks": {{"Stop": [{{"hooks": {hooks}}}]}}}}"#);
    world.write("repo/.claude/settings.json", settings);
    world.commit("repo", "Configure");
    let leave_out = "leave_out: ['instructions:CLAUDE.md', 'hook:node b.js']";
    world.run(&format!("{leave_out}\n{}", suite_of("echo half > state.txt", &[])), "").exits(0);
    let script = "ls; grep -o [ab].js .claude/settings.json";
    let seen = world.wfbench(&format!("shell out fix/baseline/0 -- sh -c '{script}'")).exits(0);
    assert_eq!(seen.stdout, "state.txt\na.js\n");
}
