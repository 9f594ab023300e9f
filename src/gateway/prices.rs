//! What a request costs: the bundled table, the suite's own prices, and the arithmetic.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::dialect::Usage;
use crate::domain::usage::Price;
use crate::domain::{Error, Result, codes};

static BUNDLED: LazyLock<BTreeMap<String, Price>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct Table {
        models: BTreeMap<String, Price>,
    }
    let table: Table = serde_json::from_str(include_str!("../../data/prices.json"))
        .expect("the bundled price table is valid");
    table.models.into_iter().map(|(model, price)| (plain(&model), price)).collect()
});

#[derive(Clone, Debug)]
pub struct Prices {
    overrides: BTreeMap<String, Price>,
}

impl Prices {
    pub fn new(overrides: &BTreeMap<String, Price>) -> Self {
        Self { overrides: overrides.clone() }
    }

    /// The suite's price, else the bundled one. A dated model without its own has its family's.
    pub fn get(&self, model: &str) -> Option<&Price> {
        let name = plain(model);
        let names = [name.as_str(), undated(&name)];
        let overridden = |name: &&str| self.overrides.iter().find(|(key, _)| plain(key) == *name);
        self.overrides
            .get(model)
            .or_else(|| names.iter().find_map(overridden).map(|(_, price)| price))
            .or_else(|| names.iter().find_map(|name| BUNDLED.get(*name)))
    }

    /// For a money cap: fails unless `model` has a price.
    pub fn require(&self, model: &str) -> Result<()> {
        if self.get(model).is_some() {
            return Ok(());
        }
        let message = format!("a money cap cannot be enforced: the model {model:?} has no price");
        Err(Error::new(&codes::PRICE_UNKNOWN, message).hint(format!(
            "add `prices: {{{model:?}: {{input: …, output: …}}}}` to the suite, in USD per million tokens"
        )))
    }

    /// `Err` holds the name under which the price is missing.
    pub(super) fn cost(&self, model: &str, usage: &Usage) -> Result<f64, String> {
        let name = usage.tier.map_or_else(|| model.to_owned(), |tier| format!("{model}@{tier}"));
        self.get(&name).map(|price| cost(price, usage)).ok_or(name)
    }
}

/// Whether two names differ at most in spelling and date.
pub fn same_model(one: &str, other: &str) -> bool {
    undated(&plain(one)) == undated(&plain(other))
}

/// One spelling for `anthropic/claude-sonnet-4.6` (a router's) and `claude-sonnet-4-6[1m]` (a CLI's).
fn plain(model: &str) -> String {
    let vendors = ["anthropic/", "openai/", "google/", "gemini/", "models/"];
    let name = vendors.iter().find_map(|vendor| model.strip_prefix(vendor)).unwrap_or(model);
    name.trim_end_matches("[1m]").replace('.', "-").to_lowercase()
}

fn undated(name: &str) -> &str {
    let without = |shape: &str| {
        let (family, date) = name.split_at_checked(name.len().checked_sub(shape.len())?)?;
        let fits =
            |(byte, wanted): (u8, u8)| byte == wanted || wanted == b'#' && byte.is_ascii_digit();
        date.bytes().zip(shape.bytes()).all(fits).then_some(family)
    };
    ["-20######", "@20######", "-20##-##-##"].into_iter().find_map(without).unwrap_or(name)
}

