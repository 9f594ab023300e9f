//! The sandbox's only way out: tokens, metering, budgets and the scripted model.
#![allow(unused_variables)]

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::dialect::Dialect;
use crate::domain::row::CellId;
use crate::domain::usage::{Bill, PaidRequest, Price};
use crate::domain::{Error, Result};

#[derive(Clone)]
pub struct Prices;
impl Prices {
    pub fn new(overrides: &BTreeMap<String, Price>) -> Self {
        todo!()
    }
    pub fn get(&self, model: &str) -> Option<&Price> {
        todo!()
    }
    /// For a money cap: fails with `price-unknown` unless `model` has a price.
    pub fn require(&self, model: &str) -> Result<()> {
        todo!()
    }
}

#[derive(Clone)]
pub struct Upstream;
impl Upstream {
    pub fn provider(provider: &crate::suite::Provider, needs: Option<Dialect>) -> Result<Self> {
        todo!()
    }
    pub fn scripted(script: &[u8]) -> Result<Self> {
        todo!()
    }
}

pub struct Gateway;
impl Gateway {
    pub fn start(
        prices: Prices,
        total_budget_usd: Option<f64>,
        already_spent_usd: f64,
    ) -> Result<Self> {
        todo!()
    }
    pub fn open(&self, spec: SessionSpec) -> Result<Session> {
        todo!()
    }
    pub fn secrets(&self) -> Vec<String> {
        todo!()
    }
    /// Whether the sweep's money is spent, so that no further cell should start.
    pub fn exhausted(&self) -> bool {
        todo!()
    }
}

pub struct SessionSpec {
    pub socket: PathBuf,
    pub upstream: Upstream,
    pub cell: CellId,
    /// From 0.
    pub step: u32,
    /// The step's own model. A provider that refuses it stops the sweep.
    pub model: Option<String>,
    pub max_usd: Option<f64>,
    pub max_turns: Option<u64>,
    pub allow_provider_tools: bool,
    pub watch: Vec<Probe>,
    pub on_paid: Arc<dyn Fn(&PaidRequest) + Send + Sync>,
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Probe {
    pub label: String,
    pub needle: String,
}

#[derive(Clone, Debug)]
pub enum Halt {
    CellBudget(String),
    SweepBudget,
    Fatal(Error),
    Outage(String),
}

#[derive(Clone, Debug, Default)]
pub struct Metered {
    pub bill: Bill,
    pub turns: u64,
    pub seen: BTreeSet<String>,
    pub skills_called: BTreeSet<String>,
    pub waited: Duration,
    pub halt: Option<Halt>,
    pub provider_fault: Option<String>,
}

pub struct Session;
impl Session {
    pub fn token(&self) -> &str {
        todo!()
    }
    pub fn waited(&self) -> Duration {
        todo!()
    }
    pub fn halt(&self) -> Option<Halt> {
        todo!()
    }
    pub fn close(self) -> Metered {
        todo!()
    }
}
