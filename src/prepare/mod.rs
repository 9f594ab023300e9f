//! Preparation.

pub mod configuration;
