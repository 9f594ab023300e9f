//! Formats numbers for people.

use super::tally::Rate;
use crate::analysis::verdict::Verdict;
pub use crate::model::text::usd;

/// Shown for a figure that is unknown or does not apply, so that nobody reads it as 0.
pub const UNKNOWN: &str = "n/a";

pub fn or_unknown<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| UNKNOWN.to_owned(), show)
}

pub fn quantity(value: f64) -> String {
    match value.abs() {
        999_500.0.. => format!("{:.2}M", value / 1e6),
        99_950.0.. => format!("{:.0}k", value / 1e3),
        10_000.0.. => format!("{:.1}k", value / 1e3),
        100.0.. => format!("{value:.0}"),
        _ => format!("{}", (value * 10.0).round() / 10.0),
    }
}

pub fn seconds(duration: f64) -> String {
    match duration.round() as u64 {
        _ if duration < 0.995 => format!("{duration:.2}s"),
        ..60 => format!("{duration:.1}s"),
        whole @ ..3600 => format!("{}m {:02}s", whole / 60, whole % 60),
        whole => format!("{}h {:02}m", whole / 3600, whole / 60 % 60),
    }
}

/// Never rounds to 0% or 100%, because those must mean "none" and "all".
pub fn percent(share: f64) -> String {
    let inside = share > 0.0 && share < 1.0;
    format!("{:.0}%", if inside { (share * 100.0).clamp(1.0, 99.0) } else { share * 100.0 })
}

/// Such as "95%", or "97.5%" where candidates share the error rate.
pub fn confidence(verdict: &Verdict) -> String {
    format!("{}%", (1000.0 * verdict.confidence).round() / 10.0)
}

pub fn ratio(value: f64) -> String {
    format!("{value:.2}")
}

pub fn rate(Rate { passed, of }: Rate) -> String {
    let show = |_| format!("{passed}/{of} ({})", percent(passed as f64 / of as f64));
    or_unknown((of > 0).then_some(()), show)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_amounts_never_round_to_nothing() {
        let shown = [0.0, 0.000_42, 0.012_34, 0.5, 1.0, 1234.567].map(usd);
        assert_eq!(shown, ["$0.00", "$0.000420", "$0.0123", "$0.50", "$1.00", "$1234.57"]);
    }

    #[test]
    fn units_change_without_a_gap_or_an_overflowing_digit() {
        let shown = [3.0, 3.5, 9_999.0, 12_345.0, 99_990.0, 999_900.0].map(quantity);
        assert_eq!(shown, ["3", "3.5", "9999", "12.3k", "100k", "1.00M"]);
        let shown = [0.034, 12.34, 59.7, 3599.7, 7500.0].map(seconds);
        assert_eq!(shown, ["0.03s", "12.3s", "1m 00s", "1h 00m", "2h 05m"]);
    }

    #[test]
    fn rounding_never_claims_all_or_none() {
        assert_eq!([0.0, 0.001, 0.999, 1.0].map(percent), ["0%", "1%", "99%", "100%"]);
    }
}
