//! The sweep folder.
