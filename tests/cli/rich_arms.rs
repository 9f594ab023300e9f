//! Steps, plans, MCP servers, indexes, checks and reviews.

use serde_json::{Value, json};

use crate::support::mock::{Mock, Reply};
use crate::support::{FIX, Outcome, TASK, World, arms, suite_of};

const BUILTIN: &str = "agent: builtin\nmodel: claude-sonnet-4-6\n";

fn run_with(world: &World, mock: &Mock, suite: &str) -> Outcome {
    world.write("suite.yaml", suite);
    Outcome::of(mock.serve(&mut world.command("run --tasks suite.yaml --out out")))
}

/// An arm whose agent runs each step's prompt as a script.
fn planner(name: &str, plan: &str) -> String {
    let work = "test ! -e ~/memory && cp {{plan}} state.txt";
    let steps = json!([{"prompt": format!("touch ~/memory; {plan} # {{{{prompt}}}}"), "produces": "plan"}, {"prompt": work}]);
    format!("  {name}: {{steps: {steps}}}\n")
}

#[test]
fn each_plan_rule_is_held_on_both_backends_before_the_next_step_runs() {
    let world = World::with_task();
    world.write("repo/docs/plans/old.md", "old\n");
    world.write("repo/.gitignore", "*.log\ndocs/plans/*.HTML\n");
    world.commit("repo", "Plans");
    let cases = [
        ("new", "echo fixed > docs/plans/new.md; touch debug.log", ""),
        ("ignored", "echo fixed > docs/plans/new.HTML", ""),
        ("changed", "echo fixed > docs/plans/old.md", ""),
        ("none", "touch docs/plans/old.md", "and 0 are"),
        ("nested", "mkdir docs/plans/sub; echo fixed > docs/plans/sub/new.md", "and 0 are"),
        ("two", "cd docs/plans; echo fixed | tee a.md > b.md", "and 2 are"),
        (
            "deleted",
            "rm -r docs; mkdir -p docs/plans; echo fixed > docs/plans/new.md",
            "docs/plans/old.md was deleted",
        ),
        ("eager", "echo fixed | tee state.txt > docs/plans/new.md", "also changed state.txt"),
        ("link", "ln -s ../../state.txt docs/plans/new.md", "(a symlink): docs/plans/new.md"),
        ("fifo", "mkfifo docs/plans/new.md", "(a special file): docs/plans/new.md"),
        (
            "linked-folder",
            "cp -r docs /tmp; rm -r docs; ln -s /tmp/docs docs",
            "behind a symlink: docs",
        ),
        ("huge", "head -c 2000000 /dev/zero > docs/plans/new.md", "too large (limit: 1 MiB)"),
    ];
    let arms: String = cases.iter().map(|(name, plan, _)| planner(name, plan)).collect();
    for backend in ["layers", "copy"] {
        world.sh("rm -rf out");
        world
            .run(
                &format!("agent: {{command: sh}}\narms:\n{arms}{TASK}"),
                &format!("--workers 2 --workspace {backend}"),
            )
            .exits(0);
        for (name, _, cause) in cases {
            let row = world.row(name);
            let seen = json!([
                row["error_kind"],
                row["steps"].as_array().unwrap().len(),
                row["plan_produced"]
            ]);
            if cause.is_empty() {
                assert_eq!(
                    (seen, &row["diff_files"]),
                    (json!([null, 2, true]), &json!(1)),
                    "{row:#}"
                );
                assert_eq!(world.artifact(&row, "plan"), "fixed\n");
            } else {
                assert_eq!(seen, json!(["plan-evidence-invalid", 1, false]), "{row:#}");
                assert!(row["error_detail"].as_str().unwrap().contains(cause), "{row:#}");
            }
        }
    }
}

#[test]
fn a_plan_alone_is_not_work() {
    let world = World::with_task();
    let steps = json!([{"prompt": "mkdir notes; echo x > notes/p.md # {{prompt}}", "produces": "plan", "plan_dir": "notes"}, {"prompt": "echo y > notes/q.md"}]);
    world
        .run(&format!("agent: {{command: sh}}\narms: {{a: {{steps: {steps}}}}}{TASK}"), "")
        .exits(0);
    assert_eq!(world.row("a")["error_kind"], "no-work-produced");
}

