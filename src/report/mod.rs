//! Renders a sweep.
