//! Judges a cell from its row and its saved files.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::case::{Case, Handed};
use super::client::{JudgeClient, NoAnswer, Payer};
use super::quote::Quote;
use crate::gateway::{Gateway, Ledger};
use crate::model::cap::is_reached;
use crate::model::check::{CheckOutcome, CheckResult};
use crate::model::judgement::{Judgement, Judgements};
use crate::model::redact::Redactor;
use crate::model::row::{ArtifactKind, CellId, ErrorKind, Row};
use crate::model::{Error, Result};
use crate::results::sweep_dir::{Record, Sweep, Writer, open_artifact};
use crate::suite::{Judge, Task};
use crate::sweep::cell::{conduct, ended_well, final_reply};
use crate::sys::content::Content;
use crate::task::grade::checks::Expectation;
use crate::task::inputs::{Inputs, TaskInputs};

pub struct Judging<'a> {
    /// An error stops the first question. A regrade with nothing to ask needs no key.
    client: Result<JudgeClient>,
    settings: &'a Judge,
    inputs: &'a Inputs,
    /// Once this is set, nothing more is asked.
    stopped: OnceLock<Error>,
}

/// The sweep that a cell is judged in.
pub struct Court<'a> {
    pub gateway: &'a Gateway,
    pub writer: &'a Arc<Writer>,
    /// `--max-budget-usd`. The judge has that much for each cell, apart from the agent.
    pub cell_cap_usd: Option<f64>,
}

impl<'a> Judging<'a> {
    /// `None` if no task would ask the judge.
    pub fn of(inputs: &'a Inputs, gateway: &Gateway) -> Option<Self> {
        let settings = super::in_use(inputs)?;
        let client = JudgeClient::new(settings);
        client.iter().for_each(|client| gateway.add_secrets_of(&client.upstream));
        Some(Self { client, settings, inputs, stopped: OnceLock::new() })
    }

    /// Why no more is asked. A new cell could not be judged either, so none should start.
    pub fn stopped(&self) -> Option<&Error> {
        self.stopped.get()
    }

    pub fn stop(&self, error: &Error) {
        self.stopped.get_or_init(|| error.clone());
    }

    pub fn is_needed_for(row: &Row, task: &TaskInputs) -> bool {
        row.has_work() && task.definition.is_judged()
    }

    /// `row` with the results of its judged checks. What the judge has decided before stands.
    ///
    /// Whatever the judge does, the cell gets its row. An error means that a file was not written.
    pub fn judge(&self, court: &Court, id: &CellId, task: &TaskInputs, row: Row) -> Result<Row> {
        let Court { gateway, writer, cell_cap_usd } = *court;
        let spend = || writer.history(|history| history.cell(id).judge_spend);
        let (before, earlier) = (spend(), saved_judgements(writer.dir(), &row));
        let payer = Payer { gateway, ledger: ledger(writer, id), cell: Some((&id.task, id.run)) };
        let (mut checks, mut outage) = (BTreeMap::new(), None);
        for case in cases(self.settings, self.inputs, task, writer.dir(), &row) {
            let spent_usd = spend().charged_usd - before.charged_usd;
            let obstacle = match (self.stopped(), &outage) {
                (Some(error), _) => Some(error.message.clone()),
                (None, Some(why)) => Some(format!("the judge failed: {why}")),
                _ if cell_cap_usd.is_some_and(|cap| is_reached(cap, spent_usd)) => {
                    Some("the judge has spent --max-budget-usd on this cell".into())
                }
                _ => None,
            };
            let judgement = match (decided(&earlier, &case), obstacle) {
                (Some(judgement), _) => judgement.clone(),
                (None, Some(why)) if case.can_be_asked() => case.unknown(why),
                (None, _) => {
                    case.decide(self.client.as_ref(), &payer).unwrap_or_else(|no| match no {
                        NoAnswer::Stop(error) => {
                            case.unknown(&self.stopped.get_or_init(|| error).message)
                        }
                        NoAnswer::Down(why) | NoAnswer::Refused(why) => {
                            case.unknown(format!("the judge failed: {}", outage.insert(why)))
                        }
                    })
                }
            };
            checks.insert(case.check.to_string(), judgement);
        }

        let redactor = Redactor::new(gateway.secrets());
        checks.values_mut().for_each(|it| it.reasons = redactor.text(&it.reasons));
        let outcomes = checks.iter().map(|(name, it)| (name.clone(), outcome(it))).collect();
        let mut row = with_results(&task.definition, row, outcomes);
        row.unjudged = checks.values().find_map(|judgement| judgement.fault.clone());
        // An earlier sweep paid for what a reused row already holds.
        let (carried, now) = (row.reused && !earlier.is_empty(), spend());
        row.judge_cost_usd = match row.judge_cost_usd {
            usd if carried && now.unpriced == before.unpriced => {
                usd.map(|usd| usd + now.known_usd - before.known_usd)
            }
            _ => now.usd(),
        };
        let model = self.settings.model.clone();
        let mut json = serde_json::to_vec_pretty(&Judgements { model, checks }).expect("JSON");
        json.push(b'\n');
        let kind = ArtifactKind::Judgements;
        row.artifacts.insert(kind, writer.save_beside(id, kind, &json)?);
        Ok(row)
    }
}