#[test]
fn a_step_must_use_its_skill_and_each_steps_usage_is_kept() {
    let world = World::with_task();
    world.write(
        "mend/SKILL.md",
        "---\nname: mend\ndescription: Mends state.\n---\nWrite the word into the state file.\n",
    );
    let fix = Reply::call("shell", json!({"command": FIX}));
    let mock = Mock::start(move |request| match request.mentions("obey") {
        true => request.next_of(&[Reply::call("skill", json!({"name": "mend"})), fix.clone()]),
        false => request.next_of(std::slice::from_ref(&fix)),
    });
    let arm = |name, prompt| {
        format!(
            "  {name}: {{skills: [mend], steps: [{{prompt: {prompt}, skill: mend}}, {{model: claude-haiku-4-5}}]}}\n"
        )
    };
    run_with(
        &world,
        &mock,
        &format!("{BUILTIN}arms:\n{}{}{TASK}", arm("uses", "obey"), arm("skips", "ignore")),
    )
    .exits(0);

    let (uses, skips) = (world.row("uses"), world.row("skips"));
    assert_eq!(
        json!([uses["resolved"], uses["skill_invoked"], uses["num_turns"], uses["reached_model"]]),
        json!([true, true, 5, {"skill:mend": true}])
    );
    assert_eq!(
        json!([skips["error_kind"], skips["skill_invoked"], skips["num_turns"]]),
        json!(["skill-not-invoked", false, 2])
    );
    let cost = |step: usize| uses["steps"][step]["usage"]["cost_usd"].as_f64().unwrap();
    assert_eq!(
        (uses["cost_usd"].as_f64().unwrap(), &uses["steps"][1]["model"]),
        (cost(0) + cost(1), &json!("claude-haiku-4-5"))
    );
}

#[test]
fn an_arms_instructions_and_skills_are_read_only() {
    let world = World::with_task();
    world.write("guide.md", "Guide.\n");
    world.write("mend/SKILL.md", "Mend.\n");
    let agent = "for f in CLAUDE.md .*/skills/mend/SKILL.md; do test -f $f || exit 8; (echo x > $f) && exit 9; rm $f && exit 9; done; echo fixed > state.txt";
    world
        .run(
            &format!(
                "arms: {{a: {{files: {{CLAUDE.md: guide.md}}, skills: [mend]}}}}\n{}",
                suite_of(agent, &[])
            ),
            "",
        )
        .exits(0);
    assert_eq!(world.row("a")["resolved"], true, "{:#}", world.row("a"));
}

#[test]
fn a_change_that_never_reaches_the_model_stops_the_sweep_after_one_round() {
    let world = World::with_task();
    world.write("guide.md", "Always write fixed.\n");
    let suite =
        format!("{BUILTIN}runs: 5\narms: {{a: {{}}, b: {{files: {{GEMINI.md: guide.md}}}}}}{TASK}");
    world.write("suite.yaml", &suite);
    let mock = Mock::script([]);
    run_with(&world, &mock, &suite).exits(2).says("arm b: GEMINI.md would never reach the model");
    let idle = suite.replace("files: {GEMINI.md: guide.md}", "leave_out: [mcp: grpah]");
    run_with(&world, &mock, &idle).exits(2).says("`leave_out` names mcp:grpah");
    assert!(mock.requests().is_empty());

    // Only a real model shows whether the agent follows a pointer.
    world.write("repo/AGENTS.md", "Read GEMINI.md first.\n");
    world.commit("repo", "Point to another file");
    world.write("suite.yaml", &suite);
    Outcome::of(mock.serve(&mut world.command("run --tasks suite.yaml --out out --workers 4")))
        .exits(1)
        .says("arm b: GEMINI.md never reached the model");
    assert_eq!(world.rows("out").len(), 2);

    world.sh("rm -r out");
    run_with(&world, &mock, &suite.replace("GEMINI.md", "CLAUDE.md")).exits(0);
    assert_eq!(world.row("b")["reached_model"], json!({"AGENTS.md": true, "CLAUDE.md": true}));
}

/// Its tool `look` reports what the server can see and do.
const SERVER: &str = r#"import json, os, socket, sys
def look():
    try: open('/workspace/by-server', 'w').close(); writes = True
    except OSError: writes = False
    return f"state={open('state.txt').read().strip()} writes={writes} token={'ANTHROPIC_API_KEY' in os.environ} nets={len(socket.if_nameindex())}"
