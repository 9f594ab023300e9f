//! One judged check on one piece of work.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::client::{JudgeClient, NoAnswer, Payer};
use crate::model::check::CheckResult;
use crate::model::judgement::Judgement;
use crate::model::{Digest, Error, Name, text};
use crate::suite::Judge;
use crate::task::grade::judge::{self, INSTRUCTIONS, Question, ShownWork};
use crate::task::inputs::{AnswerKey, Inputs, TaskInputs};

/// How often a question is asked if its answer has the wrong form.
const TRIES: usize = 2;

pub struct Case<'a> {
    pub task: &'a TaskInputs,
    pub check: &'a Name,
    statement: &'a str,
    may_not_apply: bool,
    /// Or why the work cannot be shown.
    work: Result<Arc<ShownWork>, String>,
    /// Covers the judge and all that it is sent.
    pub digest: Digest,
    /// The size of all that the judge is sent.
    pub bytes: u64,
}

/// An agent's patch and final reply, or what stands in their place.
#[derive(Default)]
pub struct Handed {
    pub patch: String,
    pub reply: String,
}

impl<'a> Case<'a> {
    /// One for each of the task's judged checks. `handed` may say why there is no work to show.
    pub fn all(
        judge: &Judge,
        inputs: &Inputs,
        task: &'a TaskInputs,
        handed: Result<Handed, String>,
    ) -> Vec<Self> {
        let work = handed.and_then(|handed| shown(judge, inputs, task, &handed)).map(Arc::new);
        let judge = judge::digest(judge);
        let cases = task.definition.judged_checks().map(|(check, statement)| {
            let may_not_apply = task.definition.may_not_apply(check);
            let question = work.as_ref().map(|work| Question::new(work, statement, may_not_apply));
            let message = question.map(|question| question.message).unwrap_or_default();
            Self {
                task,
                check: &check.name,
                statement,
                may_not_apply,
                work: work.clone(),
                digest: Digest::of_json(&(judge, &message)),
                bytes: (INSTRUCTIONS.len() + message.len()) as u64,
            }
        });
        cases.collect()
    }

    /// Whether `decide` would send a request.
    pub fn can_be_asked(&self) -> bool {
        self.work.is_ok()
    }

    pub fn unknown(&self, why: impl Into<String>) -> Judgement {
        Judgement {
            statement: self.statement.to_owned(),
            result: CheckResult::Unknown,
            fault: Some(why.into()),
            reasons: String::new(),
            question: self.digest,
        }
    }

    /// An error concerns the other cases too. A fault of this case alone is in the judgement.
    pub fn decide(
        &self,
        client: Result<&JudgeClient, &Error>,
        payer: &Payer,
    ) -> Result<Judgement, NoAnswer> {
        let question = match &self.work {
            Ok(work) => Question::new(work, self.statement, self.may_not_apply),
            Err(why) => return Ok(self.unknown(why)),
        };
        let client = client.map_err(Clone::clone)?;
        let fault = |is_whole| match is_whole {
            true => "the judge did not answer in the required form",
            false => "the judge's answer was cut off",
        };
        let mut unread = self.unknown(fault(true));
        for _ in 0..TRIES {
            let mut answer = match client.ask(payer, INSTRUCTIONS, &question.message) {
                Err(NoAnswer::Refused(why)) => {
                    return Ok(self.unknown(format!("the judge refused the request: {why}")));
                }
                answer => answer?,
            };
            if client.settings.script.is_some() {
                answer.text = question.fill_in(&answer.text);
            }
            if let Some((result, reasons)) = question.read(&answer.text).filter(|_| answer.is_whole)
            {
                let fault = (result == CheckResult::Unknown)
                    .then(|| "the judge would need a file that it is not shown".to_owned());
                return Ok(Judgement { result, fault, reasons: reasons.to_owned(), ..unread });
            }
            unread = Judgement { reasons: answer.text, ..self.unknown(fault(answer.is_whole)) };
        }
        Ok(unread)
    }
}

/// A verdict on part of the work could be wrong without anyone knowing, so nothing is cut to fit.
fn shown(
    judge: &Judge,
    inputs: &Inputs,
    task: &TaskInputs,
    Handed { patch, reply }: &Handed,
) -> Result<ShownWork, String> {
    let arms = inputs.arms.iter().map(|arm| task.changes_by(arm).merged().into_keys());
    let mut prompt = task.definition.prompt.clone();
    if let AnswerKey::Review { patch, .. } = &task.answer_key {
        prompt += &format!("\n\nThe change under review:\n{}", text::plain(patch));
    }
    let work = ShownWork::new(&prompt, patch, reply, &BTreeSet::from_iter(arms.flatten()));
    if work.bytes() <= judge.max_input_bytes {
        return Ok(work);
    }
    let [size, limit] = [work.bytes(), judge.max_input_bytes].map(text::size);
    Err(format!("the work is {size}, which is over the `judge.max_input` of {limit}"))
}
