//! A key becomes an immutable layer.
