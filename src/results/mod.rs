//! Where results are stored: a sweep folder, or a bare file of rows.

mod cell;
pub mod evolution;
mod open;
mod rows_file;
pub mod sweep_dir;
#[cfg(test)]
mod tests;

pub use open::Results;
