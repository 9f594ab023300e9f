//! Turns a stored sweep into the request for a new one: an ordinary sweep of the same arms.
//!
//! `arms` picks the arms and gives them today's model. `refresh` brings in another suite's tasks,
//! and `unseen` leaves out those that a proposer saw. `leaks` keeps the change from the incumbent.

mod arms;
mod history;
mod leaks;
mod refresh;
mod unseen;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::consent::{Consent, Inherited};
use super::{Handover, Request, ablation, overlay_home, overlay_repo};
use crate::analysis::averages::checked_mean;
use crate::analysis::recheck;
use crate::model::plan::{PlannedOverlay, PlannedTask};
use crate::model::recheck::Earlier;
use crate::model::rule::Rule;
use crate::model::text::{counted, usd};
use crate::model::{Error, Name, Reporter, Result, codes};
use crate::results::sweep_dir::{StoredInputs, Sweep};
use crate::suite::{Overrides, Selection, Suite, Task};
use crate::sys::cache::Cache;
use crate::sys::disk::real_path;
use crate::task::inputs::Inputs;
use refresh::Refresh;

pub struct RecheckOptions<'a> {
    /// The stored sweep.
    pub dir: &'a Path,
    pub out: PathBuf,
    /// The suite whose tasks take the place of the sweep's, with its expensive ones.
    pub refreshed: Option<Suite>,
    /// Of these, `only`, `arms`, `runs`, `effort` and `include_expensive` apply.
    pub overrides: Overrides,
    /// Each is `NEW` or `OLD=NEW`.
    pub models: &'a [String],
    pub seed: Option<u64>,
    /// Set if the sweep is part of an evolution.
    pub evolved: Option<Evolved>,
    pub handover: Handover,
    /// Whether the user agrees to all that the folder's settings do.
    pub is_trusted: bool,
    /// As for `resume`.
    pub read_suite: &'a dyn Fn(&Path) -> Result<Suite>,
}

/// What a recheck must know of the evolution that proposed a sweep's overlay.
pub struct Evolved {
    /// Each of the evolution's own sweeps had only a share of this rule's error rate.
    pub rule: Rule,
    pub trained_on: Vec<PlannedTask>,
}

/// What a recheck's request has in the place of files to capture.
#[derive(Clone)]
pub struct Recheck {
    inputs: Inputs,
    /// Set if a task would give the incumbent a part of the change.
    leak: Option<Error>,
    pub(super) earlier: Earlier,
    pub(super) overlay: Option<PlannedOverlay>,
}

