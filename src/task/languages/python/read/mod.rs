//! Readers for the formats in which Python projects describe themselves.
//!
//! A file that does not parse says nothing. The installer reports it, if it matters.

pub mod ini;
pub mod source;
pub mod toml;
