//! Turns what a cell gathered into its row, and stores that row in the sweep folder.

use super::cell::{Activity, Artifacts, CellResult, Grade};
use crate::model::Result;
use crate::model::fault::{ArmFailure, Loss};
use crate::model::format::SCHEMA_VERSION;
use crate::model::plan::Plan;
use crate::model::row::{CellId, ErrorKind, Row};
use crate::model::source::adding_up_to;
use crate::model::usage::Bill;
use crate::results::sweep_dir::Writer;
use crate::task::inputs::ArmInputs;

/// A row with the cell's measurements. It does not say yet which cell it is.
pub(super) fn measured_row(CellResult { failure, activity, diff, grade }: CellResult) -> Row {
    let Activity {
        steps,
        turns,
        models,
        cost_by_source,
        agent_reported,
        tool_use_counts,
        mcp_servers,
        skill_invoked,
        skills_used,
        cut_short_for,
        reached_model,
        plan_produced,
    } = activity;
    let mut bill = Bill::default();
    steps.iter().for_each(|step| bill += step.usage);
    let row = Row {
        input_tokens: bill.tokens.map(|tokens| tokens.input_tokens),
        cache_read_input_tokens: bill.tokens.map(|tokens| tokens.cache_read_input_tokens),
        cache_creation_input_tokens: bill.tokens.map(|tokens| tokens.cache_creation_input_tokens),
        output_tokens: bill.tokens.map(|tokens| tokens.output_tokens),
        cost_usd: bill.cost_usd,
        cost_by_source: bill.cost_usd.map(|usd| adding_up_to(usd, cost_by_source)),
        duration_s: Some(steps.iter().map(|step| step.duration_s).sum()),
        num_turns: Some(turns),
        models,
        agent_reported,
        steps,
        tool_use_counts,
        mcp_servers,
        diff_files: diff.map(|diff| diff.files),
        diff_insertions: diff.map(|diff| diff.insertions),
        diff_deletions: diff.map(|diff| diff.deletions),
        patch_masked: diff.map(|diff| diff.is_masked),
        skill_invoked,
        skills_used,
        cut_short_for,
        reached_model,
        plan_produced,
        ..Row::default()
    };
    graded_row(row, grade, failure)
}

/// `row` with this grade. With no `failure`, the cell is solved, unless its `expect` is unknown.
pub(super) fn graded_row(row: Row, grade: Grade, failure: Option<ArmFailure>) -> Row {
    let Grade {
        verify_passed,
        oracle_passed,
        failed_tests,
        checks,
        triggers,
        unknown,
        ignored_edits,
        flags,
        review_score,
    } = grade;
    let (error_kind, error_detail) = match failure {
        Some(ArmFailure { kind, detail }) => Some((kind.into(), detail)),
        None => unknown.map(|why| (ErrorKind::ExpectationUnknown, why)),
    }
    .unzip();
    let mut row = Row {
        resolved: error_kind.is_none(),
        error_kind,
        error_detail,
        authored_tests_passed: verify_passed,
        oracle_passed,
        failed_tests,
        checks: Default::default(),
        undecided_checks: Default::default(),
        triggers,
        ignored_edits,
        flags,
        review_score,
        ..row
    };
    checks.iter().for_each(|(name, result)| row.set_check(name, *result));
    row
}

/// `row` as that of a missing cell.
pub(super) fn missing_row(row: Row, Loss { cause, detail }: Loss) -> Row {
    let (error_kind, error_detail) = (Some(cause.into()), Some(detail));
    Row { resolved: false, error_kind, error_detail, unjudged: None, ..row }
}

/// Saves the artifacts and then the row.
pub(super) fn store(
    writer: &Writer,
    plan: &Plan,
    cell: (&CellId, usize, &ArmInputs),
    row: Row,
    artifacts: &Artifacts,
) -> Result<Row> {
    let row = with_saved_files(writer, plan, cell, row, artifacts)?;
    writer.finish(cell.0, &row).map(|()| row)
}

/// Saves the artifacts. Returns the row with them, and with the fields that say which cell it is
/// and what binds it. `place` is that of the cell's task in the plan.
pub(super) fn with_saved_files(
    writer: &Writer,
    plan: &Plan,
    (id, place, inputs): (&CellId, usize, &ArmInputs),
    row: Row,
    artifacts: &Artifacts,
) -> Result<Row> {
    let task = plan.tasks.get(place).filter(|task| task.id == id.task);
    let arm = plan.arms.iter().find(|arm| arm.name == id.arm);
    let (task, arm) = task.zip(arm).expect("the plan was made from the sweep's tasks and arms");
    let overlay = plan.overlay.as_ref().filter(|_| !inputs.overlay.is_empty());
    let ablated = plan.ablation.as_ref().and_then(|ablation| ablation.tasks.get(&id.task));
    Ok(Row {
        schema_version: SCHEMA_VERSION,
        task: task.id.to_string(),
        class: task.class.clone(),
        arm: arm.name.to_string(),
        run: id.run,
        sections: ablated.map(|task| task.sections_of(&id.arm).to_vec()),
        model: arm.model.clone(),
        effort: arm.effort.clone(),
        agent: Some(arm.agent.clone()),
        agent_version: arm.agent_version.clone(),
        task_base_sha: Some(task.binding.commit.clone()).filter(|commit| !commit.is_empty()),
        binding_digest: Some(task.binding.digest()),
        arm_digest: Some(arm.digest),
        candidate_overlay_digest: overlay.map(|overlay| overlay.digest),
        artifacts: writer.save(id, artifacts)?,
        // Version 1 repeated some fields under other names, and those copies could now be stale.
        other: Default::default(),
        ..row
    })
}
