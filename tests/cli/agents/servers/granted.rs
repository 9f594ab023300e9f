//! Stdio servers that have the network or the user's variables.

use super::*;
use crate::agents::cast::BUILTIN;

#[test]
fn a_granted_server_runs_nothing_that_the_agent_wrote_and_only_its_keys_are_masked() {
    const UNNAMED_KEY: &str = "/k9Zq2Lm7Xw4Rt8Vb1Nc";
    let world = World::with_task();
    world.write("repo/server.py", include_str!("server.py"));
    let env = json!({"A": "${PROJECT}", "B": "${LICENCE}"});
    let copy = "cat /run/wfbench/live/state.txt; exec python3 server.py";
    declare(
        &world,
        json!({
            "online": {"command": "python3", "args": ["-m", "server"]},
            "keyed": {"command": "sh", "args": ["-c", copy], "env": env},
        }),
    );
    // Each connection starts its server anew.
    let ask = r#"echo '{"id":1,"method":"tools/call","params":{"name":"say"}}'"#;
    let edit = format!(
        "{FIX}; sed -i s/heard/changed/ server.py; echo acme-billing-europe {UNNAMED_KEY} > note; \
         for n in 0 1 2; do {ask} | wfbench guest mcp bridge /run/wfbench/mcp/$n/socket; done > said"
    );
    let mock = Mock::script([(BUILTIN.shell)(&edit)]);
    let suite = "agent: builtin\nmodel: claude-sonnet-4-6\nruns: 1\n\
        mcp: {own: {command: python3, args: [server.py], env: {API_KEY: '${PLAIN}'}}}\n\
        allow_mcp: {online: {network: true}, keyed: {variables: [PROJECT, LICENCE]}}";
    world.write("suite.yaml", format!("{suite}{TASK}"));
    let mut run = world.command("run --tasks suite.yaml --out out");
    run.env("PROJECT", "acme-billing-europe").env("LICENCE", UNNAMED_KEY);
    Outcome::of(mock.serve(run.env("PLAIN", "open-sesame-please"))).exits(0);

    let patch = world.artifact(&resolved(&world, "baseline"), "patch");
    assert_eq!(
        patch.matches(r#""text": "heard ""#).count(),
        4,
        "three answers, and the old line: {patch}"
    );
    assert_eq!(patch.matches("\n+fixed\n").count(), 2, "the fix, and the live tree: {patch}");
    assert!(patch.contains("+acme-billing-europe [REDACTED]\n"), "{patch}");
}
