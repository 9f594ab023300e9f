//! What `wfbench guest test` does to install a Python project, in the sandbox.

mod editable;
mod index;
mod venv;

pub use editable::Packages;
pub use venv::Requirements;
