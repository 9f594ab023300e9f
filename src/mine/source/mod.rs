//! Reads source code in any language, roughly.
//!
//! Keywords and indentation are enough for this, as long as the code is formatted.

pub mod definitions;
pub mod outline;
pub mod tokens;

use regex::Captures;

/// The text of each group that took part in a match.
pub fn groups<'t>(found: &Captures<'t>) -> impl Iterator<Item = &'t str> {
    found.iter().skip(1).flatten().map(|group| group.as_str())
}
