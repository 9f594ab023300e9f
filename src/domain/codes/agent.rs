//! Errors about agents.

codes! {}
