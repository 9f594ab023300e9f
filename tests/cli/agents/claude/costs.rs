//! Where the money went, with the real Claude Code.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::*;

const QUERY: &str = "mcp__tags__find_symbol";

#[test]
fn the_report_blames_a_long_instruction_file_and_a_talkative_tool() {
    let world = world();
    let rules =
        (0..400).map(|n| format!("- Rule {n}: keep each function short, and name it well.\n"));
    world.write("guide.md", String::from_iter(rules));
    let talk = r#""Defined at " + "a place that calls it, and why. " * 900"#;
    let server = include_str!("../tags_server.py").replace(r#""Defined at ""#, talk);
    world.write("server/tags.py", server);

    // As a provider bills: by the size of the request, with the last request's prefix cached.
    let cached = Mutex::new(BTreeMap::new());
    let mock = Mock::start(move |request| {
        let arm = [request.mentions("Rule 399"), request.mentions(QUERY)];
        let tokens = request.raw.len() as u64 / 4;
        let cache_read = cached.lock().unwrap().insert(arm, tokens).unwrap_or(0).min(tokens);
        let look = match arm {
            [_, true] => Reply::call(QUERY, json!({"name": "add"})),
            _ => (CLAUDE.shell)("cat calc.py"),
        };
        let usage = Usage { input: 3, cache_read, cache_write: tokens - cache_read, output: 90 };
        request.next_of(&[look, (CLAUDE.shell)(FIX)]).usage(usage)
    });
    let arms = format!(
        "{{baseline: {{}}, guide: {{files: {{CLAUDE.md: guide.md}}}}, graph: {{{}}}}}",
        tags_settings(&world)
    );
    run(&world, &CLAUDE, &mock, &arms, "").exits(0);
    assert_metered(&world.rows("out"), &mock);

    let causes = [
        ("guide", "instructions:CLAUDE.md", "is the instructions in CLAUDE.md"),
        ("graph", "tool:mcp__tags__find_symbol", "is results of mcp__tags__find_symbol"),
    ];
    let report = world.wfbench("report out --format json").exits(0).json();
    let texts = [
        world.wfbench("report out").stdout,
        world.read("out/report.md"),
        world.read("out/report.html"),
    ];
    for (arm, source, words) in causes {
        let mut verdicts = report["verdicts"].as_array().unwrap().iter();
        let verdict = verdicts.find(|it| it["candidate"]["arm"] == arm).unwrap();
        let parts = verdict["cost_by_source"].as_array().unwrap();
        let changes = Vec::from_iter(parts.iter().map(|it| it["change_usd"].as_f64().unwrap()));
        let cost = |arm| resolved(&world, arm)["cost_usd"].as_f64().unwrap();
        let extra = cost(arm) - cost("baseline");
        assert!((changes.iter().sum::<f64>() - extra).abs() < 1e-12, "{parts:#?}");
        assert!(parts[0]["source"] == source && changes[0] > 0.8 * extra, "{parts:#?}");
        let start = format!("{arm} against baseline: +$");
        for text in &texts {
            assert!(
                text.lines().any(|it| it.contains(&start) && it.contains(words)),
                "{text:.9000}"
            );
        }
    }

    let sent = mock.requests().into_iter().rfind(|it| it.dialect.is_some() && it.mentions(QUERY));
    assert_eq!(world.wfbench("show out fix/graph/0 --request last").json(), sent.unwrap().body);
}
