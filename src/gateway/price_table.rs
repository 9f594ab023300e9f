//! The bundled prices. `make prices` generates them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use jiff::civil::Date;
use serde::Deserialize;

use super::model_name::normalised;
use crate::model::usage::Price;

#[derive(Deserialize)]
struct Table {
    /// Other names for a model.
    aliases: BTreeMap<String, String>,
    /// The prices of each `MODEL` and `MODEL@TIER`, oldest first.
    models: BTreeMap<String, Vec<DatedPrice>>,
}

#[derive(Deserialize)]
struct DatedPrice {
    /// The first day of this price, in UTC.
    from: Option<Date>,
    #[serde(flatten)]
    price: Price,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let Table { aliases, models } = serde_json::from_str(include_str!("../../data/prices.json"))
        .expect("the bundled price table is valid");
    Table {
        aliases: aliases.iter().map(|(alias, it)| (normalised(alias), normalised(it))).collect(),
        models: models.into_iter().map(|(model, prices)| (normalised(&model), prices)).collect(),
    }
});

/// The name under which the table has the model. `name` is normalised.
pub fn proper_name(name: &str) -> &str {
    TABLE.aliases.get(name).map_or(name, String::as_str)
}

/// The price on `day`. `name` is normalised, and `tier` is empty or starts with `@`.
pub fn price(name: &str, tier: &str, day: Date) -> Option<&'static Price> {
    let prices = TABLE.models.get(&format!("{}{tier}", proper_name(name)))?;
    prices.iter().rfind(|it| it.from.is_none_or(|from| from <= day)).map(|it| &it.price)
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn a_price_holds_from_its_day() {
        let input = |name, day| price(name, "", day).unwrap().input;
        assert_eq!(input("gemini-3-8-flash", date(2026, 12, 31)), 0.75);
        assert_eq!(input("gemini-3-8-flash", date(2027, 1, 1)), 1.5);
        assert_eq!(input("gemini-2-5-pro", date(2027, 1, 1)), 1.5);
    }

    #[test]
    fn the_table_is_in_order_and_every_alias_has_a_price() {
        assert!(TABLE.models.values().all(|prices| prices.is_sorted_by_key(|price| price.from)));
        assert!(TABLE.aliases.values().all(|model| TABLE.models.contains_key(model)));
    }
}
