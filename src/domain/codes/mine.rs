//! Errors of `mine` and `init`.

codes! {}
