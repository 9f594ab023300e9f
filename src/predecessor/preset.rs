//! Gives the predecessor's task files its arms, and finds what they need on this machine.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::options::{Options, refused};
use crate::model::{Error, Reporter, Result, codes, text};
use crate::sandbox::host::which;
use crate::suite::{self, Arm, Document, Grading, Overrides, Purpose, Task, Transport, bad_flag};

const PRESET: &str = include_str!("../../data/predecessor-arms.yaml");
const DEFAULT_ARMS: [&str; 3] = ["workflow", "workflow_direct", "baseline"];
const ENTRY_POINT: &str = "dist/cli/index.js";

pub fn arms(
    task_file: &Document,
    tasks: &[Task],
    overrides: &Overrides,
    options: &Options,
    purpose: Purpose,
    reporter: &Reporter,
) -> Result<Vec<Arm>> {
    let mut overrides = overrides.clone();
    // Neither a check of the tasks nor `--compare` is about the preset's arms.
    let plain =
        overrides.arms.is_empty() && (purpose == Purpose::TasksOnly || overrides.compare.is_some());
    if overrides.arms.is_empty() && !plain {
        let is_review = |task: &Task| matches!(task.grading, Grading::Review(_));
        let all_reviews = !tasks.is_empty() && tasks.iter().all(is_review);
        overrides.arms =
            if all_reviews { vec!["review".into()] } else { DEFAULT_ARMS.map(String::from).into() };
    }
    let source = if plain { "version: 1" } else { PRESET };
    let preset = Document::parse(source, Path::new("the preset"), task_file.path().to_owned())?;
    let mut arms = suite::read_preset(&preset, &overrides)?;
    preset.take_warnings().iter().for_each(|warning| reporter.warn(warning));
    if purpose == Purpose::TasksOnly {
        arms.iter_mut().for_each(|arm| arm.plugins.clear());
    } else {
        check_model(&overrides)?;
        set_plugin(&mut arms, options)?;
    }
    if arms.iter().any(|arm| arm.index.is_some()) {
        set_install(&mut arms, &roots(options, task_file, tasks)?, options, reporter)?;
    }
    Ok(arms)
}

fn check_model(overrides: &Overrides) -> Result<()> {
    let Some(model) = &overrides.model else {
        let hint = "pass one such as `--model claude-sonnet-4-6`, or add `version: 1` and `model` to the file";
        let message = "the predecessor's task files name no model, so --model is required";
        return Err(Error::new(&codes::MODEL_NOT_PINNED, message).hint(hint));
    };
    if model.trim().starts_with("gpt-") && overrides.base_url.is_none() {
        return Err(refused(
            format!(
                "--model {model} is refused for these arms: they run Claude Code, and wfbench's gateway does not translate between APIs, since that would distort the bill"
            ),
            "point --base-url at a translating proxy such as LiteLLM, or write arms with `agent: codex`",
        ));
    }
    Ok(())
}

fn set_plugin(arms: &mut [Arm], options: &Options) -> Result<()> {
    let users: Vec<_> = arms.iter_mut().filter(|arm| !arm.plugins.is_empty()).collect();
    let folder = match (users.first(), &options.ce_plugin_dir) {
        (Some(_), Some(folder)) => existing("--ce-plugin-dir", folder)?,
        (Some(arm), None) => {
            return Err(bad_flag(
                format!("the arm {} needs its plugin", arm.name),
                "pass --ce-plugin-dir DIR",
            ));
        }
        (None, None) if options.ce_plugin_version.is_none() => return Ok(()),
        (None, _) => {
            let message = "--ce-plugin-dir and --ce-plugin-version serve only the `ce_` arms";
            return Err(refused(message, "add one to --arms, or leave both flags out"));
        }
    };
    let manifest = text::read(&folder.join(".claude-plugin/plugin.json"), 1 << 20).ok();
    let manifest: Option<Value> = manifest.and_then(|text| serde_json::from_str(&text).ok());
    let found = manifest.as_ref().and_then(|manifest| manifest["version"].as_str());
    if let (Some(wanted), Some(found)) = (&options.ce_plugin_version, found)
        && wanted != found
    {
        let message = format!("--ce-plugin-version is {wanted}, but the plugin says {found:?}");
        return Err(bad_flag(message, "check out that version, or correct the flag"));
    }
    users.into_iter().for_each(|arm| arm.plugins = vec![folder.clone()]);
    Ok(())
}

