//! Starts each hook by itself. Most hooks wait for an event that a rehearsal never causes, and not
//! every agent says when a hook fails.

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde_json::json;

use super::bench::{Bench, OFFLINE};
use super::examiner::WRITTEN_FILE;
use super::finding::{Finding, quoted};
use super::inventory::{Inventory, hook_part, origin};
use crate::agent::declared::{Declarations, DeclaredHook};
use crate::model::Result;
use crate::sandbox::workspace::Machine;
use crate::sandbox::{self, Ending, Finished, Spec, WORKSPACE};
use crate::suite::Env;
use crate::task::prepare::servers::PLUGINS;

/// These need a person at the terminal, so no cell runs their hooks.
const INTERACTIVE: &[&str] =
    &["Notification", "PermissionRequest", "Elicitation", "ElicitationResult", "Setup"];
/// A hook that is still running by then has started.
const LONG_ENOUGH: Duration = Duration::from_secs(3);
/// The hooks of a session's start may install what the others need.
const LONG_ENOUGH_TO_INSTALL: Duration = Duration::from_secs(30);

pub fn check(machine: &Machine, inventory: &Inventory, shell: &str) -> Result<Vec<Finding>> {
    let Inventory { spec, settings, .. } = inventory;
    let is_off = |file: &Declarations| {
        *file.get("/disableAllHooks") == true || *file.get("/hooksConfig/enabled") == false
    };
    let hooks = settings.iter().flat_map(|file| file.hooks().map(move |hook| (file, hook)));
    let mut hooks = Vec::from_iter(hooks.filter(|(_, hook)| !INTERACTIVE.contains(&hook.event)));
    if hooks.is_empty() || settings.iter().any(is_off) {
        return Ok(Vec::new());
    }
    hooks.sort_by_key(|(_, hook)| !opens_a_session(hook));

    // The agent has run some of these already, and a hook need not work twice in one tree.
    let workspace = spec.arm.workspace(machine, &spec.task, &spec.stage)?;
    let bench = Bench::new(spec, &workspace)?;
    let (mut findings, mut tried, mut is_half_installed) = (Vec::new(), BTreeSet::new(), false);
    for (file, hook) in hooks.iter().filter(|(file, it)| tried.insert((&file.plugin, it.line()))) {
        let opens = opens_a_session(hook);
        let limit = if opens { LONG_ENOUGH_TO_INSTALL } else { LONG_ENOUGH };
        let finished = bench.run(&sandbox_for(&bench, inventory, file, hook, shell)?, limit)?;
        is_half_installed |= opens && finished.ending == Ending::TimedOut;
        let fate = match finished.ending {
            _ if could_not_start(&finished) => "did not start",
            // Other hooks may fail because the event is made up, or in order to block it.
            Ending::Exited(1..) if opens => "failed",
            _ => continue,
        };
        let (event, command, place) = (hook.event, quoted(&hook.line()), origin(file));
        let how = quoted(&finished.describe("it"));
        let problem = format!("the {event} hook `{command}` of {place} {fate}: {how}");
        let finding = Finding::dead(hook_part(hook), problem);
        findings.push(finding.fix(OFFLINE).unless(is_half_installed));
    }
    Ok(findings)
}

fn opens_a_session(hook: &DeclaredHook) -> bool {
    hook.event == "SessionStart"
        && (["", "*", ".*"].contains(&hook.matcher) || hook.matcher.contains("startup"))
}

/// Whether the hook's program, its script or a package that it needs is missing.
fn could_not_start(finished: &Finished) -> bool {
    static MISSING: LazyLock<Regex> = LazyLock::new(|| {
        let signs = [
            r"(?m): (command )?not found$",
            r"sh: 0: (cannot|Can't) open",
            r"can't open file|No module named|Cannot find (module|package)",
            r"npm (error|ERR!) code (EAI_AGAIN|ENOTFOUND)|error: Failed to (fetch|spawn)",
        ];
        Regex::new(&signs.join("|")).expect("the pattern is valid")
    });
    match finished.ending {
        Ending::Exited(126 | 127) => true,
        Ending::Exited(1..) => MISSING.is_match(&String::from_utf8_lossy(&finished.stderr)),
        _ => false,
    }
}

fn sandbox_for(
    bench: &Bench,
    inventory: &Inventory,
    file: &Declarations,
    hook: &DeclaredHook,
    shell: &str,
) -> Result<Spec> {
    let mut env = Env::new();
    for (name, value) in
        inventory.settings.iter().flat_map(|it| it.get("/env").as_object()).flatten()
    {
        env.insert(name.clone(), crate::agent::builtin::text(value));
    }
    let folders = ["CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR", "GEMINI_CWD"];
    env.extend(folders.map(|name| (name.to_owned(), WORKSPACE.to_owned())));
    env.insert("CLAUDE_ENV_FILE".into(), "/tmp/session-env".into());
    if let Some(plugin) = &file.plugin {
        env.insert("CLAUDE_PLUGIN_ROOT".into(), format!("{PLUGINS}/{plugin}"));
        env.insert("CLAUDE_PLUGIN_DATA".into(), sandbox::HOME.into());
    }
    // The agent fills these in itself, even between single quotes.
    let fill = |word: &str| {
        let own = env.iter().filter(|(name, _)| name.starts_with("CLAUDE_P"));
        own.fold(word.to_owned(), |word, (name, it)| word.replace(&format!("${{{name}}}"), it))
    };
    let mut argv = match hook.args {
        [] => vec![shell.to_owned(), "-c".into()],
        _ => Vec::new(),
    };
    argv.extend(
        [hook.command].into_iter().chain(hook.args.iter().flat_map(|it| it.as_str())).map(fill),
    );

    let mut spec = bench.spec(argv, &env)?;
    let event = json!({
        "hook_event_name": hook.event, "session_id": "preflight", "transcript_path": "/dev/null",
        "cwd": WORKSPACE, "source": "startup", "prompt": "Hello.", "stop_hook_active": false,
        "tool_name": "Bash", "tool_response": {},
        "tool_input": {"command": "true", "file_path": format!("{WORKSPACE}/{WRITTEN_FILE}")},
    });
    spec.job.stdin = format!("{event}\n");
    if opens_a_session(hook) {
        spec.job.services.clone_from(&inventory.spec.task.definition.services);
    }
    Ok(spec)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_program_is_told_from_a_hook_that_objects() {
        for (status, stderr, is_missing) in [
            (127, "", true),
            (2, "python3: can't open file '/workspace/guard.py'", true),
            (2, "sh: 0: cannot open guard.sh: No such file", true),
            (1, "Error: Cannot find module '/workspace/guard.js'", true),
            (123, "/bin/sh: 1: jq: not found\nprettier: no input", true),
            (2, "Blocked: write a failing test first", false),
            (1, "cat: /workspace/a.txt: No such file or directory", false),
            (0, "sh: 1: afplay: not found", false),
        ] {
            let (ending, stderr) = (Ending::Exited(status), stderr.into());
            let finished = Finished { ending, stdout: Vec::new(), stderr, elapsed: Duration::ZERO };
            assert_eq!(could_not_start(&finished), is_missing, "{}", finished.tail());
        }
    }
}
