//! Reads the arms, and the defaults that the top of the file gives them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::field::Field;
use super::table::Table;
use super::{
    AgentSpec, Arm, Cli, ConfigFrom, ConfigSource, Index, Overrides, Provider, mcp, model_name,
    part, provider, steps,
};
use crate::model::{Error, Name, codes};

/// Why the suite is read. A sweep starts agents, so each arm then needs a model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Sweep,
    TasksOnly,
}

/// The names of the arms that a suite declares.
pub fn arm_names<'a>(root: &Field<'a>) -> Vec<&'a str> {
    let declared = root.peek("arms").filter(Field::is_mapping).map(|arms| arms.entries());
    declared.map_or(vec!["baseline"], |arms| arms.into_iter().map(|(name, _)| name).collect())
}

/// What the top of the file and the flags give every arm.
pub fn defaults(top: &mut Table, flags: &Overrides) -> Arm {
    let mut defaults = default_arm();
    settings(top, &mut defaults);
    flags.apply(&mut defaults);
    defaults
}

/// The arms that `flags` select, in the order given there. Unselected arms are still checked.
pub fn read(top: &mut Table, defaults: Arm, flags: &Overrides, purpose: Purpose) -> Vec<Arm> {
    let mut arms = Vec::new();
    match top.get("arms") {
        None => arms.push((defaults, top.field().clone())),
        Some(declared) => {
            let entries = declared.entries();
            if entries.is_empty() && declared.is_mapping() {
                declared.complain("names no arm", "add `baseline: {}`, or remove the key");
            }
            for (name, field) in entries {
                let selected = flags.arms.is_empty() || flags.arms.iter().any(|arm| arm == name);
                let arm = arm(name, &field.needed_if(selected), &defaults);
                arms.extend(arm.filter(|_| selected).map(|arm| (arm, field)));
            }
        }
    }
    arms.sort_by_key(|(arm, _)| flags.arms.iter().position(|name| *name == *arm.name));
    let (mut arms, fields): (Vec<Arm>, Vec<Field>) = arms.into_iter().unzip();
    part::leave_out_own(&mut arms);
    flags.apply_unless_arms_differ(&mut arms, &fields);
    for (arm, field) in arms.iter_mut().zip(&fields) {
        resolve_model(arm, field, purpose);
    }
    let unused =
        flags.compare.is_none() && arms.iter().all(|arm| arm.config.from == ConfigFrom::Task);
    if let Some(repo) = top.get("config_repo").filter(|_| unused) {
        repo.warn("has no effect until `config_from` is `worktree` or a revision");
    }
    arms
}

pub fn default_arm() -> Arm {
    Arm {
        name: "baseline".parse().expect("a valid name"),
        agent: AgentSpec::Cli { name: Cli::ClaudeCode, path: None },
        model: None,
        effort: None,
        args: Vec::new(),
        env: BTreeMap::new(),
        provider: Provider::default(),
        allow_provider_tools: false,
        script: None,
        config: ConfigSource::default(),
        files: BTreeMap::new(),
        skills: Vec::new(),
        plugins: Vec::new(),
        mcp: BTreeMap::new(),
        allow_mcp: BTreeMap::new(),
        leave_out: Default::default(),
        index: None,
        steps: vec![steps::default_step(Vec::new())],
    }
}

fn arm(name: &str, field: &Field, defaults: &Arm) -> Option<Arm> {
    let name: Option<Name> = field.name_from(name);
    field.table(|table| {
        let mut arm = defaults.clone();
        settings(table, &mut arm);
        // `config_repo` does not have the task's commit, so the default of `task` cannot apply.
        let repo_alone = field.peek("config_repo").is_some() && field.peek("config_from").is_none();
        if repo_alone && arm.config.repo.is_some() && arm.config.from == ConfigFrom::Task {
            arm.config.from = ConfigFrom::Worktree;
        }
        if let Some(listed) = table.get("steps") {
            arm.steps = steps::read(&listed, &arm.steps[0].replies);
        }
        Some(Arm { name: name?, ..arm })
    })
}

/// The keys that an arm shares with the top of the file.
fn settings(table: &mut Table, arm: &mut Arm) {
    table.set("agent", &mut arm.agent, agent);
    table.replace("model", &mut arm.model, model_name::read);
    table.replace("effort", &mut arm.effort, Field::text);
    table.set("args", &mut arm.args, |args| Some(args.list(Field::any_text)));
    arm.env.extend(table.get("env").iter().flat_map(Field::env));
    let inherited = arm.provider.clone();
    table.set("provider", &mut arm.provider, |field| provider::read(field, &inherited));
    table.set("allow_provider_tools", &mut arm.allow_provider_tools, Field::flag);
    table.replace("script", &mut arm.script, Field::existing_file);

    table.set("config_from", &mut arm.config.from, config_from);
    arm.config.paths.extend(table.list("config_paths", Field::inner_path));
    table.replace("config_repo", &mut arm.config.repo, Field::existing_folder);

    for (target, source) in table.get("files").iter().flat_map(Field::entries) {
        let target = source.inner_path_from(target);
        let source = if source.is_null() { Some(None) } else { source.existing_path().map(Some) };
        arm.files.extend(target.zip(source));
    }
    for field in table.get("skills").iter().flat_map(Field::items) {
        for folder in skill_folders(&field) {
            arm.skills.extend(unless_installed(folder, &arm.skills, &field));
        }
    }
    arm.plugins.extend(table.list("plugins", Field::existing_folder));
    arm.mcp.extend(table.get("mcp").iter().flat_map(mcp::read));
    arm.allow_mcp.extend(table.get("allow_mcp").iter().flat_map(mcp::grants));
    arm.leave_out.extend(table.list("leave_out", part::read));
    table.replace("index", &mut arm.index, index);
    table.set("replies", &mut arm.steps[0].replies, |replies| Some(replies.list(Field::prose)));
}

