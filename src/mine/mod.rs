//! History becomes tasks.