/// `row` with these results of its checks. If the row waited for them, they settle its `expect`.
pub fn with_results(task: &Task, mut row: Row, mut new: BTreeMap<String, CheckOutcome>) -> Row {
    new.iter().for_each(|(name, outcome)| row.set_check(name, outcome.result));
    if row.error_kind != Some(ErrorKind::ExpectationUnknown) {
        return row;
    }
    for (name, result) in row.check_results() {
        new.entry(name.to_owned()).or_insert_with(|| result.because("could not be made"));
    }
    let (error_kind, error_detail) = match Expectation::of(task.expect(), &new) {
        Expectation::Met => (None, None),
        Expectation::Failed(why) => (Some(ErrorKind::ExpectationFailed), Some(why)),
        Expectation::Unknown(why) => (Some(ErrorKind::ExpectationUnknown), Some(why)),
    };
    Row { resolved: error_kind.is_none(), error_kind, error_detail, ..row }
}

/// Adds what it would take to judge the cells of `old` by the checks in `inputs`. Returns the number
/// of questions.
pub(super) fn add_to_quote(
    quote: &mut Quote,
    judge: &Judge,
    inputs: &Inputs,
    old: &Sweep,
) -> usize {
    let mut questions = 0;
    let tasks: BTreeMap<&str, _> = inputs.tasks.iter().map(|it| (&**it.id(), it)).collect();
    for row in &old.rows {
        let Some(task) = tasks.get(&*row.task).filter(|it| Judging::is_needed_for(row, it)) else {
            continue;
        };
        let earlier = saved_judgements(&old.dir, row);
        let cases = cases(judge, inputs, task, &old.dir, row);
        let open = cases.iter().filter(|it| it.can_be_asked() && decided(&earlier, it).is_none());
        for case in open {
            quote.add(1, case.bytes);
            questions += 1;
        }
    }
    questions
}

fn outcome(Judgement { result, fault, .. }: &Judgement) -> CheckOutcome {
    result.because(match (result, fault) {
        (_, Some(why)) => format!("was not judged, because {why}"),
        (CheckResult::Fail, None) => "does not hold, by the judge".into(),
        (_, None) => "was judged".into(),
    })
}

/// A check that was only renamed keeps its judgement.
fn decided<'a>(earlier: &'a BTreeMap<String, Judgement>, case: &Case) -> Option<&'a Judgement> {
    let fits = |it: &&Judgement| it.is_decided() && it.question == case.digest;
    earlier.get(&**case.check).filter(fits).or_else(|| earlier.values().find(fits))
}

fn saved(dir: &Path, row: &Row, kind: ArtifactKind) -> Result<Option<Content>> {
    row.artifacts.get(&kind).map(|artifact| open_artifact(dir, artifact)).transpose()
}

/// A kill may leave a newer file than the row names. Those checks are then asked again.
fn saved_judgements(dir: &Path, row: &Row) -> BTreeMap<String, Judgement> {
    let content = saved(dir, row, ArtifactKind::Judgements).ok().flatten();
    let read = |content: Content| serde_json::from_slice::<Judgements>(&content.whole().ok()?).ok();
    content.and_then(read).map(|saved| saved.checks).unwrap_or_default()
}

fn cases<'a>(
    judge: &Judge,
    inputs: &Inputs,
    task: &'a TaskInputs,
    dir: &Path,
    row: &Row,
) -> Vec<Case<'a>> {
    let handed = match conduct(row, &task.definition, ended_well(row)).work_unknown {
        None => handed(dir, row).map_err(|error| error.message),
        Some(why) => Err(why.into()),
    };
    Case::all(judge, inputs, task, handed)
}

/// The saved files are already redacted, so no secret reaches the judge.
fn handed(dir: &Path, row: &Row) -> Result<Handed> {
    let text = |kind| -> Result<Option<String>> {
        let Some(content) = saved(dir, row, kind)? else { return Ok(None) };
        Ok(Some(String::from_utf8_lossy(&content.whole()?).into_owned()))
    };
    let transcript = saved(dir, row, ArtifactKind::Transcript)?;
    let mut reply = transcript.as_ref().map(final_reply).transpose()?.unwrap_or_default();
    if let Some(findings) = text(ArtifactKind::Review)? {
        reply += &format!("\n\nThe review's findings:\n{findings}");
    }
    Ok(Handed { patch: text(ArtifactKind::Patch)?.unwrap_or_default(), reply })
}

fn ledger(writer: &Arc<Writer>, cell: &CellId) -> Ledger {
    let (writer, cell) = (Arc::clone(writer), cell.clone());
    Arc::new(move |charge| writer.record(&Record::Judge { cell: Some(cell.clone()), charge }))
}
