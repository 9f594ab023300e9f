//! What a valid suite means.

use super::*;
use crate::model::RelPath;

fn models(suite: &Suite) -> Vec<(&str, &str)> {
    suite.arms.iter().map(|arm| (&*arm.name, arm.model.as_deref().unwrap())).collect()
}

#[test]
fn the_smallest_suite_has_one_plain_arm_and_one_run() {
    let folder = Folder::new();
    let suite = folder.suite(&format!("model: m\n{TASKS}"));
    assert_eq!((models(&suite), suite.settings.runs), (vec![("baseline", "m")], 1));
    assert_eq!(suite.arms[0].steps[0].prompt, "{{prompt}}");
    assert_eq!(suite.settings.oracle_root, folder.path("oracles"));
    assert_eq!((&*suite.tasks[0].rev, suite.tasks[0].setup_network), ("HEAD", true));
}

#[test]
fn scalars_keep_the_spelling_that_was_written() {
    let source = format!("model: 4.10\nref: 0012e45\nenv: {{A: no, B: 010, C: 'null'}}\n{TASKS}");
    let suite = Folder::new().suite(&source);
    assert_eq!((models(&suite)[0].1, &*suite.tasks[0].rev), ("4.10", "0012e45"));
    assert_eq!(Vec::from_iter(suite.arms[0].env.values()), ["no", "010", "null"]);
}

#[test]
fn a_choice_may_be_written_in_any_letter_case() {
    let source = format!("agent: Codex\nmodel: m\nconfig_from: WORKTREE\n{TASKS}");
    let suite = Folder::new().suite(&source);
    assert!(matches!(suite.arms[0].agent, AgentSpec::Cli { name: Cli::Codex, .. }));
    assert!(matches!(suite.arms[0].config.from, ConfigFrom::Worktree));
}

#[test]
fn own_keys_win_over_merged_ones_and_earlier_merges_over_later() {
    let suite = Folder::new().suite(&format!(
        "x-a: &a {{model: a, effort: low}}\nx-b: &b {{model: b, effort: high, args: [x]}}\n\
         arms:\n  one: {{model: own, <<: [*a, *b]}}\n  two: *b\n{TASKS}"
    ));
    assert_eq!(models(&suite), [("one", "own"), ("two", "b")]);
    assert_eq!((suite.arms[0].effort.as_deref(), &*suite.arms[0].args[0]), (Some("low"), "x"));
}

#[test]
fn a_thousand_tasks_may_share_one_anchor() {
    let tasks: String = (0..1000).map(|id| format!("- {{<<: *task, id: t{id}}}\n")).collect();
    let head = "model: m\nx-task: &task {repo: repo, prompt: p, oracle: {command: c}}\ntasks:\n";
    assert_eq!(Folder::new().suite(&format!("{head}{tasks}")).tasks.len(), 1000);
}

#[test]
fn arms_and_tasks_add_to_the_defaults_at_the_top_or_clear_them() {
    let folder = Folder::new();
    let suite = folder.suite(
        "model: m
effort: high
env: {A: a, B: b}
provider: {base_url: 'http://proxy', auth: bearer}
repo: repo
verify: make
checks: [{name: first, command: c}]
arms:
  other: {effort: null, env: {B: own}, provider: {api_key_env: KEY}, files: {A.md: guide.md, B.md: null}}
tasks:
  - {id: t, prompt: p, verify: null, checks: [{name: second, command: c}], oracle: {command: c}}",
    );
    let (arm, task) = (&suite.arms[0], &suite.tasks[0]);
    assert_eq!((&arm.effort, &task.verify), (&None, &None));
    assert_eq!(Vec::from_iter(arm.env.values()), ["a", "own"]);
    assert_eq!(
        (arm.provider.auth, &arm.provider.key),
        (Some(Auth::Bearer), &KeySource::Env("KEY".into()))
    );
    assert_eq!(Vec::from_iter(arm.files.values()), [&Some(folder.path("guide.md")), &None]);
    assert_eq!(Vec::from_iter(task.checks.iter().map(|check| &*check.name)), ["first", "second"]);
}

