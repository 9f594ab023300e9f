//! Errors in suites and other files that people write.

codes! {}
