use super::*;
use crate::model::ablation::{ARMS, AblatedTask, LoadedAs, Piece, Role, SplitFile};
use crate::model::check::CheckResult::{self, Fail, NotApplicable, Pass, Unknown};
use crate::model::row::ErrorKind;

/// A file with these sections. Each of the `checked` ones has a check of its own name on every task.
pub fn plan(sections: &[&str], checked: &[&str], tasks: usize, seed: u64) -> PlannedAblation {
    let piece = |name: &&str| Piece {
        role: Role::Section(Section {
            title: name.to_string(),
            name: name.to_string(),
            tokens: 50,
        }),
        heading: format!("# {name}\n"),
        body: String::new(),
        parent: None,
    };
    let rules = checked.iter().map(|name| (name.parse().unwrap(), name.to_string())).collect();
    let blank = AblatedTask { rules, ..AblatedTask::default() };
    let tasks =
        design::draw(seed, tasks, sections.len()).into_iter().enumerate().map(|(at, row)| {
            let mut task = blank.clone();
            task.deal(sections.iter().copied().zip(row));
            (format!("t{at}").parse().unwrap(), task)
        });
    let path = RelPath::literal("CLAUDE.md");
    PlannedAblation {
        loaded_as: LoadedAs::Instructions(vec![path.clone()]),
        path,
        file: SplitFile(sections.iter().map(piece).collect()),
        tasks: tasks.collect(),
        checked: checked.iter().map(ToString::to_string).collect(),
        run: None,
        is_the_arms_own: true,
    }
}

/// One cell of a made-up sweep.
pub struct Cell<'a> {
    pub task: usize,
    pub row: Row,
    sections: &'a [String],
}

impl Cell<'_> {
    pub fn has(&self, section: &str) -> bool {
        self.sections.iter().any(|name| name == section)
    }

    pub fn check(&mut self, name: &str, result: impl Into<CheckResult>) {
        self.row.set_check(name, result.into());
    }
}

/// Each cell starts as solved for $1, with the file in its requests.
pub fn rows(plan: &PlannedAblation, runs: u32, mut fill: impl FnMut(&mut Cell)) -> Vec<Row> {
    let mut rows = Vec::new();
    for (at, (id, task)) in plan.tasks.iter().enumerate() {
        for (run, arm) in (0..runs).flat_map(|run| ARMS.map(|arm| (run, arm))) {
            let row = Row {
                task: id.to_string(),
                arm: arm.into(),
                run,
                resolved: true,
                cost_usd: Some(1.0),
                reached_model: [(plan.path.to_string(), true)].into(),
                ..Row::default()
            };
            let mut cell = Cell { task: at, row, sections: task.sections_of(arm) };
            fill(&mut cell);
            rows.push(cell.row);
        }
    }
    rows
}

/// Each section's finding, with a `-` after it if the section is pruned.
fn findings(plan: &PlannedAblation, runs: u32, fill: impl FnMut(&mut Cell)) -> String {
    let ablation = Ablation::of(plan, &rows(plan, runs, fill), &SweepStatus::Complete);
    let word = |it: &SectionResult| format!("{}{}", it.finding, if it.pruned { "-" } else { "" });
    Vec::from_iter(ablation.sections.iter().map(word)).join(" ")
}

/// The finding on the section `a`, which has a check, beside another section that has none.
fn on_a(tasks: usize, runs: u32, fill: impl FnMut(&mut Cell)) -> String {
    findings(&plan(&["a", "b"], &["a"], tasks, 1), runs, fill).replace(" unknown", "")
}

const SEVEN: [&str; 7] = ["obeyed", "anyway", "ignored", "idle", "dear", "bad", "plain"];

fn one_of_each(cell: &mut Cell) {
    cell.check("obeyed", cell.has("obeyed"));
    cell.check("anyway", Pass);
    cell.check("ignored", Fail);
    cell.check("idle", NotApplicable);
    cell.row.cost_usd = Some(if cell.has("dear") { 1.3 } else { 1.0 });
    cell.row.resolved = !cell.has("bad");
}