#[test]
fn a_flag_overrides_the_file_but_never_a_difference_between_arms() {
    let source = format!("model: top\narms: {{a: {{}}, b: {{model: own}}}}\n{TASKS}");
    let with = |arms: &[&str]| {
        let arms = arms.iter().map(|arm| arm.to_string()).collect();
        let flags = Overrides { arms, model: Some("flag".into()), ..Overrides::default() };
        Folder::new().read(&source, &flags).unwrap()
    };
    assert_eq!(models(&with(&["b", "a"])), [("b", "own"), ("a", "flag")]);
    assert_eq!(models(&with(&["b"])), [("b", "flag")]);
}

#[test]
fn what_will_not_run_needs_neither_its_files_nor_a_model() {
    let source = "arms: {a: {model: m}, b: {skills: [absent]}}
tasks: [{id: t, repo: absent, expensive: yes, prompt: p, oracle: {command: c}}]";
    let flags = Overrides { arms: vec!["a".into()], ..Overrides::default() };
    assert_eq!(Folder::new().read(source, &flags).unwrap().arms.len(), 1);
    let all = Overrides { include_expensive: true, ..Overrides::default() };
    assert_eq!(listed(Folder::new().read(source, &all).unwrap_err()).len(), 3);
}

#[test]
fn mcp_servers_read_the_same_inline_wrapped_and_from_a_file() {
    let folder = Folder::new();
    let servers =
        r#"{"tags": {"type": "stdio", "command": "python3", "args": ["./guide.md", "."]}}"#;
    let wrapped = format!(r#"{{"mcpServers": {servers}}}"#);
    folder.write(".mcp.json", &wrapped.replace(", ", ",\n\t"));
    let suite = folder.suite(&format!(
        "model: m\narms: {{a: {{mcp: {servers}}}, b: {{mcp: {wrapped}}}, c: {{mcp: .mcp.json}}}}\n{TASKS}"
    ));
    let server = suite.arms[0].mcp.values().next().unwrap();
    assert_eq!(server.program().unwrap().args, [folder.path("guide.md").to_str().unwrap(), "."]);
    assert_eq!(server.mounts, [folder.path("guide.md")]);
    assert!(suite.arms.iter().all(|arm| arm.mcp == suite.arms[0].mcp));
}

#[test]
fn steps_get_tidy_templates_a_plan_folder_and_the_arms_replies() {
    let suite = Folder::new().suite(&format!(
        "model: m\narms:\n  a:\n    replies: [go on]\n    steps:
      - {{prompt: 'Plan {{{{ prompt }}}} {{{{a: 1}}}}', produces: plan}}
      - {{prompt: 'Do {{{{plan}}}}', replies: []}}\n{TASKS}"
    ));
    let [plan, work] = &suite.arms[0].steps[..] else { panic!("two steps") };
    assert_eq!(plan.prompt, "Plan {{prompt}} {{a: 1}}");
    assert_eq!((&plan.plan_dir, &work.plan_dir), (&Some(RelPath::literal("docs/plans")), &None));
    assert_eq!((plan.replies.len(), work.replies.len()), (1, 0));
}

#[test]
fn sizes_take_binary_and_decimal_units() {
    let limits = "limits: {memory: 1.5 GiB, disk: 2G, output: 5MB, patch: 4_096}";
    let limits = Folder::new().suite(&format!("model: m\n{limits}\n{TASKS}")).settings.limits;
    let sizes = [limits.memory_bytes, limits.disk_bytes, limits.output_bytes, limits.patch_bytes];
    assert_eq!(sizes, [3 << 29, 2 << 30, 5_000_000, 4096]);
}

#[test]
fn required_tests_may_be_listed_in_a_file_under_the_oracle_root() {
    let folder = Folder::new();
    folder.write("hidden/names.txt", "\u{feff}a.two\r\n\r\na.ends in space \r\n");
    let oracle = "{command: c, junit: out.xml, must_pass: [a.one], must_pass_file: names.txt}";
    let source =
        format!("model: m\noracle_root: hidden\n{}", TASKS.replace("{command: c}", oracle));
    let Grading::Oracle(oracle) = &folder.suite(&source).tasks[0].grading else {
        panic!("an oracle")
    };
    assert_eq!(oracle.must_pass, ["a.one", "a.two", "a.ends in space "]);
}
