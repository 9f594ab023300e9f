//! Fair tasks.
