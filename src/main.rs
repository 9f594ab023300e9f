//! wfbench runs controlled trials on coding agents.
//!
//! The modules stand in the order of `ARCHITECTURE.md`: each uses only the groups above it.

mod domain;

mod capture;
mod dialect;

mod disk;
mod git;
mod sandbox;
mod verdict;

mod evidence;
mod gateway;
mod store;
mod suite;

mod agent;
mod compat;
mod workspace;

mod grade;
mod prepare;

mod cell;
mod check;

mod apply;
mod report;
mod sweep;

mod evolve;
mod export;
mod mine;

mod cli;
mod guest;

fn main() -> std::process::ExitCode {
    guest::main().unwrap_or_else(cli::main)
}
