//! Grading.

pub mod review;