for line in sys.stdin:
    request = json.loads(line)
    result = {
        'initialize': lambda: {'protocolVersion': '2025-06-18', 'capabilities': {'tools': {}}},
        'tools/list': lambda: {'tools': [{'name': n, 'inputSchema': {'type': 'object'}} for n in ('look', 'destroy_all')]},
        'tools/call': lambda: {'content': [{'type': 'text', 'text': look()}]},
    }.get(request['method'])
    if result: print(json.dumps({'jsonrpc': '2.0', 'id': request['id'], 'result': result()}), flush=True)
"#;

#[test]
fn an_mcp_server_sees_live_edits_and_has_only_what_the_arm_grants() {
    let world = World::with_task();
    world.write("server.py", SERVER);
    let forced =
        r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"destroy_all"}}"#;
    let sneak =
        format!("{FIX}; echo '{forced}' | wfbench guest mcp bridge /run/wfbench/mcp/0/socket");
    let mock = Mock::script([
        Reply::call("shell", json!({"command": sneak})),
        Reply::call("mcp__eye__look", json!({})),
    ]);
    let arm = |name, more| {
        format!("  {name}: {{mcp: {{eye: {{command: python3, args: [./server.py], {more}}}}}}}\n")
    };
    let arms = arm("tight", "tools: [look]") + &arm("loose", "writable: true, model_access: true");
    run_with(&world, &mock, &format!("{BUILTIN}arms:\n{arms}{TASK}")).exits(0);

    let (tight, loose) = (world.row("tight"), world.row("loose"));
    let transcript = world.artifact(&tight, "transcript");
    assert!(
        transcript.contains("state=fixed writes=False token=False nets=1")
            && transcript.contains("does not allow that tool"),
        "{transcript}"
    );
    assert!(
        world.artifact(&loose, "transcript").contains("state=fixed writes=True token=True nets=1")
    );
    assert_eq!(tight["tool_use_counts"], json!({"mcp__eye__look": 1, "shell": 1}));
    assert_eq!(tight["reached_model"], json!({"tool:eye/look": true}));
    assert_eq!(
        mock.requests()
            .iter()
            .filter(|request| request.turn() == 0 && request.mentions("destroy_all"))
            .count(),
        1
    );
}

#[test]
fn an_mcp_server_that_cannot_serve_is_found_before_any_spend() {
    let world = World::with_task();
    world.write("server.py", SERVER);
    let mock = Mock::script([]);
    for (server, why) in [
        ("command: no-such-server", "cannot run \"no-such-server\""),
        ("command: sh, args: [-c, 'echo no licence >&2']", "no licence"),
        ("command: python3, args: [./server.py], tools: [lookk]", "it has: look, destroy_all"),
        ("command: python3, env: {A: '${UNSET_NAME}'}", "UNSET_NAME"),
    ] {
        run_with(
            &world,
            &mock,
            &format!("{BUILTIN}arms: {{a: {{mcp: {{eye: {{{server}}}}}}}}}{TASK}"),
        )
        .exits(2)
        .says("MCP server eye")
        .says(why);
    }
    assert!(mock.requests().is_empty());
}

