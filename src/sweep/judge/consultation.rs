//! Questions to the judge's model that come before a sweep has a folder, or that need no sweep.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::client::{JudgeClient, NoAnswer, Payer};
use crate::gateway::{Gateway, Prices};
use crate::model::cap::Cap;
use crate::model::usage::{Charge, PaidRequest, Spend};
use crate::model::{Error, Name, Reporter, Result, codes};
use crate::suite::{Judge, SuiteSettings};
use crate::sweep::Request;
use crate::task::inputs::routing;

pub struct Consultation {
    pub(super) client: JudgeClient,
    gateway: Gateway,
    paid_before: Vec<PaidRequest>,
    /// By ticket.
    paid: Arc<Mutex<BTreeMap<u64, PaidRequest>>>,
}

impl Consultation {
    /// Spends from the cap of the sweep that `request` is to start. To put the cost on that sweep's
    /// bill, set the request's `judge_paid` to `paid()` afterwards.
    pub fn open(request: &Request, reporter: &Reporter) -> Result<Self> {
        let mut suite = request.suite.clone();
        routing::find_judge_address(&mut suite.settings, suite.arms.first(), &suite.tasks);
        let Some(judge) = &suite.settings.judge else {
            return Err(Error::new(&codes::SUITE_INVALID, "the suite names no judge")
                .hint("add `judge: {model: claude-haiku-4-5}` at the top level"));
        };
        let cap = request.settings.max_total_usd;
        Self::new(judge, &suite.settings, cap, request.judge_paid.clone(), reporter)
    }

    /// `paid_before` counts against the cap.
    pub fn new(
        judge: &Judge,
        settings: &SuiteSettings,
        cap: Cap,
        paid_before: Vec<PaidRequest>,
        reporter: &Reporter,
    ) -> Result<Self> {
        let prices = Prices::new(&settings.prices);
        if cap.given().is_some() {
            prices.require(&judge.model)?;
        }
        let spent_usd = paid_before.iter().map(PaidRequest::charged_usd).sum();
        Ok(Self {
            client: JudgeClient::new(judge)?,
            gateway: Gateway::start(prices, cap.usd(), spent_usd, reporter)?,
            paid_before,
            paid: Arc::default(),
        })
    }

    pub fn model(&self) -> &str {
        &self.client.settings.model
    }

    /// The model's whole answer to a question of any kind.
    pub fn ask(&self, instructions: &str, material: &str) -> Result<String> {
        let why = match self.client.ask(&self.payer(None), instructions, material) {
            Ok(answer) if !answer.is_whole => "its answer was cut off".to_owned(),
            Ok(answer) if answer.text.trim().is_empty() => "its answer was empty".to_owned(),
            Ok(answer) => return Ok(answer.text),
            Err(NoAnswer::Refused(why) | NoAnswer::Down(why)) => why,
            Err(NoAnswer::Stop(error)) => return Err(error),
        };
        Err(Error::new(&codes::JUDGE_FAILED, format!("{} gave no answer: {why}", self.model())))
    }

    /// Every request so far, with those that were paid before.
    pub fn paid(&self) -> Vec<PaidRequest> {
        let paid = self.paid.lock().unwrap_or_else(PoisonError::into_inner);
        self.paid_before.iter().chain(paid.values()).cloned().collect()
    }

    /// What this consultation's own requests cost.
    pub(super) fn spend(&self) -> Spend {
        let mut spend = Spend::default();
        self.paid()[self.paid_before.len()..].iter().for_each(|request| spend.add(request));
        spend
    }

    pub(super) fn payer<'a>(&'a self, task: Option<&'a Name>) -> Payer<'a> {
        let paid = Arc::clone(&self.paid);
        let ledger = Arc::new(move |charge| {
            let mut paid = paid.lock().unwrap_or_else(PoisonError::into_inner);
            match charge {
                Charge::Opened { ticket, request } | Charge::Paid { ticket, request } => {
                    paid.insert(ticket, request)
                }
                Charge::Waived { ticket } => paid.remove(&ticket),
            };
            Ok(())
        });
        Payer { gateway: &self.gateway, ledger, cell: task.map(|task| (task, 0)) }
    }
}
