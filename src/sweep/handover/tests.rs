//! Whom a flag reaches, and what is refused.

use std::path::Path;

use super::{Places, Providers, follow};
use crate::model::Reporter;
use crate::model::variable_secret::secrets_in_address;
use crate::results::sweep_dir::{StoredInputs, read_plan};
use crate::suite::{AgentSpec, Arm, Check, CheckKind, Cli, Judge, KeySource, Provider, Suite};

fn fixture() -> Suite {
    let dir = Path::new("tests/fixtures/v1/configured");
    StoredInputs::read_suite(dir, &read_plan(dir).unwrap()).unwrap()
}

/// Each arm is a name, an agent and a host. The suite has no task.
fn suite(arms: &[(&str, Cli, &str)]) -> Suite {
    let stored = fixture();
    let arm = |&(name, cli, host): &(&str, Cli, &str)| Arm {
        name: name.parse().unwrap(),
        agent: AgentSpec::Cli { name: cli, path: Some("/no/such/agent".into()) },
        provider: Provider {
            base_url: Some(format!("https://{host}.invalid")),
            key: KeySource::Command("theirs".into()),
            headers: [("X-Api-Key".into(), "${THEIRS}".into()), ("X-Tier".into(), "1".into())]
                .into(),
            ..Provider::default()
        },
        script: None,
        mcp: Default::default(),
        index: None,
        ..stored.arms[0].clone()
    };
    let mut suite =
        Suite { arms: arms.iter().map(arm).collect(), tasks: Vec::new(), ..stored.clone() };
    suite.settings.sandbox.mounts.clear();
    suite
}

fn flags(base_url: &[&str], api_key_env: &[&str], key_command: &[&str]) -> Providers {
    let [base_url, api_key_env, key_command] = [base_url, api_key_env, key_command]
        .map(|values| values.iter().map(|it| (*it).to_owned()).collect());
    Providers { base_url, api_key_env, key_command, auth: Vec::new() }
}

const TWO_AGENTS: [(&str, Cli, &str); 2] =
    [("a", Cli::ClaudeCode, "one"), ("b", Cli::Codex, "two")];

#[test]
fn a_flag_for_one_agent_outranks_a_flag_for_all_and_old_credentials_stay_behind() {
    let mut suite = suite(&TWO_AGENTS);
    let urls = ["codex=https://two.invalid/v1", "https://mine.invalid"];
    flags(&urls, &["a=MINE"], &["b=VAULT=x vault read"]).apply(&mut suite, &[]).unwrap();
    let [a, b] = [0, 1].map(|at| &suite.arms[at].provider);
    assert_eq!((a.base_url.as_deref(), &a.key), (Some(urls[1]), &KeySource::Env("MINE".into())));
    assert_eq!(b.key, KeySource::Command("VAULT=x vault read".into()));
    // Only the first arm has left its address.
    assert_eq!([a.headers.len(), b.headers.len()], [1, 2]);
}

