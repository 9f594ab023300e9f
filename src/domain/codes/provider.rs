//! Errors about providers, keys and prices.

codes! {}