#[test]
fn each_finding_is_reached_and_the_pruned_file_keeps_what_is_not_shown_to_be_needless() {
    // 21 tasks end inside a block.
    for tasks in [21, 24] {
        let plan = plan(&SEVEN, &SEVEN[..4], tasks, 3);
        let expected = "needed followed_anyway- ignored- not_applicable costly- harmful- unknown";
        assert_eq!(findings(&plan, 1, one_of_each), expected);
        let ablation = Ablation::of(&plan, &rows(&plan, 1, one_of_each), &SweepStatus::Complete);
        assert_eq!(ablation.pruned_text(&plan), "# obeyed\n# idle\n# plain\n");
        assert!((ablation.sections[4].cost.as_ref().unwrap().change - 0.3).abs() < 1e-9);
        let rule = &ablation.sections[0].rule.as_ref().unwrap().rate;
        assert_eq!((rule.with, rule.without, rule.tasks), (Some(1.0), Some(0.0), tasks));
        assert!(rule.interval.unwrap().low > 0.6);
    }
}

#[test]
fn a_sweep_that_has_not_ended_prunes_nothing_and_one_that_never_sent_the_file_finds_nothing() {
    let plan = plan(&SEVEN, &SEVEN[..4], 24, 3);
    let rows = rows(&plan, 1, one_of_each);
    let early = Ablation::of(&plan, &rows[..45], &SweepStatus::Cancelled);
    assert_eq!((early.sections[1].finding, early.pruned().count()), (Finding::FollowedAnyway, 0));
    let status = SweepStatus::Aborted { reason: String::new(), is_undelivered: true };
    let unsent = Ablation::of(&plan, &rows, &status).sections;
    assert!(unsent.iter().all(|it| it.finding == Finding::Unknown && it.solve_rate.with.is_none()));
}

#[test]
fn many_runs_of_a_few_tasks_show_nothing() {
    let expected = "unknown unknown unknown not_applicable unknown unknown unknown";
    assert_eq!(findings(&plan(&SEVEN, &SEVEN[..4], 5, 3), 40, one_of_each), expected);
}

#[test]
fn a_costly_section_stays_if_its_check_is_only_on_tasks_that_did_not_run() {
    let plan = PlannedAblation { checked: ["dear".into()].into(), ..plan(&SEVEN, &[], 24, 3) };
    let ablation = Ablation::of(&plan, &rows(&plan, 1, one_of_each), &SweepStatus::Complete);
    assert_eq!(Vec::from_iter(ablation.pruned().map(|it| &it.section.name)), ["bad"]);
}

#[test]
fn no_difference_is_not_enough_to_prune() {
    assert_eq!(on_a(24, 1, |cell| cell.check("a", cell.task % 2 == 0)), "unknown");
    assert_eq!(on_a(10, 1, |cell| cell.check("a", Pass)), "unknown");
    assert_eq!(on_a(11, 1, |cell| cell.check("a", Pass)), "followed_anyway-");
}

#[test]
fn unknown_results_count_against_every_finding() {
    for result in [Pass, Fail, NotApplicable] {
        let fill = |cell: &mut Cell| cell.check("a", if cell.task < 20 { result } else { Unknown });
        assert_eq!(on_a(30, 1, fill), "unknown");
    }
    let lost_solves = |cell: &mut Cell| {
        cell.row.resolved = cell.task >= 8 && cell.task < 16 && cell.has("a");
        if cell.task >= 16 && cell.has("a") {
            cell.row.error_kind = Some(ErrorKind::SessionError);
        }
    };
    assert_eq!(on_a(16, 1, lost_solves), "needed");
    let faked = |cell: &mut Cell| {
        cell.row.resolved = cell.has("a");
        cell.row.flags.extend(cell.has("a").then(|| "edits the runner".into()));
    };
    assert_eq!(on_a(16, 1, faked), "unknown");
    let lost_without = |cell: &mut Cell| {
        let is_lost = cell.task >= 8 && !cell.has("a");
        cell.check("a", if is_lost { Unknown } else { (cell.task < 8 && cell.has("a")).into() });
    };
    assert_eq!([8, 16].map(|tasks| on_a(tasks, 1, lost_without)), ["needed", "unknown"]);
}

