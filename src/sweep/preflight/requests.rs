//! Finds what a rehearsal's requests show: no request at all, another model, tools that are denied,
//! and instructions or skills that are absent.

use super::examiner::{Ability, COMMAND_OUTPUT, WRITTEN_FILE};
use super::finding::{Finding, Subject, Weight, quoted};
use super::inventory::{Inventory, part_of};
use super::rehearsal::{Ending, Rehearsal};
use crate::agent::SkillListing;
use crate::agent::drill::{Drill, refuses_flags};
use crate::gateway::dialect::Request;
use crate::gateway::same_model;
use crate::model::context::ContextLabel;
use crate::model::{RelPath, Result};
use crate::sandbox::workspace::Workspace;
use crate::suite::Part;
use crate::task::prepare::{Due, PreparedArm};

/// For an agent that sent no request.
pub fn silence(arm: &PreparedArm, rehearsal: &Rehearsal) -> Finding {
    let (agent, args) = (&arm.agent, &arm.inputs.definition.args);
    let name = format!("{} {}", agent.name(), arm.agent_version.as_deref().unwrap_or_default());
    let (name, how) = match &rehearsal.ending {
        Ending::Quit(how) => (name.trim(), how),
        Ending::CutShort(why) => {
            let problem =
                format!("preflight saw no request, so it checked little: {}", quoted(why));
            return Finding::doubt(Subject::Agent, problem);
        }
    };
    if !refuses_flags(&rehearsal.printed) {
        return Finding::dead(Subject::Agent, format!("{name} sent no request: {}", quoted(how)));
    }
    let said =
        quoted(rehearsal.printed.lines().find(|it| !it.trim().is_empty()).unwrap_or_default());
    let flags = args.iter().filter_map(|arg| arg.strip_prefix('-')?.split('=').next());
    if let Some(flag) = { flags }.find(|flag| flag.len() > 1 && said.contains(&flag[1..])) {
        let problem = format!("{name} refuses -{flag} of the arm's `args`: {said}");
        return Finding::dead(Subject::Agent, problem);
    }
    let or_args = if args.is_empty() { "" } else { ", or refuses the arm's `args`" };
    let problem = format!("{name} is too old for the flags that wfbench passes{or_args}: {said}");
    let fix = agent.update_command().map(|command| format!("update it, as with `{command}`"));
    Finding { fix, ..Finding::dead(Subject::Agent, problem) }
}

pub fn other_model(named: &str, request: &Request) -> Option<Finding> {
    let asked = &request.model;
    let problem = format!("the agent asks for {asked} in the place of the model {named}");
    let fix = format!("name {asked}, or use a version of the agent that runs {named}");
    (!same_model(named, asked)).then(|| Finding::dead(Subject::Model, problem).fix(fix))
}

pub fn denied_tools(
    inventory: &Inventory,
    (rehearsal, workspace): (&Rehearsal, &Workspace),
    drill: &Drill,
) -> Result<Vec<Finding>> {
    let files = inventory.settings.iter().filter(|file| file.has_permissions());
    let files = Vec::from_iter(files.map(|file| file.path.to_string())).join(" and ");
    // The suite's own flags are a choice, and may be the very change on trial.
    let is_chosen = inventory.spec.arm.definition.args.iter().any(|arg| {
        let words = ["tool", "permission", "approval", "agent", "settings"];
        arg.starts_with("--") && words.iter().any(|word| arg.to_lowercase().contains(word))
    });
    let has_guards = inventory.has_plugins()
        || inventory.settings.iter().flat_map(|it| it.hooks()).any(|it| it.event.contains("Tool"));

    let (examiner, mut findings) = (&rehearsal.examiner, Vec::new());
    for &ability in &examiner.abilities {
        let result = examiner.result(ability);
        let (action, has_worked) = match ability {
            Ability::Run => ("run a command", result.is_some_and(|it| it.contains(COMMAND_OUTPUT))),
            Ability::Write => {
                ("write a file", workspace.tree.locate(&RelPath::literal(WRITTEN_FILE))?.is_some())
            }
        };
        let (why, may_be_meant) = match result {
            _ if has_worked => continue,
            // To hold a call back is the purpose of many hooks and plugins.
            Some(said) => (quoted(said), has_guards && !said.to_lowercase().contains("permission")),
            None if examiner.has_tried(ability) => ("the call had no result".into(), true),
            None => {
                (format!("it offers no {} tool", ability.tools(drill)[0].name), files.is_empty())
            }
        };
        let problem = format!("the agent cannot {action}: {why}");
        let finding = match files.is_empty() || may_be_meant {
            true => Finding::dead(Subject::Agent, problem),
            false => Finding::dead(
                Part::Permissions,
                format!("with the permissions in {files}, {problem}"),
            )
            .fix("loosen the rule that denies the tool"),
        };
        findings.push(finding.unless(is_chosen || may_be_meant));
    }
    Ok(findings)
}

/// The delivery check judges whether an arm's own change arrived. This judges what the arms share,
/// and whether each skill came whole.
pub fn absent_items(inventory: &Inventory, rehearsal: &Rehearsal, first: &Request) -> Vec<Finding> {
    let (agent, mut findings) = (&inventory.spec.arm.agent, Vec::new());
    for (label, item) in &inventory.spec.stage.context.items {
        let Some(part) = part_of(label).filter(|_| item.due == Due::AtTheStart) else { continue };
        let (name, may_be_meant) = match label {
            ContextLabel::Skill(name) => {
                if agent.conventions().listing == SkillListing::Names
                    && rehearsal.reached.get(label) == Some(&true)
                    && is_bare(name, first)
                {
                    let problem =
                        format!("the skill {name} reached the model without its description");
                    let fix = "the list of skills is over the agent's budget: shorten the \
                               descriptions, or raise `skillListingBudgetFraction` in its settings";
                    let is_set_so = inventory.settings_mention(&format!(r#""{name}":"name-only""#));
                    findings.push(Finding::dead(part.clone(), problem).fix(fix).unless(is_set_so));
                }
                (format!("the skill {name}"), is_held_back(inventory, name))
            }
            // An import or a rule may have conditions that only the agent knows.
            _ => {
                let path = label.to_string();
                let is_own = agent.instruction_files().contains(&&*path);
                let is_replaced =
                    ["fileName", "Excludes"].iter().any(|it| inventory.settings_mention(it));
                (path, !is_own || is_replaced)
            }
        };
        if !item.differs && rehearsal.reached.get(label) == Some(&false) {
            let finding = Finding::dead(part, format!("{name} did not reach the model"));
            findings
                .push(Finding { weight: Weight::DeadIfInEveryArm, ..finding }.unless(may_be_meant));
        }
    }
    findings
}

/// Whether the list of skills has this name alone on its line.
fn is_bare(name: &str, request: &Request) -> bool {
    let has =
        |end: &str| ["- ", ":"].iter().any(|it| request.mentions(&format!("{it}{name}{end}")));
    has("\n") && !has(": ") && !has(" (")
}

/// Whether the repository keeps this skill from the model on purpose.
fn is_held_back(inventory: &Inventory, name: &str) -> bool {
    let spec = &inventory.spec;
    let folders = spec.arm.agent.conventions().skill_folders.iter();
    let has_policy = |folder: &&str| {
        spec.stage.snapshot.root.join(folder).join(name).join("agents/openai.yaml").exists()
    };
    [name, r#""skill""#, r#""skills""#].iter().any(|it| inventory.settings_mention(it)) || {
        folders
    }
    .any(has_policy)
}