fn cost(price: &Price, usage: &Usage) -> f64 {
    let tokens = usage.tokens;
    let prompt = (tokens.input_tokens)
        .saturating_add(tokens.cache_read_input_tokens)
        .saturating_add(tokens.cache_creation_input_tokens);
    if let Some(long) = price.long_context.as_ref().filter(|long| prompt > long.above) {
        return cost(&long.price, usage);
    }
    let cache_write = price.cache_write.unwrap_or(price.input);
    let for_an_hour = usage.cache_write_1h.min(tokens.cache_creation_input_tokens);
    let parts = [
        (tokens.input_tokens, price.input),
        (tokens.cache_read_input_tokens, price.cache_read.unwrap_or(price.input)),
        (tokens.cache_creation_input_tokens - for_an_hour, cache_write),
        (for_an_hour, price.cache_write_1h.unwrap_or(cache_write)),
        (tokens.output_tokens, price.output),
    ];
    parts.iter().map(|(count, rate)| *count as f64 * rate).sum::<f64>() / 1e6
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::domain::usage::Tokens;

    fn prices(overrides: serde_json::Value) -> Prices {
        Prices::new(&serde_json::from_value(overrides).unwrap())
    }

    fn usage(input: u64, read: u64, written: u64, output: u64) -> Usage {
        let tokens = Tokens {
            input_tokens: input,
            cache_read_input_tokens: read,
            cache_creation_input_tokens: written,
            output_tokens: output,
        };
        Usage { tokens, ..Usage::default() }
    }

    #[test]
    fn dated_and_routed_names_find_their_family() {
        let prices = prices(json!({}));
        for (name, family) in [
            ("claude-haiku-4-5-20251001", "claude-haiku-4-5"),
            ("claude-haiku-4-5@20251001", "claude-haiku-4-5"),
            ("anthropic/claude-sonnet-4.6", "claude-sonnet-4-6"),
            ("claude-opus-4-6[1m]", "claude-opus-4-6"),
            ("gpt-5.5-2026-04-23", "gpt-5.5"),
            ("models/gemini-2.5-pro", "gemini-2.5-pro"),
        ] {
            assert_eq!(prices.get(name), Some(prices.get(family).unwrap()), "{name}");
        }
        assert_ne!(prices.get("gpt-4o-2024-05-13"), prices.get("gpt-4o"));
    }

    #[test]
    fn a_name_that_only_resembles_a_known_one_has_no_price() {
        for name in ["claude-opus-4-99", "gpt-5-huge", "local/gpt-5", "", "é-2026é101"] {
            assert!(prices(json!({})).require(name).unwrap_err().is(&codes::PRICE_UNKNOWN));
        }
    }

    #[test]
    fn the_suites_price_wins_for_the_whole_family() {
        let prices = prices(json!({"gpt-4o": {"input": 1, "output": 2}}));
        assert_eq!(prices.cost("gpt-4o-2024-05-13", &usage(1_000_000, 0, 0, 0)), Ok(1.0));
        // Cached tokens cost as much as fresh ones unless the price says otherwise.
        assert_eq!(prices.cost("gpt-4o", &usage(0, 500_000, 500_000, 1_000_000)), Ok(3.0));
    }

    #[test]
    fn cache_writes_are_priced_by_their_lifetime() {
        let usage = Usage { cache_write_1h: 100, ..usage(1000, 2000, 300, 100) };
        let by_hand = (1000.0 * 3.0 + 2000.0 * 0.3 + 200.0 * 3.75 + 100.0 * 6.0 + 1500.0) / 1e6;
        assert_eq!(prices(json!({})).cost("claude-sonnet-4-6", &usage), Ok(by_hand));
    }

    #[test]
    fn cached_tokens_count_towards_the_long_context_tier() {
        let cost = |read| prices(json!({})).cost("gemini-2.5-pro", &usage(100_000, read, 0, 1000));
        assert_eq!(cost(100_000), Ok((125_000.0 + 12_500.0 + 10_000.0) / 1e6));
        assert_eq!(cost(100_004), Ok((250_000.0 + 25_001.0 + 15_000.0) / 1e6));
    }

    #[test]
    fn a_service_tier_needs_a_price_of_its_own() {
        let usage = Usage { tier: Some("flex"), ..usage(1_000_000, 0, 0, 0) };
        assert_eq!(prices(json!({})).cost("gpt-5", &usage), Err("gpt-5@flex".into()));
        let given = prices(json!({"gpt-5@flex": {"input": 0.5, "output": 5}}));
        assert_eq!(given.cost("gpt-5", &usage), Ok(0.5));
    }
}
