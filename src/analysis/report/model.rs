//! The rows, grouped and tallied. Every format draws this model, and the JSON report is its
//! serialised form.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use serde::Serialize;

use super::Edition;
use super::answer::Answer;
use super::changes::ArmChanges;
use super::prose::{self, Notices};
use super::provenance::Provenance;
use super::recheck::ThenAndNow;
use super::sections::Sections;
use super::tally::{self, Tally};
use crate::analysis::averages::sum;
use crate::analysis::verdict::Verdict;
use crate::model::format::SCHEMA_VERSION;
use crate::model::plan::SweepStatus;
use crate::model::row::Row;
use crate::model::source::CostBySource;
use crate::results::sweep_dir::{IndexBuild, StoredInputs, Sweep};
use crate::suite::Suite;

#[derive(Serialize)]
pub struct Report<'a> {
    pub schema_version: u32,
    /// One sentence for each candidate. A sweep with no candidate gets one sentence in all.
    pub summaries: Vec<String>,
    pub answer: Answer,
    /// One for each verdict.
    pub changes: Vec<ArmChanges>,
    pub notices: Notices,
    pub scripted_model: bool,
    pub provenance: Provenance<'a>,
    /// Absent for rows that came without their sweep.
    #[serde(flatten)]
    pub status: Option<&'a SweepStatus>,
    pub verdicts: Vec<Verdict>,
    /// Absent unless the sweep is an ablation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ablation: Option<Sections>,
    /// Absent unless the sweep is a recheck.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recheck: Option<ThenAndNow>,
    pub spend: SpendSummary,
    pub arms: Vec<ArmSummary<'a>>,
    /// Empty unless some task has a class.
    pub classes: Vec<ClassSummary<'a>>,
    /// Task by task, and within a task arm by arm.
    pub tasks: Vec<CellGroup<'a>>,
    pub missing: Vec<MissingCell<'a>>,
    pub index_builds: &'a [IndexBuild],
    #[serde(skip)]
    pub sweep: Option<&'a Sweep>,
    /// Absent if there is no sweep, or if its stored suite cannot be read.
    #[serde(skip)]
    pub suite: Option<Suite>,
    #[serde(skip)]
    pub edition: Edition,
}

#[derive(Serialize)]
pub struct ArmSummary<'a> {
    pub arm: &'a str,
    /// Each agent's name and version.
    pub agents: BTreeSet<String>,
    pub models: BTreeSet<&'a str>,
    pub efforts: BTreeSet<&'a str>,
    #[serde(flatten)]
    pub tally: Tally,
    /// Calls of each tool, in all the cells that have a result.
    pub tool_use_counts: BTreeMap<&'a str, u64>,
    /// The mean of a cell. `None` unless every cell that has a result has a split.
    pub cost_by_source: Option<CostBySource>,
    /// The cells that have a result.
    #[serde(skip)]
    pub graded: Vec<&'a Row>,
}

#[derive(Serialize)]
pub struct ClassSummary<'a> {
    pub class: Option<&'a str>,
    pub arm: &'a str,
    #[serde(flatten)]
    pub tally: Tally,
}

/// The cells of one task under one arm.
#[derive(Serialize)]
pub struct CellGroup<'a> {
    pub task: &'a str,
    pub class: Option<&'a str>,
    pub arm: &'a str,
    #[serde(flatten)]
    pub tally: Tally,
    #[serde(skip)]
    pub arm_index: usize,
    #[serde(skip)]
    pub rows: Vec<&'a Row>,
    #[serde(skip)]
    planned_runs: u32,
}

#[derive(Serialize)]
pub struct MissingCell<'a> {
    pub task: &'a str,
    pub arm: &'a str,
    pub run: u32,
    pub error_kind: String,
    pub error_detail: Option<&'a str>,
}

#[derive(Serialize)]
pub struct SpendSummary {
    /// The sum of all known costs, including lost and unfinished attempts.
    pub known_usd: f64,
    /// Some costs are not known, so the real bill is higher.
    pub partly_unknown: bool,
    /// The part that was spent on attempts that were lost to a fault.
    pub lost_cost_usd: f64,
    /// The part that was spent on the judge.
    pub judge_cost_usd: f64,
    /// Cells that an earlier sweep paid for. Their cost is not in `known_usd`.
    pub reused_cells: usize,
}