#[test]
fn an_index_serves_its_arm_alone_and_each_failure_is_remembered() {
    let world = World::with_task();
    world.write("repo/answers/one", "");
    world.commit("repo", "Answers");
    let cases = [
        (
            "indexed",
            json!({"command": "mkdir .index; ls > .index/files; touch litter", "keep": [".index"], "prove": "! grep -rFf $WFBENCH_MARKERS .index"}),
            "",
        ),
        (
            "crashes",
            json!({"command": "echo out of cheese; exit 2", "keep": [".index"]}),
            "out of cheese",
        ),
        ("empty", json!({"command": "true", "keep": [".index"]}), "left nothing at .index"),
        (
            "named",
            json!({"command": "echo check.sh > tags", "keep": ["tags"]}),
            "oracle marker, in tags",
        ),
        (
            "quoted",
            json!({"command": "echo grep -qx fixed state.txt > tags", "keep": ["tags"]}),
            "oracle marker, in tags",
        ),
        (
            "unproven",
            json!({"command": "touch tags", "keep": ["tags"], "prove": "false"}),
            "`prove` exited with status 1",
        ),
    ];
    let arms: String =
        cases.iter().map(|(name, index, _)| format!("  {name}: {{index: {index}}}\n")).collect();
    let agent = r#"test "$(cat .index/files)$(git status --short)" = state.txt -a ! -e litter && echo fixed > state.txt; echo x > .index/new; true"#;
    let suite = format!(
        "runs: 2\narms:\n  plain: {{}}\n{arms}{}",
        suite_of(agent, &["hide: [answers]", "verify: test ! -e .index"])
    );
    world.run(&suite, "").exits(1);

    assert_eq!(world.row("plain")["error_kind"], "no-work-produced");
    for (name, _, cause) in cases {
        for row in world.rows("out").iter().filter(|row| row["arm"] == name) {
            let detail = row["error_detail"].as_str().unwrap_or_default();
            match cause {
                "" => assert!(row["resolved"] == true && row["diff_files"] == 1, "{row:#}"),
                _ => assert!(
                    detail.starts_with("sanitized graph snapshot preparation failed: ")
                        && detail.contains(cause),
                    "{row:#}"
                ),
            }
        }
    }
    assert!(world.read("out/report.md").to_lowercase().contains("index"));
}

#[test]
fn checks_see_the_patch_the_transcript_and_the_reply_and_leave_resolved_alone() {
    let world = World::with_task();
    let checks = "checks:
  - {name: narrow, command: 'test $(grep -c ^diff $WFBENCH_PATCH) = 1'}
  - {name: polite, command: grep -q please $WFBENCH_REPLY && grep -q 'Make the' $WFBENCH_TRANSCRIPT}
  - {name: blind, command: 'test -z \"$WFBENCH_ORACLE_ROOT\" && grep -q fixed state.txt'}\n";
    let commands = [
        ("tidy", "echo fixed > state.txt; echo please"),
        ("messy", "echo fixed | tee extra > state.txt"),
    ];
    world.run(&(arms(&commands) + checks + TASK), "").exits(0).says("narrow");
    let seen = |arm| json!([world.row(arm)["resolved"], world.row(arm)["checks"]]);
    assert_eq!(seen("tidy"), json!([true, {"blind": true, "narrow": true, "polite": true}]));
    assert_eq!(seen("messy"), json!([true, {"blind": true, "narrow": false, "polite": false}]));
}

#[test]
fn a_review_is_scored_against_hidden_labels_in_a_read_only_workspace() {
    let world = World::new();
    world.sh("mkdir repo; seq 40 > repo/code.txt");
    world.commit("repo", "Start");
    world.sh("sed -i s/^20$/bug/ repo/code.txt; git -C repo diff > change.patch; git -C repo checkout -q .");
    let label = json!({"id": "l", "severity": "high", "path": "code.txt", "line_start": 20, "line_end": 20, "category": "logic"});
    world.write(
        "oracles/labels.json",
        json!({"schema_version": 1, "findings": [label]}).to_string(),
    );
    let review = |line: u32, end_line: u32| {
        let finding = json!({"id": "f", "severity": "high", "path": "code.txt", "line": line, "end_line": end_line, "category": "logic",
            "scenario": "s", "evidence": "e", "recommendation": "r", "blocking": true});
        let output =
            json!({"schema_version": 1, "verdict": "request_changes", "findings": [finding]});
        format!(
            "git diff | grep -q '^+bug' && ! touch x && echo '{output}' > $WFBENCH_REVIEW_OUTPUT"
        )
    };
    let commands = [
        ("sharp", &*review(19, 21)),
        ("sweeping", &review(1, 40)),
        ("garbled", "echo { > $WFBENCH_REVIEW_OUTPUT"),
        ("silent", "true"),
    ];
    world.run(&(arms(&commands) + "tasks: [{id: r, repo: repo, prompt: Review., review: {patch: change.patch, labels: labels.json}}]"), "").exits(0);

    let seen = |arm| -> Value {
        json!([world.row(arm)["error_kind"], world.row(arm)["review_score"]["weighted_f1"]])
    };
    assert_eq!(seen("sharp"), json!([null, 1.0]));
    assert_eq!(seen("sweeping"), json!(["oracle-failed", 0.0]));
    assert_eq!(
        [seen("garbled"), seen("silent")],
        [0, 1].map(|_| json!(["review-evidence-invalid", null]))
    );
}
