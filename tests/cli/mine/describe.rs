//! `--describe-with`, against a mock provider.

use super::{History, SHELL_TESTS};
use crate::support::Outcome;
use crate::support::mock::{Mock, Reply, with_keys};

const FIX: &str = "volume=$(expr 2 + 9) # the limit";

fn history() -> History {
    let history = History::shell();
    history.add_setting("sound", "Add sound");
    let test = "[ -f loud.sh ]; . ./loud.sh; [ $volume = 11 ]\n";
    history.commit("Louder", &[("loud.sh", FIX), ("tests/loud.sh", test)]);
    history
}

fn describe(history: &History, mock: &Mock, model: &str) -> Outcome {
    let line = format!("mine repo --out bench {SHELL_TESTS} --describe-with {model}");
    Outcome::of(mock.serve(&mut history.0.command(&line)))
}

#[test]
fn a_models_statement_is_marked_and_loses_any_quotation_of_the_fix() {
    for model in ["claude-sonnet-4-6", "gpt-5.5"] {
        let history = history();
        history.mine(SHELL_TESTS).exits(0);
        let edited = history.suite().replace("Add sound", "My words");
        history.0.write("bench/suite.yaml", edited.replace("id: louder-", "id: older-id-"));
        let mock = Mock::start(|_| {
            Reply::text(format!("The volume stops short\n\nIt must be 11.\n{FIX}"))
        });

        describe(&history, &mock, model)
            .exits(0)
            .says("answered 1 request")
            .says("left 1 prompt alone");
        let suite = history.suite();
        assert!(suite.contains(&format!("prompt: |  # model-written, by {model}\n")), "{suite}");
        assert!(
            suite.contains("It must be 11.")
                && suite.contains("My words")
                && !suite.contains("expr")
        );
        assert!(
            mock.requests()[0].mentions("expr 2 + 9") && mock.requests()[0].mentions("volume = 11")
        );

        describe(&history, &mock, model).exits(0);
        assert_eq!(mock.requests().len(), 1, "nothing is paid for twice");
    }
}

#[test]
fn a_provider_error_loses_no_task() {
    let history = history();
    let mock = Mock::start(|_| Reply::error(400, "too long"));
    describe(&history, &mock, "claude-sonnet-4-6")
        .exits(1)
        .says("description-failed")
        .says("too long");
    assert_eq!(history.tasks(), ["louder", "add-sound"]);
}

#[test]
fn a_missing_key_is_found_before_mining() {
    let history = history();
    history
        .mine(&format!("{SHELL_TESTS} --describe-with claude-sonnet-4-6"))
        .exits(2)
        .says("ANTHROPIC_API_KEY");
    assert!(!history.0.path("bench/suite.yaml").exists());
}

#[test]
fn the_commit_goes_where_the_environment_points_or_nowhere() {
    let (history, mock) = (history(), Mock::script([]));
    let line = format!("mine repo --out bench {SHELL_TESTS} --describe-with claude-sonnet-4-6");
    // With no key, a mistake here could not reach the vendor.
    history
        .0
        .write("repo/.claude/settings.local.json", r#"{"env": {"CLAUDE_CODE_USE_VERTEX": 1}}"#);
    history.0.wfbench(&line).exits(2).says("address-unclear");

    let mut command = history.0.command(&line);
    command.envs([("ANTHROPIC_BASE_URL", mock.url()), ("HTTPS_PROXY", mock.url())]);
    Outcome::of(with_keys(&mut command)).exits(0).says("answered 2 requests");
    assert!(mock.requests().iter().all(|request| request.path == "/v1/messages"));
}
