//! The flags that several commands share. Each group turns into the plain type that the rest of
//! the program uses.

mod cell;
mod handover;
mod overrides;
mod predecessor;
mod rule;
mod settings;
mod spend;
mod tasks;

use std::path::PathBuf;

pub use cell::{BackendName, CellFlags};
pub use handover::{HandoverFlags, PlaceFlags};
pub use overrides::OverrideFlags;
pub use predecessor::PredecessorFlags;
pub use rule::RuleFlags;
pub use settings::SettingsFlags;
pub use spend::SpendFlags;
pub use tasks::{OnlyFlag, SUITE_FOLDER, SuiteFlag};

/// The default for `--out`. Its random end keeps apart the runs that start in the same second.
pub fn results_folder(prefix: &str) -> PathBuf {
    let time = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
    format!("results/{prefix}-{time}-{:06x}", rand::random_range(0..1u32 << 24)).into()
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|usd: &f64| usd.is_finite() && *usd > 0.0)
        .ok_or("give an amount above 0, such as 2.50")
}
