//! `wfbench check`.

use crate::domain::{Exit, Result};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> Result<Exit> {
    todo!()
}
