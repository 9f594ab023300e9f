//! Proposes, tests and confirms overlays.
