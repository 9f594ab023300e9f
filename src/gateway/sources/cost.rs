//! Divides a request's metered cost over its parts.

use super::{Part, Split};
use crate::model::source::Source;

/// What one request cost, by how its tokens were billed.
#[derive(Clone, Debug, PartialEq)]
pub struct RequestCost {
    /// The tokens and the dollars of each stretch of the prompt, in order. A provider reads a
    /// prefix from its cache, writes what follows to the cache, and takes the rest as plain input.
    pub prompt: [(u64, f64); 3],
    pub output_usd: f64,
}

impl Split {
    /// The parts are scaled to the provider's count of the prompt, and each pays the price of the
    /// stretches that it lies in. A source may be named more than once.
    pub fn costs(mut self, cost: &RequestCost) -> Vec<(Source, f64)> {
        let counted: f64 = cost.prompt.iter().map(|(tokens, _)| *tokens as f64).sum();
        let mut estimated: f64 = self.parts.iter().map(|part| part.tokens).sum();
        if (self.continues || estimated == 0.0) && estimated < counted {
            let source = if self.continues { Source::History } else { Source::Other };
            self.parts.insert(0, Part { source, tokens: counted - estimated });
            estimated = counted;
        }
        let cost_of_first = |mut tokens: f64| {
            let stretches = cost.prompt.iter().filter(|(length, _)| *length > 0);
            stretches.fold(0.0, |sum, &(length, usd)| {
                let share = (tokens / length as f64).clamp(0.0, 1.0);
                tokens -= length as f64;
                sum + share * usd
            })
        };
        let (mut costs, mut end, mut paid) = (Vec::new(), 0.0, 0.0);
        for Part { source, tokens } in self.parts {
            end += tokens * counted / estimated;
            let so_far = cost_of_first(end);
            costs.push((source, so_far - std::mem::replace(&mut paid, so_far)));
        }
        costs.push((Source::Output, cost.output_usd));
        costs
    }
}
