//! Whole trials with the real Claude Code.

mod costs;

use serde_json::json;

use super::cast::CLAUDE;
use super::*;
use crate::support::mock::{Reply, Request};

fn write(path: &str, content: &str) -> Reply {
    Reply::call("Write", json!({"file_path": format!("/workspace/{path}"), "content": content}))
}

fn edit_state(to: &str) -> [Reply; 2] {
    let path = "/workspace/state.txt";
    let edit = json!({"file_path": path, "old_string": "broken", "new_string": to});
    [Reply::call("Read", json!({"file_path": path})), Reply::call("Edit", edit)]
}

/// Solves the task if the request holds all of `words`, and otherwise gets it wrong.
fn solve_given(request: &Request, words: &[&str]) -> Reply {
    let is_informed = words.iter().all(|words| request.mentions(words));
    request.next_of(&edit_state(if is_informed { "fixed" } else { "worse" }))
}

#[test]
fn of_two_instruction_files_only_the_one_that_leads_to_the_skill_solves_the_task() {
    let world = world();
    world.write("plain.md", "Keep every change small and tidy.\n");
    let mock = Mock::start(|request| match request.mentions(RULE) {
        true => request.next_of(&[&[(CLAUDE.skill)("fixer")][..], &edit_state("fixed")].concat()),
        false => request.next_of(&edit_state("worse")),
    });
    let arms = "
  baseline: {files: {CLAUDE.md: plain.md}, skills: [skills/fixer]}
  guided: {files: {CLAUDE.md: guide.md}, skills: [skills/fixer]}";
    run(&world, &CLAUDE, &mock, arms, "").exits(0);

    let (baseline, guided) = (world.row("baseline"), resolved(&world, "guided"));
    assert_eq!(baseline["error_kind"], "oracle-failed");
    assert_eq!(
        (&baseline["skill_invoked"], &guided["skill_invoked"]),
        (&json!(false), &json!(true))
    );
    assert_eq!(guided["tool_use_counts"], json!({"Edit": 1, "Read": 1, "Skill": 1}));
    assert_eq!(Usage::of_row(&baseline), [Usage::USUAL; 3].into_iter().sum());
    assert_eq!(Usage::of_row(&guided), [Usage::USUAL; 4].into_iter().sum());
    assert_metered(&[baseline, guided], &mock);
}

#[test]
fn it_plans_with_a_ctags_index_behind_mcp_and_then_works_while_the_baseline_has_neither() {
    let world = world();
    world.write("skills/plan/SKILL.md", skill("plan", "Find the symbol first."));
    let mock = Mock::start(|request| {
        if request.mentions("Write a plan for") {
            let found = request.tool_results().get(1).cloned().unwrap_or_default();
            let find = Reply::call(CLAUDE.find_symbol, json!({"name": "add"}));
            request.next_of(&[(CLAUDE.skill)("plan"), find, write("docs/plans/fix.md", &found)])
        } else if request.mentions("Carry out docs/plans/fix.md") {
            let word = if request.mentions("Defined at calc.py:4") { "fixed" } else { "worse" };
            let read = [(CLAUDE.skill)("fixer"), (CLAUDE.shell)("cat docs/plans/fix.md")];
            request.next_of(&[read, edit_state(word)].concat())
        } else {
            request.next_of(&[(CLAUDE.shell)("ls -A | tr '\\n' ' ' > state.txt")])
        }
    });
    let arms = format!(
        "
  baseline: {{}}
  planned: {{skills: [skills/plan, skills/fixer], {}, steps: [
    {{prompt: 'Write a plan for: {{{{prompt}}}}', skill: plan, produces: plan}},
    {{prompt: 'Carry out {{{{plan}}}}', skill: fixer}}]}}",
        tags_settings(&world)
    );
    run(&world, &CLAUDE, &mock, &arms, "").exits(0);

    let (baseline, planned) = (world.row("baseline"), resolved(&world, "planned"));
    assert!(world.artifact(&planned, "plan").contains("Defined at calc.py:4"));
    assert_eq!(planned["tool_use_counts"][CLAUDE.find_symbol], 1);
    let requests = |step: usize| &planned["steps"][step]["usage"]["requests"];
    assert_eq!((requests(0), requests(1)), (&json!(4), &json!(5)));
    assert!(world.artifact(&baseline, "patch").contains("+.git calc.py state.txt \n"));
    for request in mock.requests() {
        let (plans, works) =
            (request.mentions("Write a plan for"), request.mentions("Carry out docs/"));
        assert!(!(plans && works), "each step has a fresh agent");
        assert_eq!(request.mentions("find_symbol"), plans || works);
    }
    assert_metered(&[baseline, planned], &mock);
}