#[test]
fn a_crash_does_not_follow_a_rule_and_a_model_cannot_ignore_what_it_never_saw() {
    use ErrorKind::{AgentError, ExpectationFailed, SkillNotInvoked};
    for (result, kind) in
        [(Pass, AgentError), (Fail, AgentError), (Pass, SkillNotInvoked), (Pass, ExpectationFailed)]
    {
        let crash = |cell: &mut Cell| {
            cell.check("a", result);
            (cell.row.resolved, cell.row.error_kind) = (false, Some(kind));
            cell.row.diff_files = Some(0);
        };
        assert_eq!(on_a(24, 1, crash), "unknown");
    }
    let loaded_as = LoadedAs::Skill("pdf".into());
    let skill = PlannedAblation { loaded_as, ..plan(&["a"], &["a"], 24, 1) };
    for (used, expected) in [("pdf", "ignored-"), ("other", "unknown")] {
        let fill = |cell: &mut Cell| {
            cell.check("a", Fail);
            cell.row.skills_used.push(used.into());
        };
        assert_eq!(findings(&skill, 1, fill), expected);
    }
}

#[test]
fn a_rare_rule_is_not_outvoted_by_another_of_its_section() {
    let mut plan = plan(&["a"], &["a"], 60, 1);
    plan.tasks
        .values_mut()
        .for_each(|it| drop(it.rules.insert("rare".parse().unwrap(), "a".into())));
    for (applies_on, is_obeyed, expected) in
        [(0, false, "unknown"), (2, false, "unknown"), (2, true, "followed_anyway-")]
    {
        let fill = |cell: &mut Cell| {
            let result = (is_obeyed || cell.has("a")).into();
            cell.check("a", Pass);
            cell.check("rare", if cell.task < applies_on { result } else { NotApplicable });
        };
        assert_eq!(findings(&plan, 1, fill), expected);
    }
}

#[test]
fn a_section_is_not_costly_for_its_own_tokens_or_its_imports() {
    let plan = plan(&["a", "b"], &[], 24, 1);
    let traced = |cell: &mut Cell| {
        let (file, import) = (0.125, if cell.has("a") { 0.5 } else { 0.0 });
        let costs =
            [("agent", 1.0), ("instructions:CLAUDE.md", file), ("instructions:a.md", import)];
        cell.row.cost_by_source = Some(costs.map(|(name, usd)| (name.into(), usd)).into());
        cell.row.cost_usd = Some(1.0 + file + import);
    };
    let read_by_a_tool = |cell: &mut Cell| {
        let tokens = 200 + 2 * 50 * cell.sections.len() as u64;
        cell.row.sections = Some(cell.sections.to_vec());
        (cell.row.input_tokens, cell.row.num_turns) = (Some(tokens), Some(2));
        cell.row.cost_usd = Some(tokens as f64);
    };
    for fill in [&traced as &dyn Fn(&mut Cell), &read_by_a_tool] {
        let ablation = Ablation::of(&plan, &rows(&plan, 1, fill), &SweepStatus::Complete);
        let (first, cost) = (&ablation.sections[0], ablation.sections[0].cost.as_ref().unwrap());
        assert!(first.finding == Finding::Unknown && cost.change.abs() < 1e-9, "{cost:?}");
        assert!(cost.total_change > 0.3, "{cost:?}");
    }
    let unpriced = rows(&plan, 1, |cell| cell.row.cost_usd = None);
    assert!(Ablation::of(&plan, &unpriced, &SweepStatus::Complete).sections[0].cost.is_none());
}

#[test]
fn a_rule_that_may_need_its_section_is_never_traded_away() {
    let harmful = |cell: &mut Cell| {
        cell.check("a", cell.has("a"));
        cell.row.resolved = !cell.has("a");
    };
    assert_eq!(on_a(24, 1, harmful), "harmful");
    let dear = |cell: &mut Cell| {
        cell.check("a", NotApplicable);
        cell.row.cost_usd = Some(if cell.has("a") { 2.0 } else { 1.0 });
    };
    assert_eq!(on_a(24, 1, dear), "costly");
    let helpful = |cell: &mut Cell| {
        cell.check("a", Pass);
        cell.row.resolved = cell.has("a");
    };
    assert_eq!(on_a(24, 1, helpful), "needed");
}
