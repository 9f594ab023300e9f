//! Whether a cell used a model. An agent that made no request has a cost of 0, which says nothing of
//! what that agent would cost.

use crate::model::row::Row;
use crate::model::source::CostBySource;

/// Whether the row has a result, and shows any use of a model. An arm with no such row has an
/// unknown cost.
pub fn is_metered(row: &Row) -> bool {
    !row.is_missing() && used_a_model(row)
}

pub fn used_a_model(row: &Row) -> bool {
    let mut counts = [prompt_tokens(row), row.output_tokens, row.num_turns].into_iter().flatten();
    row.cost_usd.is_some_and(|cost| cost > 0.0) || counts.any(|count| count > 0)
}

/// The row's split, if that fits its cost. The split of an edited row may not.
pub fn cost_by_source(row: &Row) -> Option<&CostBySource> {
    let (costs, total) = row.cost_by_source.as_ref().zip(row.cost_usd)?;
    let fits = (costs.values().sum::<f64>() - total).abs() <= 1e-9 * total;
    (fits && costs.values().all(|usd| *usd >= 0.0)).then_some(costs)
}

/// All input tokens, cached or not. Another harness may leave out the cache fields.
pub fn prompt_tokens(row: &Row) -> Option<u64> {
    let cached = [row.cache_read_input_tokens, row.cache_creation_input_tokens];
    Some(cached.into_iter().flatten().fold(row.input_tokens?, u64::saturating_add))
}
