//! Gemini CLI, run headless with `stream-json` output.

use serde_json::{Value, json};

use super::driver::{CliAgent, Driver, Feature, check_effort};
use super::install::Package;
use super::output::{count, text};
use super::servers::{self, Server, ServerHabits};
use super::settings::{Overridden, Setting, SettingsFile};
use super::{AgentOutput, Conventions, Launch, SkillListing, Turn, unsupported};
use crate::gateway::dialect::{Dialect, Vendor};
use crate::model::Result;
use crate::model::transcript::Event;
use crate::model::usage::Tokens;
use crate::suite::{Arm, Cli};

pub static CLI: CliAgent = CliAgent {
    driver: &DRIVER,
    package: Package { program: "gemini", npm: "@google/gemini-cli", ripgrep_link: None },
    starter_model: "gemini-2.5-pro",
    settings_files: &[
        SettingsFile { path: ".gemini/.env", in_home: Some(".gemini/.env") },
        SettingsFile { path: ".gemini/settings.json", in_home: Some(".gemini/settings.json") },
    ],
    redirects,
};

static DRIVER: Driver = Driver {
    name: Cli::Gemini.name(),
    conventions: Conventions {
        instruction_files: &["GEMINI.md"],
        expands_imports: true,
        folders: &[".gemini"],
        files: &[".geminiignore"],
        settings_names: &["settings.json"],
        overridden: &[Overridden::model(".gemini/settings.json", "/model/name")],
        skill_folders: &[".agents/skills", ".gemini/skills"],
        listing: SkillListing::Locations,
        ..Conventions::NONE
    },
    state_paths: &[],
    features: &[Feature::Args, Feature::Effort, Feature::Mcp, Feature::Replies],
    servers: Some(ServerHabits {
        declared: servers::declared::by_gemini,
        tool_prefix: "mcp_",
        silent_subagent: Some("invoke_agent"),
    }),
    dialect: |_| Some(Dialect::Gemini),
    check,
    launch,
    read: Some(read),
    claims_running_total: false,
};

const NO_WEB_TOOLS: &str = r#"[[rule]]
toolName = ["google_web_search", "web_fetch"]
decision = "deny"
priority = 999
"#;

fn check(arm: &Arm) -> Result<()> {
    let mut models = arm.steps.iter().filter_map(|step| step.model.as_ref().or(arm.model.as_ref()));
    match models.find(|model| model.starts_with("gemini-2")) {
        Some(model) if arm.effort.is_some() => {
            Err(unsupported(format!("{model} has no levels of effort"))
                .hint("remove `effort`, or use Gemini 3 or later"))
        }
        _ => check_effort(arm, &["minimal", "low", "medium", "high"]),
    }
}

fn redirects(setting: &Setting, vendor: &Vendor) -> bool {
    vendor == Dialect::Gemini.vendor()
        && (setting.name, setting.value) == ("selectedType", "vertex-ai")
}

/// The repository's entry outranks any that wfbench can write, so its replacement needs another name.
fn known_as(server: &Server) -> String {
    let is_replaced = !server.is_as_declared && server.shadows.is_some();
    format!("{}{}", server.name, if is_replaced { "-" } else { "" })
}

fn launch(turn: &Turn, launch: &mut Launch) {
    let given = turn.given_servers().map(|server| (known_as(server), server.entry()));
    let mut settings = json!({
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        // The default of ten attempts would spend four minutes on a provider that is down.
        "general": {"enableAutoUpdate": false, "maxAttempts": 3},
        "privacy": {"usageStatisticsEnabled": false},
        "mcpServers": Value::from_iter(given),
    });
    if !turn.arm.allow_provider_tools {
        launch.home_file(".gemini/policies/wfbench.toml", NO_WEB_TOOLS);
    }
    if let Some(effort) = &turn.arm.effort {
        let thinking = json!({"thinkingConfig": {"thinkingLevel": effort.to_uppercase()}});
        // The rule matches by scope, because Gemini CLI may replace the model's name with a
        // variant's.
        let config = json!({"generateContentConfig": thinking});
        let rule = json!({"match": {"overrideScope": "core"}, "modelConfig": config});
        settings["modelConfigs"] = json!({"customOverrides": [rule]});
    }
    launch.home_file(".gemini/settings.json", settings);
    launch.set("GOOGLE_GEMINI_BASE_URL", turn.gateway);
    launch.set("GEMINI_API_KEY", turn.token);
    // `--skip-trust` comes too late for the repository's own settings and hooks to load.
    launch.set("GEMINI_CLI_TRUST_WORKSPACE", true);
    // The repository's settings may ask for a container, and none can start in the sandbox.
    launch.set("GEMINI_SANDBOX", false);
    // Gemini CLI would start a second Node process, only to raise the heap limit.
    launch.set("GEMINI_CLI_NO_RELAUNCH", true);
    launch.args(["--output-format", "stream-json", "--approval-mode", "yolo"]);
    if turn.mcp.iter().any(|server| known_as(server) != server.name) {
        for server in turn.mcp {
            launch.args(["--allowed-mcp-server-names", &known_as(server)]);
        }
    }
    launch.option("--model", turn.model);
    if turn.resume.is_some() {
        launch.args(["--resume", turn.conversation().unwrap_or("latest")]);
    }
    launch.args(&turn.arm.args);
}

fn read(event: &Value, output: &mut AgentOutput) -> Option<()> {
    match event["type"].as_str()? {
        "init" => output.conversation = Some(event["session_id"].as_str()?.to_owned()),
        "message" if event["role"] == "user" => {}
        "message" => {
            let piece = event["content"].as_str()?;
            match (output.events.last_mut(), &mut output.final_reply) {
                (Some(Event::Assistant { text }), Some(reply)) if event["delta"] == true => {
                    text.push_str(piece);
                    reply.push_str(piece);
                }
                _ => output.add_message(piece),
            }
        }
        "tool_use" => {
            let (id, name) = (event["tool_id"].as_str()?, event["tool_name"].as_str()?);
            output.add_tool_call(id, name, event["parameters"].clone());
        }
        "tool_result" => {
            let result = text(event["error"].get("message").unwrap_or(&event["output"]));
            output.add_tool_result(event["tool_id"].as_str()?, result, event["status"] == "error");
        }
        "error" => output.add_error(text(&event["message"])),
        "result" => {
            if let Some(stats) = event.get("stats") {
                // The reported output count omits thinking tokens, but the total includes them.
                let (total, prompt) =
                    (count(&stats["total_tokens"]), count(&stats["input_tokens"]));
                output.add_tokens(Tokens {
                    input_tokens: count(&stats["input"]),
                    cache_read_input_tokens: count(&stats["cached"]),
                    cache_creation_input_tokens: 0,
                    output_tokens: total.saturating_sub(prompt),
                });
            }
            if event["status"] == "error" {
                output.fail(text(event["error"].get("message").unwrap_or(&event["status"])));
            }
        }
        _ => return None,
    }
    Some(())
}