impl Request {
    /// The rule and the cells' limits are the stored sweep's, and the settings are the defaults.
    pub fn recheck(options: RecheckOptions, reporter: &Reporter) -> Result<Self> {
        let RecheckOptions { dir, out, refreshed, overrides, evolved, .. } = options;
        let old = Sweep::open(dir)?;
        let mut stored = StoredInputs::read(dir, &old.plan)?;
        let mut earlier = recheck::record(&old, Some(&stored.suite), name(dir, evolved.is_some()))?;
        let (rule, trained_on) = match evolved.filter(|_| old.plan.overlay.is_some()) {
            Some(Evolved { rule, trained_on }) => (Some(rule), trained_on),
            None => (old.plan.gate.clone(), old.plan.trained_on.clone()),
        };

        let old_assets = stored.asset_digests();
        let source = refreshed.as_ref().unwrap_or(&stored.suite);
        let (tasks, others) = select(source, &stored.suite.tasks, &overrides, reporter)?;
        let refresh = match &refreshed {
            Some(suite) => Some(Refresh::new(&mut stored, &old.plan, suite, tasks)?),
            None => {
                stored.keep_tasks(&tasks.iter().map(|task| &task.id).collect());
                None
            }
        };
        let rule = arms::select(&mut stored, rule, &old.plan, &overrides.arms)?;
        arms::set_models(&mut stored.suite.arms, options.models)?;
        arms::set_effort(&mut stored.suite.arms, overrides.effort.as_deref())?;
        stored.suite.settings.runs = overrides.runs.unwrap_or(old.plan.runs);
        let peers = refreshed.as_ref().map_or(&[][..], |suite| &suite.arms);
        options.handover.apply_beside(&mut stored, peers, reporter)?;

        let (cache, suite) = (Cache::open()?, stored.suite.clone());
        let (mut inputs, drifted_arms) = stored.restore_as_today(&cache, options.read_suite)?;
        if let Some(refresh) = refresh {
            let (suite, hide) = (Suite { settings: inputs.settings.clone(), ..suite }, [dir, &out]);
            inputs.tasks = refresh.tasks(&cache, &suite, &others, &hide, reporter)?;
        }
        earlier.seen_by_proposer = unseen::leave_out(&mut inputs.tasks, &trained_on, &old.plan)?;
        earlier.drifted_arms = drifted_arms;
        let consent = match (options.is_trusted, &refreshed) {
            (true, _) => Consent::Everything,
            (false, Some(own)) => Consent::Like(own),
            (false, None) => Consent::Nothing,
        };
        require_consent(consent, &old, &inputs, reporter)?;

        let suite = inputs.suite();
        let quality = Rule::new("", [""; 0], suite.has_review()).quality;
        let seed = options.seed.unwrap_or_else(|| rand::random::<u32>().into());
        let ablation = old.plan.ablation.clone().map(|mut plan| {
            // That command has the earlier model.
            plan.run.take_if(|_| !options.models.is_empty());
            ablation::deal(&mut plan, &suite.tasks, seed).map(|()| plan)
        });
        let overlay = overlay(&old, &inputs);
        let leak = leaks::find(&inputs, rule.as_ref(), &old.plan, &old_assets);
        Ok(Self {
            others,
            rule: rule.map(|rule| Rule { quality, exploratory: false, ..rule }),
            ablation: ablation.transpose()?,
            limits: old.plan.limits,
            seed: Some(seed),
            trained_on,
            recheck: Some(Box::new(Recheck { inputs, leak, earlier, overlay })),
            ..Self::new(suite, out)
        })
    }
}

/// The folder's name, and no more of this machine's paths than tells it apart.
fn name(dir: &Path, is_in_an_evolution: bool) -> String {
    let dir = real_path(dir);
    let above = dir.ancestors().nth(if is_in_an_evolution { 3 } else { 1 });
    above.and_then(|it| dir.strip_prefix(it).ok()).unwrap_or(&dir).display().to_string()
}

/// The tasks to run, and the others. An expensive task that ran then runs again.
fn select(
    suite: &Suite,
    ran: &[Task],
    overrides: &Overrides,
    reporter: &Reporter,
) -> Result<(Vec<Task>, Vec<Task>)> {
    let ran = BTreeSet::from_iter(ran.iter().map(|task| &task.id));
    let mut open = suite.clone();
    open.tasks.iter_mut().for_each(|task| task.expensive &= !ran.contains(&task.id));
    let Overrides { only, include_expensive, .. } = overrides.clone();
    let flags = Overrides { only, include_expensive, ..Overrides::default() };
    let selection = Selection::new(&[], &flags, reporter, |_| Ok(open))?;
    selection.announce_skipped(&flags, reporter);
    let taken: BTreeSet<&Name> = selection.suite.tasks.iter().map(|task| &task.id).collect();
    Ok(suite.tasks.iter().cloned().partition(|task| taken.contains(&task.id)))
}

/// The folder's cap and executor are not taken over, so only its suite needs consent.
fn require_consent(
    consent: Consent,
    old: &Sweep,
    inputs: &Inputs,
    reporter: &Reporter,
) -> Result<()> {
    consent.covers(&old.dir, &old.plan, &inputs.suite(), &Inherited::NOTHING, reporter).map_err(
        |error| match error.is(&codes::CONSENT_NEEDED) {
            true => error.hint(
                "if you agree, add --trust. To use your own provider and key, give --base-url and \
                 --api-key-env for each arm that is listed. `recheck` does not use the flags that \
                 `resume` remembers",
            ),
            false => error,
        },
    )
}

