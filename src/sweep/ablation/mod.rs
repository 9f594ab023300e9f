//! Turns a request into an ablation: an ordinary sweep of two arms, whose file differs by task.

mod draft;
mod place;

use std::collections::BTreeMap;
use std::path::Path;

use super::prepared::PreparedSweep;
use super::{Request, differences};
use crate::agent::Agent;
use crate::analysis::ablation::{design, outlook};
use crate::model::ablation::{ARMS, AblatedTask, LoadedAs, PlannedAblation, SplitFile};
use crate::model::context::ContextLabel;
use crate::model::text::counted;
use crate::model::trial::TypedCommand;
use crate::model::{Changes, Entry, Error, Name, Reporter, Result, codes};
use crate::results::sweep_dir::read_plan;
use crate::suite::{Arm, Task};
use crate::task::inputs::Inputs;
use crate::task::inputs::sections::{self, Splitter, source};
pub use draft::{Drafts, draft_checks};
use place::{Place, SKILL_FILE};

/// With more sections, no sweep that anyone could pay for would show much.
const MAX_SECTIONS: usize = 100;

pub struct AblationOptions<'a> {
    /// A Markdown file, or a skill's folder.
    pub file: &'a Path,
    pub level: Option<u8>,
    /// Gives the `run` that has the same flags, for the arm with this name.
    pub run: &'a dyn Fn(&Name) -> Option<TypedCommand>,
}

impl Request {
    /// Splits the file, deals its sections to the tasks, and replaces the suite's arms.
    pub fn ablate(&mut self, options: AblationOptions, reporter: &Reporter) -> Result<()> {
        let file = &if options.file.is_dir() {
            options.file.join(SKILL_FILE)
        } else {
            options.file.into()
        };
        if !file.is_file() {
            let message = format!("there is no file {}", file.display());
            return Err(Error::new(&codes::FILE_UNREADABLE, message)
                .hint("name an instruction file such as CLAUDE.md, or a skill's folder"));
        }
        let place = Place::of(file, &self.suite)?;
        let split = split(file, &place, options.level, &self.suite.tasks, reporter)?;
        let Place { arm, path, loaded_as } = place;
        if self.suite.arms.len() > 1 {
            reporter.status(format!("Ablating {path} in arm {}. --arms picks another.", arm.name));
        }

        let earlier = self.reuse.as_deref().filter(|_| self.seed.is_none()).map(read_plan);
        let seed = self.seed.or(earlier.transpose()?.map(|plan| plan.seed));
        let seed = seed.unwrap_or_else(|| rand::random::<u32>().into());
        let all = Vec::from_iter(split.sections());
        let checks = self.suite.tasks.iter().chain(&self.others).flat_map(Task::all_checks);
        let checked = checks.filter_map(|it| sections::find(it.section.as_deref()?, &all).ok());
        let mut plan = PlannedAblation {
            tasks: BTreeMap::new(),
            checked: checked.map(|at| all[at].name.clone()).collect(),
            run: (options.run)(&arm.name),
            file: split,
            path,
            loaded_as,
            is_the_arms_own: false,
        };
        deal(&mut plan, &self.suite.tasks, seed)?;
        let arms =
            ARMS.map(|name| Arm { name: name.parse().expect("a valid name"), ..arm.clone() });
        (self.suite.arms, self.seed, self.ablation) = (arms.into(), Some(seed), Some(plan));
        Ok(())
    }
}

fn split(
    file: &Path,
    place: &Place,
    level: Option<u8>,
    tasks: &[Task],
    reporter: &Reporter,
) -> Result<SplitFile> {
    let refusal =
        |why: &str| Error::new(&codes::ABLATION_REFUSED, format!("{} {why}", file.display()));
    if !place.path.is_markdown() {
        return Err(
            refusal("is not a Markdown file").hint("name a file such as CLAUDE.md, or a skill")
        );
    }
    let text = source::read(file, &place.path, reporter)?;
    let only_imports = text.split_whitespace().all(|word| word.starts_with('@'));
    if let Some(import) = source::imported(file, &text).first().filter(|_| only_imports) {
        return Err(
            refusal("only imports other files").hint(format!("ablate {}", import.display()))
        );
    }
    let with_imports = Agent::without_install(&place.arm.agent).conventions().expands_imports
        && !matches!(place.loaded_as, LoadedAs::Skill(_));
    let checks = tasks.iter().flat_map(Task::all_checks);
    let mut named = Vec::from_iter(checks.filter_map(|check| check.section.as_deref()));
    named.sort_unstable();
    named.dedup();
    let splitter = Splitter {
        file_name: &place.path.file_name().unwrap_or_default().to_string_lossy(),
        level,
        named: &named,
        count_tokens: &|part| source::count_tokens(file, part, with_imports),
    };
    let split = splitter.split(&text).map_err(|error| error.within(file.display()))?;
    match split.sections().count() {
        0 => Err(refusal("has no text to ablate").hint("check that this is the file you meant")),
        1..=MAX_SECTIONS => Ok(split),
        count => Err(refusal(&format!("has {count} sections, and the limit is {MAX_SECTIONS}"))
            .hint("give a lower --level, or put its headings into groups")),
    }
}

