//! The most that a sweep or an evolution may spend.

use serde::{Deserialize, Serialize};

use super::{Error, codes, text};

const DEFAULT_USD: f64 = 100.0;
/// A sum of decimal prices that should equal a cap misses it by less than this.
pub const ROUNDING_USD: f64 = 1e-10;

pub fn is_reached(cap_usd: f64, spent_usd: f64) -> bool {
    spent_usd >= cap_usd - ROUNDING_USD
}

/// The error that stops a sweep, once it has reached its cap.
pub fn out_of_money(cap_usd: Option<f64>, spent_usd: f64) -> Option<Error> {
    let cap = cap_usd.filter(|&cap| is_reached(cap, spent_usd))?;
    let message = format!("the sweep has spent its --max-total-usd of {}", text::usd(cap));
    Some(Error::new(&codes::SWEEP_BUDGET_SPENT, message))
}

/// `--max-total-usd`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cap {
    #[serde(rename = "none")]
    Off,
    /// The user gave no cap.
    Default(f64),
    #[serde(untagged)]
    Given(f64),
    /// What version 1 stored when the user gave no cap.
    #[serde(untagged)]
    Unset,
}

impl Cap {
    pub const DEFAULT: Self = Self::Default(DEFAULT_USD);

    pub fn usd(self) -> Option<f64> {
        match self {
            Self::Default(usd) | Self::Given(usd) => Some(usd),
            Self::Off | Self::Unset => None,
        }
    }

    pub fn is_reached_by(self, spent_usd: f64) -> bool {
        self.usd().is_some_and(|usd| is_reached(usd, spent_usd))
    }

    /// A cap that the user asked for must hold in real dollars, so it needs every model's price.
    pub fn given(self) -> Option<f64> {
        self.usd().filter(|_| matches!(self, Self::Given(_)))
    }

    /// The default cap for a sweep that began without one. What the sweep spent until then does not
    /// count, so the sweep can go on.
    pub fn default_beyond(unwatched_usd: f64) -> Self {
        Self::Default(DEFAULT_USD + unwatched_usd)
    }

    pub fn less(self, spent_usd: f64) -> Self {
        match self {
            Self::Default(usd) => Self::Default((usd - spent_usd).max(0.0)),
            Self::Given(usd) => Self::Given((usd - spent_usd).max(0.0)),
            Self::Off | Self::Unset => self,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cap_has_its_own_stored_form() {
        for (cap, json) in [
            (Cap::Off, r#""none""#),
            (Cap::DEFAULT, r#"{"default":100.0}"#),
            (Cap::Given(2.5), "2.5"),
            (Cap::Unset, "null"),
        ] {
            assert_eq!(serde_json::to_string(&cap).unwrap(), json);
            assert_eq!(serde_json::from_str::<Cap>(json).unwrap(), cap);
        }
    }
}