fn agent(field: &Field) -> Option<AgentSpec> {
    if !field.is_mapping() {
        return named_agent(field);
    }
    field.table(|table| match (table.get("name"), table.get("path"), table.get("command")) {
        (None, None, Some(command)) => command.text().map(AgentSpec::Command),
        (Some(name), None, None) => named_agent(&name),
        (Some(name), Some(path), None) => {
            let (name, path) =
                (name.choice(&Cli::ALL.map(|cli| (cli.name(), cli))), path.existing_file());
            Some(AgentSpec::Cli { name: name?, path })
        }
        _ => field.refuse(
            "needs either `name` or `command`",
            "write `{name: codex, path: bin/codex}` or `{command: ./my-agent}`",
        ),
    })
}

fn named_agent(field: &Field) -> Option<AgentSpec> {
    let clis = Cli::ALL.map(|name| (name.name(), AgentSpec::Cli { name, path: None }));
    field.choice(&[&clis[..], &[("builtin", AgentSpec::Builtin)]].concat())
}

fn config_from(field: &Field) -> Option<ConfigFrom> {
    if field.is_mapping() {
        let hint = "write `{rev: main}`";
        return field.table(|table| table.required("rev", hint, Field::text)).map(ConfigFrom::Rev);
    }
    let word = field.text()?;
    match &*word.to_ascii_lowercase() {
        "task" => Some(ConfigFrom::Task),
        "worktree" => Some(ConfigFrom::Worktree),
        "none" => Some(ConfigFrom::None),
        _ => field.refuse(
            format!("unknown value `{word}`"),
            format!("choose from task, worktree, none; a revision is `{{rev: {word}}}`"),
        ),
    }
}

/// A glob passes over whatever is not a skill, such as a README beside the skills.
fn skill_folders(field: &Field) -> Vec<PathBuf> {
    let is_skill = |folder: &PathBuf| folder.join("SKILL.md").is_file();
    let Some(matched) = field.matches() else {
        let folder = field.existing_folder();
        if let Some(folder) = folder.as_ref().filter(|it| field.is_needed() && !is_skill(it)) {
            let hint = "name each skill's own folder, or all in one folder with `FOLDER/*`";
            field.complain(format!("{} holds no SKILL.md", folder.display()), hint);
        }
        return Vec::from_iter(folder);
    };
    let folder = |mut path: PathBuf| {
        if path.ends_with("SKILL.md") {
            path.pop();
        }
        path
    };
    let folders = Vec::from_iter(matched.into_iter().map(folder).filter(is_skill));
    if folders.is_empty() && field.is_needed() {
        let hint = "correct the glob. A relative one starts at the suite file's folder";
        field.complain("matches no folder that holds a SKILL.md", hint);
    }
    folders
}

fn unless_installed(folder: PathBuf, earlier: &[PathBuf], field: &Field) -> Option<PathBuf> {
    match earlier.iter().find(|other| other.file_name() == folder.file_name()) {
        Some(other) if *other == folder => None,
        Some(other) => field.refuse(
            format!("has the same folder name as {}", other.display()),
            "rename one of the folders, because a skill is installed under its folder's name",
        ),
        None => Some(folder),
    }
}

fn index(field: &Field) -> Option<Index> {
    field.table(|table| {
        let command =
            table.required("command", "give the command that builds the index", Field::text);
        let hint = "list the workspace paths that the command writes the index to";
        let keep = table.required("keep", hint, |keep| {
            if keep.items().is_empty() {
                keep.refuse("lists no path", hint)
            } else {
                Some(keep.list(Field::inner_path))
            }
        });
        let prove = table.optional("prove", Field::text);
        let mounts = table.list("mounts", Field::existing_path);
        Some(Index { command: command?, keep: keep?, prove, mounts })
    })
}

fn resolve_model(arm: &mut Arm, field: &Field, purpose: Purpose) {
    if arm.model.is_some() || matches!(arm.agent, AgentSpec::Command(_)) {
        return;
    }
    if arm.steps.iter().all(|step| step.model.is_some()) {
        arm.model = arm.steps.first().and_then(|step| step.model.clone());
    } else if arm.script.is_some() {
        arm.model = Some("scripted".to_owned());
    } else if purpose == Purpose::Sweep {
        let hint = "pass --model, or set `model` in the suite, such as `model: claude-sonnet-4-6`";
        field.report(Error::new(&codes::MODEL_NOT_PINNED, "no model is named").hint(hint));
    }
}
