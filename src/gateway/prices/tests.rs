//! Finding a price, and the arithmetic.

use serde_json::json;

use super::*;
use crate::model::usage::Tokens;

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
}

#[test]
fn a_rate_that_is_left_out_is_the_bundled_models() {
    let own = json!({"input": 1, "output": 2});
    let prices = prices(json!({"claude-sonnet-4-5": own, "gpt-4o": own}));
    assert_eq!(prices.cost("claude-sonnet-4-5", &usage(0, 100_000, 100_000, 0)), Ok(0.405));
    assert_eq!(prices.cost("claude-sonnet-4-5", &usage(1_000_000, 0, 0, 0)), Ok(6.0));
    // This vendor has no fee for a write.
    assert_eq!(prices.cost("gpt-4o", &usage(0, 1_000_000, 1_000_000, 0)), Ok(2.25));
}

#[test]
fn a_free_model_has_a_free_cache() {
    let free = json!({"input": 0, "output": 0});
    let prices = prices(json!({"claude-sonnet-4-5": free, "own": free}));
    for model in ["claude-sonnet-4-5", "own"] {
        assert_eq!(prices.cost(model, &usage(9, 300_000, 9, 9)), Ok(0.0));
    }
}

#[test]
fn a_rate_that_nobody_gave_is_unknown_once_it_is_used() {
    let long = json!({"above": 2_000_000, "price": {"input": 2, "output": 4}});
    let own = json!({"input": 1, "output": 2, "cache_write": 1, "long_context": long});
    let prices = prices(json!({"own": own}));
    assert_eq!(prices.cost("own", &usage(0, 0, 1_000_000, 1_000_000)), Ok(3.0));
    for (usage, key, cautious) in [
        (usage(0, 1_000_000, 0, 0), "`cache_read`", 1.0),
        (Usage { cache_write_1h: 1_000_000, ..usage(0, 0, 1_000_000, 0) }, "_1h`", 2.5),
        (usage(0, 0, 3_000_000, 0), "`cache_write`", 15.0),
    ] {
        assert!(prices.cost("own", &usage).unwrap_err().contains(key), "{key}");
        assert_eq!(prices.cautious_cost("own", &usage), cautious, "{key}");
    }
}

#[test]
fn cache_writes_are_priced_by_their_lifetime() {
    let usage = Usage { cache_write_1h: 100, ..usage(1000, 2000, 300, 100) };
    let by_hand = (1000.0 * 3.0 + 2000.0 * 0.3 + 200.0 * 3.75 + 100.0 * 6.0 + 1500.0) / 1e6;
    assert_eq!(prices(json!({})).cost("claude-sonnet-4-6", &usage), Ok(by_hand));
}

#[test]
fn cached_tokens_count_towards_the_long_context_tier() {
    let cost =
        |read| prices(json!({})).cost("gemini-3.1-pro-preview", &usage(100_000, read, 0, 1000));
    assert_eq!(cost(100_000), Ok((200_000.0 + 20_000.0 + 12_000.0) / 1e6));
    assert_eq!(cost(100_005), Ok((400_000.0 + 40_002.0 + 18_000.0) / 1e6));
}

#[test]
fn a_service_tier_needs_a_price_of_its_own() {
    let at =
        |tier: &str| Usage { tier: Some(Tier::Named(tier.into())), ..usage(1_000_000, 0, 0, 0) };
    let bundled = prices(json!({}));
    assert_eq!(bundled.cost("gpt-5-2025-08-07", &at("flex")), Ok(0.625));
    assert!(bundled.cost("gpt-5", &at("warp")).unwrap_err().contains("gpt-5@warp"));
    assert_eq!(bundled.cautious_cost("gpt-5", &at("warp")), 1.25 * FAST_TIER_FACTOR);
    let given = prices(json!({"gpt-5@flex": {"input": 0.5, "output": 5}}));
    assert_eq!(given.cost("gpt-5", &at("flex")), Ok(0.5));
}

#[test]
fn claude_codes_default_models_have_prices() {
    let (prices, each) = (prices(json!({})), usage(1_000_000, 1_000_000, 1_000_000, 1_000_000));
    assert_eq!(prices.cost("claude-opus-5-6", &each), Ok(29.2));
    assert_eq!(prices.cost("claude-sonnet-5-6", &each), Ok(14.6));
}

#[test]
fn only_two_known_models_can_differ() {
    let own = |input, output| json!({"input": input, "output": output});
    let prices = prices(json!({"deployment": own(3, 15), "small": own(1, 2)}));
    for (named, used, differs) in [
        ("claude-haiku-4-5", "anthropic/claude-haiku-4.5-20251001", false),
        ("claude-sonnet-4-0", "claude-sonnet-4-20250514", false),
        ("gpt-5.6", "gpt-5.6-sol", false),
        ("gemini-3.1-pro-preview-customtools", "gemini-3.1-pro-preview", false),
        ("unpriced", "gpt-5", false),
        ("gpt-5", "unpriced", false),
        ("deployment", "claude-sonnet-4-6", false),
        ("deployment", "claude-haiku-4-5", true),
        ("deployment", "small", true),
        ("claude-opus-4-5", "claude-opus-4-6", true),
        ("gpt-5.1", "gpt-5.1-codex", true),
        ("gpt-4o-2024-08-06", "gpt-4o-2024-11-20", true),
    ] {
        assert_eq!(prices.is_other_model(named, used), differs, "{named} {used}");
    }
}
