//! What a whole sweep has spent, and the cap that stops it.

use std::sync::Mutex;

use super::lock;
use crate::model::usage::PaidRequest;
use crate::model::{Error, cap};

/// `--max-total-usd`. A cell's own cap is in its `Account`.
pub struct SweepBudget {
    pub cap_usd: Option<f64>,
    spent_usd: Mutex<f64>,
}

impl SweepBudget {
    pub fn new(cap_usd: Option<f64>, spent_usd: f64) -> Self {
        Self { cap_usd, spent_usd: Mutex::new(spent_usd) }
    }

    pub fn charge(&self, request: &PaidRequest) {
        *lock(&self.spent_usd) += request.charged_usd();
    }

    pub fn out_of_money(&self) -> Option<Error> {
        cap::out_of_money(self.cap_usd, *lock(&self.spent_usd))
    }
}
