//! Turns rows into a verdict, a report or another tool's format.

pub mod ablation;
pub mod averages;
pub mod eligibility;
pub mod export;
pub mod metering;
pub mod recheck;
pub mod report;
pub mod verdict;
