//! opencode, run as `opencode run --format json`.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::driver::{CliAgent, Driver, Feature, chosen_dialect};
use super::install::Package;
use super::output::{count, text};
use super::servers::{self, START_TIMEOUT, Server, ServerHabits};
use super::settings::{Overridden, Setting, SettingsFile};
use super::{AgentOutput, Conventions, Launch, SkillListing, Turn};
use crate::gateway::dialect::{Dialect, Vendor};
use crate::model::usage::Tokens;
use crate::suite::Cli;

pub static CLI: CliAgent = CliAgent {
    driver: &DRIVER,
    // opencode would download ripgrep to `ripgrep_link`. Offline and without ripgrep, no skill
    // loads.
    package: Package {
        program: "opencode",
        npm: "opencode-ai",
        ripgrep_link: Some(".cache/opencode/bin/rg"),
    },
    starter_model: "claude-sonnet-4-6",
    settings_files: &[
        SettingsFile { path: "opencode.json", in_home: Some(".config/opencode/opencode.json") },
        SettingsFile { path: "opencode.jsonc", in_home: Some(".config/opencode/opencode.jsonc") },
        SettingsFile { path: ".opencode/opencode.json", in_home: None },
    ],
    redirects,
};

static DRIVER: Driver = Driver {
    name: Cli::Opencode.name(),
    conventions: Conventions {
        instruction_files: &["AGENTS.md", "CLAUDE.md"],
        fallback_instructions: Some("CLAUDE.md"),
        folders: &[".opencode"],
        files: &["opencode.json", "opencode.jsonc"],
        settings_names: &["opencode.json", "opencode.jsonc"],
        overridden: &[
            Overridden::model("opencode.json", "/model"),
            Overridden::model("opencode.jsonc", "/model"),
            Overridden::model(".opencode/opencode.json", "/model"),
        ],
        skill_folders: &[".agents/skills", ".claude/skills", ".opencode/skills"],
        listing: SkillListing::Locations,
        ..Conventions::NONE
    },
    state_paths: &[".opencode/.gitignore"],
    features: &[Feature::Args, Feature::Effort, Feature::Mcp, Feature::Replies],
    servers: Some(ServerHabits {
        declared: servers::declared::by_opencode,
        tool_prefix: "",
        silent_subagent: Some("task"),
    }),
    dialect: |arm| Some(chosen_dialect(arm)),
    check: |_| Ok(()),
    launch,
    read: Some(read),
    claims_running_total: false,
};

/// Only the `baseURL` under the vendor's name counts. If the file cannot be parsed, any may be it.
fn redirects(setting: &Setting, vendor: &Vendor) -> bool {
    setting.name == "baseURL"
        && serde_json::from_str(setting.file_text).map_or(true, |settings: Value| {
            let address = &settings["provider"][vendor.name.to_lowercase()]["options"]["baseURL"];
            address.as_str().is_some_and(|address| vendor.is_other_address(address))
        })
}