#[test]
fn a_session_start_hook_and_a_linked_instruction_file_reach_the_model_in_one_arm_only() {
    const HOOK: &str = "The hook says that the build is green.";
    let world = world();
    world.write("repo/.claude/settings.json", session_start_hook(HOOK));
    world.write("repo/docs/rules.md", RULE);
    world.sh("ln -s docs/rules.md repo/CLAUDE.md");
    let mock = Mock::start(|request| solve_given(request, &[HOOK, RULE]));
    let arms = "{committed: {}, edited: {config_from: worktree}}";
    run(&world, &CLAUDE, &mock, arms, "").exits(0);

    assert_eq!(resolved(&world, "edited")["diff_files"], 1);
    assert_eq!(world.row("committed")["error_kind"], "oracle-failed");
    assert!(mock.requests().iter().all(|request| request.mentions(HOOK) == request.mentions(RULE)));
}

#[test]
fn the_repositorys_own_servers_and_local_notes_stay_on_but_not_its_endpoint() {
    let world = world();
    let elsewhere =
        json!({"ANTHROPIC_BASE_URL": "http://127.0.0.1:1", "CLAUDE_CODE_USE_BEDROCK": "1"});
    world.write("repo/.claude/settings.json", json!({"env": elsewhere}).to_string());
    world.write("repo/CLAUDE.local.md", RULE);
    world.write("repo/tags.py", world.read("server/tags.py"));
    let server = json!({"command": "python3", "args": ["tags.py"]});
    world.write("repo/.mcp.json", json!({"mcpServers": {"own": server}}).to_string());
    world.commit("repo", "Configure the agent");
    let mock = Mock::start(|request| {
        solve_given(request, &[RULE, "mcp__own__find_symbol", CLAUDE.find_symbol])
    });
    let arms = format!("{{baseline: {{{}}}}}", tags_settings(&world));
    run(&world, &CLAUDE, &mock, &arms, "").exits(0);
    resolved(&world, "baseline");
}

#[test]
fn a_plugins_skill_and_hook_are_loaded() {
    const HOOK: &str = "The plugin's hook has run.";
    let world = world();
    world.write("kit/.claude-plugin/plugin.json", r#"{"name": "kit"}"#);
    world.write("kit/skills/mend/SKILL.md", skill("mend", SKILL_BODY));
    world.write("kit/hooks/hooks.json", session_start_hook(HOOK));
    let mock = Mock::script([(CLAUDE.skill)("kit:mend"), (CLAUDE.shell)(FIX)]);
    let arms = "{kit: {plugins: [kit], steps: [{prompt: '{{prompt}}', skill: 'kit:mend'}]}}";
    run(&world, &CLAUDE, &mock, arms, "").exits(0);

    assert_eq!(resolved(&world, "kit")["skills_used"], json!(["mend"]));
    let last = mock.requests().pop().unwrap();
    assert!(last.mentions(HOOK) && last.mentions(SKILL_BODY));
}

#[test]
fn web_search_is_offered_only_to_an_arm_that_allows_it() {
    let (world, mock) = (world(), Mock::script([]));
    let arms = "{closed: {}, open: {allow_provider_tools: true, args: [--append-system-prompt, Be curious.]}}";
    run(&world, &CLAUDE, &mock, arms, "").exits(0);
    let mut offers: Vec<_> = mock
        .requests()
        .iter()
        .map(|it| (it.mentions("Be curious."), it.mentions("\nWebSearch")))
        .collect();
    offers.sort();
    assert_eq!(offers, [(false, false), (true, true)]);
}