#[test]
fn what_would_mix_experiments_or_misdirect_a_key_is_refused() {
    let rivals = [("a", Cli::Codex, "one"), ("b", Cli::Codex, "two")];
    let mut scripted = suite(&TWO_AGENTS);
    scripted.arms.iter_mut().for_each(|arm| arm.script = Some("script.yaml".into()));
    for (mut suite, flags, cause) in [
        (suite(&rivals), flags(&["https://mine.invalid"], &[], &[]), "differ in their provider"),
        (suite(&TWO_AGENTS), flags(&[], &["MINE"], &[]), "both one.invalid and two.invalid"),
        (suite(&rivals), flags(&[], &["codex=MINE"], &[]), "both one.invalid and two.invalid"),
        (suite(&TWO_AGENTS), flags(&[], &["gemini=hunter2"], &[]), "no arm or agent"),
        (suite(&TWO_AGENTS), flags(&[], &["sk-hunter2"], &[]), "not a variable's name"),
        (suite(&TWO_AGENTS), flags(&["https://me:hunter2@a.invalid"], &[], &[]), "password"),
        (scripted, flags(&["https://mine.invalid"], &[], &[]), "the scripted model"),
    ] {
        let message = flags.apply(&mut suite, &[]).unwrap_err().message;
        assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn a_key_for_an_arm_outranks_a_key_for_its_agent() {
    let mut suite = suite(&[("codex", Cli::Codex, "one"), ("b", Cli::Codex, "two")]);
    flags(&[], &["b=SECOND", "codex=FIRST"], &[]).apply(&mut suite, &[]).unwrap();
    let keys = [0, 1].map(|at| suite.arms[at].provider.key.clone());
    assert_eq!(keys, ["FIRST", "SECOND"].map(|name| KeySource::Env(name.into())));
}

#[test]
fn a_judge_at_another_vendor_does_not_follow_the_arms() {
    for (model, follows) in [("gpt-5.5", false), ("claude-haiku-4-5", true)] {
        let mut suite = Suite { tasks: fixture().tasks, ..suite(&TWO_AGENTS[..1]) };
        suite.arms[0].provider = Provider::default();
        let (name, kind) = ("small".parse().unwrap(), CheckKind::Judge("It is small.".into()));
        suite.tasks[0].checks.push(Check { name, kind, section: None });
        suite.settings.judge = Some(Judge {
            model: model.into(),
            provider: Provider::default(),
            script: None,
            max_input_bytes: 1,
            examples: Vec::new(),
        });
        flags(&["https://mine.invalid"], &[], &[]).apply(&mut suite, &[]).unwrap();
        assert_eq!(suite.settings.judge.unwrap().provider.base_url.is_some(), follows, "{model}");
    }
}

#[test]
fn a_candidate_goes_on_with_the_provider_of_its_own_incumbent() {
    let arms = [("a", "one"), ("b", "two"), ("candidate", "one"), ("candidate_b", "two")];
    let arms = arms.map(|(name, host)| (name, Cli::Codex, host));
    let mut stored = suite(&arms.map(|(name, cli, _)| (name, cli, "old")));
    follow(&suite(&arms[..2]), &mut stored);
    assert_eq!(stored.arms, suite(&arms).arms);
}

#[test]
fn a_key_is_remembered_only_with_its_addresses() {
    let urls = ["a=https://one.invalid", "b=https://two.invalid"];
    let before = Providers { auth: vec!["bearer".into()], ..flags(&urls, &["a=A"], &["b=vault"]) };
    assert_eq!(Providers::default().after(before.clone()), before);
    assert_eq!(flags(&[urls[1], urls[0]], &[], &[]).after(before.clone()).api_key_env, ["a=A"]);
    let moved = flags(&["b=https://three.invalid"], &[], &[]);
    assert_eq!(moved.after(before), moved);
}

#[test]
fn an_agent_that_is_gone_is_taken_from_path_unless_the_arms_compare_its_installs() {
    let mut suite = suite(&[TWO_AGENTS[0], TWO_AGENTS[1], ("c", Cli::Codex, "two")]);
    suite.arms[2].agent = AgentSpec::Cli { name: Cli::Codex, path: Some("/old/codex".into()) };
    let places = Places { moves: vec![("/old".into(), "/new".into())], ..Places::default() };
    places.apply(&mut suite, &[], &Reporter::silent()).unwrap();
    let paths = suite.arms.iter().map(|arm| match &arm.agent {
        AgentSpec::Cli { path, .. } => path.as_deref().and_then(Path::to_str),
        _ => unreachable!(),
    });
    assert_eq!(Vec::from_iter(paths), [None, Some("/no/such/agent"), Some("/new/codex")]);
}

#[test]
fn only_a_key_in_an_address_is_a_secret() {
    for secret in ["Zq8vLm3xT7pR2wK9nB4c", "3f9c2a71-be04-4d01-a6c4-a9f28d01e6c4", "sk-team-one"] {
        assert_eq!(secrets_in_address(&format!("https://host/{secret}/openai")), [secret]);
    }
    assert_eq!(secrets_in_address("https://host/token/hunter2-x/v1"), ["hunter2-x"]);
    for path in ["api/paas/v4", "anthropic", "openai/deployments/gpt-4o-mini-2024-07-18"] {
        assert_eq!(secrets_in_address(&format!("https://auth.example.com/{path}")), [""; 0]);
    }
}