impl<'a> Report<'a> {
    /// `cwd` is the folder in which the report's commands will be pasted, if that is known.
    pub fn new(
        rows: &'a [Row],
        sweep: Option<&'a Sweep>,
        verdicts: Vec<Verdict>,
        edition: Edition,
        cwd: Option<&Path>,
    ) -> Self {
        let (arm_names, tasks) = groups(rows, sweep);
        let mut by_arm = vec![PooledCells::default(); arm_names.len()];
        let mut by_class = BTreeMap::<_, PooledCells>::new();
        for group in &tasks {
            by_arm[group.arm_index].add(group);
            // Tasks with no class come last.
            let key = (group.class.is_none(), group.class, group.arm_index);
            by_class.entry(key).or_default().add(group);
        }
        if tasks.iter().all(|group| group.class.is_none()) {
            by_class.clear();
        }
        let class = |((_, class, arm), pool): ((_, _, usize), PooledCells)| ClassSummary {
            class,
            arm: arm_names[arm],
            tally: pool.tally(),
        };
        let in_order = tasks.iter().flat_map(|group| &group.rows);
        let mut report = Self {
            schema_version: SCHEMA_VERSION,
            summaries: Vec::new(),
            answer: Answer::default(),
            changes: Vec::new(),
            notices: Notices::default(),
            scripted_model: sweep.is_some_and(|sweep| sweep.plan.scripted_model),
            provenance: Provenance::default(),
            status: sweep.map(|sweep| &sweep.status),
            verdicts,
            ablation: sweep.and_then(Sections::of),
            recheck: None,
            spend: SpendSummary::of(rows, sweep),
            arms: arm_names
                .iter()
                .zip(&by_arm)
                .map(|(name, pool)| ArmSummary::of(name, pool))
                .collect(),
            classes: by_class.into_iter().map(class).collect(),
            missing: in_order.filter_map(|row| MissingCell::of(row)).collect(),
            index_builds: sweep.map_or(&[], |sweep| &sweep.index_builds),
            tasks,
            sweep,
            suite: sweep.and_then(|sweep| StoredInputs::read_suite(&sweep.dir, &sweep.plan).ok()),
            edition,
        };
        report.provenance = Provenance::of(&report);
        report.recheck = ThenAndNow::of(&report);
        report.summaries = prose::summaries(&report);
        report.notices = Notices::of(&report);
        report.changes = ArmChanges::all(&report);
        report.answer = Answer::of(&report, cwd);
        report
    }

    pub fn arm(&self, name: &str) -> Option<&ArmSummary<'a>> {
        self.arms.iter().find(|arm| arm.arm == name)
    }

    /// The groups of each task.
    pub fn by_task(&self) -> impl Iterator<Item = &[CellGroup<'a>]> {
        self.tasks.chunk_by(|a, b| a.task == b.task)
    }

    /// The solved cells whose patches should be read before they are believed.
    pub fn flagged(&self) -> impl Iterator<Item = &'a Row> {
        let rows = self.tasks.iter().flat_map(|group| &group.rows);
        rows.copied().filter(|row| row.resolved && !row.flags.is_empty())
    }

    pub fn count(&self, cells: impl Fn(&Tally) -> usize) -> usize {
        self.arms.iter().map(|arm| cells(&arm.tally)).sum()
    }
}

/// The arms' names, and a group for each task and arm that was planned or has a row. Planned names
/// come first, in the plan's order. Other names follow in the order of their first row.
fn groups<'a>(rows: &'a [Row], sweep: Option<&'a Sweep>) -> (Vec<&'a str>, Vec<CellGroup<'a>>) {
    let (mut tasks, mut arms) = (NameOrder::default(), NameOrder::default());
    let mut classes = HashMap::new();
    let mut cells = BTreeMap::<_, Vec<&Row>>::new();
    let (mut planned_runs, mut skips_tasks) = (0, false);
    if let Some(Sweep { plan, status, .. }) = sweep {
        planned_runs =
            if let SweepStatus::StoppedEarly { rounds } = *status { rounds } else { plan.runs };
        skips_tasks =
            matches!(status, SweepStatus::StoppedEarly { .. }) && !plan.task_order.is_empty();
        for task in &plan.tasks {
            classes.extend(task.class.as_deref().map(|class| (&*task.id, class)));
            for arm in &plan.arms {
                cells.entry((tasks.place(&task.id), arms.place(&arm.name))).or_default();
            }
        }
    }
    for row in rows {
        classes.extend(row.class.as_deref().map(|class| (&*row.task, class)));
        cells.entry((tasks.place(&row.task), arms.place(&row.arm))).or_default().push(row);
    }
    let group = |((task, arm), mut rows): ((usize, usize), Vec<&'a Row>)| {
        rows.sort_by_key(|row| row.run);
        // The tasks that an early stop spared are not due.
        let planned_runs = if skips_tasks { rows.len() as u32 } else { planned_runs };
        let ran = rows.partition_point(|row| row.run < planned_runs);
        CellGroup {
            task: tasks.names[task],
            class: classes.get(tasks.names[task]).copied().filter(|class| !class.is_empty()),
            arm: arms.names[arm],
            tally: Tally::of(&rows, (planned_runs as usize).saturating_sub(ran)),
            arm_index: arm,
            rows,
            planned_runs,
        }
    };
    let groups = cells.into_iter().filter(|(_, rows)| !skips_tasks || !rows.is_empty());
    let groups = groups.map(group).collect();
    (arms.names, groups)
}