/// The checkouts and packages in which to look for the program and its skills.
fn roots(options: &Options, task_file: &Document, tasks: &[Task]) -> Result<Vec<PathBuf>> {
    let mut roots = match &options.gitnexus_root {
        Some(root) => vec![existing("--gitnexus-root", root)?],
        None => Vec::new(),
    };
    let harness = task_file.folder();
    roots.extend(
        harness.ancestors().nth(2).filter(|_| harness.ends_with(super::HARNESS)).map(PathBuf::from),
    );
    roots.extend(tasks.first().and_then(|task| task.repo.clone()));
    let installed = which("gitnexus").and_then(|link| link.canonicalize().ok());
    let package = installed.as_ref().filter(|entry| entry.ends_with(ENTRY_POINT));
    roots.extend(package.and_then(|entry| entry.ancestors().nth(3)).map(PathBuf::from));
    Ok(roots)
}

fn set_install(
    arms: &mut [Arm],
    roots: &[PathBuf],
    options: &Options,
    reporter: &Reporter,
) -> Result<()> {
    let find = |folders: &[&str], name: &Path| {
        let mut places =
            roots.iter().flat_map(|root| folders.iter().map(|folder| root.join(folder)));
        places.find(|place| place.join(name).is_file())
    };
    let package = find(&["gitnexus", ""], Path::new(ENTRY_POINT));
    let is_found = package
        .as_ref()
        .is_some_and(|package| options.gitnexus_root.is_none() || package.starts_with(&roots[0]));
    if !is_found && options.gitnexus_root.is_some() {
        let message =
            format!("--gitnexus-root: {} holds no gitnexus/{ENTRY_POINT}", roots[0].display());
        return Err(bad_flag(
            message,
            "name a built GitNexus checkout, or the installed npm package",
        ));
    }
    if !is_found && which("gitnexus").is_none() {
        reporter.warn(
            "gitnexus is not installed, and every arm but baseline_nomcp needs it: \
             pass --gitnexus-root DIR, or put `gitnexus` on PATH",
        );
    }
    for arm in arms {
        let names: Vec<_> =
            arm.skills.drain(..).filter_map(|skill| skill.file_name().map(PathBuf::from)).collect();
        for name in names {
            match find(&[".claude/skills", "skills"], &name.join("SKILL.md")) {
                Some(folder) => arm.skills.push(folder.join(name)),
                None => reporter.warn(format!(
                    "arm {} uses the skill {}, which no GitNexus install here has; \
                     it will work only if the task's commit has it",
                    arm.name,
                    name.display()
                )),
            }
        }
        if let Some(package) = &package {
            use_package(arm, package);
        }
    }
    Ok(())
}

/// Makes `gitnexus` in the arm's scripts mean this package, and mounts no more than it runs from:
/// a checkout also holds the hidden tests.
fn use_package(arm: &mut Arm, package: &Path) {
    let entry = package.join(ENTRY_POINT);
    let entry = entry.to_string_lossy();
    let function =
        format!("gitnexus() {{ node {} \"$@\"; }}\n", shlex::try_quote(&entry).unwrap_or_default());
    let modules = package.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
    let mut mounts = vec![modules.unwrap_or(package).to_owned()];
    mounts.extend(
        package.join("../gitnexus-shared").canonicalize().ok().filter(|_| modules.is_none()),
    );
    if let Some(index) = &mut arm.index {
        index.command.insert_str(0, &function);
        index.mounts.clone_from(&mounts);
    }
    for server in arm.mcp.values_mut() {
        if let Transport::Stdio(program) = &mut server.transport {
            program.args.iter_mut().skip(1).for_each(|script| script.insert_str(0, &function));
        }
        server.mounts.clone_from(&mounts);
    }
}

fn existing(flag: &str, folder: &Path) -> Result<PathBuf> {
    folder.canonicalize().ok().filter(|folder| folder.is_dir()).ok_or_else(|| {
        bad_flag(format!("{flag}: {} is no folder", folder.display()), "correct the path")
    })
}
