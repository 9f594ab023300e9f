//! Errors of `report` and `export`.

codes! {}
