//! Statistics and gates: pure functions of rows.
