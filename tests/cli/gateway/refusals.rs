//! What an agent cannot do with its token.

use serde_json::json;

use super::{notes, run, world};
use crate::support::mock::{KEY, Mock, Reply};

#[test]
fn nothing_but_a_model_request_reaches_the_provider() {
    let world = world(
        r#"{ post /v1/files '{}'
        post /v1/messages/../files '{}'
        post /v1/messages/batches '{}'
        post /v1/messages '{}' -X DELETE
        post /v1/responses '' -X GET -H 'connection: upgrade' -H 'upgrade: websocket'
        (ANTHROPIC_API_KEY=guess; ask)
        echo '{}' | gzip | post /v1/messages @- -H 'content-encoding: gzip'
        post /v1/responses '{"background": true}'
        post /v1/messages '{"tools": [{"type": "web_fetch_20250910"}], "tools": []}'
        head -c 33554433 /dev/zero | post /v1/messages @-
        } >notes; fix"#,
        "",
    );
    let mock = Mock::script([]);
    run(&world, &mock, "").exits(0);
    let statuses = ["404", "404", "404", "405", "426", "401", "415", "400", "400", "413"];
    assert_eq!(notes(&world, "baseline"), statuses);
    assert!(mock.requests().is_empty());
    assert_eq!(world.row("baseline")["resolved"], true);
}

#[test]
fn provider_side_tools_pass_only_for_an_arm_that_allows_them() {
    let world = world(
        r#"post /v1/responses '{"model": "main", "tools": [{"type": "web_search"}]}' >notes"#,
        "arms: {closed: {}, open: {allow_provider_tools: true}}",
    );
    let mock = Mock::script([]);
    run(&world, &mock, "").exits(0);
    assert_eq!([notes(&world, "closed"), notes(&world, "open")], [["400"], ["200"]]);
    assert_eq!(mock.requests().len(), 1);
}

#[test]
fn only_known_headers_and_queries_go_on() {
    let world = world(
        r#"post '/v1/messages?trace=1&beta=true' '{"model": "main"}' --compressed \
            -H 'anthropic-beta: some-feature' -H 'x-http-method-override: DELETE' \
            -H "authorization: Bearer $OPENAI_API_KEY" -H 'openai-project: another' \
            -H 'anthropic-next-year: yes' -H 'anthropic-workspace-id: another'"#,
        "",
    );
    let mock = Mock::script([]);
    run(&world, &mock, "").exits(0);
    let request = &mock.requests()[0];
    assert_eq!(request.path, "/v1/messages?beta=true");
    assert_eq!(request.headers["anthropic-beta"], "some-feature");
    assert_eq!(request.headers["accept-encoding"], "identity");
    assert_eq!(request.headers["anthropic-next-year"], "yes");
    for name in
        ["x-http-method-override", "authorization", "openai-project", "anthropic-workspace-id"]
    {
        assert!(!request.headers.contains_key(name), "{name}");
    }
}

#[test]
fn a_key_that_the_provider_echoes_never_reaches_the_agent() {
    // In capitals, a leaked key would also get past the redaction of artifacts.
    let world = world(
        "for turn in 1 2; do stream -D -; cat /tmp/answer; echo; done | tr a-z A-Z >notes",
        "",
    );
    let mock = Mock::start(|request| match request.index {
        0 => {
            Reply::raw(400, json!({"error": format!("bad request by {KEY}")})).header("x-seen", KEY)
        }
        _ => Reply::text(format!("hello {KEY}")),
    });
    run(&world, &mock, "").exits(0);
    let seen = notes(&world, "baseline").join("\n");
    assert!(seen.contains("BAD REQUEST BY ****") && seen.contains("HELLO ****"), "{seen}");
    assert!(!seen.contains(&KEY.to_uppercase()), "{seen}");
}
