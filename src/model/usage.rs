//! Tokens and money.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// Token counts, split the same way for every provider. The four never overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tokens {
    /// Input that was neither read from nor written to a cache.
    pub input_tokens: u64,
    pub cache_read_input_tokens: u64,
    pub cache_creation_input_tokens: u64,
    /// Reasoning included.
    pub output_tokens: u64,
}

impl Tokens {
    /// All input, cached or not.
    pub fn prompt(self) -> u64 {
        (self.input_tokens)
            .saturating_add(self.cache_read_input_tokens)
            .saturating_add(self.cache_creation_input_tokens)
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        let add = |sum: &mut u64, more: u64| *sum = sum.saturating_add(more);
        add(&mut self.input_tokens, other.input_tokens);
        add(&mut self.cache_read_input_tokens, other.cache_read_input_tokens);
        add(&mut self.cache_creation_input_tokens, other.cache_creation_input_tokens);
        add(&mut self.output_tokens, other.output_tokens);
    }
}

/// One request that the provider served, wholly or in part, as the gateway metered it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PaidRequest {
    pub model: String,
    /// `None` unless the provider reported the usage of the whole answer.
    pub tokens: Option<Tokens>,
    /// `None` when the tokens or the model's price are unknown.
    pub cost_usd: Option<f64>,
    /// For an unknown cost, the cautious figure that counts against the caps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimate_usd: Option<f64>,
}

impl PaidRequest {
    /// What counts against the caps.
    pub fn charged_usd(&self) -> f64 {
        self.cost_usd.or(self.estimate_usd).unwrap_or(0.0)
    }
}

/// What the gateway tells a sweep's journal. A ticket ties a request to its end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Charge {
    /// The request is about to be sent. If nothing follows, it stays on the bill as given here.
    Opened {
        ticket: u64,
        request: PaidRequest,
    },
    Paid {
        ticket: u64,
        request: PaidRequest,
    },
    /// The provider did not take the request.
    Waived {
        ticket: u64,
    },
}

/// The models that a cell asked for and those that answered, by name.
pub type Models = BTreeMap<String, ModelUse>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelUse {
    /// Requests that named this model.
    pub asked: u64,
    /// Answers that named this model.
    pub answered: u64,
}

impl AddAssign for ModelUse {
    fn add_assign(&mut self, other: Self) {
        self.asked += other.asked;
        self.answered += other.answered;
    }
}

/// The sum of some requests. If one request's cost is unknown, so is the sum.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bill {
    pub requests: u64,
    pub tokens: Option<Tokens>,
    pub cost_usd: Option<f64>,
    /// Set only when `cost_usd` is `None`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partial_cost: Option<PartialCost>,
}

/// What is known of a cost that is not known in full.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PartialCost {
    /// What the requests with a known cost came to.
    pub known_usd: f64,
    /// The known part, and a cautious estimate for the other requests.
    pub cautious_usd: f64,
}

impl PartialCost {
    /// The amount nearest to `usd` that fits what is known.
    pub fn nearest(self, usd: f64) -> f64 {
        usd.min(self.cautious_usd).max(self.known_usd)
    }
}

impl Bill {
    fn cost_range(&self) -> Option<PartialCost> {
        let exact = |usd| PartialCost { known_usd: usd, cautious_usd: usd };
        self.cost_usd.map(exact).or(self.partial_cost)
    }
}

impl Default for Bill {
    fn default() -> Self {
        Self {
            requests: 0,
            tokens: Some(Tokens::default()),
            cost_usd: Some(0.0),
            partial_cost: None,
        }
    }
}

impl AddAssign for Bill {
    fn add_assign(&mut self, other: Self) {
        self.requests += other.requests;
        let range = self.cost_range().zip(other.cost_range()).map(|(sum, more)| PartialCost {
            known_usd: sum.known_usd + more.known_usd,
            cautious_usd: sum.cautious_usd + more.cautious_usd,
        });
        self.cost_usd = self.cost_usd.zip(other.cost_usd).map(|(sum, more)| sum + more);
        self.partial_cost = range.filter(|_| self.cost_usd.is_none());
        self.tokens = self.tokens.zip(other.tokens).map(|(mut sum, more)| {
            sum += more;
            sum
        });
    }
}

impl From<&PaidRequest> for Bill {
    fn from(request: &PaidRequest) -> Self {
        let partial_cost =
            request.estimate_usd.map(|cautious_usd| PartialCost { known_usd: 0.0, cautious_usd });
        Self { requests: 1, tokens: request.tokens, cost_usd: request.cost_usd, partial_cost }
    }
}

/// Money spent, as far as it is known.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Spend {
    pub known_usd: f64,
    /// Requests that could not be priced.
    pub unpriced: u64,
    /// What counts against the sweep's cap: the known part, and an estimate for the rest.
    pub charged_usd: f64,
}

impl Spend {
    pub fn add(&mut self, request: &PaidRequest) {
        self.known_usd += request.cost_usd.unwrap_or(0.0);
        self.unpriced += u64::from(request.cost_usd.is_none());
        self.charged_usd += request.charged_usd();
    }

    pub fn usd(self) -> Option<f64> {
        (self.unpriced == 0).then_some(self.known_usd)
    }
}

/// What an agent says that it used. The claim is stored beside the metered figure, and decides
/// nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Claim {
    pub tokens: Option<Tokens>,
    pub cost_usd: Option<f64>,
    pub num_turns: Option<u64>,
}

/// USD per million tokens. A rate that is left out is the bundled model's, or else unknown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
    /// For cache entries that live an hour.
    pub cache_write_1h: Option<f64>,
    pub long_context: Option<Box<LongContext>>,
}

/// The price of a whole request whose input, cached or not, is more than `above` tokens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LongContext {
    pub above: u64,
    pub price: Price,
}
