//! One file for each model API: its paths, its usage and its errors.
