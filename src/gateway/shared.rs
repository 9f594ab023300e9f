//! The state that all of a sweep's sessions share: the budget, the provider clients and the
//! secrets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use super::address::BaseUrl;
use super::budget::SweepBudget;
use super::provider_client::ProviderClient;
use super::{Prices, lock};
use crate::model::{Error, Reporter, Result, cancel};

/// Limits the warnings, because an agent could cause one for each model name that it invents.
const MAX_WARNINGS: usize = 20;
/// A shorter key is a placeholder, such as `EMPTY`, and masking it would damage ordinary text.
const MIN_SECRET_BYTES: usize = 8;

pub struct SharedState {
    pub prices: Prices,
    pub budget: SweepBudget,
    /// The first error that would make every later cell fail too.
    pub fatal: OnceLock<Error>,
    tickets: AtomicU64,
    clients: Mutex<BTreeMap<String, Arc<ProviderClient>>>,
    secrets: Mutex<BTreeSet<String>>,
    warnings: Mutex<BTreeSet<String>>,
    reporter: Reporter,
}

impl SharedState {
    pub fn new(prices: Prices, budget: SweepBudget, reporter: &Reporter) -> Self {
        Self {
            prices,
            budget,
            fatal: OnceLock::new(),
            tickets: AtomicU64::default(),
            clients: Mutex::default(),
            secrets: Mutex::default(),
            warnings: Mutex::default(),
            reporter: reporter.clone(),
        }
    }

    /// Whether the sweep is ending early, so that requests in flight should not be waited for.
    pub fn is_stopping(&self) -> bool {
        cancel::requested() || self.fatal.get().is_some()
    }

    /// A number that no other request of this gateway has.
    pub fn next_ticket(&self) -> u64 {
        self.tickets.fetch_add(1, Ordering::Relaxed)
    }

    /// Arms with the same address share a client, so they pause together for rate limits.
    pub fn client(&self, base: &BaseUrl) -> Result<Arc<ProviderClient>> {
        let mut clients = lock(&self.clients);
        if let Some(client) = clients.get(&base.in_full()) {
            return Ok(Arc::clone(client));
        }
        let client = Arc::new(ProviderClient::new(base)?);
        clients.insert(base.in_full(), Arc::clone(&client));
        Ok(client)
    }

    pub fn add_secrets(&self, secrets: &[String]) {
        let real = secrets.iter().filter(|secret| secret.len() >= MIN_SECRET_BYTES);
        lock(&self.secrets).extend(real.cloned());
    }

    pub fn secrets(&self) -> Vec<String> {
        lock(&self.secrets).iter().cloned().collect()
    }

    pub fn warn_once(&self, warning: String) {
        let mut warnings = lock(&self.warnings);
        if warnings.len() < MAX_WARNINGS && !warnings.contains(&warning) {
            self.reporter.warn(&warning);
            warnings.insert(warning);
        }
    }
}
