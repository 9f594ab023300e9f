//! A task of the suite becomes something that can be run and graded.
//!
//! `inputs` reads all that defines a sweep. `prepare` builds each task's tree from those inputs.
//! `validate` proves the task fair. `grade` turns a patch into a grade.
//!
//! `languages` describes each language and its test runners. `runners` reads their results.

pub mod age;
pub mod grade;
pub mod inputs;
pub mod languages;
pub mod prepare;
pub mod runners;
pub mod text_search;
pub mod validate;

/// The mtime of every file that comes from a task's commit: 2000-01-01.
const SOURCE_MTIME: crate::sys::disk::Mtime = (946_684_800, 0);