fn launch(turn: &Turn, launch: &mut Launch) {
    let dialect = chosen_dialect(turn.arm);
    let (provider, sdk, prefix) = match dialect {
        Dialect::Anthropic => ("anthropic", "@ai-sdk/anthropic", "v1"),
        Dialect::OpenaiResponses => ("openai", "@ai-sdk/openai", "v1"),
        Dialect::OpenaiChat => ("wfbench", "@ai-sdk/openai-compatible", "v1"),
        Dialect::Gemini => ("google", "@ai-sdk/google", "v1beta"),
    };
    let model = turn.model.unwrap_or_default();
    let mut settings = json!({
        "autoupdate": false,
        "share": "disabled",
        // Snapshots serve only the undo command, and would hash the whole tree at every turn.
        "snapshot": false,
        "enabled_providers": [provider],
        "provider": {provider: {
            "npm": sdk,
            "options": {"baseURL": format!("{}/{prefix}", turn.gateway), "apiKey": turn.token},
            // Allows a model that opencode's catalogue lacks.
            "models": {model: {"options": effort_options(dialect, model, turn.arm.effort.as_deref())}},
        }},
        "mcp": Value::from_iter(turn.given_servers().map(|it| (&it.name, server(it)))),
    });
    if !turn.arm.allow_provider_tools {
        settings["permission"] = json!({"webfetch": "deny", "websearch": "deny"});
    }
    launch.set("OPENCODE_CONFIG_CONTENT", settings);
    for download in ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD"] {
        launch.set(&format!("OPENCODE_DISABLE_{download}"), 1);
    }
    // opencode asks npm for the types of a repository's plugins, and would retry for minutes.
    launch.set("npm_config_fetch_retries", 0);
    launch.args(["run", "--format", "json", "--thinking", "--auto"]);
    launch.args(["--model", &format!("{provider}/{model}")]);
    launch.option("--variant", turn.arm.effort.as_deref());
    match (turn.conversation(), turn.resume) {
        (Some(id), _) => launch.args(["--session", id]),
        (None, Some(_)) => launch.args(["--continue"]),
        // Without a title, opencode pays a second model to write one.
        (None, None) => launch.args(["--title", &turn.cell.task]),
    }
    launch.args(&turn.arm.args);
}

/// opencode merges the entry with the repository's of the same name, key by key.
fn server(server: &Server) -> Value {
    let usual_timeout = json!(START_TIMEOUT.as_secs() * 1000);
    json!({
        "type": "local",
        "command": server.command.argv,
        "environment": server.command.env,
        "timeout": server.options.get("timeout").unwrap_or(&usual_timeout),
    })
}

/// Offline, opencode knows only the models of its own release, and drops the effort for any other.
/// These options stand in. For a model that it knows, its own variant overrides them.
fn effort_options(dialect: Dialect, model: &str, effort: Option<&str>) -> Value {
    // These take a budget of tokens in the place of a level, and opencode knows them all.
    static TAKES_A_BUDGET: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"claude-3|claude-[a-z]+-4(-[0-5](\D|$)|-\d{8}|$)|gemini-2")
            .expect("a valid pattern")
    });
    let Some(effort) = effort.filter(|_| !TAKES_A_BUDGET.is_match(model)) else { return json!({}) };
    match dialect {
        Dialect::Anthropic => json!({"thinking": {"type": "adaptive"}, "effort": effort}),
        Dialect::OpenaiResponses | Dialect::OpenaiChat => json!({"reasoningEffort": effort}),
        Dialect::Gemini => json!({"thinkingConfig": {"thinkingLevel": effort}}),
    }
}

fn read(event: &Value, output: &mut AgentOutput) -> Option<()> {
    if let Some(id) = event["sessionID"].as_str() {
        output.conversation.get_or_insert_with(|| id.to_owned());
    }
    let part = &event["part"];
    match event["type"].as_str()? {
        "step_start" => {}
        "text" => output.add_message(part["text"].as_str()?),
        "reasoning" => output.add_reasoning(part["text"].as_str()?),
        "tool_use" => {
            let (id, state) = (part["callID"].as_str()?, &part["state"]);
            let failed = state["status"] == "error";
            output.add_tool_call(id, part["tool"].as_str()?, state["input"].clone());
            output.add_tool_result(
                id,
                text(&state[if failed { "error" } else { "output" }]),
                failed,
            );
        }
        "step_finish" => {
            let tokens = part.get("tokens")?;
            output.failure = None;
            let claim = output.add_tokens(Tokens {
                input_tokens: count(&tokens["input"]),
                cache_read_input_tokens: count(&tokens["cache"]["read"]),
                cache_creation_input_tokens: count(&tokens["cache"]["write"]),
                output_tokens: count(&tokens["output"]).saturating_add(count(&tokens["reasoning"])),
            });
            *claim.num_turns.get_or_insert(0) += 1;
            if let Some(cost) = part["cost"].as_f64() {
                *claim.cost_usd.get_or_insert(0.0) += cost;
            }
        }
        "error" => {
            let error = &event["error"];
            output.fail(text(error["data"].get("message").unwrap_or(error)));
        }
        _ => return None,
    }
    Some(())
}
