//! Keeps out of a task the tests that a right fix could fail.

mod internals;
mod must_pass;
mod prune;
mod search;
mod steady;

pub use internals::Internals;
pub use must_pass::MustPass;
pub use prune::{adds_tests, without_tests_of};
pub use search::new_words;
pub use steady::other_machine;