impl<'a> CellGroup<'a> {
    /// Each run that was planned or took place, in order. A run that did not take place has no row.
    pub fn cells(&self) -> impl Iterator<Item = (u32, Option<&'a Row>)> {
        let planned = (0..self.planned_runs).map(|run| {
            let found = self.rows.binary_search_by_key(&run, |row| row.run);
            (run, found.ok().map(|at| self.rows[at]))
        });
        let others = self.rows.iter().filter(|row| row.run >= self.planned_runs);
        planned.chain(others.map(|&row| (row.run, Some(row))))
    }
}

/// Names in the order that they were first seen.
#[derive(Default)]
struct NameOrder<'a> {
    names: Vec<&'a str>,
    places: HashMap<&'a str, usize>,
}

impl<'a> NameOrder<'a> {
    fn place(&mut self, name: &'a str) -> usize {
        *self.places.entry(name).or_insert_with(|| {
            self.names.push(name);
            self.names.len() - 1
        })
    }
}

/// The cells of several groups.
#[derive(Clone, Default)]
struct PooledCells<'a> {
    rows: Vec<&'a Row>,
    not_run: usize,
}

impl<'a> PooledCells<'a> {
    fn add(&mut self, group: &CellGroup<'a>) {
        self.rows.extend(&group.rows);
        self.not_run += group.tally.not_run;
    }

    fn tally(&self) -> Tally {
        Tally::of(&self.rows, self.not_run)
    }
}

impl<'a> ArmSummary<'a> {
    fn of(arm: &'a str, pool: &PooledCells<'a>) -> Self {
        let (rows, graded) = (pool.rows.iter(), tally::graded(&pool.rows));
        let agents: BTreeSet<_> =
            rows.clone().map(|row| [row.agent.as_deref(), row.agent_version.as_deref()]).collect();
        let agents = agents.into_iter().filter(|[name, _]| name.is_some());
        let mut tool_use_counts = BTreeMap::<_, u64>::new();
        for (tool, &calls) in graded.iter().flat_map(|row| &row.tool_use_counts) {
            let total = tool_use_counts.entry(tool.as_str()).or_default();
            *total = total.saturating_add(calls);
        }
        Self {
            arm,
            agents: agents
                .map(|words| Vec::from_iter(words.into_iter().flatten()).join(" "))
                .collect(),
            models: rows.clone().filter_map(|row| row.model.as_deref()).collect(),
            efforts: rows.filter_map(|row| row.effort.as_deref()).collect(),
            tally: pool.tally(),
            tool_use_counts,
            cost_by_source: tally::mean_by_source(&graded),
            graded,
        }
    }
}

impl<'a> MissingCell<'a> {
    fn of(row: &'a Row) -> Option<Self> {
        row.is_missing().then(|| Self {
            task: &row.task,
            arm: &row.arm,
            run: row.run,
            error_kind: tally::result_label(row),
            error_detail: row.error_detail.as_deref(),
        })
    }
}

impl SpendSummary {
    fn of(rows: &[Row], sweep: Option<&Sweep>) -> Self {
        let fresh = || rows.iter().filter(|row| !row.reused);
        let lost_cost_usd = sum(fresh().filter_map(|row| row.lost_cost_usd));
        let in_rows = || sum(fresh().filter_map(|row| row.judge_cost_usd));
        let judge_cost_usd = sweep.map_or_else(in_rows, |sweep| sweep.judge_spend.known_usd);
        let (known_usd, partly_unknown) = match sweep {
            Some(sweep) => (sweep.spend.known_usd, sweep.spend.usd().is_none()),
            None => (
                sum(fresh().filter_map(|row| row.cost_usd)) + lost_cost_usd + judge_cost_usd,
                fresh().any(|row| row.cost_usd.is_none() && !row.is_missing()),
            ),
        };
        Self {
            known_usd,
            partly_unknown,
            lost_cost_usd,
            judge_cost_usd,
            reused_cells: rows.len() - fresh().count(),
        }
    }
}