/// The overlay replaces what it replaced then. Only the repository may have moved.
fn overlay(old: &Sweep, inputs: &Inputs) -> Option<PlannedOverlay> {
    let candidate = inputs.arms.iter().find(|arm| !arm.overlay.is_empty())?;
    let mut overlay = old.plan.overlay.clone()?;
    let (arm, settings) = (&candidate.definition, &inputs.settings);
    let tasks = inputs.tasks.iter().map(|task| &task.definition);
    let homes = BTreeSet::from_iter(tasks.map(|task| overlay_home(arm, task, settings)));
    if homes.len() == 1
        && let Ok(repo) = overlay_repo(arm, &inputs.tasks[0].definition, settings)
    {
        overlay.repo = repo;
    }
    Some(overlay)
}

impl Recheck {
    /// A leak is only a warning unless wfbench `may_refuse`.
    pub(super) fn inputs(&self, may_refuse: bool, reporter: &Reporter) -> Result<Inputs> {
        match &self.leak {
            Some(leak) if may_refuse => return Err(leak.clone()),
            Some(leak) => reporter.warn(leak.message.clone()),
            None => {}
        }
        Ok(self.inputs.clone())
    }

    /// The part of a dry run that says what is rechecked.
    pub(super) fn describe(&self) -> Vec<String> {
        let Earlier { name, conditions, tasks, verdicts, seen_by_proposer, .. } = &self.earlier;
        let date = conditions.created_at.strftime("%Y-%m-%d");
        let mut lines = vec![format!("\nThen: {name}, of {date}. No cell of it is reused.")];
        for arm in conditions.arms.iter().filter(|arm| self.inputs.arm(&arm.name).is_some()) {
            let agent = [Some(&*arm.agent), arm.agent_version.as_deref()];
            let agent = Vec::from_iter(agent.into_iter().flatten()).join(" ");
            let model = arm.model.as_ref().map(|it| format!(", {it}")).unwrap_or_default();
            lines.push(format!("  {}: {agent}{model}", arm.name));
        }
        let latest = verdicts.iter().filter(|it| it.at == conditions.created_at);
        lines.extend(latest.filter(|it| self.inputs.arm(&it.candidate).is_some()).map(|it| {
            format!("  {} against {}: {}", it.candidate, it.incumbent, it.finding.in_words())
        }));
        let same = self.inputs.tasks.iter().filter(|task| {
            tasks.get(task.id()).is_some_and(|then| then.substance == task.binding().substance())
        });
        let (same, all) = (same.count(), counted(self.inputs.tasks.len(), "task"));
        lines.push(format!("  the same as then: {same} of today's {all}"));
        lines.extend(self.earlier.drifted_arms.iter().map(|arm| {
            format!("  a mounted file or a variable of {arm} has changed, and today's is used")
        }));
        let cells = tasks.values().flat_map(|task| &task.by_arm);
        let cells = cells.filter(|(arm, _)| self.inputs.arm(arm).is_some()).map(|(_, cells)| cells);
        let costs: Option<Vec<f64>> =
            cells.map(|it| Some(it.cost_usd? / it.graded as f64)).collect();
        lines.extend(costs.and_then(|costs| checked_mean(&costs)).map(|mean| {
            let Inputs { settings, arms, tasks } = &self.inputs;
            let all = mean * (tasks.len() * arms.len()) as f64 * f64::from(settings.runs);
            format!("  a cell cost {}; at that price, today's cells cost {}", usd(mean), usd(all))
        }));
        if !seen_by_proposer.is_empty() {
            let ids = Vec::from_iter(seen_by_proposer.iter().map(|id| &**id)).join(", ");
            lines.push(format!("  left out, because the proposer saw them: {ids}"));
        }
        lines
    }
}
