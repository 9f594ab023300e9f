//! .

use std::process::ExitCode;

pub fn main(_args: &[String]) -> ExitCode {
    todo!()
}