/// Decides which sections each arm has on each of `tasks`.
pub(super) fn deal(plan: &mut PlannedAblation, tasks: &[Task], seed: u64) -> Result<()> {
    let rows = design::draw(seed, tasks.len(), plan.file.sections().count());
    let dealt = tasks.iter().zip(rows).map(|(task, row)| {
        let mut dealt = AblatedTask::default();
        dealt.deal(plan.file.sections().map(|section| &*section.name).zip(row));
        (task.id.clone(), dealt)
    });
    plan.tasks = dealt.collect();
    tie_checks(plan, tasks)
}

/// Keeps only these tasks, and records the section that each of their checks names.
pub(super) fn tie_checks<'a>(
    plan: &mut PlannedAblation,
    tasks: impl IntoIterator<Item = &'a Task>,
) -> Result<()> {
    let sections = Vec::from_iter(plan.file.sections());
    let (mut kept, mut errors) = (BTreeMap::new(), BTreeMap::new());
    for task in tasks {
        let mut dealt = plan.tasks.remove(&task.id).unwrap_or_default();
        dealt.rules.clear();
        for check in task.all_checks() {
            let Some(wanted) = &check.section else { continue };
            match sections::find(wanted, &sections) {
                Ok(at) => drop(dealt.rules.insert(check.name.clone(), sections[at].name.clone())),
                Err(error) => {
                    let place = format!("{}: the `section` of check {}", plan.path, check.name);
                    errors.entry(wanted).or_insert(error.within(place));
                }
            }
        }
        kept.insert(task.id.clone(), dealt);
    }
    plan.tasks = kept;
    Error::all(errors.into_values().collect())
}

/// Gives each arm its version of the file on each task.
pub(super) fn give_files(plan: &PlannedAblation, inputs: &mut Inputs) {
    for task in &mut inputs.tasks {
        let dealt = &plan.tasks[task.id()];
        let versions = inputs.arms.iter().map(|arm| {
            let text = plan.file.with(|it| dealt.sections_of(arm.name()).contains(&it.name));
            (arm.name().clone(), version(plan, text))
        });
        task.overlays = versions.collect();
    }
}

fn version(plan: &PlannedAblation, text: String) -> Changes {
    [(plan.path.clone(), Some(Entry::file(text)))].into()
}

/// Preflight refuses an instruction file or a skill that would not arrive. Any other file may still
/// be read with a tool, so it gets only a warning.
pub(super) fn warn_if_not_loaded(
    plan: &PlannedAblation,
    sweep: &PreparedSweep,
    reporter: &Reporter,
) {
    let LoadedAs::Instructions(paths) = &plan.loaded_as else { return };
    let labels = Vec::from_iter(paths.iter().map(|it| ContextLabel::Instructions(it.to_string())));
    let mut stages = sweep.groups().filter_map(|group| group.stage());
    let agent = &sweep.arms[0].agent;
    let is_loaded =
        stages.any(|it| labels.iter().any(|label| it.context.items.contains_key(label)));
    if !is_loaded && !matches!(agent, Agent::Command(_)) {
        reporter.warn(format!(
            "{} does not load {} at its start, so a section counts only if the agent comes to read \
             that file. No section can be found `ignored`",
            agent.name(),
            plan.path
        ));
    }
}

/// What the plan records, now that the unfair tasks are left out.
pub(super) fn settle(plan: &PlannedAblation, sweep: &PreparedSweep) -> Result<PlannedAblation> {
    let (mut plan, mut inputs) = (plan.clone(), sweep.inputs.clone());
    tie_checks(&mut plan, inputs.tasks.iter().map(|task| &task.definition))?;
    let whole = (inputs.arms[1].name().clone(), version(&plan, plan.file.with(|_| true)));
    inputs.tasks.iter_mut().for_each(|task| task.overlays = [whole.clone()].into());
    plan.is_the_arms_own = differences::by_arm(&inputs, None)?.is_empty();
    Ok(plan)
}

/// The part of a dry run that lists the sections, and says what this size can find.
pub(super) fn describe(plan: &PlannedAblation, runs: u32) -> Vec<String> {
    let mut lines = vec![format!("\nSections of {}:", plan.path), "  tokens".into()];
    for section in plan.file.sections() {
        let checked = match plan.tasks_that_check(&section.name) {
            0 => "no check".to_owned(),
            tasks => format!("checked on {}", counted(tasks, "task")),
        };
        lines.push(format!("  {:>6}  {} ({checked})", section.tokens, section.name));
    }
    if plan.file.sections().any(|section| plan.tasks_that_check(&section.name) == 0) {
        lines.push(
            "  With a `judge` in the suite, --draft-checks drafts the missing checks.".into(),
        );
    }
    lines.push("\nWhat it can find:".into());
    lines.extend(outlook(plan, runs).iter().map(|line| format!("  {line}")));
    lines.push("  Each task counts once, so more tasks find more than more runs do.".into());
    lines
}
